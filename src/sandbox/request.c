/* Asking the supervisor for a call. */
#include "sandbox/call.h"

#include "base/text.h"
#include "wire/messages.h"

#include <string.h>

#define MAX_FILES_IN_RESULT (64 * MF_MIB)
#define TEXT(number) #number
#define PROXY_URL(port) "http://127.0.0.1:" TEXT(port)

static int send_secrets(mf_box *box, const mf_job *job, const mf_cancel *cancel, mf_error *err)
{
    for (size_t i = 0; i < job->secret_count; i++) {
        const mf_secret *secret = &job->secrets[i];
        const mf_buf *value = &secret->value;
        size_t skip = strlen(secret->name) + 1;
        /* Into an empty queue, which then need not grow and leave a copy behind. */
        if (mf_box_flush(box, 1, cancel, err) < 0)
            return -1;
        char *room = mf_wire_reserve(&box->wire);
        if (!room || mf_secrets_add(&box->secrets, &box->secret_count, secret->name, value->data,
                                    value->len) < 0)
            return mf_no_memory(err);
        memcpy(room, secret->name, skip);
        memcpy(room + skip, value->data, value->len);
        mf_wire_commit(&box->wire, MF_FRAME_SECRET, 0, skip + value->len);
        if (mf_box_flush(box, 1, cancel, err) < 0)
            return -1;
        mf_wire_wipe(&box->wire);
    }
    return 0;
}

static int add_proxy_env(mf_strv *env, const mf_strv *hosts)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};
    int rc = 0;
    for (size_t i = 0; i < MF_COUNT(names); i++)
        rc |= mf_strv_addf(env, "%s=" PROXY_URL(MF_PROXY_PORT), names[i]);
    /* Loopback is the job's own, unless the user has allowed the host's. */
    for (size_t i = 0; i < hosts->count; i++)
        if (mf_egress_is_loopback(hosts->items[i]))
            return rc;
    rc |= mf_strv_add(env, "no_proxy=localhost,127.0.0.1,::1," MF_HOSTNAME);
    return rc | mf_strv_add(env, "NO_PROXY=localhost,127.0.0.1,::1," MF_HOSTNAME);
}

int64_t mf_call_file_budget(const mf_call *call)
{
    bool in_result = call->step == MF_STEP_RUN && !call->job->out_dir;
    return in_result ? MF_MIN(call->limits.disk, MAX_FILES_IN_RESULT) : call->limits.disk;
}

static void add_collect(json_object *request, const mf_call *call)
{
    const mf_job *job = call->job;
    bool running = call->step == MF_STEP_RUN;
    bool all = running ? job->out_dir && !job->collect.count : call->step == MF_STEP_EXPORT;
    if (!all && !(running && (job->collect.count || job->count_files)))
        return;
    json_object *collect = mf_json_set(request, "collect", json_object_new_object());
    json_object *globs = mf_json_set(collect, "globs", json_object_new_array());
    if (all)
        mf_json_push(globs, json_object_new_string("*"));
    for (size_t i = 0; !all && i < job->collect.count; i++) {
        const char *glob = job->collect.items[i];
        glob += mf_starts_with(glob, MF_WORK_DIR "/") ? sizeof MF_WORK_DIR
                : mf_starts_with(glob, "./")          ? 2
                                                      : 0;
        mf_json_push(globs, json_object_new_string(glob));
    }
    mf_json_set_bool(collect, "changed", !running || job->collect_mode == MF_COLLECT_CHANGED);
    mf_json_set_bool(collect, "names_only", running && job->collect_mode == MF_COLLECT_NAMES);
    mf_json_set_int(collect, "max_bytes", mf_call_file_budget(call));
}

/* Byte for byte: an argument need not be UTF-8, and the supervisor does not ask that it be. */
static void set_words(json_object *request, const char *key, const mf_strv *words)
{
    json_object *list = mf_json_set(request, key, json_object_new_array());
    for (size_t i = 0; i < words->count; i++)
        mf_json_push(list, json_object_new_string(words->items[i]));
}

static void set_flag(json_object *request, const char *key, bool value)
{
    if (value)
        mf_json_set_bool(request, key, true);
}

int mf_call_send(mf_box *box, const mf_call *call, const mf_cancel *cancel, mf_error *err)
{
    const mf_job *job = call->job;
    const mf_limits *limits = &call->limits;
    bool running = call->step == MF_STEP_RUN;
    bool proxy = call->egress != NULL;
    mf_auto_strv mf_strv env = {0};
    if ((proxy && add_proxy_env(&env, &job->allow_hosts) < 0) ||
        mf_strv_extend(&env, &job->env) < 0)
        return mf_no_memory(err);

    mf_auto_json json_object *request = json_object_new_object();
    set_words(request, "argv", call->argv);
    set_words(request, "env", &env);
    mf_json_set_int(request, "timeout_ms",
                    limits->timeout_ms == MF_UNLIMITED ? 0 : limits->timeout_ms);
    mf_json_set_int(request, "millicpus", limits->millicpus);
    mf_json_set_int(request, "max_output", limits->max_output);
    set_flag(request, "drop_excess", !running || job->drop_excess);
    set_flag(request, "drop_excess_stderr", job->drop_excess_stderr);
    set_flag(request, "evidence", running && job->evidence);
    /* A limit is for each stream, and one stream could split a secret in the other. */
    set_flag(request, "one_stream",
             running && job->one_stream && limits->max_output == MF_UNLIMITED &&
                 !job->secret_count && !box->secret_count);
    set_flag(request, "proxy", proxy);
    set_flag(request, "captured", !proxy && !job->sink);
    set_flag(request, "files", call->with_files);
    set_flag(request, "fork", call->fork);
    set_flag(request, "kernel", call->kernel);
    set_flag(request, "reset", call->reset);
    if (call->scratch_code)
        mf_json_set_string(request, "scratch", call->code_path);
    add_collect(request, call);

    size_t len = 0;
    const char *text = mf_json_text(request, &len);
    if (len > MF_MESSAGE_MAX)
        return mf_invalid(
            err, "the arguments and environment are larger than the limit of 4m; pass a file");
    if (running && send_secrets(box, job, cancel, err) < 0)
        return -1;
    size_t head = len - MF_MIN(len, MF_FRAME_DATA);
    mf_wire_put_all(&box->wire, MF_FRAME_PART, 0, text, head);
    mf_wire_put(&box->wire, MF_FRAME_CALL, 0, text + head, len - head);
    return 0;
}
