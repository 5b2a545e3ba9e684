#include "base/limits.h"
#include "scripted.h"

#include <sys/mman.h>

#define EVENT(action, attributes)                                               \
    "{\"Type\":\"container\",\"Action\":\"" action "\",\"Actor\":{\"ID\":\"" ID \
    "\",\"Attributes\":{" attributes "}},\"time\":946684800}\n"
#define SECOND "\f\f\f\f\f\f\f\f\f\f"

static mf_error err;
static const mf_container_id id = {ID};

static mf_engine *open_scripted(void)
{
    answer("/_ping", PONG("1.52"));
    return open_engine();
}

Test(replies, the_version_is_the_lower_of_the_two)
{
    const char *cases[][2] = {
        {PONG("1.41"), "GET /v1.41/info "},
        {PONG("1.44"), "GET /v1.44/info "},
        {HTTP(200) "API-VERSION:1.45\r\n\r\n", "GET /v1.45/info "},
        {PONG("1.100"), "GET /v1.52/info "},
    };
    answer("/info", OK "{}");
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        answer("/_ping", cases[i][0]);
        json_object *info = NULL;
        assert_ok(mf_engine_info(&info, open_engine(), NULL, &err));
        assert_has(requests(), cases[i][1]);
    }
}

Test(replies, engines_that_will_not_do_are_refused_with_the_reason)
{
    const char *cases[][2] = {
        {PONG("1.40"), "upgrade to Docker 20.10"},
        {HTTP(200) "Api-Version: 1.41\r\nLibpod-Api-Version: 5.4.2\r\n\r\nOK", "is Podman"},
        {HTTP(200) "Api-Version: 1.47\r\nOSType: windows\r\n\r\nOK", "Windows containers"},
        {OK "<html>", "not a Docker engine"},
        {HTTP(404) "\r\n", "not a Docker engine"},
        {HTTP(503) "\r\n{\"message\":\"Desktop is\\npaused\"}", "Desktop is\\x0apaused"},
        {"SSH-2.0-OpenSSH\r\n", "broke"},
        {"", "broke"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        answer("/_ping", cases[i][0]);
        mf_engine *engine = NULL;
        assert_fails(mf_engine_open(&engine, NULL, NULL, &err), MAYFLY_EENGINE, cases[i][1]);
    }
}

Test(replies, malformed_ones_are_the_engines_fault)
{
    mf_engine *engine = open_scripted();
    const char *cases[][2] = {
        {OK, "not JSON"},
        {OK "{\"Id\":", "not JSON"},
        {OK "null", "not a JSON object"},
        {OK "[]", "not a JSON object"},
        {HTTP(200) "Content-Length: 100\r\n\r\n{}", "broke"},
        {HTTP(200) "Transfer-Encoding: chunked\r\n\r\nzz\r\n", "broke"},
        {HTTP(301) "Location: /elsewhere\r\n\r\n", "HTTP status 301"},
        {HTTP(500) "\r\n\033]0;title\a\xff\n", "\\x1b]0;title\\x07\\xff"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        answer("/json", cases[i][0]);
        json_object *reply = NULL;
        assert_fails(mf_image_inspect(&reply, engine, "x", &err), MAYFLY_EENGINE, cases[i][1]);
        cr_assert_null(reply);
    }
}

Test(replies, a_container_made_with_a_warning_is_removed)
{
    mf_engine *engine = open_scripted();
    mf_container_id made;
    answer("/create", HTTP(201) "\r\n{\"Id\":\"" ID "\",\"Warnings\":null}");
    assert_ok(mf_container_create(&made, engine, NULL, parsed("{}"), &err));
    answer("/create", HTTP(201) "\r\n{\"Id\":\"../../x\"}");
    assert_fails(mf_container_create(&made, engine, NULL, parsed("{}"), &err), MAYFLY_EENGINE,
                 "no valid id");
    assert_lacks(requests(), "DELETE");
    answer("/create", HTTP(201) "\r\n{\"Id\":\"" ID "\",\"Warnings\":[\"Limitation discarded.\"]}");
    assert_fails(mf_container_create(&made, engine, NULL, parsed("{}"), &err), MAYFLY_EENGINE,
                 "Limitation discarded.");
    assert_has(requests(), "DELETE /v1.52/containers/" ID "?force=1&v=1 ");
}

Test(replies, a_slow_engine_that_answers_pings_is_waited_for)
{
    setenv("MAYFLY_ENGINE_TIMEOUT", "2", 1);
    mf_engine *engine = open_scripted();
    answer("/start", SECOND SECOND SECOND SECOND HTTP(204) "\r\n");
    assert_ok(mf_container_start(engine, &id, NULL, &err));
    assert_has(strstr(requests(), "/start"), "GET /_ping");
}

Test(replies, fate_waits_for_late_events_whatever_their_time)
{
    mf_engine *engine = open_scripted();
    answer("/events", OK EVENT("start", "") "\f\f\f" EVENT("die", "\"exitCode\":\"137\"")
                          EVENT("oom", "") "{}\n" EVENT("destroy", "") EVENT("kill", ""));
    mf_container_fate fate;
    assert_ok(mf_container_get_fate(&fate, engine, &id, &err));
    cr_assert(fate.died && fate.oom && !fate.killed && fate.exit_code == 137);
    assert_has(requests(), "/events?since=1&filters=");
}

Test(replies, attach_keeps_what_came_with_the_header)
{
    mf_engine *engine = open_scripted();
    static const char reply[] =
        "HTTP/1.1 200 OK\r\n\r\f\n\1\0\0\0\0\0\0\2hi\1\0\0\f\0\0\0\0\1!junkjunk";
    answer_bytes("/attach", reply, sizeof reply - 1);
    mf_attach *attach = NULL;
    assert_ok(mf_attach_open(&attach, engine, &id, NULL, &err));
    mf_auto_buf mf_buf output = MF_BUF(MF_MIB);
    assert_fails(converse(&output, attach, NULL, SIZE_MAX, &err), MAYFLY_EENGINE, "malformed");
    cr_assert_str_eq(output.data, "hi!");
    mf_attach_close(attach);

    const char *cases[][2] = {
        {HTTP(409) "\r\n\fcontainer is paused\r\n", "container is paused"},
        {HTTP(403) "\r\n{\"message\":\"denied by a plugin\"}", "Docker: denied by a plugin"},
        {"HTTP/1.1 101 UPGRADED\r\n", "broke"},
        {"\r\n\r\n", "not HTTP"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        answer("/attach", cases[i][0]);
        assert_fails(mf_attach_open(&attach, engine, &id, NULL, &err), MAYFLY_EENGINE, cases[i][1]);
    }
}

Test(replies, an_exec_that_is_not_permitted_points_at_the_snap)
{
    mf_engine *engine = open_scripted();
    static const char reply[] =
        "HTTP/1.1 101 UPGRADED\r\n\r\n\2\0\0\0\0\0\0\41exec /x: operation not permitted\n";
    answer_bytes("/attach", reply, sizeof reply - 1);
    mf_attach *attach = NULL;
    assert_ok(mf_attach_open(&attach, engine, &id, NULL, &err));
    mf_auto_buf mf_buf output = MF_BUF(MF_MIB);
    assert_fails(converse(&output, attach, NULL, SIZE_MAX, &err), MAYFLY_EENGINE,
                 "exec /x: operation not permitted; Docker from a snap");
    mf_attach_close(attach);
}

Test(replies, a_controller_that_is_not_delegated_points_at_the_fix)
{
    mf_engine *engine = open_scripted();
    answer("/start", HTTP(400) "\r\n{\"message\":\"runc: error setting cgroup config: cpu.max\"}");
    assert_fails(mf_container_start(engine, &id, NULL, &err), MAYFLY_EENGINE, "Delegate=cpu");
    assert_has(err.message, "cpu.max");
}

Test(replies, a_build_is_read_to_its_end)
{
#define BUILT "{\"aux\":{\"ID\":\"sha256:" ID "\"}}\r\n"
    mf_engine *engine = open_scripted();
    mf_auto_close int fd = memfd_create("context", MFD_CLOEXEC);
    mf_build build = {.context_fd = fd};
    mf_image_id image;
    answer("/build", OK "{\"aux\":{\"ID\":\"sha256:stage\"}}\r\n" BUILT "{\"aux\":\"trace\"}");
    assert_ok(mf_image_build(&image, engine, &build, NULL, &err));
    cr_assert_str_eq(image.text, "sha256:" ID);
    const char *cases[][2] = {
        {OK BUILT "{\"errorDetail\":{\"message\":\"cannot tag\"}}", "cannot tag"},
        {OK BUILT "{\"error\":\"old style\"}\r\n", "old style"},
        {OK BUILT "{\"errorDetail\":{}}\r\n", "no reason"},
        {OK BUILT "{\"stream\":\"cut of", "malformed"},
        {OK "{\"stream\":\"Step 1\"}\r\n", "without an image"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        answer("/build", cases[i][0]);
        assert_fails(mf_image_build(&image, engine, &build, NULL, &err), MAYFLY_EENGINE,
                     cases[i][1]);
    }
}

Test(replies, only_a_registry_that_never_answered_is_unreachable)
{
#define FAILED(message) HTTP(500) "\r\n{\"message\":\"" message "\"}"
    setenv("DOCKER_CONFIG", scratch(), 1);
    mf_engine *engine = open_scripted();
    const struct {
        const char *reply;
        bool unreachable;
    } cases[] = {
        {FAILED("Get https://r.test/v2/: dial tcp: lookup r.test: no such host"), true},
        {FAILED("failed to resolve reference: failed to do request: dial tcp: i/o timeout"), true},
        {FAILED("request canceled while waiting for connection (Client.Timeout exceeded)"), true},
        {FAILED("toomanyrequests: You have reached your pull rate limit"), false},
        {FAILED("x509: certificate signed by unknown authority"), false},
        {OK "{\"errorDetail\":{\"message\":\"filesystem layer verification failed\"}}\n", false},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        answer("/images/create", cases[i].reply);
        bool unreachable = !cases[i].unreachable;
        cr_assert(mf_image_pull(&unreachable, engine, "r.test/x", NULL, NULL, &err) < 0);
        cr_assert_eq(unreachable, cases[i].unreachable, "%s", err.message);
    }
}
