/* One connection to an engine, over a socket, TCP, TLS or ssh, made when it is first needed. */
#pragma once

#include "base/clock.h"
#include "engine/endpoint.h"
#include "engine/tunnel.h"

#include <curl/curl.h>

typedef struct {
    const mf_endpoint *endpoint;
    CURL *easy;
    CURLM *multi; /* keeps the connection between transfers */
    mf_tunnel tunnel;
    int open_errno; /* why no socket could be made */
    char detail[CURL_ERROR_SIZE];
} mf_link;

mf_link *mf_link_new(const mf_endpoint *endpoint);
void mf_link_free(mf_link *link);
/* Forgets the last transfer's options and sets those that reach the endpoint. */
void mf_link_prepare(mf_link *link);
/* Call after each curl_multi_perform: a new connection may need its ssh. */
int mf_link_tend(mf_link *link, mf_error *err);
/* Says why a transfer ended with `code`, and what to do about it. Returns -1. */
int mf_link_explain(const mf_link *link, CURLcode code, mf_error *err);
