#include "gateway/routes.h"

#include "base/codec.h"
#include "base/text.h"
#include "gateway/fusion.h"
#include "gateway/parse.h"

#include <microhttpd.h>
#include <string.h>

#define RESOURCE_PATH "/.well-known/oauth-protected-resource"
#define UNPROCESSABLE 422

const char *mf_request_header(const mf_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static void respond(mf_request *request, unsigned status, json_object *json)
{
    request->status = status;
    request->json = json;
}

void mf_request_fail(mf_request *request, unsigned status, const char *message)
{
    respond(request, status, json_object_new_object());
    mf_json_set_string(request->json, "error", message);
}

static void answer_mcp(mf_request *request)
{
    mf_exchange exchange = {.caller = &request->caller,
                            .channel = mf_request_header(request, "Mcp-Session-Id"),
                            .version = mf_request_header(request, "MCP-Protocol-Version"),
                            .over_http = true,
                            .method_header = mf_request_header(request, "Mcp-Method"),
                            .name_header = mf_request_header(request, "Mcp-Name"),
                            .hangup = request->hangup};
    mf_mcp_receive(request->service->mcp, &exchange, mf_buf_text(&request->body),
                   request->body.len);
    mf_buf_free(&request->body);
    request->json = mf_mcp_answer(request->service->mcp, &exchange);
    request->status = (unsigned)exchange.http_status;
    /* No state hangs on this id. It keeps apart the request ids of one caller's clients. */
    char id[33];
    if (exchange.agreed && mf_random_hex(id, sizeof id, NULL) == 0) {
        request->header = "Mcp-Session-Id";
        mf_buf_puts(&request->header_value, id);
    }
}

static int parse_body(json_object **out, mf_request *request, mf_tool_call *call)
{
    mf_error err;
    int status = mf_parse_request(out, request->body.data, request->body.len, &err);
    if (status < 0)
        mf_tool_call_refuse(call, MF_MALFORMED, &err);
    mf_buf_free(&request->body);
    return status;
}

static unsigned status_of(const mf_tool_call *call)
{
    if (call->shed)
        return MHD_HTTP_GATEWAY_TIMEOUT;
    if (call->result.status == MAYFLY_SANDBOX_ERROR)
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    if (call->result.status != MAYFLY_INVALID && !mf_tool_call_refused(call))
        return MHD_HTTP_OK;
    if (call->result.error.code == MAYFLY_ENOTFOUND)
        return MHD_HTTP_NOT_FOUND;
    if (mf_tool_call_refused(call) && call->decision != MF_MALFORMED)
        return MHD_HTTP_FORBIDDEN;
    return MHD_HTTP_BAD_REQUEST;
}

static void answer_run(mf_request *request)
{
    mf_auto_tool_call mf_tool_call call =
        mf_tool_call_new(&request->caller, "/v1/run", request->hangup);
    json_object *job = NULL;
    if (parse_body(&job, request, &call) == 0) {
        call.tool = mf_json_length(mf_json_get(job, "argv")) ? MF_RUN_COMMAND : MF_EXECUTE_CODE;
        mf_tool_call_read_job(&call, job);
    }
    json_object_put(job);
    mf_gate_call(request->service->gate, &call);
    respond(request, status_of(&call), mf_result_to_json(&call.result));
}

static void answer_run_code(mf_request *request)
{
    mf_auto_tool_call mf_tool_call call =
        mf_tool_call_new(&request->caller, "/run_code", request->hangup);
    json_object *asked = NULL;
    call.tool = MF_EXECUTE_CODE;
    if (parse_body(&asked, request, &call) == 0)
        mf_fusion_read(&call, asked, mf_client_runtimes(request->service->client));
    mf_auto_json json_object *wanted = json_object_get(mf_json_get(asked, "fetch_files"));
    json_object_put(asked);
    mf_gate_call(request->service->gate, &call);

    /* SandboxFusion reports a failure of its own under 200. */
    unsigned status = status_of(&call);
    if (status == MHD_HTTP_OK || status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        respond(request, MHD_HTTP_OK, mf_fusion_reply(&call, wanted));
    else
        mf_request_fail(request, status == MHD_HTTP_BAD_REQUEST ? UNPROCESSABLE : status,
                        call.result.error.message);
}

static void answer_ping(mf_request *request)
{
    respond(request, MHD_HTTP_OK, json_object_new_string("pong"));
}

static void answer_health(mf_request *request)
{
    if (mf_engine_ping(mf_client_engine(request->service->client), request->hangup, NULL) < 0) {
        mf_request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the engine does not answer");
        return;
    }
    respond(request, MHD_HTTP_OK, json_object_new_object());
    mf_json_set_string(request->json, "status", "ok");
}

static void answer_metrics(mf_request *request)
{
    request->status = MHD_HTTP_OK;
    mf_gate_metrics(&request->text, request->service->gate);
}

static bool is_url(const char *text)
{
    return (mf_starts_with(text, "https://") || mf_starts_with(text, "http://")) &&
           !strpbrk(text, "\"\\\r\n");
}

/* MCP clients can get a token by OAuth only if both the issuer and this server have a URL. */
static const mf_jwt *oauth_of(const mf_request *request)
{
    const mf_jwt *jwt = mf_gate_jwt(request->service->gate);
    return jwt && is_url(jwt->issuer) && is_url(jwt->audience) ? jwt : NULL;
}

static void answer_resource(mf_request *request)
{
    const mf_jwt *jwt = oauth_of(request);
    if (!jwt) {
        mf_request_fail(request, MHD_HTTP_NOT_FOUND, "this server has no authorization server");
        return;
    }
    respond(request, MHD_HTTP_OK, json_object_new_object());
    mf_json_set_string(request->json, "resource", jwt->audience);
    mf_json_push(mf_json_set(request->json, "authorization_servers", json_object_new_array()),
                 json_object_new_string(jwt->issuer));
}

void mf_request_challenge(mf_request *request)
{
    const mf_jwt *jwt = oauth_of(request);
    request->header = MHD_HTTP_HEADER_WWW_AUTHENTICATE;
    mf_buf_puts(&request->header_value, "Bearer");
    if (!jwt)
        return;
    const char *host = strchr(jwt->audience, '/') + 2;
    int origin_len = (int)(host + strcspn(host, "/") - jwt->audience);
    mf_buf_printf(&request->header_value, " resource_metadata=\"%.*s" RESOURCE_PATH "\"",
                  origin_len, jwt->audience);
}

const mf_route *mf_route_find(const char *path)
{
    static const mf_route routes[] = {
        {"/run_code", .is_call = true, .answer = answer_run_code},
        {"/v1/run", .is_call = true, .answer = answer_run},
        {"/mcp", .is_call = true, .answer = answer_mcp},
        {"/metrics", .answer = answer_metrics},
        {"/v1/ping", .is_public = true, .answer = answer_ping},
        {"/healthz", .is_public = true, .answer = answer_health},
        {RESOURCE_PATH, .is_public = true, .answer = answer_resource},
        {RESOURCE_PATH "/mcp", .is_public = true, .answer = answer_resource},
    };
    for (size_t i = 0; i < MF_COUNT(routes); i++) {
        size_t len = strlen(routes[i].path);
        if (strncmp(path, routes[i].path, len) == 0 && !path[len + (path[len] == '/')])
            return &routes[i];
    }
    return NULL;
}
