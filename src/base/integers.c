#include "base/integers.h"

#include "base/text.h"

#include <string.h>

#define SAFE_DIGITS 18

static size_t span(const char *text, size_t len, const char *allowed)
{
    size_t at = 0;
    while (at < len && text[at] && strchr(allowed, text[at]))
        at++;
    return at;
}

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
        return span(text, len, "0123456789+-.eE");
    return 1;
}

int mf_json_parse_marked(json_object **out, const char *text, size_t len, mf_error *err)
{
    *out = NULL;
    mf_auto_buf mf_buf marked = MF_BUF(2 * len);
    size_t copied = 0;
    for (size_t at = 0; at < len;) {
        size_t size = piece(text + at, len - at);
        bool is_long = size > SAFE_DIGITS && span(text + at, size, "0123456789") == size;
        at += size;
        if (is_long) {
            mf_buf_add(&marked, text + copied, at - copied);
            mf_buf_puts(&marked, MF_LONG_INTEGER);
            copied = at;
        }
    }
    if (!copied)
        return mf_json_parse(out, text, len, err);
    mf_buf_add(&marked, text + copied, len - copied);
    return marked.failed ? mf_no_memory(err) : mf_json_parse(out, marked.data, marked.len, err);
}

static bool has_clamped(json_object *value)
{
    mf_json_each(value, item)
        if (has_clamped(item))
            return true;
    mf_json_members(value, member)
        if (has_clamped(member.val))
            return true;
    return json_object_is_type(value, json_type_int) &&
           (json_object_get_uint64(value) == UINT64_MAX ||
            json_object_get_int64(value) == INT64_MIN);
}

static void unmark(json_object *value)
{
    mf_json_each(value, item)
        unmark(item);
    mf_json_members(value, member)
        unmark(member.val);
    char *text =
        json_object_is_type(value, json_type_double) ? json_object_get_userdata(value) : NULL;
    if (text && mf_ends_with(text, MF_LONG_INTEGER))
        text[strlen(text) - strlen(MF_LONG_INTEGER)] = '\0';
}

int mf_json_parse_faithful(json_object **out, const char *text, size_t len, mf_error *err)
{
    if (mf_json_parse(out, text, len, NULL) == 0 && !has_clamped(*out))
        return 0;
    mf_json_release(out);
    int status = mf_json_parse_marked(out, text, len, err);
    unmark(*out);
    return status;
}
