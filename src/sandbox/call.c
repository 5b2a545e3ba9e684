/* The host's side of a call. Every frame is treated as hostile. */
#include "sandbox/call.h"

#include "sandbox/files.h"
#include "sandbox/monitor.h"
#include "wire/channel.h"
#include "wire/messages.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* How long to wait for the verdict of a cancelled job; and past a time limit's backstop, in units
 * of the engine's patience. */
#define CANCEL_GRACE_MS 3000
#define VERDICT_GRACE 5
#define MAX_CAPTURED MF_GIB

typedef struct {
    mf_result *result;
    mf_box *box;
    const mf_call *call;
    bool streaming;
    mf_channels channels;
    mf_monitor *monitor;
    mf_receiver files;
    mf_mask masks[MF_OUTPUTS];
    int64_t received[MF_OUTPUTS];
    bool muted[MF_OUTPUTS];
    int64_t deadline_ms;
    bool cancelled, exited, done;
    mf_wire_exit report;

    /* A sink may block for long, and a session must hear from its client meanwhile. */
    pthread_mutex_t box_lock; /* free only while the sink runs */
    pthread_t heart;
    mf_cancel heart_stop;
} exchange;

static int damaged(mf_error *err)
{
    return mf_fail(err, MAYFLY_EENGINE, "the container broke the protocol");
}

static void *beat(void *context)
{
    exchange *it = context;
    while (mf_wait(-1, 0, mf_now_ms() + MF_HEARTBEAT_MS, &it->heart_stop, NULL) == 0) {
        if (pthread_mutex_trylock(&it->box_lock) != 0)
            continue;
        mf_box_heartbeat(it->box);
        pthread_mutex_unlock(&it->box_lock);
    }
    return NULL;
}

/* Time in which this process could not listen is not held against the container. */
static void extend_deadline(exchange *it, int64_t ms)
{
    if (it->deadline_ms != MF_NEVER)
        it->deadline_ms += ms;
}

static void to_sink(exchange *it, mf_output stream, const char *data, size_t len)
{
    const mf_job *job = it->call->job;
    if (it->muted[stream] || !len)
        return;
    *it->call->committed = true;
    int64_t before = mf_now_ms();
    pthread_mutex_unlock(&it->box_lock);
    it->muted[stream] = job->sink(job->sink_context, (mf_stream)stream, data, len) < 0;
    pthread_mutex_lock(&it->box_lock);
    it->box->active_ms = mf_now_ms();
    extend_deadline(it, it->box->active_ms - before);
    if (it->muted[stream])
        mf_wire_put(&it->box->wire, MF_FRAME_MUTE, (uint16_t)stream, NULL, 0);
}

static int deliver(exchange *it, mf_output stream, const char *data, size_t len, mf_error *err)
{
    mf_result *result = it->result;
    if (stream != MF_OUTPUT_EVIDENCE && it->streaming) {
        to_sink(it, stream, data, len);
        return 0;
    }
    mf_buf *kept = stream == MF_OUTPUT_EVIDENCE ? &result->evidence : &result->streams[stream];
    kept->max = 4 * MAX_CAPTURED;
    return mf_buf_add(kept, data, len) < 0 ? mf_no_memory(err) : 0;
}

static int take_output(exchange *it, const mf_frame *frame, mf_error *err)
{
    const mf_box *box = it->box;
    mf_output stream = frame->channel;
    if (stream >= MF_OUTPUTS || it->exited ||
        (it->received[stream] += (int64_t)frame->len) > it->call->limits.max_output)
        return damaged(err);
    if (!box->secret_count)
        return deliver(it, stream, frame->data, frame->len, err);
    mf_auto_buf mf_buf safe = MF_BUF(MF_GIB);
    if (mf_mask_feed(&safe, &it->masks[stream], box->secrets, box->secret_count, frame->data,
                     frame->len) < 0)
        return mf_no_memory(err);
    return deliver(it, stream, safe.data, safe.len, err);
}

/* A stream that was cut short may end in most of a value, so its held tail is dropped. */
static int end_outputs(exchange *it, bool whole, mf_error *err)
{
    const mf_box *box = it->box;
    int rc = 0;
    for (mf_output stream = 0; box->secret_count && stream < MF_OUTPUTS; stream++) {
        mf_auto_buf mf_buf tail = MF_BUF(MF_GIB);
        mf_mask_finish(whole ? &tail : NULL, &it->masks[stream]);
        if (tail.len)
            rc |= deliver(it, stream, tail.data, tail.len, err);
    }
    return rc;
}

static int take_sample(exchange *it, const mf_frame *frame, mf_error *err)
{
    mf_egress *egress = it->call->egress;
    mf_wire_sample got;
    if (frame->len != sizeof got)
        return damaged(err);
    memcpy(&got, frame->data, sizeof got);
    mf_monitor_add(it->monitor, &(mf_sample){got.at_ms, got.cpu_us, got.memory, got.processes,
                                             got.open_files, egress ? mf_egress_bytes(egress) : 0});
    return 0;
}

static int take_connection(exchange *it, const mf_frame *frame, mf_error *err)
{
    int pair[2];
    if (!it->call->egress || frame->channel == MF_CHANNEL_STDIN)
        return damaged(err);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return mf_fail_errno(err, "cannot make a socket for the proxy");
    *it->call->committed = true;
    mf_egress_accept(it->call->egress, pair[1]);
    if (mf_channels_add(&it->channels, frame->channel, MF_CHANNEL_SOCKET, pair[0]) < 0) {
        mf_wire_put(&it->box->wire, MF_FRAME_END, frame->channel, NULL, 0);
        mf_wire_put(&it->box->wire, MF_FRAME_STOP, frame->channel, NULL, 0);
    }
    return 0;
}

static int take_exit(exchange *it, const mf_frame *frame, mf_error *err)
{
    if (frame->len != sizeof it->report || it->exited)
        return damaged(err);
    memcpy(&it->report, frame->data, frame->len);
    it->exited = true;
    if (!it->cancelled)
        it->deadline_ms = MF_NEVER;
    mf_channels_close(&it->channels);
    return end_outputs(it, it->report.stop == MF_STOP_NONE && !it->report.truncated, err);
}

static int take_done(exchange *it, const mf_frame *frame, mf_error *err)
{
    mf_wire_done done;
    if (frame->len < sizeof done)
        return damaged(err);
    memcpy(&done, frame->data, sizeof done);
    it->done = true;
    it->result->files_behind = done.behind;
    /* An engine reports a memory kill for the container, which would be blamed on a later job. */
    it->box->clean = it->call->reset && done.clean && !it->box->secret_count &&
                     it->report.stop != MF_STOP_MEMORY;
    if (done.code)
        return mf_fail(err, done.code == MAYFLY_EINVALID ? MAYFLY_EINVALID : MAYFLY_EENGINE, "%.*s",
                       (int)(frame->len - sizeof done), frame->data + sizeof done);
    return it->exited || !it->call->argv->count ? 0 : damaged(err);
}

static int take_frame(exchange *it, const mf_frame *frame, mf_error *err)
{
    switch (frame->type) {
    case MF_FRAME_PING:
        return 0;
    case MF_FRAME_OUTPUT:
        return take_output(it, frame, err);
    case MF_FRAME_SAMPLE:
        return take_sample(it, frame, err);
    case MF_FRAME_OPEN:
        return take_connection(it, frame, err);
    case MF_FRAME_EXIT:
        return take_exit(it, frame, err);
    case MF_FRAME_FILE:
    case MF_FRAME_FILE_DATA:
        *it->call->committed |= it->files.out_dir != NULL;
        return mf_receiver_take(&it->files, frame, err);
    case MF_FRAME_DONE:
        return take_done(it, frame, err);
    default:
        return frame->type < MF_FRAME_OPEN || mf_channels_receive(&it->channels, frame) < 0
                   ? damaged(err)
                   : 0;
    }
}

/* The job is asked to stop, so that its output and figures still come. */
static void ask_to_stop(exchange *it)
{
    it->cancelled = true;
    it->deadline_ms = mf_now_ms() + CANCEL_GRACE_MS;
    mf_wire_put(&it->box->wire, MF_FRAME_CANCEL, 0, NULL, 0);
}

static int wait_for_more(exchange *it, const mf_cancel *cancel, mf_error *err)
{
    struct pollfd fds[MF_BOX_FDS + MF_MAX_CHANNELS];
    size_t count = MF_BOX_FDS + mf_channels_watch(&it->channels, fds + MF_BOX_FDS);
    int64_t before = mf_now_ms();
    if (mf_box_poll(it->box, fds, count, it->cancelled ? NULL : cancel, err) == 0) {
        /* A poll outlasts a heartbeat only if the process was suspended, as by Ctrl-Z. */
        extend_deadline(it, MF_MAX(mf_now_ms() - before - MF_HEARTBEAT_MS, 0));
        mf_channels_serve(&it->channels, fds + MF_BOX_FDS);
        *it->call->committed |= it->channels.consumed;
        if (it->channels.source_errno && !it->cancelled)
            ask_to_stop(it);
    } else if (err->code == MAYFLY_ECANCELLED) {
        ask_to_stop(it);
    } else {
        return it->cancelled ? mf_cancelled(err) : -1;
    }
    if (mf_now_ms() < it->deadline_ms)
        return 0;
    it->box->silent = !it->cancelled;
    return it->cancelled ? mf_cancelled(err)
                         : mf_fail(err, MAYFLY_EENGINE, "the container gave no verdict in time");
}

static int converse(exchange *it, const mf_cancel *cancel, mf_error *err)
{
    const mf_call *call = it->call;
    const mf_job *job = call->job;
    mf_box *box = it->box;
    if (mf_call_send(box, call, cancel, err) < 0 ||
        (call->with_files && mf_pack(box, call, cancel, err) < 0))
        return -1;
    it->files.secrets = box->secrets;
    it->files.secret_count = box->secret_count;

    const mf_buf *input = call->input ? call->input : &job->input;
    bool running = call->step == MF_STEP_RUN;
    if (running && call->argv->count && !call->input && job->input_fd >= 0
            ? mf_channels_add(&it->channels, MF_CHANNEL_STDIN, MF_CHANNEL_SOURCE, job->input_fd)
            : mf_channels_add_bytes(&it->channels, MF_CHANNEL_STDIN, input->data,
                                    running ? input->len : 0))
        return mf_no_memory(err);
    if (call->limits.timeout_ms != MF_UNLIMITED)
        it->deadline_ms = mf_now_ms() + MF_WALL_FACTOR * call->limits.timeout_ms +
                          VERDICT_GRACE * mf_engine_patience_ms(box->engine);

    while (!it->done) {
        mf_frame frame;
        int got = mf_wire_next(&box->wire, &frame);
        if (got < 0)
            return damaged(err);
        if ((got ? take_frame(it, &frame, err) : wait_for_more(it, cancel, err)) < 0)
            return -1;
    }
    return 0;
}

static void start_failed(mf_result *result, const char *program, int problem)
{
    result->status = MAYFLY_FAILED;
    result->exit_code = problem == ENOENT ? 127 : 126;
    errno = problem;
    if (problem == ENOENT)
        mf_error_set(&result->error, MAYFLY_ENOTFOUND,
                     "%.200s: no such program in the sandbox (or its #! interpreter is missing)",
                     program);
    else
        mf_error_set_errno(&result->error, MAYFLY_EINVALID, "cannot start %.200s", program);
}

static void give_verdict(mf_result *result, mf_wire_exit *report, const char *program)
{
    static const mayfly_status stops[] = {[MF_STOP_TIMEOUT] = MAYFLY_TIMEOUT,
                                          [MF_STOP_MEMORY] = MAYFLY_MEMORY_LIMIT,
                                          [MF_STOP_OUTPUT] = MAYFLY_OUTPUT_LIMIT,
                                          [MF_STOP_CANCEL] = MAYFLY_CANCELLED};
    int status = (int)report->wait_status;
    result->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : -1;
    result->status = !WIFEXITED(status)  ? MAYFLY_SIGNALED
                     : result->exit_code ? MAYFLY_FAILED
                                         : MAYFLY_OK;
    if (report->stop > MF_STOP_NONE && report->stop <= MF_STOP_CANCEL)
        result->status = stops[report->stop];
    if (report->start_errno)
        start_failed(result, program, (int)report->start_errno);
    result->wall_us = report->wall_us;
    result->cpu_us = report->cpu_us;
    result->peak_memory = report->peak_memory;
    result->hit_pids = report->hit_pids;
    result->hit_disk = report->hit_disk;
    result->truncated = report->truncated;
    result->variables_lost = report->variables_lost;
    if (*report->wanted_host)
        result->wanted_host = strndup(report->wanted_host, sizeof report->wanted_host);
}

/* A job whose files did not all come back has not simply succeeded. */
static int judge_files(exchange *it, bool whole, mf_error *err)
{
    const mf_error *trouble = &it->files.trouble;
    if (!whole)
        return damaged(err);
    if (trouble->code == MAYFLY_ESYSTEM) {
        *err = *trouble;
        return -1;
    }
    if (trouble->code && it->result->status == MAYFLY_OK) {
        it->result->status = MAYFLY_OUTPUT_LIMIT;
        it->result->error = *trouble;
    }
    return 0;
}

static int converse_with_heart(exchange *it, const mf_cancel *cancel, mf_error *err)
{
    bool needed = it->streaming && it->box->shape.role == MF_ROLE_SESSION;
    if (needed && mf_cancel_init(&it->heart_stop, err) < 0)
        return -1;
    pthread_mutex_lock(&it->box_lock);
    bool beating = needed && pthread_create(&it->heart, NULL, beat, it) == 0;
    int rc = needed && !beating ? mf_fail(err, MAYFLY_ESYSTEM, "cannot start a thread")
                                : converse(it, cancel, err);
    if (beating) {
        mf_cancel_raise(&it->heart_stop);
        pthread_join(it->heart, NULL);
    }
    pthread_mutex_unlock(&it->box_lock);
    mf_cancel_close(&it->heart_stop);
    return rc;
}

int mf_box_call(mf_result *result, mf_box *box, const mf_call *call, const mf_cancel *cancel,
                mf_error *err)
{
    const mf_job *job = call->job;
    bool running = call->step == MF_STEP_RUN;
    exchange it = {.result = result,
                   .box = box,
                   .call = call,
                   .streaming = running && job->sink && !job->test_count,
                   .channels.wire = &box->wire,
                   .files = {.result = result,
                             .out_dir = running ? job->out_dir : NULL,
                             .force = job->force,
                             .names_only = running && job->collect_mode == MF_COLLECT_NAMES,
                             .budget = mf_call_file_budget(call),
                             .root = -1,
                             .dir = -1,
                             .draft = MF_DRAFT},
                   .deadline_ms = MF_NEVER,
                   .box_lock = PTHREAD_MUTEX_INITIALIZER,
                   .heart_stop.fd = -1};
    result->limits = call->limits;
    if (!(it.monitor = mf_monitor_new(&call->limits)))
        return mf_no_memory(err);
    box->clean = false;
    box->active_ms = mf_now_ms();
    int rc = converse_with_heart(&it, cancel, err);
    if ((errno = it.channels.source_errno)) {
        mf_error_set_errno(err, MAYFLY_ESYSTEM, "cannot read the job's standard input");
        rc = -1;
    }

    mf_channels_close(&it.channels);
    end_outputs(&it, false, NULL);
    if (it.exited)
        give_verdict(result, &it.report, call->argv->count ? call->argv->items[0] : "");
    bool whole = mf_receiver_close(&it.files);
    if (rc == 0)
        rc = judge_files(&it, whole, err);
    mf_monitor_finish(it.monitor, result);
    if (box->secret_count) {
        mf_wire_wipe(&box->wire);
        explicit_bzero(&it.report, sizeof it.report);
        if (rc < 0)
            result->error = *err;
        if (mf_mask_result(result, box->secrets, box->secret_count) < 0) {
            mf_result_free(result);
            return mf_no_memory(err);
        }
        if (rc < 0)
            *err = result->error;
    }
    return rc;
}
