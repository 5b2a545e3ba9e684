#include "cli/gateway.h"
#include "gateway/mcp_stdio.h"

#define LEAST_WORKERS 8
#define PRESTART 1

int cli_mcp(cli_args *args)
{
    /* Whoever starts the process is trusted with the role, unless it is left to a token. */
    bool by_token = args->policy && !args->role;
    if (by_token && !cli_token())
        return cli_failf("with --policy, name a role with --role or put a JWT in MAYFLY_TOKEN");
    mf_gate_options options = {.limits_are_defaults = true,
                               .no_auth = !by_token,
                               .token = cli_token(),
                               .workers = LEAST_WORKERS};
    cli_auto_gateway cli_gateway gateway = {0};
    MF_CLEANUP(mf_caller_free) mf_caller caller = {.token = cli_token()};
    mf_error err;
    if (cli_open_gateway(&gateway, args, options, PRESTART, &err) < 0)
        return cli_fail(&err);
    if (mf_gate_identify(&caller, gateway.gate, &err) != MF_ALLOWED)
        return cli_failf("MAYFLY_TOKEN: %s", err.message);
    if (isatty(STDIN_FILENO))
        cli_say(
            "waiting for MCP messages on standard input; an MCP client should start this command");
    if (mf_mcp_serve_stdio(gateway.gate, &caller, STDIN_FILENO, STDOUT_FILENO, args->cancel, &err) <
        0)
        return cli_fail(&err);
    return 0;
}
