#include "base/limits.h"
#include "engine/config.h"
#include "engine/request.h"

#include <stdio.h>
#include <string.h>

/* Minor versions of API 1. No one version suits every engine: Docker 29.0 refuses 1.43. */
#define OLDEST_API 41
#define NEWEST_API 52
#define DEFAULT_PATIENCE_MS 30000

/* The value of a header, up to the end of all headers, or NULL. `name` is "\nName:". */
static const char *header(const mf_buf *headers, const char *name)
{
    const char *found = strcasestr(mf_buf_text(headers), name);
    return found ? found + strlen(name) + strspn(found + strlen(name), " \t") : NULL;
}

static int agree_on_version(mf_engine *engine, const mf_buf *headers, mf_error *err)
{
    const char *host = engine->endpoint.host;
    const char *version = header(headers, "\nApi-Version:");
    const char *system = header(headers, "\nOstype:");
    if (header(headers, "\nLibpod-Api-Version:"))
        return mf_fail(err, MAYFLY_EENGINE,
                       "%s is Podman, whose Docker API cannot apply mayfly's seccomp profile or "
                       "tmpfs options; use Docker Engine, which can also run rootless",
                       host);
    if (!version || strncmp(version, "1.", 2) != 0)
        return mf_fail(err, MAYFLY_EENGINE,
                       "what answers at %s is not a Docker engine; check DOCKER_HOST or -H", host);
    if (system && strncmp(system, "windows", strlen("windows")) == 0)
        return mf_fail(err, MAYFLY_EENGINE,
                       "the Docker engine at %s runs Windows containers; switch it to Linux ones",
                       host);
    long minor = strtol(version + 2, NULL, 10);
    if (minor < OLDEST_API)
        return mf_fail(err, MAYFLY_EENGINE,
                       "the Docker engine at %s has API 1.%ld, and mayfly needs 1.%d; upgrade to "
                       "Docker 20.10 or later",
                       host, minor, OLDEST_API);
    snprintf(engine->prefix, sizeof engine->prefix, "/v1.%d", (int)MF_MIN(minor, NEWEST_API));
    return 0;
}

static int greet(mf_engine *engine, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_buf mf_buf headers = MF_BUF(64 * MF_KIB);
    mf_request ping = {.method = "GET", .path = "/_ping", .cancel = cancel, .headers = &headers};
    mf_error problem;
    if (mf_request_send(NULL, engine, &ping, &problem) == 0 || ping.status == 404)
        return agree_on_version(engine, &headers, err);
    if (!ping.status)
        return mf_fail(err, problem.code, "%s", problem.message);
    if (strstr(problem.message, "HTTPS server"))
        return mf_fail(err, MAYFLY_EENGINE,
                       "the Docker engine at %s wants TLS; set DOCKER_TLS_VERIFY=1 and "
                       "DOCKER_CERT_PATH",
                       engine->endpoint.host);
    return mf_fail(err, MAYFLY_EENGINE, "%s: %s", engine->endpoint.host, problem.message);
}

static int read_patience(mf_engine *engine, mf_error *err)
{
    const char *text = mf_docker_variable("MAYFLY_ENGINE_TIMEOUT");
    engine->patience_ms = DEFAULT_PATIENCE_MS;
    if (text && mf_parse_duration(&engine->patience_ms, text, err) < 0)
        return mf_context(err, "MAYFLY_ENGINE_TIMEOUT");
    return 0;
}

int mf_engine_open(mf_engine **out, const char *host, const mf_cancel *cancel, mf_error *err)
{
    *out = NULL;
    mf_engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return mf_no_memory(err);
    pthread_mutex_init(&engine->lock, NULL);
    if (read_patience(engine, err) < 0 || mf_endpoint_find(&engine->endpoint, host, err) < 0 ||
        greet(engine, cancel, err) < 0) {
        mf_engine_close(engine);
        return -1;
    }
    *out = engine;
    return 0;
}

void mf_engine_after_fork(mf_engine *engine)
{
    /* Closing one would end its TLS session or its ssh for the parent too. */
    engine->idle_count = 0;
}

void mf_engine_close(mf_engine *engine)
{
    if (!engine)
        return;
    for (size_t i = 0; i < engine->idle_count; i++)
        mf_link_free(engine->idle[i]);
    json_object_put(engine->info);
    mf_endpoint_free(&engine->endpoint);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

const char *mf_engine_host(const mf_engine *engine)
{
    return engine->endpoint.host;
}

int mf_engine_ping(mf_engine *engine, const mf_cancel *cancel, mf_error *err)
{
    mf_request ping = {.method = "GET", .path = "/_ping", .cancel = cancel};
    return mf_request_send(NULL, engine, &ping, err);
}

int64_t mf_engine_patience_ms(const mf_engine *engine)
{
    return engine->patience_ms;
}

/* Keeps `info` if nothing is kept yet, and returns what is. */
static json_object *keep_info(mf_engine *engine, json_object **info)
{
    pthread_mutex_lock(&engine->lock);
    if (!engine->info)
        engine->info = mf_steal(info);
    json_object *kept = engine->info;
    pthread_mutex_unlock(&engine->lock);
    return kept;
}

int mf_engine_info(json_object **out, mf_engine *engine, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_json json_object *info = NULL;
    *out = keep_info(engine, &info);
    if (*out)
        return 0;
    mf_request request = {.method = "GET", .path = "/info", .cancel = cancel};
    if (mf_request_send(&info, engine, &request, err) < 0)
        return -1;
    if (!json_object_is_type(info, json_type_object))
        return mf_fail(err, MAYFLY_EENGINE, "the Docker engine's reply to /info is malformed");
    *out = keep_info(engine, &info);
    return 0;
}
