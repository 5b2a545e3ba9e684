/* From what a job did to the members that a result row gains. docs/eval.md lists them. */
#pragma once

#include "eval/problem.h"
#include "sandbox/result.h"

#define MF_NONCE_SIZE 33 /* with its NUL */

/* What a job wrote to descriptor 3: the nonce and "base", perhaps; then the nonce and the rest. */
typedef struct {
    bool base, passed, failed;
    const char *rest; /* after "passed" or "failed", inside the result */
    size_t len;
} mf_evidence;

mf_evidence mf_evidence_read(const mf_result *result, const char *nonce);

/* For mf_job's judge, on a function call. Its context is an mf_trial. */
typedef struct {
    const mf_problem *problem;
    const mf_language *language;
    double tolerance;
    char nonce[MF_NONCE_SIZE];
} mf_trial;
bool mf_call_passed(const mf_job *job, const mf_test *test, const mf_result *run);

json_object *mf_verdict(const mf_trial *trial, const mf_result *result);
/* For a sample that could not be judged: `invalid`, `cancelled` or `sandbox_error`, by the code. */
json_object *mf_verdict_none(const mf_error *why);
/* Copies a verdict into a row, in place of any that the row had. */
void mf_verdict_apply(json_object *row, json_object *verdict);
