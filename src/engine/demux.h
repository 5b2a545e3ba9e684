/* Docker's framing of a container's output: a stream number, three zeros, a length, the bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zero is the start of a stream. */
typedef struct {
    unsigned char header[8];
    size_t header_len;
    size_t left; /* of the current frame */
    bool malformed;
    char errors[600]; /* the start of standard error, and of the engine's own complaints */
    size_t errors_len;
} mf_demux;

/*
 * Leaves only standard output at the start of `data`, and returns its length. Frames may be split
 * anywhere between calls. Nothing after a malformed header is taken.
 */
size_t mf_demux_strip(mf_demux *demux, void *data, size_t len);
