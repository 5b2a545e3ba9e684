/* The inside of a client, for the files of this folder. */
#pragma once

#include "base/codec.h"
#include "sandbox/box.h"
#include "sandbox/client.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct cached_image cached_image;

struct mayfly_client {
    mf_client_options options;
    mf_engine *engine;
    mf_runtimes runtimes;
    char label[MF_SHA256_HEX + 48]; /* MF_LABEL_CLIENT: see gc.c */
    atomic_bool noted;              /* what a directory leaves out has been said */

    mf_shape claimed; /* the latest spare's; only one thread uses spares */

    pthread_mutex_t lock; /* for the rest */
    cached_image *images;
    mf_box **idle; /* oldest first */
    size_t idle_count;

    /* Starting containers ahead of time: */
    pthread_t starter;
    pthread_cond_t wanted;
    mf_cancel stopping;
    bool has_starter, draining;
    mf_shape latest; /* none if it has no image */
};

/* images.c */

/* The job's image, which is looked for once for each client. */
int mf_images_get(const mf_image **out, mf_client *client, const mf_runtime *runtime,
                  const mf_job *job, const mf_cancel *cancel, mf_error *err);
/* Has each looked for again, since one has been removed from the engine. */
void mf_images_doubt(mf_client *client);
void mf_images_free(mf_client *client);

/* pool.c */

/* A container that has passed the start-up check: one that is ready, unless `brand_new`. */
int mf_pool_take(mf_box **out, mf_client *client, const mf_shape *shape, bool brand_new,
                 const mf_cancel *cancel, mf_error *err);
/* Keeps it if it is clean and the client recycles, and otherwise ends it. */
void mf_pool_give(mf_client *client, mf_box **box);
/* Stops the starter, and hangs up on the idle containers. */
void mf_pool_close(mf_client *client);

/* spares.c */

/* Leaves *out NULL if there is none. */
void mf_spare_claim(mf_box **out, mf_client *client, const mf_shape *shape,
                    const mf_cancel *cancel);

/* gc.c */

int mf_client_make_label(mf_client *client, mf_error *err);

/* state.c: this user's files about this engine's spares and sessions. */

/* Opens the folder `kind`, and makes it if asked. Returns a descriptor. */
int mf_state_open(mf_client *client, const char *kind, bool create, mf_error *err);
/* The names in it. */
int mf_state_list(mf_strv *out, int folder, mf_error *err);

/* flock, with a deadline. */
int mf_state_lock(int fd, int operation, const mf_cancel *cancel, mf_error *err);

/* session.c */

typedef struct {
    int lock; /* held for the whole call */
    mf_container_id container;
    mf_image image;
    mf_shape shape;
    mf_job job; /* the caller's, with the session's defaults */
} mf_turn;

#define MF_TURN ((mf_turn){.lock = -1, .job = MF_JOB})

/* Waits for the session's earlier calls to end. */
int mf_turn_begin(mf_turn *turn, mf_client *client, const mf_job *job, const mf_cancel *cancel,
                  mf_error *err);
int mf_turn_connect(mf_box **out, mf_turn *turn, mf_client *client, const mf_cancel *cancel,
                    mf_error *err);
void mf_turn_end(mf_turn *turn);
/* The runtime and the default limits of a session's calls. */
int mf_session_describe(const mf_runtime **runtime, mf_limits *limits, mf_client *client,
                        const mf_job *job, mf_error *err);
