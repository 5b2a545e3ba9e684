#include "base/limits.h"
#include "fixture.h"
#include "support/registry.h"

#include <stdio.h>

#define IMAGE REGISTRY "/team/tiny"
/* In base64 this needs both characters that the URL alphabet replaces, and it holds a colon. */
#define PASSWORD "???~~~:x"

static mf_error err;
static bool unreachable;

static int pull(const char *reference)
{
    mf_engine *engine = open_engine();
    int result = mf_image_pull(&unreachable, engine, reference, NULL, NULL, &err);
    if (result == 0)
        assert_ok(mf_image_remove(engine, reference, &err));
    return result;
}

static const char *push_tiny(const char *name)
{
    outcome made = shf("echo %s >file; tar -c file | docker import - tiny", name);
    assert_exit(made, 0);
    return registry_push("tiny", name);
}

static void start(const char *user)
{
    engine_start("");
    registry_start(user, PASSWORD);
    setenv("DOCKER_CONFIG", scratch(), 1);
    unsetenv("DOCKER_AUTH_CONFIG");
}

Test(pull, by_tag_by_digest_and_what_is_missing)
{
    start(NULL);
    push_tiny("team/tiny");
    char pinned[200];
    snprintf(pinned, sizeof pinned, IMAGE ":other@%s", push_tiny("team/tiny:other"));

    mf_auto_buf mf_buf lines = MF_BUF(MF_MIB);
    assert_ok(mf_image_pull(&unreachable, open_engine(), IMAGE,
                            &(mf_progress){collect_line, &lines}, NULL, &err));
    assert_has(lines.data, "Pull complete\n");
    cr_assert_str_eq(sh("docker images --format '{{.Tag}}'").out, "latest\n");
    assert_ok(pull(pinned));

    char *digit = strchr(pinned, '\0') - 1;
    *digit = *digit == '0' ? '1' : '0';
    assert_fails(pull(pinned), MAYFLY_ENOTFOUND, "manifest");
    cr_assert(!unreachable);
    assert_fails(pull(IMAGE ":absent"), MAYFLY_ENOTFOUND, "manifest");
    cr_assert(!unreachable);
    assert_fails(pull("127.0.0.1:1/tiny"), MAYFLY_EENGINE, "connection refused");
    cr_assert(unreachable);

    mf_engine *engine = open_engine();
    engine_kill();
    assert_fails(mf_image_pull(&unreachable, engine, IMAGE, NULL, NULL, &err), MAYFLY_EENGINE,
                 "no Docker engine answers");
    cr_assert(!unreachable);
}

Test(pull, uses_the_logins_of_the_docker_command)
{
    start("ada");
    push_tiny("team/tiny");
    assert_fails(pull(IMAGE), MAYFLY_EENGINE, "auth");
    cr_assert(!unreachable);

    outcome login = sh("docker login -u ada --password-stdin " REGISTRY " <registry/password");
    assert_exit(login, 0);
    assert_ok(pull(IMAGE));
    setenv("DOCKER_AUTH_CONFIG", sh("cat config.json").out, 1);
    put("config.json", "{\"auths\":{\"https://" REGISTRY "/v1/\":{\"auth\":\"YWRhOm5v\"}}}");
    assert_ok(pull(IMAGE));
    unsetenv("DOCKER_AUTH_CONFIG");
    assert_fails(pull(IMAGE), MAYFLY_EENGINE, "unauthorized");
    cr_assert(!unreachable);

    put("docker-credential-good", "#!/bin/sh\n[ \"$1 $(cat)\" = 'get " REGISTRY "' ] &&\n"
                                  "echo '{\"Username\":\"ada\",\"Secret\":\"" PASSWORD "\"}'\n");
    setenv("PATH", sh("chmod +x docker-credential-good; printf %s \"$PWD:$PATH\"").out, 1);
    put("config.json", "{\"credsStore\":\"good\"}");
    assert_ok(pull(IMAGE));
    put("config.json", "{\"credsStore\":\"absent\",\"credHelpers\":{\"" REGISTRY "\":\"good\"}}");
    assert_ok(pull(IMAGE));
}
