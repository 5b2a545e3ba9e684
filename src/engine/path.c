#include "base/text.h"
#include "engine/request.h"

#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

int mf_path_of(mf_buf *path, const char *kind, const char *reference, const char *rest,
               mf_error *err)
{
    size_t len = strlen(reference);
    if (!strspn(reference, ALPHANUMERIC "[") || len > 1024 ||
        strspn(reference, ALPHANUMERIC "_.-:/@[]") < len || strstr(reference, "/.") ||
        strstr(reference, "//") || mf_ends_with(reference, "/")) {
        mf_auto_buf mf_buf shown = MF_BUF(1000);
        mf_text_escape(&shown, reference, MF_MIN(len, 200));
        return mf_invalid(err, "\"%s\" is not a name that Docker's %s can have",
                          mf_buf_text(&shown), kind);
    }
    return mf_buf_printf(path, "/%s/%s%s", kind, reference, rest) < 0 ? mf_no_memory(err) : 0;
}

void mf_path_query(mf_buf *path, const char *name, const char *value)
{
    char *escaped = value ? curl_easy_escape(NULL, value, 0) : NULL;
    if (escaped)
        mf_buf_printf(path, "%c%s=%s", strchr(mf_buf_text(path), '?') ? '&' : '?', name, escaped);
    else
        path->failed = true;
    curl_free(escaped);
}

void mf_path_filter(mf_buf *path, const char *name, const char *value)
{
    mf_auto_json json_object *filters = json_object_new_object();
    json_object *values = mf_json_set(filters, name, json_object_new_array());
    bool made = mf_json_push(values, json_object_new_string(value));
    mf_path_query(path, "filters", made ? mf_json_text(filters, NULL) : NULL);
}
