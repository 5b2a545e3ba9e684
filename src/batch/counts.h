/* Result rows counted by verdict, the same way for the progress bar, the summary and reports. */
#pragma once

#include "base/json.h"

/* A verdict is a mayfly_status, where MAYFLY_OK means passed, or this: it ran well, but is wrong.
 */
#define MF_WRONG_ANSWER (MAYFLY_SANDBOX_ERROR + 1)
#define MF_VERDICTS (MF_WRONG_ANSWER + 1)

typedef struct {
    int64_t rows;
    int64_t verdicts[MF_VERDICTS];
} mf_counts;

/* From a row's `status` and `passed`, or human-eval's `passed` and `result`; -1 if it has none. */
int mf_row_verdict(json_object *row);
/* "passed", "wrong_answer" or the status's name. */
const char *mf_verdict_name(int verdict);
/* The rows that say nothing about the code: invalid, cancelled or sandbox_error. */
int64_t mf_counts_faults(const mf_counts *counts);
/* Appends "3 passed, 1 timeout", leaving out what is zero. */
int mf_counts_describe(mf_buf *out, const mf_counts *counts);
