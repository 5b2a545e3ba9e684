/* A fixed number of places to run in, handed out first come, first served. */
#pragma once

#include "base/clock.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct {
    pthread_mutex_t lock;
    size_t places, running;
    size_t most_waiting, waiting;
    TAILQ_HEAD(, mf_waiter) waiters;
} mf_queue;

void mf_queue_init(mf_queue *queue, size_t places, size_t most_waiting);
/* 1 with a place, which must be left; 0 at the deadline or a full queue; -1 if cancelled. */
int mf_queue_enter(mf_queue *queue, int64_t deadline_ms, const mf_cancel *cancel, mf_error *err);
void mf_queue_leave(mf_queue *queue);
void mf_queue_count(mf_queue *queue, size_t *running, size_t *waiting);
