#include "server.h"

#define CURL "curl -s --noproxy '*' -H \"Authorization: Bearer $MAYFLY_TOKEN\" "
#define JOB "{\"code\": \"print(1)\"}"

Test(http, a_job_gives_the_same_result_as_batch)
{
    const char *job =
        "{\"id\": \"a\", \"code\": \"print(input()); open('o', 'w').write(open('i').read())\","
        "\"stdin\": \"hi\", \"files\": {\"i\": \"x\"}, \"collect\": [\"o\"], \"metadata\": {\"n\": "
        "1}}";
    serve_start("-j1");
    response reply = post("/v1/run", job);
    assert_status(reply, 200, "\"stdout\":\"hi\\n\"");
    put("jobs", job);
    json_object *expected = sh_json("mayfly batch jobs");
    static const char *const measured[] = {"wall_ms", "cpu_ms", "peak_memory_bytes", "usage",
                                           "input_index"};
    for (size_t i = 0; i < MF_COUNT(measured); i++) {
        json_object_object_del(expected, measured[i]);
        json_object_object_del(reply.json, measured[i]);
    }
    cr_assert_str_eq(mf_json_text(reply.json, NULL), mf_json_text(expected, NULL));

    /* No container is used twice. */
    const char *name = "{\"argv\": [\"cat\", \"/proc/1/mountinfo\"]}";
    cr_assert_str_neq(at(post("/v1/run", name).json, "/stdout"),
                      at(post("/v1/run", name).json, "/stdout"));
    assert_status(post("/v1/run", "{"), 400, "not valid JSON");
    assert_status(post("/v1/run", "{\"id\": 7}"), 400, "\"id\":7,\"status\":\"invalid\"");
    assert_status(post("/v1/run", "{\"code\": \"\", \"limits\": {\"memory\": \"3g\"}}"), 403, "2g");
    assert_status(post("/v1/run", "{\"code\": \"\", \"limits\": {\"timeout\": 61}}"), 403, "1m");
    assert_status(post("/v1/run", "{\"code\": \"\", \"allow_hosts\": [\"a.invalid\"]}"), 403,
                  "not granted");
    assert_status(post("/run_code", "{\"code\": \"\"}"), 422, "language");
    assert_status(post("/run_code", "{\"code\": \"\", \"language\": \"lean\"}"), 422, "python");
    server_stop();
}

Test(http, long_integers_come_back_whole)
{
#define ID "\"id\":340282366920938463463374607431768211455"
#define METADATA "\"metadata\":[-99999999999999999999,1234567890123456789]"
    serve_start("-j1");
    response reply = post("/v1/run", "{" ID ", \"code\": \"\", " METADATA "}");
    assert_status(reply, 200, ID ",");
    assert_has(reply.text, METADATA);
    server_stop();
}

Test(http, checks_the_token_host_and_origin)
{
    serve_start("-j1 --server-name box.example --audit audit.jsonl");
    assert_status(http("/v1/run", JOB, "Host: evil.example"), 403, "--server-name");
    assert_status(http("/v1/run", JOB, "Origin: http://evil.example"), 403, "Origin");
    assert_status(http("/v1/ping", NULL, "Host: box.example:1"), 200, "\"pong\"");
    assert_status(post("/v1/run", NULL), 405, "");
    assert_status(post("/nothing", JOB), 404, "");
    assert_status(post("/metrics", NULL), 200, "mayfly_calls_total{decision=\"denied\"} 2\n");
    static const char *const tokens[] = {NULL, "wrong", TOKEN "x", "a-token"};
    for (size_t i = 0; i < MF_COUNT(tokens); i++) {
        use_token(tokens[i]);
        assert_status(post("/v1/run", JOB), 401, "");
        assert_status(post("/run_code", JOB), 401, "");
        assert_status(post("/metrics", NULL), 401, "");
        assert_has(post("/mcp", JOB).head, "WWW-Authenticate: Bearer\r\n");
    }
    assert_status(post("/healthz", NULL), 200, "ok");
    assert_status(post("/.well-known/oauth-protected-resource", NULL), 404, "");
    server_stop();
    assert_exit(sh("grep allowed audit.jsonl"), 1);
}

Test(http, no_auth_needs_no_token_but_keeps_web_pages_out)
{
    serve_start("-j1 --no-auth --audit audit.jsonl");
    use_token(NULL);
    assert_status(post("/v1/run", JOB), 200, "\"ok\"");
    assert_status(http("/v1/run", JOB, "Origin: http://evil.example"), 403, "Origin");
    server_stop();
    assert_at(audit_log(), "/0/subject", "anonymous");
}

Test(http, tells_oauth_clients_where_tokens_come_from)
{
    put("policy.json",
        "{\"version\": 1, \"roles\": {\"r\": {}}, \"jwt\": {\"secret_file\": \"secret\","
        "\"issuer\": \"https://id.example\", \"audience\": \"https://box.example/mcp\"}}");
    setenv("MAYFLY_TOKEN", "", 1);
    serve_start("-j1 --policy policy.json");
    assert_has(
        post("/mcp", "{}").head,
        "Bearer resource_metadata=\"https://box.example/.well-known/oauth-protected-resource\"");
    assert_at(post("/.well-known/oauth-protected-resource/mcp", NULL).json,
              "/authorization_servers/0", "https://id.example");
    server_stop();
}

Test(http, serves_tls)
{
    assert_exit(
        sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t "
           "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"),
        0);
    serve_start("-j1 --tls-cert cert.pem --tls-key key.pem");
    assert_at(sh_json(CURL "--cacert cert.pem -d '" JOB "' $URL/v1/run"), "/stdout", "1\n");
    cr_assert_neq(sh(CURL "${URL/https/http}/v1/ping").code, 0);
    assert_lacks(sh("openssl s_client -tls1_1 -cipher ALL@SECLEVEL=0 -connect ${URL#https://}").out,
                 "CERTIFICATE");
    server_stop();
}

Test(http, bodies_are_bounded)
{
    serve_start("-j1");
    assert_has(sh(CURL "-i -H 'Content-Length: 70000000' -d x $URL/v1/run").out, "HTTP/1.1 413");
    assert_has(sh("head -c 70000000 /dev/zero | " CURL "-X POST -T - $URL/v1/run").out,
               "at most 64m");
    assert_has(sh("(echo [; yes {}, | head -200000) | " CURL "--data-binary @- $URL/v1/run").out,
               "JSON values");
    outcome large = sh("(printf '{\"argv\": [\"wc\", \"-c\"], \"stdin\": \"'; head -c 30000000 "
                       "/dev/zero | tr '\\0' ,;"
                       "echo '\"}') | " CURL "--data-binary @- $URL/v1/run");
    assert_at(parsed(large.out), "/stdout", "30000000\n");
    server_stop();
}

Test(http, load_is_shed_only_with_504)
{
    serve_start("-j1 -t 600");
    sh(CURL "-d '{\"argv\": [\"sleep\", \"600\"], \"limits\": {\"timeout\": 600}}' $URL/v1/run & "
            "echo $! > pid");
    await_metric("mayfly_running 1");
    /* verl would wait 20.1 s for this, of which the job may need 10. */
    assert_status(
        post("/run_code", "{\"code\": \"\", \"language\": \"python\", \"compile_timeout\": 0.1}"),
        504, "busy");
    drive("flood.py");
    await_metric("mayfly_queued 0");
    assert_exit(sh("kill $(cat pid)"), 0);
    assert_status(post("/v1/run", JOB), 200, "\"ok\"");
    server_stop();
}

Test(http, sigterm_finishes_the_calls_and_leaves_no_container)
{
    serve_start("-j1 -m %ld", own_memory());
    start_session();
    sh("for n in 1 2; do " CURL
       "-o reply$n -d '{\"argv\": [\"sh\", \"-c\", \"sleep 2; echo done\"]}' $URL/v1/run & done");
    await("[ $(" CURL "$URL/metrics | awk '/^mayfly_calls_total|^mayfly_running|^mayfly_queued/ {n "
          "+= $2} END {print n}') -ge 3 ]");
    cr_assert_geq(own_containers(), 1);
    server_stop();
    cr_assert_eq(own_containers(), 0);
    await("grep -q 'done' reply1 && grep -q 'done' reply2");
}

Test(http, sandbox_fusion_and_verl_clients_work)
{
    serve_start("--isolation recycle");
    drive("fusion_client.py");
    server_stop();
}
