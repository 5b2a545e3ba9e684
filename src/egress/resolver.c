/* getaddrinfo cannot be interrupted, so each call has a detached thread that may outlive the job.
 */
#include "egress/resolver.h"

#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define MAX_NAMES 4096
#define MAX_RUNNING 128

typedef struct answer {
    struct answer *next;
    mf_resolver *resolver;
    char name[MF_HOST_SIZE];
    int status; /* getaddrinfo's, or EAI_INPROGRESS */
    mf_addresses addresses;
} answer;

struct mf_resolver {
    mf_lookup *lookup;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    answer *answers;
    size_t count;
    size_t holders; /* the owner, and each running look-up */
    bool cancelled;
};

int mf_system_lookup(mf_addresses *out, const char *name)
{
    struct addrinfo *list;
    int status = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (status)
        return status;
    for (const struct addrinfo *at = list; at && out->count < MF_MAX_ADDRESSES; at = at->ai_next)
        out->items[out->count++] = mf_address_of(at->ai_addr);
    freeaddrinfo(list);
    return 0;
}

mf_resolver *mf_resolver_new(mf_lookup *lookup)
{
    mf_resolver *resolver = malloc(sizeof *resolver);
    if (resolver)
        *resolver = (mf_resolver){.lookup = lookup,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER,
                                  .holders = 1};
    return resolver;
}

void mf_resolver_release(mf_resolver *resolver)
{
    if (!resolver)
        return;
    pthread_mutex_lock(&resolver->lock);
    bool last = --resolver->holders == 0;
    pthread_mutex_unlock(&resolver->lock);
    if (!last)
        return;
    for (answer *a = resolver->answers, *next; a; a = next) {
        next = a->next;
        free(a);
    }
    pthread_cond_destroy(&resolver->changed);
    pthread_mutex_destroy(&resolver->lock);
    free(resolver);
}

void mf_resolver_cancel(mf_resolver *resolver)
{
    pthread_mutex_lock(&resolver->lock);
    resolver->cancelled = true;
    pthread_cond_broadcast(&resolver->changed);
    pthread_mutex_unlock(&resolver->lock);
}

static void *look_up(void *argument)
{
    answer *a = argument;
    mf_resolver *resolver = a->resolver;
    mf_addresses addresses = {0};
    int status = resolver->lookup(&addresses, a->name);

    pthread_mutex_lock(&resolver->lock);
    a->addresses = addresses;
    a->status = status;
    pthread_cond_broadcast(&resolver->changed);
    pthread_mutex_unlock(&resolver->lock);
    mf_resolver_release(resolver);
    return NULL;
}

static answer *answer_for(mf_resolver *resolver, const char *name)
{
    for (answer *a = resolver->answers; a; a = a->next)
        if (strcasecmp(a->name, name) == 0)
            return a;
    answer *a = resolver->count < MAX_NAMES ? malloc(sizeof *a) : NULL;
    if (!a)
        return NULL;
    *a = (answer){.next = resolver->answers, .resolver = resolver, .status = EAI_AGAIN};
    snprintf(a->name, sizeof a->name, "%s", name);
    resolver->count++;
    return resolver->answers = a;
}

static int resolve_locked(mf_addresses *out, mf_resolver *resolver, const char *name,
                          int64_t deadline_ms, mf_error *err)
{
    answer *a = answer_for(resolver, name);
    if (!a)
        return mf_invalid(err, "a job can look up only %d names", MAX_NAMES);
    pthread_t thread;
    bool failed_before = a->status && a->status != EAI_INPROGRESS;
    if (failed_before && resolver->holders <= MAX_RUNNING &&
        pthread_create(&thread, NULL, look_up, a) == 0) {
        pthread_detach(thread);
        a->status = EAI_INPROGRESS;
        resolver->holders++;
    }
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};
    while (a->status == EAI_INPROGRESS) {
        if (resolver->cancelled)
            return mf_fail(err, MAYFLY_ECANCELLED, "the job ended while its name was looked up");
        if (pthread_cond_clockwait(&resolver->changed, &resolver->lock, CLOCK_MONOTONIC, &deadline))
            return mf_fail(err, MAYFLY_ESYSTEM, "cannot resolve %s: timed out", name);
    }
    if (a->status)
        return mf_fail(err, MAYFLY_ESYSTEM, "cannot resolve %s: %s", name, gai_strerror(a->status));
    *out = a->addresses;
    return 0;
}

int mf_resolve(mf_addresses *out, mf_resolver *resolver, const char *name, int64_t deadline_ms,
               mf_error *err)
{
    pthread_mutex_lock(&resolver->lock);
    int rc = resolve_locked(out, resolver, name, deadline_ms, err);
    pthread_mutex_unlock(&resolver->lock);
    return rc;
}
