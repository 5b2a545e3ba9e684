#include "base/limits.h"
#include "engine/login.h"
#include "fixture.h"

static mf_error err;
static char login[1000];

static void isolate(void)
{
    setenv("DOCKER_CONFIG", scratch(), 1);
    unsetenv("DOCKER_AUTH_CONFIG");
    setenv("PATH", sh("printf %s \"$PWD:$PATH\"").out, 1);
}

TestSuite(login, .init = isolate);

/* Leaves the decoded header in `login`. */
static int look_up(const char *reference)
{
    mf_auto_buf mf_buf header = MF_BUF(MF_MIB);
    if (mf_login_header(&header, reference, NULL, &err) < 0)
        return -1;
    outcome decoded =
        shf("echo '%s' | cut -d' ' -f2 | basenc -d --base64url", mf_buf_text(&header));
    assert_exit(decoded, 0);
    cr_assert(decoded.out_len < sizeof login);
    memcpy(login, decoded.out, decoded.out_len + 1);
    return 0;
}

static void use_helper(const char *script)
{
    put("config.json", "{\"credsStore\":\"test\"}");
    put("body", script);
    sh("printf '#!/bin/sh\\n. ./body\\n' >docker-credential-test; chmod +x docker-credential-test");
}

Test(login, goes_only_to_its_own_registry)
{
    put("config.json",
        "\xef\xbb\xbf{\"auths\":{\"https://index.docker.io/v1/\":{\"auth\":\"aHViOng=\"},"
        "\r\n\"r.test:5000\":{\"identitytoken\":\"own\"}}}\r\n");
    const char *hub[] = {"python", "python:3.11", "team/app", "docker.io/library/python@sha256:0"};
    for (size_t i = 0; i < MF_COUNT(hub); i++) {
        assert_ok(look_up(hub[i]));
        assert_member(parsed(login), "username", "hub");
    }
    assert_ok(look_up("r.test:5000/app:1"));
    cr_assert_str_eq(login, "{\"identitytoken\":\"own\",\"serveraddress\":\"r.test:5000\"}");
    const char *others[] = {"r.test/app", "r.test:50000/app", "localhost/app", "docker.io.test/app",
                            "Registry/app"};
    for (size_t i = 0; i < MF_COUNT(others); i++) {
        assert_ok(look_up(others[i]));
        cr_assert_str_empty(login, "%s got %s", others[i], login);
    }
}

Test(login, helpers_give_tokens_or_nothing)
{
    use_helper("echo '{\"Username\":\"<token>\",\"Secret\":\"'$(cat)'\"}'");
    assert_ok(look_up("r.test/app"));
    cr_assert_str_eq(login, "{\"identitytoken\":\"r.test\",\"serveraddress\":\"r.test\"}");
    use_helper("echo credentials not found in native keychain; exit 1");
    assert_ok(look_up("r.test/app"));
    cr_assert_str_empty(login);
}

Test(login, what_is_broken_is_named_and_no_secret_is_shown)
{
    use_helper("echo the keychain is locked; exit 1");
    assert_fails(look_up("python"), MAYFLY_EINVALID, "test failed: the keychain is locked");
    use_helper("echo '{\"Secret\":\"hunter2\"'; echo crashed >&2");
    assert_fails(look_up("python"), MAYFLY_EINVALID, "crashed");
    assert_lacks(err.message, "hunter2");
    use_helper("exec yes");
    assert_fails(look_up("python"), MAYFLY_EINVALID, "too large");
    put("config.json", "{\"credsStore\":\"absent\"}");
    assert_fails(look_up("python"), MAYFLY_EINVALID, "cannot run docker-credential-absent");
    put("config.json", "{\"auths\":{\"r.test\":{\"auth\":\"!\"}}}");
    assert_fails(look_up("r.test/app"), MAYFLY_EINVALID, "docker login");
}
