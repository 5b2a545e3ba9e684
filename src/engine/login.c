#include "engine/login.h"

#include "base/codec.h"
#include "base/limits.h"
#include "base/text.h"
#include "engine/child.h"
#include "engine/config.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define HUB "https://index.docker.io/v1/"
/* A helper may be waiting for someone to unlock a keychain. */
#define HELPER_MS 120000

/* The key under which the docker command keeps the login for an image's registry. */
static void registry_of(char *out, size_t size, const char *reference)
{
    int len = (int)strcspn(reference, "/");
    snprintf(out, size, "%.*s", len, reference);
    bool named = reference[len] &&
                 (strpbrk(out, ".:ABCDEFGHIJKLMNOPQRSTUVWXYZ") || strcmp(out, "localhost") == 0);
    if (!named || strcmp(out, "docker.io") == 0 || strcmp(out, "index.docker.io") == 0)
        snprintf(out, size, HUB);
}

/* Old clients kept whole URLs as keys. */
static bool same_registry(const char *a, const char *b)
{
    a = strstr(a, "://") ? strstr(a, "://") + 3 : a;
    b = strstr(b, "://") ? strstr(b, "://") + 3 : b;
    size_t len = strcspn(a, "/");
    return len == strcspn(b, "/") && strncmp(a, b, len) == 0;
}

static json_object *stored_entry(json_object *config, const char *registry)
{
    json_object *auths = mf_json_get(config, "auths");
    if (mf_json_get(auths, registry))
        return mf_json_get(auths, registry);
    mf_json_members(auths, member) {
        if (same_registry(member.key, registry))
            return member.val;
    }
    return NULL;
}

static int from_entry(json_object *login, json_object *entry, mf_error *err)
{
    const char *const copied[] = {"username", "password", "identitytoken", "registrytoken"};
    for (size_t i = 0; i < MF_COUNT(copied); i++)
        if (mf_json_string(entry, copied[i]))
            mf_json_set_string(login, copied[i], mf_json_string(entry, copied[i]));
    const char *encoded = mf_json_string(entry, "auth");
    if (!encoded || !*encoded)
        return 0;
    MF_CLEANUP(mf_buf_wipe) mf_buf pair = MF_BUF(MF_MIB);
    char *colon = NULL;
    if (mf_base64_decode(&pair, encoded, strlen(encoded)) == 0 && pair.len)
        colon = strchr(pair.data, ':');
    if (!colon)
        return mf_invalid(err, "it is malformed; run `docker login` again");
    *colon = '\0';
    mf_json_set_string(login, "username", pair.data);
    mf_json_set_string(login, "password", colon + 1);
    return 0;
}

static int ask(mf_buf *answer, int fd, const char *registry, const mf_cancel *cancel, mf_error *err)
{
    send(fd, registry, strlen(registry), MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    for (int64_t deadline = mf_now_ms() + HELPER_MS;;) {
        int ready = mf_wait(fd, POLLIN, deadline, cancel, err);
        if (ready <= 0)
            return ready < 0 ? -1 : mf_invalid(err, "its credential helper did not answer");
        char *room = mf_buf_room(answer, 4096);
        if (!room)
            return mf_invalid(err, "its credential helper's answer is too large");
        ssize_t got = read(fd, room, 4096);
        mf_buf_grew(answer, (size_t)MF_MAX(got, 0));
        if (got <= 0)
            return 0;
    }
}

/* Returns a socket to the helper, or -1 with errno set. */
static int start_helper(mf_child *child, char *program)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    mf_auto_close int ours = pair[0];
    mf_auto_close int theirs = pair[1];
    if (mf_child_start(child, (char *[]){program, "get", NULL}, theirs) < 0)
        return -1;
    return mf_steal_fd(&ours);
}

static int from_helper(json_object *login, const char *helper, const char *registry,
                       const mf_cancel *cancel, mf_error *err)
{
    char program[256];
    snprintf(program, sizeof program, "docker-credential-%s", helper);
    MF_CLEANUP(mf_child_end) mf_child child = {0};
    mf_auto_close int fd = start_helper(&child, program);
    if (fd < 0)
        return mf_invalid_errno(err, "cannot run %s, which Docker's config.json names", program);
    MF_CLEANUP(mf_buf_wipe) mf_buf answer = MF_BUF(MF_MIB);
    if (ask(&answer, fd, registry, cancel, err) < 0)
        return -1;
    const char *text = mf_buf_text(&answer);
    if (mf_starts_with(text, "credentials not found"))
        return 0;
    mf_auto_json json_object *found = NULL;
    mf_json_parse(&found, text, answer.len, NULL);
    const char *user = mf_json_string(found, "Username");
    const char *secret = mf_json_string(found, "Secret");
    if (!user || !secret) {
        /* Helpers complain on standard output, but what looks like JSON may hold a secret. */
        mf_auto_buf mf_buf words = MF_BUF(2000);
        if (!strchr(text, '{'))
            mf_text_escape(&words, text, MF_MIN(strcspn(text, "\r\n"), 300));
        if (!words.len)
            mf_child_last_words(&words, &child);
        return mf_invalid(err, "%s failed: %s", program,
                          words.len ? words.data : "no valid answer");
    }
    bool token = strcmp(user, "<token>") == 0;
    if (!token)
        mf_json_set_string(login, "username", user);
    mf_json_set_string(login, token ? "identitytoken" : "password", secret);
    return 0;
}

static int look_up(json_object *login, const char *registry, const mf_cancel *cancel, mf_error *err)
{
    const char *text = mf_docker_variable("DOCKER_AUTH_CONFIG");
    mf_auto_json json_object *variable = NULL;
    if (text && mf_json_parse(&variable, text, strlen(text), err) < 0)
        return mf_context(err, "DOCKER_AUTH_CONFIG");
    if (stored_entry(variable, registry))
        return from_entry(login, stored_entry(variable, registry), err);
    mf_auto_json json_object *config = NULL;
    if (mf_docker_config_read(&config, "config.json", err) < 0)
        return -1;
    const char *helper = mf_json_string(mf_json_get(config, "credHelpers"), registry);
    if (!helper)
        helper = mf_json_string(config, "credsStore");
    if (helper && *helper)
        return from_helper(login, helper, registry, cancel, err);
    return from_entry(login, stored_entry(config, registry), err);
}

int mf_login_header(mf_buf *out, const char *reference, const mf_cancel *cancel, mf_error *err)
{
    char registry[300];
    registry_of(registry, sizeof registry, reference);
    mf_auto_json json_object *login = json_object_new_object();
    if (!login)
        return mf_no_memory(err);
    if (look_up(login, registry, cancel, err) < 0)
        return mf_context(err, "the login for %s", registry);
    if (json_object_object_length(login) == 0)
        return 0;
    mf_json_set_string(login, "serveraddress", registry);
    size_t len = 0;
    const char *text = mf_json_text(login, &len);
    mf_buf_puts(out, "X-Registry-Auth: ");
    size_t start = out->len;
    if (!text || mf_base64_encode(out, text, len) < 0 || out->failed)
        return mf_no_memory(err);
    /* The engine takes only base64's URL alphabet, padded, and pulls anonymously otherwise. */
    for (char *c = out->data + start; (c = strpbrk(c, "+/"));)
        *c = *c == '+' ? '-' : '_';
    return 0;
}
