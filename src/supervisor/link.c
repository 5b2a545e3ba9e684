#include "supervisor/supervisor.h"

#include <errno.h>
#include <string.h>
#include <sys/sendfile.h>

#define FULL_PIPE_REST_US 200
#define MAX_RESTS 4
/* Shorter than the gap between the pings of a client that waits to be greeted. */
#define SETTLE_MS (MF_HEARTBEAT_MS / 2)

static void send_some(host_link *link)
{
    mf_wire *wire = &link->wire;
    if (wire->out.failed)
        _exit(1);
    size_t len = mf_wire_backlog(wire);
    if (!len)
        return;
    ssize_t sent = link->lost ? (ssize_t)len : write(STDOUT_FILENO, mf_wire_unsent(wire), len);
    if (sent < 0 && errno != EAGAIN)
        _exit(0);
    mf_wire_sent(wire, (size_t)MF_MAX(sent, 0));
    /* The engine takes a page at a time, and would slow down to wake this process for each. */
    if (sent < (ssize_t)len)
        usleep(FULL_PIPE_REST_US);
}

void link_poll(host_link *link, struct pollfd *fds, size_t count, int64_t deadline_ms)
{
    size_t before = mf_wire_backlog(&link->wire);
    bool holding = before < MF_FRAME_DATA && mf_now_ms() < link->hold_until_ms;
    if (holding)
        deadline_ms = MF_MIN(deadline_ms, link->hold_until_ms);
    else
        send_some(link);
    size_t backlog = holding ? 0 : mf_wire_backlog(&link->wire);
    /* The caller chose what to watch while the queue was full, and must choose again. */
    if (before >= MF_WIRE_BACKLOG && backlog < MF_WIRE_BACKLOG)
        deadline_ms = 0;
    bool listening = link->session && !link->lost;
    if (listening)
        deadline_ms = MF_MIN(deadline_ms, link->heard_ms + MF_HEARTBEAT_LOST_MS);

    size_t room = 0;
    char *inbox = mf_wire_inbox(&link->wire, &room);
    fds[0] = (struct pollfd){.fd = STDIN_FILENO, .events = room ? POLLIN : 0};
    fds[1] = (struct pollfd){.fd = STDOUT_FILENO, .events = backlog ? POLLOUT : 0};
    /* Only a poll that began late enough shows that nothing has come. */
    int64_t asked_ms = mf_now_ms();
    if (!room)
        link->heard_ms = asked_ms;
    if (mf_poll(fds, count, deadline_ms) < 0 || (fds[1].revents & POLLERR))
        _exit(0);

    if (fds[0].revents) {
        ssize_t got = read(STDIN_FILENO, inbox, room);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            _exit(0);
        mf_wire_received(&link->wire, (size_t)MF_MAX(got, 0));
        link->heard_ms = mf_now_ms();
    } else if (listening && asked_ms >= link->heard_ms + MF_HEARTBEAT_LOST_MS) {
        link->lost = true;
    }
}

bool link_take(host_link *link, mf_frame *frame)
{
    int got = 0;
    while (!link->greeting_due && (got = mf_wire_next(&link->wire, frame)) != 0) {
        if (got < 0 && !link->session)
            _exit(1);
        if (got < 0) {
            link->lost = true;
        } else if (frame->type == MF_FRAME_HELLO && frame->len == MF_NONCE_SIZE) {
            memcpy(link->nonce, frame->data, MF_NONCE_SIZE);
            link->lost = link->greeting_due = true;
        } else if (frame->type == MF_FRAME_BYE) {
            link->bye_due = false;
        } else if (frame->type == MF_FRAME_CANCEL) {
            link->cancelled = true;
        } else if (frame->type != MF_FRAME_PING && !link->lost) {
            return true;
        }
    }
    return false;
}

bool link_wait(host_link *link, mf_frame *frame)
{
    struct pollfd fds[LINK_FDS];
    while (!link_take(link, frame)) {
        if (link->lost)
            return false;
        link_poll(link, fds, LINK_FDS, MF_NEVER);
    }
    return true;
}

void link_settle(host_link *link)
{
    struct pollfd fds[LINK_FDS];
    mf_frame frame;
    link->heard_ms = mf_now_ms();
    while (link->bye_due) {
        link->greeting_due = false;
        if (link_take(link, &frame) || link->greeting_due || !link->bye_due)
            continue;
        if (mf_now_ms() >= link->heard_ms + SETTLE_MS) {
            /* It died, perhaps in the middle of a frame. */
            link->wire.in_at = link->wire.in.len;
            return;
        }
        link_poll(link, fds, LINK_FDS, link->heard_ms + SETTLE_MS);
    }
}

void link_make_room(host_link *link)
{
    struct pollfd fds[LINK_FDS];
    mf_frame frame;
    while (mf_wire_backlog(&link->wire) >= MF_WIRE_BACKLOG) {
        link_poll(link, fds, LINK_FDS, MF_NEVER);
        while (link_take(link, &frame)) {
        }
    }
}

ssize_t link_send_pages(host_link *link, int fd)
{
    mf_wire *wire = &link->wire;
    mf_wire_begin(wire, MF_FRAME_FILE_DATA, MF_FRAME_DATA);
    size_t left = MF_FRAME_DATA;
    for (int rests = 0; left && rests < MAX_RESTS && !link->lost; rests++) {
        send_some(link);
        if (mf_wire_backlog(wire))
            continue;
        ssize_t sent = sendfile(STDOUT_FILENO, fd, NULL, left);
        left -= (size_t)MF_MAX(sent, 0);
        if (left)
            usleep(FULL_PIPE_REST_US);
    }
    /* Half a frame cannot be taken back. */
    if (!mf_wire_end(wire, fd, left))
        _exit(1);
    return MF_FRAME_DATA;
}
