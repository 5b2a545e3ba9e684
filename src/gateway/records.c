#include "gateway/records.h"

#include "base/codec.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define RECORD_VERSION 1

static void set_time(json_object *record)
{
    struct timespec now;
    struct tm parts;
    char text[64];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t len = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    snprintf(text + len, sizeof text - len, ".%03ldZ", now.tv_nsec / 1000000);
    mf_json_set_string(record, "time", text);
}

static json_object *new_record(const mf_tool_call *call, const char *id, const char *event)
{
    const mf_caller *caller = call->caller;
    json_object *record = json_object_new_object();
    mf_json_set_int(record, "version", RECORD_VERSION);
    set_time(record);
    mf_json_set_string(record, "event", event);
    mf_json_set_string(record, "call", id);
    mf_json_set_string(record, "auth", caller->auth);
    mf_json_set_string(record, "subject", caller->subject);
    mf_json_set_string(record, "role", caller->grant ? caller->grant->role->name : NULL);
    mf_json_set_string(record, "peer", caller->peer);
    mf_json_set_string(record, "route", call->route);
    mf_json_set_string(record, "tool", mf_tool_name(call->tool));
    return record;
}

static json_object *describe_bytes(const mf_buf *bytes, bool with_content)
{
    char digest[MF_SHA256_HEX];
    const char *data = mf_buf_text(bytes);
    mf_sha256_hex(digest, data, bytes->len);
    json_object *object = json_object_new_object();
    mf_json_set_int(object, "bytes", (int64_t)bytes->len);
    mf_json_set_string(object, "sha256", digest);
    if (with_content)
        mf_json_set(object, "text", mf_json_new_text(data, bytes->len));
    return object;
}

static void set_text(json_object *object, const char *key, const char *text)
{
    if (text)
        mf_json_set_string(object, key, text);
}

static void set_list(json_object *object, const char *key, const mf_strv *list)
{
    if (list->count)
        mf_json_set(object, key, mf_json_new_strings(list));
}

static void append(json_object *object, const char *key, json_object *item)
{
    json_object *list = mf_json_get(object, key);
    mf_json_push(list ? list : mf_json_set(object, key, json_object_new_array()), item);
}

static void describe_contents(json_object *request, const mf_tool_call *call, mf_detail detail)
{
    const mf_job *job = &call->job;
    bool full = detail == MF_IN_FULL;
    if (job->code.data)
        mf_json_set(request, "code", describe_bytes(&job->code, detail != MF_DIGESTS));
    if (job->input.len)
        mf_json_set(request, "stdin", describe_bytes(&job->input, full));
    for (size_t i = 0; i < job->test_count; i++)
        append(request, "tests", describe_bytes(&job->tests[i].input, full));
    for (size_t i = call->server_inputs; i < job->input_count; i++) {
        json_object *file = describe_bytes(&job->inputs[i].data, full);
        mf_json_set_string(file, "path", job->inputs[i].path);
        append(request, "files", file);
    }
    for (size_t i = 0; i < job->env.count; i++) {
        const char *pair = job->env.items[i];
        append(request, "env", mf_json_new_text(pair, full ? strlen(pair) : strcspn(pair, "=")));
    }
}

static json_object *describe(const mf_tool_call *call, mf_detail detail)
{
    const mf_job *job = &call->job;
    json_object *request = json_object_new_object();
    set_text(request, "name", call->unknown_tool);
    set_text(request, "language", call->runtime ? call->runtime : job->language);
    set_text(request, "session", job->session);
    set_text(request, "path", call->path);
    set_list(request, "argv", &job->argv);
    set_list(request, "args", &job->args);
    describe_contents(request, call, detail);
    if (!call->wants_plots && !call->path)
        set_list(request, "collect", &job->collect);
    set_list(request, "hosts", &job->allow_hosts);
    set_list(request, "packages", &job->pip);
    for (size_t i = 0; i < job->secret_count; i++)
        append(request, "secrets", json_object_new_string(job->secrets[i].name));
    mf_json_set(request, "limits", mf_limits_to_json(&job->limits));
    return request;
}

json_object *mf_record_request(const mf_tool_call *call, const char *id, const char *event,
                               mf_detail detail)
{
    json_object *record = new_record(call, id, event);
    mf_json_set(record, "request", describe(call, detail));
    return record;
}

static const char *status_of(const mf_tool_call *call)
{
    if (mf_tool_call_refused(call))
        return "refused";
    return call->shed ? "shed" : mf_status_name(call->result.status);
}

static void set_copy(json_object *object, const char *key, json_object *value)
{
    if (mf_json_length(value))
        mf_json_set(object, key, mf_json_copy(value));
}

json_object *mf_record_outcome(const mf_tool_call *call, const char *id, int64_t elapsed_us)
{
    const mf_result *result = &call->result;
    json_object *record = new_record(call, id, "end");
    mf_json_set_string(record, "decision", mf_decision_name(call->decision));
    mf_json_set_string(record, "status", status_of(call));
    mf_json_set_figure(record, "exit_code", result->exit_code);
    mf_json_set_figure(record, "signal", result->signal);
    mf_json_set_ms(record, "elapsed_ms", elapsed_us);
    mf_json_set_ms(record, "wall_ms", result->wall_us);
    mf_json_set_ms(record, "cpu_ms", result->cpu_us);
    mf_json_set_figure(record, "peak_memory_bytes", result->peak_memory);
    set_copy(record, "anomalies", result->anomalies);
    set_copy(record, "egress", result->egress);
    set_text(record, "session", *call->started.text ? call->started.text : NULL);
    set_text(record, "error", result->error.code ? result->error.message : NULL);
    return record;
}
