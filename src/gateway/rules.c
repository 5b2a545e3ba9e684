#include "gateway/rules.h"

#include "base/text.h"
#include "sandbox/pip.h"

#include <string.h>

/* Each test gets the whole time limit, so their number bounds how long a job holds a worker. */
#define MAX_TESTS 1000

void mf_rules_check_tools(mf_tool_call *call)
{
    const mf_policy_role *role = call->caller->grant->role;
    unsigned missing = mf_tool_call_tools(call) & ~role->tools;
    if (!missing)
        return;
    mf_tool tool = missing & MF_TOOL(call->tool) ? call->tool : (mf_tool)__builtin_ctz(missing);
    mf_error err;
    mf_error_set(&err, MAYFLY_EINVALID, "this needs the tool %s, which the role %s does not have",
                 mf_tool_name(tool), role->name);
    mf_tool_call_refuse(call, MF_DENIED, &err);
}

static int not_granted(mf_error *err, const char *kind, const char *name, const mf_strv *granted)
{
    mf_auto_buf mf_buf list = MF_BUF(MF_KIB);
    for (size_t i = 0; i < granted->count; i++)
        mf_buf_printf(&list, "%s%s", i ? ", " : "", granted->items[i]);
    return mf_invalid(err, "the %s \"%.200s\" is not allowed; allowed are: %s", kind, name,
                      mf_buf_text(&list));
}

static int check_names(const mf_tool_call *call, mf_error *err)
{
    const mf_policy_role *role = call->caller->grant->role;
    const mf_job *job = &call->job;
    if (!mf_strv_has(&role->runtimes, call->runtime))
        return not_granted(err, "language", call->runtime, &role->runtimes);
    if (job->argv.count && !mf_programs_allow(&role->programs, job->argv.items[0]))
        return not_granted(err, "program", job->argv.items[0], &role->programs);
    if (call->tool == MF_READ_FILE && !mf_paths_match(&role->paths, call->path))
        return not_granted(err, "path", call->path, &role->paths);
    for (size_t i = call->server_inputs; i < job->input_count; i++)
        if (!mf_paths_match(&role->paths, job->inputs[i].path))
            return not_granted(err, "path", job->inputs[i].path, &role->paths);
    return 0;
}

/* Callers say "python" and mean whichever Python they were given, such as python-data. */
static int resolve(mf_limits *limits, mf_tool_call *call, mf_client *client,
                   const char *session_runtime, mf_error *err)
{
    mf_job *job = &call->job;
    const char *given = session_runtime ? session_runtime : call->caller->grant->base.language;
    if ((!job->language ||
         (strcmp(job->language, "python") == 0 && mf_starts_with(given, "python-"))) &&
        mf_set_string(&job->language, given) < 0)
        return mf_no_memory(err);
    if (job->test_count > MAX_TESTS)
        return mf_invalid(err, "a job may have at most %d tests", MAX_TESTS);
    const mf_runtime *runtime = NULL;
    if ((session_runtime ? mf_runtime_find(&runtime, mf_client_runtimes(client), job->language, err)
                         : mf_client_resolve(&runtime, limits, client, job, err)) < 0)
        return -1;
    call->runtime = runtime->name;
    /* A session has its packages already, and only a Python can take any. */
    if (!call->names_packages && (session_runtime || !mf_pip_supports(runtime)))
        mf_strv_free(&job->pip);
    return 0;
}

/* The memory comes first, since the default disk limit is made to fit it. */
static int lower_limits(mf_job *job, int64_t memory, const mf_limits *most, mf_client *client,
                        mf_error *err)
{
    const mf_runtime *runtime = NULL;
    mf_limits limits;
    job->limits.memory = MF_MIN(memory, most->memory);
    job->limits.disk = MF_MIN(job->limits.disk, job->limits.memory);
    if (mf_client_resolve(&runtime, &limits, client, job, err) < 0)
        return -1;
    mf_limits_clamp(&limits, most);
    job->limits = limits;
    return 0;
}

void mf_rules_check_job(mf_tool_call *call, mf_client *client, const char *session_runtime)
{
    const mf_limits *most = &call->caller->grant->most;
    mf_limits limits = call->job.limits;
    mf_error err;
    if (resolve(&limits, call, client, session_runtime, &err) < 0) {
        mf_tool_call_refuse(call, MF_MALFORMED, &err);
        return;
    }
    if (check_names(call, &err) < 0)
        mf_tool_call_refuse(call, MF_DENIED, &err);
    if (mf_limits_within(&call->job.limits, most, &err) < 0 ||
        (!session_runtime && lower_limits(&call->job, limits.memory, most, client, &err) < 0))
        mf_tool_call_refuse(call, MF_DENIED, &err);
}

static bool touches_paths(const mf_rule *rule, unsigned tools, const mf_tool_call *call)
{
    /* What a job's globs will collect is not known before it has run. */
    if ((tools & MF_TOOL(MF_READ_FILE)) &&
        (!call->path || mf_paths_match(&rule->paths, call->path)))
        return true;
    for (size_t i = call->server_inputs; i < call->job.input_count; i++)
        if ((tools & MF_TOOL(MF_WRITE_FILE)) &&
            mf_paths_match(&rule->paths, call->job.inputs[i].path))
            return true;
    return false;
}

bool mf_rules_want_approval(const mf_tool_call *call)
{
    const mf_policy_role *role = call->caller->grant->role;
    for (size_t i = 0; i < role->rule_count; i++) {
        const mf_rule *rule = &role->rules[i];
        unsigned tools = rule->tools & mf_tool_call_tools(call);
        if (tools &&
            (!rule->programs.count ||
             mf_programs_resemble(&rule->programs, call->job.argv.items[0])) &&
            (!rule->paths.count || touches_paths(rule, tools, call)))
            return true;
    }
    return false;
}

void mf_rules_filter_files(mf_tool_call *call)
{
    const mf_strv *paths = &call->caller->grant->role->paths;
    mf_result *result = &call->result;
    if (call->wants_plots || call->tool == MF_READ_FILE || mf_strv_has(paths, "*"))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < result->file_count; i++) {
        mf_file *file = &result->files[i];
        if (mf_paths_match(paths, file->path)) {
            result->files[kept++] = *file;
        } else {
            free(file->path);
            mf_buf_free(&file->data);
        }
    }
    result->file_count = kept;
    /* These name files too. */
    mf_strv_free(&result->withheld);
    if (result->status == MAYFLY_OUTPUT_LIMIT && result->error.code)
        mf_error_set(&result->error, MAYFLY_EINVALID, "a limit on output files was reached");
}
