#include "gateway/parse.h"

#include "base/integers.h"
#include "base/text.h"

#include <string.h>

/* About what json-c allocates for a value, and besides for the hash table of an object. */
#define VALUE_BYTES 128
#define TABLE_BYTES 768

/* The index after the string or other single byte at `at`. json-c lets ' enclose a key. */
static size_t skip_token(const char *text, size_t len, size_t at)
{
    char quote = text[at++];
    if (quote != '"' && quote != '\'')
        return at;
    while (at < len && text[at] != quote)
        at += text[at] == '\\' ? 2 : 1;
    return MF_MIN(at + 1, len);
}

typedef struct {
    size_t values, objects;
} tally;

/* Stops one past the limit. */
static tally count_values(const char *text, size_t len)
{
    tally count = {0};
    for (size_t at = 0; at < len && count.values <= MF_MAX_REQUEST_VALUES;
         at = skip_token(text, len, at)) {
        count.values += text[at] == ',' || text[at] == '[' || text[at] == '{';
        count.objects += text[at] == '{';
    }
    return count;
}

size_t mf_parse_overhead(const char *text, size_t len)
{
    tally count = count_values(text, len);
    return count.values * VALUE_BYTES + count.objects * TABLE_BYTES;
}

static int check_count(const char *text, size_t len, mf_error *err)
{
    if (len > MF_MAX_REQUEST_VALUES && count_values(text, len).values > MF_MAX_REQUEST_VALUES)
        return mf_invalid(err, "the request holds more than %d JSON values", MF_MAX_REQUEST_VALUES);
    return 0;
}

int mf_parse_request(json_object **out, const char *text, size_t len, mf_error *err)
{
    *out = NULL;
    return check_count(text, len, err) < 0 ? -1 : mf_json_parse_faithful(out, text, len, err);
}

static int note_key(json_object *seen, const char *quoted, size_t len, mf_error *err)
{
    mf_auto_json json_object *string = NULL;
    const char *key = NULL;
    if (mf_json_parse(&string, quoted, len, err) < 0 ||
        mf_json_want_string(&key, string, "a key", err) < 0)
        return mf_context(err, "the key %.*s", (int)MF_MIN(len, 100), quoted);
    if (json_object_object_get_ex(seen, key, NULL))
        return mf_invalid(err, "\"%.100s\" is given twice in one object", key);
    mf_json_set(seen, key, NULL);
    return 0;
}

/* The text is known to be valid JSON. */
static int check_keys(const char *text, size_t len, mf_error *err)
{
    mf_auto_json json_object *open = json_object_new_array();
    size_t string = 0;
    size_t string_len = 0;
    for (size_t at = 0, next = 0; at < len; at = next) {
        next = skip_token(text, len, at);
        size_t innermost = mf_json_length(open) - 1;
        if (next - at > 1) {
            string = at;
            string_len = next - at;
        } else if (text[at] == '{') {
            mf_json_push(open, json_object_new_object());
        } else if (text[at] == '}') {
            json_object_array_del_idx(open, innermost, 1);
        } else if (text[at] == ':' && note_key(json_object_array_get_idx(open, innermost),
                                               text + string, string_len, err) < 0) {
            return -1;
        }
    }
    return 0;
}

int mf_parse_settings(json_object **out, const char *text, size_t len, mf_error *err)
{
    size_t mark = mf_utf8_mark(text, len);
    mf_auto_json json_object *value = NULL;
    *out = NULL;
    if (mf_parse_request(&value, text + mark, len - mark, err) < 0 ||
        check_keys(text + mark, len - mark, err) < 0)
        return -1;
    *out = mf_steal(&value);
    return 0;
}
