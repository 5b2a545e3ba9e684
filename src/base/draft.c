#include "base/draft.h"

#include "base/codec.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static int choose_hidden_name(mf_draft *draft)
{
    char suffix[17];
    if (mf_random_hex(suffix, sizeof suffix, NULL) < 0)
        return -1;
    snprintf(draft->hidden, sizeof draft->hidden, ".mayfly-%s", suffix);
    return 0;
}

int mf_draft_open(mf_draft *out, int dir, mode_t mode)
{
    *out = (mf_draft){.dir = dir, .fd = openat(dir, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)};
    /* Network file systems have no nameless files. */
    if (out->fd < 0 && errno == EOPNOTSUPP && choose_hidden_name(out) == 0)
        out->fd = openat(dir, out->hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return out->fd < 0 ? -1 : 0;
}

static int link_as(const mf_draft *draft, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, path, draft->dir, name, AT_SYMLINK_FOLLOW);
}

int mf_draft_publish(mf_draft *draft, const char *name, bool replace)
{
    struct stat existing;
    if (!*draft->hidden) {
        if (link_as(draft, name) == 0)
            return 0;
        /* Only a rename replaces a file in one step, and it needs a name to start from. */
        if (errno != EEXIST || !replace || choose_hidden_name(draft) < 0 ||
            link_as(draft, draft->hidden) < 0)
            return -1;
    } else if (!replace && fstatat(draft->dir, name, &existing, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return -1;
    }
    if (renameat(draft->dir, draft->hidden, draft->dir, name) < 0)
        return -1;
    *draft->hidden = '\0';
    return 0;
}

void mf_draft_close(mf_draft *draft)
{
    mf_close(&draft->fd);
    if (*draft->hidden)
        unlinkat(draft->dir, draft->hidden, 0);
    *draft = MF_DRAFT;
}
