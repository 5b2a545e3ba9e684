/* One live container, and the wire to its supervisor. One thread at a time. */
#pragma once

#include "engine/container.h"
#include "sandbox/job.h"
#include "sandbox/spec.h"
#include "wire/frame.h"

typedef struct {
    mf_engine *engine;
    mf_container_id id;
    mf_shape shape;
    mf_attach *attach;
    mf_wire wire;
    json_object *facts; /* see check.h */
    mf_secret *secrets; /* all that it has ever been given */
    size_t secret_count;
    int64_t active_ms; /* when bytes last moved, other than the host's own heartbeat */
    int64_t wrote_ms;
    int64_t lapsed_ms; /* when it last wrote too late for a session's heartbeat */
    bool closed;       /* the stream has ended */
    bool silent;       /* it has not answered in time */
    bool clean;        /* it has run nothing, or has been reset since */
} mf_box;

/* Creates a container from `spec`, starts it and hears its facts, but does not judge them. */
int mf_box_create(mf_box **out, mf_engine *engine, const mf_shape *shape, json_object *spec,
                  const mf_cancel *cancel, mf_error *err);
/* The same for one that runs already. */
int mf_box_join(mf_box **out, mf_engine *engine, const mf_shape *shape, const mf_container_id *id,
                const mf_cancel *cancel, mf_error *err);
/* Hangs up, which ends any container but a session's, and does not wait for that. */
void mf_box_close(mf_box **box);
#define mf_auto_box MF_CLEANUP(mf_box_close)

/* Creates and starts a container with nothing attached. */
int mf_box_launch(mf_container_id *out, mf_engine *engine, json_object *spec,
                  const mf_cancel *cancel, mf_error *err);

enum {
    MF_BOX_FDS = 2
};

/*
 * Sends and receives what it can, waiting if nothing came. It also polls fds[MF_BOX_FDS...]; the
 * first entries are its own to fill. Fails on cancellation, a closed stream or a long silence.
 */
int mf_box_poll(mf_box *box, struct pollfd *fds, size_t count, const mf_cancel *cancel,
                mf_error *err);
/* Waits until fewer than `backlog` bytes are left to send. */
int mf_box_flush(mf_box *box, size_t backlog, const mf_cancel *cancel, mf_error *err);
/* Keeps a session's supervisor from giving the client up. Never blocks. */
void mf_box_heartbeat(mf_box *box);
/* Whether an idle one's stream is still open. */
bool mf_box_alive(mf_box *box);
