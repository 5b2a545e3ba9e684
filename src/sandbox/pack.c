/* A call's files, streamed to the container as a tar. */
#include "sandbox/call.h"

#include "base/io.h"
#include "base/text.h"
#include "wire/messages.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define NAMED_IN_NOTE 6

typedef struct {
    mf_box *box;
    const mf_call *call;
    const mf_cancel *cancel;
    mf_error *err;
    struct archive *tar;
    struct archive_entry *entry;
    char *frame; /* being filled, or NULL */
    size_t frame_len;
    bool broken; /* the wire has failed, and err says why */
    int64_t bytes, files;

    /* While a directory is copied: */
    const mf_input *input;
    char *real_source;
    mf_buf path; /* under the source */
    mf_buf left_out;
    size_t left_out_count;
} packer;

static void end_frame(packer *pack)
{
    if (mf_steal(&pack->frame))
        mf_wire_commit(&pack->box->wire, MF_FRAME_TAR, 0, pack->frame_len);
    pack->frame_len = 0;
}

static la_ssize_t to_wire(struct archive *tar, void *context, const void *data, size_t len)
{
    (void)tar;
    packer *pack = context;
    if (pack->broken)
        return -1;
    if (!pack->frame && !(pack->frame = mf_wire_reserve(&pack->box->wire))) {
        pack->broken = mf_no_memory(pack->err) < 0;
        return -1;
    }
    len = MF_MIN(len, MF_FRAME_DATA - pack->frame_len);
    memcpy(pack->frame + pack->frame_len, data, len);
    pack->frame_len += len;
    if (pack->frame_len == MF_FRAME_DATA) {
        end_frame(pack);
        pack->broken = mf_box_flush(pack->box, MF_FRAME_DATA, pack->cancel, pack->err) < 0;
    }
    return pack->broken ? -1 : (la_ssize_t)len;
}

static int tar_failed(packer *pack)
{
    return pack->broken ? -1
                        : mf_fail(pack->err, MAYFLY_ESYSTEM, "cannot pack the files: %s",
                                  archive_error_string(pack->tar));
}

static int add_header(packer *pack, const char *path, const struct stat *info, const char *link)
{
    int64_t size = S_ISREG(info->st_mode) ? info->st_size : 0;
    int64_t disk = pack->call->limits.disk;
    if (size > disk - pack->bytes)
        return mf_invalid(
            pack->err,
            "the files, with %.200s, are larger than the disk limit of %s; raise it with --disk",
            path, mf_format_size(disk).text);
    if (++pack->files > MF_MAX_FILES)
        return mf_invalid(pack->err, "a job takes at most %d files; leave some out with --exclude",
                          MF_MAX_FILES);
    pack->bytes += size;
    struct archive_entry *entry = archive_entry_clear(pack->entry);
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, (info->st_mode & (S_IFMT | 0755)) | 0600);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, MF_MAX(info->st_mtime, 0), 0);
    archive_entry_set_symlink(entry, link);
    return archive_write_header(pack->tar, entry) == ARCHIVE_OK ? 0 : tar_failed(pack);
}

static int add_data(packer *pack, const char *data, size_t len)
{
    return !len || archive_write_data(pack->tar, data, len) == (la_ssize_t)len ? 0
                                                                               : tar_failed(pack);
}

static int add_bytes(packer *pack, const char *path, const mf_buf *bytes, unsigned mode)
{
    struct stat info = {.st_mode = S_IFREG | mode, .st_size = (off_t)bytes->len};
    info.st_mtime = time(NULL);
    return add_header(pack, path, &info, NULL) < 0 ? -1 : add_data(pack, bytes->data, bytes->len);
}

static int add_file(packer *pack, const char *path, int fd, const struct stat *info)
{
    if (add_header(pack, path, info, NULL) < 0)
        return -1;
    char block[MF_FRAME_DATA];
    for (off_t left = info->st_size; left > 0;) {
        ssize_t got = read(fd, block, MF_MIN((size_t)left, sizeof block));
        if (got < 0)
            return mf_fail_errno(pack->err, "cannot read %s", path);
        if (got == 0)
            return mf_invalid(pack->err, "%s shrank while it was being copied", path);
        if (add_data(pack, block, (size_t)got) < 0)
            return -1;
        left -= got;
    }
    return 0;
}

static int leave_out(packer *pack)
{
    if (pack->left_out_count++ < NAMED_IN_NOTE)
        mf_buf_printf(&pack->left_out, "%s%s", pack->left_out.len ? ", " : "", pack->path.data);
    return 0;
}

static bool excluded(const mf_strv *globs, const char *name, const char *relative,
                     bool is_directory)
{
    for (size_t i = 0; i < globs->count; i++) {
        const char *given = globs->items[i] + (mf_starts_with(globs->items[i], "./") ? 2 : 0);
        bool directories_only = mf_ends_with(given, "/");
        mf_auto_free char *glob = strndup(given, strlen(given) - directories_only);
        if (!glob || ((is_directory || !directories_only) &&
                      (fnmatch(glob, name, 0) == 0 || fnmatch(glob, relative, 0) == 0)))
            return true;
    }
    return false;
}

static bool holds(int dir, const char *path, const char *name)
{
    mf_auto_close int fd = openat(dir, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && faccessat(fd, name, F_OK, 0) == 0;
}

mf_skip mf_job_skips(const mf_job *job, int dir, const char *path, const char *relative,
                     bool is_directory)
{
    const char *name = basename(path);
    if (excluded(&job->excludes, name, relative, is_directory))
        return MF_SKIP_EXCLUDED;
    bool is_environment =
        is_directory && (holds(dir, path, "pyvenv.cfg") || holds(dir, path, "conda-meta"));
    return is_environment || strcmp(name, ".git") == 0 || mf_starts_with(name, ".env")
               ? MF_SKIP_ALWAYS
               : MF_SKIP_NOT;
}

static int add_link(packer *pack, const char *target, int dir, const char *name,
                    const struct stat *info)
{
    mf_auto_buf mf_buf text = MF_BUF(2 * (size_t)PATH_MAX);
    mf_buf_printf(&text, "%s/%s", pack->real_source, pack->path.data);
    mf_auto_free char *real = realpath(mf_buf_text(&text), NULL);
    size_t root_len = strlen(pack->real_source);
    if (!real || strncmp(real, pack->real_source, root_len) != 0 ||
        (real[root_len] && real[root_len] != '/'))
        return leave_out(pack);
    char link[PATH_MAX] = {0};
    if (readlinkat(dir, name, link, sizeof link - 1) < 0)
        return mf_invalid_errno(pack->err, "cannot read the link %s", text.data);
    /* The host's own paths mean nothing inside. */
    mf_buf_cut(&text, 0);
    mf_buf_printf(&text, MF_WORK_DIR "/%s%s", pack->input->path, real + root_len);
    return add_header(pack, target, info, *link == '/' ? text.data : link);
}

static int add_directory(packer *pack, int fd, int depth);

static int add_entry(packer *pack, int dir, const char *name, int depth)
{
    const char *source = pack->input->source;
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return mf_invalid_errno(pack->err, "cannot read %s/%s", source, pack->path.data);
    mf_skip skip = mf_job_skips(pack->call->job, dir, name, pack->path.data, S_ISDIR(info.st_mode));
    if (skip != MF_SKIP_NOT)
        return skip == MF_SKIP_ALWAYS ? leave_out(pack) : 0;

    bool at_root = strcmp(pack->input->path, ".") == 0;
    mf_auto_buf mf_buf target = MF_BUF(MF_MAX_PATH);
    mf_buf_printf(&target, "%s%s%s", at_root ? "" : pack->input->path, at_root ? "" : "/",
                  pack->path.data);
    if (target.failed || pack->path.failed || depth > MF_MAX_DEPTH)
        return mf_invalid(pack->err, "%s/%.200s is nested deeper than %d levels or %d bytes",
                          source, pack->path.data, MF_MAX_DEPTH, MF_MAX_PATH);
    if (S_ISLNK(info.st_mode))
        return add_link(pack, target.data, dir, name, &info);
    if (!S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
        return leave_out(pack);

    mf_auto_close int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return mf_invalid_errno(pack->err, "cannot read %s/%s (--exclude leaves it out)", source,
                                pack->path.data);
    if (S_ISREG(info.st_mode))
        return add_file(pack, target.data, fd, &info);
    mf_buf_puts(&pack->path, "/");
    if (add_header(pack, target.data, &info, NULL) < 0)
        return -1;
    return add_directory(pack, mf_steal_fd(&fd), depth + 1);
}

/* Closes fd. */
static int add_directory(packer *pack, int fd, int depth)
{
    DIR *dir = fdopendir(fd);
    if (!dir) {
        close(fd);
        return mf_fail_errno(pack->err, "cannot list %s", pack->input->source);
    }
    int rc = 0;
    size_t base = pack->path.len;
    for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        mf_buf_puts(&pack->path, entry->d_name);
        rc = add_entry(pack, fd, entry->d_name, depth);
        mf_buf_cut(&pack->path, base);
    }
    closedir(dir);
    return rc;
}

/* The files of /proc have no size until they are read. */
static int add_unsized(packer *pack, const mf_input *input, const struct stat *info)
{
    mf_auto_buf mf_buf bytes = MF_BUF((size_t)pack->call->limits.disk);
    if (mf_read_file(&bytes, input->source, pack->err) < 0)
        return -1;
    return add_bytes(pack, input->path, &bytes, info->st_mode & 0777);
}

static int add_source(packer *pack, const mf_input *input)
{
    struct stat info;
    mf_auto_close int fd = open(input->source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &info) < 0)
        return mf_invalid_errno(pack->err, "cannot read %s", input->source);
    if (S_ISREG(info.st_mode) && !info.st_size)
        return add_unsized(pack, input, &info);
    if (!S_ISDIR(info.st_mode))
        return add_file(pack, input->path, fd, &info);

    mf_auto_free char *real = realpath(input->source, NULL);
    if (!real)
        return mf_invalid_errno(pack->err, "cannot read %s", input->source);
    pack->input = input;
    pack->real_source = real;
    pack->left_out_count = 0;
    mf_buf_cut(&pack->left_out, 0);
    if (add_header(pack, input->path, &info, NULL) < 0 ||
        add_directory(pack, mf_steal_fd(&fd), 0) < 0)
        return -1;
    if (pack->left_out_count)
        mf_progress_say(pack->call->notes, "left out of %s: %s%s (name one with -f to copy it)",
                        input->source, mf_buf_text(&pack->left_out),
                        pack->left_out_count > NAMED_IN_NOTE ? " and more" : "");
    return 0;
}

static int add_all(packer *pack)
{
    const mf_call *call = pack->call;
    const mf_job *job = call->job;
    for (size_t i = 0; i < job->input_count; i++) {
        const mf_input *input = &job->inputs[i];
        if (input->source ? add_source(pack, input)
                          : add_bytes(pack, input->path, &input->data, input->mode))
            return -1;
    }
    if (job->code.data &&
        add_bytes(pack, call->code_path, &job->code, job->code_executable ? 0755 : 0644) < 0)
        return -1;
    for (size_t i = 0; call->compiled && i < call->compiled->file_count; i++) {
        const mf_file *file = &call->compiled->files[i];
        if (add_bytes(pack, file->path, &file->data, file->mode) < 0)
            return -1;
    }
    if (archive_write_close(pack->tar) != ARCHIVE_OK)
        return tar_failed(pack);
    end_frame(pack);
    mf_wire_put(&pack->box->wire, MF_FRAME_TAR, 0, NULL, 0);
    return 0;
}

int mf_pack(mf_box *box, const mf_call *call, const mf_cancel *cancel, mf_error *err)
{
    packer pack = {.box = box,
                   .call = call,
                   .cancel = cancel,
                   .err = err,
                   .tar = archive_write_new(),
                   .entry = archive_entry_new(),
                   .path = MF_BUF(MF_MAX_PATH),
                   .left_out = MF_BUF(1024)};
    /* GNU's format keeps a name's bytes as they are; pax would convert them by the locale. */
    int rc = pack.tar && pack.entry && archive_write_set_format_gnutar(pack.tar) == ARCHIVE_OK &&
                     archive_write_set_bytes_per_block(pack.tar, 0) == ARCHIVE_OK &&
                     archive_write_open(pack.tar, &pack, NULL, to_wire, NULL) == ARCHIVE_OK
                 ? add_all(&pack)
                 : mf_no_memory(err);
    /* Or freeing would pad an unfinished file with zeros, and send it. */
    pack.broken = true;
    archive_write_free(pack.tar);
    archive_entry_free(pack.entry);
    mf_buf_free(&pack.path);
    mf_buf_free(&pack.left_out);
    return rc;
}
