/*
 * The Docker Engine API, and nothing about sandboxes. Any number of threads may share an engine.
 * Every call has a deadline. A 404 is MAYFLY_ENOTFOUND; other refusals are MAYFLY_EENGINE.
 */
#pragma once

#include "base/clock.h"
#include "base/json.h"

typedef struct mf_engine mf_engine;

/* Finds the engine as the docker command does (host is -H, or NULL) and agrees on an API version.
 */
int mf_engine_open(mf_engine **out, const char *host, const mf_cancel *cancel, mf_error *err);
void mf_engine_close(mf_engine *engine);
/* In the child: leaves the open connections to the parent. */
void mf_engine_after_fork(mf_engine *engine);
/* The URL that was found, such as unix:///var/run/docker.sock. */
const char *mf_engine_host(const mf_engine *engine);

/* GET /info, asked once. The engine owns the reply; only read it. */
int mf_engine_info(json_object **out, mf_engine *engine, const mf_cancel *cancel, mf_error *err);
/* Fails if the engine is gone, or says nothing for MAYFLY_ENGINE_TIMEOUT (30 seconds). */
int mf_engine_ping(mf_engine *engine, const mf_cancel *cancel, mf_error *err);
/* That time, for those who wait on an attach stream. */
int64_t mf_engine_patience_ms(const mf_engine *engine);
