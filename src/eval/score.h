/* Counting verdicts by problem, and the unbiased pass@k of Chen et al. 2021. */
#pragma once

#include "base/json.h"

#define MF_DEFAULT_KS "1,10,100"

typedef struct {
    char *task_id;
    int64_t samples, passed; /* of those that were judged */
    int64_t plus_passed;     /* those that passed the plus tests too */
} mf_tally;

/* Zero is empty. Problems keep the order in which they were first seen. */
typedef struct {
    mf_tally *items;
    size_t count;
    json_object *index;
    int64_t samples, passed, plus_passed;
    int64_t unjudged;             /* invalid rows and sandbox faults, which no score counts */
    bool has_plus;                /* some row had `plus_passed` */
    json_object *missing_modules; /* name to count, or NULL */
} mf_scores;

typedef struct {
    int64_t values[32];
    size_t count;
} mf_ks;

void mf_scores_free(mf_scores *scores);

/* An id as text, whether it is a string or a whole number; NULL if it is neither. */
const char *mf_id_text(json_object *id);
/* The same for ids of one problem: EvalPlus says Mbpp/2 where MBPP's own files say 2. */
const char *mf_id_key(const char *id);
/* mf_id_text of a row's task_id. */
const char *mf_task_id(json_object *row);
/* Whether a result row holds a verdict on its sample, and not a fault of the input or sandbox. */
bool mf_row_judged(json_object *row);
/* Counts one result row. Fails only for want of memory. */
int mf_scores_add(mf_scores *scores, json_object *row, mf_error *err);
/* The problem with the fewest judged samples, which bounds k; NULL if there is none. */
const mf_tally *mf_scores_fewest(const mf_scores *scores);

/* "1,10,100" */
int mf_ks_parse(mf_ks *out, const char *text, mf_error *err);
/* For one problem with n samples, of which c pass. Needs k <= n. */
double mf_pass_at_k(int64_t n, int64_t c, int64_t k);
/* The mean over the problems, or -1 if one of them has fewer than k. */
double mf_scores_pass_at(const mf_scores *scores, int64_t k, bool plus);
/*
 * "pass@K" (and "plus_pass@K") for each k that can be estimated, "samples", "passed", "problems",
 * "unjudged", and "missing_modules", commonest first.
 */
json_object *mf_scores_to_json(const mf_scores *scores, const mf_ks *ks);
/* A new object with the `kept` largest of these counts, largest first. */
json_object *mf_commonest(json_object *counts, int kept);

typedef struct {
    char text[40];
} mf_score_key;
/* "pass@K" or "plus_pass@K" */
mf_score_key mf_score_name(int64_t k, bool plus);
