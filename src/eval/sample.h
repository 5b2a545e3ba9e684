/* A sample's code, and how it fits its problem. */
#pragma once

#include "eval/problem.h"

typedef struct {
    mf_buf code;
    bool whole;     /* it stands alone, and does not continue the prompt */
    bool extracted; /* from a chat reply */
    bool bare;      /* not even the prompt's imports go with it */
    const char *language_name;
    const mf_language *language;
} mf_sample_code;

#define mf_auto_sample MF_CLEANUP(mf_sample_free)
void mf_sample_free(mf_sample_code *sample);

/* *out borrows from `object` and `problem`, and must be freed even after a failure. */
int mf_sample_read(mf_sample_code *out, json_object *object, const mf_problem *problem,
                   const mf_languages *languages, mf_error *err);
