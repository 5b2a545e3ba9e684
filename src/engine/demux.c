#include "engine/demux.h"

#include "base/cleanup.h"

#include <string.h>

enum {
    STREAM_STDOUT = 1,
    STREAM_ENGINE = 3,
};

/* Both return how many bytes they took. */
static size_t take_header(mf_demux *demux, const unsigned char *next, size_t len)
{
    unsigned char *header = demux->header;
    size_t part = MF_MIN(len, sizeof demux->header - demux->header_len);
    memcpy(header + demux->header_len, next, part);
    demux->header_len += part;
    if (demux->header_len == sizeof demux->header) {
        demux->header_len = 0;
        demux->malformed = header[0] > STREAM_ENGINE || header[1] || header[2] || header[3];
        demux->left =
            (size_t)header[4] << 24 | (size_t)header[5] << 16 | (size_t)header[6] << 8 | header[7];
    }
    return part;
}

static size_t take_payload(mf_demux *demux, unsigned char **out, const unsigned char *next,
                           size_t len)
{
    size_t part = MF_MIN(len, demux->left);
    demux->left -= part;
    if (demux->header[0] > STREAM_STDOUT) {
        size_t kept = MF_MIN(part, sizeof demux->errors - demux->errors_len);
        memcpy(demux->errors + demux->errors_len, next, kept);
        demux->errors_len += kept;
        return part;
    }
    if (*out != next)
        memmove(*out, next, part);
    *out += part;
    return part;
}

size_t mf_demux_strip(mf_demux *demux, void *data, size_t len)
{
    unsigned char *start = data;
    unsigned char *out = start;
    for (size_t at = 0; at < len && !demux->malformed;)
        at += demux->left ? take_payload(demux, &out, start + at, len - at)
                          : take_header(demux, start + at, len - at);
    return (size_t)(out - start);
}
