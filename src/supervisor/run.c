/* One job, from its start until all of its processes are gone and its output is sent. */
#include "supervisor/meter.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* How long a kernel gets to unwind from an interrupt, which saves its variables. */
#define INTERRUPT_GRACE_MS 1000

typedef struct {
    supervisor *self;
    meter gauge;
    mf_channels channels;
    int outputs[MF_OUTPUTS];
    int64_t allowance[MF_OUTPUTS];
    bool drop_excess, drop_excess_stderr;
    int proxy;
    uint16_t last_channel;
    pid_t kernel;
    int64_t give_up_ms;
    mf_wire_exit report;
} job;

enum {
    WATCH_SIGNALS = LINK_FDS,
    WATCH_KERNEL,
    WATCH_RESOLVER,
    WATCH_PROXY,
    WATCH_OUTPUTS,
    WATCH_CHANNELS = WATCH_OUTPUTS + MF_OUTPUTS,
};

static void job_close(job *it)
{
    mf_channels_close(&it->channels);
    for (int i = 0; i < MF_OUTPUTS; i++)
        mf_close(&it->outputs[i]);
    mf_close(&it->proxy);
}

static void launch_close(launch *what)
{
    for (size_t i = 0; i < MF_COUNT(what->fds); i++)
        mf_close(&what->fds[i]);
}

static int make_pipes(job *it, launch *what, int outputs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    what->fds[0] = ends[0];
    if (mf_channels_add(&it->channels, MF_CHANNEL_STDIN, MF_CHANNEL_PIPE, ends[1]) < 0 ||
        fcntl(ends[1], F_SETFL, O_NONBLOCK) < 0)
        return -1;
    for (int i = 0; i < outputs; i++) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return -1;
        it->outputs[i] = ends[0];
        what->fds[i + 1] = ends[1];
        if (fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
            return -1;
    }
    return 0;
}

static int proxy_listen(job *it)
{
    const int on = 1;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(MF_PROXY_PORT),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    it->proxy = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(it->proxy, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(it->proxy, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(it->proxy, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return listen(it->proxy, SOMAXCONN);
}

static void proxy_accept(job *it)
{
    int fd = accept4(it->proxy, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    /* Numbers are not reused soon, so late frames of a closed channel find no other. */
    it->last_channel = (uint16_t)(it->last_channel % UINT16_MAX + 1);
    if (fd >= 0 && mf_channels_add(&it->channels, it->last_channel, MF_CHANNEL_SOCKET, fd) == 0)
        mf_wire_put(it->channels.wire, MF_FRAME_OPEN, it->last_channel, NULL, 0);
}

static void stop(job *it, mf_stop reason)
{
    if (reason == MF_STOP_NONE || it->report.stop != MF_STOP_NONE)
        return;
    it->report.stop = reason;
    if (it->kernel && it->self->all.main && kernel_interrupt(&it->self->all.resident))
        it->give_up_ms = mf_now_ms() + INTERRUPT_GRACE_MS;
    else
        it->give_up_ms = 0;
}

/* Returns whether there may be more to read right now. */
static bool relay(job *it, int stream)
{
    int *fd = &it->outputs[stream];
    int64_t *allowance = &it->allowance[stream];
    char excess[MF_FRAME_DATA];
    ssize_t got = *allowance ? mf_wire_put_from(it->channels.wire, MF_FRAME_OUTPUT,
                                                (uint16_t)stream, *fd, (size_t)*allowance)
                             : read(*fd, excess, sizeof excess);
    if (got == 0)
        mf_close(fd);
    if (got <= 0)
        return false;
    if (*allowance)
        *allowance -= got;
    else if (it->drop_excess || (it->drop_excess_stderr && stream == MF_OUTPUT_STDERR))
        it->report.truncated = true;
    else
        stop(it, MF_STOP_OUTPUT);
    return true;
}

static void take_frames(job *it)
{
    host_link *link = &it->self->link;
    for (mf_frame frame; link_take(link, &frame);) {
        if (frame.type == MF_FRAME_MUTE && frame.channel < MF_OUTPUTS)
            mf_close(&it->outputs[frame.channel]);
        else if (mf_channels_receive(&it->channels, &frame) < 0)
            link->cancelled = true;
    }
    if (link->cancelled || link->lost)
        stop(it, MF_STOP_CANCEL);
}

/* A kernel stays alive, and says instead how the code ended. */
static void hear_kernel(job *it)
{
    family *all = &it->self->all;
    int code = 0;
    ssize_t got = recv(all->resident.control, &code, sizeof code, MSG_DONTWAIT);
    if (got == sizeof code) {
        all->main = 0;
        all->wait_status = W_EXITCODE(code & 0xff, 0);
    } else if (got >= 0) {
        mf_close(&all->resident.control);
    }
}

/* The job may have ended while the supervisor waited for a CPU, after its last poll. */
static bool has_just_ended(job *it)
{
    if (it->kernel)
        hear_kernel(it);
    family_reap(&it->self->all);
    return !it->self->all.main;
}

static void serve_once(job *it)
{
    supervisor *self = it->self;
    struct pollfd fds[WATCH_CHANNELS + MF_MAX_CHANNELS];
    size_t count = WATCH_CHANNELS + mf_channels_watch(&it->channels, fds + WATCH_CHANNELS);
    bool room = mf_wire_backlog(&self->link.wire) < MF_WIRE_BACKLOG;
    int watched[WATCH_CHANNELS] = {
        [WATCH_SIGNALS] = self->signals,
        [WATCH_KERNEL] = it->kernel ? self->all.resident.control : -1,
        [WATCH_RESOLVER] = self->resolver,
        [WATCH_PROXY] = room && it->channels.count < MF_MAX_CHANNELS ? it->proxy : -1,
    };
    for (int i = 0; i < MF_OUTPUTS; i++)
        watched[WATCH_OUTPUTS + i] = room ? it->outputs[i] : -1;
    for (int i = LINK_FDS; i < WATCH_CHANNELS; i++)
        fds[i] = (struct pollfd){.fd = watched[i], .events = POLLIN};
    link_poll(&self->link, fds, count, MF_MIN(it->gauge.due_ms, it->give_up_ms));

    mf_channels_serve(&it->channels, fds + WATCH_CHANNELS);
    for (int i = 0; i < MF_OUTPUTS; i++)
        if (fds[WATCH_OUTPUTS + i].revents)
            relay(it, i);
    if (fds[WATCH_PROXY].revents)
        proxy_accept(it);
    if (fds[WATCH_RESOLVER].revents)
        resolver_serve(self->resolver, it->report.wanted_host);
    if (fds[WATCH_KERNEL].revents)
        hear_kernel(it);
    struct signalfd_siginfo signals[4];
    if (fds[WATCH_SIGNALS].revents && read(self->signals, signals, sizeof signals) > 0) {
        meter_watch_pids(&it->gauge);
        family_reap(&self->all);
    }
    if (self->all.main) {
        take_frames(it);
        mf_stop reason = meter_check(&it->gauge);
        if (reason != MF_STOP_TIMEOUT || !has_just_ended(it))
            stop(it, reason);
    }
}

static void finish(job *it)
{
    supervisor *self = it->self;
    family *all = &self->all;
    it->report.wall_us = mf_now_us() - it->gauge.start_us;
    /* A kernel that still runs the job, or has closed its socket, can take no other. */
    bool busy = it->kernel && all->main && !has_just_ended(it);
    if (all->resident.is_kernel && (busy || all->resident.control < 0))
        family_kill_resident(all);
    family_sweep(all);
    resolver_serve(self->resolver, it->report.wanted_host);
    for (int i = 0; i < MF_OUTPUTS; i++)
        while (it->outputs[i] >= 0 && relay(it, i))
            link_make_room(&self->link);
    it->report.wait_status = all->wait_status;
    it->report.variables_lost = all->resident.is_kernel && all->resident_died;
    /* If nobody hears it now, the next client must. */
    all->resident_died &= self->link.lost;
    meter_finish(&it->gauge, &it->report, it->kernel ? all->resident.pid : 0);
    mf_wire_put(&self->link.wire, MF_FRAME_EXIT, 0, &it->report, sizeof it->report);
}

static int start(job *it, json_object *call, mf_error *err)
{
    supervisor *self = it->self;
    mf_auto_strv mf_strv argv = {0};
    mf_auto_strv mf_strv env = {0};
    MF_CLEANUP(launch_close) launch what = {&argv, &self->env, &env, {-1, -1, -1, -1}, true};
    if (mf_json_want_strings(&argv, mf_json_get(call, "argv"), "argv", err) < 0 ||
        mf_json_want_strings(&env, mf_json_get(call, "env"), "env", err) < 0)
        return -1;
    if (mf_json_bool(call, "kernel")) {
        if (kernel_start(self, err) < 0)
            return -1;
        it->kernel = self->all.resident.pid;
    }
    if (make_pipes(it, &what, mf_json_bool(call, "evidence") ? MF_OUTPUTS : MF_OUTPUT_EVIDENCE) <
            0 ||
        (mf_json_bool(call, "one_stream") && dup3(what.fds[1], what.fds[2], O_CLOEXEC) < 0))
        return mf_fail_errno(err, "cannot make the job's pipes");
    if (mf_json_bool(call, "proxy") && proxy_listen(it) < 0)
        return mf_fail_errno(err, "cannot listen for the proxy");

    meter_start(&it->gauge, self, call, it->kernel);
    self->all.wait_status = 0;
    pid_t pid = -1;
    if (it->kernel || (mf_json_bool(call, "fork") && self->all.resident.ready))
        pid = resident_request(self, &what);
    if (pid < 0 && it->kernel)
        return mf_fail(err, MAYFLY_EENGINE, "the session's interpreter has gone; call again");
    if (pid < 0 && (pid = process_start(&what)) <= 0)
        it->report.start_errno = errno;
    if (pid < 0) {
        /* Only the job's own limit makes that the job's failure. */
        meter_watch_pids(&it->gauge);
        if (!meter_hit_pids(&it->gauge)) {
            errno = (int)it->report.start_errno;
            return mf_fail_errno(err, "the engine's machine gave the job no process");
        }
    }
    self->all.main = MF_MAX(pid, 0);
    return 0;
}

int run(supervisor *self, json_object *call, mf_error *err)
{
    int64_t most = mf_json_int(call, "max_output", 0);
    MF_CLEANUP(job_close)
    job it = {.self = self,
              .channels.wire = &self->link.wire,
              .outputs = {-1, -1, -1},
              .allowance = {most, most, most},
              .drop_excess = mf_json_bool(call, "drop_excess"),
              .drop_excess_stderr = mf_json_bool(call, "drop_excess_stderr"),
              .proxy = -1,
              .give_up_ms = MF_NEVER};
    if (start(&it, call, err) < 0)
        return -1;
    /* Each message costs the engine as much as a tenth of a short job. */
    if (mf_json_bool(call, "captured"))
        self->link.hold_until_ms = it.gauge.due_ms;
    take_frames(&it);
    while (self->all.main && mf_now_ms() < it.give_up_ms)
        serve_once(&it);
    self->link.hold_until_ms = 0;
    finish(&it);
    return 0;
}
