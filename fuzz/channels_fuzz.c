/*
 * Channels under any frames. Types that channels do not take move the other end of a descriptor:
 * OUTPUT writes to it, MUTE reads from it, and CANCEL closes it.
 */
#include "fuzz.h"

#include "wire/channel.h"

#include <sys/socket.h>

#define PEERS 8

typedef struct {
    mf_channels set;
    int peers[PEERS];
} state;

static void open_channel(state *it, uint16_t id, int *peer)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    /* So small that a few frames fill it. */
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0);
    mf_close(peer);
    *peer = pair[1];
    mf_channels_add(&it->set, id, MF_CHANNEL_SOCKET, pair[0]);
}

static bool take(void *context, const mf_frame *frame)
{
    state *it = context;
    int *peer = &it->peers[frame->channel % PEERS];
    char drained[4096];
    if (frame->type == MF_FRAME_OPEN)
        open_channel(it, frame->channel, peer);
    else if (frame->type == MF_FRAME_OUTPUT)
        send(*peer, frame->data, frame->len, MSG_NOSIGNAL);
    else if (frame->type == MF_FRAME_MUTE)
        recv(*peer, drained, sizeof drained, 0);
    else if (frame->type == MF_FRAME_CANCEL)
        mf_close(peer);
    else if (mf_channels_receive(&it->set, frame) < 0)
        return false;

    struct pollfd fds[MF_MAX_CHANNELS];
    size_t count = mf_channels_watch(&it->set, fds);
    CHECK(poll(fds, count, 0) >= 0);
    for (size_t i = 0; i < count; i++)
        CHECK(!(fds[i].revents & POLLNVAL));
    mf_channels_serve(&it->set, fds);

    mf_wire *wire = it->set.wire;
    CHECK(!wire->out.failed && mf_wire_backlog(wire) <= MF_WIRE_BACKLOG + 2 * MF_FRAME_MAX);
    mf_wire_sent(wire, MF_MIN(mf_wire_backlog(wire), frame->len));
    return true;
}

void fuzz(const char *text, size_t len)
{
    static mf_wire wire;
    state it = {.set.wire = &wire};
    for (size_t i = 0; i < PEERS; i++)
        it.peers[i] = -1;
    fuzz_renew(&wire);
    CHECK(mf_channels_add_bytes(&it.set, MF_CHANNEL_STDIN, text, len) == 0);
    fuzz_frames(text, len, len, take, &it);
    mf_channels_close(&it.set);
    for (size_t i = 0; i < PEERS; i++)
        mf_close(&it.peers[i]);
}
