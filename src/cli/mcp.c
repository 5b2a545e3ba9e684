#include "cli/gateway.h"
#include "gateway/mcp_stdio.h"

#include <pthread.h>

#define LEAST_WORKERS 8
#define PRESTART 1

typedef struct {
    mf_client *client;
    const mf_job *job;
    mf_cancel cancel;
} preparation;

/* A failure is left for the first call to report. */
static void *prepare_image(void *argument)
{
    preparation *self = argument;
    mf_image_id image;
    mf_error err;
    mf_client_prepare(&image, self->client, self->job, &self->cancel, &err);
    return NULL;
}

/* The default image is built meanwhile, since a client that gives up on a call would cancel that.
 */
static int serve(const cli_gateway *gateway, const mf_caller *caller, const mf_cancel *stop,
                 mf_error *err)
{
    preparation image = {.client = gateway->client, .job = &caller->grant->base};
    if (mf_cancel_init(&image.cancel, err) < 0)
        return -1;
    pthread_t thread;
    bool preparing = pthread_create(&thread, NULL, prepare_image, &image) == 0;
    int status = mf_mcp_serve_stdio(gateway->gate, caller, STDIN_FILENO, STDOUT_FILENO, stop, err);
    mf_cancel_raise(&image.cancel);
    if (preparing)
        pthread_join(thread, NULL);
    mf_cancel_close(&image.cancel);
    return status;
}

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
    return serve(&gateway, &caller, args->cancel, &err) < 0 ? cli_fail(&err) : 0;
}
