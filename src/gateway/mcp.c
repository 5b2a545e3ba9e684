#include "gateway/mcp.h"

#include "base/codec.h"
#include "base/text.h"
#include "gateway/parse.h"
#include "gateway/rules.h"
#include "gateway/tools.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define META "io.modelcontextprotocol/"
#define MODERN "2026-07-28"
#define FIRST_STRUCTURED "2025-06-18"
#define MAX_BATCH 64
#define CACHE_MS 60000

/* Newest first. */
static const char *const legacy_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                              "2024-11-05"};

struct mf_mcp {
    mf_gate *gate;
    json_object *tools;
    pthread_mutex_t lock;
    LIST_HEAD(, mf_exchange) pending;
};

/* One request of an exchange. */
typedef struct {
    mf_mcp *mcp;
    mf_exchange *exchange;
    json_object *id, *params, *meta;
    const char *method;
    bool modern;
} request;

int mf_mcp_open(mf_mcp **out, mf_gate *gate, mf_error *err)
{
    mf_auto_free mf_mcp *mcp = malloc(sizeof *mcp);
    if (!mcp)
        return mf_no_memory(err);
    *mcp = (mf_mcp){.gate = gate, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (mf_tools_load(&mcp->tools, err) < 0)
        return -1;
    *out = mf_steal(&mcp);
    return 0;
}

void mf_mcp_close(mf_mcp *mcp)
{
    if (mcp)
        json_object_put(mcp->tools);
    free(mcp);
}

static bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static const char *find_legacy(const char *version)
{
    for (size_t i = 0; i < MF_COUNT(legacy_versions); i++)
        if (same(version, legacy_versions[i]))
            return legacy_versions[i];
    return NULL;
}

static json_object *envelope(json_object *id, const char *key, json_object *value)
{
    json_object *reply = json_object_new_object();
    mf_json_set_string(reply, "jsonrpc", "2.0");
    mf_json_set(reply, "id", json_object_get(id));
    mf_json_set(reply, key, value);
    return reply;
}

json_object *mf_mcp_error(json_object *id, int code, const char *format, ...)
{
    char message[sizeof(mf_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    json_object *error = json_object_new_object();
    mf_json_set_int(error, "code", code);
    mf_json_set_string(error, "message", message);
    return envelope(id, "error", error);
}

static json_object *server_info(void)
{
    json_object *info = json_object_new_object();
    mf_json_set_string(info, "name", "mayfly");
    mf_json_set_string(info, "version", MAYFLY_VERSION);
    return info;
}

static json_object *succeed(const request *req, json_object *result)
{
    if (req->modern) {
        json_object *meta = mf_json_get(result, "_meta");
        mf_json_set(meta ? meta : mf_json_set(result, "_meta", json_object_new_object()),
                    META "serverInfo", server_info());
        mf_json_set_string(result, "resultType", "complete");
    }
    return envelope(req->id, "result", result);
}

static json_object *supported_versions(void)
{
    json_object *list = json_object_new_array();
    mf_json_push(list, json_object_new_string(MODERN));
    for (size_t i = 0; i < MF_COUNT(legacy_versions); i++)
        mf_json_push(list, json_object_new_string(legacy_versions[i]));
    return list;
}

static json_object *introduction(void)
{
    json_object *result = json_object_new_object();
    mf_json_set(mf_json_set(result, "capabilities", json_object_new_object()), "tools",
                json_object_new_object());
    mf_json_set_string(result, "instructions",
                       "Runs code in isolated, throwaway containers. Nothing is kept between calls "
                       "unless they name a session. The user's own files are out of reach.");
    return result;
}

static json_object *cacheable(json_object *result)
{
    mf_json_set_int(result, "ttlMs", CACHE_MS);
    mf_json_set_string(result, "cacheScope", "private");
    return result;
}

static json_object *initialize(const request *req)
{
    const char *known = find_legacy(mf_json_string(req->params, "protocolVersion"));
    req->exchange->agreed = known ? known : legacy_versions[0];
    json_object *result = introduction();
    mf_json_set_string(result, "protocolVersion", req->exchange->agreed);
    mf_json_set(result, "serverInfo", server_info());
    return succeed(req, result);
}

static json_object *discover(const request *req)
{
    json_object *result = cacheable(introduction());
    mf_json_set(result, "supportedVersions", supported_versions());
    return succeed(req, result);
}

static json_object *list_tools(const request *req)
{
    if (mf_json_get(req->params, "cursor"))
        return mf_mcp_error(req->id, MF_RPC_INVALID_PARAMS, "there is no such cursor");
    json_object *result = json_object_new_object();
    mf_json_set(result, "tools",
                mf_tools_list(req->mcp->tools, req->exchange->caller->grant,
                              mf_gate_settings(req->mcp->gate)->idle_ms));
    return succeed(req, req->modern ? cacheable(result) : result);
}

static const mf_cancel *cancel_of(const request *req)
{
    const mf_exchange *exchange = req->exchange;
    if (req->modern && exchange->over_http)
        return exchange->hangup;
    return exchange->pending ? &exchange->cancel : NULL;
}

static const char *route_of(const mf_exchange *exchange)
{
    return exchange->over_http ? "/mcp" : "stdio";
}

/* The message may have held a call, so it is audited as a refused one. Returns the reply. */
static json_object *turn_away(mf_mcp *mcp, mf_exchange *exchange, json_object *reply)
{
    const char *why = mf_json_string(mf_json_get(reply, "error"), "message");
    exchange->http_status = 400;
    mf_gate_refuse(mcp->gate, exchange->caller, route_of(exchange), MF_MALFORMED, why ? why : "");
    return reply;
}

static json_object *call_tool(const request *req)
{
    const mf_exchange *exchange = req->exchange;
    json_object *arguments = mf_json_get(req->params, "arguments");
    const char *name = "";
    mf_error err;
    mf_auto_tool_call mf_tool_call call =
        mf_tool_call_new(exchange->caller, route_of(exchange), cancel_of(req));
    if (mf_json_want_string(&name, mf_json_get(req->params, "name"), "name", NULL) == 0)
        call.tool = mf_tool_find(name);
    if (call.tool == MF_TOOL_COUNT) {
        call.unknown_tool = name;
        mf_error_set(&err, MAYFLY_EINVALID, "there is no such tool");
        mf_tool_call_refuse(&call, MF_MALFORMED, &err);
    } else {
        mf_rules_check_tools(&call);
        mf_tools_read(&call, req->mcp->tools, arguments);
    }
    mf_gate_call(req->mcp->gate, &call);

    if (!(exchange->caller->grant->role->tools & MF_TOOL(call.tool)))
        return mf_mcp_error(req->id, MF_RPC_INVALID_PARAMS, "Unknown tool: %.128s", name);
    json_object *result = mf_tools_reply(&call, arguments);
    if (!req->modern && exchange->version && strcmp(exchange->version, FIRST_STRUCTURED) < 0)
        json_object_object_del(result, "structuredContent");
    return succeed(req, result);
}

static json_object *dispatch(const request *req)
{
    if (same(req->method, "tools/call"))
        return call_tool(req);
    if (same(req->method, "tools/list"))
        return list_tools(req);
    if (same(req->method, "server/discover"))
        return discover(req);
    if (same(req->method, "initialize"))
        return initialize(req);
    if (same(req->method, "ping") && !req->modern)
        return succeed(req, json_object_new_object());
    /* To a legacy client, 404 means that its session is lost. */
    if (req->modern)
        req->exchange->http_status = 404;
    return mf_mcp_error(req->id, MF_RPC_UNKNOWN_METHOD, "there is no method %.100s", req->method);
}

static bool name_matches(const char *header, const char *name)
{
    static const char start[] = "=?base64?";
    static const char end[] = "?=";
    size_t wrapping = strlen(start) + strlen(end);
    if (!header || strlen(header) < wrapping || !mf_starts_with(header, start) ||
        !mf_ends_with(header, end))
        return same(header, name);
    mf_auto_buf mf_buf decoded = MF_BUF(MF_MIB);
    return mf_base64_decode(&decoded, header + strlen(start), strlen(header) - wrapping) == 0 &&
           same(mf_buf_text(&decoded), name) && decoded.len == strlen(name);
}

/*
 * Proxies route and filter by these headers, so they must tell the truth about the body. A legacy
 * client may leave them out.
 */
static const char *wrong_header(const request *req, const char *version)
{
    const mf_exchange *exchange = req->exchange;
    bool required = version != NULL;
    if (required && !same(exchange->version, version))
        return "MCP-Protocol-Version";
    if ((required || exchange->method_header) && !same(exchange->method_header, req->method))
        return "Mcp-Method";
    if ((required || exchange->name_header) && same(req->method, "tools/call") &&
        !name_matches(exchange->name_header, mf_json_string(req->params, "name")))
        return "Mcp-Name";
    return NULL;
}

static json_object *unsupported(const request *req, const char *version)
{
    json_object *reply =
        mf_mcp_error(req->id, MF_RPC_UNSUPPORTED_VERSION, "Unsupported protocol version");
    json_object *data = mf_json_set(mf_json_get(reply, "error"), "data", json_object_new_object());
    mf_json_set(data, "supported", supported_versions());
    mf_json_set_string(data, "requested", version);
    return reply;
}

/* Returns the error reply if there is something wrong with its version or headers. */
static json_object *check_era(const request *req)
{
    const mf_exchange *exchange = req->exchange;
    const char *version = req->modern ? mf_json_string(req->meta, META "protocolVersion") : NULL;
    const char *header = exchange->over_http ? wrong_header(req, version) : NULL;
    if (header)
        return mf_mcp_error(req->id, MF_RPC_HEADER_MISMATCH,
                            "the header %s is missing or differs from the body", header);
    if (!req->modern)
        return exchange->version && !find_legacy(exchange->version) &&
                       !same(req->method, "initialize")
                   ? unsupported(req, exchange->version)
                   : NULL;
    if (version && !same(version, MODERN))
        return unsupported(req, version);
    if (!version ||
        !json_object_is_type(mf_json_get(req->meta, META "clientCapabilities"), json_type_object))
        return mf_mcp_error(req->id, MF_RPC_INVALID_PARAMS,
                            "params._meta must hold " META "protocolVersion and " META
                            "clientCapabilities");
    return NULL;
}

static bool is_id(json_object *value)
{
    return json_object_is_type(value, json_type_string) ||
           json_object_is_type(value, json_type_int);
}

static void withdraw(mf_mcp *mcp, const mf_exchange *from, json_object *id)
{
    mf_exchange *other = NULL;
    pthread_mutex_lock(&mcp->lock);
    for (other = LIST_FIRST(&mcp->pending); other; other = LIST_NEXT(other, link)) {
        if (same(other->channel, from->channel) &&
            same(other->caller->subject, from->caller->subject) && is_id(id) &&
            json_object_equal(mf_json_get(other->message, "id"), id)) {
            other->withdrawn = true;
            mf_cancel_raise(&other->cancel);
        }
    }
    pthread_mutex_unlock(&mcp->lock);
}

static json_object *answer_one(mf_mcp *mcp, mf_exchange *exchange, json_object *message)
{
    request req = {.mcp = mcp, .exchange = exchange, .params = mf_json_get(message, "params")};
    req.meta = mf_json_get(req.params, "_meta");
    bool has_id = json_object_object_get_ex(message, "id", &req.id);
    bool is_response = !mf_json_get(message, "method") &&
                       (mf_json_get(message, "result") || mf_json_get(message, "error"));
    if (is_response)
        return NULL;
    if (!same(mf_json_string(message, "jsonrpc"), "2.0") || (has_id && !is_id(req.id)) ||
        mf_json_want_string(&req.method, mf_json_get(message, "method"), "", NULL) < 0)
        return turn_away(
            mcp, exchange,
            mf_mcp_error(is_id(req.id) ? req.id : NULL, MF_RPC_INVALID_REQUEST,
                         "not a JSON-RPC 2.0 request with a string or an integer as its id"));
    if (!has_id) {
        if (same(req.method, "notifications/cancelled"))
            withdraw(mcp, exchange, mf_json_get(req.params, "requestId"));
        return NULL;
    }
    req.modern = !same(req.method, "initialize") &&
                 (mf_json_get(req.meta, META "protocolVersion") ||
                  same(exchange->version, MODERN) || same(req.method, "server/discover"));
    json_object *refusal = check_era(&req);
    return refusal ? turn_away(mcp, exchange, refusal) : dispatch(&req);
}

/* Revision 2025-03-26 has batches. */
static json_object *answer_batch(mf_mcp *mcp, mf_exchange *exchange)
{
    if (mf_json_length(exchange->message) > MAX_BATCH || same(exchange->version, MODERN))
        return turn_away(mcp, exchange,
                         mf_mcp_error(NULL, MF_RPC_INVALID_REQUEST, "send one message at a time"));
    mf_auto_json json_object *replies = json_object_new_array();
    mf_json_each(exchange->message, message) {
        json_object *reply = answer_one(mcp, exchange, message);
        if (reply)
            mf_json_push(replies, reply);
    }
    exchange->http_status = 200;
    return mf_json_length(replies) ? mf_steal(&replies) : NULL;
}

bool mf_mcp_receive(mf_mcp *mcp, mf_exchange *exchange, const char *text, size_t len)
{
    if (mf_parse_request(&exchange->message, text, len, &exchange->unreadable) < 0)
        return false;
    if (!mf_json_length(exchange->message) &&
        !same(mf_json_string(exchange->message, "method"), "tools/call"))
        return false;
    if (exchange->channel && mf_cancel_init(&exchange->cancel, NULL) == 0) {
        pthread_mutex_lock(&mcp->lock);
        exchange->pending = true;
        LIST_INSERT_HEAD(&mcp->pending, exchange, link);
        pthread_mutex_unlock(&mcp->lock);
    }
    return true;
}

json_object *mf_mcp_answer(mf_mcp *mcp, mf_exchange *exchange)
{
    json_object *reply = NULL;
    exchange->http_status = 200;
    if (exchange->unreadable.code)
        reply =
            turn_away(mcp, exchange,
                      mf_mcp_error(NULL, MF_RPC_PARSE_ERROR, "%s", exchange->unreadable.message));
    else if (mf_json_length(exchange->message))
        reply = answer_batch(mcp, exchange);
    else
        reply = answer_one(mcp, exchange, exchange->message);

    if (exchange->pending) {
        pthread_mutex_lock(&mcp->lock);
        LIST_REMOVE(exchange, link);
        pthread_mutex_unlock(&mcp->lock);
        mf_cancel_close(&exchange->cancel);
    }
    mf_json_release(&exchange->message);
    if (exchange->withdrawn)
        mf_json_release(&reply);
    if (!reply)
        exchange->http_status = 202;
    return reply;
}

void mf_mcp_cancel_all(mf_mcp *mcp)
{
    pthread_mutex_lock(&mcp->lock);
    for (mf_exchange *each = LIST_FIRST(&mcp->pending); each; each = LIST_NEXT(each, link))
        mf_cancel_raise(&each->cancel);
    pthread_mutex_unlock(&mcp->lock);
}
