/* The HTTP server, on libmicrohttpd: a thread for each connection. */
#pragma once

#include "gateway/gate.h"

/* Well above MF_MAX_WAITING, so that overload is met with a 504 and not a closed connection. */
#define MF_MAX_CONNECTIONS 4096

typedef struct mf_http mf_http;

typedef struct {
    int listener;                   /* borrowed */
    const mf_strv *names;           /* for the Host header; borrowed */
    const char *tls_cert, *tls_key; /* paths: both or neither */
} mf_http_options;

int mf_http_start(mf_http **out, mf_gate *gate, mf_client *client, const mf_http_options *options,
                  mf_error *err);
/* Takes no more requests, and returns when those that it has taken are answered. */
void mf_http_stop(mf_http *http);
