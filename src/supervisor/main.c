/* The one argument is JSON: see supervisor_config in sandbox/spec.c. */
#include "supervisor/supervisor.h"

#include "base/io.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

static int read_list(mf_strv *out, json_object *config, const char *key, mf_error *err)
{
    json_object *list = mf_json_get(config, key);
    return list ? mf_json_want_strings(out, list, key, err) : 0;
}

static int set_up(supervisor *self, json_object *config, mf_error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGPIPE);
    /* An ignored signal would be inherited by every job. */
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    umask(022);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || sigprocmask(SIG_SETMASK, &signals, NULL) < 0 ||
        (self->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)) < 0 ||
        mf_set_nonblocking(STDIN_FILENO) < 0 || mf_set_nonblocking(STDOUT_FILENO) < 0 ||
        mf_wire_init(&self->link.wire) < 0)
        return mf_fail_errno(err, "cannot set up");
    /* Only for speed, so it may fail. */
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, MF_WIRE_BACKLOG);
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, MF_WIRE_BACKLOG);

    self->link.session = mf_json_bool(config, "session");
    self->link.lost = true;
    self->all.resident.control = -1;
    self->resolver = resolver_open();
    cgroup_open(&self->group);
    if (self->group.gvisor && gvisor_harden(mf_json_int(config, "gvisor_pids", 0), err) < 0)
        return -1;
    if (mounts_open(self, err) < 0 || read_list(&self->env, config, "env", err) < 0 ||
        read_list(&self->server_argv, config, "server", err) < 0 ||
        read_list(&self->server_env, config, "server_env", err) < 0)
        return -1;
    return read_list(&self->kernel_argv, config, "kernel", err);
}

static void greet(supervisor *self, json_object *facts)
{
    host_link *link = &self->link;
    mf_wire *wire = &link->wire;
    link_settle(link);
    link->bye_due = link->session;
    mf_wire_sent(wire, mf_wire_backlog(wire));
    link->lost = link->greeting_due = false;
    mf_buf_add(&wire->out, link->nonce, sizeof link->nonce);
    for (size_t i = 0; i < self->secret_count; i++)
        mf_wire_put(wire, MF_FRAME_SECRET, 0, self->secrets[i].data, self->secrets[i].len);
    size_t len = 0;
    const char *text = mf_json_text(facts, &len);
    mf_wire_put(wire, MF_FRAME_READY, 0, text, len);
}

static int perform(supervisor *self, json_object *call, mf_wire_done *done, mf_error *err)
{
    int work = self->mounts[MOUNT_WORK].fd;
    /* Before the files come, so that the server cannot read any. */
    if (mf_json_bool(call, "fork")) {
        server_start(self);
        resident_await(self);
    } else if (!self->all.resident.is_kernel) {
        family_kill_resident(&self->all);
    }
    /* An earlier call of a session may have taken away the right to write here. */
    if (self->link.session)
        fchmod(work, self->mounts[MOUNT_WORK].mode);
    if ((mf_json_bool(call, "files") && unpack(&self->link, work, err) < 0) || err->code)
        return -1;

    json_object *wanted = mf_json_get(call, "collect");
    bool changed_only = mf_json_bool(wanted, "changed");
    snapshot before = {0};
    int rc = changed_only && snapshot_take(&before, work, wanted) < 0 ? mf_no_memory(err) : 0;
    if (rc == 0 && mf_json_length(mf_json_get(call, "argv")))
        rc = run(self, call, err);
    const char *scratch = mf_json_string(call, "scratch");
    if (scratch)
        unlinkat(work, scratch, 0);
    if (rc == 0 && wanted)
        done->behind = collect(&self->link, work, wanted, changed_only ? &before : NULL);
    free(before.marks);
    return rc;
}

/* `err` may hold a failure from the secrets that came before the call. Returns whether the
 * container may be kept for later, as a session or for another job. */
static bool answer_call(supervisor *self, const mf_buf *text, mf_error *err)
{
    mf_auto_json json_object *call = NULL;
    mf_wire_done done = {0};
    self->link.cancelled = false;
    if (mf_json_parse_bytes(&call, text->data, text->len, err) == 0)
        perform(self, call, &done, err);
    done.code = err->code;
    done.clean = mf_json_bool(call, "reset") && reset(self);

    char payload[sizeof done + sizeof err->message];
    size_t len = strlen(err->message);
    memcpy(payload, &done, sizeof done);
    memcpy(payload + sizeof done, err->message, len);
    mf_wire_put(&self->link.wire, MF_FRAME_DONE, 0, payload, sizeof done + len);
    return self->link.session || done.clean;
}

/* Waits for a greeting or for the start of a call. False if the container has idled too long. */
static bool await_work(host_link *link, mf_frame *frame, int64_t idle_ms)
{
    int64_t busy_ms = mf_now_ms();
    for (;;) {
        /* Other frames are left over from the last call. */
        while (link_take(link, frame))
            if (frame->type >= MF_FRAME_SECRET && frame->type <= MF_FRAME_CALL)
                return true;
        if (link->greeting_due)
            return true;
        /* A client that is slow to take its result is not idle. A session's sends heartbeats. */
        busy_ms = mf_wire_backlog(&link->wire) ? mf_now_ms() : MF_MAX(busy_ms, link->heard_ms);
        int64_t deadline = idle_ms == MF_NEVER ? MF_NEVER : busy_ms + idle_ms;
        if (mf_now_ms() >= deadline)
            return false;
        struct pollfd fds[LINK_FDS];
        link_poll(link, fds, LINK_FDS, deadline);
    }
}

static void serve(supervisor *self, json_object *config)
{
    mf_auto_json json_object *facts = facts_gather(&self->group);
    mf_auto_buf mf_buf call = MF_BUF(MF_MESSAGE_MAX);
    mf_error err = {0};
    int64_t idle_ms = mf_json_int(config, "idle_ms", 0);
    int64_t patience_ms = mf_json_int(config, "greeting_ms", idle_ms);
    server_start(self);

    for (mf_frame frame = {0}; await_work(&self->link, &frame, patience_ms);) {
        patience_ms = idle_ms;
        if (self->link.greeting_due) {
            greet(self, facts);
        } else if (frame.type == MF_FRAME_SECRET) {
            secret_store(self, &frame, &err);
            continue;
        } else {
            mf_buf_add(&call, frame.data, frame.len);
            if (frame.type == MF_FRAME_PART)
                continue;
            /* The engine drops unread output when a container ends, so the client ends this one. */
            if (!answer_call(self, &call, &err))
                patience_ms = MF_NEVER;
        }
        mf_buf_cut(&call, 0);
        err = (mf_error){0};
    }
}

int main(int argc, char **argv)
{
    supervisor self = {0};
    mf_auto_json json_object *config = NULL;
    mf_error err = {.message = "it runs only as PID 1 of a container that mayfly made"};
    if (argc != 2 || getpid() != 1 || mf_json_parse(&config, argv[1], strlen(argv[1]), &err) < 0 ||
        set_up(&self, config, &err) < 0) {
        dprintf(STDERR_FILENO, "supervisor: %s\n", err.message);
        return 1;
    }
    serve(&self, config);
    return 0;
}
