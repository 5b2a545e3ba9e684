#include "wire/frame.h"

#include <string.h>

#define CLOSING_BYTE 'Z'
#define INBOX_SIZE (4 * MF_FRAME_MAX)

typedef struct {
    uint8_t type, zero;
    uint16_t channel;
    uint32_t len;
} header;

int mf_wire_init(mf_wire *wire)
{
    /* Room made now means that a secret is never left behind by a realloc. */
    *wire = (mf_wire){.in = MF_BUF(INBOX_SIZE), .out = MF_BUF(2 * MF_MESSAGE_MAX)};
    return mf_buf_room(&wire->in, INBOX_SIZE) && mf_buf_room(&wire->out, 2 * MF_FRAME_MAX) ? 0 : -1;
}

void mf_wire_free(mf_wire *wire)
{
    mf_buf_free(&wire->in);
    mf_buf_free(&wire->out);
}

static void wipe_outside(mf_buf *buf, size_t at)
{
    if (!buf->data)
        return;
    explicit_bzero(buf->data, at);
    explicit_bzero(buf->data + buf->len, buf->capacity - buf->len);
}

void mf_wire_wipe(mf_wire *wire)
{
    wipe_outside(&wire->in, wire->in_at);
    wipe_outside(&wire->out, wire->out_at);
}

char *mf_wire_reserve(mf_wire *wire)
{
    char *room = mf_buf_room(&wire->out, MF_FRAME_MAX + MF_FRAME_OVERHEAD);
    return room ? room + sizeof(header) : NULL;
}

void mf_wire_commit(mf_wire *wire, mf_frame_type type, uint16_t channel, size_t len)
{
    header head = {.type = (uint8_t)type, .channel = channel, .len = (uint32_t)len};
    char *frame = wire->out.data + wire->out.len;
    memcpy(frame, &head, sizeof head);
    frame[sizeof head + len] = CLOSING_BYTE;
    mf_buf_grew(&wire->out, len + MF_FRAME_OVERHEAD);
}

void mf_wire_put(mf_wire *wire, mf_frame_type type, uint16_t channel, const void *data, size_t len)
{
    wire->out.failed |= len > MF_FRAME_MAX;
    char *room = mf_wire_reserve(wire);
    if (!room)
        return;
    if (len)
        memcpy(room, data, len);
    mf_wire_commit(wire, type, channel, len);
}

void mf_wire_put_all(mf_wire *wire, mf_frame_type type, uint16_t channel, const char *data,
                     size_t len)
{
    for (size_t at = 0; at < len; at += MF_FRAME_DATA)
        mf_wire_put(wire, type, channel, data + at, MF_MIN(len - at, MF_FRAME_DATA));
}

ssize_t mf_wire_put_from(mf_wire *wire, mf_frame_type type, uint16_t channel, int fd, size_t most)
{
    char *room = mf_wire_reserve(wire);
    ssize_t got = room ? read(fd, room, MF_MIN(most, MF_FRAME_DATA)) : -1;
    if (got > 0)
        mf_wire_commit(wire, type, channel, (size_t)got);
    return got;
}

void mf_wire_begin(mf_wire *wire, mf_frame_type type, size_t len)
{
    mf_buf_add(&wire->out, &(header){.type = (uint8_t)type, .len = (uint32_t)len}, sizeof(header));
}

bool mf_wire_end(mf_wire *wire, int fd, size_t left)
{
    char *room = mf_buf_room(&wire->out, left + 1);
    if (!room || (left && read(fd, room, left) != (ssize_t)left))
        return false;
    room[left] = CLOSING_BYTE;
    mf_buf_grew(&wire->out, left + 1);
    return true;
}

size_t mf_wire_backlog(const mf_wire *wire)
{
    return wire->out.len - wire->out_at;
}

const char *mf_wire_unsent(const mf_wire *wire)
{
    return wire->out.data + wire->out_at;
}

void mf_wire_sent(mf_wire *wire, size_t len)
{
    wire->out_at += len;
    /* Moving the rest down only when it is the smaller part keeps the copying linear. */
    if (wire->out_at >= 4 * mf_wire_backlog(wire)) {
        mf_buf_drop(&wire->out, wire->out_at);
        wire->out_at = 0;
    }
}

char *mf_wire_inbox(mf_wire *wire, size_t *size)
{
    if (wire->in_at == wire->in.len || wire->in.len > INBOX_SIZE - MF_FRAME_MAX) {
        mf_buf_drop(&wire->in, wire->in_at);
        wire->in_at = 0;
    }
    *size = INBOX_SIZE - wire->in.len;
    return wire->in.data + wire->in.len;
}

void mf_wire_received(mf_wire *wire, size_t len)
{
    mf_buf_grew(&wire->in, len);
}

int mf_wire_next(mf_wire *wire, mf_frame *frame)
{
    while (wire->in_at < wire->in.len && !wire->in.data[wire->in_at])
        wire->in_at++;
    const char *start = wire->in.data + wire->in_at;
    size_t have = wire->in.len - wire->in_at;
    header head;
    if (have < sizeof head)
        return 0;
    memcpy(&head, start, sizeof head);
    bool plausible = head.type <= MF_FRAME_STOP && !head.zero && head.len <= MF_FRAME_MAX;
    if (plausible && have < head.len + MF_FRAME_OVERHEAD)
        return 0;
    if (!plausible || start[sizeof head + head.len] != CLOSING_BYTE) {
        wire->in_at++;
        return -1;
    }
    *frame = (mf_frame){head.type, head.channel, start + sizeof head, head.len};
    wire->in_at += head.len + MF_FRAME_OVERHEAD;
    return 1;
}

bool mf_wire_skip_to(mf_wire *wire, const char *mark, size_t len)
{
    size_t have = wire->in.len - wire->in_at;
    const char *found = memmem(wire->in.data + wire->in_at, have, mark, len);
    if (found)
        wire->in_at = (size_t)(found - wire->in.data) + len;
    else if (have > len)
        wire->in_at = wire->in.len - len;
    return found;
}
