#include "runtime/root.h"

#include "base/assets.h"
#include "base/codec.h"
#include "base/dirs.h"
#include "base/spawn.h"
#include "base/text.h"
#include "runtime/transcript.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#define SCRIPT "image/build/root.sh"
#define PREFIX "root-"
/* An image that is built later than this gets Debian's security updates. */
#define MAX_AGE_S ((time_t)24 * 60 * 60)
#define SILENCE_MS ((int64_t)60 * 60 * 1000)

typedef struct {
    mf_buf packages, stub;
} contents;

static int spawn(pid_t *pid, const contents *wanted, int tar_fd, int log_fd)
{
    char *argv[] = {"/bin/sh",
                    "-c",
                    (char *)mf_asset_find(SCRIPT)->data,
                    "sh",
                    (char *)mf_buf_text(&wanted->packages),
                    (char *)mf_buf_text(&wanted->stub),
                    NULL};
    return mf_spawn(pid,
                    &(mf_program){.argv = argv, .streams = {-1, tar_fd, log_fd}, .directory = "/"});
}

/* Reads lines until every writer has gone. */
static int follow(int fd, mf_transcript *transcript, const mf_cancel *cancel, mf_error *err)
{
    char line[512];
    size_t len = 0;
    for (;;) {
        int ready = mf_wait(fd, POLLIN, mf_now_ms() + SILENCE_MS, cancel, err);
        if (ready <= 0)
            return ready < 0 ? -1 : mf_fail(err, MAYFLY_ESYSTEM, "mmdebstrap hung for an hour");
        char block[4096];
        ssize_t got = read(fd, block, sizeof block);
        if (got == 0 || (got < 0 && errno != EINTR))
            return 0;
        for (ssize_t i = 0; i < got; i++) {
            if (block[i] == '\n') {
                line[len] = '\0';
                len = 0;
                mf_transcript_line(transcript, line);
            } else if (len < sizeof line - 1) {
                line[len++] = block[i];
            }
        }
    }
}

/* Most of what mmdebstrap says is about itself. */
static void say_stage(void *progress, const char *text)
{
    if (strstr(text, "downloading") || strstr(text, "installing"))
        mf_progress_say(progress, "%s", text);
}

static int assemble(int tar_fd, const contents *wanted, const mf_builder *builder, mf_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return mf_fail_errno(err, "cannot make a pipe");
    mf_auto_close int log = ends[0];
    pid_t pid = 0;
    int started =
        spawn(&pid, wanted, tar_fd, ends[1]) < 0 ? mf_fail_errno(err, "cannot start /bin/sh") : 0;
    close(ends[1]);
    if (started < 0)
        return -1;

    mf_transcript transcript = {.progress = &(mf_progress){say_stage, (void *)builder->progress}};
    int followed = follow(log, &transcript, builder->cancel, err);
    if (followed < 0) {
        /* On this signal mmdebstrap deletes its directory, which is worth waiting for. */
        kill(-pid, SIGTERM);
        follow(log, &(mf_transcript){0}, NULL, NULL);
    }
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (followed < 0 || status == 0)
        return followed;
    transcript.progress = builder->progress;
    if (transcript.count > 1)
        mf_transcript_replay(&transcript);
    return mf_fail(err, MAYFLY_ESYSTEM, "cannot assemble an image from Debian's packages: %s",
                   transcript.first_error[0] ? transcript.first_error : "mmdebstrap failed");
}

static bool is_recent(const struct stat *status)
{
    return time(NULL) - status->st_mtime < MAX_AGE_S;
}

static int open_cached(int dir, const contents *wanted, const mf_builder *builder, mf_error *err)
{
    char hash[MF_SHA256_HEX];
    char name[80];
    char partial[128];
    mf_auto_buf mf_buf key = MF_BUF(2 * MF_MIB);
    if (mf_buf_printf(&key, "%s%s", mf_buf_text(&wanted->packages), mf_buf_text(&wanted->stub)) < 0)
        return mf_no_memory(err);
    mf_sha256_hex(hash, mf_buf_text(&key), key.len);
    snprintf(name, sizeof name, PREFIX MF_ARCHITECTURE "-%.8s%.16s.tar",
             mf_asset_find(SCRIPT)->sha256, hash);
    mf_auto_close int lock = -1;
    if (mf_cache_lock(&lock, name, builder->progress, builder->cancel, err) < 0)
        return -1;
    mf_root_prune(false);
    mf_auto_close int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return mf_steal_fd(&fd);

    /* A new name each time: the mmdebstrap of a killed run may still be writing to its own. */
    if (mf_random_hex(hash, 9, err) < 0)
        return -1;
    snprintf(partial, sizeof partial, "%s.%.8s", name, hash);
    fd = openat(dir, partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return mf_fail_errno(err, "cannot write in the cache directory (see XDG_CACHE_HOME)");
    int status = assemble(fd, wanted, builder, err);
    if (status < 0 || fdatasync(fd) < 0 || renameat(dir, partial, dir, name) < 0)
        unlinkat(dir, partial, 0);
    return status < 0 ? -1 : mf_steal_fd(&fd);
}

static void add_names(mf_buf *out, const mf_strv *names, bool after_others)
{
    for (size_t i = 0; i < names->count; i++)
        mf_buf_printf(out, "%s%s", i || after_others ? "," : "", names->items[i]);
}

void mf_root_stub(mf_buf *out, const mf_recipe *recipe)
{
    if (!recipe->without.count)
        return;
    mf_buf_puts(out, "\nPackage: mayfly-without\nStatus: install ok installed\nVersion: 1\n"
                     "Architecture: all\nMulti-Arch: foreign\nMaintainer: mayfly\n"
                     "Description: stands in for packages that were left out\nProvides: ");
    for (size_t i = 0; i < recipe->without.count; i++)
        mf_buf_printf(out, "%s%s (= 99:0)", i ? ", " : "", recipe->without.items[i]);
    mf_buf_puts(out, "\n\n");
}

int mf_root_open(const mf_recipe *recipe, const mf_builder *builder, mf_error *err)
{
    mf_auto_buf mf_buf packages = MF_BUF(MF_MIB);
    mf_auto_buf mf_buf stub = MF_BUF(MF_MIB);
    add_names(&packages, &recipe->base_packages, false);
    add_names(&packages, &recipe->packages, packages.len > 0);
    mf_root_stub(&stub, recipe);
    if (packages.failed || stub.failed)
        return mf_no_memory(err);
    const contents wanted = {packages, stub};
    mf_auto_close int dir = mf_cache_open();
    if (dir >= 0)
        return open_cached(dir, &wanted, builder, err);
    mf_auto_close int fd = mf_temp_file(err);
    return fd < 0 || assemble(fd, &wanted, builder, err) < 0 ? -1 : mf_steal_fd(&fd);
}

int64_t mf_root_prune(bool all)
{
    mf_auto_close int dir = mf_cache_open();
    struct dirent **entries = NULL;
    int count = dir < 0 ? 0 : scandirat(dir, ".", &entries, NULL, NULL);
    int64_t freed = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        struct stat status;
        if (mf_starts_with(name, PREFIX) && fstatat(dir, name, &status, 0) == 0 &&
            (all || !is_recent(&status)) && unlinkat(dir, name, 0) == 0)
            freed += status.st_size;
        free(entries[i]);
    }
    free((void *)entries);
    return freed;
}
