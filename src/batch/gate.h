/* What stands between a run's workers and the engine: its memory, and whether it still works. */
#pragma once

#include "batch/runner.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t used;           /* memory, by the running jobs' limits */
    uint64_t tickets, turn; /* first come, first served, or a large job would wait for ever */
    size_t faults;          /* in a row */
    mf_strv images;
} mf_gate;

#define MF_GATE ((mf_gate){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER})

/* Always fills in *out. Fails if the result is a fault that every later job would meet too. */
int mf_gate_run(mf_result *out, mf_gate *gate, const mf_run *run, const mf_job *job,
                const mf_cancel *cancel, mf_error *err);
/* Adds to `out` the images used so far that it lacks, and says whether there were any. */
bool mf_gate_images(mf_strv *out, mf_gate *gate);
