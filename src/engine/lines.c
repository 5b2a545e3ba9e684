#include "engine/lines.h"

#include <string.h>

static int hand_over(const mf_buf *line, mf_line_handler *handler, void *context, mf_error *err)
{
    if (strspn(mf_buf_text(line), " \t\r") == line->len)
        return 0;
    mf_auto_json json_object *item = NULL;
    if (mf_json_parse(&item, line->data, line->len, NULL) < 0 ||
        !json_object_is_type(item, json_type_object))
        return mf_fail(err, MAYFLY_EENGINE, "the Docker engine sent a malformed stream");
    return handler(context, item, err);
}

int mf_lines_feed(mf_buf *partial, const char *data, size_t len, mf_line_handler *handler,
                  void *context, mf_error *err)
{
    while (len > 0) {
        const char *newline = memchr(data, '\n', len);
        size_t part = newline ? (size_t)(newline - data) : len;
        if (mf_buf_add(partial, data, part) < 0)
            return mf_fail(err, MAYFLY_EENGINE, "the Docker engine sent a line of over %zu bytes",
                           partial->max);
        if (!newline)
            break;
        int result = hand_over(partial, handler, context, err);
        mf_buf_cut(partial, 0);
        if (result != 0)
            return result;
        data += part + 1;
        len -= part + 1;
    }
    return 0;
}
