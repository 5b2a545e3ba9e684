#include "gateway/queue.h"

struct mf_waiter {
    TAILQ_ENTRY(mf_waiter) link;
    mf_cancel wake;
    bool admitted;
};

void mf_queue_init(mf_queue *queue, size_t places, size_t most_waiting)
{
    *queue = (mf_queue){
        .lock = PTHREAD_MUTEX_INITIALIZER, .places = places, .most_waiting = most_waiting};
    TAILQ_INIT(&queue->waiters);
}

/* Called with the lock held, which it gives up while it waits. */
static int wait_in_line(mf_queue *queue, int64_t deadline_ms, const mf_cancel *cancel,
                        mf_error *err)
{
    struct mf_waiter waiter = {0};
    if (queue->waiting >= queue->most_waiting || mf_cancel_init(&waiter.wake, NULL) < 0)
        return 0;
    TAILQ_INSERT_TAIL(&queue->waiters, &waiter, link);
    queue->waiting++;
    pthread_mutex_unlock(&queue->lock);
    int status = mf_wait(waiter.wake.fd, POLLIN, deadline_ms, cancel, err);
    pthread_mutex_lock(&queue->lock);
    if (!waiter.admitted) {
        TAILQ_REMOVE(&queue->waiters, &waiter, link);
        queue->waiting--;
    }
    mf_cancel_close(&waiter.wake);
    return waiter.admitted ? 1 : status;
}

int mf_queue_enter(mf_queue *queue, int64_t deadline_ms, const mf_cancel *cancel, mf_error *err)
{
    int status = 1;
    pthread_mutex_lock(&queue->lock);
    if (queue->running < queue->places)
        queue->running++;
    else
        status = wait_in_line(queue, deadline_ms, cancel, err);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

void mf_queue_leave(mf_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct mf_waiter *next = TAILQ_FIRST(&queue->waiters);
    if (next) {
        TAILQ_REMOVE(&queue->waiters, next, link);
        queue->waiting--;
        next->admitted = true;
        mf_cancel_raise(&next->wake);
    } else {
        queue->running--;
    }
    pthread_mutex_unlock(&queue->lock);
}

void mf_queue_count(mf_queue *queue, size_t *running, size_t *waiting)
{
    pthread_mutex_lock(&queue->lock);
    *running = queue->running;
    *waiting = queue->waiting;
    pthread_mutex_unlock(&queue->lock);
}
