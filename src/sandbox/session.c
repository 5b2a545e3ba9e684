/* A session is a container, and a file named by its id that describes it and is its lock. */
#include "sandbox/session.h"

#include "base/io.h"
#include "sandbox/call.h"
#include "sandbox/check.h"
#include "sandbox/client_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#define FOLDER "sessions"

static int no_session(const char *id, mf_error *err)
{
    return mf_fail(err, MAYFLY_ENOTFOUND,
                   "there is no session %.64s; it may have idled out or been stopped", id);
}

static const char *text_of(json_object *record, const char *key)
{
    const char *text = mf_json_string(record, key);
    return text ? text : "";
}

/* Returns the file, open. */
static int read_record(json_object **out, mf_client *client, const char *id, mf_error *err)
{
    if (strlen(id) != sizeof(mf_session_id) - 1 || id[strspn(id, "0123456789abcdef")])
        return no_session(id, err);
    mf_auto_close int folder = mf_state_open(client, FOLDER, false, NULL);
    mf_auto_close int fd = openat(folder, id, O_RDONLY | O_CLOEXEC);
    mf_auto_buf mf_buf text = MF_BUF(16 * MF_MIB);
    if (fd < 0 && folder >= 0 && errno != ENOENT)
        return mf_fail_errno(err, "cannot read the session %s", id);
    if (fd < 0 || mf_read_all(&text, fd) < 0 || mf_json_parse(out, text.data, text.len, NULL) < 0)
        return no_session(id, err);
    return mf_steal_fd(&fd);
}

static void forget(mf_client *client, const char *id)
{
    mf_auto_close int folder = mf_state_open(client, FOLDER, false, NULL);
    unlinkat(folder, id, 0);
}

static json_object *make_record(const mf_session_id *id, const mf_box *box, const mf_job *template)
{
    char created[32];
    time_t now = time(NULL);
    struct tm parts;
    strftime(created, sizeof created, "%FT%TZ", gmtime_r(&now, &parts));
    /* Its default depends on how each call takes its output. */
    mf_limits limits = box->shape.limits;
    limits.max_output = template->limits.max_output;

    json_object *record = json_object_new_object();
    mf_json_set_string(record, "id", id->text);
    mf_json_set_string(record, "language", box->shape.runtime->name);
    mf_json_set_string(record, "created", created);
    mf_json_set(record, "limits", mf_limits_to_json(&limits));
    mf_json_set_string(record, "container", box->id.text);
    mf_json_set_string(record, "image_id", box->shape.image->id.text);
    mf_json_set_string(record, "image", template->image);
    mf_json_set_string(record, "oci_runtime", template->oci_runtime);
    mf_json_set(record, "pip", mf_json_new_strings(&template->pip));
    mf_json_set(record, "allow_hosts", mf_json_new_strings(&template->allow_hosts));
    mf_json_set(record, "env", mf_json_new_strings(&template->env));
    return record;
}

static int furnish(const mf_session_id *id, int folder, mf_client *client, mf_box *box,
                   const mf_job *template, const mf_cancel *cancel, mf_error *err)
{
    bool committed = false;
    mf_job only_files = *template;
    only_files.code = (mf_buf){0};
    only_files.collect = (mf_strv){0};
    only_files.out_dir = NULL;
    mf_call call = {.job = &only_files,
                    .limits = box->shape.limits,
                    .argv = &(mf_strv){0},
                    .with_files = true,
                    .notes = &client->options.progress,
                    .committed = &committed};
    mf_auto_result mf_result result = MF_RESULT;
    if (mf_check_require(box->facts, &box->shape.limits, err) < 0 ||
        mf_box_call(&result, box, &call, cancel, err) < 0)
        return -1;

    size_t len = 0;
    mf_auto_json json_object *record = make_record(id, box, template);
    const char *text = mf_json_text(record, &len);
    mf_auto_close int fd = openat(folder, id->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || mf_write_all(fd, text, len) < 0
               ? mf_fail_errno(err, "cannot record the session")
               : 0;
}

int mf_session_start(mf_session_id *out, mf_client *client, const mf_job *template, int64_t idle_ms,
                     const mf_cancel *cancel, mf_error *err)
{
    mf_shape shape;
    mf_session_id id;
    if (template->session)
        return mf_invalid(err, "a session cannot be started in another");
    if (mf_client_shape(&shape, client, template, cancel, err) < 0 ||
        mf_random_hex(id.text, sizeof id.text, err) < 0)
        return -1;
    shape.role = MF_ROLE_SESSION;
    shape.secrets = true;
    shape.idle_ms = idle_ms ? idle_ms : MF_SESSION_IDLE_MS;

    mf_auto_close int folder = mf_state_open(client, FOLDER, true, err);
    mf_auto_json json_object *spec = NULL;
    mf_auto_box mf_box *box = NULL;
    if (folder < 0 || mf_spec(&spec, &shape, client->label, err) < 0 ||
        mf_box_create(&box, client->engine, &shape, spec, cancel, err) < 0)
        return -1;
    if (furnish(&id, folder, client, box, template, cancel, err) == 0) {
        *out = id;
        return 0;
    }
    forget(client, id.text);
    mf_container_remove(client->engine, box->id.text, NULL);
    return -1;
}

int mf_session_list(json_object **out, mf_client *client, mf_error *err)
{
    static const char *const shown[] = {"id", "language", "created", "limits"};
    mf_auto_close int folder = mf_state_open(client, FOLDER, false, NULL);
    mf_auto_strv mf_strv ids = {0};
    mf_auto_json json_object *list = json_object_new_array();
    if (mf_state_list(&ids, folder, err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++) {
        mf_auto_json json_object *record = NULL;
        mf_auto_close int fd = read_record(&record, client, ids.items[i], NULL);
        int running =
            fd < 0 ? 0 : mf_container_runs(client->engine, text_of(record, "container"), err);
        if (running < 0)
            return -1;
        if (!running && fd >= 0)
            forget(client, ids.items[i]);
        json_object *entry = running ? mf_json_push(list, json_object_new_object()) : NULL;
        for (size_t k = 0; entry && k < MF_COUNT(shown); k++)
            mf_json_set(entry, shown[k], json_object_get(mf_json_get(record, shown[k])));
    }
    *out = mf_steal(&list);
    return 0;
}

int mf_session_stop(mf_client *client, const char *id, mf_error *err)
{
    mf_auto_json json_object *record = NULL;
    mf_auto_close int fd = read_record(&record, client, id, err);
    if (fd < 0 || mf_container_remove(client->engine, text_of(record, "container"), err) < 0)
        return -1;
    forget(client, id);
    return 0;
}

static int fixed(const char *what, mf_error *err)
{
    return mf_invalid(err, "a session's %s is fixed when it starts; leave it out, or start another",
                      what);
}

static int describe(const mf_runtime **runtime, mf_limits *limits, json_object *record,
                    mf_client *client, const mf_job *job, mf_error *err)
{
    mf_limits own = {0};
    const mf_runtime *asked = NULL;
    mf_auto_strv mf_strv pip = {0};
    if (mf_runtime_find(runtime, &client->runtimes, text_of(record, "language"), err) < 0 ||
        mf_limits_from_json(&own, mf_json_get(record, "limits"), err) < 0 ||
        mf_json_want_strings(&pip, mf_json_get(record, "pip"), "pip", err) < 0 ||
        (job->language && mf_runtime_find(&asked, &client->runtimes, job->language, err) < 0))
        return -1;
    /* A file's extension counts unless the session's runtime knows it too, or none does. */
    if (!asked && job->code_name)
        mf_runtime_for_file(&asked, &client->runtimes, job->code_name, NULL);
    if (asked && asked != *runtime && (job->language || strcmp(asked->file, (*runtime)->file) != 0))
        return mf_invalid(err, "this session runs %s, not %s; start another for that",
                          (*runtime)->name, asked->name);

    *limits = job->limits;
    mf_limits_fill(limits, &own);
    /* The engine may have fewer CPUs than were asked for at the start. */
    if (limits->memory != own.memory || limits->millicpus < own.millicpus ||
        limits->pids != own.pids || limits->disk != own.disk)
        return fixed("limit on memory, CPUs, processes and disk", err);
    limits->millicpus = own.millicpus;
    if (job->image && strcmp(job->image, text_of(record, "image")) != 0)
        return fixed("image", err);
    if (job->oci_runtime && strcmp(job->oci_runtime, text_of(record, "oci_runtime")) != 0)
        return fixed("OCI runtime", err);
    for (size_t i = 0; i < job->pip.count; i++)
        if (!mf_strv_has(&pip, job->pip.items[i]))
            return fixed("list of packages", err);
    return 0;
}

int mf_session_describe(const mf_runtime **runtime, mf_limits *limits, mf_client *client,
                        const mf_job *job, mf_error *err)
{
    mf_auto_json json_object *record = NULL;
    mf_auto_close int fd = read_record(&record, client, job->session, err);
    return fd < 0 ? -1 : describe(runtime, limits, record, client, job, err);
}

int mf_turn_begin(mf_turn *turn, mf_client *client, const mf_job *job, const mf_cancel *cancel,
                  mf_error *err)
{
    mf_auto_json json_object *record = NULL;
    turn->shape = (mf_shape){.image = &turn->image, .role = MF_ROLE_SESSION};
    if ((turn->lock = read_record(&record, client, job->session, err)) < 0 ||
        mf_client_resolve(&turn->shape.runtime, &turn->shape.limits, client, job, err) < 0 ||
        mf_job_copy(&turn->job, job, err) < 0)
        return -1;
    snprintf(turn->container.text, sizeof turn->container.text, "%s", text_of(record, "container"));
    snprintf(turn->image.id.text, sizeof turn->image.id.text, "%s", text_of(record, "image_id"));
    mf_strv_free(&turn->job.env);
    if (mf_json_want_strings(&turn->job.env, mf_json_get(record, "env"), "env", err) < 0 ||
        (!job->allow_hosts.count &&
         mf_json_want_strings(&turn->job.allow_hosts, mf_json_get(record, "allow_hosts"),
                              "allow_hosts", err) < 0))
        return -1;
    if (mf_strv_extend(&turn->job.env, &job->env) < 0)
        return mf_no_memory(err);
    return mf_state_lock(turn->lock, LOCK_EX, cancel, err);
}

int mf_turn_connect(mf_box **out, mf_turn *turn, mf_client *client, const mf_cancel *cancel,
                    mf_error *err)
{
    if (mf_box_join(out, client->engine, &turn->shape, &turn->container, cancel, err) == 0)
        return 0;
    if (err->code == MAYFLY_ECANCELLED ||
        mf_container_runs(client->engine, turn->container.text, NULL) != 0)
        return -1;
    forget(client, turn->job.session);
    return no_session(turn->job.session, err);
}

void mf_turn_end(mf_turn *turn)
{
    mf_close(&turn->lock);
    mf_job_free(&turn->job);
}
