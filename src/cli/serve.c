#include "cli/gateway.h"
#include "gateway/address.h"
#include "gateway/http.h"

#include <string.h>

#define DEFAULT_ADDRESS "127.0.0.1:8080"
#define LEAST_WORKERS 4
#define PRESTART 8
#define SHORT_TOKEN 16

static int check_options(const cli_args *args, mf_error *err)
{
    if (!args->tls_cert != !args->tls_key)
        return mf_invalid(err, "--tls-cert and --tls-key go together");
    if (!args->no_auth && !cli_token() && (!args->policy || args->role))
        return mf_invalid(err,
                          "callers need a token: set MAYFLY_TOKEN (for example to the output of "
                          "`openssl rand -hex 32`), use a --policy with jwt, or pass --no-auth");
    if (args->policy && !args->role && !args->no_auth && cli_token())
        return mf_invalid(err,
                          "name with --role what the holder of MAYFLY_TOKEN may do, or unset it");
    return 0;
}

static void warn(const cli_args *args, const mf_listener *listener)
{
    if (!listener->loopback && args->no_auth)
        cli_say("warning: whoever can reach %s can run code", listener->address.text);
    else if (!listener->loopback && !args->tls_cert)
        cli_say("warning: tokens cross the network unencrypted; use --tls-cert and --tls-key");
    if (!args->no_auth && cli_token() && strlen(cli_token()) < SHORT_TOKEN)
        cli_say("warning: MAYFLY_TOKEN is short enough to guess");
}

static int serve(const cli_args *args, const mf_listener *listener, mf_error *err)
{
    cli_auto_gateway cli_gateway gateway = {0};
    mf_gate_options options = {
        .no_auth = args->no_auth, .token = cli_token(), .workers = LEAST_WORKERS};
    if (cli_open_gateway(&gateway, args, options, PRESTART, err) < 0)
        return -1;
    if (mf_gate_jwt(gateway.gate) && args->isolation && strcmp(args->isolation, "recycle") == 0)
        return mf_invalid(err,
                          "--isolation recycle is for a single caller, and this policy accepts "
                          "the tokens of many");
    mf_http *http = NULL;
    mf_http_options web = {listener->fd, &args->server_names, args->tls_cert, args->tls_key};
    if (mf_gate_warm_up(gateway.gate, args->cancel, err) < 0 ||
        mf_http_start(&http, gateway.gate, gateway.client, &web, err) < 0)
        return -1;
    warn(args, listener);
    cli_say("listening on %s://%s", args->tls_cert ? "https" : "http", listener->address.text);
    mf_wait(-1, 0, MF_NEVER, args->cancel, NULL);
    cli_say("stopping when the running calls have finished");
    mf_http_stop(http);
    return 0;
}

int cli_serve(cli_args *args)
{
    mf_listener listener;
    mf_error err;
    if (check_options(args, &err) < 0 ||
        mf_listen(&listener, args->listen ? args->listen : DEFAULT_ADDRESS, &err) < 0)
        return cli_fail(&err);
    int status = serve(args, &listener, &err);
    mf_close(&listener.fd);
    return status < 0 ? cli_fail(&err) : 0;
}
