/* include/mayfly.h: clients, running, cancelling and sessions. */
#include "sandbox/session.h"

#include <string.h>

/* The layers below read the errors that they make, so they always get somewhere to put one. */
static int finish(int rc, const mf_error *problem, mayfly_error *err)
{
    if (rc < 0 && err)
        *err = *problem;
    return rc;
}

int mayfly_open(mayfly_client **out, const char *host, unsigned flags, mayfly_error *err)
{
    *out = NULL;
    if (flags & ~MAYFLY_RECYCLE)
        return mf_invalid(err, "unknown flags; this is mayfly " MAYFLY_VERSION);
    mf_client_options options = {
        .host = host, .isolation = flags & MAYFLY_RECYCLE ? MF_RECYCLE : MF_FRESH, .keep = 256};
    mf_error problem;
    return finish(mf_client_open(out, &options, NULL, &problem), &problem, err);
}

void mayfly_close(mayfly_client *client)
{
    mf_client_close(client);
}

void mayfly_on_progress(mayfly_client *client, void (*line)(void *context, const char *text),
                        void *context)
{
    mf_client_set_progress(client, (mf_progress){line, context});
}

int mayfly_run(mayfly_result **out, mayfly_client *client, const mayfly_job *job,
               const mayfly_cancel *cancel, mayfly_error *err)
{
    mayfly_result *result = *out = malloc(sizeof *result);
    if (!result)
        return mf_no_memory(err);
    mf_client_run(result, client, job, cancel);
    if (result->status != MAYFLY_INVALID && result->status != MAYFLY_SANDBOX_ERROR)
        return 0;
    finish(-1, &result->error, err);
    mayfly_result_free(mf_steal(out));
    return -1;
}

int mayfly_cancel_new(mayfly_cancel **out, mayfly_error *err)
{
    mf_auto_free mayfly_cancel *cancel = malloc(sizeof *cancel);
    *out = NULL;
    if (!cancel)
        return mf_no_memory(err);
    if (mf_cancel_init(cancel, err) < 0)
        return -1;
    *out = mf_steal(&cancel);
    return 0;
}

void mayfly_cancel_free(mayfly_cancel *cancel)
{
    if (cancel)
        mf_cancel_close(cancel);
    free(cancel);
}

void mayfly_cancel_raise(mayfly_cancel *cancel)
{
    mf_cancel_raise(cancel);
}

int mayfly_session_start(char id[MAYFLY_SESSION_ID_SIZE], mayfly_client *client,
                         const mayfly_job *setup, unsigned idle_seconds, mayfly_error *err)
{
    mf_session_id made = {0};
    mf_error problem;
    int rc = mf_session_start(&made, client, setup ? setup : &MF_JOB, (int64_t)idle_seconds * 1000,
                              NULL, &problem);
    memcpy(id, made.text, MAYFLY_SESSION_ID_SIZE);
    return finish(rc, &problem, err);
}

int mayfly_session_stop(mayfly_client *client, const char *id, mayfly_error *err)
{
    mf_error problem;
    return finish(mf_session_stop(client, id, &problem), &problem, err);
}
