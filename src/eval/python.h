/* Jobs for image/helpers/python/mayfly_judge.py, which describes what they pass to it. */
#pragma once

#include "eval/sample.h"

/* Judges a sample by the problem's method. `recorded` is what mf_python_record_job gave, if any. */
int mf_python_job(mf_job *job, const mf_problem *problem, const mf_sample_code *sample,
                  const mf_buf *recorded, const char *nonce, int call_seconds, mf_error *err);
/* Runs a problem's own solution on its inputs. The evidence holds the tests that this makes. */
int mf_python_record_job(mf_job *job, const mf_problem *problem, const char *nonce, mf_error *err);
