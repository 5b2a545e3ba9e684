#include "engine/container.h"

#include "engine/request.h"

#include <string.h>

/* How long the events may lag: before a container is known to have died, and after. */
#define DEATH_LAG_MS 2000
#define OOM_LAG_MS 500

static int check_created(mf_container_id *out, mf_engine *engine, json_object *reply, mf_error *err)
{
    const char *id = mf_json_string(reply, "Id");
    const size_t len = sizeof out->text - 1;
    if (!id || strlen(id) != len || strspn(id, "0123456789abcdef") != len)
        return mf_fail(err, MAYFLY_EENGINE, "the Docker engine gave a new container no valid id");
    mf_json_each(mf_json_get(reply, "Warnings"), item) {
        const char *warning = json_object_get_string(item);
        if (!warning || !*warning)
            continue;
        mf_container_remove(engine, id, NULL);
        mf_request_refused(0, warning, strlen(warning), err);
        if (err && (strstr(warning, "discarded") || strstr(warning, "cgroup")))
            mf_error_set(err, MAYFLY_EENGINE, "%s Enable that cgroup controller; " MF_ROOTLESS_FIX,
                         err->message);
        return mf_context(err, "the engine cannot make the container as asked, so nothing was run");
    }
    memcpy(out->text, id, len + 1);
    return 0;
}

int mf_container_create(mf_container_id *out, mf_engine *engine, const char *name,
                        json_object *spec, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    mf_buf_puts(&path, "/containers/create");
    if (name)
        mf_path_query(&path, "name", name);
    if (path.failed)
        return mf_no_memory(err);
    mf_auto_json json_object *reply = NULL;
    mf_request request = {.method = "POST", .path = path.data, .body = spec};
    if (mf_request_send(&reply, engine, &request, err) < 0)
        return -1;
    return check_created(out, engine, reply, err);
}

int mf_container_start(mf_engine *engine, const mf_container_id *id, const mf_cancel *cancel,
                       mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    if (mf_path_of(&path, "containers", id->text, "/start", err) < 0)
        return -1;
    mf_request request = {.method = "POST", .path = path.data, .cancel = cancel};
    if (mf_request_send(NULL, engine, &request, err) == 0)
        return 0;
    if (err && strstr(err->message, "error setting cgroup config"))
        return mf_context(err, "a limit cannot be set (" MF_ROOTLESS_FIX ")");
    return -1;
}

int mf_container_inspect(json_object **out, mf_engine *engine, const char *reference, mf_error *err)
{
    *out = NULL;
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    if (mf_path_of(&path, "containers", reference, "/json", err) < 0)
        return -1;
    return mf_request_get(out, engine, &path, json_type_object, err);
}

int mf_container_runs(mf_engine *engine, const char *id, mf_error *err)
{
    mf_auto_json json_object *container = NULL;
    mf_error problem;
    if (mf_container_inspect(&container, engine, id, &problem) == 0)
        return mf_json_bool(mf_json_get(container, "State"), "Running");
    return problem.code == MAYFLY_ENOTFOUND ? 0 : mf_fail(err, problem.code, "%s", problem.message);
}

int mf_container_remove(mf_engine *engine, const char *reference, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    if (mf_path_of(&path, "containers", reference, "?force=1&v=1", err) < 0)
        return -1;
    mf_request request = {.method = "DELETE", .path = path.data};
    int result = mf_request_send(NULL, engine, &request, err);
    return request.status == 404 || request.status == 409 ? 0 : result;
}

int mf_container_list(json_object **out, mf_engine *engine, const char *label, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    mf_buf_puts(&path, "/containers/json?all=1");
    mf_path_filter(&path, "label", label);
    return mf_request_get(out, engine, &path, json_type_array, err);
}

typedef struct {
    mf_container_fate *fate;
    int64_t quiet_ms;
} inquest;

static int on_event(void *context, json_object *event, mf_error *err)
{
    (void)err;
    inquest *known = context;
    const char *action = mf_json_string(event, "Action");
    if (!action)
        return 0;
    known->fate->oom |= strcmp(action, "oom") == 0;
    known->fate->killed |= strcmp(action, "kill") == 0;
    if (strcmp(action, "die") == 0) {
        json_object *attributes = mf_json_get(mf_json_get(event, "Actor"), "Attributes");
        known->fate->died = true;
        known->fate->exit_code = json_object_get_int(mf_json_get(attributes, "exitCode"));
        known->quiet_ms = OOM_LAG_MS;
    }
    return strcmp(action, "destroy") == 0;
}

int mf_container_get_fate(mf_container_fate *out, mf_engine *engine, const mf_container_id *id,
                          mf_error *err)
{
    *out = (mf_container_fate){0};
    /* The engine holds this reply back while it is handling the exit, however long that takes. */
    mf_auto_json json_object *container = NULL;
    mf_error problem;
    if (mf_container_inspect(&container, engine, id->text, &problem) < 0 &&
        problem.code != MAYFLY_ENOTFOUND)
        return mf_fail(err, problem.code, "%s", problem.message);
    json_object *state = mf_json_get(container, "State");
    const char *status = mf_json_string(state, "Status");
    out->oom = mf_json_bool(state, "OOMKilled");
    out->died = status && !mf_json_bool(state, "Running") && strcmp(status, "created") != 0;
    out->exit_code = (int)mf_json_int(state, "ExitCode", 0);

    /* All that it remembers and all that follows, so that neither side's clock matters. */
    mf_auto_buf mf_buf path = MF_BUF(MF_PATH_MAX);
    mf_buf_puts(&path, "/events?since=1");
    mf_path_filter(&path, "container", id->text);
    if (path.failed)
        return mf_no_memory(err);
    inquest known = {.fate = out, .quiet_ms = DEATH_LAG_MS};
    mf_request request = {.method = "GET",
                          .path = path.data,
                          .handler = on_event,
                          .context = &known,
                          .quiet_ms = &known.quiet_ms};
    return mf_request_send(NULL, engine, &request, err);
}
