/* The way into the sandbox for every front end: a job in, a result out. Safe across threads. */
#pragma once

#include "sandbox/result.h"
#include "sandbox/spec.h"

typedef struct mayfly_client mf_client;

typedef enum {
    MF_FRESH,   /* one container, one job */
    MF_RECYCLE, /* a container serves this client's jobs in turn, with a verified reset between */
} mf_isolation;

typedef struct {
    const char *host; /* -H, or NULL */
    mf_isolation isolation;
    size_t keep;     /* the most idle containers to hold; 0 is a default */
    size_t prestart; /* with MF_FRESH, how many to start ahead of time, like the latest job's */
    bool use_spares; /* claim what `mayfly warm` started */
    mf_progress progress;
} mf_client_options;

int mf_client_open(mf_client **out, const mf_client_options *options, const mf_cancel *cancel,
                   mf_error *err);
/* No job may be running. Its containers remove themselves; mf_client_drain waits for that. */
void mf_client_close(mf_client *client);
/* Removes the idle containers and stops starting any, and returns when they are gone. */
void mf_client_drain(mf_client *client);

mf_engine *mf_client_engine(const mf_client *client);
const mf_runtimes *mf_client_runtimes(const mf_client *client);
const mf_progress *mf_client_progress(const mf_client *client);
void mf_client_set_progress(mf_client *client, mf_progress progress);

/* The runtime and the limits that `job` would get, with every default filled in. */
int mf_client_resolve(const mf_runtime **runtime, mf_limits *limits, mf_client *client,
                      const mf_job *job, mf_error *err);
/* Finds or builds the image that `job` would run in, so that a failure is met once and early. */
int mf_client_prepare(mf_image_id *out, mf_client *client, const mf_job *job,
                      const mf_cancel *cancel, mf_error *err);

/* The container that `job` would get. Its runtime and image live as long as the client. */
int mf_client_shape(mf_shape *out, mf_client *client, const mf_job *job, const mf_cancel *cancel,
                    mf_error *err);

/*
 * Runs the job on the calling thread and always fills in *out, which must be freed. The caller
 * decides how many run at once. A container that dies under a job is replaced.
 */
void mf_client_run(mf_result *out, mf_client *client, const mf_job *job, const mf_cancel *cancel);
