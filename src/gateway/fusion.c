#include "gateway/fusion.h"

#include "base/codec.h"
#include "gateway/parse.h"

#include <signal.h>
#include <string.h>

#define DEFAULT_TIMEOUT_MS 10000
/* verl waits for the two time limits and ten seconds more. Some of that goes to starting a job. */
#define CLIENT_SLACK_MS 8000

static int read_seconds(int64_t *ms, json_object *request, const char *key, mf_error *err)
{
    json_object *value = mf_json_get(request, key);
    *ms = DEFAULT_TIMEOUT_MS;
    if (value && mf_parse_duration(ms, json_object_get_string(value), err) < 0)
        return mf_context(err, "%s", key);
    return *ms ? 0 : mf_invalid(err, "%s must be more than 0", key);
}

static int read_limits(mf_tool_call *call, json_object *request, const mf_runtimes *runtimes,
                       mf_error *err)
{
    mf_job *job = &call->job;
    const mf_limits *most = &call->caller->grant->most;
    const mf_runtime *runtime = NULL;
    int64_t compile_ms = 0;
    if (mf_runtime_find(&runtime, runtimes, job->language, err) < 0 ||
        read_seconds(&compile_ms, request, "compile_timeout", err) < 0 ||
        read_seconds(&job->limits.timeout_ms, request, "run_timeout", err) < 0)
        return -1;
    if (!mf_json_get(request, "run_timeout"))
        job->limits.timeout_ms = MF_MIN(job->limits.timeout_ms, most->timeout_ms);
    job->compile_timeout_ms = MF_MIN(compile_ms, most->timeout_ms);
    call->queue_ms =
        MF_MIN(CLIENT_SLACK_MS + (runtime->compile.count ? 0 : compile_ms), MF_QUEUE_WAIT_MS);

    json_object *memory = mf_json_get(request, "memory_limit_MB");
    if (memory && !json_object_is_type(memory, json_type_int))
        return mf_invalid(err, "memory_limit_MB must be a whole number");
    mf_auto_buf mf_buf size = MF_BUF(MF_KIB);
    if (json_object_get_int64(memory) > 0 &&
        (mf_buf_printf(&size, "%sm", json_object_get_string(memory)) < 0 ||
         mf_limits_set(&job->limits, "memory", size.data, err) < 0))
        return mf_context(err, "memory_limit_MB");
    return 0;
}

static int read_files(mf_job *job, json_object *files, mf_error *err)
{
    if (files && !json_object_is_type(files, json_type_object))
        return mf_invalid(err, "files must be an object from paths to base64");
    mf_json_members(files, file) {
        mf_auto_buf mf_buf bytes = MF_BUF(MF_MAX_REQUEST);
        const char *text = NULL;
        if (!file.val || strstr(file.key, "IGNORE_THIS_FILE"))
            continue;
        if (mf_json_want_string(&text, file.val, "", NULL) < 0 ||
            mf_base64_decode(&bytes, text, strlen(text)) < 0)
            return mf_invalid(err, "files: %.200s is not base64", file.key);
        if (mf_job_add_file(job, file.key, mf_buf_text(&bytes), bytes.len, err) < 0)
            return mf_context(err, "files");
    }
    return 0;
}

static int read_wanted(mf_job *job, json_object *list, mf_error *err)
{
    mf_auto_strv mf_strv paths = {0};
    if (list && mf_json_want_strings(&paths, list, "fetch_files", err) < 0)
        return -1;
    job->collect_mode = MF_COLLECT_ANY;
    for (size_t i = 0; i < paths.count; i++) {
        mf_auto_free char *clean = NULL;
        if (mf_work_path(&clean, paths.items[i], err) < 0)
            return mf_context(err, "fetch_files");
        if (mf_collect_path(job, clean, "") < 0)
            return mf_no_memory(err);
    }
    return 0;
}

static int read_request(mf_tool_call *call, json_object *request, const mf_runtimes *runtimes,
                        mf_error *err)
{
    if (!mf_json_string(request, "code") || !mf_json_string(request, "language"))
        return mf_invalid(err, "code and language are required, as strings");
    mf_auto_json json_object *job = json_object_new_object();
    static const char *const same_fields[] = {"code", "language", "stdin"};
    for (size_t i = 0; i < MF_COUNT(same_fields); i++)
        mf_json_set(job, same_fields[i], json_object_get(mf_json_get(request, same_fields[i])));
    if (mf_tool_call_read_job(call, job) < 0)
        return 0;
    /* The protocol has no way to say that output was too long. */
    call->job.drop_excess = true;
    if (read_limits(call, request, runtimes, err) < 0 ||
        read_files(&call->job, mf_json_get(request, "files"), err) < 0)
        return -1;
    return read_wanted(&call->job, mf_json_get(request, "fetch_files"), err);
}

void mf_fusion_read(mf_tool_call *call, json_object *request, const mf_runtimes *runtimes)
{
    mf_error err;
    if (read_request(call, request, runtimes, &err) < 0)
        mf_tool_call_refuse(call, MF_MALFORMED, &err);
}

static json_object *seconds(int64_t us)
{
    return us < 0 ? NULL : mf_json_new_decimal((double)us / 1e6, 6);
}

/* A signal is a negative code, as in Python's subprocess. */
static int return_code(const mf_result *result, mayfly_status status)
{
    if (result->signal > 0)
        return -result->signal;
    return status == MAYFLY_OK || result->exit_code > 0 ? result->exit_code : -SIGKILL;
}

/* The step that gave the result, or with `earlier`, the compilation that went well before it. */
static json_object *step(const mf_result *result, mayfly_status status, bool earlier)
{
    bool compiling = earlier || result->status == MAYFLY_COMPILE_ERROR;
    json_object *out = json_object_new_object();
    mf_json_set_string(out, "status", status == MAYFLY_TIMEOUT ? "TimeLimitExceeded" : "Finished");
    mf_json_set(out, "execution_time", seconds(compiling ? result->compile_us : result->wall_us));
    mf_json_set(out, "cpu_time", seconds(compiling ? -1 : result->cpu_us));
    mf_json_set(out, "return_code",
                status == MAYFLY_TIMEOUT
                    ? NULL
                    : json_object_new_int(earlier ? 0 : return_code(result, status)));
    static const char *const names[] = {[MF_STDOUT] = "stdout", [MF_STDERR] = "stderr"};
    for (size_t i = 0; i < MF_COUNT(names); i++)
        mf_json_set(out, names[i],
                    mf_json_new_text(mf_buf_text(&result->streams[i]),
                                     earlier ? 0 : result->streams[i].len));
    return out;
}

/* Under the names that they were asked for by, and each once. */
static json_object *fetched(const mf_result *result, json_object *wanted)
{
    mf_auto_json json_object *found = json_object_new_object();
    for (size_t i = 0; i < result->file_count; i++) {
        const mf_file *file = &result->files[i];
        mf_json_set(found, file->path,
                    mf_json_new_base64(mf_buf_text(&file->data), file->data.len));
    }
    json_object *files = json_object_new_object();
    mf_json_each(wanted, name) {
        mf_auto_free char *clean = NULL;
        if (mf_work_path(&clean, json_object_get_string(name), NULL) == 0 &&
            mf_json_get(found, clean)) {
            mf_json_set(files, json_object_get_string(name),
                        json_object_get(mf_json_get(found, clean)));
            json_object_object_del(found, clean);
        }
    }
    return files;
}

json_object *mf_fusion_reply(const mf_tool_call *call, json_object *wanted)
{
    const mf_result *result = &call->result;
    bool broken = result->status >= MAYFLY_CANCELLED;
    bool compiled = result->status != MAYFLY_COMPILE_ERROR;
    json_object *compile = NULL;
    if (!compiled)
        compile = step(result, result->compile_status, false);
    else if (!broken && result->compile_us >= 0)
        compile = step(result, MAYFLY_OK, true);

    json_object *reply = json_object_new_object();
    const char *verdict = result->status == MAYFLY_OK ? "Success" : "Failed";
    mf_json_set_string(reply, "status", broken ? "SandboxError" : verdict);
    mf_json_set_string(reply, "message", broken ? result->error.message : "");
    mf_json_set(reply, "compile_result", compile);
    mf_json_set(reply, "run_result",
                compiled && !broken ? step(result, result->status, false) : NULL);
    mf_json_set(reply, "executor_pod_name", NULL);
    mf_json_set(reply, "files", fetched(result, wanted));
    return reply;
}
