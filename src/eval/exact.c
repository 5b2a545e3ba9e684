#include "eval/exact.h"

#include "base/text.h"
#include "sandbox/compare.h"

#include <math.h>
#include <string.h>

static bool is_number(json_object *value)
{
    json_type type = json_object_get_type(value);
    return type == json_type_boolean || type == json_type_int || type == json_type_double;
}

static bool is_long(json_object *number)
{
    return json_object_is_type(number, json_type_double) &&
           mf_ends_with(json_object_get_string(number), MF_LONG_INTEGER);
}

static bool is_integer(json_object *number)
{
    return !json_object_is_type(number, json_type_double) || is_long(number);
}

static bool numbers_equal(json_object *value, json_object *expected, double tolerance)
{
    if (is_long(value) && is_long(expected))
        return strcmp(json_object_get_string(value), json_object_get_string(expected)) == 0;
    if (is_integer(value) && is_integer(expected))
        return !is_long(value) && !is_long(expected) &&
               json_object_get_int64(value) == json_object_get_int64(expected);
    double a = json_object_get_double(value);
    double b = json_object_get_double(expected);
    return a == b || (isnan(a) && isnan(b)) || mf_numbers_close(a, b, tolerance);
}

bool mf_exact_equal(json_object *value, json_object *expected, double tolerance)
{
    if (is_number(value) && is_number(expected))
        return numbers_equal(value, expected, tolerance);
    json_type type = json_object_get_type(expected);
    if (!json_object_is_type(value, type) || (type != json_type_array && type != json_type_object))
        return json_object_equal(value, expected);

    if (mf_json_length(value) != mf_json_length(expected))
        return false;
    mf_json_each(expected, item)
        if (!mf_exact_equal(json_object_array_get_idx(value, item_index), item, tolerance))
            return false;
    mf_json_members(expected, member) {
        json_object *other = NULL;
        if (!json_object_object_get_ex(value, member.key, &other) ||
            !mf_exact_equal(other, member.val, tolerance))
            return false;
    }
    return type == json_type_array ||
           json_object_object_length(value) == json_object_object_length(expected);
}
