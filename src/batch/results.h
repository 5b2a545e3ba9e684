/* Where a run's rows go: standard output, or a locked file that a later run can take up. */
#pragma once

#include "batch/runner.h"

typedef struct {
    int fd;
    const char *name; /* for messages */
    char *path;       /* the real one, or NULL for anything but a regular file of our own */
    char *directory;  /* for rows that have to wait */
    const mf_cancel *cancel;
    bool can_block;

    int64_t earlier; /* whole rows that an earlier run left */
    int64_t rows;    /* in `fd` */
    int64_t size, whole_size;

    /* While earlier faults are run again, `fd` is a copy, and the original stays as it was. */
    int original;
    char *copy;
} mf_results;

#define MF_RESULTS ((mf_results){.fd = -1, .original = -1})

/*
 * Opens and locks run->output. With run->resume, it checks `file` against the run file that is
 * there and takes over what that knows. It must be closed even after a failure.
 */
int mf_results_open(mf_results *results, const mf_run *run, json_object *file,
                    const mf_cancel *cancel, mf_error *err);
/* An mf_text_sink. */
int mf_results_write(void *context, const char *data, size_t len, mf_error *err);
/* Removes the part of a row that a failure left in a file, and waits for the disk. */
int mf_results_sync(mf_results *results, mf_error *err);
/* The rows that the file will hold once it is closed. */
int64_t mf_results_rows(const mf_results *results);
void mf_results_close(mf_results *results);

/* Whether --resume runs this row's record again. */
bool mf_row_retried(json_object *row);
/* Wraps the reason in *err in what to do about it, and returns -1. */
int mf_results_refuse(const mf_results *results, mf_error *err);
