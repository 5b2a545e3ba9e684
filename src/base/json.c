#include "base/json.h"

#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void mf_json_release(json_object **value)
{
    json_object_put(mf_steal(value));
}

int mf_json_parse(json_object **out, const char *text, size_t len, mf_error *err)
{
    *out = NULL;
    if (!mf_utf8_valid(text, len))
        return mf_invalid(err, "not valid JSON: the text is not UTF-8; save it as UTF-8");
    return mf_json_parse_bytes(out, text, len, err);
}

/*
 * json-c 0.18 takes bytes past ASCII for control characters when it is strict. So from the first of
 * those in a string to its closing quote, it is not. Outside a string they are an error either way.
 */
static size_t next_stretch(json_tokener *tokener, const char *text, size_t len)
{
    bool strict = !(*text & 0x80);
    json_tokener_set_flags(tokener, strict ? JSON_TOKENER_STRICT : 0);
    size_t at = 0;
    while (strict && at < len && !(text[at] & 0x80))
        at++;
    while (!strict && at < len && text[at] != '"')
        at += text[at] == '\\' ? 2 : 1;
    return MF_MIN(at, len);
}

int mf_json_parse_bytes(json_object **out, const char *text, size_t len, mf_error *err)
{
    *out = NULL;
    if (len >= INT_MAX)
        return mf_invalid(err, "JSON of 2 GB or more cannot be read");
    json_tokener *tokener = json_tokener_new_ex(MF_JSON_MAX_DEPTH);
    if (!tokener)
        return mf_no_memory(err);
    mf_auto_json json_object *value = NULL;
    enum json_tokener_error problem = json_tokener_continue;
    size_t end = 0;
    while (problem == json_tokener_continue && end < len) {
        size_t stretch = next_stretch(tokener, text + end, len - end);
        value = json_tokener_parse_ex(tokener, text + end, (int)stretch);
        problem = json_tokener_get_error(tokener);
        end += problem == json_tokener_continue ? stretch : json_tokener_get_parse_end(tokener);
    }
    /* A bare number is not known to have ended until something follows it. */
    if (problem == json_tokener_continue) {
        value = json_tokener_parse_ex(tokener, "", 1);
        problem = json_tokener_get_error(tokener);
    }
    json_tokener_free(tokener);
    if (problem == json_tokener_success && end < len)
        problem = json_tokener_error_parse_unexpected;
    if (problem != json_tokener_success)
        return mf_invalid(err, "not valid JSON: %s at byte %zu", json_tokener_error_desc(problem),
                          end + 1);
    *out = mf_steal(&value);
    return 0;
}

const char *mf_json_text(json_object *value, size_t *len)
{
    return json_object_to_json_string_length(
        value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, len);
}

json_object *mf_json_get(json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

static json_object *typed(json_object *object, const char *key, json_type type)
{
    json_object *value = mf_json_get(object, key);
    return json_object_is_type(value, type) ? value : NULL;
}

const char *mf_json_string(json_object *object, const char *key)
{
    return json_object_get_string(typed(object, key, json_type_string));
}

int64_t mf_json_int(json_object *object, const char *key, int64_t fallback)
{
    json_object *value = typed(object, key, json_type_int);
    return value ? json_object_get_int64(value) : fallback;
}

bool mf_json_bool(json_object *object, const char *key)
{
    return json_object_get_boolean(typed(object, key, json_type_boolean));
}

size_t mf_json_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

struct lh_entry *mf_json_first(json_object *object)
{
    struct lh_table *table = json_object_get_object(object);
    return table ? table->head : NULL;
}

int mf_json_want_string(const char **out, json_object *value, const char *what, mf_error *err)
{
    if (!json_object_is_type(value, json_type_string))
        return mf_invalid(err, "%s must be a string", what);
    *out = json_object_get_string(value);
    if (strlen(*out) != (size_t)json_object_get_string_len(value))
        return mf_invalid(err, "%s must not contain a NUL character", what);
    return 0;
}

int mf_json_want_strings(mf_strv *out, json_object *value, const char *what, mf_error *err)
{
    if (!json_object_is_type(value, json_type_array))
        return mf_invalid(err, "%s must be a list of strings", what);
    mf_json_each(value, item) {
        const char *text = NULL;
        if (mf_json_want_string(&text, item, "each item", err) < 0)
            return mf_context(err, "%s", what);
        if (mf_strv_add(out, text) < 0)
            return mf_no_memory(err);
    }
    return 0;
}

int mf_json_want_keys(json_object *value, const char *const *known, const char *what, mf_error *err)
{
    if (!json_object_is_type(value, json_type_object))
        return mf_invalid(err, "%s must be a JSON object", what);
    mf_json_members(value, member) {
        const char *const *key = known;
        while (*key && strcmp(*key, member.key) != 0)
            key++;
        if (*key)
            continue;
        mf_auto_buf mf_buf names = MF_BUF(sizeof err->message);
        for (key = known; *key; key++)
            mf_buf_printf(&names, "%s%s", key == known ? "" : ", ", *key);
        return mf_invalid(err, "%s has an unknown field \"%.100s\"; the fields are %s", what,
                          member.key, mf_buf_text(&names));
    }
    return 0;
}

json_object *mf_json_new_text(const char *data, size_t len)
{
    if (len < INT_MAX && mf_utf8_valid(data, len))
        return json_object_new_string_len(len ? data : "", (int)len);
    mf_auto_buf mf_buf text = MF_BUF(INT_MAX - 1);
    mf_utf8_repair(&text, data, len);
    return text.failed ? NULL : json_object_new_string_len(text.data, (int)text.len);
}

json_object *mf_json_new_strings(const mf_strv *list)
{
    json_object *array = json_object_new_array_ext((int)list->count + 1);
    for (size_t i = 0; i < list->count; i++)
        mf_json_push(array, mf_json_new_text(list->items[i], strlen(list->items[i])));
    return array;
}

json_object *mf_json_new_decimal(double value, int decimals)
{
    char text[64];
    snprintf(text, sizeof text, "%.*f", decimals, value);
    /* The program that links the library may have set a locale. */
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    return json_object_new_double_s(value, text);
}

json_object *mf_json_set(json_object *object, const char *key, json_object *value)
{
    if (object && json_object_object_add(object, key, value) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

json_object *mf_json_push(json_object *array, json_object *value)
{
    if (array && json_object_array_add(array, value) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

void mf_json_set_string(json_object *object, const char *key, const char *text)
{
    mf_json_set(object, key, text ? mf_json_new_text(text, strlen(text)) : NULL);
}

void mf_json_set_int(json_object *object, const char *key, int64_t value)
{
    mf_json_set(object, key, json_object_new_int64(value));
}

void mf_json_set_bool(json_object *object, const char *key, bool value)
{
    mf_json_set(object, key, json_object_new_boolean(value));
}

void mf_json_set_figure(json_object *object, const char *key, int64_t value)
{
    mf_json_set(object, key, value < 0 ? NULL : json_object_new_int64(value));
}

void mf_json_set_ms(json_object *object, const char *key, int64_t us)
{
    mf_json_set(object, key, us < 0 ? NULL : mf_json_new_decimal((double)us / 1000, 1));
}

json_object *mf_json_copy(json_object *value)
{
    json_object *copy = NULL;
    if (value)
        json_object_deep_copy(value, &copy, NULL);
    return copy;
}
