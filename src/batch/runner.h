/*
 * What batch and eval share: records in, a row for each from a pool of threads, rows out in input
 * order, with shards and resuming. docs/batch.md gives the format of the files.
 */
#pragma once

#include "batch/counts.h"
#include "batch/records.h"
#include "sandbox/client.h"

typedef struct mf_runner mf_runner;

/* One record on its way to becoming a row. */
typedef struct {
    json_object *value;      /* an object that the task owns, or NULL if the record is not one */
    mf_error problem;        /* why it is not */
    const mf_record *record; /* its line and its own text */
    const mf_cancel *cancel; /* raised when the run stops, for any reason */
    mf_runner *runner;
} mf_task;

/*
 * mf_client_run for a task, which may call it any number of times. It waits until the engine has
 * memory for the job, notes the image, and stops the run if the engine has gone.
 */
void mf_task_run(mf_result *out, mf_task *task, const mf_job *job);

#define MF_MAX_SHARDS 1000000

/* The records whose index leaves `index` when divided by `count`. All zero is all of them. */
typedef struct {
    int64_t index, count;
} mf_shard;

typedef struct {
    mf_counts counts; /* of finished rows, resumed ones included */
    int64_t total;    /* the rows that there will be, or -1 while a pipe is being read */
    int64_t resumed;  /* kept from an earlier run */
    int64_t written;  /* safe in the output */
    int64_t elapsed_ms;
    mf_strv images; /* the ids of those that jobs ran in */
    /* The `error` of the earliest row of each kind; only filled in at the end. */
    mf_error first_invalid, first_fault;
} mf_run_state;

typedef struct {
    const char *kind;        /* "batch" or "eval" */
    const char *input;       /* a path, or "-" */
    const char *output;      /* a path; NULL or "-" is standard output */
    const char *other_input; /* one more file that the output must not replace, or NULL */
    mf_shard shard;
    bool resume, force;

    mf_client *client;
    mf_isolation isolation;
    const mf_job *defaults; /* --resume refuses if they changed, or the files that they name */
    json_object *settings;  /* borrowed, or NULL: more members that must not change */
    json_object *about;     /* borrowed, or NULL: only recorded, for reports */
    size_t workers;
    int64_t memory; /* the most that the limits of running jobs may add up to; 0 is any */

    /*
     * On many threads at once. Returns a new reference to the row, which needs a `status`, and a
     * boolean `passed` unless "ok" means just that. It may be task->value itself, but must share
     * no json_object with another thread. NULL means out of memory. A `cancelled` row is not
     * written, and a `sandbox_error` is run again by --resume.
     */
    json_object *(*work)(void *context, mf_task *task);
    /* May be NULL. Borrows each row once, resumed ones too, in any order but one at a time. */
    void (*tally)(void *context, json_object *row);
    void *context;

    /* May be NULL. Called on the caller's thread, several times a second. */
    void (*progress)(void *context, const mf_run_state *state);
    void *progress_context;
} mf_run;

/* Whether the rows go anywhere but standard output. */
bool mf_run_names_output(const mf_run *run);

/* Returns 0 if every record has its row in the output. Either way, free out->images.
 * `err` must not be NULL. */
int mf_run_records(mf_run_state *out, const mf_run *run, const mf_cancel *cancel, mf_error *err);
