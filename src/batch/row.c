#include "batch/row.h"

#include <string.h>

/* A multiple of three, so that pieces of base64 join up. */
#define PIECE 30000
/* Well under a piece, since a job can leave thousands of files. */
#define SHORT 1024

/* A stand-in is a boolean, true for base64, that points at the bytes. */
static json_object *stand_in(const mf_buf *bytes, bool base64)
{
    if (bytes->len <= SHORT)
        return mf_bytes_to_json(bytes, base64);
    json_object *value = json_object_new_boolean(base64);
    if (value)
        json_object_set_userdata(value, (void *)bytes, NULL);
    return value;
}

static const mf_buf *stands_for(json_object *value)
{
    return json_object_is_type(value, json_type_boolean) ? json_object_get_userdata(value) : NULL;
}

static void free_result(json_object *row, void *result)
{
    (void)row;
    mf_result_free(result);
    free(result);
}

json_object *mf_row_from_result(mf_result *result)
{
    mf_result *kept = malloc(sizeof *kept);
    if (!kept)
        return NULL;
    *kept = *result;
    *result = MF_RESULT;
    json_object *row = mf_result_to_json_with(kept, stand_in);
    if (row)
        json_object_set_userdata(row, kept, free_result);
    else
        free_result(NULL, kept);
    return row;
}

typedef struct {
    mf_buf text;
    mf_text_sink *sink;
    void *context;
} encoder;

static int flush(encoder *to, mf_error *err)
{
    if (to->text.failed)
        return mf_no_memory(err);
    int status = to->sink(to->context, to->text.data, to->text.len, err);
    mf_buf_cut(&to->text, 0);
    return status;
}

/* JSON leaves the C1 controls as they are, and a terminal obeys them. */
static void add_escaping_controls(mf_buf *out, const char *text, size_t len)
{
    const char *end = text + len;
    for (const char *lead = NULL;
         (lead = memchr(text, 0xc2, (size_t)(end - text))) && lead + 1 < end; text = lead + 2) {
        unsigned char next = (unsigned char)lead[1];
        bool control = next >= 0x80 && next < 0xa0;
        mf_buf_add(out, text, (size_t)(lead - text) + (control ? 0 : 2));
        if (control)
            mf_buf_printf(out, "\\u%04x", next);
    }
    mf_buf_add(out, text, (size_t)(end - text));
}

/* Appends a value's JSON, less `trim` bytes at each end. */
static int add_value(encoder *to, json_object *value, size_t trim, mf_error *err)
{
    size_t len = 0;
    const char *text = mf_json_text(value, &len);
    if (!text)
        return mf_no_memory(err);
    add_escaping_controls(&to->text, text + trim, len - 2 * trim);
    return to->text.len < PIECE ? 0 : flush(to, err);
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static int add_string(encoder *to, const char *data, size_t len, bool base64, mf_error *err)
{
    mf_buf_puts(&to->text, "\"");
    for (size_t at = 0, end = 0; at < len; at = end) {
        end = MF_MIN(at + PIECE, len);
        for (int i = 0; !base64 && i < 3 && end < len && continues_character(data[end]); i++)
            end++;
        mf_auto_json json_object *piece =
            mf_bytes_to_json(&(mf_buf){.data = (char *)data + at, .len = end - at}, base64);
        if (!piece)
            return mf_no_memory(err);
        if (add_value(to, piece, 1, err) < 0)
            return -1;
    }
    mf_buf_puts(&to->text, "\"");
    return 0;
}

static bool is_long(json_object *value)
{
    mf_json_members(value, member) {
        if (is_long(member.val))
            return true;
    }
    return stands_for(value) || json_object_get_string_len(value) > PIECE;
}

static int encode(encoder *to, json_object *value, mf_error *err)
{
    if (!is_long(value))
        return add_value(to, value, 0, err);
    const mf_buf *bytes = stands_for(value);
    if (bytes)
        return add_string(to, bytes->data, bytes->len, json_object_get_boolean(value), err);
    if (json_object_is_type(value, json_type_string))
        return add_string(to, json_object_get_string(value),
                          (size_t)json_object_get_string_len(value), false, err);
    const char *before = "{";
    mf_json_members(value, member) {
        mf_buf_puts(&to->text, before);
        if (add_string(to, member.key, strlen(member.key), false, err) < 0)
            return -1;
        mf_buf_puts(&to->text, ":");
        if (encode(to, member.val, err) < 0)
            return -1;
        before = ",";
    }
    mf_buf_puts(&to->text, "}");
    return 0;
}

int mf_row_encode(json_object *row, mf_text_sink *sink, void *context, mf_error *err)
{
    encoder to = {MF_BUF(SIZE_MAX / 4), sink, context};
    int status = encode(&to, row, err);
    mf_buf_puts(&to.text, "\n");
    if (status == 0)
        status = flush(&to, err);
    mf_buf_free(&to.text);
    return status;
}
