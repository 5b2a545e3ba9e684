/* The engine's attach stream and its JSON lines: the same outcome however the bytes are cut. */
#include "fuzz.h"

#include "engine/demux.h"
#include "engine/lines.h"

#include <string.h>

static int note_item(void *outcome, json_object *item, mf_error *err)
{
    (void)err;
    return mf_buf_puts(outcome, mf_json_text(item, NULL));
}

static mf_buf outcome_of(const char *text, size_t len, size_t piece)
{
    mf_buf outcome = MF_BUF(MF_GIB);
    mf_demux demux = {0};
    for (size_t at = 0; at < len; at += piece) {
        size_t count = MF_MIN(piece, len - at);
        mf_auto_free char *bytes = malloc(count);
        CHECK(bytes);
        memcpy(bytes, text + at, count);
        size_t kept = mf_demux_strip(&demux, bytes, count);
        CHECK(kept <= count);
        mf_buf_add(&outcome, bytes, kept);
    }
    mf_buf_add(&outcome, demux.errors, demux.errors_len);

    mf_auto_buf mf_buf partial = MF_BUF(MF_LINE_MAX);
    mf_error err;
    int rc = 0;
    for (size_t at = 0; at < len && rc == 0; at += piece)
        rc = mf_lines_feed(&partial, text + at, MF_MIN(piece, len - at), note_item, &outcome, &err);
    mf_buf_printf(&outcome, "%d %d", demux.malformed, rc);
    return outcome;
}

void fuzz(const char *text, size_t len)
{
    mf_auto_buf mf_buf whole = outcome_of(text, len, len);
    mf_auto_buf mf_buf cut = outcome_of(text, len, fuzz_piece(len));
    CHECK(fuzz_same(&whole, &cut));
}
