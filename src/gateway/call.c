#include "gateway/call.h"

#include <string.h>

void mf_caller_free(mf_caller *caller)
{
    mf_json_release(&caller->claims);
}

const char *mf_decision_name(mf_decision decision)
{
    static const char *const names[MF_DECISION_COUNT] = {
        "allowed", "approved",     "unauthenticated", "invalid",
        "denied",  "not_approved", "not_audited"};
    return names[decision];
}

mf_tool_call mf_tool_call_new(const mf_caller *caller, const char *route, const mf_cancel *cancel)
{
    return (mf_tool_call){.caller = caller,
                          .route = route,
                          .tool = MF_TOOL_COUNT,
                          .job = MF_JOB,
                          .queue_ms = MF_QUEUE_WAIT_MS,
                          .cancel = cancel,
                          .result = MF_RESULT};
}

void mf_tool_call_free(mf_tool_call *call)
{
    mf_job_free(&call->job);
    mf_result_free(&call->result);
    free(call->path);
}

bool mf_tool_call_refused(const mf_tool_call *call)
{
    return call->decision > MF_APPROVED;
}

void mf_tool_call_refuse(mf_tool_call *call, mf_decision decision, const mf_error *why)
{
    if (mf_tool_call_refused(call))
        return;
    call->decision = decision;
    mf_result_fail(&call->result, why);
}

/* Tells a job that asks for what was not granted from one that is malformed. */
static bool reads_without_grants(mf_tool_call *call, json_object *object, const mf_job *base)
{
    mf_auto_json json_object *rest = mf_json_copy(object);
    if (!json_object_is_type(rest, json_type_object))
        return false;
    json_object_object_del(rest, "allow_hosts");
    json_object_object_del(rest, "secrets");
    json_object_object_del(rest, "pip");
    mf_job_free(&call->job);
    return mf_job_from_json(&call->job, rest, base, NULL) == 0;
}

/* Each order or repetition of the same packages would otherwise get an image of its own. */
static int order_packages(mf_strv *packages, const mf_strv *granted, mf_error *err)
{
    mf_auto_strv mf_strv asked = *packages;
    *packages = (mf_strv){0};
    for (size_t i = 0; i < granted->count; i++)
        if (mf_strv_has(&asked, granted->items[i]) && mf_strv_add(packages, granted->items[i]) < 0)
            return mf_no_memory(err);
    return 0;
}

/* An approval command must see the whole of a command in one place. */
static int join_args(mf_job *job, mf_error *err)
{
    if (!job->argv.count)
        return 0;
    if (mf_strv_extend(&job->argv, &job->args) < 0)
        return mf_no_memory(err);
    mf_strv_free(&job->args);
    return 0;
}

int mf_tool_call_read_job(mf_tool_call *call, json_object *object)
{
    const mf_grant *grant = call->caller->grant;
    const mf_job *base = mf_json_get(object, "session") ? &grant->in_session : &grant->base;
    mf_error err = {0};
    call->server_inputs = base->input_count;
    call->sets_env = mf_json_first(mf_json_get(object, "env")) != NULL;
    call->names_packages = mf_json_get(object, "pip") != NULL;
    if (mf_job_from_json(&call->job, object, base, &err) == 0 && join_args(&call->job, &err) == 0 &&
        order_packages(&call->job.pip, &base->pip, &err) == 0)
        return 0;
    mf_tool_call_refuse(call, reads_without_grants(call, object, base) ? MF_DENIED : MF_MALFORMED,
                        &err);
    return -1;
}

unsigned mf_tool_call_tools(const mf_tool_call *call)
{
    const mf_job *job = &call->job;
    unsigned tools = MF_TOOL(call->tool);
    if (call->tool != MF_EXECUTE_CODE && call->tool != MF_RUN_COMMAND)
        return tools;
    if (job->input_count > call->server_inputs)
        tools |= MF_TOOL(MF_WRITE_FILE);
    if (job->collect.count && !call->wants_plots)
        tools |= MF_TOOL(MF_READ_FILE);
    /* PATH or LD_PRELOAD would turn an allowed program into any other. */
    if (call->sets_env || job->code.data)
        tools |= MF_TOOL(MF_EXECUTE_CODE);
    return tools;
}

int mf_collect_path(mf_job *job, const char *path, const char *suffix)
{
    mf_auto_buf mf_buf glob = MF_BUF(2 * strlen(path));
    for (const char *at = path; *at; at++) {
        if (strchr("*?[\\", *at))
            mf_buf_puts(&glob, "\\");
        mf_buf_add(&glob, at, 1);
    }
    return glob.failed ? -1 : mf_strv_addf(&job->collect, "%s%s", mf_buf_text(&glob), suffix);
}
