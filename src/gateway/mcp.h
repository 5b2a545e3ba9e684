/*
 * The Model Context Protocol on bytes, for any transport: revision 2026-07-28 ("modern"), and those
 * that begin with `initialize` ("legacy"). Safe across threads.
 */
#pragma once

#include "gateway/gate.h"

#include <sys/queue.h>

typedef struct mf_mcp mf_mcp;

/* One message and its answer. The transport zeroes it and sets the first group. */
typedef struct mf_exchange {
    const mf_caller *caller;
    const char *channel; /* among whose ids a cancellation is looked up; NULL for nobody's */
    const char *version; /* the header's, or the last handshake's; may be NULL */
    bool over_http;
    const char *method_header, *name_header;
    const mf_cancel *hangup; /* over HTTP, raised when the client has gone */

    const char *agreed; /* set by `initialize`: the version, which lives for ever */
    int http_status;

    json_object *message;
    mf_error unreadable;
    mf_cancel cancel;
    bool pending, withdrawn;
    LIST_ENTRY(mf_exchange) link;
} mf_exchange;

int mf_mcp_open(mf_mcp **out, mf_gate *gate, mf_error *err);
void mf_mcp_close(mf_mcp *mcp);

/* Takes in a message without blocking, and says whether answering it may block. */
bool mf_mcp_receive(mf_mcp *mcp, mf_exchange *exchange, const char *text, size_t len);
/* Must follow once, on any thread. Returns the reply, or NULL if there is to be none. */
json_object *mf_mcp_answer(mf_mcp *mcp, mf_exchange *exchange);
/* Cancels the calls that are running. They are still answered. */
void mf_mcp_cancel_all(mf_mcp *mcp);

/* JSON-RPC's error reply. The id may be NULL. */
json_object *mf_mcp_error(json_object *id, int code, const char *format, ...) MF_PRINTF(3, 4);

enum {
    MF_RPC_PARSE_ERROR = -32700,
    MF_RPC_INVALID_REQUEST = -32600,
    MF_RPC_UNKNOWN_METHOD = -32601,
    MF_RPC_INVALID_PARAMS = -32602,
    MF_RPC_HEADER_MISMATCH = -32020,
    MF_RPC_UNSUPPORTED_VERSION = -32022,
};
