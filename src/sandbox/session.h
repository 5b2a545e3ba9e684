/* Containers that keep their files and variables between calls: set a job's `session` to use one.
 */
#pragma once

#include "sandbox/client.h"

#define MF_SESSION_IDLE_MS (15 * INT64_C(60000))

typedef struct {
    char text[33];
} mf_session_id;

/*
 * The template gives the runtime, image, packages and limits, and files and secrets to start with.
 * Its hosts, environment, timeout and output limit are the defaults of each call.
 */
int mf_session_start(mf_session_id *out, mf_client *client, const mf_job *template, int64_t idle_ms,
                     const mf_cancel *cancel, mf_error *err);
/* This user's live sessions, as objects with "id", "language", "created" and "limits". */
int mf_session_list(json_object **out, mf_client *client, mf_error *err);
/* MAYFLY_ENOTFOUND if there is none, which is also the error of a call in such a session. */
int mf_session_stop(mf_client *client, const char *id, mf_error *err);
