/*
 * A caller's messages, one to a line, each taken as MCP and as /run_code and sent through the real
 * gate. The sandbox is a stand-in, which checks that what reaches it is within the role.
 */
#include "fuzz.h"

#include "base/io.h"
#include "gateway/fusion.h"
#include "gateway/mcp.h"
#include "gateway/parse.h"

#include <fcntl.h>
#include <string.h>

static const char policy[] = "{\"version\": 1, \"roles\": {\"caller\": {\"tools\": [\"*\"],"
                             "\"runtimes\": [\"python\"], \"programs\": [\"cat\", \"ls\"], "
                             "\"paths\": [\"*.txt\", \"*.png\"],"
                             "\"hosts\": [\"*.example\"], \"sessions\": 1,"
                             "\"limits\": {\"timeout\": \"10s\", \"memory\": \"1g\"}}}}";

static mf_caller caller;

static void check_within_role(const mf_job *job)
{
    fuzz_check_job(job, &caller.grant->role->hosts);
    CHECK(job->limits.timeout_ms >= 0 && job->limits.timeout_ms <= 10000);
    CHECK(job->limits.memory >= 0 && job->limits.memory <= MF_GIB);
    CHECK(!job->secret_count && !job->pip.count);
    const char *program = job->argv.count ? job->argv.items[0] : "cat";
    CHECK(strcmp(program, "cat") == 0 || strcmp(program, "ls") == 0);
    for (size_t i = 0; i < job->input_count; i++)
        CHECK(mf_paths_match(&caller.grant->role->paths, job->inputs[i].path));
}

/* The job prints its code, and leaves it in a file too. */
void STAND_IN(mf_client_run)(mf_result *out, mf_client *client, const mf_job *job)
{
    (void)client;
    check_within_role(job);
    const char *code = mf_buf_text(&job->code);
    *out = MF_RESULT;
    out->exit_code = 0;
    out->limits = job->limits;
    mf_file *file = MF_PUSH(out->files, out->file_count);
    CHECK(file);
    *file = (mf_file){strdup("a.txt"), (int64_t)job->code.len, 0644, {0}};
    CHECK(mf_buf_set(&file->data, code, job->code.len) == 0);
    CHECK(mf_buf_set(&out->streams[MF_STDOUT], code, job->code.len) == 0);
}

int STAND_IN(mf_session_start)(mf_session_id *out, mf_client *client, const mf_job *job)
{
    (void)client;
    check_within_role(job);
    *out = (mf_session_id){"0123456789abcdef0123456789abcdef"};
    return 0;
}

int STAND_IN(mf_session_stop)(void)
{
    return 0;
}

static mf_gate *open_gate(void)
{
    static const mf_job settings = {.input_fd = -1};
    static mf_client *client;
    if (!client) {
        mf_auto_close int file = creat("policy.json", 0600);
        CHECK(mf_write_all(file, policy, strlen(policy)) == 0);
        CHECK(mf_client_open(&client, &(mf_client_options){0}, NULL, NULL) == 0);
    }
    const mf_gate_options options = {.policy = "policy.json",
                                     .audit = "audit.jsonl",
                                     .role = "caller",
                                     .settings = &settings,
                                     .no_auth = true,
                                     .workers = 1,
                                     .idle_ms = MF_SESSION_IDLE_MS};
    mf_gate *gate = NULL;
    mf_error err;
    if (mf_gate_open(&gate, client, &options, &err) < 0)
        fuzz_fail(__FILE__, __LINE__, err.message);
    CHECK(mf_gate_identify(&caller, gate, NULL) == MF_ALLOWED);
    return gate;
}

static void as_run_code(mf_gate *gate, const char *text, size_t len)
{
    mf_auto_json json_object *request = NULL;
    mf_error err;
    if (mf_parse_request(&request, text, len, &err) < 0 || mf_json_get(request, "jsonrpc"))
        return;
    mf_auto_tool_call mf_tool_call call = mf_tool_call_new(&caller, "/run_code", NULL);
    call.tool = MF_EXECUTE_CODE;
    mf_fusion_read(&call, request, fuzz_runtimes());
    mf_gate_call(gate, &call);
    if (!mf_tool_call_refused(&call))
        fuzz_check_json(mf_fusion_reply(&call, mf_json_get(request, "fetch_files")));
}

void fuzz(const char *text, size_t len)
{
    mf_gate *gate = open_gate();
    mf_mcp *mcp = NULL;
    CHECK(mf_mcp_open(&mcp, gate, NULL) == 0);
    const char *version = NULL;
    for (size_t at = 0, count = 0; at < len; at += count + 1) {
        count = strcspn(text + at, "\n");
        mf_exchange exchange = {.caller = &caller, .channel = "", .version = version};
        mf_mcp_receive(mcp, &exchange, text + at, count);
        fuzz_check_json(mf_mcp_answer(mcp, &exchange));
        version = exchange.agreed ? exchange.agreed : version;
        as_run_code(gate, text + at, count);
    }
    mf_mcp_close(mcp);
    mf_gate_close(gate);
    CHECK(unlink("audit.jsonl") == 0);
}
