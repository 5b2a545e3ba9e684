/*
 * The real engine behind a relay that makes it look like Docker 29.0 with the containerd image
 * store, by that release's API changelog.
 */
#include "base/limits.h"
#include "base/text.h"
#include "scripted.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static struct sockaddr_un real = {.sun_family = AF_UNIX};

static void say(int fd, const char *text)
{
    send(fd, text, strlen(text), MSG_NOSIGNAL);
}

static bool is_empty(json_object *value)
{
    const char *text = mf_json_text(value, NULL);
    return !value || strcmp(text, "\"\"") == 0 || strcmp(text, "[]") == 0 ||
           strcmp(text, "{}") == 0;
}

static void omit_empty(json_object *object)
{
    if (!json_object_is_type(object, json_type_object))
        return;
    json_object_object_foreach(object, key, value) {
        omit_empty(value);
        if (is_empty(value))
            json_object_object_del(object, key);
    }
}

static void modernise(json_object *reply, const char *request)
{
    const char *dropped[] = {"Container", "ContainerConfig", "VirtualSize",    "GraphDriver",
                             "from",      "KernelMemory",    "KernelMemoryTCP"};
    if (!json_object_is_type(reply, json_type_object))
        return;
    for (size_t i = 0; i < MF_COUNT(dropped); i++)
        json_object_object_del(reply, dropped[i]);
    if (strstr(request, "/events")) {
        json_object_object_del(reply, "status");
        json_object_object_del(reply, "id");
    } else if (strstr(request, "/info")) {
        mf_json_set_string(reply, "ServerVersion", "29.0.0");
        mf_json_set_string(reply, "Driver", "overlayfs");
        mf_json_set(reply, "DriverStatus",
                    json_tokener_parse("[[\"driver-type\",\"io.containerd.snapshotter.v1\"]]"));
        mf_json_set(reply, "Warnings",
                    json_tokener_parse("[\"WARNING: cgroup v1 is deprecated\"]"));
    } else if (strstr(request, "/images/")) {
        omit_empty(reply);
    }
}

/* The engine ends every JSON value with a newline. Lines of the header are not JSON. */
static void pass_lines(int client, mf_buf *pending, const char *request)
{
    for (char *end; (end = strchr(pending->data, '\n'));) {
        size_t len = (size_t)(end - pending->data) + 1;
        mf_auto_json json_object *value = NULL;
        if (mf_json_parse(&value, pending->data, len, NULL) == 0) {
            modernise(value, request);
            say(client, mf_json_text(value, NULL));
            say(client, "\n");
        } else if (!mf_starts_with(pending->data, "Content-Length:")) {
            send(client, pending->data, len, MSG_NOSIGNAL);
        }
        mf_buf_drop(pending, len);
    }
}

static void relay(int client, int engine, const char *request)
{
    mf_auto_buf mf_buf pending = MF_BUF(64 * MF_MIB);
    struct pollfd fds[] = {{.fd = client, .events = POLLIN}, {.fd = engine, .events = POLLIN}};
    while (mf_poll(fds, MF_COUNT(fds), MF_NEVER) > 0) {
        char block[65536];
        bool from_client = fds[0].revents;
        ssize_t got = read(from_client ? client : engine, block, sizeof block);
        if (got <= 0)
            return;
        if (from_client || strstr(request, "/attach"))
            send(from_client ? engine : client, block, (size_t)got, MSG_NOSIGNAL);
        else if (mf_buf_add(&pending, block, (size_t)got) == 0)
            pass_lines(client, &pending, request);
    }
}

static void serve(int client)
{
    mf_auto_buf mf_buf request = MF_BUF(MF_MIB);
    if (read_request(&request, client) < 0)
        return;
    char *version = strstr(request.data, " /v1.");
    long minor = version ? strtol(version + strlen(" /v1."), NULL, 10) : 0;
    mf_auto_close int engine = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (strstr(request.data, "/_ping")) {
        say(client, PONG("1.52"));
    } else if (minor < 44 || minor > 52) {
        say(client, HTTP(400) "\r\n{\"message\":\"client version is too old or too new\"}\n");
    } else if (connect(engine, (struct sockaddr *)&real, sizeof real) == 0) {
        /* API 1.41, and HTTP/1.0 so that the reply is not chunked. */
        version[5] = '4';
        version[6] = '1';
        strchr(request.data, '\r')[-1] = '0';
        say(engine, request.data);
        relay(client, engine, request.data);
    }
}

static void pretend(void)
{
    need_busybox();
    outcome built = sh("mayfly image build python");
    assert_exit(built, 0);
    const char *host = mf_engine_host(open_engine());
    cr_assert(mf_starts_with(host, "unix://"), "this test needs an engine on a socket");
    snprintf(real.sun_path, sizeof real.sun_path, "%s", host + strlen("unix://"));
    listen_as_engine(serve);
}

TestSuite(docker29, .init = pretend);

Test(docker29, the_relay_is_strict)
{
    outcome old = sh("DOCKER_API_VERSION=1.43 docker ps");
    assert_has(old.err, "too old");
    mf_auto_json json_object *image = NULL;
    mf_error err;
    assert_ok(mf_image_inspect(&image, open_engine(), BUSYBOX, &err));
    assert_lacks(mf_json_text(image, NULL), "\"Env\"");
}

Test(docker29, runs_jobs_and_sessions)
{
    outcome run = sh("set -e; mayfly run -c 'print(1)'; echo '{\"code\":\"print(2)\"}' | "
                     "mayfly batch - | jq -j .stdout; session=$(mayfly session start)\n"
                     "mayfly session list | grep -q $session\n"
                     "mayfly run --session $session -c 'print(3)'; mayfly session stop $session\n"
                     "mayfly image list | grep -q python");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "1\n2\n3\n");
}

Test(docker29, builds_on_an_image_with_no_configuration)
{
    outcome run = sh("mayfly exec --image " BUSYBOX " -- /bin/sh -c 'echo hi'");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "hi\n");
}

Test(docker29, fate_comes_from_events_without_their_old_fields)
{
    mf_engine *engine = open_engine();
    mf_container_id id = create_script(engine, "cat", "{}");
    mf_attach *attach = launch(engine, &id);
    mf_container_fate fate;
    mf_error err;
    assert_ok(mf_container_remove(engine, id.text, &err));
    assert_ok(mf_container_get_fate(&fate, engine, &id, &err));
    cr_assert(fate.died && fate.killed && fate.exit_code == 137);
    mf_attach_close(attach);
}
