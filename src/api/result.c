/* include/mayfly.h: results. */
#include "sandbox/result.h"

#include <string.h>

void mayfly_result_free(mayfly_result *result)
{
    if (result)
        mf_result_free(result);
    free(result);
}

mayfly_status mayfly_result_status(const mayfly_result *result)
{
    return result->status;
}

const char *mayfly_status_name(mayfly_status status)
{
    return mf_status_name(status);
}

int mayfly_result_exit_code(const mayfly_result *result)
{
    return result->exit_code;
}

int mayfly_result_signal(const mayfly_result *result)
{
    return result->signal;
}

double mayfly_result_wall_ms(const mayfly_result *result)
{
    return result->wall_us < 0 ? -1 : (double)result->wall_us / 1000;
}

double mayfly_result_cpu_ms(const mayfly_result *result)
{
    return result->cpu_us < 0 ? -1 : (double)result->cpu_us / 1000;
}

long long mayfly_result_peak_memory(const mayfly_result *result)
{
    return result->peak_memory;
}

const char *mayfly_result_output(const mayfly_result *result, mayfly_stream stream, size_t *len)
{
    const mf_buf *bytes = &result->streams[stream == MAYFLY_STDERR];
    if (len)
        *len = bytes->len;
    return mf_buf_text(bytes);
}

const char *mayfly_result_file(const mayfly_result *result, const char *path, size_t *len)
{
    const mf_buf *bytes = &(mf_buf){0};
    for (size_t i = 0; i < result->file_count && !bytes->data; i++)
        if (strcmp(result->files[i].path, path) == 0)
            bytes = &result->files[i].data;
    if (len)
        *len = bytes->len;
    return bytes->data;
}

const char *mayfly_result_file_path(const mayfly_result *result, size_t index)
{
    return index < result->file_count ? result->files[index].path : NULL;
}

char *mayfly_result_json(const mayfly_result *result)
{
    mf_auto_json json_object *object = mf_result_to_json(result);
    const char *text = object ? mf_json_text(object, NULL) : NULL;
    return text ? strdup(text) : NULL;
}
