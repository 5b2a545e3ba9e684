#include "base/io.h"
#include "base/text.h"
#include "cli/cli.h"
#include "gateway/grant.h"

#include <inttypes.h>
#include <string.h>

static void add_text(mf_buf *out, const char *text)
{
    mf_text_escape(out, text, strlen(text));
}

static void add_list(mf_buf *out, const char *before, const mf_strv *list)
{
    for (size_t i = 0; i < list->count; i++) {
        mf_buf_puts(out, i ? ", " : before);
        add_text(out, list->items[i]);
    }
}

static void add_tools(mf_buf *out, unsigned tools)
{
    for (mf_tool tool = 0; tool < MF_TOOL_COUNT; tool++)
        if (tools & MF_TOOL(tool))
            mf_buf_printf(out, "%s%s", tools & (MF_TOOL(tool) - 1) ? ", " : "", mf_tool_name(tool));
    mf_buf_puts(out, tools ? "" : "none");
}

static void add_label(mf_buf *out, const char *label)
{
    mf_buf_printf(out, "\n  %-10s", label);
}

static void add_row(mf_buf *out, const char *label, const mf_strv *list)
{
    add_label(out, label);
    add_list(out, "", list);
    mf_buf_puts(out, list->count ? "" : "none");
}

static void add_limits(mf_buf *out, const mf_policy_role *role)
{
    mf_limits most = mf_role_ceiling(role, &(mf_limits){0});
    add_label(out, "at most");
    mf_buf_printf(out, "timeout %s, memory %s, cpus %g, pids %" PRId64 ", disk %s, max_output %s",
                  mf_format_duration(most.timeout_ms).text, mf_format_size(most.memory).text,
                  (double)most.millicpus / 1000, most.pids, mf_format_size(most.disk).text,
                  mf_format_size(most.max_output).text);
    add_label(out, "sessions");
    mf_buf_printf(out, "%" PRId64, role->sessions);
}

static void add_rules(mf_buf *out, const mf_policy_role *role)
{
    bool unasked_code = role->tools & MF_TOOL(MF_EXECUTE_CODE);
    for (size_t i = 0; i < role->rule_count; i++) {
        const mf_rule *rule = &role->rules[i];
        add_label(out, "approval");
        add_tools(out, rule->tools);
        add_list(out, " of ", &rule->programs);
        add_list(out, " of ", &rule->paths);
        unasked_code &= !(rule->tools & MF_TOOL(MF_EXECUTE_CODE));
    }
    if (unasked_code &&
        (role->rule_count || (role->programs.count && !mf_strv_has(&role->programs, "*")) ||
         (role->paths.count && !mf_strv_has(&role->paths, "*")))) {
        add_label(out, "note");
        mf_buf_puts(
            out, "with execute_code, it can run any program and reach any path in its container");
    }
}

static void add_role(mf_buf *out, const mf_policy_role *role)
{
    mf_buf_puts(out, "\nrole ");
    add_text(out, role->name);
    add_label(out, "tools");
    add_tools(out, role->tools);
    add_row(out, "runtimes", &role->runtimes);
    add_row(out, "programs", &role->programs);
    add_row(out, "paths", &role->paths);
    add_row(out, "hosts", &role->hosts);
    add_row(out, "secrets", &role->secrets);
    add_row(out, "packages", &role->packages);
    add_limits(out, role);
    add_rules(out, role);
    mf_buf_puts(out, "\n");
}

static void add_tokens(mf_buf *out, const mf_jwt *jwt)
{
    if (!jwt->issuer) {
        mf_buf_puts(out, "No JWT is accepted: choose a role with --role.\n");
        return;
    }
    mf_buf_puts(out, "JWTs are accepted from ");
    add_text(out, jwt->issuer);
    mf_buf_puts(out, " for ");
    add_text(out, jwt->audience);
    for (size_t i = 0; i < jwt->key_count; i++)
        mf_buf_printf(out, "%s%s", i ? ", " : ", with keys: ", jwt->keys[i].algorithm);
    mf_buf_puts(out, ".\n");
}

int cli_policy(cli_args *args)
{
    if (args->operands.count != 2 || strcmp(args->operands.items[0], "check") != 0)
        return cli_failf("usage: mayfly policy check FILE");
    MF_CLEANUP(mf_runtimes_free) mf_runtimes runtimes = {0};
    mf_auto_policy mf_policy policy = {0};
    mf_error err;
    if (mf_runtimes_load(&runtimes, &err) < 0 ||
        mf_policy_load(&policy, args->operands.items[1], &runtimes, &err) < 0)
        return cli_fail(&err);

    mf_auto_buf mf_buf text = MF_BUF(MF_GIB);
    mf_buf_puts(&text, "The policy is valid. ");
    add_tokens(&text, &policy.jwt);
    for (size_t i = 0; i < policy.role_count; i++)
        add_role(&text, &policy.roles[i]);
    if (text.failed || mf_write_all(STDOUT_FILENO, text.data, text.len) < 0)
        return cli_failf("cannot write to standard output");
    return 0;
}
