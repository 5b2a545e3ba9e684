/* The one hardened container. No option of any front end weakens it. */
#pragma once

#include "runtime/image.h"

#define MF_OPEN_FILES 1024
#define MF_LABEL_ROLE "mayfly.role"
#define MF_LABEL_CLIENT "mayfly.client"

typedef enum {
    MF_ROLE_JOB,
    MF_ROLE_SPARE,
    MF_ROLE_SESSION
} mf_role;

/* All that one container differs from another in. The runtime and the image are borrowed. */
typedef struct {
    const mf_runtime *runtime;
    const mf_image *image;
    mf_limits limits;     /* all set; the timeout and max_output belong to each call */
    char oci_runtime[64]; /* empty for the engine's default */
    bool gvisor;          /* that runtime is gVisor */
    bool secrets;         /* it has /run/secrets */
    bool may_fork;        /* its runtime has a fork server, and its image is mayfly's own */
    bool server;          /* it keeps a fork server */
    mf_role role;
    int64_t idle_ms; /* 0 is a default */
} mf_shape;

/* Whether a job that asks for one shape can run in a container of the other. */
bool mf_shape_fits(const mf_shape *a, const mf_shape *b);
/* The body of POST /containers/create. `client` is a label's value, or NULL. */
int mf_spec(json_object **out, const mf_shape *shape, const char *client, mf_error *err);
