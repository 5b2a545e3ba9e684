#include "server.h"

#define META(version)                                                           \
    "\"_meta\": {\"io.modelcontextprotocol/protocolVersion\": \"" version "\"," \
    "\"io.modelcontextprotocol/clientCapabilities\": {}}"
#define MODERN META("2026-07-28")
#define MESSAGE(id, method, params) \
    "{\"jsonrpc\": \"2.0\", \"id\": " id ", \"method\": \"" method "\", \"params\": {" params "}}"
#define SLEEP \
    "\"name\": \"run_command\", \"arguments\": {\"command\": \"sleep 600\", \"timeout\": 600}"
#define CANCEL(id)                                                                 \
    "{\"jsonrpc\": \"2.0\", \"method\": \"notifications/cancelled\", \"params\": " \
    "{\"requestId\": " id "}}"
#define HEADERS(method) "MCP-Protocol-Version: 2026-07-28\nMcp-Method: " method

Test(mcp, the_official_client_works_over_standard_input)
{
    drive("mcp_client.py");
}

Test(mcp, the_official_client_works_over_http)
{
    serve_start("-j2");
    drive("mcp_client.py $URL/mcp");
    server_stop();
}

Test(mcp, speaks_both_eras_in_one_process)
{
    mcp_start("%s", "");
    json_object *found = rpc("server/discover", "{" MODERN "}");
    assert_at(found, "/result/supportedVersions/0", "2026-07-28");
    assert_at(found, "/result/resultType", "complete");
    assert_at(found, "/result/cacheScope", "private");
    assert_at(found, "/result/_meta/io.modelcontextprotocol~1serverInfo/name", "mayfly");
    assert_at(rpc("server/discover", "{}"), "/error/code", "-32602");
    assert_at(rpc("tools/list", "{" META("2099-01-01") "}"), "/error/code", "-32022");
    assert_at(rpc("tools/list", "{" MODERN "}"), "/result/ttlMs", "60000");
    assert_at(rpc("ping", "{" MODERN "}"), "/error/code", "-32601");

    assert_at(rpc("initialize", "{\"protocolVersion\": \"2026-07-28\"}"), "/result/protocolVersion",
              "2025-11-25");
    assert_at(rpc("initialize", "{\"protocolVersion\": \"2025-03-26\"}"), "/result/protocolVersion",
              "2025-03-26");
    assert_at(rpc("tools/list", "{\"_meta\": {\"progressToken\": 1}}"), "/result/resultType",
              "null");
    assert_at(rpc("tools/list", "{\"cursor\": \"x\"}"), "/error/code", "-32602");
    assert_at(tool("run_command", "{\"command\": \"true\"}"), "/structuredContent", "null");
    mcp_send("[" MESSAGE("\"a\"", "ping", "") ", " CANCEL("9") ", " MESSAGE("2", "ping", "") "]\r");
    cr_assert_str_eq(mf_json_text(mcp_receive(), NULL),
                     "[{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"result\":{}},"
                     "{\"jsonrpc\":\"2.0\",\"id\":2,\"result\":{}}]");
    server_wait();
}

Test(mcp, survives_bad_messages)
{
    mcp_start("%s", "");
    static const char *const cases[][2] = {{"{", "-32700"},
                                           {"\xff", "-32700"},
                                           {"[]", "-32600"},
                                           {"null", "-32600"},
                                           {MESSAGE("null", "ping", ""), "-32600"},
                                           {MESSAGE("1.5", "ping", ""), "-32600"},
                                           {MESSAGE("1", "tools/call", ""), "-32602"},
                                           {MESSAGE("1", "nothing", ""), "-32601"}};
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mcp_send("");
        mcp_send(cases[i][0]);
        assert_at(mcp_receive(), "/error/code", cases[i][1]);
    }
    assert_tool_error(tool("execute_code", "{}"), "code is required");
    assert_tool_error(tool("execute_code", "[]"), "must be a JSON object");
    assert_tool_error(tool("execute_code", "{\"code\": \"\", \"language\": \"cobol\"}"), "python");
    assert_tool_error(tool("execute_code", "{\"code\": \"\", \"pip\": [\"six\"]}"), "not granted");
    assert_tool_error(tool("run_command", "{\"command\": \" \"}"), "empty");

    unsigned seed = 6;
    for (int round = 0; round < 2000; round++) {
        char line[] = MESSAGE("7", "tools/call",
                              MODERN ", \"name\": \"read_file\", \"arguments\": "
                                     "{\"session\": \"s\", \"path\": \"a/b\", \"offset\": 1}");
        /* The id is spared, since a notification gets no reply. */
        char *rest = strstr(line, "\"method\"");
        rest[(size_t)rand_r(&seed) % strlen(rest)] = "{}[]\":,\\0 ./"[rand_r(&seed) % 12];
        mcp_send(line);
        json_object *reply = mcp_receive();
        cr_assert(mf_json_get(reply, "error") || strcmp(at(reply, "/result/isError"), "true") == 0);
    }
    server_wait();

    outcome huge = sh("(head -c 70000000 /dev/zero; echo; printf %s '" MESSAGE(
        "5", "ping", "") "') | mayfly mcp");
    assert_has(huge.out, "at most 64m\"}}\n{\"jsonrpc\":\"2.0\",\"id\":5,\"result\"");
}

Test(mcp, calls_run_side_by_side_and_a_cancelled_one_is_not_answered)
{
    mcp_start("-t 600 --audit audit.jsonl");
    mcp_send(MESSAGE("7", "tools/call", SLEEP));
    mcp_send(MESSAGE("\"7\"", "tools/call", SLEEP));
    cr_assert_str_eq(tool_text(tool("execute_code", "{\"code\": \"print(1)\"}")), "1\n");
    mcp_send(CANCEL("7"));
    await("grep -q cancelled audit.jsonl");
    assert_at(rpc("ping", "{}"), "/id", "1");
    cr_assert_str_eq(sh("grep -c cancelled audit.jsonl").out, "1\n");
    server_stop();
    json_object *last = mcp_receive();
    cr_assert(json_object_is_type(mf_json_get(last, "id"), json_type_string));
    assert_at(last, "/result/structuredContent/status", "cancelled");
    cr_assert_null(mcp_receive());
}

Test(mcp, the_end_of_input_leaves_no_container)
{
    mcp_start("-t 600 -m %ld", own_memory());
    start_session();
    mcp_send(MESSAGE("7", "tools/call", SLEEP));
    tool("execute_code", "{\"code\": \"\"}");
    cr_assert_geq(own_containers(), 2);
    server_wait();
    cr_assert_eq(own_containers(), 0);
}

Test(mcp, a_file_of_calls_is_answered_in_full)
{
    put("calls", MESSAGE("1", "tools/call",
                         "\"name\": \"run_command\", \"arguments\": {\"command\": \"sleep 6\"}"));
    assert_at(sh_json("mayfly mcp < calls"), "/result/structuredContent/status", "ok");
}

Test(mcp, long_output_keeps_its_head_and_tail)
{
    mcp_start("%s", "");
    json_object *result =
        tool("execute_code",
             "{\"code\": \"print('first' + '\\u20ac' * 999999 + 'last'); exit('oops')\"}");
    const char *text = tool_text(result);
    cr_assert_lt(strlen(text), 17000);
    assert_has(text, "first\u20ac");
    assert_has(text, "of 3000007 bytes cut here ...]\n\u20ac");
    assert_has(text, "\u20aclast\n[stderr]\noops\n[status: failed, exit code 1]");
    assert_lacks(text, "\ufffd");
    assert_has(at(result, "/structuredContent/stdout"), "truncated");
    assert_tool_error(tool("execute_code", "{\"code\": \"while 1: pass\", \"timeout\": 0.2}"),
                      "timed out after 200ms");
    server_wait();
}

Test(mcp, file_tools_stay_in_work)
{
    mcp_start("%s", "");
    const char *id = start_session();
#define IN_SESSION(name, rest) tool(name, "{\"session\": \"%s\", " rest "}", id)
    IN_SESSION(
        "execute_code",
        "\"code\": \"import os; os.symlink('/etc/passwd', 'link'); os.symlink('/tmp', 'dir');"
        "os.mkfifo('pipe'); open('/tmp/x', 'w').write('outside'); open('long', 'w').write('a' * "
        "32000 + 'b')\"");
    assert_tool_error(IN_SESSION("read_file", "\"path\": \"/etc/passwd\""), "under /work");
    assert_tool_error(IN_SESSION("read_file", "\"path\": \"../tmp/x\""), "under /work");
    assert_tool_error(IN_SESSION("list_files", "\"path\": \"/\""), "under /work");
    assert_tool_error(IN_SESSION("write_file", "\"path\": \"/tmp/x\", \"content\": \"\""),
                      "under /work");
    assert_tool_error(IN_SESSION("read_file", "\"path\": \"link\""), "link");
    assert_tool_error(IN_SESSION("read_file", "\"path\": \"dir/x\""), "link");
    assert_tool_error(IN_SESSION("read_file", "\"path\": \"pipe\""), "special");
    assert_tool_error(IN_SESSION("read_file", "\"path\": \"l*\""), "no regular file");
    IN_SESSION("write_file", "\"path\": \"dir/x\", \"content\": \"changed\"");
    cr_assert_str_eq(tool_text(IN_SESSION("run_command", "\"command\": \"cat /tmp/x\"")),
                     "outside");

    assert_has(tool_text(IN_SESSION("read_file", "\"path\": \"long\"")),
               "read on with offset 32000");
    cr_assert_str_eq(tool_text(IN_SESSION("read_file", "\"path\": \"long\", \"offset\": 32000")),
                     "b");
    IN_SESSION("write_file",
               "\"path\": \"d[1]/*\", \"content\": \"AP8=\", \"encoding\": \"base64\"");
    cr_assert_str_eq(tool_text(IN_SESSION("read_file", "\"path\": \"d[1]/*\"")),
                     "[binary, in base64]\nAP8=");
    cr_assert_str_eq(tool_text(IN_SESSION("list_files", "\"path\": \"d[1]/\"")),
                     "d[1]/*\t2 bytes\n");
    IN_SESSION("execute_code", "\"code\": \"os.makedirs('deep/' * 70)\"");
    const char *listed = tool_text(IN_SESSION("list_files", "\"path\": \".\""));
    assert_has(listed, "long\t32001 bytes\n[a limit on output files was reached at deep/");
    server_wait();
}

Test(mcp, plots_come_back_as_images)
{
    mcp_start("-l python-data -t 60");
    const char *id = start_session();
    json_object *result =
        IN_SESSION("execute_code",
                   "\"language\": \"python\", \"code\": \"import matplotlib.pyplot as plt\\n"
                   "plt.plot([1, 2]); plt.show(); _ = open('fake.png', 'w').write('x' * 99)\"");
    assert_at(result, "/content/1/mimeType", "image/png");
    assert_has(at(result, "/content/1/data"), "iVBORw0KGgo");
    assert_at(result, "/content/2", "null");
    assert_at(result, "/structuredContent", "null");
    assert_at(IN_SESSION("execute_code", "\"code\": \"1\""), "/content/1", "null");
    server_wait();
}

Test(mcp, http_checks_the_headers_against_the_body)
{
    serve_start("-j1 --audit audit.jsonl");
    const char *call = MESSAGE("1", "tools/call", MODERN ", \"name\": \"end_session\"");
    assert_status(http("/mcp", call, HEADERS("tools/call") "\nMcp-Name: end_session"), 200,
                  "complete");
    assert_status(
        http("/mcp", call, HEADERS("tools/call") "\nMcp-Name: =?base64?ZW5kX3Nlc3Npb24=?="), 200,
        "complete");
    assert_status(http("/mcp", call, HEADERS("tools/call") "\nMcp-Name: list_files"), 400,
                  "-32020");
    assert_at(audit_log(), "/4/decision", "invalid");
    assert_has(at(audit_log(), "/4/reason"), "Mcp-Name");
    assert_status(http("/mcp", call, HEADERS("tools/list") "\nMcp-Name: end_session"), 400,
                  "-32020");
    assert_status(post("/mcp", call), 400, "-32020");
    const char *legacy = MESSAGE("1", "tools/call", "\"name\": \"end_session\"");
    assert_status(http("/mcp", legacy, "Mcp-Name: list_files"), 400, "-32020");
    assert_status(http("/mcp", legacy, "Mcp-Method: tools/list"), 400, "-32020");
    assert_status(http("/mcp", MESSAGE("1", "tools/list", ""), HEADERS("tools/list")), 400,
                  "-32602");
    assert_status(http("/mcp", MESSAGE("1", "x", MODERN), HEADERS("x")), 404, "-32601");
    assert_status(http("/mcp", MESSAGE("1", "ping", ""), "MCP-Protocol-Version: 1999-01-01"), 400,
                  "-32022");
    assert_status(post("/mcp", MESSAGE("1", "x", "")), 200, "-32601");
    assert_status(post("/mcp", CANCEL("1")), 202, "");
    assert_status(post("/mcp", NULL), 405, "");
    server_stop();
}

Test(mcp, http_cancels_by_hangup_or_by_notification)
{
    serve_start("-j2 -t 600");
    put("modern", MESSAGE("7", "tools/call", MODERN ", " SLEEP));
    put("legacy", MESSAGE("7", "tools/call", SLEEP));
    sh("post() { exec curl -s --noproxy '*' -H \"Authorization: Bearer $MAYFLY_TOKEN\" \"$@\" "
       "$URL/mcp; }\n"
       "post -d @legacy -H 'Mcp-Session-Id: one' & echo $! > pids\n"
       "post -d @modern -H 'MCP-Protocol-Version: 2026-07-28' -H 'Mcp-Method: tools/call' -H "
       "'Mcp-Name: run_command' & echo $! >> pids");
    await_metric("mayfly_running 2");
    assert_status(http("/mcp", CANCEL("7"), "Mcp-Session-Id: another"), 202, "");
    assert_exit(sh("kill $(cat pids)"), 0);
    await_metric("mayfly_results_total{status=\"cancelled\"} 1");
    tool("run_command", "{\"command\": \"true\"}");
    assert_has(post("/metrics", NULL).text, "mayfly_running 1\n");
    assert_status(http("/mcp", CANCEL("7"), "Mcp-Session-Id: one"), 202, "");
    await_metric("mayfly_results_total{status=\"cancelled\"} 2");
    server_stop();
}
