#include "gateway/leases.h"

#include <inttypes.h>
#include <string.h>

void mf_leases_init(mf_leases *leases, mf_client *client, int64_t idle_ms)
{
    *leases = (mf_leases){.lock = PTHREAD_MUTEX_INITIALIZER, .client = client, .idle_ms = idle_ms};
}

static void stop(mf_client *client, mf_lease *lease)
{
    mf_error err;
    if (mf_session_stop(client, lease->id.text, &err) < 0 && err.code != MAYFLY_ENOTFOUND)
        mf_progress_say(mf_client_progress(client), "cannot stop a session: %s", err.message);
    free(lease->subject);
    free(lease);
}

/* A lease is never just forgotten, so no container or record outlives the count of them. */
static void sweep(mf_leases *leases, bool all)
{
    LIST_HEAD(, mf_lease) over = {0};
    pthread_mutex_lock(&leases->lock);
    int64_t now = mf_now_ms();
    for (mf_lease *lease = LIST_FIRST(&leases->all), *next; lease; lease = next) {
        next = LIST_NEXT(lease, link);
        if (!lease->users && (all || lease->ended || now - lease->used_ms > leases->idle_ms)) {
            LIST_REMOVE(lease, link);
            LIST_INSERT_HEAD(&over, lease, link);
        }
    }
    pthread_mutex_unlock(&leases->lock);
    for (mf_lease *lease = LIST_FIRST(&over), *next; lease; lease = next) {
        next = LIST_NEXT(lease, link);
        stop(leases->client, lease);
    }
}

static bool same_subject(const mf_lease *lease, const mf_caller *caller)
{
    return strcmp(lease->auth, caller->auth) == 0 && strcmp(lease->subject, caller->subject) == 0;
}

/* All of them, or one caller's. */
static size_t count_live(mf_leases *leases, const mf_caller *caller)
{
    size_t count = 0;
    for (mf_lease *lease = LIST_FIRST(&leases->all); lease; lease = LIST_NEXT(lease, link))
        count += !lease->ended && (!caller || same_subject(lease, caller));
    return count;
}

static int add(mf_lease **out, mf_leases *leases, const mf_caller *caller, mf_error *err)
{
    int64_t most = caller->grant->role->sessions;
    if (count_live(leases, caller) >= (size_t)most)
        return mf_invalid(err, "the most sessions allowed at once is %" PRId64 "; end one first",
                          most);
    if (count_live(leases, NULL) >= MF_MAX_SESSIONS)
        return mf_invalid(err, "the server holds as many sessions as it can; try again later");
    mf_auto_free mf_lease *lease = malloc(sizeof *lease);
    if (!lease)
        return mf_no_memory(err);
    *lease = (mf_lease){.auth = caller->auth, .grant = caller->grant, .users = 1};
    if (mf_set_string(&lease->subject, caller->subject) < 0)
        return mf_no_memory(err);
    LIST_INSERT_HEAD(&leases->all, lease, link);
    *out = mf_steal(&lease);
    return 0;
}

int mf_leases_reserve(mf_lease **out, mf_leases *leases, const mf_caller *caller, mf_error *err)
{
    sweep(leases, false);
    pthread_mutex_lock(&leases->lock);
    int status = add(out, leases, caller, err);
    pthread_mutex_unlock(&leases->lock);
    return status;
}

int mf_leases_find(mf_lease **out, mf_leases *leases, const mf_caller *caller, const char *id,
                   mf_error *err)
{
    pthread_mutex_lock(&leases->lock);
    mf_lease *lease = *id ? LIST_FIRST(&leases->all) : NULL;
    /* The role must match too: the session holds what the role that started it was granted. */
    while (lease && !(!lease->ended && strcmp(lease->id.text, id) == 0 &&
                      same_subject(lease, caller) && lease->grant == caller->grant))
        lease = LIST_NEXT(lease, link);
    if (lease)
        lease->users++;
    pthread_mutex_unlock(&leases->lock);
    *out = lease;
    return lease ? 0
                 : mf_fail(err, MAYFLY_ENOTFOUND,
                           "there is no such session: it may have ended or been idle too long; "
                           "start another");
}

static bool ends_session(const mf_tool_call *call)
{
    const mf_result *result = &call->result;
    if (call->tool == MF_END_SESSION && !result->error.code)
        return true;
    /* What a job that merely failed did not find is its program. */
    return result->error.code == MAYFLY_ENOTFOUND && result->status != MAYFLY_FAILED;
}

void mf_leases_release(mf_leases *leases, mf_lease *lease, const mf_tool_call *call)
{
    bool ran = !mf_tool_call_refused(call) && !call->shed;
    pthread_mutex_lock(&leases->lock);
    if (call->tool == MF_START_SESSION) {
        lease->id = call->started;
        lease->runtime = call->runtime;
    }
    lease->ended |= !*lease->id.text || (ran && ends_session(call));
    if (ran)
        lease->used_ms = mf_now_ms();
    lease->users--;
    pthread_mutex_unlock(&leases->lock);
    sweep(leases, false);
}

size_t mf_leases_count(mf_leases *leases)
{
    sweep(leases, false);
    pthread_mutex_lock(&leases->lock);
    size_t count = count_live(leases, NULL);
    pthread_mutex_unlock(&leases->lock);
    return count;
}

void mf_leases_close(mf_leases *leases)
{
    sweep(leases, true);
}
