#include "egress/link.h"

#include "base/limits.h"

#include <errno.h>
#include <netinet/tcp.h>

#define BUFFER (MF_LINK_READ * 3 / 2)
#define NEXT_ADDRESS_MS 250
#define LINGER_MS 10000

static int side_open(mf_side *side, int fd)
{
    *side = (mf_side){.fd = fd, .in = MF_BUF(BUFFER), .out = MF_BUF(BUFFER)};
    /* Whole from the start, since growing would leave copies that nothing wipes. */
    return mf_buf_room(&side->in, BUFFER) && mf_buf_room(&side->out, BUFFER) ? 0 : -1;
}

static void side_close(mf_side *side)
{
    mf_close(&side->fd);
    mf_buf_wipe(&side->in);
    mf_buf_wipe(&side->out);
}

int mf_link_open(mf_link *link, int fd, mf_budget *budget)
{
    *link = (mf_link){.budget = budget, .server.fd = -1};
    return side_open(&link->job, fd) < 0 ? -1 : side_open(&link->server, -1);
}

void mf_link_close(mf_link *link)
{
    side_close(&link->job);
    side_close(&link->server);
}

int mf_budget_check(const mf_budget *budget, mf_error *err)
{
    if (budget->bytes < budget->max_bytes)
        return 0;
    return mf_invalid(err, "the job has used its %s of egress",
                      mf_format_size(budget->max_bytes).text);
}

static int start_connecting(const mf_address *address, int port, int *failure)
{
    mf_sockaddr to;
    socklen_t len = mf_address_to_socket(&to, address, port);
    int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (connect(fd, &to.any, len) == 0 || errno == EINPROGRESS))
        return fd;
    *failure = errno;
    mf_close(&fd);
    return -1;
}

/* Takes a socket that has connected, or returns -1, and closes those that failed. */
static int take_connected(struct pollfd *fds, size_t count, size_t *pending, int *failure)
{
    for (size_t i = 0; i < count; i++) {
        if (!fds[i].revents)
            continue;
        socklen_t len = sizeof *failure;
        if (getsockopt(fds[i].fd, SOL_SOCKET, SO_ERROR, failure, &len) == 0 && !*failure)
            return mf_steal_fd(&fds[i].fd);
        mf_close(&fds[i].fd);
        --*pending;
    }
    return -1;
}

/* An address that stays silent, as over broken IPv6, is soon joined by the next. */
int mf_link_dial(mf_link *link, const mf_addresses *addresses, int port, int64_t deadline_ms,
                 mf_error *err)
{
    struct pollfd fds[1 + MF_MAX_ADDRESSES] = {{.fd = link->budget->closing.fd, .events = POLLIN}};
    struct pollfd *tries = fds + 1;
    size_t started = 0, pending = 0;
    int fd = -1, failure = EHOSTUNREACH;
    while (fd < 0 && (pending || started < addresses->count)) {
        if (started < addresses->count) {
            int next = start_connecting(&addresses->items[started], port, &failure);
            tries[started++] = (struct pollfd){.fd = next, .events = POLLOUT};
            if (next < 0)
                continue;
            pending++;
        }
        int64_t until = started < addresses->count ? mf_now_ms() + NEXT_ADDRESS_MS : deadline_ms;
        if (mf_poll(fds, 1 + started, until) < 0 || fds->revents || mf_now_ms() >= deadline_ms) {
            failure = fds->revents ? ECANCELED : ETIMEDOUT;
            break;
        }
        fd = take_connected(tries, started, &pending, &failure);
    }
    for (size_t i = 0; i < started; i++)
        mf_close(&tries[i].fd);
    errno = failure;
    if (fd < 0)
        return mf_fail_errno(err, "cannot connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    link->server.fd = fd;
    return 0;
}

void mf_link_hang_up(mf_link *link)
{
    mf_side *server = &link->server;
    mf_close(&server->fd);
    mf_buf_cut(&server->in, 0);
    mf_buf_cut(&server->out, 0);
    server->ended = server->deaf = false;
}

static void count(mf_link *link, const mf_side *side, int64_t *total, ssize_t bytes)
{
    if (side == &link->server) {
        *total += bytes;
        link->budget->bytes += bytes;
    }
}

/* Whether anything changed. A peer that stops reading may still have an answer to give. */
static bool flush(mf_link *link, mf_side *side)
{
    if (!side->out.len)
        return false;
    ssize_t sent = send(side->fd, side->out.data, side->out.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return false;
    side->deaf |= sent < 0;
    mf_buf_drop(&side->out, sent < 0 ? side->out.len : (size_t)sent);
    count(link, side, &link->sent, MF_MAX(sent, 0));
    return true;
}

static bool wants_input(const mf_side *side)
{
    return !side->ended && side->in.len < MF_LINK_READ;
}

static void fill(mf_link *link, mf_side *side)
{
    mf_buf *in = &side->in;
    ssize_t got = recv(side->fd, in->data + in->len, MF_LINK_READ - in->len, MSG_DONTWAIT);
    if (got > 0) {
        mf_buf_grew(in, (size_t)got);
        count(link, side, &link->received, got);
    } else if (got == 0 || errno != EAGAIN) {
        side->ended = true;
    }
}

static struct pollfd interest(const mf_side *side)
{
    short events = (short)((wants_input(side) ? POLLIN : 0) | (side->out.len ? POLLOUT : 0));
    return (struct pollfd){.fd = events ? side->fd : -1, .events = events};
}

static int step_until(mf_link *link, int64_t deadline_ms, mf_error *err)
{
    mf_side *job = &link->job, *server = &link->server;
    if (server->fd >= 0 && mf_budget_check(link->budget, err) < 0)
        return -1;
    bool moved = flush(link, server);
    if (flush(link, job) || moved)
        return 0;

    struct pollfd fds[] = {
        interest(job), interest(server), {.fd = link->budget->closing.fd, .events = POLLIN}};
    /* Once all that the job sent has gone on, its closing for good ends the wait for an answer. */
    bool spent = job->ended && !job->in.len && !server->out.len;
    if (spent)
        fds[0].fd = job->fd;
    int ready = mf_poll(fds, MF_COUNT(fds), deadline_ms);
    if (ready < 0)
        return mf_fail_errno(err, "poll");
    if (fds[2].revents || (spent && fds[0].revents & (POLLHUP | POLLERR)))
        return mf_cancelled(err);
    if (!ready)
        return mf_fail(err, MAYFLY_ESYSTEM, "closed after %s with no traffic",
                       mf_format_duration(link->budget->idle_ms).text);
    if (fds[0].revents & ~POLLOUT && wants_input(job))
        fill(link, job);
    if (fds[1].revents & ~POLLOUT && wants_input(server))
        fill(link, server);
    return 0;
}

int mf_link_step(mf_link *link, mf_error *err)
{
    return step_until(link, mf_now_ms() + link->budget->idle_ms, err);
}

void mf_link_pass(mf_side *from, mf_side *to)
{
    if (to->out.len)
        return;
    if (from->in.len) {
        mf_buf empty = to->out;
        to->out = from->in;
        from->in = empty;
    } else if (from->ended && !to->deaf) {
        shutdown(to->fd, SHUT_WR);
        to->deaf = true;
    }
}

/* A client that is still sending its body reads no answer until it has finished. */
void mf_link_finish(mf_link *link)
{
    mf_side *job = &link->job;
    mf_link_hang_up(link);
    while (job->out.len) {
        mf_buf_cut(&job->in, 0);
        if (mf_link_step(link, NULL) < 0)
            return;
    }
    shutdown(job->fd, SHUT_WR);
    int64_t deadline_ms = mf_now_ms() + LINGER_MS;
    do
        mf_buf_cut(&job->in, 0);
    while (!job->ended && mf_now_ms() < deadline_ms && step_until(link, deadline_ms, NULL) == 0);
}
