#include "gateway/http.h"

#include "base/codec.h"
#include "base/io.h"
#include "gateway/address.h"
#include "gateway/parse.h"
#include "gateway/routes.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>

#define MAX_BODIES (512 * MF_MIB) /* of all requests together */
#define SILENT_SECONDS 30
#define FLUSH_MS 10000
#define TOO_LARGE 413

struct mf_http {
    mf_service service;
    mf_http_options options;
    struct MHD_Daemon *daemon;
    mf_buf cert, key;
    atomic_bool stopping;
    atomic_size_t body_bytes;
    atomic_size_t answering; /* in a route */
    atomic_size_t unsent;    /* in a route, or with a response on its way */
};

/* One request. It has been refused, and its body is being skipped, once request.status is set. */
typedef struct {
    mf_request request;
    const mf_route *route;
    mf_address peer;
    mf_buf credentials;
    size_t received, reserved;
    bool unsent;
} visit;

static void refuse(visit *self, unsigned status, mf_decision decision, const char *message)
{
    mf_request *request = &self->request;
    mf_buf_free(&request->body);
    mf_request_fail(request, status, message);
    if (self->route && self->route->is_call)
        mf_gate_refuse(request->service->gate, &request->caller, self->route->path, decision,
                       message);
}

static void refuse_size(visit *self)
{
    mf_error why;
    mf_error_set(&why, MAYFLY_EINVALID, "a request may be at most %s",
                 mf_format_size(MF_MAX_REQUEST).text);
    refuse(self, TOO_LARGE, MF_MALFORMED, why.message);
}

/* Basic is for clients that take only a URL: http://user:TOKEN@host. */
static const char *find_token(visit *self)
{
    const char *header = mf_request_header(&self->request, MHD_HTTP_HEADER_AUTHORIZATION);
    const char *value = header ? strchr(header, ' ') : NULL;
    if (!value)
        return NULL;
    value += strspn(value, " ");
    if (strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
        return value;
    if (strncasecmp(header, "Basic ", strlen("Basic ")) != 0 ||
        mf_base64_decode(&self->credentials, value, strlen(value)) < 0)
        return NULL;
    const char *colon = strchr(mf_buf_text(&self->credentials), ':');
    return colon ? colon + 1 : NULL;
}

static void authenticate(visit *self)
{
    mf_request *request = &self->request;
    mf_error err;
    request->caller.token = find_token(self);
    mf_decision decision = mf_gate_identify(&request->caller, request->service->gate, &err);
    if (decision == MF_UNAUTHENTICATED) {
        refuse(self, MHD_HTTP_UNAUTHORIZED, decision, err.message);
        mf_request_challenge(request);
    } else if (decision != MF_ALLOWED) {
        refuse(self, MHD_HTTP_FORBIDDEN, decision, err.message);
    }
}

static void check_headers(const mf_http *http, visit *self, const char *method)
{
    mf_request *request = &self->request;
    const char *host = mf_request_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = mf_request_header(request, "Origin");
    if (!mf_host_allowed(host, http->options.names))
        refuse(self, MHD_HTTP_FORBIDDEN, MF_DENIED,
               "the Host header is not a name of this server; add it with --server-name");
    else if (origin && !mf_origin_allowed(origin, host, http->options.tls_cert != NULL))
        refuse(self, MHD_HTTP_FORBIDDEN, MF_DENIED,
               "requests from a web page's Origin are refused");
    else if (!self->route)
        mf_request_fail(request, MHD_HTTP_NOT_FOUND, "there is no such path");
    else if (!self->route->is_public)
        authenticate(self);
    if (request->status || !self->route)
        return;
    const char *wanted = self->route->is_call ? "POST" : "GET";
    if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, wanted) != 0) {
        mf_request_fail(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes another method");
        request->header = MHD_HTTP_HEADER_ALLOW;
        mf_buf_puts(&request->header_value, wanted);
    }
}

static enum MHD_Result send_response(mf_request *request)
{
    size_t len = request->text.len;
    const char *bytes =
        request->json ? mf_json_text(request->json, &len) : mf_buf_text(&request->text);
    struct MHD_Response *response =
        bytes ? MHD_create_response_from_buffer(len, (void *)bytes, MHD_RESPMEM_MUST_COPY) : NULL;
    if (!response)
        return MHD_NO;
    if (len)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                request->json ? "application/json" : "text/plain; version=0.0.4");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (request->header)
        MHD_add_response_header(response, request->header, mf_buf_text(&request->header_value));
    enum MHD_Result queued = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    mf_json_release(&request->json);
    return queued;
}

static enum MHD_Result begin(mf_http *http, struct MHD_Connection *connection, const char *url,
                             const char *method, void **state)
{
    visit *self = *state = malloc(sizeof *self);
    if (!self)
        return MHD_NO;
    *self = (visit){
        .request = {.service = &http->service,
                    .connection = connection,
                    .caller.peer = self->peer.text,
                    .body = MF_BUF(MF_MAX_REQUEST),
                    .text = MF_BUF(MF_MIB),
                    .header_value = MF_BUF(4 * MF_KIB)},
        .route = mf_route_find(url),
        .peer = mf_address_text(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr),
        .credentials = MF_BUF(64 * MF_KIB)};
    check_headers(http, self, method);

    /* Otherwise a refusal waits for the body: closing on unread data could lose the response. */
    const char *length = mf_request_header(&self->request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (!length || strtoull(length, NULL, 10) <= MF_MAX_REQUEST)
        return MHD_YES;
    if (!self->request.status)
        refuse_size(self);
    return send_response(&self->request);
}

static void unreserve(mf_http *http, visit *self)
{
    http->body_bytes -= self->reserved;
    self->reserved = 0;
}

/* Counts memory toward that of all requests, or refuses this one. */
static bool reserve(mf_http *http, visit *self, size_t bytes)
{
    self->reserved += bytes;
    if (atomic_fetch_add(&http->body_bytes, bytes) + bytes <= MAX_BODIES)
        return true;
    unreserve(http, self);
    refuse(self, MHD_HTTP_GATEWAY_TIMEOUT, MF_DENIED, "the server is busy; try again");
    return false;
}

static enum MHD_Result take_body(mf_http *http, visit *self, const char *data, size_t len)
{
    self->received += len;
    if (self->request.status || !self->route->is_call)
        return self->received <= 2 * MF_MAX_REQUEST ? MHD_YES : MHD_NO;
    if (reserve(http, self, len) && mf_buf_add(&self->request.body, data, len) < 0) {
        unreserve(http, self);
        refuse_size(self);
    }
    return MHD_YES;
}

/* An epoll descriptor is readable when one of its events is ready, which is all a cancel needs. */
static int watch_for_hangup(struct MHD_Connection *connection)
{
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    mf_auto_close int watch = epoll_create1(EPOLL_CLOEXEC);
    if (watch < 0 ||
        epoll_ctl(watch, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLRDHUP}) < 0)
        return -1;
    return mf_steal_fd(&watch);
}

static void answer(mf_http *http, visit *self)
{
    MF_CLEANUP(mf_cancel_close) mf_cancel hangup = {watch_for_hangup(self->request.connection)};
    const mf_buf *body = &self->request.body;
    self->unsent = true;
    http->unsent++;
    http->answering++;
    self->request.hangup = &hangup;
    if (http->stopping)
        refuse(self, MHD_HTTP_GATEWAY_TIMEOUT, MF_DENIED, "the server is stopping");
    else if (hangup.fd < 0)
        refuse(self, MHD_HTTP_GATEWAY_TIMEOUT, MF_DENIED, "the server is out of descriptors");
    else if (reserve(http, self, mf_parse_overhead(body->data, body->len)))
        self->route->answer(&self->request);
    self->request.hangup = NULL;
    http->answering--;
}

/* Called with the headers, then with each piece of the body, then with none. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    (void)version;
    visit *self = *state;
    size_t len = *size;
    *size = 0;
    if (!self)
        return begin(context, connection, url, method, state);
    if (len)
        return take_body(context, self, data, len);
    if (!self->request.status)
        answer(context, self);
    return send_response(&self->request);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode how)
{
    (void)connection, (void)how;
    mf_http *http = context;
    mf_auto_free visit *self = mf_steal(state);
    if (!self)
        return;
    mf_caller_free(&self->request.caller);
    mf_buf_free(&self->request.body);
    mf_buf_free(&self->request.text);
    mf_buf_free(&self->request.header_value);
    mf_json_release(&self->request.json);
    mf_buf_wipe(&self->credentials);
    unreserve(http, self);
    http->unsent -= self->unsent;
}

static int start_daemon(mf_http *http, mf_error *err)
{
    const mf_http_options *options = &http->options;
    bool tls = options->tls_cert != NULL;
    if (tls && (mf_read_file(&http->cert, options->tls_cert, err) < 0 ||
                mf_read_file(&http->key, options->tls_key, err) < 0))
        return -1;
    /* A daemon that fails to start closes its socket. */
    int listener = fcntl(options->listener, F_DUPFD_CLOEXEC, 0);
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MF_MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, SILENT_SECONDS, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, MF_MIB, NULL},
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, http->cert.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, http->key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (tls ? MHD_USE_TLS : 0);
    if (listener >= 0)
        http->daemon =
            MHD_start_daemon(flags, 0, NULL, NULL, on_request, http, MHD_OPTION_NOTIFY_COMPLETED,
                             on_completed, http, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (http->daemon)
        return 0;
    return tls ? mf_invalid(err,
                            "cannot serve TLS: %s and %s must be a certificate and its unencrypted "
                            "key, in PEM",
                            options->tls_cert, options->tls_key)
               : mf_fail_errno(err, "cannot start the HTTP server");
}

static void release(mf_http *http)
{
    mf_mcp_close(http->service.mcp);
    mf_buf_free(&http->cert);
    mf_buf_wipe(&http->key);
    free(http);
}

int mf_http_start(mf_http **out, mf_gate *gate, mf_client *client, const mf_http_options *options,
                  mf_error *err)
{
    mf_http *http = calloc(1, sizeof *http);
    if (!http)
        return mf_no_memory(err);
    http->service = (mf_service){.gate = gate, .client = client};
    http->options = *options;
    http->cert = http->key = MF_BUF(MF_MIB);
    if (mf_mcp_open(&http->service.mcp, gate, err) < 0 || start_daemon(http, err) < 0) {
        release(http);
        return -1;
    }
    *out = http;
    return 0;
}

static void wait_for_zero(atomic_size_t *count, int64_t deadline_ms)
{
    while (*count && mf_now_ms() < deadline_ms)
        mf_wait(-1, 0, mf_now_ms() + 10, NULL, NULL);
}

void mf_http_stop(mf_http *http)
{
    http->stopping = true;
    mf_auto_close int listener = MHD_quiesce_daemon(http->daemon);
    shutdown(listener, SHUT_RDWR);
    wait_for_zero(&http->answering, MF_NEVER);
    wait_for_zero(&http->unsent, mf_now_ms() + FLUSH_MS);
    MHD_stop_daemon(http->daemon);
    release(http);
}
