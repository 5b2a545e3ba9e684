#include "wire/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define WINDOW ((size_t)512 << 10)

static mf_channel *find(mf_channels *set, uint16_t id)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].id == id)
            return &set->items[i];
    return NULL;
}

static void release(mf_channel *channel)
{
    if (channel->kind != MF_CHANNEL_SOURCE)
        mf_close(&channel->fd);
    mf_buf_free(&channel->unwritten);
}

int mf_channels_add(mf_channels *set, uint16_t id, mf_channel_kind kind, int fd)
{
    mf_channel channel = {.id = id,
                          .kind = kind,
                          .fd = fd,
                          .reading = kind != MF_CHANNEL_PIPE,
                          .writing = kind != MF_CHANNEL_SOURCE,
                          .credit = WINDOW,
                          .unwritten = MF_BUF(WINDOW)};
    mf_channel *slot = NULL;
    if (set->count < MF_MAX_CHANNELS && !find(set, id))
        slot = MF_PUSH(set->items, set->count);
    if (!slot) {
        release(&channel);
        return -1;
    }
    *slot = channel;
    return 0;
}

int mf_channels_add_bytes(mf_channels *set, uint16_t id, const char *bytes, size_t len)
{
    if (mf_channels_add(set, id, MF_CHANNEL_SOURCE, -1) < 0)
        return -1;
    set->items[set->count - 1].bytes = bytes;
    set->items[set->count - 1].bytes_left = len;
    return 0;
}

void mf_channels_close(mf_channels *set)
{
    while (set->count)
        release(&set->items[--set->count]);
    free(mf_steal(&set->items));
}

/* Writes what the descriptor takes now, and returns how much that was. */
static size_t deliver(mf_channels *set, mf_channel *channel, const char *data, size_t len)
{
    ssize_t written = channel->kind == MF_CHANNEL_SOCKET
                          ? send(channel->fd, data, len, MSG_NOSIGNAL)
                          : write(channel->fd, data, len);
    if (written < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (written < 0) {
        channel->writing = false;
        mf_wire_put(set->wire, MF_FRAME_STOP, channel->id, NULL, 0);
        return len;
    }
    channel->owed += (size_t)written;
    if (channel->owed >= WINDOW / 4) {
        mf_wire_put(set->wire, MF_FRAME_CREDIT, channel->id, &channel->owed, sizeof channel->owed);
        channel->owed = 0;
    }
    return (size_t)written;
}

int mf_channels_receive(mf_channels *set, const mf_frame *frame)
{
    /* Frames may still be on their way when a channel closes. */
    mf_channel *channel = find(set, frame->channel);
    if (!channel)
        return 0;
    size_t amount = 0;
    switch (frame->type) {
    case MF_FRAME_BYTES:
        if (!channel->writing)
            return 0;
        if (!channel->unwritten.len)
            amount = deliver(set, channel, frame->data, frame->len);
        return mf_buf_add(&channel->unwritten, frame->data + amount, frame->len - amount);
    case MF_FRAME_END:
        channel->ended = true;
        return 0;
    case MF_FRAME_CREDIT:
        if (frame->len != sizeof amount)
            return -1;
        memcpy(&amount, frame->data, sizeof amount);
        if (amount > WINDOW - channel->credit)
            return -1;
        channel->credit += amount;
        return 0;
    case MF_FRAME_STOP:
        channel->reading = false;
        return 0;
    default:
        return -1;
    }
}

static bool may_send(const mf_channels *set, const mf_channel *channel)
{
    return channel->reading && channel->credit && mf_wire_backlog(set->wire) < MF_WIRE_BACKLOG;
}

static void end(mf_channels *set, mf_channel *channel)
{
    channel->reading = false;
    mf_wire_put(set->wire, MF_FRAME_END, channel->id, NULL, 0);
}

static void send_bytes(mf_channels *set, mf_channel *channel)
{
    while (channel->bytes_left && may_send(set, channel)) {
        size_t len = MF_MIN(MF_MIN(channel->bytes_left, channel->credit), MF_FRAME_DATA);
        mf_wire_put(set->wire, MF_FRAME_BYTES, channel->id, channel->bytes, len);
        channel->bytes += len;
        channel->bytes_left -= len;
        channel->credit -= len;
    }
    if (!channel->bytes_left && channel->reading)
        end(set, channel);
}

size_t mf_channels_watch(mf_channels *set, struct pollfd *fds)
{
    for (size_t i = 0; i < set->count;) {
        mf_channel *channel = &set->items[i];
        if (channel->fd < 0)
            send_bytes(set, channel);
        if (channel->writing && channel->ended && !channel->unwritten.len) {
            channel->writing = false;
            shutdown(channel->fd, SHUT_WR);
        }
        if (!channel->reading && !channel->writing) {
            release(channel);
            *channel = set->items[--set->count];
            continue;
        }
        int events = (may_send(set, channel) ? POLLIN : 0) | (channel->unwritten.len ? POLLOUT : 0);
        fds[i++] = (struct pollfd){.fd = events ? channel->fd : -1, .events = (short)events};
    }
    return set->count;
}

void mf_channels_serve(mf_channels *set, const struct pollfd *fds)
{
    for (size_t i = 0; i < set->count; i++) {
        mf_channel *channel = &set->items[i];
        mf_buf *unwritten = &channel->unwritten;
        if (unwritten->len && (fds[i].revents & ~POLLIN))
            mf_buf_drop(unwritten, deliver(set, channel, unwritten->data, unwritten->len));
        if (!(fds[i].events & POLLIN) || !(fds[i].revents & ~POLLOUT))
            continue;
        ssize_t got =
            mf_wire_put_from(set->wire, MF_FRAME_BYTES, channel->id, channel->fd, channel->credit);
        if (got > 0) {
            channel->credit -= (size_t)got;
            set->consumed |= channel->kind == MF_CHANNEL_SOURCE;
        } else if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
            continue;
        } else if (got < 0 && channel->kind == MF_CHANNEL_SOURCE) {
            set->source_errno = errno;
            channel->reading = false;
        } else {
            end(set, channel);
        }
    }
}
