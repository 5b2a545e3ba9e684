/* Joining a sample and its tests into one program, in the languages that have no judge. */
#pragma once

#include "eval/sample.h"

/* Sets the job's code and commands. The program writes `evidence` once the tests have passed. */
int mf_program_job(mf_job *job, const mf_problem *problem, const mf_sample_code *sample,
                   const char *evidence, mf_error *err);
