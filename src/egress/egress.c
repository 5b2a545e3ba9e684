/* Each connection has a thread, so one that stalls holds up nothing else. */
#include "egress/egress.h"

#include "base/limits.h"
#include "base/traces.h"
#include "egress/connection.h"

#include <stdio.h>

#define MAX_BYTES (4 * MF_GIB)
#define IDLE_MS ((int64_t)10 * 60 * 1000) /* as long as API clients wait for a model's answer */

typedef struct {
    mf_proxy *proxy; /* NULL while the worker is free */
    pthread_t thread;
    int fd;
} worker;

struct mf_egress {
    mf_proxy proxy;
    worker workers[MF_EGRESS_CONNECTIONS];
};

int mf_egress_open(mf_egress **out, const mf_strv *allow_hosts, mf_error *err)
{
    return mf_egress_open_with(out, allow_hosts, (mf_egress_options){0}, err);
}

static int proxy_open(mf_proxy *proxy, const mf_strv *allow_hosts, mf_egress_options options,
                      mf_error *err)
{
    proxy->attempts = MF_ATTEMPTS;
    proxy->budget.max_bytes = options.max_bytes ? options.max_bytes : MAX_BYTES;
    proxy->budget.idle_ms = options.idle_ms ? options.idle_ms : IDLE_MS;
    if (mf_cancel_init(&proxy->budget.closing, err) < 0 ||
        mf_rules_parse(&proxy->rules, allow_hosts, err) < 0)
        return -1;
    proxy->resolver = mf_resolver_new(options.lookup ? options.lookup : mf_system_lookup);
    proxy->hellos = mf_hello_context();
    return proxy->resolver && proxy->hellos ? 0 : mf_no_memory(err);
}

int mf_egress_open_with(mf_egress **out, const mf_strv *allow_hosts, mf_egress_options options,
                        mf_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return mf_no_memory(err);
    if (proxy_open(&(*out)->proxy, allow_hosts, options, err) == 0)
        return 0;
    json_object_put(mf_egress_close(mf_steal(out)));
    return -1;
}

static void *work(void *argument)
{
    const worker *w = argument;
    mf_connection_serve(w->proxy, w->fd);
    mf_wipe_traces();
    return NULL;
}

void mf_egress_accept(mf_egress *egress, int fd)
{
    for (worker *w = egress->workers; w < egress->workers + MF_EGRESS_CONNECTIONS; w++) {
        if (w->proxy && pthread_tryjoin_np(w->thread, NULL) != 0)
            continue;
        *w = (worker){.proxy = &egress->proxy, .fd = fd};
        if (pthread_create(&w->thread, NULL, work, w) != 0) {
            w->proxy = NULL;
            mf_connection_refuse(&egress->proxy, fd, "the host cannot start another thread");
        }
        return;
    }
    char reason[64];
    snprintf(reason, sizeof reason, "a job can have only %d connections at once",
             MF_EGRESS_CONNECTIONS);
    mf_connection_refuse(&egress->proxy, fd, reason);
}

int64_t mf_egress_bytes(mf_egress *egress)
{
    return egress->proxy.budget.bytes;
}

json_object *mf_egress_close(mf_egress *egress)
{
    if (!egress)
        return NULL;
    mf_proxy *proxy = &egress->proxy;
    mf_cancel_raise(&proxy->budget.closing);
    if (proxy->resolver)
        mf_resolver_cancel(proxy->resolver);
    for (size_t i = 0; i < MF_EGRESS_CONNECTIONS; i++)
        if (egress->workers[i].proxy)
            pthread_join(egress->workers[i].thread, NULL);

    json_object *attempts = mf_attempts_finish(&proxy->attempts);
    mf_hello_context_free(proxy->hellos);
    mf_resolver_release(proxy->resolver);
    mf_rules_free(&proxy->rules);
    mf_cancel_close(&proxy->budget.closing);
    free(egress);
    return attempts;
}
