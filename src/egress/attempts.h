/* The record of what a job asked of its proxy. Safe across threads. */
#pragma once

#include "base/json.h"
#include "egress/rules.h"

#include <pthread.h>

/* Past this many rows, like attempts share one; past twice as many, a row has no host. */
#define MF_ATTEMPT_ROWS 1000

typedef struct {
    int64_t started_us;
    char host[MF_HOST_SIZE]; /* empty, with port 0, if the request could not be read */
    int port;
    bool refused;
    char reason[600]; /* why it was refused, or failed though allowed */
    int64_t sent, received, count;
} mf_attempt;

typedef struct {
    pthread_mutex_t lock;
    mf_attempt *rows;
    size_t count;
    mf_attempt rest[2]; /* by `refused` */
} mf_attempts;

#define MF_ATTEMPTS ((mf_attempts){.lock = PTHREAD_MUTEX_INITIALIZER})

void mf_attempts_add(mf_attempts *attempts, const mf_attempt *attempt);
/* Frees the record and returns it in the order in which the attempts began. */
json_object *mf_attempts_finish(mf_attempts *attempts);
