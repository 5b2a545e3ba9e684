#include "gateway/tools.h"

#include "base/assets.h"
#include "base/codec.h"
#include "gateway/parse.h"
#include "gateway/words.h"

#include <string.h>

#define MAX_ARGUMENTS 15

int mf_tools_load(json_object **definitions, mf_error *err)
{
    const mf_asset *asset = mf_asset_find("src/gateway/tools.json");
    return mf_json_parse(definitions, asset->data, asset->size, err);
}

static json_object *properties_of(json_object *tool)
{
    return mf_json_get(mf_json_get(tool, "inputSchema"), "properties");
}

/* Adds a sentence to a description, with a list if there is one. */
static void tell(json_object *described, const char *words, const char *value, const mf_strv *list)
{
    mf_auto_buf mf_buf text = MF_BUF(MF_MIB);
    if (!described)
        return;
    mf_buf_printf(&text, "%s %s%s", mf_json_string(described, "description"), words, value);
    for (size_t i = 0; list && i < list->count; i++)
        mf_buf_printf(&text, "%s%s", i ? ", " : "", list->items[i]);
    mf_buf_puts(&text, ".");
    mf_json_set_string(described, "description", mf_buf_text(&text));
}

static void tell_grants(json_object *tool, const mf_job *base)
{
    if (base->allow_hosts.count) {
        tell(tool, "The only hosts in reach are ", "", &base->allow_hosts);
        mf_json_set_bool(mf_json_get(tool, "annotations"), "openWorldHint", true);
        mf_json_set_bool(mf_json_get(tool, "annotations"), "destructiveHint", true);
    } else {
        tell(tool, "There is no network", "", NULL);
    }
    for (size_t i = 0; i < base->secret_count; i++)
        tell(tool, "A secret is in the file /run/secrets/", base->secrets[i].name, NULL);
}

static void tailor(json_object *tool, mf_tool which, const mf_grant *grant, int64_t idle_ms)
{
    const mf_policy_role *role = grant->role;
    json_object *properties = properties_of(tool);
    json_object *language = mf_json_get(properties, "language");
    mf_json_set(language, "enum", mf_json_new_strings(&role->runtimes));
    if (mf_strv_has(&role->runtimes, "python-data"))
        tell(language, "For numpy, pandas or matplotlib, choose python-data", "", NULL);
    tell(language, "If left out, the session's or ", grant->base.language, NULL);
    tell(mf_json_get(properties, "timeout"), "The most is ",
         mf_format_duration(grant->most.timeout_ms).text, NULL);
    tell(mf_json_get(properties, "memory"), "The most is ", mf_format_size(grant->most.memory).text,
         NULL);
    if (grant->base.pip.count)
        mf_json_set(mf_json_get(mf_json_get(properties, "pip"), "items"), "enum",
                    mf_json_new_strings(&grant->base.pip));
    else
        json_object_object_del(properties, "pip");
    if (!(role->tools & MF_TOOL(MF_START_SESSION)) && which <= MF_RUN_COMMAND)
        json_object_object_del(properties, "session");

    if (which <= MF_RUN_COMMAND)
        tell_grants(tool, &grant->base);
    if (which == MF_RUN_COMMAND && !mf_strv_has(&role->programs, "*"))
        tell(tool, "The programs allowed are ", "", &role->programs);
    if ((MF_TOOL(which) & MF_FILE_TOOLS) && !mf_strv_has(&role->paths, "*"))
        tell(tool, "The paths allowed are ", "", &role->paths);
    if (which == MF_START_SESSION)
        tell(tool, "A session ends by itself when it has not been used for ",
             mf_format_duration(idle_ms).text, NULL);
}

json_object *mf_tools_list(json_object *definitions, const mf_grant *grant, int64_t idle_ms)
{
    json_object *list = json_object_new_array();
    for (mf_tool which = 0; which < MF_TOOL_COUNT; which++) {
        if (!(grant->role->tools & MF_TOOL(which)))
            continue;
        json_object *tool = mf_json_copy(mf_json_get(definitions, mf_tool_name(which)));
        mf_json_set_string(tool, "name", mf_tool_name(which));
        tailor(tool, which, grant, idle_ms);
        mf_json_push(list, tool);
    }
    return list;
}

static int check_arguments(json_object *arguments, json_object *tool, mf_error *err)
{
    const char *known[MAX_ARGUMENTS + 1] = {0};
    size_t count = 0;
    mf_json_members(properties_of(tool), member) {
        if (count < MAX_ARGUMENTS)
            known[count++] = member.key;
    }
    if (arguments && mf_json_want_keys(arguments, known, "the call", err) < 0)
        return -1;
    mf_json_each(mf_json_get(mf_json_get(tool, "inputSchema"), "required"), name) {
        if (!mf_json_get(arguments, json_object_get_string(name)))
            return mf_invalid(err, "%s is required", json_object_get_string(name));
    }
    return 0;
}

/* Models often fill in an optional argument with null or an empty string. */
static void pass_on(json_object *to, json_object *arguments, const char *key)
{
    json_object *value = mf_json_get(arguments, key);
    if (value &&
        (!json_object_is_type(value, json_type_string) || json_object_get_string_len(value)))
        mf_json_set(to, key, json_object_get(value));
}

static int set_argv(json_object *job, json_object *command, mf_error *err)
{
    mf_auto_strv mf_strv argv = {0};
    const char *line = NULL;
    if (!json_object_is_type(command, json_type_string)) {
        if (mf_json_want_strings(&argv, command, "command", err) < 0)
            return -1;
    } else if (mf_json_want_string(&line, command, "command", err) < 0 ||
               mf_split_words(&argv, line, err) < 0) {
        return -1;
    }
    if (!argv.count)
        return mf_invalid(err, "command is empty");
    mf_json_set(job, "argv", mf_json_new_strings(&argv));
    return 0;
}

static int collect_plots(mf_tool_call *call, mf_error *err)
{
    static const char *const globs[] = {"*.png", "*.jpg", "*.jpeg", "*.gif", "*.webp"};
    call->wants_plots = true;
    for (size_t i = 0; i < MF_COUNT(globs); i++)
        if (mf_strv_add(&call->job.collect, globs[i]) < 0)
            return mf_no_memory(err);
    return 0;
}

static int read_run(mf_tool_call *call, json_object *arguments, mf_error *err)
{
    mf_auto_json json_object *job = json_object_new_object();
    json_object *limits = mf_json_set(job, "limits", json_object_new_object());
    pass_on(limits, arguments, "timeout");
    pass_on(limits, arguments, "memory");
    pass_on(job, arguments, "language");
    pass_on(job, arguments, "stdin");
    pass_on(job, arguments, "session");
    if (mf_json_length(mf_json_get(arguments, "pip")) || mf_json_string(arguments, "pip"))
        pass_on(job, arguments, "pip");
    if (call->tool == MF_EXECUTE_CODE)
        mf_json_set(job, "code", json_object_get(mf_json_get(arguments, "code")));
    /* A session's template is a job in all but its code. */
    if (call->tool == MF_START_SESSION)
        mf_json_set_string(job, "code", "");
    if (call->tool == MF_RUN_COMMAND && set_argv(job, mf_json_get(arguments, "command"), err) < 0)
        return -1;
    if (mf_tool_call_read_job(call, job) < 0)
        return 0;
    if (call->tool == MF_START_SESSION) {
        mf_buf_free(&call->job.code);
        /* Each call brings its own hosts. One that names none would fall back on the session's. */
        mf_strv_free(&call->job.allow_hosts);
    }
    return call->tool == MF_EXECUTE_CODE ? collect_plots(call, err) : 0;
}

static int read_write(mf_job *job, const char *path, json_object *arguments, mf_error *err)
{
    json_object *content = mf_json_get(arguments, "content");
    json_object *given = mf_json_get(arguments, "encoding");
    const char *encoding = given ? json_object_get_string(given) : "utf-8";
    if (!json_object_is_type(content, json_type_string))
        return mf_invalid(err, "content must be a string");
    const char *text = json_object_get_string(content);
    size_t len = (size_t)json_object_get_string_len(content);
    if (strcmp(encoding, "utf-8") == 0)
        return mf_job_add_file(job, path, text, len, err);
    if (strcmp(encoding, "base64") != 0)
        return mf_invalid(err, "encoding must be utf-8 or base64");
    mf_auto_buf mf_buf bytes = MF_BUF(MF_MAX_REQUEST);
    if (mf_base64_decode(&bytes, text, len) < 0)
        return mf_invalid(err, "content is not base64");
    return mf_job_add_file(job, path, mf_buf_text(&bytes), bytes.len, err);
}

static int read_look(mf_tool_call *call, const char *path, json_object *arguments, mf_error *err)
{
    if (mf_json_get(arguments, "offset") && mf_json_int(arguments, "offset", -1) < 0)
        return mf_invalid(err, "offset must be a whole number, 0 or more");
    if (mf_work_path(&call->path, path, err) < 0)
        return -1;
    mf_job *job = &call->job;
    bool listing = call->tool == MF_LIST_FILES;
    job->collect_mode = listing ? MF_COLLECT_NAMES : MF_COLLECT_ANY;
    if (listing && strcmp(call->path, ".") == 0)
        return mf_strv_add(&job->collect, "*") < 0 ? mf_no_memory(err) : 0;
    if (mf_collect_path(job, call->path, "") < 0 ||
        (listing && mf_collect_path(job, call->path, "/*") < 0))
        return mf_no_memory(err);
    return 0;
}

static int read_in_session(mf_tool_call *call, json_object *arguments, mf_error *err)
{
    const char *session = NULL;
    const char *path = ".";
    json_object *given = mf_json_get(arguments, "path");
    if (mf_json_want_string(&session, mf_json_get(arguments, "session"), "session", err) < 0 ||
        (given && mf_json_want_string(&path, given, "path", err) < 0))
        return -1;
    if (mf_set_string(&call->job.session, session) < 0)
        return mf_no_memory(err);
    if (call->tool == MF_END_SESSION)
        return 0;
    return call->tool == MF_WRITE_FILE ? read_write(&call->job, path, arguments, err)
                                       : read_look(call, *path ? path : ".", arguments, err);
}

void mf_tools_read(mf_tool_call *call, json_object *definitions, json_object *arguments)
{
    bool in_session = MF_TOOL(call->tool) & (MF_FILE_TOOLS | MF_TOOL(MF_END_SESSION));
    mf_error err;
    if (check_arguments(arguments, mf_json_get(definitions, mf_tool_name(call->tool)), &err) < 0 ||
        (in_session ? read_in_session : read_run)(call, arguments, &err) < 0)
        mf_tool_call_refuse(call, MF_MALFORMED, &err);
}
