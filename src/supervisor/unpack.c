/* Files on their way in. Nothing here follows a link, or opens what it did not just create. */
#include "supervisor/supervisor.h"

#include "base/io.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    host_link *link;
    bool ended;
    bool whole; /* the host ended it; libarchive also takes a cut between entries for the end */
} source;

static la_ssize_t next_block(struct archive *tar, void *context, const void **block)
{
    (void)tar;
    source *from = context;
    mf_frame frame = {0};
    bool got = !from->ended && link_wait(from->link, &frame) && frame.type == MF_FRAME_TAR;
    from->whole |= got && frame.len == 0;
    from->ended = !got || from->whole;
    *block = frame.data;
    return from->ended ? 0 : (la_ssize_t)frame.len;
}

static int create(int dir, const char *name, mode_t mode)
{
    return openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int fill(int fd, struct archive *tar, struct archive_entry *entry)
{
    const void *block = NULL;
    size_t len = 0;
    la_int64_t offset = 0;
    int rc = 0;
    while ((rc = archive_read_data_block(tar, &block, &len, &offset)) == ARCHIVE_OK)
        if (mf_write_all(fd, block, len) < 0)
            return -1;
    if (rc != ARCHIVE_EOF) {
        errno = EPIPE;
        return -1;
    }
    const struct timespec time = {.tv_sec = archive_entry_mtime(entry)};
    return futimens(fd, (struct timespec[]){time, time});
}

/* A session must neither keep half a file nor lose the old one to it. */
static int write_file(struct archive *tar, struct archive_entry *entry, int dir, const char *name)
{
    mode_t mode = archive_entry_perm(entry) & 0777;
    char spare[32];
    const char *written = name;
    mf_auto_close int fd = create(dir, name, mode);
    for (unsigned i = 0; fd < 0 && errno == EEXIST; i++) {
        snprintf(spare, sizeof spare, ".mayfly-new-%u", i);
        written = spare;
        fd = create(dir, spare, mode);
    }
    if (fd < 0)
        return -1;
    if (fill(fd, tar, entry) == 0 && (written == name || renameat(dir, written, dir, name) == 0))
        return 0;
    int problem = errno;
    unlinkat(dir, written, 0);
    errno = problem;
    return -1;
}

static int write_entry(struct archive *tar, struct archive_entry *entry, int root)
{
    /* A directory's path ends in a slash. Its "." is made along the way. */
    mf_auto_buf mf_buf path = MF_BUF(MF_MAX_PATH + 2);
    mode_t type = archive_entry_filetype(entry);
    mf_buf_printf(&path, "%s%s", archive_entry_pathname(entry), type == AE_IFDIR ? "." : "");
    const char *name = NULL;
    mf_auto_close int dir = mf_open_parent(root, mf_buf_text(&path), true, &name);
    if (dir < 0 || type == AE_IFDIR)
        return dir < 0 ? -1 : 0;
    if (type != AE_IFLNK)
        return write_file(tar, entry, dir, name);
    unlinkat(dir, name, 0);
    return symlinkat(archive_entry_symlink(entry), dir, name);
}

static int write_entries(struct archive *tar, int root, mf_error *err)
{
    struct archive_entry *entry = NULL;
    int rc = 0;
    while ((rc = archive_read_next_header(tar, &entry)) == ARCHIVE_OK) {
        if (write_entry(tar, entry, root) == 0)
            continue;
        const char *path = archive_entry_pathname(entry);
        if (errno == ENOSPC)
            return mf_invalid(err, "no room in /work for %.200s; raise the disk limit (--disk)",
                              path);
        return mf_invalid_errno(err, "cannot write /work/%.200s", path);
    }
    return rc == ARCHIVE_EOF ? 0 : mf_fail(err, MAYFLY_EENGINE, "the job's files arrived damaged");
}

int unpack(host_link *link, int root, mf_error *err)
{
    source from = {.link = link};
    struct archive *tar = archive_read_new();
    int rc = tar && archive_read_support_format_tar(tar) == ARCHIVE_OK &&
                     archive_read_open(tar, &from, NULL, next_block, NULL) == ARCHIVE_OK
                 ? write_entries(tar, root, err)
                 : mf_fail(err, MAYFLY_EENGINE, "the job's files cannot be read");
    archive_read_free(tar);
    for (const void *block = NULL; next_block(NULL, &from, &block) > 0;) {
    }
    if (rc == 0 && !from.whole)
        return mf_fail(err, MAYFLY_EENGINE, "the job's files did not all arrive");
    return rc;
}

static int remember(supervisor *self, const mf_frame *frame, mf_error *err)
{
    for (const mf_buf *old = self->secrets; old < self->secrets + self->secret_count; old++)
        if (old->len == frame->len && memcmp(old->data, frame->data, old->len) == 0)
            return 0;
    if (self->secret_count == MF_MAX_SECRETS)
        return mf_invalid(err, "a container takes at most %d secrets", MF_MAX_SECRETS);
    if (mf_buf_set(&self->secrets[self->secret_count], frame->data, frame->len) < 0)
        return mf_no_memory(err);
    self->secret_count++;
    return 0;
}

int secret_store(supervisor *self, const mf_frame *frame, mf_error *err)
{
    size_t skip = strnlen(frame->data, frame->len) + 1;
    if (skip > frame->len)
        return mf_fail(err, MAYFLY_EENGINE, "a secret arrived damaged");
    if (remember(self, frame, err) < 0)
        return -1;
    mf_auto_close int dir = open(MF_SECRETS_DIR, O_PATH | O_CLOEXEC);
    mf_auto_close int fd = create(dir, frame->data, 0400);
    if (fd < 0 && errno == EEXIST && unlinkat(dir, frame->data, 0) == 0)
        fd = create(dir, frame->data, 0400);
    if (fd < 0 || mf_write_all(fd, frame->data + skip, frame->len - skip) < 0)
        return mf_fail_errno(err, "cannot write " MF_SECRETS_DIR "/%s", frame->data);
    return 0;
}
