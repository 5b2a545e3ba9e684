#include "gateway/policy.h"

#include "base/io.h"
#include "base/text.h"
#include "egress/egress.h"
#include "gateway/parse.h"
#include "sandbox/pip.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_APPROVAL_MS 60000

static const char *const tool_names[MF_TOOL_COUNT + 1] = {
    "execute_code", "run_command",   "read_file",   "write_file",
    "list_files",   "start_session", "end_session", NULL};

const char *mf_tool_name(mf_tool tool)
{
    return tool_names[tool];
}

mf_tool mf_tool_find(const char *name)
{
    mf_tool tool = 0;
    while (tool < MF_TOOL_COUNT && strcmp(tool_names[tool], name) != 0)
        tool++;
    return tool;
}

bool mf_programs_allow(const mf_strv *programs, const char *program)
{
    return mf_strv_has(programs, "*") || mf_strv_has(programs, program);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool mf_programs_resemble(const mf_strv *programs, const char *program)
{
    for (size_t i = 0; i < programs->count; i++)
        if (strcmp(last_part(programs->items[i]), last_part(program)) == 0)
            return true;
    return mf_programs_allow(programs, program);
}

bool mf_paths_match(const mf_strv *globs, const char *path)
{
    for (size_t i = 0; i < globs->count; i++)
        if (fnmatch(globs->items[i], path, 0) == 0)
            return true;
    return false;
}

static int check_word(const char *word, mf_error *err)
{
    return *word ? 0 : mf_invalid(err, "an item is empty");
}

static int check_tool(const char *name, mf_error *err)
{
    if (strcmp(name, "*") == 0 || mf_tool_find(name) != MF_TOOL_COUNT)
        return 0;
    mf_auto_buf mf_buf names = MF_BUF(MF_KIB);
    for (mf_tool tool = 0; tool < MF_TOOL_COUNT; tool++)
        mf_buf_printf(&names, "%s%s", tool ? ", " : "", tool_names[tool]);
    return mf_invalid(err, "there is no tool \"%.100s\"; the tools are %s", name,
                      mf_buf_text(&names));
}

static int check_program(const char *name, mf_error *err)
{
    if (!*name || (strcmp(name, "*") != 0 && strpbrk(name, "*? ")))
        return mf_invalid(err, "\"%.100s\" is not a program's name or path, or \"*\"", name);
    return 0;
}

/* Paths are matched in their clean form, so a glob in any other would silently match nothing. */
static int check_glob(const char *glob, mf_error *err)
{
    mf_auto_free char *clean = NULL;
    if (mf_work_path(&clean, glob, err) < 0)
        return -1;
    if (strcmp(clean, glob) != 0 || strcmp(glob, ".") == 0)
        return mf_invalid(err, "write \"%.100s\" as a glob relative to /work, such as data/* or *",
                          glob);
    return 0;
}

static int check_secret(const char *name, mf_error *err)
{
    mf_auto_job mf_job job = MF_JOB;
    static const char value[] = "any value will do";
    return mf_job_add_secret(&job, name, value, strlen(value), err);
}

static int read_list(mf_strv *out, json_object *object, const char *key,
                     int (*check)(const char *, mf_error *), mf_error *err)
{
    json_object *list = NULL;
    if (json_object_object_get_ex(object, key, &list) &&
        mf_json_want_strings(out, list, key, err) < 0)
        return -1;
    for (size_t i = 0; i < out->count; i++)
        if (check(out->items[i], err) < 0)
            return mf_context(err, "%s", key);
    return 0;
}

static int read_string(char **out, json_object *object, const char *key, mf_error *err)
{
    json_object *value = NULL;
    const char *text = NULL;
    if (!json_object_object_get_ex(object, key, &value))
        return 0;
    if (mf_json_want_string(&text, value, key, err) < 0)
        return -1;
    if (!*text)
        return mf_invalid(err, "%s is empty", key);
    return mf_set_string(out, text) < 0 ? mf_no_memory(err) : 0;
}

static int read_tools(unsigned *out, json_object *object, mf_error *err)
{
    mf_auto_strv mf_strv names = {0};
    if (read_list(&names, object, "tools", check_tool, err) < 0)
        return -1;
    for (mf_tool tool = 0; tool < MF_TOOL_COUNT; tool++)
        if (mf_strv_has(&names, "*") || mf_strv_has(&names, tool_names[tool]))
            *out |= MF_TOOL(tool);
    return 0;
}

static int add_once(mf_strv *list, const char *text, mf_error *err)
{
    return !mf_strv_has(list, text) && mf_strv_add(list, text) < 0 ? mf_no_memory(err) : 0;
}

static int read_runtimes(mf_strv *out, json_object *object, const mf_runtimes *runtimes,
                         mf_error *err)
{
    mf_auto_strv mf_strv names = {0};
    if (read_list(&names, object, "runtimes", check_word, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const mf_runtime *runtime = NULL;
        if (strcmp(names.items[i], "*") != 0 &&
            (mf_runtime_find(&runtime, runtimes, names.items[i], err) < 0 ||
             add_once(out, runtime->name, err) < 0))
            return mf_context(err, "runtimes");
    }
    for (size_t i = 0; mf_strv_has(&names, "*") && i < runtimes->count; i++)
        if (add_once(out, runtimes->items[i].name, err) < 0)
            return -1;
    return 0;
}

static int read_rule(mf_rule *rule, json_object *object, const mf_strv *granted, mf_error *err)
{
    static const char *const keys[] = {"tools", "programs", "paths", NULL};
    if (mf_json_want_keys(object, keys, "a rule", err) < 0 ||
        read_tools(&rule->tools, object, err) < 0 ||
        read_list(&rule->programs, object, "programs", check_program, err) < 0 ||
        read_list(&rule->paths, object, "paths", check_glob, err) < 0)
        return -1;
    if (!rule->tools)
        return mf_invalid(err, "tools must name the tools that need approval");
    if (rule->programs.count && rule->tools != MF_TOOL(MF_RUN_COMMAND))
        return mf_invalid(err, "programs goes only in a rule whose one tool is run_command");
    if (rule->paths.count && (rule->tools & ~(MF_TOOL(MF_READ_FILE) | MF_TOOL(MF_WRITE_FILE))))
        return mf_invalid(err, "paths goes only in a rule for read_file and write_file");
    /* A misspelt name would let the program that was meant run unasked. */
    for (size_t i = 0; i < rule->programs.count; i++) {
        const char *name = rule->programs.items[i];
        if (strcmp(name, "*") != 0 && !mf_programs_resemble(granted, name))
            return mf_invalid(err, "programs: \"%.100s\" is not among the role's programs", name);
    }
    return 0;
}

static int read_rules(mf_policy_role *role, json_object *object, mf_error *err)
{
    json_object *rules = NULL;
    if (json_object_object_get_ex(object, "approve", &rules) &&
        !json_object_is_type(rules, json_type_array))
        return mf_invalid(err, "approve must be a list of rules");
    mf_json_each(rules, item) {
        mf_rule *rule = MF_PUSH(role->rules, role->rule_count);
        if (!rule)
            return mf_no_memory(err);
        if (read_rule(rule, item, &role->programs, err) < 0)
            return mf_context(err, "approve[%zu]", item_index);
    }
    return 0;
}

/* A tool that could never be used is a mistake, and better met now than in a refused call. */
static int check_usable(const mf_policy_role *role, mf_error *err)
{
    const struct {
        unsigned tools;
        const char *key;
        bool given;
    } needs[] = {
        {MF_TOOL(MF_EXECUTE_CODE) | MF_TOOL(MF_RUN_COMMAND) | MF_TOOL(MF_START_SESSION), "runtimes",
         role->runtimes.count > 0},
        {MF_TOOL(MF_RUN_COMMAND), "programs", role->programs.count > 0},
        {MF_FILE_TOOLS, "paths", role->paths.count > 0},
        {MF_TOOL(MF_START_SESSION), "sessions", role->sessions > 0},
    };
    for (size_t i = 0; i < MF_COUNT(needs); i++)
        for (mf_tool tool = 0; tool < MF_TOOL_COUNT; tool++)
            if (!needs[i].given && (role->tools & needs[i].tools & MF_TOOL(tool)))
                return mf_invalid(err, "%s grants none, so the tool %s could never be used",
                                  needs[i].key, tool_names[tool]);
    return 0;
}

static int read_role(mf_policy_role *role, json_object *object, const mf_runtimes *runtimes,
                     mf_error *err)
{
    static const char *const keys[] = {"description", "tools",    "runtimes", "limits",
                                       "programs",    "paths",    "hosts",    "secrets",
                                       "packages",    "sessions", "approve",  NULL};
    mf_auto_free char *description = NULL;
    json_object *value = NULL;
    if (mf_json_want_keys(object, keys, "a role", err) < 0 ||
        read_string(&description, object, "description", err) < 0 ||
        read_tools(&role->tools, object, err) < 0 ||
        read_runtimes(&role->runtimes, object, runtimes, err) < 0 ||
        read_list(&role->programs, object, "programs", check_program, err) < 0 ||
        read_list(&role->paths, object, "paths", check_glob, err) < 0 ||
        read_list(&role->hosts, object, "hosts", mf_egress_check_entry, err) < 0 ||
        read_list(&role->secrets, object, "secrets", check_secret, err) < 0 ||
        read_list(&role->packages, object, "packages", mf_pip_check, err) < 0 ||
        read_rules(role, object, err) < 0)
        return -1;
    if (json_object_object_get_ex(object, "limits", &value) &&
        mf_limits_from_json(&role->limits, value, err) < 0)
        return -1;
    if (json_object_object_get_ex(object, "sessions", &value) &&
        mf_parse_count(&role->sessions, mf_json_text(value, NULL), 0, MF_MAX_SESSIONS, err) < 0)
        return mf_context(err, "sessions");
    return check_usable(role, err);
}

static int read_roles(mf_policy *policy, json_object *roles, const mf_runtimes *runtimes,
                      mf_error *err)
{
    if (!mf_json_first(roles))
        return mf_invalid(err, "roles must be an object with at least one role");
    mf_json_members(roles, member) {
        mf_policy_role *role = MF_PUSH(policy->roles, policy->role_count);
        if (!role || mf_set_string(&role->name, member.key) < 0)
            return mf_no_memory(err);
        if (read_role(role, member.val, runtimes, err) < 0)
            return mf_context(err, "roles.%.100s", member.key);
        if (role->rule_count && !policy->approver.count)
            return mf_invalid(err, "roles.%.100s: approve needs approval.command", member.key);
    }
    return 0;
}

static int read_jwt(mf_jwt *jwt, json_object *object, mf_error *err)
{
    static const char *const keys[] = {"issuer",      "audience",   "key_file",
                                       "secret_file", "role_claim", NULL};
    if (mf_json_want_keys(object, keys, "it", err) < 0 ||
        read_string(&jwt->issuer, object, "issuer", err) < 0 ||
        read_string(&jwt->audience, object, "audience", err) < 0 ||
        read_string(&jwt->key_file, object, "key_file", err) < 0 ||
        read_string(&jwt->secret_file, object, "secret_file", err) < 0 ||
        read_string(&jwt->role_claim, object, "role_claim", err) < 0)
        return -1;
    if (!jwt->issuer || !jwt->audience)
        return mf_invalid(err, "%s is required", jwt->issuer ? "audience" : "issuer");
    if (!jwt->key_file == !jwt->secret_file)
        return mf_invalid(err, "give either key_file or secret_file");
    return 0;
}

static int read_approval(mf_policy *policy, json_object *object, mf_error *err)
{
    static const char *const keys[] = {"command", "timeout", NULL};
    if (mf_json_want_keys(object, keys, "it", err) < 0 ||
        mf_json_want_strings(&policy->approver, mf_json_get(object, "command"), "command", err) < 0)
        return -1;
    if (!policy->approver.count || !*policy->approver.items[0])
        return mf_invalid(err, "command must name a program");
    json_object *timeout = mf_json_get(object, "timeout");
    policy->approval_ms = DEFAULT_APPROVAL_MS;
    if (timeout &&
        mf_parse_duration(&policy->approval_ms, json_object_get_string(timeout), err) < 0)
        return mf_context(err, "timeout");
    return policy->approval_ms ? 0 : mf_invalid(err, "timeout must be more than 0");
}

int mf_policy_parse(mf_policy *out, const char *text, size_t len, const mf_runtimes *runtimes,
                    mf_error *err)
{
    static const char *const keys[] = {"version", "jwt", "approval", "audit_code", "roles", NULL};
    mf_auto_json json_object *root = NULL;
    json_object *value = NULL;
    if (mf_parse_settings(&root, text, len, err) < 0)
        return -1;
    if (mf_json_int(root, "version", 0) > 1)
        return mf_invalid(err, "version: this release reads version 1; use a newer mayfly");
    if (mf_json_want_keys(root, keys, "the policy", err) < 0)
        return -1;
    if (mf_json_int(root, "version", 0) != 1)
        return mf_invalid(err, "version must be 1");
    if (json_object_object_get_ex(root, "jwt", &value) && read_jwt(&out->jwt, value, err) < 0)
        return mf_context(err, "jwt");
    if (json_object_object_get_ex(root, "approval", &value) && read_approval(out, value, err) < 0)
        return mf_context(err, "approval");
    if (json_object_object_get_ex(root, "audit_code", &value) &&
        !json_object_is_type(value, json_type_boolean))
        return mf_invalid(err, "audit_code must be true or false");
    out->audit_code = mf_json_bool(root, "audit_code");
    return read_roles(out, mf_json_get(root, "roles"), runtimes, err);
}

static int anchor(char **path, const char *directory, mf_error *err)
{
    char *whole = NULL;
    if (!*path || **path == '/')
        return 0;
    if (asprintf(&whole, "%s/%s", directory, *path) < 0)
        return mf_no_memory(err);
    free(*path);
    *path = whole;
    return 0;
}

static int read_named_files(mf_policy *policy, const char *path, mf_error *err)
{
    mf_auto_free char *copy = strdup(path);
    if (!copy || !(policy->directory = realpath(dirname(copy), NULL)))
        return mf_fail_errno(err, "cannot find its directory");
    if (policy->jwt.issuer && (anchor(&policy->jwt.key_file, policy->directory, err) < 0 ||
                               anchor(&policy->jwt.secret_file, policy->directory, err) < 0 ||
                               mf_jwt_load_keys(&policy->jwt, err) < 0))
        return mf_context(err, "jwt");
    char **program = policy->approver.items;
    if (!program || !strchr(*program, '/'))
        return 0;
    if (anchor(program, policy->directory, err) < 0)
        return -1;
    if (access(*program, X_OK) < 0)
        return mf_invalid_errno(err, "approval: command: cannot run %s", *program);
    return 0;
}

int mf_policy_load(mf_policy *out, const char *path, const mf_runtimes *runtimes, mf_error *err)
{
    mf_auto_buf mf_buf text = MF_BUF(4 * MF_MIB);
    if (mf_read_file(&text, path, err) < 0)
        return -1;
    if (mf_policy_parse(out, mf_buf_text(&text), text.len, runtimes, err) < 0 ||
        read_named_files(out, path, err) < 0)
        return mf_context(err, "%s", path);
    return 0;
}

int mf_policy_default(mf_policy *out, const mf_runtimes *runtimes, mf_error *err)
{
    static const char text[] =
        "{\"version\": 1, \"roles\": {\"default\": {\"tools\": [\"*\"], \"runtimes\": [\"*\"],"
        "\"programs\": [\"*\"], \"paths\": [\"*\"], \"sessions\": 32}}}";
    return mf_policy_parse(out, text, strlen(text), runtimes, err);
}

static void free_role(mf_policy_role *role)
{
    mf_strv *lists[] = {&role->runtimes, &role->programs, &role->paths,
                        &role->hosts,    &role->secrets,  &role->packages};
    for (size_t i = 0; i < MF_COUNT(lists); i++)
        mf_strv_free(lists[i]);
    for (size_t i = 0; i < role->rule_count; i++) {
        mf_strv_free(&role->rules[i].programs);
        mf_strv_free(&role->rules[i].paths);
    }
    free(role->rules);
    free(role->name);
}

void mf_policy_free(mf_policy *policy)
{
    for (size_t i = 0; i < policy->role_count; i++)
        free_role(&policy->roles[i]);
    free(policy->roles);
    mf_jwt_free(&policy->jwt);
    mf_strv_free(&policy->approver);
    free(policy->directory);
    *policy = (mf_policy){0};
}
