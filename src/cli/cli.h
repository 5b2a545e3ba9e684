/* What the commands share. Only code in this folder prints or picks an exit code. */
#pragma once

#include "sandbox/client.h"

enum {
    CLI_EXIT_TIMEOUT = 124,
    CLI_EXIT_ERROR = 125,
    CLI_EXIT_LIMIT = 137
};

/* The command line, as the option table in options.c fills it in. Absent is zero. */
typedef struct {
    mf_job job;       /* from the options that describe a job; run's own, or defaults for many */
    mf_strv operands; /* the words that are not options */
    mf_strv rest;     /* the words after -- */
    mf_strv secret_variables; /* those of the host that secrets came from */

    const char *host, *code, *output, *isolation, *shard;
    bool json, force, stats, resume;
    int64_t jobs;

    const char *problems, *k, *fail_under, *html;
    bool canonical;

    int64_t count, idle_ms;
    bool stop, all;

    const char *policy, *role, *audit, *listen, *tls_cert, *tls_key;
    mf_strv server_names;
    bool no_auth;

    /* Raised by SIGINT, SIGTERM or SIGHUP. Another, a moment later, ends the process at once. */
    const mf_cancel *cancel;
} cli_args;

/* Each returns the exit code, and lives in the file of its name. */
int cli_run(cli_args *args);
int cli_exec(cli_args *args);
int cli_batch(cli_args *args);
int cli_eval(cli_args *args);
int cli_report(cli_args *args);
int cli_session(cli_args *args);
int cli_warm(cli_args *args);
int cli_mcp(cli_args *args);
int cli_serve(cli_args *args);
int cli_policy(cli_args *args);
int cli_image(cli_args *args);
int cli_doctor(cli_args *args);
int cli_gc(cli_args *args);

/* "mayfly: ..." on standard error, as one line with control characters escaped. */
void cli_say(const char *format, ...) MF_PRINTF(1, 2);
/* Both say it and return the exit code: 125, or 128+n for an error that signal n caused. */
int cli_fail(const mf_error *err);
int cli_failf(const char *format, ...) MF_PRINTF(1, 2);
/* Installs the handlers behind `cancel`. */
const mf_cancel *cli_catch_signals(mf_error *err);
/* The signal that raised `cancel`, or 0. SIGPIPE is ignored. */
int cli_signal(void);
/* One line on standard output. Returns 0, or an exit code if it could not be written. */
int cli_print_json(json_object *value);

/* Opens a client with -H, --isolation and progress on standard error added to `options`. */
int cli_open_client(mf_client **out, const cli_args *args, mf_client_options options,
                    mf_error *err);
#define cli_auto_client MF_CLEANUP(cli_close_client)
void cli_close_client(mf_client **client);

/* Runs args->job as a local program would run, for run and exec. Returns the exit code. */
int cli_foreground(cli_args *args);
