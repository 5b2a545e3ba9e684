/* Releasing by scope. Always initialise such a variable, and never jump past one with goto. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define MF_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Each argument is evaluated once, since it may read a clock. The number lets these nest. */
#define MF_MIN(a, b) MF_PICK(a, <, b, __COUNTER__)
#define MF_MAX(a, b) MF_PICK(a, >, b, __COUNTER__)
#define MF_PICK(a, test, b, n) MF_PICK_AS(a, test, b, n)
#define MF_PICK_AS(a, test, b, n)                   \
    __extension__({                                 \
        __typeof__(1 ? (a) : (b)) left##n = (a);    \
        __typeof__(left##n) right##n = (b);         \
        left##n test right##n ? left##n : right##n; \
    })

#define MF_CLEANUP(function) __attribute__((cleanup(function)))
#define mf_auto_free MF_CLEANUP(mf_free_pointer)
#define mf_auto_close MF_CLEANUP(mf_close)

static inline void mf_free_pointer(void *address)
{
    free(*(void **)address);
}

/* Closes *fd if it is open, and leaves -1. */
static inline void mf_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Hands a pointer on, and leaves NULL for its cleanup. */
static inline void *mf_steal(void *address)
{
    void *value = *(void **)address;
    *(void **)address = NULL;
    return value;
}

static inline int mf_steal_fd(int *fd)
{
    int value = *fd;
    *fd = -1;
    return value;
}
