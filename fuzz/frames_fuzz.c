/* The frame parser: the same frames however the bytes are cut, and again once they are written. */
#include "fuzz.h"

static bool write_again(void *wire, const mf_frame *frame)
{
    CHECK(frame->type >= MF_FRAME_HELLO && frame->type <= MF_FRAME_STOP);
    mf_wire_put(wire, frame->type, frame->channel, frame->data, frame->len);
    return true;
}

static void rewrite(mf_wire *wire, const char *data, size_t len, size_t piece)
{
    fuzz_renew(wire);
    fuzz_frames(data, len, piece, write_again, wire);
    CHECK(!wire->out.failed);
}

void fuzz(const char *text, size_t len)
{
    static mf_wire whole, again;
    rewrite(&whole, text, len, len);
    rewrite(&again, text, len, fuzz_piece(len));
    CHECK(fuzz_same(&whole.out, &again.out));
    rewrite(&again, whole.out.data, whole.out.len, whole.out.len);
    CHECK(fuzz_same(&whole.out, &again.out));
}
