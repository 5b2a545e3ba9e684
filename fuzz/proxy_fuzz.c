/*
 * A job's connection to the proxy. The input is what the job sends, then SEPARATOR, then what every
 * server answers. Names and servers are stand-ins, which check that only the allowed are asked for.
 */
#include "fuzz.h"

#include "egress/connection.h"

#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#define SEPARATOR "<server>"
#define MAX_SERVERS 16
/* Only ever compared, as are the others here. */
#define PUBLIC "8.8.8.8"

static const char *answer;
static size_t answer_len;
static int servers[MAX_SERVERS];
static size_t server_count;

static int look_up(mf_addresses *out, const char *name)
{
    bool inside = strcasecmp(name, "inside.test") == 0;
    const char *dot = strrchr(name, '.');
    CHECK(inside || strcasecmp(name, "api.test") == 0 || (dot && strcasecmp(dot, ".example") == 0));
    out->count = 1;
    CHECK(mf_address_parse(out->items, inside ? "10.0.0.6" : PUBLIC));
    return 0;
}

/* Returns a socket that these bytes and then the end can be read from; *peer is its other end. */
static int having_said(int *peer, const char *data, size_t len)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    CHECK(write(pair[1], data, len) == (ssize_t)len && shutdown(pair[1], SHUT_WR) == 0);
    *peer = pair[1];
    return pair[0];
}

int STAND_IN(mf_link_dial)(mf_link *link, const mf_addresses *addresses, int port,
                           int64_t deadline_ms, mf_error *err)
{
    (void)deadline_ms;
    for (size_t i = 0; i < addresses->count; i++) {
        char address[INET6_ADDRSTRLEN];
        mf_address_format(address, &addresses->items[i]);
        CHECK((strcmp(address, PUBLIC) == 0 && (port == 80 || port == 443 || port == 22)) ||
              (strcmp(address, "10.0.0.5") == 0 && port == 8000));
    }
    if (server_count == MAX_SERVERS)
        return mf_fail(err, MAYFLY_ESYSTEM, "cannot connect");
    link->server.fd = having_said(&servers[server_count++], answer, answer_len);
    return 0;
}

static mf_proxy *the_proxy(void)
{
    static char *entries[] = {"api.test", "api.test:22", "*.example", "inside.test",
                              "10.0.0.5:8000"};
    static mf_proxy proxy = {.budget = {.max_bytes = 20000, .idle_ms = 20}};
    if (!proxy.hellos) {
        CHECK(mf_rules_parse(&proxy.rules, &(mf_strv){entries, MF_COUNT(entries)}, NULL) == 0);
        CHECK(mf_cancel_init(&proxy.budget.closing, NULL) == 0);
        proxy.hellos = mf_hello_context();
    }
    return &proxy;
}

static nlink_t threads(void)
{
    struct stat tasks;
    CHECK(stat("/proc/self/task", &tasks) == 0);
    return tasks.st_nlink;
}

void fuzz(const char *text, size_t len)
{
    const char *cut = memmem(text, len, SEPARATOR, strlen(SEPARATOR));
    answer = cut ? cut + strlen(SEPARATOR) : text + len;
    answer_len = (size_t)(text + len - answer);

    mf_proxy *proxy = the_proxy();
    proxy->attempts = MF_ATTEMPTS;
    proxy->budget.bytes = 0;
    nlink_t before = threads();
    proxy->resolver = mf_resolver_new(look_up);
    mf_auto_close int job = -1;
    mf_connection_serve(proxy, having_said(&job, text, cut ? (size_t)(cut - text) : len));
    mf_resolver_release(proxy->resolver);
    /* A look-up's thread may be the one that frees it, and must not race the leak check. */
    while (threads() > before)
        sched_yield();
    fuzz_check_json(mf_attempts_finish(&proxy->attempts));
    while (server_count)
        close(servers[--server_count]);
}
