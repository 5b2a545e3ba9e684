/* Whole reads and writes on descriptors. */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

/* Waits if fd is non-blocking. Returns -1 with errno set. */
int mf_write_all(int fd, const void *data, size_t len);
/* Appends all that is left of fd. Past the buffer's ceiling it returns -1 with EFBIG. */
int mf_read_all(mf_buf *out, int fd);
/* The same for a path, with a message that names it. errno survives. */
int mf_read_file(mf_buf *out, const char *path, mf_error *err);
int mf_set_nonblocking(int fd);
/* mkdir -p. Returns -1 with errno set. */
int mf_make_dirs(const char *path, mode_t mode);
/*
 * Opens the directory that holds `path`, a relative path under `root`, following no link on the
 * way and making missing directories if asked. *name then points at the path's last part.
 * Returns -1 with errno set; a ".." is EINVAL.
 */
int mf_open_parent(int root, const char *path, bool create, const char **name);
