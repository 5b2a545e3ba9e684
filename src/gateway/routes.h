/* What the HTTP server answers at each path. */
#pragma once

#include "gateway/mcp.h"

typedef struct {
    mf_gate *gate;
    mf_mcp *mcp;
    mf_client *client;
} mf_service;

typedef struct {
    const mf_service *service;
    struct MHD_Connection *connection;
    mf_caller caller;
    mf_buf body;
    const mf_cancel *hangup; /* raised when the client has gone */

    /* The response: JSON if there is any, or else the text. */
    unsigned status;
    json_object *json;
    mf_buf text;
    const char *header; /* one more, or NULL */
    mf_buf header_value;
} mf_request;

typedef struct {
    const char *path;
    bool is_call; /* a POST that can run something, and so is audited; otherwise a GET */
    bool is_public;
    void (*answer)(mf_request *request);
} mf_route;

const mf_route *mf_route_find(const char *path);
const char *mf_request_header(const mf_request *request, const char *name);
/* Answers with {"error": message}. */
void mf_request_fail(mf_request *request, unsigned status, const char *message);
/* Adds the WWW-Authenticate header of a 401. */
void mf_request_challenge(mf_request *request);
