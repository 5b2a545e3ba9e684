/* HTTP requests to an engine. For src/engine only. */
#pragma once

#include "engine/engine.h"
#include "engine/lines.h"
#include "engine/link.h"

#include <pthread.h>
#include <stdatomic.h>

#define MF_PATH_MAX ((size_t)512 * 1024)

struct mf_engine {
    mf_endpoint endpoint;
    char prefix[16];     /* "/v1.44" */
    int64_t patience_ms; /* how long a ping may take */
    atomic_bool silent;  /* the last ping got no answer, and nothing has come since */
    pthread_mutex_t lock;
    mf_link *idle[16];
    size_t idle_count;
    json_object *info;
};

typedef struct {
    const char *method;
    const char *path;  /* with its query, without the version */
    json_object *body; /* or NULL */
    const int *tar;    /* a seekable file to send as the body, or NULL */
    const char *header;
    const mf_cancel *cancel;
    bool lengthy; /* it may take any time, so long as the engine answers pings */

    /* For a streamed reply. */
    mf_line_handler *handler;
    void *context;
    const int64_t *quiet_ms; /* if set, this much silence ends the stream */

    mf_buf *headers; /* if set, takes the reply's */
    long status;     /* the reply's, or 0 if none came */
} mf_request;

/* Fails unless the status is 2xx or 304. `reply` takes the JSON body, and may be NULL. */
int mf_request_send(json_object **reply, mf_engine *engine, mf_request *request, mf_error *err);
/* GET of a JSON value that must have this type. */
int mf_request_get(json_object **reply, mf_engine *engine, const mf_buf *path, json_type type,
                   mf_error *err);
/* Connects a link of the caller's own, to be used with curl_easy_send and curl_easy_recv. */
int mf_request_connect(mf_link *link, mf_engine *engine, const mf_cancel *cancel, mf_error *err);
/* Waits for the engine to make `fd` ready, by the same rules as a request. */
int mf_request_wait(mf_engine *engine, int fd, short events, const mf_cancel *cancel,
                    mf_error *err);
/* Fails with the engine's own words: a JSON message or plain text. */
int mf_request_refused(long status, const char *body, size_t len, mf_error *err);

/* Appends "/KIND/REFERENCE" and `rest`. Fails if the reference could name some other path. */
int mf_path_of(mf_buf *path, const char *kind, const char *reference, const char *rest,
               mf_error *err);
/* Appends a query parameter, escaped. */
void mf_path_query(mf_buf *path, const char *name, const char *value);
/* Appends filters={"NAME":["VALUE"]}. */
void mf_path_filter(mf_buf *path, const char *name, const char *value);
