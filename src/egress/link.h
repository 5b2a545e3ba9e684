/* The two sockets of a proxied connection, with bounded buffers between them. */
#pragma once

#include "base/clock.h"
#include "egress/rules.h"

#include <stdatomic.h>

#define MF_LINK_READ ((size_t)64 * 1024) /* the most that `in` holds */

/* What all of a job's links share. */
typedef struct {
    int64_t max_bytes, idle_ms;
    _Atomic int64_t bytes; /* to and from servers */
    mf_cancel closing;
} mf_budget;

typedef struct {
    int fd;
    mf_buf in, out; /* `out` has room for all of an `in`, reframed, and a head */
    bool ended;     /* it will send no more */
    bool deaf;      /* it will be sent no more */
} mf_side;

typedef struct {
    mf_side job, server;
    mf_budget *budget;
    int64_t sent, received; /* to and from the server */
} mf_link;

/* Owns fd, and must be closed even after a failure. Closing wipes the buffers. */
int mf_link_open(mf_link *link, int fd, mf_budget *budget);
void mf_link_close(mf_link *link);

/* Fails once the job has used up its bytes. */
int mf_budget_check(const mf_budget *budget, mf_error *err);

/* Connects to the first of the addresses that answers. */
int mf_link_dial(mf_link *link, const mf_addresses *addresses, int port, int64_t deadline_ms,
                 mf_error *err);
/* Closes the server's side and forgets its bytes. */
void mf_link_hang_up(mf_link *link);
/* Waits until some bytes have moved or a side has ended. MAYFLY_ECANCELLED: the job has gone. */
int mf_link_step(mf_link *link, mf_error *err);
/* Passes on what one side has sent, and then its end, when the other is ready for it. */
void mf_link_pass(mf_side *from, mf_side *to);
/* Delivers what is queued for the job, and waits a little for it to close. */
void mf_link_finish(mf_link *link);
