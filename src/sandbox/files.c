#include "sandbox/files.h"

#include "base/io.h"
#include "wire/messages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define NAMED_WITHHELD 20

/* Where the path's first ".git" ends, in any spelling that some file system takes for it; or 0. */
static size_t git_part(const char *path)
{
    for (const char *part = path; *part; part += *part == '/') {
        size_t len = strcspn(part, "/");
        size_t stem = strncasecmp(part, ".git", 4) == 0    ? 4
                      : strncasecmp(part, "git~1", 5) == 0 ? 5
                                                           : 0;
        if (stem && strchr("/:\\", part[stem + strspn(part + stem, ". ")]))
            return (size_t)(part - path) + len;
        part += len;
    }
    return 0;
}

/* Whether the path, or as much of it as exists, leads under a .git. */
static bool leads_under_git(const char *path)
{
    mf_auto_free char *copy = strdup(path);
    for (char *known = copy; known; known = dirname(known)) {
        mf_auto_free char *real = realpath(known, NULL);
        if (real || strcmp(known, ".") == 0)
            return git_part(path) || (real && git_part(real));
    }
    return true;
}

int mf_out_dir_prepare(const char *path, bool force, mf_error *err)
{
    if (!leads_under_git(path) && mf_make_dirs(path, 0777) < 0)
        return mf_invalid_errno(err, "cannot make the directory %s", path);
    /* Again, since a ".." after a directory that is new may lead anywhere. */
    if (leads_under_git(path))
        return mf_invalid(err, "%s is under a .git, where nothing is ever written", path);
    DIR *dir = opendir(path);
    int entries = 0;
    while (dir && entries <= 2 && readdir(dir))
        entries++;
    if (!dir || closedir(dir) < 0 || access(path, W_OK | X_OK) < 0)
        return mf_invalid_errno(err, "cannot write files into %s", path);
    if (entries > 2 && !force)
        return mf_invalid(
            err, "%s is not empty; choose another directory, or add --force to replace files in it",
            path);
    return 0;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void drop_file(mf_receiver *files)
{
    mf_draft_close(&files->draft);
    mf_close(&files->dir);
    mf_mask_finish(NULL, &files->mask);
    mf_buf_free(&files->file.data);
    free(mf_steal(&files->file.path));
}

/* Names the current file, or the first `len` bytes of its path, as left out. */
static void withhold(mf_receiver *files, size_t len, const char *why)
{
    mf_strv *withheld = &files->result->withheld;
    mf_auto_buf mf_buf line = MF_BUF(2 * (size_t)MF_MAX_PATH);
    mf_buf_printf(&line, "%.*s: %s", (int)(len ? len : MF_MAX_PATH), files->file.path, why);
    if (!mf_strv_has(withheld, mf_buf_text(&line)) &&
        (withheld->count >= NAMED_WITHHELD || mf_strv_add(withheld, mf_buf_text(&line)) < 0))
        files->unnamed++;
    drop_file(files);
}

/* A link or a file in the way is the job's doing. Anything else is this machine's. */
static void cannot_write(mf_receiver *files)
{
    char text[128];
    int problem = errno;
    bool in_the_way =
        problem == EEXIST || problem == ENOTDIR || problem == ELOOP || problem == EISDIR;
    if (!files->trouble.code)
        mf_error_set_errno(&files->trouble, in_the_way ? MAYFLY_EINVALID : MAYFLY_ESYSTEM,
                           "cannot write %s/%.300s", files->out_dir, files->file.path);
    withhold(files, 0,
             in_the_way ? "a link or another file is in its way"
                        : strerror_r(problem, text, sizeof text));
}

static int open_output(mf_receiver *files)
{
    const char *name = NULL;
    if (files->root < 0 &&
        (files->root = open(files->out_dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return -1;
    if ((files->dir = mf_open_parent(files->root, files->file.path, true, &name)) < 0)
        return -1;
    return mf_draft_open(&files->draft, files->dir, files->file.mode & 0100 ? 0777 : 0666);
}

static int store(mf_receiver *files, const char *data, size_t len)
{
    if (files->out_dir)
        return mf_write_all(files->draft.fd, data, len);
    return files->names_only ? 0 : mf_buf_add(&files->file.data, data, len);
}

/* With secrets, bytes pass through the mask, so that no part of a value reaches the disk. */
static int write_part(mf_receiver *files, const char *data, size_t len, mf_error *err)
{
    mf_auto_buf mf_buf safe = MF_BUF(MF_GIB);
    if (files->secret_count) {
        if (mf_mask_feed(&safe, &files->mask, files->secrets, files->secret_count, data, len) < 0 ||
            (!files->left && mf_mask_finish(&safe, &files->mask) < 0))
            return mf_no_memory(err);
        data = safe.data;
        len = safe.len;
    }
    if (files->mask.found) {
        withhold(files, 0, "it holds a secret");
        return 0;
    }
    if (store(files, data, len) < 0 ||
        (!files->left && files->out_dir &&
         mf_draft_publish(&files->draft, last_part(files->file.path), files->force) < 0)) {
        if (!files->out_dir)
            return mf_no_memory(err);
        cannot_write(files);
    }
    if (files->left || !files->file.path)
        return 0;
    mf_file *kept = MF_PUSH(files->result->files, files->result->file_count);
    if (!kept)
        return mf_no_memory(err);
    *kept = files->file;
    files->file = (mf_file){0};
    mf_draft_close(&files->draft);
    mf_close(&files->dir);
    return 0;
}

static void meet_limit(mf_receiver *files, int64_t fate)
{
    mf_error why = {0};
    if (fate == MF_FILE_TOO_BIG)
        mf_error_set(&why, MAYFLY_EINVALID, "it would take the files past the limit of %s",
                     mf_format_size(files->budget).text);
    else if (fate == MF_FILE_TOO_DEEP)
        mf_error_set(&why, MAYFLY_EINVALID, "it is nested past the limit of %d levels or %d bytes",
                     MF_MAX_DEPTH, MF_MAX_PATH);
    else
        mf_error_set(&why, MAYFLY_EINVALID, "it and the rest are past the limit of %d files",
                     MF_MAX_FILES);
    if (!files->trouble.code)
        mf_error_set(&files->trouble, MAYFLY_EINVALID,
                     "a limit on output files was reached at %.200s", files->file.path);
    withhold(files, 0, why.message);
}

static bool name_holds_secret(const mf_receiver *files)
{
    const char *path = files->file.path;
    mf_mask mask = {0};
    int rc = mf_mask_feed(NULL, &mask, files->secrets, files->secret_count, path, strlen(path));
    mf_auto_buf mf_buf rest = MF_BUF(MF_MIB);
    rc |= mf_mask_finish(&rest, &mask);
    return rc < 0 || mask.found;
}

static int broken(mf_error *err)
{
    return mf_fail(err, MAYFLY_EENGINE, "the container sent a file that breaks the protocol");
}

static int begin_file(mf_receiver *files, const mf_frame *frame, mf_error *err)
{
    mf_wire_file head;
    if (files->left || frame->len <= sizeof head || ++files->count > MF_MAX_FILES + 1)
        return broken(err);
    memcpy(&head, frame->data, sizeof head);
    size_t len = frame->len - sizeof head;
    mf_auto_free char *path = strndup(frame->data + sizeof head, len);
    mf_auto_free char *clean = NULL;
    if (!path || mf_work_path(&clean, path, NULL) < 0 || strlen(clean) != len ||
        strcmp(clean, ".") == 0 || head.size < 0)
        return broken(err);
    files->left = head.fate == MF_FILE_SENT && !files->names_only ? head.size : 0;
    if (files->left > files->budget - files->bytes)
        return broken(err);
    files->bytes += files->left;
    files->file = (mf_file){mf_steal(&clean), head.size, (unsigned)head.mode & 0777,
                            MF_BUF((size_t)head.size)};
    files->mask = (mf_mask){0};

    if (files->out_dir && git_part(path))
        withhold(files, git_part(path), "nothing is written under a .git");
    else if (files->secret_count && name_holds_secret(files))
        withhold(files, 0, "its name holds a secret");
    else if (head.fate == MF_FILE_SPECIAL)
        withhold(files, 0, "it is a link or a special file");
    else if (head.fate == MF_FILE_UNREADABLE)
        withhold(files, 0, "it cannot be read");
    else if (head.fate != MF_FILE_SENT)
        meet_limit(files, head.fate);
    else if (files->out_dir && open_output(files) < 0)
        cannot_write(files);
    return files->file.path && !files->left ? write_part(files, "", 0, err) : 0;
}

int mf_receiver_take(mf_receiver *files, const mf_frame *frame, mf_error *err)
{
    if (frame->type == MF_FRAME_FILE)
        return begin_file(files, frame, err);
    if (!frame->len || (int64_t)frame->len > files->left)
        return broken(err);
    files->left -= (int64_t)frame->len;
    return files->file.path ? write_part(files, frame->data, frame->len, err) : 0;
}

bool mf_receiver_close(mf_receiver *files)
{
    drop_file(files);
    mf_close(&files->root);
    if (files->unnamed)
        mf_strv_addf(&files->result->withheld, "%zu more", files->unnamed);
    return files->left == 0;
}
