#include "cli/gateway.h"

const char *cli_token(void)
{
    const char *token = getenv("MAYFLY_TOKEN");
    return token && *token ? token : NULL;
}

/* Asked apart from the client, whose pool is sized by the answer. */
static int fit_workers(size_t *workers, const cli_args *args, mf_error *err)
{
    mf_engine *engine = NULL;
    json_object *info = NULL;
    if (mf_engine_open(&engine, args->host, args->cancel, err) < 0)
        return -1;
    int status = mf_engine_info(&info, engine, args->cancel, err);
    *workers = MF_MAX(*workers, 2 * (size_t)mf_json_int(info, "NCPU", 1));
    mf_engine_close(engine);
    return status;
}

int cli_open_gateway(cli_gateway *out, const cli_args *args, mf_gate_options options,
                     size_t prestart, mf_error *err)
{
    options.policy = args->policy;
    options.role = args->role;
    options.audit = args->audit;
    options.settings = &args->job;
    options.idle_ms = args->idle_ms ? args->idle_ms : MF_SESSION_IDLE_MS;
    if (args->jobs)
        options.workers = (size_t)args->jobs;
    else if (fit_workers(&options.workers, args, err) < 0)
        return -1;
    mf_client_options pool = {.keep = 2 * options.workers,
                              .prestart = MF_MIN(prestart, options.workers)};
    if (cli_open_client(&out->client, args, pool, err) < 0)
        return -1;
    return mf_gate_open(&out->gate, out->client, &options, err);
}

void cli_close_gateway(cli_gateway *gateway)
{
    mf_gate_close(gateway->gate);
    if (gateway->client)
        mf_client_drain(gateway->client);
    cli_close_client(&gateway->client);
}
