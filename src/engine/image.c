#include "engine/image.h"

#include "base/limits.h"
#include "base/text.h"
#include "engine/login.h"
#include "engine/request.h"

#include <stdio.h>
#include <string.h>

/* What a build or a pull has reported so far. */
typedef struct {
    const mf_progress *progress;
    mf_image_id id;
    char line[1000]; /* a build's output comes in arbitrary pieces */
    size_t line_len;
    bool refused;
} report;

static void end_line(report *seen)
{
    if (seen->line_len)
        mf_progress_say(seen->progress, "%.*s", (int)seen->line_len, seen->line);
    seen->line_len = 0;
}

static void say_output(report *seen, const char *text)
{
    for (; *text; text++) {
        /* The builder paints a step's standard error red. */
        while (mf_starts_with(text, "\033[91m") || mf_starts_with(text, "\033[0m"))
            text = strchr(text, 'm') + 1;
        if (!*text)
            break;
        if (*text == '\n' || *text == '\r')
            end_line(seen);
        else if (seen->line_len < sizeof seen->line)
            seen->line[seen->line_len++] = *text;
    }
}

static int on_report(void *context, json_object *item, mf_error *err)
{
    report *seen = context;
    const char *problem = mf_json_string(mf_json_get(item, "errorDetail"), "message");
    if (!problem)
        problem = mf_json_string(item, "error");
    if (problem || mf_json_get(item, "errorDetail")) {
        seen->refused = true;
        problem = problem && *problem ? problem : "it failed and gave no reason";
        return mf_request_refused(0, problem, strlen(problem), err);
    }
    const char *id = mf_json_string(mf_json_get(item, "aux"), "ID");
    if (id && strlen(id) < sizeof seen->id.text)
        snprintf(seen->id.text, sizeof seen->id.text, "%s", id);
    if (mf_json_string(item, "stream"))
        say_output(seen, mf_json_string(item, "stream"));
    const char *status = mf_json_string(item, "status");
    const char *layer = mf_json_string(item, "id");
    /* Those with a count come many times a second. */
    if (status && !mf_json_get(mf_json_get(item, "progressDetail"), "current"))
        mf_progress_say(seen->progress, "%s%s%s", layer ? layer : "", layer ? ": " : "", status);
    return 0;
}

static int follow(report *seen, mf_engine *engine, const mf_buf *path, mf_request *request,
                  mf_error *err)
{
    if (path->failed)
        return mf_invalid(err, "the request to the Docker engine is too large");
    request->method = "POST";
    request->path = path->data;
    request->lengthy = true;
    request->handler = on_report;
    request->context = seen;
    int result = mf_request_send(NULL, engine, request, err);
    end_line(seen);
    seen->refused |= request->status >= 400;
    return result;
}

int mf_image_build(mf_image_id *out, mf_engine *engine, const mf_build *build,
                   const mf_cancel *cancel, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    mf_buf_puts(&path, "/build?version=1&rm=1&forcerm=1");
    if (build->tag)
        mf_path_query(&path, "t", build->tag);
    if (!build->network)
        mf_path_query(&path, "networkmode", "none");
    report seen = {.progress = build->progress};
    mf_request request = {.tar = &build->context_fd, .cancel = cancel};
    if (follow(&seen, engine, &path, &request, err) < 0)
        return -1;
    if (!mf_starts_with(seen.id.text, "sha256:"))
        return mf_fail(err, MAYFLY_EENGINE, "the Docker engine ended a build without an image");
    *out = seen.id;
    return 0;
}

/* The engine passes on Go's network errors as text, and has no code for them. */
static bool is_network_error(const char *message)
{
    const char *const signs[] = {"dial tcp",
                                 "proxyconnect tcp",
                                 "Client.Timeout exceeded",
                                 "TLS handshake timeout",
                                 "context deadline exceeded",
                                 "request canceled while waiting",
                                 "i/o timeout",
                                 "connection reset by peer"};
    for (size_t i = 0; i < MF_COUNT(signs); i++)
        if (strstr(message, signs[i]))
            return true;
    return false;
}

int mf_image_pull(bool *unreachable, mf_engine *engine, const char *reference,
                  const mf_progress *progress, const mf_cancel *cancel, mf_error *err)
{
    *unreachable = false;
    MF_CLEANUP(mf_buf_wipe) mf_buf login = MF_BUF(2 * MF_MIB);
    if (mf_login_header(&login, reference, cancel, err) < 0)
        return -1;
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    mf_buf_puts(&path, "/images/create");
    mf_path_query(&path, "fromImage", reference);
    /* With no tag or digest the engine would pull every tag. */
    const char *slash = strrchr(reference, '/');
    if (!strchr(slash ? slash : reference, ':'))
        mf_path_query(&path, "tag", "latest");
    report seen = {.progress = progress};
    mf_request request = {.header = login.data, .cancel = cancel};
    mf_error problem;
    if (follow(&seen, engine, &path, &request, &problem) == 0)
        return 0;
    *unreachable = seen.refused && is_network_error(problem.message);
    return mf_fail(err, problem.code, "%s", problem.message);
}

int mf_image_inspect(json_object **out, mf_engine *engine, const char *reference, mf_error *err)
{
    *out = NULL;
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    if (mf_path_of(&path, "images", reference, "/json", err) < 0)
        return -1;
    return mf_request_get(out, engine, &path, json_type_object, err);
}

int mf_image_list(json_object **out, mf_engine *engine, const char *label, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    mf_buf_puts(&path, "/images/json");
    mf_path_filter(&path, "label", label);
    return mf_request_get(out, engine, &path, json_type_array, err);
}

int mf_image_remove(mf_engine *engine, const char *reference, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    if (mf_path_of(&path, "images", reference, "", err) < 0)
        return -1;
    return mf_request_send(NULL, engine, &(mf_request){.method = "DELETE", .path = path.data}, err);
}
