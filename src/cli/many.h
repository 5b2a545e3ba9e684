/* What `batch` and `eval` share on the command line. Call these in the order they come in. */
#pragma once

#include "batch/runner.h"
#include "cli/cli.h"

#include <pthread.h>

/* Start with zero. */
typedef struct {
    mf_run run;
    mf_run_state state;
    double fail_under;
    pthread_mutex_t lock; /* for `said` */
    mf_strv said;
} cli_many;

#define cli_auto_many MF_CLEANUP(cli_many_close)

/*
 * Checks --shard, --fail-under and the like, opens run.client with a pool to fit the workers, and
 * fills in `run` from the options. The caller then sets kind, input, work and the rest, and may
 * change output and defaults. Returns 0, or an exit code after saying why.
 */
int cli_many_open(cli_many *many, const cli_args *args);
/*
 * Runs it, with a progress bar on a terminal. Returns 0 if every row was written; otherwise it
 * has said why and how to resume, and returns the exit code.
 */
int cli_many_run(cli_many *many, const cli_args *args);
/* One line on standard error: the counts by verdict, the time and the rate. */
void cli_many_summary(const cli_many *many);
/* Says what is wrong, if anything: 125 for rows that were not judged, 1 below --fail-under, or 0.
 */
int cli_many_exit_code(const cli_many *many);
void cli_many_close(cli_many *many);

/* For `report` too. A NULL text gives 0. The check says so and returns 1 if too few passed. */
int cli_parse_fail_under(double *out, const char *text, mf_error *err);
int cli_check_fail_under(const mf_counts *counts, double least);
