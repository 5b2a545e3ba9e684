/* A job: what every front end builds. It owns all that it points to, except where noted. */
#pragma once

#include "base/limits.h"

#define MF_MAX_CODE (64 * MF_MIB)
#define MF_MAX_SECRET (64 * MF_KIB)

/* Something to put under /work: bytes, or a file or directory of the host's. */
typedef struct {
    char *path;   /* relative to /work; "." for a directory's contents */
    char *source; /* the host's path, or NULL */
    mf_buf data;
    unsigned mode; /* of `data` */
} mf_input;

typedef struct {
    char *name;
    mf_buf value; /* wiped when freed */
} mf_secret;

typedef struct {
    mf_buf input, expected;
} mf_test;

typedef mayfly_stream mf_stream;
#define MF_STDOUT MAYFLY_STDOUT
#define MF_STDERR MAYFLY_STDERR

/* What `collect` selects from. */
typedef enum {
    MF_COLLECT_CHANGED, /* the files that the job created or changed */
    MF_COLLECT_ANY,
    MF_COLLECT_NAMES, /* any file, with its size but not its bytes */
} mf_collect_mode;

/* Set one up with MF_JOB. With neither code nor argv, it only moves a session's files. */
typedef struct mayfly_job {
    json_object *id, *metadata; /* passed through to the result */

    char *language;  /* NULL: from code_name's extension, the session, or the default */
    mf_buf code;     /* given if data is not NULL */
    char *code_name; /* its file's name; NULL for the runtime's */
    bool code_executable;
    mf_strv args;
    mf_strv argv;         /* in place of code */
    mf_strv compile, run; /* in place of the runtime's commands, with the same placeholders */
    mf_strv env;          /* NAME=VALUE; a later one wins */
    mf_limits limits;
    int64_t compile_timeout_ms; /* 0 is the runtime's */

    mf_buf input; /* standard input, unless input_fd is used */
    int input_fd; /* borrowed, and read as the job runs; or -1 */

    /* If set, gets the streams as they come and the result holds none. -1 closes that stream. */
    int (*sink)(void *context, mf_stream stream, const char *data, size_t len);
    void *sink_context;
    bool one_stream;  /* the sink does not tell them apart, so both may come as stdout, in order */
    bool drop_excess; /* output past max_output is dropped, and the job goes on */
    bool evidence;    /* the job gets descriptor 3, whose bytes come back in the result */
    /* As drop_excess, for standard error alone. */
    bool drop_excess_stderr;

    mf_input *inputs;
    size_t input_count;
    mf_strv excludes;

    mf_strv collect; /* globs for the files to bring back; "*" is all */
    mf_collect_mode collect_mode;
    char *out_dir; /* they are written here and not kept in the result; all, with no globs */
    bool force;
    bool count_files; /* report how many changed files were not brought back */

    /* The code is compiled once and run for each test, until one fails. */
    mf_test *tests;
    size_t test_count;
    double tolerance; /* for numbers in the output; 0 is none */
    /* If set, decides a test that ran to a clean exit, in place of comparing its output. */
    bool (*judge)(const struct mayfly_job *job, const mf_test *test, const mayfly_result *run);
    const void *judge_context;

    mf_strv allow_hosts, pip;
    mf_secret *secrets;
    size_t secret_count;
    char *image, *oci_runtime, *session;
} mf_job;

#define MF_JOB ((mf_job){.input_fd = -1})
#define mf_auto_job MF_CLEANUP(mf_job_free)

void mf_job_free(mf_job *job);
/* A deep copy. *out must be freed even after a failure. */
int mf_job_copy(mf_job *out, const mf_job *job, mf_error *err);

/* Each checks its arguments, and copies them. */
int mf_job_set_code(mf_job *job, const char *code, size_t len, mf_error *err);
int mf_job_add_file(mf_job *job, const char *path, const void *data, size_t len, mf_error *err);
/* `path` may be NULL, for the source's own name. */
int mf_job_add_source(mf_job *job, const char *source, const char *path, mf_error *err);
int mf_job_add_env(mf_job *job, const char *name, const char *value, mf_error *err);
int mf_job_add_secret(mf_job *job, const char *name, const void *value, size_t len, mf_error *err);
int mf_job_add_test(mf_job *job, const char *input, size_t input_len, const char *expected,
                    size_t expected_len, mf_error *err);

/*
 * Reads the JSON form of a job on top of a copy of `base`, which holds the defaults. Its hosts,
 * secrets and packages are also the grant: the object gets them all unless it names some of them.
 * *out must be freed even after a failure, and then has its id and metadata if they could be read.
 */
int mf_job_from_json(mf_job *out, json_object *object, const mf_job *base, mf_error *err);

/* Turns "/work/a", "./a" or "a//b/" into a clean path under /work, or "." for /work itself. */
int mf_work_path(char **out, const char *path, mf_error *err);

int mf_secrets_add(mf_secret **secrets, size_t *count, const char *name, const void *value,
                   size_t len);
void mf_secrets_free(mf_secret **secrets, size_t *count);

typedef enum {
    MF_SKIP_NOT,
    MF_SKIP_EXCLUDED,
    MF_SKIP_ALWAYS, /* .git, .env* and virtual environments */
} mf_skip;

/* Whether a copied directory leaves out its entry `relative`, which is at `path` from `dir`. */
mf_skip mf_job_skips(const mf_job *job, int dir, const char *path, const char *relative,
                     bool is_directory);
