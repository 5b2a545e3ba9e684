/* Turns samples into result rows, as the work of an mf_run. */
#pragma once

#include "batch/runner.h"
#include "eval/problem.h"

typedef struct mf_evaluator mf_evaluator;

/* Borrows both. With `canonical`, the records are the problems, and their solutions the samples. */
int mf_evaluator_open(mf_evaluator **out, const mf_problems *problems, const mf_job *defaults,
                      bool canonical, mf_error *err);
#define mf_auto_evaluator MF_CLEANUP(mf_evaluator_close)
void mf_evaluator_close(mf_evaluator **evaluator);

/* Fails if an image cannot judge, which would otherwise look like a score of zero. */
int mf_evaluator_check(const mf_evaluator *evaluator, mf_client *client, const mf_cancel *cancel,
                       mf_error *err);
/* The row for a task, from any thread; NULL for want of memory. */
json_object *mf_evaluator_row(mf_evaluator *evaluator, mf_task *task);
