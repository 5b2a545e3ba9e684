/* Monotonic time, deadlines and cancellation: every wait takes the last two. */
#pragma once

#include "base/error.h"

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#define MF_NEVER INT64_MAX

int64_t mf_now_us(void);
int64_t mf_now_ms(void);

/* A flag that poll can wait for. Once raised it stays so. Everywhere, NULL is one that never is. */
typedef struct mayfly_cancel {
    int fd;
} mf_cancel;

int mf_cancel_init(mf_cancel *cancel, mf_error *err);
void mf_cancel_close(mf_cancel *cancel);
/* Safe from any thread and from a signal handler. */
void mf_cancel_raise(const mf_cancel *cancel);
bool mf_cancel_raised(const mf_cancel *cancel);
/* Readable once raised; -1, which poll ignores, for NULL. */
int mf_cancel_fd(const mf_cancel *cancel);

/* poll(2) until a deadline on mf_now_ms's clock, carrying on after signals. */
int mf_poll(struct pollfd *fds, size_t count, int64_t deadline_ms);
/* 1 when fd is ready, 0 at the deadline, -1 when cancelled or failed. An fd of -1 just sleeps. */
int mf_wait(int fd, short events, int64_t deadline_ms, const mf_cancel *cancel, mf_error *err);
