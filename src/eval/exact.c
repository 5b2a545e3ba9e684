#include "eval/exact.h"

#include "base/text.h"
#include "sandbox/compare.h"

#include <math.h>
#include <string.h>

#define LONG_INTEGER "E+0000"
#define SAFE_DIGITS 18

/* The length of the string, the number or the other single character at `text`. */
static size_t piece(const char *text, size_t len)
{
    size_t at = 1;
    if (*text == '"') {
        while (at < len && text[at] != '"')
            at += text[at] == '\\' ? 2 : 1;
        return MF_MIN(at + 1, len);
    }
    if (*text >= '0' && *text <= '9')
        return strspn(text, "0123456789+-.eE");
    return 1;
}

int mf_exact_parse(json_object **out, const char *text, size_t len, mf_error *err)
{
    *out = NULL;
    mf_auto_buf mf_buf marked = MF_BUF(2 * len);
    size_t copied = 0;
    for (size_t at = 0; at < len;) {
        size_t size = piece(text + at, len - at);
        bool is_long = size > SAFE_DIGITS && strspn(text + at, "0123456789") == size;
        at += size;
        if (is_long) {
            mf_buf_add(&marked, text + copied, at - copied);
            mf_buf_puts(&marked, LONG_INTEGER);
            copied = at;
        }
    }
    if (!copied)
        return mf_json_parse(out, text, len, err);
    mf_buf_add(&marked, text + copied, len - copied);
    return marked.failed ? mf_no_memory(err) : mf_json_parse(out, marked.data, marked.len, err);
}

static bool is_number(json_object *value)
{
    json_type type = json_object_get_type(value);
    return type == json_type_boolean || type == json_type_int || type == json_type_double;
}

static bool is_long(json_object *number)
{
    return json_object_is_type(number, json_type_double) &&
           mf_ends_with(json_object_get_string(number), LONG_INTEGER);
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
