/*
 * One HTTP/1 message on its way through the proxy. It is parsed and written out anew with framing
 * of our own, so the other end cannot read it as two. Works on bytes alone.
 */
#pragma once

#include "egress/rules.h"

#include <http_parser.h>
#include <sys/types.h>

#define MF_HTTP_MAX_HEAD ((size_t)32 * 1024) /* for the target, and for the fields */

typedef enum {
    MF_HTTP_HEAD,
    MF_HTTP_BODY,
    MF_HTTP_DONE,
} mf_http_stage;

typedef struct {
    http_parser parser; /* has the method or the status */
    mf_http_stage stage;
    mf_buf start;  /* the request's target, or the response's reason */
    mf_buf fields; /* those to pass on */
    mf_buf host;   /* the Host field's value */
    bool has_host, chunked, sized, websocket;
    bool keep_alive; /* a request asks for it; a response's end can be told without a close */
    bool bodiless;   /* set it for the answer to HEAD */
    uint64_t length;

    size_t field_start;
    bool in_value;
    const char *problem;
    mf_buf *body;
} mf_http;

/* Free it even after a failure. Freeing wipes it: fields carry credentials. */
int mf_http_init(mf_http *message);
void mf_http_free(mf_http *message);
/* Starts a new message. */
void mf_http_begin(mf_http *message, enum http_parser_type type);
/*
 * Takes bytes until the stage changes, appends the body among them to `body`, and returns how many
 * it took. No bytes is the end of the stream.
 */
ssize_t mf_http_feed(mf_http *message, mf_buf *body, const char *data, size_t len, mf_error *err);
/* Whether a stream that starts so is a request: 1, 0, or -1 if it is too early to tell. */
int mf_http_sniff(const char *data, size_t len);

/* Where a request goes. `tunnel` is the target of the CONNECT that it came through, or NULL. */
int mf_http_destination(mf_target *out, const mf_http *request, const mf_target *tunnel,
                        mf_error *err);
/* Each appends the head. A request, whose destination must be valid, asks the server to close. */
int mf_http_write_request(mf_buf *out, const mf_http *request);
int mf_http_write_response(mf_buf *out, const mf_http *response, bool keep_alive);
