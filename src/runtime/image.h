/* The image that a runtime's jobs run in, built on first use. */
#pragma once

#include "engine/image.h"
#include "runtime/runtime.h"

/*
 * What the sandbox relies on in every image: this program, and /work, /tmp and /run/secrets as
 * directories (modes 0755, 1777 and 0700), since a tmpfs takes its mount point's mode.
 */
#define MF_SUPERVISOR_PATH "/opt/mayfly/supervisor"
#define MF_SANDBOX_UID 10001

typedef struct {
    mf_image_id id;
    char tag[160];
    mf_strv env;     /* the image's own ENV */
    mf_strv volumes; /* its VOLUME paths, which the sandbox must cover */
} mf_image;

/*
 * Finds or builds the image of `runtime`, or with `custom` the user's own image with the
 * supervisor added. When it exists already this costs one request, or two with `custom`.
 */
int mf_image_ensure(mf_image *out, mf_engine *engine, const mf_runtime *runtime, const char *custom,
                    const mf_progress *progress, const mf_cancel *cancel, mf_error *err);
void mf_image_free(mf_image *image);
#define mf_auto_image MF_CLEANUP(mf_image_free)
