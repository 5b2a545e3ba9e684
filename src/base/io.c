#include "base/io.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

int mf_write_all(int fd, const void *data, size_t len)
{
    for (const char *next = data; len > 0;) {
        ssize_t written = write(fd, next, len);
        if (written >= 0) {
            next += written;
            len -= (size_t)written;
        } else if (errno == EAGAIN) {
            mf_wait(fd, POLLOUT, MF_NEVER, NULL, NULL);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

int mf_read_all(mf_buf *out, int fd)
{
    char block[32768];
    for (;;) {
        ssize_t got = read(fd, block, sizeof block);
        if (got < 0 && errno == EAGAIN)
            mf_wait(fd, POLLIN, MF_NEVER, NULL, NULL);
        else if (got < 0 && errno != EINTR)
            return -1;
        if (got >= 0 && mf_buf_add(out, block, (size_t)got) < 0) {
            errno = (size_t)got > out->max - out->len ? EFBIG : ENOMEM;
            return -1;
        }
        if (got == 0)
            return 0;
    }
}

int mf_read_file(mf_buf *out, const char *path, mf_error *err)
{
    mf_auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd >= 0 && mf_read_all(out, fd) == 0)
        return 0;
    if (errno == EFBIG)
        return mf_invalid(err, "%s is larger than the limit of %zu bytes", path, out->max);
    return mf_invalid_errno(err, "cannot read %s", path);
}

int mf_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

int mf_make_dirs(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return -1;
    mf_auto_free char *parent = strndup(path, (size_t)(slash - path));
    if (!parent || mf_make_dirs(parent, mode) < 0)
        return -1;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -1;
}

int mf_open_parent(int root, const char *path, bool create, const char **name)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    mf_auto_close int dir = fcntl(root, F_DUPFD_CLOEXEC, 0);
    while (dir >= 0) {
        size_t len = strcspn(path, "/");
        if (len == 0 || len > NAME_MAX || (len == 2 && strncmp(path, "..", 2) == 0)) {
            errno = len > NAME_MAX ? ENAMETOOLONG : EINVAL;
            return -1;
        }
        if (!path[len])
            break;
        char part[NAME_MAX + 1];
        memcpy(part, path, len);
        part[len] = '\0';
        int next = openat(dir, part, flags);
        if (next < 0 && errno == ENOENT && create && mkdirat(dir, part, 0777) == 0)
            next = openat(dir, part, flags);
        mf_close(&dir);
        dir = next;
        path += len + 1;
    }
    *name = path;
    return mf_steal_fd(&dir);
}
