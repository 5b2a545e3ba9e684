/*
 * A connection is a series of attempts, each a plain request or a CONNECT. No byte goes to a server
 * before the name that it asks for has been checked. An error with the code MAYFLY_EINVALID is a
 * refusal; any other is a failure of something that was allowed.
 */
#include "egress/connection.h"

#include "egress/http.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define DIAL_MS 30000 /* to resolve a name and connect */

typedef struct {
    mf_proxy *proxy;
    mf_link link;
    mf_http request, response;
    mf_target tunnel; /* its port is 0 before a CONNECT */
    mf_attempt attempt;
    bool answered; /* the job has had bytes that an error page cannot follow */
    bool reusable; /* another request may follow */
} connection;

static void write_error(mf_buf *out, enum http_status status, const char *reason)
{
    /* Clients show only the status line of a failed CONNECT, so it has the reason too. */
    mf_buf_printf(out,
                  "HTTP/1.1 %d %s (mayfly: %s)\r\nContent-Type: text/plain\r\n"
                  "Content-Length: %zu\r\nConnection: close\r\n\r\nmayfly: %s\n",
                  status, http_status_str(status), reason, strlen("mayfly: \n") + strlen(reason),
                  reason);
}

/* Parses what `from` has sent, up to the message's next stage. */
static int feed(mf_http *message, mf_side *from, mf_side *to, mf_error *err)
{
    ssize_t taken = mf_http_feed(message, &to->out, from->in.data, from->in.len, err);
    if (taken < 0)
        return -1;
    mf_buf_drop(&from->in, (size_t)taken);
    return 0;
}

static bool can_feed(const mf_http *message, const mf_side *from, const mf_side *to)
{
    return message->stage != MF_HTTP_DONE && !to->out.len && (from->in.len || from->ended);
}

/* Decides the target and, unless a CONNECT just has, connects to it. */
static int reach(connection *c, const mf_target *target, mf_error *err)
{
    mf_proxy *proxy = c->proxy;
    if (!mf_rules_allow(&proxy->rules, target))
        return mf_invalid(err, "%s port %d is not among the allowed hosts", target->host,
                          target->port);
    if (c->link.server.fd >= 0)
        return 0;
    if (mf_budget_check(&proxy->budget, err) < 0)
        return -1;
    int64_t deadline_ms = mf_now_ms() + DIAL_MS;
    mf_addresses addresses = {.items = {target->address}, .count = 1};
    if (!target->numeric &&
        (mf_resolve(&addresses, proxy->resolver, target->host, deadline_ms, err) < 0 ||
         mf_rules_vet(&proxy->rules, target, &addresses, err) < 0))
        return -1;
    return mf_link_dial(&c->link, &addresses, target->port, deadline_ms, err);
}

static int check_name(const mf_target *named, const mf_target *target, const char *what,
                      mf_error *err)
{
    if (!mf_target_same_host(named, target))
        return mf_invalid(err, "the %s %s differs from %s", what, named->host, target->host);
    if (named->port && named->port != target->port)
        return mf_invalid(err, "the port in the %s is not %d", what, target->port);
    return 0;
}

/* Looks out for a request line with a method that the parser does not know. */
typedef struct {
    size_t matched;
    bool begun, over;
} line_watch;

static bool shows_http(line_watch *watch, const mf_buf *bytes)
{
    static const char mark[] = "HTTP/";
    for (size_t i = 0; i < bytes->len && !watch->over; i++) {
        int byte = toupper((unsigned char)bytes->data[i]);
        watch->matched = byte == mark[watch->matched] ? watch->matched + 1 : byte == mark[0];
        if (!mark[watch->matched])
            return true;
        watch->over = watch->begun && byte == '\n';
        watch->begun |= !isspace(byte);
    }
    return false;
}

/* Carries bytes both ways until both have ended. */
static int relay(connection *c, line_watch watch, mf_error *err)
{
    mf_side *job = &c->link.job, *server = &c->link.server;
    c->answered = true;
    for (;;) {
        if (!server->out.len && shows_http(&watch, &job->in))
            return mf_invalid(err, "the tunnel carries a kind of HTTP that cannot be checked");
        mf_link_pass(job, server);
        mf_link_pass(server, job);
        if (job->deaf && server->deaf)
            return 0;
        if (mf_link_step(&c->link, err) < 0)
            return -1;
    }
}

static int pass_response(connection *c, mf_error *err)
{
    mf_http *response = &c->response;
    mf_side *job = &c->link.job;
    bool in_head = response->stage == MF_HTTP_HEAD;
    if (feed(response, &c->link.server, job, err) < 0) {
        err->code = MAYFLY_ESYSTEM;
        return -1;
    }
    unsigned status = response->parser.status_code;
    if (in_head && response->stage != MF_HTTP_HEAD) {
        if (status == 101 && !c->request.websocket)
            return mf_fail(err, MAYFLY_ESYSTEM, "the server switched protocols unasked");
        c->answered = status >= 200;
        c->reusable = c->answered && c->request.keep_alive && response->keep_alive &&
                      c->request.stage == MF_HTTP_DONE;
        mf_http_write_response(&job->out, response, c->reusable);
    }
    if (response->stage == MF_HTTP_DONE && status < 200 && status != 101)
        mf_http_begin(response, HTTP_RESPONSE);
    return 0;
}

/* Both directions run at once: a server may answer before it has read the body. */
static int exchange(connection *c, mf_error *err)
{
    mf_side *job = &c->link.job, *server = &c->link.server;
    mf_http_write_request(&server->out, &c->request);
    mf_http_begin(&c->response, HTTP_RESPONSE);
    while (c->response.stage != MF_HTTP_DONE) {
        int rc;
        c->response.bodiless |= c->request.parser.method == HTTP_HEAD;
        if (job->deaf)
            rc = mf_cancelled(err);
        else if (can_feed(&c->request, job, server))
            rc = job->in.len ? feed(&c->request, job, server, err) : mf_cancelled(err);
        else if (can_feed(&c->response, server, job))
            rc = pass_response(c, err);
        else
            rc = mf_link_step(&c->link, err);
        if (rc < 0)
            return -1;
    }
    return c->response.parser.status_code == 101 ? relay(c, (line_watch){.over = true}, err) : 0;
}

static int serve_plain(connection *c, const mf_target *target, mf_error *err)
{
    const mf_buf *field = &c->request.host;
    mf_target host = *target;
    if (c->request.has_host && !mf_target_parse(&host, field->data, field->len))
        return mf_invalid(err, "the Host field is not a name or an address");
    if (check_name(&host, target, "Host field", err) < 0 ||
        (c->tunnel.port && (check_name(target, &c->tunnel, "URL's host", err) < 0)))
        return -1;
    return reach(c, target, err) < 0 ? -1 : exchange(c, err);
}

static int check_hello(connection *c, mf_error *err)
{
    MF_CLEANUP(mf_hello_free) mf_hello hello = {0};
    const mf_side *job = &c->link.job;
    for (size_t fed = 0;;) {
        int whole = mf_hello_feed(&hello, c->proxy->hellos, job->in.data + fed, job->in.len - fed);
        fed = job->in.len;
        if (whole > 0)
            break;
        if (whole < 0 || job->ended || fed == MF_LINK_READ)
            return mf_invalid(err, "the TLS ClientHello is malformed");
        if (mf_link_step(&c->link, err) < 0)
            return -1;
    }
    if (*hello.name.host)
        return check_name(&hello.name, &c->tunnel, "TLS server name", err);
    return c->tunnel.numeric ? 0 : mf_invalid(err, "the TLS ClientHello names no server");
}

static int serve_tls(connection *c, mf_error *err)
{
    static const char access_denied[] = {21, 3, 3, 0, 2, 2, 49};
    c->answered = true;
    if (check_hello(c, err) == 0)
        return relay(c, (line_watch){.over = true}, err);
    mf_buf_add(&c->link.job.out, access_denied, sizeof access_denied);
    return -1;
}

static int serve_request(connection *c, mf_error *err);

/* What the job says first tells TLS from HTTP, and both from the rest. */
static int serve_tunnel(connection *c, mf_error *err)
{
    mf_side *job = &c->link.job, *server = &c->link.server;
    bool web = mf_is_web_port(c->tunnel.port);
    mf_buf_puts(&job->out, "HTTP/1.1 200 Connection established\r\n\r\n");
    for (;;) {
        int first = job->in.len ? job->in.data[0] : -1;
        if (first >= 20 && first <= 23) /* the types of TLS record */
            return serve_tls(c, err);
        int http = job->in.len ? mf_http_sniff(job->in.data, job->in.len) : -1;
        if (job->in.len && (web || http > 0))
            return serve_request(c, err);
        if (http == 0 || job->ended)
            return relay(c, (line_watch){0}, err);
        mf_link_pass(server, job); /* in some protocols the server speaks first */
        if (mf_link_step(&c->link, err) < 0) {
            c->answered = true;
            return -1;
        }
    }
}

/* Reads a head, and for a CONNECT the rest of the message too. 0 if the job sent none. */
static int read_head(connection *c, mf_error *err)
{
    mf_http *request = &c->request;
    mf_side *job = &c->link.job;
    mf_http_begin(request, HTTP_REQUEST);
    while (request->stage == MF_HTTP_HEAD) {
        /* The last answer goes out first, which leaves room for the next. */
        if (job->in.len && !job->out.len) {
            if (feed(request, job, &c->link.server, err) < 0)
                return -1;
        } else if ((job->ended && !job->out.len) || mf_link_step(&c->link, NULL) < 0) {
            return 0;
        }
    }
    bool connect = request->parser.method == HTTP_CONNECT;
    return connect && feed(request, job, &c->link.server, err) < 0 ? -1 : 1;
}

static void begin_attempt(connection *c, const mf_target *target)
{
    if (c->attempt.started_us)
        return; /* the first request in a tunnel is part of the CONNECT */
    c->attempt = (mf_attempt){.started_us = mf_now_us(), .port = target->port};
    memcpy(c->attempt.host, target->host, sizeof c->attempt.host);
}

static int serve_request(connection *c, mf_error *err)
{
    const mf_target *tunnel = c->tunnel.port ? &c->tunnel : NULL;
    mf_target target;
    int got = read_head(c, err);
    if (got == 0)
        return 0;
    if (got < 0 || mf_http_destination(&target, &c->request, tunnel, err) < 0) {
        begin_attempt(c, &c->tunnel);
        write_error(&c->link.job.out, HTTP_STATUS_BAD_REQUEST, err->message);
        c->answered = true;
        return -1;
    }
    begin_attempt(c, &target);
    if (c->request.parser.method != HTTP_CONNECT)
        return serve_plain(c, &target, err);
    c->tunnel = target;
    return reach(c, &target, err) < 0 ? -1 : serve_tunnel(c, err);
}

static void note_failure(connection *c, const mf_error *err)
{
    mf_attempt *attempt = &c->attempt;
    c->reusable = false;
    if (err->code == MAYFLY_ECANCELLED)
        return;
    attempt->refused = err->code == MAYFLY_EINVALID;
    snprintf(attempt->reason, sizeof attempt->reason, "%.599s", err->message);
    if (!c->answered)
        write_error(&c->link.job.out,
                    attempt->refused ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY,
                    attempt->reason);
}

static void serve_attempt(connection *c)
{
    mf_error err = {0};
    c->attempt.started_us = c->link.sent = c->link.received = 0;
    c->answered = c->reusable = false;
    if (serve_request(c, &err) < 0)
        note_failure(c, &err);
    mf_link_hang_up(&c->link);
    c->attempt.sent = c->link.sent;
    c->attempt.received = c->link.received;
    if (c->attempt.started_us)
        mf_attempts_add(&c->proxy->attempts, &c->attempt);
}

void mf_connection_serve(mf_proxy *proxy, int fd)
{
    connection c = {.proxy = proxy};
    if (mf_link_open(&c.link, fd, &proxy->budget) == 0 && mf_http_init(&c.request) == 0 &&
        mf_http_init(&c.response) == 0) {
        do
            serve_attempt(&c);
        while (c.reusable);
        mf_link_finish(&c.link);
    }
    mf_link_close(&c.link);
    mf_http_free(&c.request);
    mf_http_free(&c.response);
}

void mf_connection_refuse(mf_proxy *proxy, int fd, const char *reason)
{
    mf_attempt attempt = {.started_us = mf_now_us(), .refused = true};
    snprintf(attempt.reason, sizeof attempt.reason, "%s", reason);
    mf_attempts_add(&proxy->attempts, &attempt);

    mf_auto_buf mf_buf page = MF_BUF(MF_LINK_READ);
    write_error(&page, HTTP_STATUS_FORBIDDEN, reason);
    send(fd, page.data, page.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(fd);
}
