#include "gateway/call.h"
#include "server.h"

#define ROLES                                                                                   \
    "\"roles\": {"                                                                              \
    "\"admin\": {\"tools\": [\"*\"], \"runtimes\": [\"*\"], \"programs\": [\"*\"],"             \
    "  \"paths\": [\"*\"], \"sessions\": 1, \"secrets\": [\"KEY\"],"                            \
    "  \"hosts\": [\"a.invalid\"]},"                                                            \
    "\"coder\": {\"tools\": [\"execute_code\", \"start_session\"], \"runtimes\": [\"python\"]," \
    "  \"sessions\": 1, \"limits\": {\"timeout\": 20, \"memory\": \"100m\"}},"                  \
    "\"clerk\": {\"tools\": [\"run_command\", \"read_file\", \"write_file\", \"list_files\","   \
    "  \"start_session\"], \"runtimes\": [\"python\"], \"programs\": [\"touch\", \"true\", "    \
    "\"mkdir\"],"                                                                               \
    "  \"paths\": [\"pub/*\"], \"sessions\": 1}}"
#define KEY "the-value-of-the-key"

static void serve_roles(void)
{
    put("policy.json", "{\"version\": 1, " JWT_SETTINGS ", " ROLES "}");
    setenv("MAYFLY_TOKEN", "", 1);
    setenv("KEY", KEY, 1);
    serve_start("-j1 --policy policy.json --secret KEY --audit audit.jsonl");
}

Test(gate, a_hidden_tool_looks_like_an_unknown_one)
{
    serve_roles();
    use_jwt("ann", "coder");
    json_object *listed = rpc("tools/list", "{}");
    assert_at(listed, "/result/tools/0/name", "execute_code");
    assert_at(listed, "/result/tools/0/inputSchema/properties/language/enum", "[ \"python\" ]");
    assert_at(listed, "/result/tools/1/name", "start_session");
    assert_at(listed, "/result/tools/2", "null");

    static const char *const calls[][2] = {
        {"{\"name\": \"run_command\", \"arguments\": {\"command\": \"true\"}}", "run_command"},
        {"{\"name\": \"run_command\", \"arguments\": {\"wrong\": 1}}", "run_command"},
        {"{\"name\": \"run_nothing\", \"arguments\": {\"command\": \"true\"}}", "run_nothing"}};
    for (size_t i = 0; i < MF_COUNT(calls); i++) {
        mf_auto_buf mf_buf expected = MF_BUF(200);
        mf_buf_printf(&expected,
                      "{\"jsonrpc\":\"2.0\",\"id\":1,\"error\":{\"code\":-32602,"
                      "\"message\":\"Unknown tool: %s\"}}",
                      calls[i][1]);
        cr_assert_str_eq(mf_json_text(rpc("tools/call", calls[i][0]), NULL), expected.data);
    }
    json_object *log = audit_log();
    assert_at(log, "/0/decision", "denied");
    assert_at(log, "/0/request/argv/0", "true");
    assert_at(log, "/1/status", "refused");
    assert_at(log, "/4/request/name", "run_nothing");

    use_jwt("ann", "stranger");
    assert_status(post("/v1/run", "{\"code\": \"\"}"), 403, "none of this server's roles");
    server_stop();
}

Test(gate, every_route_refuses_what_is_not_granted)
{
    serve_roles();
    static const char *const cases[][4] = {
        {"coder", "/v1/run", "{\"argv\": [\"true\"]}", "run_command"},
        {"coder", "/v1/run", "{\"code\": \"\", \"language\": \"bash\"}", "language"},
        {"coder", "/v1/run", "{\"code\": \"\", \"limits\": {\"timeout\": 21}}", "timeout"},
        {"coder", "/v1/run", "{\"code\": \"\", \"limits\": {\"timeout\": 0}}", "timeout"},
        {"coder", "/v1/run", "{\"code\": \"\", \"limits\": {\"pids\": 9999}}", "pids"},
        {"coder", "/v1/run", "{\"code\": \"\", \"secrets\": [\"KEY\"]}", "KEY"},
        {"coder", "/v1/run", "{\"code\": \"\", \"allow_hosts\": [\"a.invalid\"]}", "a.invalid"},
        {"coder", "/v1/run", "{\"code\": \"\", \"pip\": [\"six\"]}", "six"},
        {"coder", "/v1/run", "{\"code\": \"\", \"files\": {\"a\": \"\"}}", "write_file"},
        {"coder", "/v1/run", "{\"code\": \"\", \"collect\": [\"*\"]}", "read_file"},
        {"coder", "/run_code", "{\"code\": \"\", \"language\": \"bash\"}", "language"},
        {"coder", "/run_code",
         "{\"code\": \"\", \"language\": \"python\", \"memory_limit_MB\": 101}", "memory"},
        {"clerk", "/run_code", "{\"code\": \"\", \"language\": \"python\"}", "execute_code"},
        {"clerk", "/v1/run", "{\"argv\": [\"true\"], \"code\": \"\"}", "execute_code"},
        {"clerk", "/v1/run", "{\"argv\": [\"true\"], \"env\": {\"PATH\": \"pub\"}}",
         "execute_code"},
        {"clerk", "/v1/run", "{\"argv\": [\"pub/true\"]}", "program"},
        {"clerk", "/v1/run", "{\"argv\": [\"true\"], \"files\": {\"a\": \"\"}}", "path"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        use_jwt("ann", cases[i][0]);
        assert_status(post(cases[i][1], cases[i][2]), 403, cases[i][3]);
    }
    assert_has(post("/metrics", NULL).text, "mayfly_call_seconds_count 0\n");
    use_jwt("ann", "coder");
    assert_tool_error(tool("execute_code", "{\"code\": \"\", \"timeout\": 21}"),
                      "most allowed is 20s");
    assert_tool_error(tool("execute_code", "{\"code\": \"\", \"image\": \"x\"}"), "unknown field");
    assert_status(post("/v1/run", "{\"code\": \"\", \"image\": \"x\"}"), 400, "unknown field");

    /* The default of 512m is lowered to the role's limit, and another role's secret is absent. */
    assert_at(post("/v1/run", "{\"code\": \"x = b'x' * 150_000_000\"}").json, "/status",
              "memory_limit");
    assert_status(
        post("/v1/run", "{\"code\": \"f = open('f', 'wb')\\nwhile 1: f.write(bytes(9999))\"}"), 200,
        "No space left");
    const char *read_key = "{\"code\": \"print(len(open('/run/secrets/KEY').read()))\"}";
    assert_at(post("/v1/run", read_key).json, "/status", "failed");
    use_jwt("ann", "admin");
    assert_at(post("/v1/run", read_key).json, "/stdout", "20\n");
    server_stop();
}

Test(gate, the_same_packages_make_the_same_job)
{
    mf_grant grant = {.base = MF_JOB};
    grant.base.pip = (mf_strv){(char *[]){"a", "b", "c", NULL}, 3};
    mf_caller caller = {.grant = &grant};
    mf_auto_tool_call mf_tool_call call = mf_tool_call_new(&caller, "", NULL);
    cr_assert_eq(
        mf_tool_call_read_job(&call, parsed("{\"code\": \"\", \"pip\": [\"c\", \"a\", \"c\"]}")),
        0);
    mf_auto_json json_object *packages = mf_json_new_strings(&call.job.pip);
    cr_assert_str_eq(mf_json_text(packages, NULL), "[\"a\",\"c\"]");
}

Test(gate, granted_packages_do_not_get_in_the_way_of_other_languages)
{
    serve_start("-j1 -l bash --pip greet");
    cr_assert_str_eq(tool_text(tool("execute_code", "{\"code\": \"echo hi\"}")), "hi\n");
    const char *id = start_session();
    cr_assert_str_eq(
        tool_text(tool("execute_code", "{\"session\": \"%s\", \"code\": \"echo hi\"}", id)),
        "hi\n");
    assert_tool_error(
        tool("execute_code", "{\"session\": \"%s\", \"code\": \"\", \"pip\": [\"greet\"]}", id),
        "fixed when it starts");
    server_stop();
}

Test(gate, paths_bound_the_file_tools)
{
    serve_roles();
    use_jwt("ann", "clerk");
    const char *id = start_session();
    assert_at(tool("write_file",
                   "{\"session\": \"%s\", \"path\": \"/work/pub/a\", \"content\": \"x\"}", id),
              "/isError", "false");
    assert_at(tool("run_command", "{\"session\": \"%s\", \"command\": \"touch private\"}", id),
              "/isError", "false");
    assert_tool_error(
        tool("write_file", "{\"session\": \"%s\", \"path\": \"b\", \"content\": \"\"}", id),
        "not allowed");
    assert_tool_error(tool("read_file", "{\"session\": \"%s\", \"path\": \"private\"}", id),
                      "not allowed");
    assert_tool_error(tool("read_file", "{\"session\": \"%s\", \"path\": \"pub/../private\"}", id),
                      "..");
    cr_assert_str_eq(tool_text(tool("list_files", "{\"session\": \"%s\"}", id)),
                     "pub/a\t1 bytes\n");
    response run = post("/v1/run", "{\"argv\": [\"touch\", \"private\", \"pub/b\"], "
                                   "\"files\": {\"pub/a\": \"\"}, \"collect\": [\"*\"]}");
    assert_status(run, 200, "pub/b");
    assert_lacks(run.text, "private");
    run = post("/v1/run", sh("echo '{\"argv\": [\"mkdir\", \"-p\", \"'$(printf 'private/%.0s' "
                             "{1..300})'\"], \"collect\": [\"*\"]}'")
                              .out);
    assert_status(run, 200, "limit on output files");
    assert_lacks(run.text, "private");
    server_stop();
}

Test(gate, a_session_belongs_to_its_subject_and_role)
{
    serve_roles();
    use_jwt("ann", "admin");
    const char *id = start_session();
    assert_tool_error(tool("start_session", "{}"), "most sessions allowed at once is 1");
    mf_auto_buf mf_buf job = MF_BUF(200);
    mf_buf_printf(&job, "{\"session\": \"%s\", \"code\": \"6 * 7\"}", id);
    assert_at(post("/v1/run", job.data).json, "/stdout", "42\n");
    cr_assert_str_eq(
        tool_text(tool("run_command",
                       "{\"session\": \"%s\", \"command\": \"tee copy\", \"stdin\": \"" KEY "\"}",
                       id)),
        "***");
    assert_lacks(tool_text(tool("read_file", "{\"session\": \"%s\", \"path\": \"copy\"}", id)),
                 KEY);

    use_jwt("bob", "admin");
    const char *absent =
        tool_text(tool("execute_code", "{\"session\": \"%032d\", \"code\": \"\"}", 0));
    assert_has(absent, "no such session");
    cr_assert_str_eq(tool_text(tool("execute_code", "%s", job.data)), absent);
    cr_assert_str_eq(tool_text(tool("end_session", "{\"session\": \"%s\"}", id)), absent);
    assert_status(post("/v1/run", job.data), 404, "no such session");
    use_jwt("ann", "coder");
    cr_assert_str_eq(tool_text(tool("execute_code", "%s", job.data)), absent);

    use_jwt("ann", "admin");
    const char *outside = sh("mayfly session start | tr -d '\\n'").out;
    cr_assert_str_eq(
        tool_text(tool("execute_code", "{\"session\": \"%s\", \"code\": \"\"}", outside)), absent);
    assert_exit(shf("mayfly session stop %s", outside), 0);
    assert_at(tool("end_session", "{\"session\": \"%s\"}", id), "/isError", "false");
    start_session();
    server_stop();
    assert_at(sh_json("mayfly session list --json"), "/0", "null");
}

Test(gate, a_missing_program_does_not_cost_the_session)
{
    serve_roles();
    use_jwt("ann", "admin");
    const char *id = start_session();
    assert_tool_error(tool("run_command", "{\"session\": \"%s\", \"command\": \"absent\"}", id),
                      "no such program");
    cr_assert_str_eq(tool_text(tool("execute_code", "{\"session\": \"%s\", \"code\": \"1\"}", id)),
                     "1\n");
    assert_tool_error(tool("start_session", "{}"), "most sessions allowed");
    assert_status(post("/v1/run", "{\"argv\": [\"absent\"]}"), 200, "\"exit_code\":127");
    server_stop();
    assert_at(sh_json("mayfly session list --json"), "/0", "null");
}

Test(gate, a_session_that_did_not_start_takes_no_place)
{
    put("policy.json", "{\"version\": 1, " ROLES "}");
    put("data", "x");
    mcp_start("--policy policy.json --role coder -f data --audit audit.jsonl");
    rpc("ping", "{}");
    assert_exit(sh("rm data"), 0);
    assert_tool_error(tool("start_session", "{}"), "data");
    assert_at(audit_log(), "/1/session", "null");
    put("data", "x");
    start_session();
    server_wait();
}

Test(gate, a_call_in_a_session_has_only_the_hosts_that_were_logged)
{
    serve_roles();
    use_jwt("ann", "admin");
    const char *id = start_session();
    static const char *const cases[][2] = {{"null", "ok"}, {"[]", "failed"}};
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_auto_buf mf_buf job = MF_BUF(200);
        mf_buf_printf(&job,
                      "{\"session\": \"%s\", \"argv\": [\"printenv\", \"https_proxy\"], "
                      "\"allow_hosts\": %s}",
                      id, cases[i][0]);
        assert_at(post("/v1/run", job.data).json, "/status", cases[i][1]);
    }
    server_stop();
}

Test(gate, an_idle_session_frees_its_place)
{
    put("policy.json", "{\"version\": 1, " ROLES "}");
    serve_start("-j1 --policy policy.json --role coder --idle 2s");
    start_session();
    await_metric("mayfly_sessions 0");
    cr_assert_str_eq(sh("ls .state/mayfly/*/sessions").out, "");
    start_session();
    server_stop();
}

Test(gate, a_jwt_gives_the_role_over_standard_input)
{
    put("policy.json", "{\"version\": 1, " JWT_SETTINGS ", " ROLES "}");
    use_jwt("ann", "clerk");
    setenv("MAYFLY_TOKEN", getenv("JWT"), 1);
    setenv("KEY", KEY, 1);
    mcp_start("--policy policy.json --secret KEY");
    assert_at(rpc("tools/list", "{}"), "/result/tools/0/name", "run_command");
    server_wait();
    outcome forged = sh("MAYFLY_TOKEN=x$JWT mayfly mcp --policy policy.json --secret KEY");
    assert_exit(forged, 125);
    assert_has(forged.err, "MAYFLY_TOKEN");
}

Test(gate, calls_over_standard_input_end_when_the_jwt_does)
{
    put("policy.json", "{\"version\": 1, " JWT_SETTINGS ", " ROLES "}");
    use_jwt_for("ann", "clerk", 10);
    setenv("MAYFLY_TOKEN", getenv("JWT"), 1);
    setenv("KEY", KEY, 1);
    mcp_start("--policy policy.json --secret KEY");
    assert_tool_error(tool("list_files", "{\"session\": \"a\"}"), "no such session");
    sleep(10);
    assert_tool_error(tool("list_files", "{\"session\": \"a\"}"), "expired");
    server_wait();
}

static void ask_with(const char *script, const char *timeout)
{
    put("conf/ask", script);
    mf_auto_buf mf_buf policy = MF_BUF(1000);
    mf_buf_printf(
        &policy,
        "{\"version\": 1, \"approval\": {\"command\": [\"sh\", \"ask\"], \"timeout\": %s},"
        "\"roles\": {\"r\": {\"tools\": [\"*\"], \"runtimes\": [\"python\"], \"sessions\": 1,"
        "\"programs\": [\"*\"], \"paths\": [\"*\"], \"approve\": ["
        "{\"tools\": [\"run_command\"], \"programs\": [\"touch\"]},"
        "{\"tools\": [\"write_file\"], \"paths\": [\"*.py\"]}]}}}",
        timeout);
    put("conf/policy.json", policy.data);
    mcp_start("--policy conf/policy.json --role r --audit audit.jsonl");
}

Test(approval, only_a_clean_yes_lets_a_call_run)
{
    ask_with("", "600");
    const char *id = start_session();
    static const char *const refusals[][2] = {
        {"echo no, not today", "not today"}, {"", "not \"yes\""},
        {"echo yesterday", "not \"yes\""},   {"echo yes; echo no", "not \"yes\""},
        {"echo yes; exit 1", "failed"},      {"echo yes; kill -9 $$", "failed"}};
    for (size_t i = 0; i < MF_COUNT(refusals); i++) {
        put("conf/ask", refusals[i][0]);
        assert_tool_error(
            tool("run_command", "{\"session\": \"%s\", \"command\": \"/bin/touch f\"}", id),
            refusals[i][1]);
    }
    assert_tool_error(
        tool("write_file", "{\"session\": \"%s\", \"path\": \"a.py\", \"content\": \"\"}", id),
        "approval");
    cr_assert_str_eq(tool_text(tool("list_files", "{\"session\": \"%s\"}", id)), "[no files]");
    assert_at(
        tool("write_file", "{\"session\": \"%s\", \"path\": \"a.txt\", \"content\": \"\"}", id),
        "/isError", "false");
    assert_at(tool("run_command", "{\"session\": \"%s\", \"command\": \"true\"}", id), "/isError",
              "false");

    put("conf/ask", "cat > question; echo yes");
    assert_at(
        tool("write_file", "{\"session\": \"%s\", \"path\": \"a.py\", \"content\": \"pass\"}", id),
        "/isError", "false");
    json_object *question = sh_json("cat conf/question");
    assert_at(question, "/tool", "write_file");
    assert_at(question, "/role", "r");
    assert_at(question, "/request/files/0/text", "pass");
    server_wait();
    assert_at(audit_log(), "/2/decision", "not_approved");
    assert_at(sh_json("tail -1 audit.jsonl"), "/decision", "approved");
}

Test(approval, sees_the_whole_command)
{
    serve_start("-j1 --policy '" SOURCE_DIR "/examples/policy.json' --role clerk");
    assert_status(post("/v1/run", "{\"argv\": [\"rm\"], \"args\": [\"-rf\", \"a.txt\"]}"), 403,
                  "may not take options");
    assert_status(post("/v1/run",
                       "{\"argv\": [\"rm\"], \"args\": [\"a.txt\"], \"files\": {\"a.txt\": \"\"}}"),
                  200, "\"status\":\"ok\"");
    server_stop();
}

Test(approval, only_so_many_commands_run_at_once)
{
    ask_with("echo >> asked; until [ -e go ]; do sleep 0.5; done; echo no", "600");
    for (int i = 0; i < 40; i++)
        mcp_send("{\"jsonrpc\": \"2.0\", \"id\": 2, \"method\": \"tools/call\", \"params\": "
                 "{\"name\": \"run_command\", \"arguments\": {\"command\": \"touch f\"}}}");
    rpc("ping", "{}");
    await("[ $(wc -l < conf/asked) -ge 32 ]");
    cr_assert_str_eq(sh("sleep 1; wc -l < conf/asked; touch conf/go").out, "32\n");
    for (int i = 0; i < 40; i++)
        assert_tool_error(mf_json_get(mcp_receive(), "result"), "the answer was \"no\"");
    server_wait();
}

Test(approval, silence_is_no_and_the_command_is_ended)
{
    ask_with("sleep 600 & echo $! > pid; echo yes; wait", "2");
    assert_tool_error(tool("run_command", "{\"command\": \"touch f\"}"),
                      "no answer came within 2s");
    await("! grep -qs '^State:.[RS]' /proc/$(cat conf/pid)/status");
    server_wait();
}

Test(audit, has_who_what_and_the_verdict_but_no_token_or_secret)
{
    serve_roles();
    use_jwt("ann", "admin");
    const char *jwt = getenv("JWT");
    assert_at(tool("run_command", "{\"command\": [\"false\", \"%s\", \"a" KEY "\\n\"]}", jwt),
              "/isError", "true");
    assert_status(
        post("/v1/run", "{\"code\": \"# private\", \"env\": {\"A\": \"private\"}, \"" KEY "\": 1}"),
        400, "");
    assert_status(post("/v1/run", "{\"code\": \"# private\", \"env\": {\"A\": \"private\"}}"), 200,
                  "");
    use_token("a-wrong-private-token");
    assert_status(post("/run_code", "{}"), 401, "");
    server_stop();

    json_object *log = audit_log();
    static const char *const expected[][2] = {{"/0/version", "1"},
                                              {"/0/event", "start"},
                                              {"/0/subject", "ann"},
                                              {"/0/role", "admin"},
                                              {"/0/tool", "run_command"},
                                              {"/0/decision", "allowed"},
                                              {"/0/request/argv/1", "***"},
                                              {"/0/request/argv/2", "a***\n"},
                                              {"/0/request/secrets/0", "KEY"},
                                              {"/1/event", "end"},
                                              {"/1/status", "failed"},
                                              {"/1/exit_code", "1"},
                                              {"/2/decision", "invalid"},
                                              {"/4/request/code/bytes", "9"},
                                              {"/4/request/env/0", "A"},
                                              {"/6/decision", "unauthenticated"},
                                              {"/6/route", "/run_code"},
                                              {"/8", "null"}};
    for (size_t i = 0; i < MF_COUNT(expected); i++)
        assert_at(log, expected[i][0], expected[i][1]);
    assert_at(log, "/1/call", at(log, "/0/call"));
    cr_assert_gt(strtol(at(log, "/1/peak_memory_bytes"), NULL, 10), 0);
    const char *text = sh("cat audit.jsonl server.log").out;
    assert_lacks(text, jwt);
    assert_lacks(text, KEY);
    assert_lacks(text, "private");
    cr_assert_str_eq(sh("stat -c %a audit.jsonl").out, "600\n");
}

Test(audit, masks_a_secret_that_an_error_cuts_short)
{
    assert_exit(sh("openssl rand -hex 150 | tr -d '\\n' > key"), 0);
    const char *key = sh("cat key").out;
    mcp_start("--secret KEY=key --audit audit.jsonl");
    assert_tool_error(tool("execute_code", "{\"code\": \"\", \"language\": \"%s\"}", key),
                      "unknown language");
    assert_tool_error(tool("execute_code", "{\"%s\": 1}", key), "unknown field");
    server_wait();
    assert_has(at(audit_log(), "/0/reason"), "unknown language \"***\"");
    assert_lacks(sh("cat audit.jsonl").out, sh("head -c 20 key").out);
}

Test(audit, a_call_does_not_run_unless_it_is_logged)
{
    put("audit.jsonl", "{\"half a li");
    mcp_start("--audit audit.jsonl");
    const char *id = start_session();
    assert_at(sh_json("sed -n 2p audit.jsonl"), "/tool", "start_session");

    assert_exit(sh("mv audit.jsonl rotated && ln -s /dev/full audit.jsonl"), 0);
    assert_tool_error(tool("run_command", "{\"session\": \"%s\", \"command\": \"touch f\"}", id),
                      "audit log");
    assert_has(sh("cat server.log").out, "No space left");

    assert_exit(sh("rm audit.jsonl"), 0);
    cr_assert_str_eq(tool_text(tool("list_files", "{\"session\": \"%s\"}", id)), "[no files]");
    assert_at(audit_log(), "/0/tool", "list_files");
    server_wait();
}

Test(audit, holds_code_when_the_policy_asks)
{
    put("policy.json", "{\"version\": 1, \"audit_code\": true, " ROLES "}");
    mcp_start("--policy policy.json --role coder --audit audit.jsonl");
    tool("execute_code", "{\"code\": \"x = '" TOKEN "'\", \"timeout\": 99}");
    assert_at(audit_log(), "/0/request/code/text", "x = '***'");
    server_wait();
}

Test(audit, cuts_long_texts_and_lists)
{
    serve_roles();
    use_jwt("ann", "coder");
    const char *hash = sh("printf '€%.0s' $(seq 99999) | tee word | sha256sum | head -c 64").out;
    const char *body = sh("echo \"{\\\"argv\\\": [\\\"$(<word)\\\"$(printf ',\"a\"%.0s' "
                          "$(seq 50000))]}\"")
                           .out;
    cr_assert_eq(post("/v1/run", body).status, 403);
    server_stop();
    cr_assert_lt(sh("cat audit.jsonl").out_len, 70000);
    json_object *log = audit_log();
    const char *word = at(log, "/0/request/argv/0");
    assert_has(word, "€[cut: 299997 bytes, sha256 ");
    assert_has(word, hash);
    assert_at(log, "/0/request/cut/argv/items", "50001");
}
