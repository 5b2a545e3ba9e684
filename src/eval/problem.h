/* Problem files in each known format, read into one shape. */
#pragma once

#include "batch/digest.h"
#include "batch/records.h"
#include "eval/language.h"
#include "sandbox/job.h"

typedef enum {
    MF_BY_TESTS,     /* code that shares the sample's process */
    MF_BY_REFERENCE, /* calls whose results must equal those of the problem's own solution */
    MF_BY_OUTPUT,    /* standard input and output, compared on the host */
    MF_BY_CALL,      /* JSON arguments and results, compared on the host */
} mf_method;

/* Strings that a format does not have are empty, never NULL. */
typedef struct {
    char *id;
    const char *format; /* its name, for people */
    mf_method method;
    char *language_name;         /* as the file or -l gave it */
    const mf_language *language; /* NULL only by output, in a language that the table lacks */
    int64_t timeout_ms;          /* 0 for the language's */
    int call_seconds;            /* of CPU time for one call; 0 is no limit */
    bool needs_numpy;
    const char *supplied; /* the judge's name for what a sample may use without importing it */

    mf_buf prompt;
    bool continued; /* the prompt is code that a completion continues */
    mf_buf entry;
    mf_buf imports; /* Go's, for the tests */
    mf_buf tests, plus_tests;
    mf_buf solution; /* data is NULL if there is none */
    mf_buf record;   /* by reference: the problem's own JSON */

    mf_test *cases;
    size_t case_count;
    double tolerance;
    bool boxed; /* each expected result is a list of one, which may be just a wrapper */
} mf_problem;

/* Unchanging once loaded, so threads may share it. */
typedef struct {
    mf_languages languages;
    mf_problem *items;
    size_t count;
    json_object *index;
    mf_strv formats;
    mf_digest digest; /* of the records, so gzip does not change it */
} mf_problems;

/* `language` is -l or NULL, for problems that name none. Free *out even after a failure. */
int mf_problems_load(mf_problems *out, const char *path, const char *language,
                     const mf_cancel *cancel, mf_error *err);
void mf_problems_free(mf_problems *problems);
const mf_problem *mf_problems_find(const mf_problems *problems, const char *id);
/* The member that names the problem in a problem or a sample, or NULL. */
json_object *mf_problem_id(json_object *object);
/* Whether it has base and plus tests, which are scored apart. */
bool mf_problem_has_plus(const mf_problem *problem);
