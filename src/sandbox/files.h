/* Files coming back from a container, which may lie about any of them. */
#pragma once

#include "base/draft.h"
#include "sandbox/mask.h"
#include "wire/frame.h"

/* Set the first group, the descriptors to -1, and the rest to zero. */
typedef struct {
    mf_result *result;
    const char *out_dir; /* NULL keeps the bytes in the result */
    bool force, names_only;
    int64_t budget;
    const mf_secret *secrets;
    size_t secret_count;

    int root, dir;
    mf_draft draft;
    mf_file file; /* the one that is coming, if it has a path */
    int64_t left, bytes, count;
    size_t unnamed; /* withheld, past those that are named */
    mf_mask mask;
    mf_error trouble; /* the first file that was lost, to a limit or to this machine */
} mf_receiver;

/* Makes the directory, and checks that the job's files may go there. */
int mf_out_dir_prepare(const char *path, bool force, mf_error *err);
/* Takes a FILE or FILE_DATA frame. */
int mf_receiver_take(mf_receiver *files, const mf_frame *frame, mf_error *err);
/* Removes a file that is not whole, and returns false if there was one. */
bool mf_receiver_close(mf_receiver *files);
