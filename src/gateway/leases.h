/* Which sessions the server has started, and for whom. Safe across threads. */
#pragma once

#include "gateway/call.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct mf_lease {
    LIST_ENTRY(mf_lease) link;
    mf_session_id id; /* empty while it starts */
    bool ended;
    const char *runtime;
    const char *auth;
    char *subject;
    const mf_grant *grant;
    size_t users;
    int64_t used_ms;
} mf_lease;

typedef struct {
    pthread_mutex_t lock;
    mf_client *client;
    int64_t idle_ms;
    LIST_HEAD(, mf_lease) all;
} mf_leases;

void mf_leases_init(mf_leases *leases, mf_client *client, int64_t idle_ms);
/* Both hold a lease, or fail. One makes room for a new session; the other finds the caller's. */
int mf_leases_reserve(mf_lease **out, mf_leases *leases, const mf_caller *caller, mf_error *err);
int mf_leases_find(mf_lease **out, mf_leases *leases, const mf_caller *caller, const char *id,
                   mf_error *err);
/* Lets go of it, noting whether the call started, used or ended the session. */
void mf_leases_release(mf_leases *leases, mf_lease *lease, const mf_tool_call *call);
size_t mf_leases_count(mf_leases *leases);
/* Stops every session. No lease may be held. */
void mf_leases_close(mf_leases *leases);
