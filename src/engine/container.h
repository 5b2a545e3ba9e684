/* Containers, and the stream attached to one. */
#pragma once

#include "engine/engine.h"

#include <sys/types.h>

#define MF_ROOTLESS_FIX \
    "rootless Docker needs cgroup v2 with systemd, and Delegate=cpu memory pids in user@.service"

typedef struct {
    char text[65];
} mf_container_id;

/* Fails, leaving nothing behind, if the engine warns that it dropped a part of `spec`. */
int mf_container_create(mf_container_id *out, mf_engine *engine, const char *name,
                        json_object *spec, mf_error *err);
int mf_container_start(mf_engine *engine, const mf_container_id *id, const mf_cancel *cancel,
                       mf_error *err);
/* `reference` is an id or a name. */
int mf_container_inspect(json_object **out, mf_engine *engine, const char *reference,
                         mf_error *err);
/* 1 if it does, 0 if it has ended or is gone, or -1. */
int mf_container_runs(mf_engine *engine, const char *id, mf_error *err);
/* By force, with its volumes. One that is gone or going counts as removed. */
int mf_container_remove(mf_engine *engine, const char *reference, mf_error *err);
/* Every container, running or not, with this label ("name" or "name=value"). */
int mf_container_list(json_object **out, mf_engine *engine, const char *label, mf_error *err);

typedef struct {
    bool died;     /* false: it still runs, or the engine no longer knows */
    bool oom;      /* the kernel's memory killer struck in it */
    bool killed;   /* someone stopped, killed or removed it through the engine */
    int exit_code; /* PID 1's, if it died */
} mf_container_fate;

/* What the engine's events say of a container whose stream ended, even if it is already removed. */
int mf_container_get_fate(mf_container_fate *out, mf_engine *engine, const mf_container_id *id,
                          mf_error *err);

/* One thread at a time. Reads and writes never block and never raise SIGPIPE. */
typedef struct mf_attach mf_attach;

int mf_attach_open(mf_attach **out, mf_engine *engine, const mf_container_id *id,
                   const mf_cancel *cancel, mf_error *err);
/* To poll, but only after a read or a write returned 0: TLS may hold data. */
int mf_attach_fd(const mf_attach *attach);
/*
 * Reads the container's standard output, without Docker's framing. Returns the number of bytes,
 * 0 if there are none yet, or -1 when the stream has ended; the error then quotes the start of the
 * container's standard error.
 */
ssize_t mf_attach_read(mf_attach *attach, void *data, size_t size, mf_error *err);
/* Returns how many bytes were taken, which may be 0, or -1. */
ssize_t mf_attach_write(mf_attach *attach, const void *data, size_t len, mf_error *err);
void mf_attach_close(mf_attach *attach);
