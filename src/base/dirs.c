#include "base/dirs.h"

#include "base/codec.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define LOCK_POLL_MS 50
#define LOCK_QUIET_POLLS 40

static char *user_path(const char *variable, const char *in_home, const char *name)
{
    const char *dir = getenv(variable);
    const char *home = getenv("HOME");
    char *path = NULL;
    if (dir && dir[0] == '/')
        return asprintf(&path, "%s/%s", dir, name) < 0 ? NULL : path;
    if (home && home[0] == '/')
        return asprintf(&path, "%s/%s/%s", home, in_home, name) < 0 ? NULL : path;
    return NULL;
}

char *mf_config_path(const char *name)
{
    return user_path("XDG_CONFIG_HOME", ".config", name);
}

char *mf_state_path(const char *name)
{
    return user_path("XDG_STATE_HOME", ".local/state", name);
}

int mf_cache_open(void)
{
    mf_auto_free char *path = user_path("XDG_CACHE_HOME", ".cache", "mayfly");
    if (!path || mf_make_dirs(path, 0700) < 0 || access(path, W_OK) < 0)
        return -1;
    mf_auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* What is in it becomes an image, so nobody else may be able to write there. */
    struct stat status;
    if (dir < 0 || fstat(dir, &status) < 0 || status.st_uid != geteuid() || status.st_mode & 022)
        return -1;
    return mf_steal_fd(&dir);
}

/* Not /tmp, which is often memory. */
const char *mf_temp_dir(void)
{
    const char *dir = getenv("TMPDIR");
    return dir && *dir ? dir : "/var/tmp";
}

int mf_unnamed_file(const char *dir)
{
    /* Network file systems have no O_TMPFILE. */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.mayfly-XXXXXX", dir);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

int mf_temp_file(mf_error *err)
{
    const char *dir = mf_temp_dir();
    int fd = mf_unnamed_file(dir);
    if (fd < 0)
        return mf_fail_errno(err, "cannot make a file in %s (set TMPDIR to another place)", dir);
    return fd;
}

int mf_cache_lock(int *fd, const char *name, const mf_progress *progress, const mf_cancel *cancel,
                  mf_error *err)
{
    mf_auto_close int dir = mf_cache_open();
    *fd = dir < 0 ? -1 : openat(dir, "locks", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    /* Each name is one byte of a single empty file, so that no lock files pile up. */
    char hash[MF_SHA256_HEX];
    mf_sha256_hex(hash, name, strlen(name));
    hash[12] = '\0';
    struct flock range = {.l_type = F_WRLCK, .l_start = strtoll(hash, NULL, 16), .l_len = 1};
    for (int polls = 0; *fd >= 0 && fcntl(*fd, F_OFD_SETLK, &range) < 0; polls++) {
        if (errno != EAGAIN && errno != EACCES) {
            mf_close(fd);
        } else if (mf_wait(-1, 0, mf_now_ms() + LOCK_POLL_MS, cancel, err) < 0) {
            mf_close(fd);
            return -1;
        }
        if (polls == LOCK_QUIET_POLLS)
            mf_progress_say(progress, "waiting for another run that is building the same image");
    }
    return 0;
}
