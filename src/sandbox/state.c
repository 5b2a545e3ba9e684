/* Spares and sessions belong to a user, a machine and an engine, since their locks are local. */
#include "sandbox/client_internal.h"

#include "base/dirs.h"
#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/utsname.h>

#define LOCK_WAIT_MS (30 * INT64_C(60000))

int mf_state_open(mf_client *client, const char *kind, bool create, mf_error *err)
{
    mf_auto_free char *state = mf_state_path("mayfly");
    if (!state)
        return mf_fail(err, create ? MAYFLY_ESYSTEM : MAYFLY_ENOTFOUND,
                       "set HOME or XDG_STATE_HOME, where mayfly keeps track of %s", kind);

    /* A home may be shared among machines. */
    struct utsname machine = {0};
    char owner[PATH_MAX];
    char hash[MF_SHA256_HEX];
    uname(&machine);
    int len = snprintf(owner, sizeof owner, "%u %s %.2000s", geteuid(), machine.nodename,
                       mf_engine_host(client->engine));
    mf_sha256_hex(hash, owner, (size_t)len);
    mf_auto_buf mf_buf path = MF_BUF(PATH_MAX);
    if (mf_buf_printf(&path, "%s/%.16s/%s", state, hash, kind) < 0 ||
        (create && mf_make_dirs(path.data, 0700) < 0))
        return mf_fail_errno(err, "cannot make %s (XDG_STATE_HOME moves it)", mf_buf_text(&path));
    int fd = open(path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        mf_error_set_errno(err, errno == ENOENT ? MAYFLY_ENOTFOUND : MAYFLY_ESYSTEM,
                           "cannot open %s", path.data);
    return fd;
}

int mf_state_list(mf_strv *out, int folder, mf_error *err)
{
    struct dirent **entries = NULL;
    int count = folder < 0 ? 0 : scandirat(folder, ".", &entries, NULL, alphasort);
    int rc = count < 0 ? -1 : 0;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            rc |= mf_strv_add(out, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return rc < 0 ? mf_fail_errno(err, "cannot list mayfly's state") : 0;
}

int mf_state_lock(int fd, int operation, const mf_cancel *cancel, mf_error *err)
{
    int64_t start = mf_now_ms();
    while (flock(fd, operation | LOCK_NB) < 0) {
        int64_t waited = mf_now_ms() - start;
        if (errno != EWOULDBLOCK)
            return mf_fail_errno(err, "cannot lock mayfly's state");
        if (waited > LOCK_WAIT_MS)
            return mf_fail(err, MAYFLY_ESYSTEM,
                           "another mayfly has held a lock for 30 minutes; is it stopped?");
        if (mf_wait(-1, 0, mf_now_ms() + MF_MIN(1 + waited / 50, 20), cancel, err) < 0)
            return -1;
    }
    return 0;
}
