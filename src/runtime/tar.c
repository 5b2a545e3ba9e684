#include "runtime/tar.h"

#include "base/dirs.h"
#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* One time for every file, so that the same inputs give the same layer. */
#define FILE_TIME 946684800

static bool check(mf_tar *tar, bool worked)
{
    if (!worked && !tar->error.code) {
        int cause = archive_errno(tar->archive);
        mf_error_set(&tar->error, MAYFLY_ESYSTEM, "cannot write an image's files in TMPDIR: %s",
                     cause > 0 ? strerror(cause) : archive_error_string(tar->archive));
    }
    return !tar->error.code;
}

static bool ready(mf_tar *tar)
{
    if (tar->archive || tar->error.code)
        return !tar->error.code;
    mf_auto_close int fd = mf_temp_file(&tar->error);
    if (fd < 0)
        return false;
    tar->archive = archive_write_new();
    if (!tar->archive)
        return mf_no_memory(&tar->error) == 0;
    tar->fd = mf_steal_fd(&fd);
    /* GNU's format takes names as bytes, whatever the locale. */
    return check(tar, archive_write_set_format_gnutar(tar->archive) == ARCHIVE_OK &&
                          archive_write_open_fd(tar->archive, tar->fd) == ARCHIVE_OK);
}

static bool add_header(mf_tar *tar, const char *path, unsigned mode, int64_t size)
{
    if (!ready(tar))
        return false;
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return mf_no_memory(&tar->error) == 0;
    archive_entry_set_pathname(entry, path + (path[0] == '/'));
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, FILE_TIME, 0);
    int status = archive_write_header(tar->archive, entry);
    archive_entry_free(entry);
    return check(tar, status >= ARCHIVE_WARN);
}

static bool add_data(mf_tar *tar, const void *data, size_t len)
{
    return check(tar, archive_write_data(tar->archive, data, len) == (la_ssize_t)len);
}

void mf_tar_add(mf_tar *tar, const char *path, unsigned mode, const void *data, size_t len)
{
    if (add_header(tar, path, S_IFREG | mode, (int64_t)len) && len)
        add_data(tar, data, len);
}

void mf_tar_add_text(mf_tar *tar, const char *path, const char *text)
{
    mf_tar_add(tar, path, 0644, text, strlen(text));
}

void mf_tar_add_dir(mf_tar *tar, const char *path, unsigned mode)
{
    add_header(tar, path, S_IFDIR | mode, 0);
}

void mf_tar_add_fd(mf_tar *tar, const char *path, unsigned mode, int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    off_t done = 0;
    bool going = size >= 0 && add_header(tar, path, S_IFREG | mode, size);
    while (going && done < size) {
        char block[65536];
        ssize_t got = pread(fd, block, sizeof block, done);
        going = got > 0 && add_data(tar, block, (size_t)got);
        done += got;
    }
    if (!going && !tar->error.code)
        mf_error_set_errno(&tar->error, MAYFLY_ESYSTEM, "cannot read %s", path);
}

static bool is_plain(struct archive_entry *entry, const char *path)
{
    mode_t type = archive_entry_filetype(entry);
    /* To the engine, a name that starts with .wh. deletes a file of a lower layer. */
    return (type == AE_IFREG || type == AE_IFDIR) && !archive_entry_hardlink(entry) &&
           !strstr(path, "/../") && !mf_ends_with(path, "/..") && !strstr(path, "/.wh.");
}

static bool copy_entry(mf_tar *tar, const char *prefix, struct archive *from,
                       struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry);
    mf_auto_buf mf_buf path = MF_BUF(PATH_MAX);
    if (!name || mf_buf_printf(&path, "%s/%s", prefix, name) < 0 || !is_plain(entry, path.data))
        return mf_invalid(&tar->error, "\"%.200s\" may not go into an image", name ? name : "") ==
               0;
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return add_header(tar, path.data, S_IFDIR | 0755, 0);
    unsigned mode = archive_entry_perm(entry) & 0100 ? 0755 : 0644;
    if (!add_header(tar, path.data, S_IFREG | mode, archive_entry_size(entry)))
        return false;
    char block[65536];
    for (la_ssize_t got; (got = archive_read_data(from, block, sizeof block)) != 0;)
        if (got < 0 || !add_data(tar, block, (size_t)got))
            return false;
    return true;
}

void mf_tar_add_untrusted(mf_tar *tar, const char *prefix, int fd)
{
    struct archive *from = archive_read_new();
    int status = ARCHIVE_FATAL;
    if (from && lseek(fd, 0, SEEK_SET) == 0 && archive_read_support_format_tar(from) == ARCHIVE_OK)
        status = archive_read_open_fd(from, fd, 65536);
    for (struct archive_entry *entry = NULL; status == ARCHIVE_OK;) {
        status = archive_read_next_header(from, &entry);
        if (status == ARCHIVE_OK && !copy_entry(tar, prefix, from, entry))
            status = ARCHIVE_FATAL;
    }
    if (status != ARCHIVE_EOF && !tar->error.code)
        mf_error_set(&tar->error, MAYFLY_ESYSTEM, "the files for %s are not a whole tar", prefix);
    archive_read_free(from);
}

int mf_tar_finish(mf_tar *tar, mf_error *err)
{
    if (ready(tar) && check(tar, archive_write_close(tar->archive) == ARCHIVE_OK)) {
        lseek(tar->fd, 0, SEEK_SET);
        return tar->fd;
    }
    return mf_fail(err, tar->error.code, "%s", tar->error.message);
}

void mf_tar_free(mf_tar *tar)
{
    if (tar->archive) {
        archive_write_free(tar->archive);
        close(tar->fd);
    }
    *tar = (mf_tar){0};
}
