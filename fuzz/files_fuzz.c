/* The host's receiver of output files, fed by a container that lies. The first byte is options. */
#include "fuzz.h"

#include "sandbox/files.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SECRET "hunter2"
#define BUDGET 4096

/* Stops a path that would leave the scratch directory before anything is made there. */
int __real_mf_open_parent(int root, const char *path, bool create, const char **name);
int STAND_IN(mf_open_parent)(int root, const char *path, bool create, const char **name)
{
    fuzz_check_path(path);
    return __real_mf_open_parent(root, path, create, name);
}

static void plant(void)
{
    CHECK(mkdir("out", 0700) == 0 && mkdir("outside", 0700) == 0);
    CHECK(symlink("../outside", "out/link") == 0 && symlink("../outside/f", "out/loose") == 0);
    mf_auto_close int old = creat("out/old", 0600);
    CHECK(old >= 0);
}

static int check_and_remove(const char *path, const struct stat *file, int kind, struct FTW *at)
{
    (void)kind;
    CHECK(strcasecmp(path + at->base, ".git") != 0);
    CHECK(!(file->st_mode & (S_ISUID | S_ISGID)));
    CHECK(!S_ISREG(file->st_mode) || file->st_size <= BUDGET);
    return remove(path);
}

static bool take(void *files, const mf_frame *frame)
{
    mf_error err;
    return (frame->type != MF_FRAME_FILE && frame->type != MF_FRAME_FILE_DATA) ||
           mf_receiver_take(files, frame, &err) == 0;
}

void fuzz(const char *text, size_t len)
{
    if (!len)
        return;
    mf_auto_result mf_result result = MF_RESULT;
    const mf_secret secret = {"KEY", {.data = SECRET, .len = strlen(SECRET)}};
    mf_receiver files = {.result = &result,
                         .out_dir = *text & 1 ? "out" : NULL,
                         .force = *text & 2,
                         .names_only = (*text & 5) == 4,
                         .budget = BUDGET,
                         .secrets = &secret,
                         .secret_count = *text & 8 ? 1 : 0,
                         .root = -1,
                         .dir = -1,
                         .draft = MF_DRAFT};
    if (files.out_dir)
        plant();
    fuzz_frames(text + 1, len - 1, len, take, &files);
    mf_receiver_close(&files);

    for (size_t i = 0; i < result.file_count; i++) {
        const mf_file *file = &result.files[i];
        const mf_buf *data = &file->data;
        fuzz_check_path(file->path);
        CHECK(files.out_dir || files.names_only || (int64_t)data->len == file->size);
        CHECK(!files.secret_count || !memmem(mf_buf_text(data), data->len, SECRET, strlen(SECRET)));
    }
    fuzz_check_json(mf_result_to_json(&result));
    if (files.out_dir) {
        struct stat old;
        CHECK(files.force || (lstat("out/old", &old) == 0 && old.st_size == 0));
        CHECK(rmdir("outside") == 0);
        CHECK(nftw("out", check_and_remove, 16, FTW_DEPTH | FTW_PHYS) == 0);
    }
}
