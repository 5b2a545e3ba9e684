/* What `mcp` and `serve` share. */
#pragma once

#include "cli/cli.h"
#include "gateway/gate.h"

typedef struct {
    mf_client *client;
    mf_gate *gate;
} cli_gateway;

#define cli_auto_gateway MF_CLEANUP(cli_close_gateway)

/* MAYFLY_TOKEN, or NULL. */
const char *cli_token(void);
/*
 * Fills in the rest of `options` from the command line. Without -j there are two workers for each
 * of the engine's CPUs, and at least options.workers. `prestart` is the most containers to start
 * ahead of time.
 */
int cli_open_gateway(cli_gateway *out, const cli_args *args, mf_gate_options options,
                     size_t prestart, mf_error *err);
/* Leaves no container. */
void cli_close_gateway(cli_gateway *gateway);
