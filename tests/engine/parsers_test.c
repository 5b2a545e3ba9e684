/* However a stream is cut up, the same comes out; and no bytes at all do harm. */
#include "engine/demux.h"
#include "engine/lines.h"
#include "fixture.h"

#include <arpa/inet.h>

#define ROUNDS 300
#define ROOM ((size_t)1 << 24)

static size_t below(size_t limit)
{
    static unsigned short seed[3] = {1, 2, 3};
    return (size_t)nrand48(seed) % limit;
}

/* Of the next piece: often tiny, so that headers are split. */
static size_t piece(size_t left)
{
    size_t most = below(2) ? 9 : 3000;
    return 1 + below(MF_MIN(left, most));
}

static void add_frame(mf_buf *stream, mf_buf *output, mf_buf *errors)
{
    size_t len = below(3) ? below(20) : below(70000);
    unsigned char kind[4] = {(unsigned char)below(4)};
    uint32_t length = htonl((uint32_t)len);
    mf_buf_add(stream, kind, sizeof kind);
    mf_buf_add(stream, &length, sizeof length);
    char *payload = mf_buf_room(stream, len);
    for (size_t i = 0; i < len; i++)
        payload[i] = (char)below(5);
    mf_buf_add(kind[0] < 2 ? output : errors, payload, len);
    mf_buf_grew(stream, len);
}

static void strip_in_pieces(mf_buf *output, mf_demux *demux, const mf_buf *stream)
{
    for (size_t at = 0, len = 0; at < stream->len; at += len) {
        len = piece(stream->len - at);
        /* A block of the exact size lets ASan see any overrun. */
        mf_auto_free char *block = malloc(len);
        memcpy(block, stream->data + at, len);
        mf_buf_add(output, block, mf_demux_strip(demux, block, len));
    }
}

static bool same(const mf_buf *a, const mf_buf *b)
{
    return a->len == b->len && memcmp(mf_buf_text(a), mf_buf_text(b), a->len) == 0;
}

Test(parsers, attach_frames_cut_anywhere)
{
    for (int round = 0; round < ROUNDS; round++) {
        mf_auto_buf mf_buf stream = MF_BUF(ROOM);
        mf_auto_buf mf_buf output = MF_BUF(ROOM);
        mf_auto_buf mf_buf errors = MF_BUF(ROOM);
        mf_auto_buf mf_buf got = MF_BUF(ROOM);
        for (size_t frames = below(12); frames > 0; frames--)
            add_frame(&stream, &output, &errors);
        mf_demux demux = {0};
        strip_in_pieces(&got, &demux, &stream);
        cr_assert(!demux.malformed && same(&got, &output), "round %d", round);
        cr_assert_eq(demux.errors_len, MF_MIN(errors.len, sizeof demux.errors));
        cr_assert(memcmp(demux.errors, mf_buf_text(&errors), demux.errors_len) == 0);
    }
}

Test(parsers, damaged_attach_frames_read_the_same_whole_and_cut)
{
    int malformed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        mf_auto_buf mf_buf stream = MF_BUF(ROOM);
        mf_auto_buf mf_buf unused = MF_BUF(ROOM);
        mf_auto_buf mf_buf got = MF_BUF(ROOM);
        for (int frames = 0; frames < 4; frames++)
            add_frame(&stream, &unused, &unused);
        stream.data[below(32)] = (char)below(256);
        mf_demux cut = {0};
        mf_demux whole = {0};
        strip_in_pieces(&got, &cut, &stream);
        mf_buf_cut(&stream, mf_demux_strip(&whole, stream.data, stream.len));
        cr_assert(cut.malformed == whole.malformed && same(&got, &stream), "round %d", round);
        malformed += whole.malformed;
    }
    cr_assert(malformed > 0);
}

static int reprint(void *context, json_object *item, mf_error *err)
{
    (void)err;
    return mf_buf_puts(context, mf_json_text(item, NULL));
}

static int feed_in_pieces(mf_buf *seen, const mf_buf *stream, mf_error *err)
{
    mf_auto_buf mf_buf partial = MF_BUF(MF_LINE_MAX);
    for (size_t at = 0, len = 0; at < stream->len; at += len) {
        len = piece(stream->len - at);
        if (mf_lines_feed(&partial, stream->data + at, len, reprint, seen, err) < 0)
            return -1;
    }
    return mf_lines_feed(&partial, "\n", 1, reprint, seen, err);
}

Test(parsers, progress_lines_cut_anywhere)
{
    const char *texts[] = {"a", "\\n", "\\\"", "}{", "\xc3\xa9", "\xf0\x9f\x90\x9b", "\\u001b"};
    const char *endings[] = {"\n", "\r\n", "\n\r\n"};
    mf_error err;
    for (int round = 0; round < ROUNDS; round++) {
        mf_auto_buf mf_buf stream = MF_BUF(ROOM);
        mf_auto_buf mf_buf expected = MF_BUF(ROOM);
        mf_auto_buf mf_buf seen = MF_BUF(ROOM);
        for (size_t items = 1 + below(10); items > 0; items--) {
            size_t start = expected.len;
            mf_buf_puts(&expected, "{\"stream\":\"");
            for (size_t count = below(50); count > 0; count--)
                mf_buf_puts(&expected, texts[below(MF_COUNT(texts))]);
            mf_buf_puts(&expected, "\"}");
            mf_buf_printf(&stream, "%s%s", endings[below(3)], expected.data + start);
        }
        assert_ok(feed_in_pieces(&seen, &stream, &err));
        cr_assert(same(&seen, &expected), "round %d", round);
        /* A stream that stops inside an object is never taken for a whole one. */
        mf_buf_cut(&stream, stream.len - 1 - below(10));
        assert_fails(feed_in_pieces(&seen, &stream, &err), MAYFLY_EENGINE, "malformed");
    }
}

Test(parsers, an_endless_line_is_refused)
{
    mf_auto_buf mf_buf stream = MF_BUF(ROOM);
    mf_buf_printf(&stream, "%*s", (int)MF_LINE_MAX + 1, "");
    mf_error err;
    assert_fails(feed_in_pieces(NULL, &stream, &err), MAYFLY_EENGINE, "a line of over");
}
