/*
 * The interpreters that outlive a job. Each gets a socket as descriptor 3, and speaks in ints:
 * 0 once it has loaded, then for each request the pid of a server's child, or a kernel's exit code.
 *
 * A request is one byte with descriptors: a file of NUL-ended strings (the arguments' count, the
 * arguments, then variables), and the job's 0, 1, 2 and perhaps 3. A fork server only passes them
 * to its child, so it never holds a job's data.
 *
 * A kernel is interrupted with SIGINT, which it ignores until the job's code starts. So the byte
 * "s" goes first, for it to find if it has missed the signal.
 */
#include "supervisor/supervisor.h"

#include "base/io.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define ANSWER_MS 120000

static int start(supervisor *self, const mf_strv *argv, const mf_strv *more_env, bool is_kernel)
{
    /* Pipes, since an interpreter sets up its streams by what kind of file they are. */
    int pair[2];
    int idle[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    mf_auto_close int ours = pair[0];
    mf_auto_close int theirs = pair[1];
    if (pipe2(idle, O_CLOEXEC) < 0)
        return -1;
    pid_t pid = process_start(
        &(launch){argv, &self->env, more_env, {idle[0], idle[1], idle[1], theirs}, is_kernel});
    close(idle[0]);
    close(idle[1]);
    if (pid <= 0)
        return -1;
    self->all.resident =
        (resident){.pid = pid, .control = mf_steal_fd(&ours), .is_kernel = is_kernel};
    return 0;
}

void server_start(supervisor *self)
{
    resident *server = &self->all.resident;
    if (!server->pid && !server->broken && self->server_argv.count)
        server->broken = start(self, &self->server_argv, &self->server_env, false) < 0;
}

int kernel_start(supervisor *self, mf_error *err)
{
    if (!self->all.resident.pid && start(self, &self->kernel_argv, NULL, true) < 0)
        return mf_fail_errno(err, "cannot start %s", self->kernel_argv.items[0]);
    if (!resident_await(self))
        return mf_fail(err, MAYFLY_EENGINE, "the session's interpreter did not start");
    return 0;
}

bool kernel_interrupt(const resident *kernel)
{
    send(kernel->control, "s", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    return kill(kernel->pid, SIGINT) == 0;
}

/* Its next number, or -1 after killing it. */
static int hear(supervisor *self)
{
    host_link *link = &self->link;
    struct pollfd fds[LINK_FDS + 1] = {[LINK_FDS] = {self->all.resident.control, POLLIN, 0}};
    int64_t deadline = mf_now_ms() + ANSWER_MS;
    int64_t ping_at = mf_now_ms() + MF_HEARTBEAT_MS;
    while (!fds[LINK_FDS].revents && !link->lost && mf_now_ms() < deadline) {
        link_poll(link, fds, MF_COUNT(fds), ping_at);
        if (mf_now_ms() >= ping_at) {
            mf_wire_put(&link->wire, MF_FRAME_PING, 0, NULL, 0);
            ping_at += MF_HEARTBEAT_MS;
        }
    }
    int number = -1;
    if (recv(fds[LINK_FDS].fd, &number, sizeof number, MSG_DONTWAIT) == sizeof number &&
        number >= 0)
        return number;
    family_kill_resident(&self->all);
    return -1;
}

bool resident_await(supervisor *self)
{
    resident *it = &self->all.resident;
    if (it->pid && !it->ready) {
        it->ready = hear(self) == 0;
        it->broken = !it->ready;
    }
    return it->ready;
}

static void add_strings(mf_buf *text, const mf_strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        mf_buf_add(text, list->items[i], strlen(list->items[i]) + 1);
}

pid_t resident_request(supervisor *self, const launch *what)
{
    mf_auto_buf mf_buf text = MF_BUF(MF_MESSAGE_MAX);
    mf_buf_printf(&text, "%zu%c", what->argv->count, 0);
    add_strings(&text, what->argv);
    add_strings(&text, what->more_env);
    mf_auto_close int file = memfd_create("request", MFD_CLOEXEC);
    if (text.failed || mf_write_all(file, text.data, text.len) < 0)
        return -1;

    const int fds[] = {file, what->fds[0], what->fds[1], what->fds[2], what->fds[3]};
    size_t size = sizeof fds - (what->fds[3] < 0 ? sizeof(int) : 0);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"j", 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(size)};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), fds, size);

    /* A kernel sleeps between calls, and the last job may have stopped a server. */
    resident *it = &self->all.resident;
    kill(it->pid, SIGCONT);
    if (sendmsg(it->control, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
        family_kill_resident(&self->all);
        return -1;
    }
    /* A kernel runs jobs' code, so it is not asked which process to watch. */
    return it->is_kernel ? it->pid : hear(self);
}
