/* The one job that judges a sample, whatever its problem's method and language. */
#pragma once

#include "eval/sample.h"
#include "eval/verdict.h"

/* Runs a job: mf_client_run or mf_task_run, with what it needs in `context`. */
typedef struct {
    const mf_job *defaults;
    void (*run)(mf_result *out, void *context, const mf_job *job);
    void *context;
} mf_bench;

/* Returns the verdict. `recorded` is what mf_trial_record gave, for a problem that needs it. */
json_object *mf_trial_judge(const mf_bench *bench, const mf_problem *problem,
                            const mf_sample_code *sample, const mf_buf *recorded);
/* Makes the tests of a problem that is judged by reference. */
int mf_trial_record(mf_buf *out, const mf_bench *bench, const mf_problem *problem, mf_error *err);
/*
 * The time limit that a problem needs because its own solution is slow, or 0 if the default is
 * enough or the solution does not pass.
 */
int mf_trial_time(int64_t *timeout_ms, const mf_bench *bench, const mf_problem *problem,
                  mf_error *err);
/* Fails unless tests that cannot fail do pass in the problem's language and image. */
int mf_trial_probe(const mf_bench *bench, const mf_problem *problem, mf_error *err);
