/* include/mayfly.h: jobs. */
#include "egress/egress.h"
#include "sandbox/pip.h"

#include <string.h>

int mayfly_job_new(mayfly_job **out, mayfly_error *err)
{
    if (!(*out = malloc(sizeof **out)))
        return mf_no_memory(err);
    **out = MF_JOB;
    return 0;
}

void mayfly_job_free(mayfly_job *job)
{
    if (job)
        mf_job_free(job);
    free(job);
}

int mayfly_job_set(mayfly_job *job, mayfly_option option, const char *value, mayfly_error *err)
{
    const struct {
        char **text;
        mf_strv *list;
        const char *limit;
    } places[] = {
        [MAYFLY_OPT_LANGUAGE] = {.text = &job->language},
        [MAYFLY_OPT_ARG] = {.list = &job->args},
        [MAYFLY_OPT_ARGV] = {.list = &job->argv},
        [MAYFLY_OPT_ENV] = {.list = &job->env},
        [MAYFLY_OPT_COLLECT] = {.list = &job->collect},
        [MAYFLY_OPT_OUT] = {.text = &job->out_dir},
        [MAYFLY_OPT_TIMEOUT] = {.limit = "timeout"},
        [MAYFLY_OPT_MEMORY] = {.limit = "memory"},
        [MAYFLY_OPT_CPUS] = {.limit = "cpus"},
        [MAYFLY_OPT_PIDS] = {.limit = "pids"},
        [MAYFLY_OPT_DISK] = {.limit = "disk"},
        [MAYFLY_OPT_MAX_OUTPUT] = {.limit = "max_output"},
        [MAYFLY_OPT_ALLOW_HOST] = {.list = &job->allow_hosts},
        [MAYFLY_OPT_IMAGE] = {.text = &job->image},
        [MAYFLY_OPT_OCI_RUNTIME] = {.text = &job->oci_runtime},
        [MAYFLY_OPT_SESSION] = {.text = &job->session},
    };
    if (option < MAYFLY_OPT_LANGUAGE || (size_t)option >= MF_COUNT(places))
        return mf_invalid(err, "unknown option; this is mayfly " MAYFLY_VERSION);
    if (!value)
        return mf_invalid(err, "an option's value cannot be NULL");
    if (option == MAYFLY_OPT_CODE)
        return mf_job_set_code(job, value, strlen(value), err);
    if (option == MAYFLY_OPT_PIP)
        return mf_pip_add(&job->pip, value, err);
    if (option == MAYFLY_OPT_ENV && (*value == '=' || !strchr(value, '=')))
        return mf_invalid(err, "a variable is given as NAME=VALUE");
    if (option == MAYFLY_OPT_ALLOW_HOST && mf_egress_check_entry(value, err) < 0)
        return -1;
    if (places[option].limit)
        return mf_limits_set(&job->limits, places[option].limit, value, err);
    if (places[option].text ? mf_set_string(places[option].text, value)
                            : mf_strv_add(places[option].list, value))
        return mf_no_memory(err);
    return 0;
}

int mayfly_job_set_stdin(mayfly_job *job, const void *data, size_t len, mayfly_error *err)
{
    return mf_buf_set(&job->input, data, len) < 0 ? mf_no_memory(err) : 0;
}

int mayfly_job_add_file(mayfly_job *job, const char *path, const void *data, size_t len,
                        mayfly_error *err)
{
    return mf_job_add_file(job, path, data, len, err);
}

int mayfly_job_add_path(mayfly_job *job, const char *source, const char *path, mayfly_error *err)
{
    return mf_job_add_source(job, source, path, err);
}

int mayfly_job_add_secret(mayfly_job *job, const char *name, const void *value, size_t len,
                          mayfly_error *err)
{
    return mf_job_add_secret(job, name, value, len, err);
}

void mayfly_job_on_output(mayfly_job *job,
                          int (*output)(void *context, mayfly_stream stream, const char *data,
                                        size_t len),
                          void *context)
{
    job->sink = output;
    job->sink_context = context;
}
