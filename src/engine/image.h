/* Images: build, pull, inspect, list and remove. */
#pragma once

#include "base/progress.h"
#include "engine/engine.h"

typedef struct {
    char text[72]; /* sha256:... */
} mf_image_id;

typedef struct {
    const char *tag;
    int context_fd; /* a seekable tar that holds a Dockerfile */
    bool network;   /* whether RUN steps get one */
    const mf_progress *progress;
} mf_build;

/* With the classic builder. Base images must be present already. */
int mf_image_build(mf_image_id *out, mf_engine *engine, const mf_build *build,
                   const mf_cancel *cancel, mf_error *err);
/*
 * Pulls name, name:tag or name@digest with the docker command's logins. On failure *unreachable
 * says that no registry answered, as opposed to one that refused or lacked the image.
 */
int mf_image_pull(bool *unreachable, mf_engine *engine, const char *reference,
                  const mf_progress *progress, const mf_cancel *cancel, mf_error *err);
int mf_image_inspect(json_object **out, mf_engine *engine, const char *reference, mf_error *err);
/* Every image with this label ("name" or "name=value"). */
int mf_image_list(json_object **out, mf_engine *engine, const char *label, mf_error *err);
/* Never by force: an image that a container uses stays, and the call fails. */
int mf_image_remove(mf_engine *engine, const char *reference, mf_error *err);
