#include "engine/endpoint.h"

#include "base/codec.h"
#include "base/text.h"
#include "engine/config.h"

#include <curl/curl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#define SYSTEM_SOCKET "/var/run/docker.sock"
#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@:,"

/* The parts of a URL. Those that it lacks are NULL. */
typedef struct {
    char *user, *password, *name, *port, *path, *query;
} url_parts;

static void url_parts_free(url_parts *parts)
{
    char *all[] = {parts->user, parts->password, parts->name,
                   parts->port, parts->path,     parts->query};
    for (size_t i = 0; i < MF_COUNT(all); i++)
        curl_free(all[i]);
}

static int split_url(url_parts *out, const char *host, mf_error *err)
{
    const char *rest = strstr(host, "://");
    rest = rest ? rest + 3 : host;
    char text[PATH_MAX];
    snprintf(text, sizeof text, "tcp://%s%s", *rest == ':' ? "localhost" : "", rest);
    CURLU *url = curl_url();
    if (url && curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
        curl_url_get(url, CURLUPART_USER, &out->user, CURLU_URLDECODE);
        curl_url_get(url, CURLUPART_PASSWORD, &out->password, 0);
        curl_url_get(url, CURLUPART_HOST, &out->name, 0);
        curl_url_get(url, CURLUPART_PORT, &out->port, 0);
        curl_url_get(url, CURLUPART_PATH, &out->path, 0);
        curl_url_get(url, CURLUPART_QUERY, &out->query, 0);
    }
    curl_url_cleanup(url);
    if (out->password)
        return mf_invalid(err, "an engine's address cannot hold a password; use an ssh key or a "
                               "TLS certificate");
    if (!out->name || !out->path || out->query || *out->name == '-')
        return mf_invalid(err, "not an engine's address; write unix:///PATH, tcp://HOST:PORT or "
                               "ssh://USER@HOST");
    if (mf_ends_with(out->path, "/"))
        out->path[strlen(out->path) - 1] = '\0';
    return 0;
}

static int use_socket(mf_endpoint *endpoint, const char *path, mf_error *err)
{
    const size_t most = sizeof((struct sockaddr_un){0}).sun_path - 1;
    if (strlen(path) > most)
        return mf_invalid(err, "a socket's path can be at most %zu bytes; use a link to it", most);
    return mf_set_string(&endpoint->socket, *path ? path : SYSTEM_SOCKET) < 0 ? mf_no_memory(err)
                                                                              : 0;
}

static int use_ssh(mf_endpoint *endpoint, const url_parts *url, mf_error *err)
{
    /* The remote shell reads the command. */
    if (url->path[strspn(url->path, SHELL_SAFE)])
        return mf_invalid(err,
                          "the remote socket's path may hold only letters, digits and /._-+@:,");
    mf_strv *argv = &endpoint->ssh;
    int failed = mf_strv_add(argv, "ssh");
    if (url->user && *url->user)
        failed |= mf_strv_addf(argv, "-l%s", url->user);
    if (url->port)
        failed |= mf_strv_addf(argv, "-p%s", url->port);
    failed |= mf_strv_add(argv, "-oConnectTimeout=30");
    /* With no terminal to ask on, ssh would try empty passwords. */
    failed |= mf_strv_add(argv, "-oBatchMode=yes");
    failed |= mf_strv_add(argv, "-T");
    failed |= mf_strv_add(argv, "--");
    const char *name = url->name + (*url->name == '[');
    failed |= mf_strv_addf(argv, "%.*s", (int)strcspn(name, "]"), name);
    failed |= mf_strv_addf(argv, "docker %s%s system dial-stdio",
                           *url->path ? "--host=unix://" : "", url->path);
    return failed ? mf_no_memory(err) : 0;
}

static int use_host(mf_endpoint *endpoint, const char *host, mf_error *err)
{
    if (mf_set_string(&endpoint->host, host) < 0 ||
        mf_set_string(&endpoint->origin, "http://localhost") < 0)
        return mf_no_memory(err);
    if (mf_starts_with(host, "unix://"))
        return use_socket(endpoint, host + strlen("unix://"), err);
    if (*host == '/')
        return mf_invalid(err, "a socket's address is written unix://%s", host);
    bool ssh = mf_starts_with(host, "ssh://");
    if (!ssh && strstr(host, "://") && !mf_starts_with(host, "tcp://"))
        return mf_invalid(err, "an engine's address starts with unix://, tcp:// or ssh://");
    MF_CLEANUP(url_parts_free) url_parts url = {0};
    if (split_url(&url, host, err) < 0)
        return -1;
    if (ssh)
        return use_ssh(endpoint, &url, err);
    char origin[PATH_MAX];
    snprintf(origin, sizeof origin, "%s://%s:%s%s", endpoint->tls ? "https" : "http", url.name,
             url.port ? url.port : "2375", url.path);
    return mf_set_string(&endpoint->origin, origin) < 0 ? mf_no_memory(err) : 0;
}

/* Takes those of the three files that exist. */
static int use_certificates(mf_endpoint *endpoint, const char *folder, mf_error *err)
{
    const char *names[] = {"ca.pem", "cert.pem", "key.pem"};
    char **fields[] = {&endpoint->ca, &endpoint->certificate, &endpoint->key};
    for (size_t i = 0; folder && i < MF_COUNT(names); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        if (access(path, F_OK) == 0 && mf_set_string(fields[i], path) < 0)
            return mf_no_memory(err);
    }
    return folder ? 0 : mf_no_memory(err);
}

/* `source` says where the address came from. */
static int from_address(mf_endpoint *endpoint, const char *host, const char *source, mf_error *err)
{
    bool tcp = mf_starts_with(host, "tcp://") || !strstr(host, "://");
    endpoint->verify = tcp && mf_docker_variable("DOCKER_TLS_VERIFY");
    endpoint->tls = endpoint->verify || (tcp && mf_docker_variable("DOCKER_TLS"));
    if (use_host(endpoint, host, err) < 0)
        return mf_context(err, "%s", source);
    if (!endpoint->tls)
        return 0;
    const char *chosen = mf_docker_variable("DOCKER_CERT_PATH");
    mf_auto_free char *folder = chosen ? strdup(chosen) : mf_docker_config_path("");
    if (use_certificates(endpoint, folder, err) < 0)
        return -1;
    if (endpoint->verify && !endpoint->ca)
        return mf_invalid(err,
                          "DOCKER_TLS_VERIFY is set, but there is no ca.pem in %s; set "
                          "DOCKER_CERT_PATH to the folder with the engine's certificates",
                          folder);
    return 0;
}

static int from_context(mf_endpoint *endpoint, const char *name, mf_error *err)
{
    char hash[MF_SHA256_HEX];
    char path[128];
    mf_sha256_hex(hash, name, strlen(name));
    snprintf(path, sizeof path, "contexts/meta/%s/meta.json", hash);
    mf_auto_json json_object *meta = NULL;
    if (mf_docker_config_read(&meta, path, err) < 0)
        return -1;
    json_object *docker = mf_json_get(mf_json_get(meta, "Endpoints"), "docker");
    const char *host = mf_json_string(docker, "Host");
    if (!host)
        return mf_invalid(err, "there is no Docker context \"%s\"; see `docker context ls`", name);
    snprintf(path, sizeof path, "contexts/tls/%s/docker", hash);
    mf_auto_free char *folder = mf_docker_config_path(path);
    if (use_certificates(endpoint, folder, err) < 0)
        return -1;
    endpoint->verify = !mf_json_bool(docker, "SkipTLSVerify");
    endpoint->tls = endpoint->ca || endpoint->certificate || !endpoint->verify;
    return use_host(endpoint, host, err) < 0 ? mf_context(err, "Docker context \"%s\"", name) : 0;
}

static int from_default(mf_endpoint *endpoint, mf_error *err)
{
    const char *folder = mf_docker_variable("XDG_RUNTIME_DIR");
    char rootless[PATH_MAX];
    snprintf(rootless, sizeof rootless, "unix://%s/docker.sock", folder ? folder : "");
    if (folder && access(SYSTEM_SOCKET, W_OK) < 0 &&
        access(rootless + strlen("unix://"), W_OK) == 0)
        return use_host(endpoint, rootless, err);
    return use_host(endpoint, "unix://" SYSTEM_SOCKET, err);
}

int mf_endpoint_find(mf_endpoint *out, const char *host, mf_error *err)
{
    *out = (mf_endpoint){0};
    if (host && *host)
        return from_address(out, host, "--host", err);
    host = mf_docker_variable("DOCKER_HOST");
    if (host)
        return from_address(out, host, "DOCKER_HOST", err);
    const char *context = mf_docker_variable("DOCKER_CONTEXT");
    mf_auto_json json_object *config = NULL;
    if (!context && mf_docker_config_read(&config, "config.json", err) < 0)
        return -1;
    if (!context)
        context = mf_json_string(config, "currentContext");
    if (context && *context && strcmp(context, "default") != 0)
        return from_context(out, context, err);
    return from_default(out, err);
}

void mf_endpoint_free(mf_endpoint *endpoint)
{
    free(endpoint->host);
    free(endpoint->origin);
    free(endpoint->socket);
    mf_strv_free(&endpoint->ssh);
    free(endpoint->ca);
    free(endpoint->certificate);
    free(endpoint->key);
    *endpoint = (mf_endpoint){0};
}
