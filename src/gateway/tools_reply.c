/* A call's outcome, in a form and size that suit a model. */
#include "base/codec.h"
#include "base/text.h"
#include "gateway/tools.h"

#include <inttypes.h>
#include <string.h>

#define STREAM_END 8000 /* bytes kept at each end of a stream */
#define FILE_PART 32000
#define MAX_IMAGES 8
#define MAX_IMAGE (3 * MF_MIB)
#define MAX_NOTES 20
#define MAX_LISTED 500

/*
 * Some clients show a model only the structured form when there is one, so each form is complete,
 * and a reply with images has none.
 */
typedef struct {
    mf_buf text;
    json_object *structured, *images;
    bool failed;
} reply;

static size_t character_start(const char *data, size_t at)
{
    for (int steps = 0; steps < 3 && at && (data[at] & 0xC0) == 0x80; steps++)
        at--;
    return at;
}

static json_object *shortened(const mf_buf *stream)
{
    const char *data = mf_buf_text(stream);
    if (stream->len <= 2 * STREAM_END + 100)
        return mf_json_new_text(data, stream->len);
    size_t head = character_start(data, STREAM_END);
    size_t tail = character_start(data, stream->len - STREAM_END);
    mf_auto_buf mf_buf text = MF_BUF(MF_MIB);
    mf_buf_add(&text, data, head);
    mf_buf_printf(&text, "\n[... output truncated: %zu of %zu bytes cut here ...]\n", tail - head,
                  stream->len);
    mf_buf_add(&text, data + tail, stream->len - tail);
    return mf_json_new_text(mf_buf_text(&text), text.len);
}

static void start_line(mf_buf *text)
{
    if (text->len && text->data[text->len - 1] != '\n')
        mf_buf_puts(text, "\n");
}

static void add_stream(reply *out, const char *name, const mf_buf *stream, const char *heading)
{
    json_object *text = mf_json_set(out->structured, name, shortened(stream));
    if (!stream->len)
        return;
    start_line(&out->text);
    mf_buf_puts(&out->text, heading);
    mf_buf_add(&out->text, json_object_get_string(text), (size_t)json_object_get_string_len(text));
}

/* By content: a model's API refuses the whole conversation over one mislabelled image. */
static const char *image_type(const mf_buf *bytes)
{
    static const struct {
        size_t offset;
        const char *magic, *type;
    } kinds[] = {{0, "\x89PNG\r\n\x1a\n", "image/png"},
                 {0, "\xFF\xD8\xFF", "image/jpeg"},
                 {0, "GIF87a", "image/gif"},
                 {0, "GIF89a", "image/gif"},
                 {8, "WEBPVP8", "image/webp"}};
    for (size_t i = 0; bytes->len >= 16 && i < MF_COUNT(kinds); i++)
        if (mf_starts_with(bytes->data + kinds[i].offset, kinds[i].magic))
            return kinds[i].type;
    return NULL;
}

static bool add_image(reply *out, const mf_file *file)
{
    const char *type = image_type(&file->data);
    if (!type || file->data.len > MAX_IMAGE || mf_json_length(out->images) == MAX_IMAGES)
        return false;
    json_object *image = mf_json_push(out->images, json_object_new_object());
    mf_json_set_string(image, "type", "image");
    mf_json_set(image, "data", mf_json_new_base64(file->data.data, file->data.len));
    mf_json_set_string(image, "mimeType", type);
    return true;
}

static void add_plots(reply *out, mf_strv *notes, const mf_result *result)
{
    size_t left_out = 0;
    for (size_t i = 0; i < result->file_count; i++) {
        if (add_image(out, &result->files[i]))
            mf_strv_addf(notes, "image: %s", result->files[i].path);
        else
            left_out++;
    }
    if (left_out)
        mf_strv_addf(notes, "image files not shown: %zu; only %d valid images of up to %s each are",
                     left_out, MAX_IMAGES, mf_format_size(MAX_IMAGE).text);
}

static void add_verdict(reply *out, const mf_result *result)
{
    const char *status = mf_status_name(result->status);
    mf_json_set_string(out->structured, "status", status);
    mf_json_set(out->structured, "exit_code",
                result->exit_code < 0 ? NULL : json_object_new_int(result->exit_code));
    out->failed = result->status != MAYFLY_OK;
    if (!out->failed && out->text.len)
        return;
    start_line(&out->text);
    mf_buf_printf(&out->text, "[status: %s", status);
    if (result->exit_code > 0)
        mf_buf_printf(&out->text, ", exit code %d", result->exit_code);
    if (result->signal > 0)
        mf_buf_printf(&out->text, ", signal %d", result->signal);
    mf_buf_puts(&out->text, out->failed ? "]" : ", no output]");
}

static void reply_run(reply *out, const mf_result *result)
{
    add_stream(out, "stdout", &result->streams[MF_STDOUT], "");
    add_stream(out, "stderr", &result->streams[MF_STDERR], "[stderr]\n");
    add_verdict(out, result);
    mf_auto_strv mf_strv notes = {0};
    mf_result_explain(&notes, result, false);
    add_plots(out, &notes, result);
    json_object *list = mf_json_set(out->structured, "notes", json_object_new_array());
    for (size_t i = 0; i < MF_MIN(notes.count, MAX_NOTES); i++) {
        start_line(&out->text);
        mf_buf_printf(&out->text, "[%s]", notes.items[i]);
        mf_json_push(list, mf_json_new_text(notes.items[i], strlen(notes.items[i])));
    }
}

static void add_part(reply *out, const mf_buf *bytes, size_t from)
{
    const char *data = mf_buf_text(bytes);
    bool text = mf_utf8_valid(data, bytes->len) && !memchr(data, '\0', bytes->len);
    size_t to = MF_MIN(bytes->len, from + (text ? FILE_PART : FILE_PART / 4 * 3));
    if (text) {
        from = character_start(data, from);
        to = character_start(data, to);
        mf_buf_add(&out->text, data + from, to - from);
    } else {
        mf_buf_puts(&out->text, "[binary, in base64]\n");
        mf_base64_encode(&out->text, data + from, to - from);
    }
    if (to < bytes->len)
        mf_buf_printf(&out->text, "\n[... truncated at byte %zu of %zu; read on with offset %zu]",
                      to, bytes->len, to);
}

static void reply_read(reply *out, const mf_tool_call *call, int64_t offset)
{
    const mf_result *result = &call->result;
    const mf_file *file = result->file_count ? result->files : NULL;
    mf_json_release(&out->structured);
    out->failed = !file || offset > (int64_t)file->data.len;
    if (!file && result->withheld.count)
        mf_buf_puts(&out->text, result->withheld.items[0]);
    else if (!file)
        mf_buf_printf(&out->text, "there is no regular file %s (links are not followed)",
                      call->path);
    else if (out->failed)
        mf_buf_printf(&out->text, "offset is past the file's %zu bytes", file->data.len);
    else if (!file->data.len)
        mf_buf_puts(&out->text, "[the file is empty]");
    else if (!offset && add_image(out, file))
        mf_buf_printf(&out->text, "[image: %s]", file->path);
    else
        add_part(out, &file->data, (size_t)offset);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const mf_file *)a)->path, ((const mf_file *)b)->path);
}

static void reply_list(reply *out, const mf_result *result)
{
    json_object *files = mf_json_set(out->structured, "files", json_object_new_array());
    if (result->file_count)
        qsort(result->files, result->file_count, sizeof *result->files, by_path);
    else
        mf_buf_puts(&out->text, "[no files]");
    size_t shown = 0;
    for (; shown < MF_MIN(result->file_count, MAX_LISTED) && out->text.len < FILE_PART; shown++) {
        const mf_file *file = &result->files[shown];
        mf_text_escape(&out->text, file->path, strlen(file->path));
        mf_buf_printf(&out->text, "\t%" PRId64 " bytes\n", file->size);
        json_object *entry = mf_json_push(files, json_object_new_object());
        mf_json_set_string(entry, "path", file->path);
        mf_json_set_int(entry, "size", file->size);
    }
    mf_json_set_int(out->structured, "not_listed", (int64_t)(result->file_count - shown));
    if (shown < result->file_count)
        mf_buf_printf(&out->text, "[... and %zu more; name a directory to see them]",
                      result->file_count - shown);
    if (result->error.code) {
        start_line(&out->text);
        mf_buf_printf(&out->text, "[%s]", result->error.message);
        mf_json_set_string(out->structured, "note", result->error.message);
    }
}

static void reply_briefly(reply *out, const mf_tool_call *call)
{
    if (call->tool == MF_START_SESSION) {
        mf_json_set_string(out->structured, "session", call->started.text);
        mf_json_set_string(out->structured, "language", call->runtime);
    } else if (call->tool == MF_END_SESSION) {
        mf_json_set_string(out->structured, "ended", call->job.session);
    } else {
        mf_json_set_string(out->structured, "path", call->job.inputs[0].path);
        mf_json_set_int(out->structured, "size", (int64_t)call->job.inputs[0].data.len);
    }
    mf_buf_puts(&out->text, mf_json_text(out->structured, NULL));
}

static void compose(reply *out, const mf_tool_call *call, json_object *arguments)
{
    const mf_result *result = &call->result;
    if (result->status == MAYFLY_INVALID || result->status == MAYFLY_SANDBOX_ERROR) {
        bool ours = result->status == MAYFLY_SANDBOX_ERROR;
        mf_buf_printf(&out->text, "%s%s",
                      ours ? "the sandbox failed, through no fault of the call: " : "",
                      result->error.message);
        mf_json_release(&out->structured);
        out->failed = true;
    } else if (call->tool <= MF_RUN_COMMAND ||
               (result->status != MAYFLY_OK && result->status != MAYFLY_OUTPUT_LIMIT)) {
        reply_run(out, result);
    } else if (call->tool == MF_READ_FILE) {
        reply_read(out, call, mf_json_int(arguments, "offset", 0));
    } else if (call->tool == MF_LIST_FILES) {
        reply_list(out, result);
    } else {
        reply_briefly(out, call);
    }
}

json_object *mf_tools_reply(const mf_tool_call *call, json_object *arguments)
{
    reply out = {MF_BUF(MF_MIB), json_object_new_object(), json_object_new_array(), false};
    compose(&out, call, arguments);

    json_object *result = json_object_new_object();
    json_object *content = mf_json_set(result, "content", json_object_new_array());
    json_object *text = mf_json_push(content, json_object_new_object());
    mf_json_set_string(text, "type", "text");
    mf_json_set(text, "text", mf_json_new_text(mf_buf_text(&out.text), out.text.len));
    mf_json_each(out.images, image)
        mf_json_push(content, json_object_get(image));
    if (out.structured && !mf_json_length(out.images))
        mf_json_set(result, "structuredContent", mf_steal(&out.structured));
    mf_json_set_bool(result, "isError", out.failed);

    mf_buf_free(&out.text);
    mf_json_release(&out.structured);
    mf_json_release(&out.images);
    return result;
}
