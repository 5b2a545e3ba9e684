/* Writing a tar into an unnamed file. Everything in it belongs to root. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Zero is an empty tar. The first failure is kept for mf_tar_finish, so adding needs no checks. */
typedef struct {
    struct archive *archive;
    int fd;
    mf_error error;
} mf_tar;

#define mf_auto_tar MF_CLEANUP(mf_tar_free)

void mf_tar_add(mf_tar *tar, const char *path, unsigned mode, const void *data, size_t len);
void mf_tar_add_text(mf_tar *tar, const char *path, const char *text);
void mf_tar_add_dir(mf_tar *tar, const char *path, unsigned mode);
/* All of the regular file `fd`, whatever its offset. */
void mf_tar_add_fd(mf_tar *tar, const char *path, unsigned mode, int fd);
/*
 * The files and directories of an untrusted tar, under `prefix` and with plain modes. Anything else
 * in it, or a name that could act outside the prefix, is a failure.
 */
void mf_tar_add_untrusted(mf_tar *tar, const char *prefix, int fd);
/* Returns the file, rewound and still the tar's own, or -1. */
int mf_tar_finish(mf_tar *tar, mf_error *err);
void mf_tar_free(mf_tar *tar);
