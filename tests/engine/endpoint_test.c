#include "engine/endpoint.h"
#include "scripted.h"

#include <stdio.h>
#include <sys/fsuid.h>

static mf_error err;
static mf_endpoint found;

static void isolate(void)
{
    const char *names[] = {"DOCKER_HOST",       "DOCKER_CONTEXT",   "DOCKER_TLS",
                           "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "XDG_RUNTIME_DIR"};
    for (size_t i = 0; i < MF_COUNT(names); i++)
        unsetenv(names[i]);
    setenv("DOCKER_CONFIG", scratch(), 1);
}

TestSuite(endpoint, .init = isolate);

/* Only decides: nothing is connected to. */
static int find(const char *host)
{
    mf_endpoint_free(&found);
    return mf_endpoint_find(&found, host, &err);
}

static void assert_finds(const char *host, const char *expected)
{
    assert_ok(find(host));
    cr_assert_str_eq(found.host, expected);
}

Test(endpoint, the_order_is_the_docker_commands)
{
    assert_finds(NULL, "unix:///var/run/docker.sock");
    put("config.json", " \n");
    assert_finds(NULL, "unix:///var/run/docker.sock");
    outcome made = sh("set -e; rm config.json; for name in current named; do docker context create "
                      "$name --docker host=unix:///$name.sock; done; docker context use current");
    assert_exit(made, 0);
    assert_finds(NULL, "unix:///current.sock");
    setenv("DOCKER_CONTEXT", "default", 1);
    assert_finds(NULL, "unix:///var/run/docker.sock");
    setenv("DOCKER_CONTEXT", "absent", 1);
    assert_fails(find(NULL), MAYFLY_EINVALID, "no Docker context \"absent\"");
    setenv("DOCKER_CONTEXT", "named", 1);
    setenv("DOCKER_HOST", "", 1);
    assert_finds(NULL, "unix:///named.sock");
    setenv("DOCKER_HOST", "unix:///variable.sock", 1);
    assert_finds(NULL, "unix:///variable.sock");
    assert_finds("unix:///flag.sock", "unix:///flag.sock");
}

Test(endpoint, a_broken_configuration_is_not_a_reason_to_use_another_engine)
{
    put("config.json", "{\"currentContext\": \"far\",}");
    assert_fails(find(NULL), MAYFLY_EINVALID, "config.json: not valid JSON");
}

Test(endpoint, the_rootless_socket_serves_when_the_systems_cannot)
{
    outcome run = sh("mkdir run; touch run/docker.sock; XDG_RUNTIME_DIR=$PWD/run unshare -rm sh -c "
                     "'mount -t tmpfs tmpfs /var/run && mayfly image list'");
    assert_exit(run, 125);
    assert_has(run.err, "/run/docker.sock (Connection refused)");
    assert_has(run.err, scratch());
}

Test(endpoint, tcp_addresses)
{
    const char *cases[][2] = {
        {"tcp://a.test", "http://a.test:2375"}, {"a.test:1", "http://a.test:1"},
        {":2376", "http://localhost:2376"},     {"tcp://[::1]:5/", "http://[::1]:5"},
        {"tcp://a:5/base", "http://a:5/base"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        assert_ok(find(cases[i][0]));
        cr_assert_str_eq(found.origin, cases[i][1]);
    }
    setenv("DOCKER_TLS_VERIFY", "0", 1);
    assert_fails(find("tcp://a:5"), MAYFLY_EINVALID, "no ca.pem");
    put("ca.pem", "");
    assert_ok(find("tcp://a:5"));
    cr_assert(found.verify && found.ca && !found.certificate);
    cr_assert_str_eq(found.origin, "https://a:5");
}

Test(endpoint, bad_addresses_are_refused)
{
    char too_long[200];
    snprintf(too_long, sizeof too_long, "unix:///%0120d", 0);
    const char *cases[][2] = {
        {"/run/docker.sock", "unix:///run/docker.sock"},
        {"npipe:////./pipe/docker_engine", "starts with unix://"},
        {"tcp://a:99999", "not an engine's address"},
        {"tcp://a b", "not an engine's address"},
        {"ssh://", "not an engine's address"},
        {"ssh://-oProxyCommand", "not an engine's address"},
        {"ssh://a?x=1", "not an engine's address"},
        {"ssh://a/x;reboot", "may hold only"},
        {"ssh://me:hunter2@a", "cannot hold a password"},
        {too_long, "at most 107 bytes"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        assert_fails(find(cases[i][0]), MAYFLY_EINVALID, cases[i][1]);
        assert_lacks(err.message, "hunter2");
    }
}

Test(endpoint, no_engine_and_no_permission_name_the_fix)
{
    mf_engine *engine = NULL;
    assert_fails(mf_engine_open(&engine, "unix://absent.sock", NULL, &err), MAYFLY_EENGINE,
                 "systemctl start docker");
    answer("/_ping", PONG("1.41"));
    sh("chmod 0 scripted.sock");
    /* Root passes every check, so it borrows nobody's rights. */
    setfsuid(65534);
    int result = mf_engine_open(&engine, NULL, NULL, &err);
    setfsuid(geteuid());
    assert_fails(result, MAYFLY_EENGINE, "usermod -aG docker");
}
