/* The bytes of a file or a live pipe, unpacked if they are gzipped. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

#include <sys/types.h>

typedef struct {
    int fd;
    off_t start; /* -1 for a pipe */
    const mf_cancel *cancel;
    struct archive *archive; /* NULL until the first read */
    mf_error failure;        /* why the descriptor could not be read */
    bool ended;
    char block[65536];
} mf_source;

/* "-" is standard input. It must be closed even after a failure, and must not move. */
int mf_source_open(mf_source *source, const char *path, const mf_cancel *cancel, mf_error *err);
void mf_source_close(mf_source *source);
/* Appends the next bytes and returns 1, or 0 at the end. */
int mf_source_read(mf_buf *out, mf_source *source, mf_error *err);
int mf_source_rewind(mf_source *source, mf_error *err);
