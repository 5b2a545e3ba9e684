/* One tagged step in making an image: find it, or build it once however many ask. */
#pragma once

#include "runtime/image.h"
#include "runtime/tar.h"

#define MF_LABEL "mayfly"
#define MF_LABEL_TAG "mayfly.tag"
#define MF_LABEL_NEEDS "mayfly.needs"
#define MF_LABEL_SOURCE "mayfly.source"

/* As images spell it. */
#if defined(__aarch64__)
#define MF_ARCHITECTURE "arm64"
#else
#define MF_ARCHITECTURE "amd64"
#endif

/* What every step needs. */
typedef struct {
    mf_engine *engine;
    const mf_progress *progress;
    const mf_cancel *cancel;
} mf_builder;

/* Names `image` mayfly-NAME:KINDHASH, by a hash of `inputs`. */
int mf_layer_name(mf_image *image, const char *name, const char *kind, const mf_buf *inputs,
                  mf_error *err);

typedef struct {
    const char *source; /* if set, an image that was made by another route does not count */
    /* Calls mf_layer_build, unless it fails first. */
    int (*make)(const mf_builder *builder, const char *tag, const void *context, mf_error *err);
    const void *context;
} mf_layer_maker;

/* Fills in the rest of a named image. If the engine has it already, this costs one request. */
int mf_layer_ensure(mf_image *image, const mf_builder *builder, const mf_layer_maker *maker,
                    mf_error *err);

typedef struct {
    const char *tag;
    const char *from;   /* an image that is present and has no ONBUILD, or NULL for none */
    const int *root_fd; /* a tar to unpack first, or NULL */
    const char *steps;  /* the rest of the Dockerfile */
    mf_tar *files;      /* files.tar in the build's context, or NULL */
    const char *source; /* the route, for a label; NULL keeps that of `from` */
    const char *needs;  /* the tag or the supervisor's hash that it is obsolete without, or NULL */
    bool network;
} mf_layer;

/* A build that fails or is cancelled leaves no image behind. */
int mf_layer_build(const mf_builder *builder, const mf_layer *layer, mf_error *err);

/* Reads the ENV and VOLUME of an inspected image into `image`. */
int mf_image_read_config(mf_image *image, json_object *inspected, mf_error *err);
/* Fails unless the engine's machine can run the supervisor. */
int mf_layer_check_machine(const mf_builder *builder, mf_error *err);
/* Inspects an image, pulling it if it is absent. The reply has an Id. See mf_image_pull. */
int mf_layer_fetch(json_object **out, bool *unreachable, const mf_builder *builder,
                   const char *reference, mf_error *err);
