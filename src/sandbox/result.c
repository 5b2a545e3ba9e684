#include "sandbox/result.h"

#include "base/codec.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

void mf_result_drop_files(mf_result *result)
{
    for (size_t i = 0; i < result->file_count; i++) {
        free(result->files[i].path);
        mf_buf_free(&result->files[i].data);
    }
    free(mf_steal(&result->files));
    result->file_count = 0;
    mf_strv_free(&result->withheld);
}

void mf_result_free(mf_result *result)
{
    mf_result_drop_files(result);
    free(result->wanted_host);
    mf_buf_free(&result->streams[MF_STDOUT]);
    mf_buf_free(&result->streams[MF_STDERR]);
    mf_buf_free(&result->evidence);
    json_object_put(result->id);
    json_object_put(result->metadata);
    json_object_put(result->anomalies);
    json_object_put(result->egress);
    *result = MF_RESULT;
}

void mf_result_fail(mf_result *result, const mf_error *err)
{
    result->error = *err;
    if (err->code == MAYFLY_ECANCELLED)
        result->status = MAYFLY_CANCELLED;
    else if (err->code == MAYFLY_EINVALID || err->code == MAYFLY_ENOTFOUND)
        result->status = MAYFLY_INVALID;
    else
        result->status = MAYFLY_SANDBOX_ERROR;
}

void mf_result_identify(mf_result *result, const mf_job *job)
{
    json_object_put(result->id);
    json_object_put(result->metadata);
    result->id = mf_json_copy(job->id);
    result->metadata = mf_json_copy(job->metadata);
}

bool mf_result_passed(const mf_result *result)
{
    return result->status == MAYFLY_OK && result->tests_passed == result->test_count;
}

const char *mf_status_name(mayfly_status status)
{
    static const char *const names[] = {"ok",      "failed",       "signaled",     "compile_error",
                                        "timeout", "memory_limit", "output_limit", "cancelled",
                                        "invalid", "sandbox_error"};
    return (size_t)status < MF_COUNT(names) ? names[status] : "unknown";
}

json_object *mf_bytes_to_json(const mf_buf *bytes, bool base64)
{
    return base64 ? mf_json_new_base64(bytes->data, bytes->len)
                  : mf_json_new_text(bytes->data, bytes->len);
}

static void set_stream(json_object *object, const char *key, const char *exact_key,
                       const mf_buf *bytes, mf_bytes_encoder *encode)
{
    mf_json_set(object, key, encode(bytes, false));
    if (!mf_utf8_valid(bytes->data, bytes->len))
        mf_json_set(object, exact_key, encode(bytes, true));
}

static json_object *files_json(const mf_result *result, mf_bytes_encoder *encode)
{
    json_object *files = json_object_new_object();
    for (size_t i = 0; i < result->file_count; i++) {
        const mf_file *file = &result->files[i];
        /* Escaped, not repaired, so that two names stay two. */
        mf_auto_buf mf_buf name = MF_BUF(MF_MIB);
        if (!mf_utf8_valid(file->path, strlen(file->path)))
            mf_text_escape(&name, file->path, strlen(file->path));
        json_object *entry =
            mf_json_set(files, name.len ? name.data : file->path, json_object_new_object());
        mf_json_set_int(entry, "size", file->size);
        if (file->data.data)
            mf_json_set(entry, "base64", encode(&file->data, true));
    }
    return files;
}

/* The fields that most results lack. */
static void add_details(json_object *object, const mf_result *result)
{
    if (result->compile_us >= 0)
        mf_json_set_ms(object, "compile_ms", result->compile_us);
    if (result->test_count) {
        bool passed = mf_result_passed(result);
        mf_json_set_bool(object, "passed", passed);
        mf_json_set_int(object, "tests", (int64_t)result->test_count);
        mf_json_set_int(object, "tests_passed", (int64_t)result->tests_passed);
        mf_json_set_figure(object, "failed_test",
                           passed || result->wall_us < 0 || result->status == MAYFLY_COMPILE_ERROR
                               ? -1
                               : (int64_t)result->tests_passed + 1);
    }
    if (result->truncated)
        mf_json_set_bool(object, "truncated", true);
    if (result->withheld.count)
        mf_json_set(object, "withheld", mf_json_new_strings(&result->withheld));
    if (result->egress)
        mf_json_set(object, "egress", mf_json_copy(result->egress));
    if (result->variables_lost)
        mf_json_set_bool(object, "variables_lost", true);
    if (result->metadata)
        mf_json_set(object, "metadata", mf_json_copy(result->metadata));
}

json_object *mf_result_to_json(const mf_result *result)
{
    return mf_result_to_json_with(result, mf_bytes_to_json);
}

json_object *mf_result_to_json_with(const mf_result *result, mf_bytes_encoder *encode)
{
    json_object *object = json_object_new_object();
    mf_json_set(object, "id", mf_json_copy(result->id));
    mf_json_set_string(object, "status", mf_status_name(result->status));
    mf_json_set_figure(object, "exit_code", result->exit_code);
    mf_json_set_figure(object, "signal", result->signal);
    set_stream(object, "stdout", "stdout_base64", &result->streams[MF_STDOUT], encode);
    set_stream(object, "stderr", "stderr_base64", &result->streams[MF_STDERR], encode);
    mf_json_set_ms(object, "wall_ms", result->wall_us);
    mf_json_set_ms(object, "cpu_ms", result->cpu_us);
    mf_json_set_figure(object, "peak_memory_bytes", result->peak_memory);
    json_object *limits = mf_json_set(object, "limits_hit", json_object_new_array());
    if (result->hit_pids)
        mf_json_push(limits, json_object_new_string("pids"));
    if (result->hit_disk)
        mf_json_push(limits, json_object_new_string("disk"));
    mf_json_set(object, "anomalies",
                result->anomalies ? mf_json_copy(result->anomalies) : json_object_new_array());
    mf_json_set(object, "files", files_json(result, encode));
    mf_json_set_string(object, "image", *result->image.text ? result->image.text : NULL);
    mf_json_set_string(object, "error", result->error.code ? result->error.message : NULL);
    add_details(object, result);
    return object;
}

static int explain_status(mf_strv *out, const mf_result *result, bool flags)
{
    const mf_limits *limits = &result->limits;
    bool compiling = result->status == MAYFLY_COMPILE_ERROR;
    const char *who = compiling ? "the compiler" : "the job";
    if (result->error.code)
        return mf_strv_add(out, result->error.message);
    switch (compiling ? result->compile_status : result->status) {
    case MAYFLY_TIMEOUT:
        return mf_strv_addf(out, "%s timed out after %s%s", who,
                            mf_format_duration(limits->timeout_ms).text,
                            flags ? "; raise the limit with --timeout" : "");
    case MAYFLY_MEMORY_LIMIT:
        return mf_strv_addf(out, "%s was killed at the memory limit of %s%s", who,
                            mf_format_size(limits->memory).text,
                            flags ? "; raise it with --memory" : "");
    case MAYFLY_OUTPUT_LIMIT:
        return mf_strv_addf(out, "%s was stopped at the output limit of %s%s", who,
                            mf_format_size(limits->max_output).text,
                            flags ? "; raise it with --max-output" : "");
    case MAYFLY_SIGNALED:
        return mf_strv_addf(out, "%s was killed by signal %d (SIG%s)", who, result->signal,
                            sigabbrev_np(result->signal) ? sigabbrev_np(result->signal) : "RT");
    default:
        return compiling ? mf_strv_add(out, "the code did not compile") : 0;
    }
}

static int explain_network(mf_strv *out, const mf_result *result, bool flags)
{
    if (!result->wanted_host || result->status == MAYFLY_OK)
        return 0;
    if (result->egress)
        return mf_strv_addf(out,
                            "the job looked up %s itself, but only clients that use the proxy "
                            "variables can reach a host",
                            result->wanted_host);
    return mf_strv_addf(out, "the job looked up %s, but it has no network%s", result->wanted_host,
                        flags ? "; allow a host with --allow-host" : "");
}

/* Many clients show no more of a refusal than its status code, or a TLS alert. */
static int explain_refusal(mf_strv *out, const mf_result *result)
{
    mf_json_each(result->egress, attempt) {
        const char *decision = mf_json_string(attempt, "decision");
        const char *reason = mf_json_string(attempt, "reason");
        if (result->status != MAYFLY_OK && decision && reason && strcmp(decision, "refused") == 0)
            return mf_strv_addf(out, "the proxy refused the job: %s", reason);
    }
    return 0;
}

int mf_result_explain(mf_strv *out, const mf_result *result, bool with_flags)
{
    int rc = explain_status(out, result, with_flags);
    if (result->hit_pids)
        rc |= mf_strv_addf(out, "the job reached the limit of %" PRId64 " processes and threads%s",
                           result->limits.pids, with_flags ? "; raise it with --pids" : "");
    if (result->hit_disk)
        rc |= mf_strv_addf(out, "the job reached the disk limit of %s%s",
                           mf_format_size(result->limits.disk).text,
                           with_flags ? "; raise it with --disk" : "");
    rc |= explain_network(out, result, with_flags);
    rc |= explain_refusal(out, result);
    for (size_t i = 0; i < result->withheld.count; i++)
        rc |= mf_strv_addf(out, "not brought back: %s", result->withheld.items[i]);
    if (result->variables_lost)
        rc |= mf_strv_add(out, "the session's variables were lost; its files are kept");
    return rc;
}
