/* libcurl cannot hand over an upgraded connection, so this one request is written by hand. */
#include "base/limits.h"
#include "base/text.h"
#include "engine/container.h"
#include "engine/demux.h"
#include "engine/request.h"

#include <string.h>

#define REPLY_MAX (64 * MF_KIB)

struct mf_attach {
    mf_link *link;
    curl_socket_t fd;
    mf_buf early; /* what came with the reply's header */
    mf_demux demux;
};

/* Both return the number of bytes, 0 if it would block, or -1 once the connection has ended. */
static ssize_t receive(mf_attach *attach, void *data, size_t size)
{
    size_t got = 0;
    CURLcode code = curl_easy_recv(attach->link->easy, data, size, &got);
    if (code == CURLE_AGAIN)
        return 0;
    return code == CURLE_OK && got > 0 ? (ssize_t)got : -1;
}

static ssize_t transmit(mf_attach *attach, const void *data, size_t len)
{
    size_t sent = 0;
    CURLcode code = len ? curl_easy_send(attach->link->easy, data, len, &sent) : CURLE_OK;
    return code == CURLE_OK || code == CURLE_AGAIN ? (ssize_t)sent : -1;
}

static int send_request(mf_attach *attach, mf_engine *engine, const mf_container_id *id,
                        const mf_cancel *cancel, mf_error *err)
{
    const char *authority = strstr(engine->endpoint.origin, "://") + 3;
    int authority_len = (int)strcspn(authority, "/");
    mf_auto_buf mf_buf text = MF_BUF(REPLY_MAX);
    mf_buf_printf(&text, "POST %s%s", authority + authority_len, engine->prefix);
    if (mf_path_of(&text, "containers", id->text, "/attach", err) < 0)
        return -1;
    if (mf_buf_printf(&text,
                      "?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\nHost: %.*s\r\n"
                      "Connection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n",
                      authority_len, authority) < 0)
        return mf_no_memory(err);
    while (text.len > 0) {
        ssize_t sent = transmit(attach, text.data, text.len);
        if (sent < 0)
            return mf_link_explain(attach->link, CURLE_SEND_ERROR, err);
        if (sent == 0 && mf_request_wait(engine, attach->fd, POLLOUT, cancel, err) < 0)
            return -1;
        mf_buf_drop(&text, (size_t)sent);
    }
    return 0;
}

/* Reads until `early` holds `mark`, and gives the length up to the end of that. */
static int read_until(size_t *len, mf_attach *attach, mf_engine *engine, const char *mark,
                      const mf_cancel *cancel, mf_error *err)
{
    mf_buf *early = &attach->early;
    for (;;) {
        const char *found = memmem(mf_buf_text(early), early->len, mark, strlen(mark));
        if (found) {
            *len = (size_t)(found - early->data) + strlen(mark);
            return 0;
        }
        char block[4096];
        ssize_t got = receive(attach, block, sizeof block);
        if (got < 0)
            return mf_link_explain(attach->link, CURLE_GOT_NOTHING, err);
        if (got == 0 && mf_request_wait(engine, attach->fd, POLLIN, cancel, err) < 0)
            return -1;
        if (mf_buf_add(early, block, (size_t)got) < 0)
            return mf_fail(err, MAYFLY_EENGINE, "the Docker engine's reply to attach is too large");
    }
}

static int read_reply(mf_attach *attach, mf_engine *engine, const mf_cancel *cancel, mf_error *err)
{
    mf_buf *early = &attach->early;
    size_t len = 0;
    if (read_until(&len, attach, engine, "\r\n\r\n", cancel, err) < 0)
        return -1;
    if (!mf_starts_with(early->data, "HTTP/1."))
        return mf_fail(err, MAYFLY_EENGINE, "the Docker engine's reply to attach is not HTTP");
    long status = strtol(early->data + strlen("HTTP/1.x"), NULL, 10);
    bool has_body = !strcasestr(early->data, "\nContent-Length: 0\r");
    mf_buf_drop(early, len);
    if (status == 101 || status == 200)
        return 0;
    /* The reason is one line, of JSON or of plain text. */
    if (!has_body || read_until(&len, attach, engine, "\n", cancel, NULL) < 0)
        len = early->len;
    return mf_request_refused(status, mf_buf_text(early), len, err);
}

static int hijack(mf_attach *attach, mf_engine *engine, const mf_container_id *id,
                  const mf_cancel *cancel, mf_error *err)
{
    attach->early = MF_BUF(REPLY_MAX);
    attach->link = mf_link_new(&engine->endpoint);
    if (!attach->link)
        return mf_no_memory(err);
    if (mf_request_connect(attach->link, engine, cancel, err) < 0)
        return -1;
    curl_easy_getinfo(attach->link->easy, CURLINFO_ACTIVESOCKET, &attach->fd);
    if (send_request(attach, engine, id, cancel, err) < 0)
        return -1;
    return read_reply(attach, engine, cancel, err);
}

int mf_attach_open(mf_attach **out, mf_engine *engine, const mf_container_id *id,
                   const mf_cancel *cancel, mf_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return mf_no_memory(err);
    if (hijack(*out, engine, id, cancel, err) == 0)
        return 0;
    mf_attach_close(mf_steal(out));
    return -1;
}

int mf_attach_fd(const mf_attach *attach)
{
    return attach->fd;
}

/* A failed exec comes after the engine has answered /start, so it shows only on this stream. */
static const char *fix_for(const char *reason)
{
    if (strstr(reason, "exec ") && strstr(reason, "operation not permitted"))
        return "; Docker from a snap starts nothing under no-new-privileges, so if this engine is "
               "one, install docker.io or docker-ce instead";
    return "";
}

static int ended(const mf_attach *attach, mf_error *err)
{
    const mf_demux *demux = &attach->demux;
    if (demux->malformed)
        return mf_fail(err, MAYFLY_EENGINE, "the Docker engine sent a malformed attach stream");
    size_t len = demux->errors_len;
    while (len > 0 && demux->errors[len - 1] == '\n')
        len--;
    mf_auto_buf mf_buf words = MF_BUF(4 * sizeof demux->errors);
    mf_text_escape(&words, demux->errors, len);
    const char *reason = mf_buf_text(&words);
    return mf_fail(err, MAYFLY_EENGINE, "the container's stream ended%s%s%s", len ? ": " : "",
                   reason, fix_for(reason));
}

static ssize_t take_early(mf_attach *attach, void *data, size_t size)
{
    size_t len = MF_MIN(size, attach->early.len);
    memcpy(data, attach->early.data, len);
    mf_buf_drop(&attach->early, len);
    return (ssize_t)len;
}

ssize_t mf_attach_read(mf_attach *attach, void *data, size_t size, mf_error *err)
{
    size_t len = 0;
    while (len == 0 && size > 0) {
        if (attach->demux.malformed)
            return ended(attach, err);
        ssize_t got =
            attach->early.len ? take_early(attach, data, size) : receive(attach, data, size);
        if (got <= 0)
            return got < 0 ? ended(attach, err) : 0;
        len = mf_demux_strip(&attach->demux, data, (size_t)got);
    }
    return (ssize_t)len;
}

ssize_t mf_attach_write(mf_attach *attach, const void *data, size_t len, mf_error *err)
{
    ssize_t sent = transmit(attach, data, len);
    return sent < 0 ? ended(attach, err) : sent;
}

void mf_attach_close(mf_attach *attach)
{
    if (!attach)
        return;
    mf_link_free(attach->link);
    mf_buf_free(&attach->early);
    free(attach);
}
