/*
 * No fixed deadline suits both a loaded engine and a frozen one. So a request that hears nothing
 * for a while pings the engine on another connection, and goes on waiting if that is answered.
 * Silence is counted in polls that ran out, not by the clock, so that a client that was itself
 * suspended blames nobody when it wakes.
 */
#include "engine/request.h"

#include "base/limits.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define TICK_MS 250
#define REPLY_MAX (256 * MF_MIB)
/* In units of the engine's patience: ten minutes by default. */
#define REQUEST_LIMIT 20

typedef struct {
    mf_engine *engine;
    const mf_cancel *cancel;
    bool is_ping, lengthy;
    int64_t silent_ms, pinged_ms;
} vigil;

typedef struct {
    mf_request *request;
    mf_link *link;
    vigil vigil;
    mf_buf body; /* or, of a stream, the unfinished line */
    off_t sent;
    int outcome; /* from a callback: 1 to stop, -1 after filling in err */
    mf_error *err;
} transfer;

static int frozen(const mf_engine *engine, int64_t ms, mf_error *err)
{
    return mf_fail(err, MAYFLY_EENGINE,
                   "the Docker engine at %s has not answered for %s; restart it, or raise "
                   "MAYFLY_ENGINE_TIMEOUT if it is only slow",
                   engine->endpoint.host, mf_format_duration(ms).text);
}

/* Counts one tick of silence, and fails once there is no more hope. */
static int keep_vigil(vigil *v, mf_error *err)
{
    mf_engine *engine = v->engine;
    /* What cleans up after a frozen engine should not wait for it all over again. */
    int64_t patience = engine->patience_ms / (engine->silent ? 10 : 1);
    v->silent_ms += TICK_MS;
    if (v->is_ping) {
        if (v->silent_ms < patience)
            return 0;
        engine->silent = true;
        return frozen(engine, engine->patience_ms, err);
    }
    if (!v->lengthy && v->silent_ms / REQUEST_LIMIT >= engine->patience_ms)
        return frozen(engine, v->silent_ms, err);
    if (v->silent_ms - v->pinged_ms < patience / 6)
        return 0;
    v->pinged_ms = v->silent_ms;
    mf_error problem;
    /* An engine that is shutting down takes no new connection, but may finish this request. */
    if (mf_engine_ping(engine, v->cancel, &problem) == 0 || !engine->silent)
        return 0;
    return mf_fail(err, problem.code, "%s", problem.message);
}

int mf_request_wait(mf_engine *engine, int fd, short events, const mf_cancel *cancel, mf_error *err)
{
    vigil v = {.engine = engine, .cancel = cancel};
    for (;;) {
        int ready = mf_wait(fd, events, mf_now_ms() + TICK_MS, cancel, err);
        if (ready != 0)
            return ready < 0 ? -1 : 0;
        if (keep_vigil(&v, err) < 0)
            return -1;
    }
}

static void heard(transfer *t)
{
    t->vigil.silent_ms = t->vigil.pinged_ms = 0;
    t->vigil.engine->silent = false;
}

static bool succeeded(long status)
{
    return status / 100 == 2 || status == 304;
}

static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    transfer *t = context;
    heard(t);
    curl_easy_getinfo(t->link->easy, CURLINFO_RESPONSE_CODE, &t->request->status);
    if (t->request->headers)
        mf_buf_add(t->request->headers, data, size * count);
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    transfer *t = context;
    mf_request *request = t->request;
    size_t len = size * count;
    heard(t);
    if (request->handler && succeeded(request->status))
        t->outcome = mf_lines_feed(&t->body, data, len, request->handler, request->context, t->err);
    else if (mf_buf_add(&t->body, data, len) < 0)
        t->outcome = mf_fail(t->err, MAYFLY_EENGINE, "the Docker engine's reply is too large");
    return t->outcome ? 0 : len;
}

static size_t on_upload(char *data, size_t size, size_t count, void *context)
{
    transfer *t = context;
    heard(t);
    ssize_t got = pread(*t->request->tar, data, size * count, t->sent);
    if (got < 0) {
        t->outcome = mf_fail_errno(t->err, "cannot read the build context");
        return CURL_READFUNC_ABORT;
    }
    t->sent += got;
    return (size_t)got;
}

/* libcurl starts again if a kept connection turns out to be dead. */
static int on_rewind(void *context, curl_off_t offset, int origin)
{
    transfer *t = context;
    t->sent = offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

/* Runs the link's transfer to its end, or until a callback or a quiet stream stops it. */
static int drive(transfer *t)
{
    CURLM *multi = t->link->multi;
    const int64_t *quiet_ms = t->request->quiet_ms;
    int64_t tick = mf_now_ms() + TICK_MS;
    CURLMcode problem = curl_multi_add_handle(multi, t->link->easy);
    for (int running = 1; !problem;) {
        problem = curl_multi_perform(multi, &running);
        if (mf_link_tend(t->link, t->err) < 0)
            return -1;
        if (problem || !running)
            break;
        if (mf_now_ms() >= tick) {
            if (quiet_ms && t->request->status && t->vigil.silent_ms >= *quiet_ms)
                return 0;
            if (keep_vigil(&t->vigil, t->err) < 0)
                return -1;
            tick = mf_now_ms() + TICK_MS;
        }
        struct curl_waitfd cancel = {mf_cancel_fd(t->vigil.cancel), CURL_WAIT_POLLIN, 0};
        problem = curl_multi_poll(multi, &cancel, cancel.fd >= 0, TICK_MS, NULL);
        if (cancel.revents)
            return mf_cancelled(t->err);
    }
    int left = 0;
    const CURLMsg *end = problem ? NULL : curl_multi_info_read(multi, &left);
    if (!end)
        return mf_fail(t->err, MAYFLY_ESYSTEM, "libcurl: %s", curl_multi_strerror(problem));
    if (t->outcome)
        return t->outcome < 0 ? -1 : 0;
    return end->data.result ? mf_link_explain(t->link, end->data.result, t->err) : 0;
}

int mf_request_connect(mf_link *link, mf_engine *engine, const mf_cancel *cancel, mf_error *err)
{
    mf_request none = {0};
    transfer t = {
        .request = &none, .link = link, .vigil = {.engine = engine, .cancel = cancel}, .err = err};
    mf_link_prepare(link);
    curl_easy_setopt(link->easy, CURLOPT_URL, engine->endpoint.origin);
    curl_easy_setopt(link->easy, CURLOPT_CONNECT_ONLY, 1L);
    /* This also caps each curl_easy_recv. */
    curl_easy_setopt(link->easy, CURLOPT_BUFFERSIZE, (long)(512 * MF_KIB));
    return drive(&t);
}

static mf_link *borrow(mf_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    mf_link *link = engine->idle_count ? engine->idle[--engine->idle_count] : NULL;
    pthread_mutex_unlock(&engine->lock);
    return link ? link : mf_link_new(&engine->endpoint);
}

static void give_back(mf_engine *engine, mf_link *link)
{
    curl_multi_remove_handle(link->multi, link->easy);
    /* The options point at the caller's stack. */
    curl_easy_reset(link->easy);
    pthread_mutex_lock(&engine->lock);
    if (engine->idle_count < MF_COUNT(engine->idle))
        engine->idle[engine->idle_count++] = mf_steal(&link);
    pthread_mutex_unlock(&engine->lock);
    mf_link_free(link);
}

static int set_body(transfer *t)
{
    CURL *easy = t->link->easy;
    const mf_request *request = t->request;
    if (request->tar) {
        struct stat status;
        if (fstat(*request->tar, &status) < 0)
            return mf_fail_errno(t->err, "cannot read the build context");
        curl_easy_setopt(easy, CURLOPT_POST, 1L);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)status.st_size);
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
        curl_easy_setopt(easy, CURLOPT_READDATA, t);
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
        curl_easy_setopt(easy, CURLOPT_SEEKDATA, t);
    } else if (strcmp(request->method, "POST") == 0) {
        const char *text = request->body ? mf_json_text(request->body, NULL) : "";
        if (!text)
            return mf_no_memory(t->err);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, text);
    }
    return 0;
}

static int exchange(transfer *t)
{
    const mf_request *request = t->request;
    const mf_engine *engine = t->vigil.engine;
    CURL *easy = t->link->easy;
    mf_auto_buf mf_buf url = MF_BUF(2 * MF_PATH_MAX);
    if (mf_buf_printf(&url, "%s%s%s", engine->endpoint.origin,
                      t->vigil.is_ping ? "" : engine->prefix, request->path) < 0)
        return mf_no_memory(t->err);
    struct curl_slist extra = {.data = (char *)request->header};
    struct curl_slist expect = {.data = "Expect:", .next = request->header ? &extra : NULL};
    struct curl_slist type = {.data = request->tar ? "Content-Type: application/x-tar"
                                                   : "Content-Type: application/json",
                              .next = &expect};
    mf_link_prepare(t->link);
    curl_easy_setopt(easy, CURLOPT_URL, url.data);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "mayfly/" MAYFLY_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &type);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, t);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, t);
    return set_body(t) < 0 ? -1 : drive(t);
}

int mf_request_refused(long status, const char *body, size_t len, mf_error *err)
{
    mf_auto_json json_object *reply = NULL;
    mf_json_parse(&reply, body, len, NULL);
    const char *message = mf_json_string(reply, "message");
    if (message) {
        body = message;
        len = strlen(message);
    }
    while (len > 0 && (body[len - 1] == '\n' || body[len - 1] == '\r'))
        len--;
    mf_auto_buf mf_buf words = MF_BUF(4 * sizeof err->message);
    mf_text_escape(&words, body, MF_MIN(len, sizeof err->message));
    if (!words.len)
        mf_buf_printf(&words, "HTTP status %ld", status);
    return mf_fail(err, status == 404 ? MAYFLY_ENOTFOUND : MAYFLY_EENGINE, "Docker: %s",
                   mf_buf_text(&words));
}

static int conclude(json_object **reply, transfer *t)
{
    const mf_request *request = t->request;
    if (!succeeded(request->status))
        return mf_request_refused(request->status, mf_buf_text(&t->body), t->body.len, t->err);
    if (request->handler && !t->outcome && !request->quiet_ms)
        return mf_lines_feed(&t->body, "\n", 1, request->handler, request->context, t->err) < 0 ? -1
                                                                                                : 0;
    if (reply && mf_json_parse(reply, mf_buf_text(&t->body), t->body.len, NULL) < 0)
        return mf_fail(t->err, MAYFLY_EENGINE, "the Docker engine's reply to %.*s is not JSON",
                       (int)strcspn(request->path, "?"), request->path);
    return 0;
}

int mf_request_send(json_object **reply, mf_engine *engine, mf_request *request, mf_error *err)
{
    if (reply)
        *reply = NULL;
    transfer t = {
        .request = request,
        .link = borrow(engine),
        .vigil = {.engine = engine,
                  .cancel = request->cancel,
                  .is_ping = strcmp(request->path, "/_ping") == 0,
                  .lengthy = request->lengthy},
        .body = MF_BUF(request->handler ? MF_LINE_MAX : (size_t)REPLY_MAX),
        .err = err,
    };
    if (!t.link)
        return mf_no_memory(err);
    int result = exchange(&t);
    give_back(engine, t.link);
    if (result == 0)
        result = conclude(reply, &t);
    mf_buf_free(&t.body);
    return result;
}

int mf_request_get(json_object **reply, mf_engine *engine, const mf_buf *path, json_type type,
                   mf_error *err)
{
    *reply = NULL;
    if (path->failed)
        return mf_no_memory(err);
    if (mf_request_send(reply, engine, &(mf_request){.method = "GET", .path = path->data}, err) < 0)
        return -1;
    if (json_object_is_type(*reply, type))
        return 0;
    mf_json_release(reply);
    return mf_fail(err, MAYFLY_EENGINE, "the Docker engine's reply to %.*s is not a JSON %s",
                   (int)strcspn(path->data, "?"), path->data, json_type_to_name(type));
}
