#include "support/random.h"
#include "support/shell.h"
#include "wire/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

/* Moves up to `most` bytes from one end's queue to the other's inbox. */
static size_t carry(mf_wire *from, mf_wire *to, size_t most)
{
    size_t room = 0;
    char *inbox = mf_wire_inbox(to, &room);
    size_t len = MF_MIN(MF_MIN(room, most), mf_wire_backlog(from));
    memcpy(inbox, mf_wire_unsent(from), len);
    mf_wire_received(to, len);
    mf_wire_sent(from, len);
    return len;
}

static mf_wire near, far;
static char bytes[MF_FRAME_MAX];

static void open_wires(void)
{
    cr_assert(mf_wire_init(&near) == 0 && mf_wire_init(&far) == 0);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * 7 % 251);
}

static void close_wires(void)
{
    mf_wire_free(&near);
    mf_wire_free(&far);
}

TestSuite(wire, .init = open_wires, .fini = close_wires);

Test(wire, frames_survive_any_splitting)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        size_t len = random_below(&seed, round % 3 ? 40 : MF_FRAME_MAX + 1);
        mf_wire_put(&near, MF_FRAME_OUTPUT, (uint16_t)round, bytes, len);
        mf_frame frame;
        while (mf_wire_next(&far, &frame) == 0)
            cr_assert(carry(&near, &far, 1 + random_below(&seed, len + 9)) > 0);
        cr_assert(frame.type == MF_FRAME_OUTPUT && frame.channel == round && frame.len == len);
        cr_assert(memcmp(frame.data, bytes, len) == 0);
    }
}

Test(wire, zeros_end_a_frame_that_was_cut_anywhere)
{
    static const char zeros[MF_FRAME_MAX + MF_FRAME_OVERHEAD];
    uint64_t seed = 2;
    for (int round = 0; round < 100; round++) {
        size_t len = random_below(&seed, round % 2 ? 8 : MF_FRAME_MAX);
        mf_wire_put(&near, MF_FRAME_TAR, 0, bytes, len);
        mf_buf_cut(&near.out, 1 + random_below(&seed, len + MF_FRAME_OVERHEAD - 1));
        mf_buf_add(&near.out, zeros, sizeof zeros);
        mf_wire_put(&near, MF_FRAME_HELLO, 0, bytes, MF_NONCE_SIZE);
        mf_frame frame;
        for (int got; (got = mf_wire_next(&far, &frame)) != 1;)
            cr_assert(got < 0 || carry(&near, &far, SIZE_MAX) > 0, "the greeting was swallowed");
        cr_assert_eq(frame.type, MF_FRAME_HELLO, "a cut frame was taken for whole");
    }
}

Test(wire, a_frame_that_is_too_long_is_refused_at_its_header)
{
    mf_frame frame;
    mf_buf_add(&near.out, "\x09\0\0\0\xff\xff\xff\x7f", 8);
    carry(&near, &far, SIZE_MAX);
    cr_assert_eq(mf_wire_next(&far, &frame), -1);
}

static void turn(mf_channels *from, mf_channels *to)
{
    struct pollfd fds[MF_MAX_CHANNELS];
    size_t count = mf_channels_watch(from, fds);
    cr_assert(poll(fds, count, 0) >= 0);
    mf_channels_serve(from, fds);
    while (carry(from->wire, to->wire, SIZE_MAX))
        for (mf_frame frame; mf_wire_next(to->wire, &frame) == 1;)
            cr_assert(mf_channels_receive(to, &frame) == 0);
}

Test(wire, a_stalled_channel_holds_up_no_other)
{
    enum {
        SIZE = 8 << 20
    };
    mf_auto_free char *data = calloc(1, SIZE);
    mf_channels sender = {.wire = &near};
    mf_channels receiver = {.wire = &far};
    int pipes[2][2];
    for (uint16_t id = 0; id < 2; id++) {
        cr_assert(pipe2(pipes[id], O_NONBLOCK) == 0);
        cr_assert(mf_channels_add_bytes(&sender, id, data, SIZE) == 0);
        cr_assert(mf_channels_add(&receiver, id, MF_CHANNEL_PIPE, pipes[id][1]) == 0);
    }
    size_t total = 0;
    ssize_t got = -1;
    for (int round = 0; round < 10000 && got != 0; round++) {
        turn(&sender, &receiver);
        turn(&receiver, &sender);
        while ((got = read(pipes[1][0], bytes, sizeof bytes)) > 0)
            total += (size_t)got;
    }
    cr_assert(got == 0 && total == SIZE);
    cr_assert(receiver.count == 1 && receiver.items[0].unwritten.len < SIZE / 8);
    mf_channels_close(&sender);
    mf_channels_close(&receiver);
}

Test(wire, bytes_past_the_credit_are_refused)
{
    int pair[2];
    mf_channels set = {.wire = &near};
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    cr_assert(mf_channels_add(&set, 1, MF_CHANNEL_SOCKET, pair[0]) == 0);
    int frames = 0;
    while (frames < 1000 &&
           mf_channels_receive(&set, &(mf_frame){MF_FRAME_BYTES, 1, bytes, MF_FRAME_DATA}) == 0)
        frames++;
    cr_assert(frames < 100);
    mf_channels_close(&set);
}
