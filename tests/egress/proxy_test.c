/* The proxy between a job and a loopback server, both played by the test. No real name is used. */
#include "base/clock.h"
#include "base/io.h"
#include "base/limits.h"
#include "egress/attempts.h"
#include "egress/egress.h"
#include "egress/hello.h"
#include "egress/link.h"
#include "support/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

static mf_egress *proxy;
static json_object *attempts;
static int listener, port;
static atomic_int lookups;
static sem_t looking, answer_allowed;

static int look_up(mf_addresses *out, const char *name)
{
    lookups++;
    if (strcmp(name, "slow.good.test") == 0) {
        sem_post(&looking);
        sem_wait(&answer_allowed);
    }
    mf_address_parse(&out->items[out->count++],
                     strcmp(name, "inside.good.test") == 0 ? "127.0.0.2" : "127.0.0.1");
    return 0;
}

static void start_with(mf_egress_options options)
{
    mf_sockaddr at = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    socklen_t len = sizeof at.v4;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(listener, &at.any, len) == 0 && listen(listener, 8) == 0 &&
              getsockname(listener, &at.any, &len) == 0);
    port = ntohs(at.v4.sin_port);
    mf_auto_strv mf_strv hosts = {0};
    mf_strv_addf(&hosts, "*.good.test:%d", port);
    mf_strv_addf(&hosts, "127.0.0.1:%d", port);
    sem_init(&looking, 0, 0);
    sem_init(&answer_allowed, 0, 0);
    options.lookup = look_up;
    cr_assert_eq(mf_egress_open_with(&proxy, &hosts, options, NULL), 0);
}

static void start(void)
{
    start_with((mf_egress_options){0});
}

/* Closes the proxy on first use. */
static json_object *attempt(size_t index)
{
    if (proxy)
        attempts = mf_egress_close(mf_steal(&proxy));
    return json_object_array_get_idx(attempts, index);
}

static void stop(void)
{
    json_object_put(mf_egress_close(proxy));
    json_object_put(attempts);
}

TestSuite(proxy, .fini = stop);

static int dial(void)
{
    int pair[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    mf_egress_accept(proxy, pair[1]);
    return pair[0];
}

/* Writes the text with the server's port for each $. */
static int say(int fd, const char *text)
{
    mf_auto_buf mf_buf bytes = MF_BUF(MF_MIB);
    for (; *text; text++)
        *text == '$' ? mf_buf_printf(&bytes, "%d", port) : mf_buf_add(&bytes, text, 1);
    cr_assert_eq(mf_write_all(fd, bytes.data, bytes.len), 0);
    return fd;
}

/* Reads up to and with `end`, or for NULL to the end of the stream. */
static const char *hear(int fd, const char *end)
{
    static char text[4096];
    size_t len = 0;
    memset(text, 0, sizeof text);
    while (!(end && strstr(text, end)) && len + 1 < sizeof text && read(fd, text + len, 1) == 1)
        len++;
    if (end)
        assert_has(text, end);
    return text;
}

static void expect(int fd, const char *part)
{
    const char *text = hear(fd, NULL);
    assert_has(text, part);
}

static int next_server(void)
{
    return accept(listener, NULL, NULL);
}

static int tunnel(const char *host, int *server)
{
    int job = say(say(say(dial(), "CONNECT "), host), ":$ HTTP/1.1\r\n\r\n");
    hear(job, "200 Connection established\r\n\r\n");
    *server = next_server();
    return job;
}

static void assert_server_not_reached(void)
{
    cr_assert_eq(mf_wait(listener, POLLIN, 0, NULL, NULL), 0);
}

Test(proxy, each_request_on_a_connection_is_decided_afresh, .init = start)
{
    int job = say(dial(), "GET http://a.good.test:$/1 HTTP/1.1\r\n\r\n"
                          "POST http://a.good.test:$/2 HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"
                          "GET http://bad.test:$/3 HTTP/1.1\r\n\r\n");
    size_t sent = 0;
    for (int i = 0; i < 2; i++) {
        mf_auto_close int server = next_server();
        sent = strlen(hear(server, i ? "\r\n\r\nhi" : "\r\n\r\n"));
        cr_assert_str_empty(hear(say(server, OK), NULL));
        hear(job, "Connection: keep-alive\r\n\r\nok");
    }
    expect(job, "403 Forbidden (mayfly: bad.test port");
    assert_server_not_reached();
    cr_assert_eq(lookups, 1);
    assert_member(attempt(1), "decision", "allowed");
    cr_assert_eq(mf_json_int(attempt(1), "bytes_sent", 0), (int64_t)sent);
    cr_assert_eq(mf_json_int(attempt(1), "bytes", 0), (int64_t)(sent + strlen(OK)));
    assert_member(attempt(2), "host", "bad.test");
    assert_member(attempt(2), "decision", "refused");
    cr_assert_eq(mf_json_int(attempt(2), "port", 0), port);
}

Test(proxy, refusals_say_why_and_reach_nothing, .init = start)
{
    static const char *const cases[][2] = {
        {"CONNECT bad.test:$ HTTP/1.1\r\n\r\n", "not among the allowed hosts"},
        {"CONNECT a.good.test:443 HTTP/1.1\r\n\r\n", "not among the allowed hosts"},
        {"CONNECT 0x7f000002:$ HTTP/1.1\r\n\r\n", "not among the allowed hosts"},
        {"GET http://a.good.test:$/ HTTP/1.1\r\nHost: bad.test\r\n\r\n", "bad.test differs"},
        {"GET http://a.good.test:$/ HTTP/1.1\r\nHost: b.good.test\r\n\r\n", "differs"},
        {"GET http://a.good.test:$/ HTTP/1.1\r\nHost: a.good.test:1\r\n\r\n", "the port"},
        {"hello\r\n", "400 Bad Request"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++)
        expect(say(dial(), cases[i][0]), cases[i][1]);
    cr_assert_eq(lookups, 0);
    expect(say(dial(), "CONNECT inside.good.test:$ HTTP/1.1\r\n\r\n"), "to a loopback address");
    assert_server_not_reached();
    for (size_t i = 0; i <= MF_COUNT(cases); i++)
        assert_member(attempt(i), "decision", "refused");
}

Test(proxy, a_refused_upload_is_read_so_that_its_client_gets_to_the_answer, .init = start)
{
    static char body[4 * MF_MIB];
    int job = say(dial(), "PUT http://bad.test/ HTTP/1.1\r\nContent-Length: 4194304\r\n\r\n");
    cr_assert_eq(mf_write_all(job, body, sizeof body), 0);
    expect(job, "403 Forbidden");
}

Test(proxy, responses_of_every_framing, .init = start)
{
    static const char *const cases[][3] = {
        {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", "9\r\nConnection: keep-alive"},
        {"GET", "HTTP/1.1 304 X\r\nContent-Length: 9\r\n\r\n", "9\r\nConnection: keep-alive"},
        {"GET", "HTTP/1.1 100 Continue\r\n\r\n" OK, "Continue\r\n\r\nHTTP/1.1 200 OK"},
        {"GET", "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
         "1\r\nx\r\n0\r\n\r\n"},
        {"GET", "HTTP/1.0 200 OK\r\n\r\nto the end", "Connection: close\r\n\r\nto the end"},
        {"GET", "nonsense", "502 Bad Gateway"},
        {"GET", "", "502 Bad Gateway"},
        {"GET", "HTTP/1.1 101 X\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n", "502"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        int job = say(say(dial(), cases[i][0]), " http://127.0.0.1:$/ HTTP/1.1\r\n\r\n");
        shutdown(job, SHUT_WR);
        int server = next_server();
        hear(server, "\r\n\r\n");
        close(say(server, cases[i][1]));
        expect(job, cases[i][2]);
    }
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        assert_member(attempt(i), "decision", "allowed");
        cr_assert_eq(!mf_json_string(attempt(i), "reason"), i < 5, "case %zu", i);
    }
}

Test(proxy, a_server_that_is_down_is_a_502, .init = start)
{
    shutdown(listener, SHUT_RD); /* keeps the port ours */
    expect(say(dial(), "CONNECT a.good.test:$ HTTP/1.1\r\n\r\n"), "502 Bad Gateway");
    assert_member(attempt(0), "reason", "cannot connect: Connection refused");
}

Test(proxy, http_in_a_tunnel_is_checked_request_by_request, .init = start)
{
    int server, job = tunnel("a.good.test", &server);
    say(job,
        "GET /1 HTTP/1.1\r\nHost: a.good.test\r\n\r\nGET /2 HTTP/1.1\r\nHost: bad.test\r\n\r\n");
    hear(server, "Connection: close\r\n\r\n");
    cr_assert_str_empty(hear(say(server, OK), NULL));
    expect(job, "okHTTP/1.1 403");

    static const char *const refused[] = {
        "\r\nGET / HTTP/1.1\r\nHost: bad.test\r\n\r\n",
        "GET http://b.good.test:$/ HTTP/1.1\r\n\r\n",
        "FOO / HTTP/1.1\r\nHost: bad.test\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    };
    for (size_t i = 0; i < MF_COUNT(refused); i++) {
        say(tunnel("a.good.test", &server), refused[i]);
        cr_assert_str_empty(hear(server, NULL));
    }
    for (size_t i = 0; i <= MF_COUNT(refused); i++)
        assert_member(attempt(i + 1), "decision", "refused");
}

Test(proxy, websockets_and_other_protocols_are_carried, .init = start)
{
    int server, job = tunnel("a.good.test", &server);
    say(job, "GET / HTTP/1.1\r\nHost: a.good.test\r\nConnection: Upgrade\r\n"
             "Upgrade: websocket\r\n\r\n");
    hear(server, "Upgrade: websocket\r\n\r\n");
    say(server, "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nframe");
    hear(job, "websocket\r\n\r\nframe");
    say(job, "reply");
    hear(server, "reply");

    job = tunnel("127.0.0.1", &server);
    say(server, "greeting");
    hear(job, "greeting");
    shutdown(say(job, "question"), SHUT_WR);
    cr_assert_str_eq(hear(server, NULL), "question");
    close(say(server, "answer"));
    cr_assert_str_eq(hear(job, NULL), "answer");
}

/* A real ClientHello, cut into records of at most `size` bytes. */
static void client_hello(mf_buf *out, const char *name, size_t size)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *client = SSL_new(context);
    SSL_set_bio(client, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (name)
        SSL_set_tlsext_host_name(client, name);
    SSL_connect(client);
    char *record;
    size_t len = (size_t)BIO_get_mem_data(SSL_get_wbio(client), &record);
    for (size_t at = 5; at < len; at += size) {
        size_t part = MF_MIN(size, len - at);
        mf_buf_add(out, (uint8_t[]){22, 3, 1, (uint8_t)(part >> 8), (uint8_t)part}, 5);
        mf_buf_add(out, record + at, part);
    }
    SSL_free(client);
    SSL_CTX_free(context);
}

Test(proxy, the_tls_server_name_must_be_the_allowed_one, .init = start)
{
    static const struct {
        const char *host, *name;
        bool allowed;
    } cases[] = {{"a.good.test", "A.good.test", true},
                 {"a.good.test", "bad.test", false},
                 {"a.good.test", "b.good.test", false},
                 {"a.good.test", NULL, false},
                 {"127.0.0.1", NULL, true},
                 {"127.0.0.1", "bad.test", false}};
    for (size_t i = 0; i < 2 * MF_COUNT(cases); i++) {
        mf_auto_buf mf_buf hello = MF_BUF(MF_MIB), seen = MF_BUF(MF_MIB);
        client_hello(&hello, cases[i / 2].name, i % 2 ? 16 : 16384);
        int server, job = tunnel(cases[i / 2].host, &server);
        for (size_t at = 0; at < hello.len; at++)
            cr_assert_eq(write(job, hello.data + at, 1), 1);
        shutdown(job, SHUT_WR);
        mf_read_all(&seen, server);
        cr_assert_eq(seen.len, cases[i / 2].allowed ? hello.len : 0, "case %zu", i);
    }
    assert_member(attempt(2), "reason", "the TLS server name bad.test differs from a.good.test");
}

Test(proxy, a_mutated_hello_gives_only_a_name_that_it_holds)
{
    mf_auto_buf mf_buf bytes = MF_BUF(MF_MIB);
    client_hello(&bytes, "a.good.test", 16384);
    SSL_CTX *context = mf_hello_context();
    unsigned seed = 1;
    int named = 0;
    for (int round = 0; round < 3000; round++) {
        MF_CLEANUP(mf_hello_free) mf_hello hello = {0};
        char *byte = bytes.data + (size_t)rand_r(&seed) % MF_MAX(bytes.len, 1), before = *byte;
        *byte = (char)rand_r(&seed);
        if (mf_hello_feed(&hello, context, bytes.data, bytes.len) > 0 && *hello.name.host) {
            cr_assert(memmem(bytes.data, bytes.len, hello.name.host, strlen(hello.name.host)));
            named++;
        }
        *byte = before;
    }
    mf_hello_context_free(context);
    cr_assert_gt(named, 1000);
}

static void fill(int fd)
{
    static const char zeros[65536];
    while (send(fd, zeros, sizeof zeros, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        continue;
}

Test(proxy, stalls_hold_up_neither_others_nor_the_close, .init = start)
{
    int server, job = tunnel("a.good.test", &server);
    fill(job);
    fill(server);
    say(dial(), "GET http://a.good");
    say(dial(), "CONNECT slow.good.test:$ HTTP/1.1\r\n\r\n");
    sem_wait(&looking);

    job = say(dial(), "GET http://b.good.test:$/ HTTP/1.1\r\n\r\n");
    say(next_server(), OK);
    hear(job, "\r\n\r\nok");

    /* With its queue full the server answers no more, and a connection hangs. */
    listen(listener, 0);
    hear(say(dial(), "CONNECT 127.0.0.1:$ HTTP/1.1\r\n\r\n"), "\r\n\r\n");
    job = say(dial(), "CONNECT 127.0.0.1:$ HTTP/1.1\r\n\r\n");
    cr_assert_eq(mf_wait(job, POLLIN, mf_now_ms() + 300, NULL, NULL), 0);
    int64_t before = mf_now_ms();
    assert_member(attempt(1), "host", "slow.good.test");
    cr_assert_lt(mf_now_ms() - before, 20000, "it waited for a look-up or a connection");
    sem_post(&answer_allowed);
}

Test(proxy, connections_are_bounded, .init = start)
{
    for (int i = 0; i < MF_EGRESS_CONNECTIONS; i++)
        dial();
    expect(dial(), "403 Forbidden (mayfly: a job can have only 128 connections at once)");
}

Test(proxy, idle_time_is_bounded)
{
    start_with((mf_egress_options){.idle_ms = 1000});
    int silent = dial(), server, job = tunnel("a.good.test", &server);
    cr_assert_str_empty(hear(job, NULL));
    cr_assert_str_empty(hear(silent, NULL));
    assert_member(attempt(0), "reason", "closed after 1s with no traffic");
}

Test(proxy, bytes_are_bounded)
{
    start_with((mf_egress_options){.max_bytes = 1000});
    int server, job = tunnel("a.good.test", &server);
    fill(server);
    mf_auto_buf mf_buf got = MF_BUF(MF_GIB);
    mf_read_all(&got, job);
    cr_assert_leq(got.len, 1000 + MF_LINK_READ);
    expect(say(dial(), "CONNECT a.good.test:$ HTTP/1.1\r\n\r\n"), "403 Forbidden (mayfly: the job");
}

Test(proxy, a_flood_of_attempts_is_counted_and_hides_no_allowed_host)
{
    mf_attempts record = MF_ATTEMPTS;
    for (int i = 1; i <= 5000; i++)
        mf_attempts_add(&record, &(mf_attempt){.host = "bad.test", .port = i, .refused = true});
    for (int i = 1; i <= 5000; i++)
        mf_attempts_add(&record, &(mf_attempt){.host = "a.good.test", .port = 80, .sent = 2});
    attempts = mf_attempts_finish(&record);
    cr_assert_leq(mf_json_length(attempts), (size_t)2 * MF_ATTEMPT_ROWS);
    int64_t count = 0;
    mf_json_each(attempts, row) {
        count += mf_json_int(row, "count", 0);
        if (mf_json_int(row, "bytes", 0))
            assert_member(row, "host", "a.good.test");
    }
    cr_assert_eq(count, 10000);
}
