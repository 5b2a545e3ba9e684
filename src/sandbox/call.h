/* One call on a container: files in, a program run, files out, and perhaps a reset. */
#pragma once

#include "egress/egress.h"
#include "sandbox/box.h"
#include "sandbox/result.h"

typedef enum {
    MF_STEP_RUN,     /* with the job's streams, secrets, hosts and collecting */
    MF_STEP_COMPILE, /* with none of those; the streams are captured */
    MF_STEP_EXPORT,  /* the same, and what it makes comes back in the result */
} mf_step;

/* Everything is borrowed. */
typedef struct {
    const mf_job *job;
    mf_step step;
    mf_limits limits;
    const mf_strv *argv; /* empty to run nothing */
    const mf_buf *input; /* in place of the job's standard input, or NULL */
    mf_egress *egress;   /* takes its connections, or NULL */

    bool with_files;           /* the job's inputs and code */
    const char *code_path;     /* where the code goes */
    bool scratch_code;         /* and it is removed afterwards */
    const mf_result *compiled; /* more files, or NULL */
    const mf_progress *notes;  /* told what a copied directory leaves out */

    bool fork, kernel, reset;
    bool *committed; /* set once the caller has seen or lost something, so there is no second try */
} mf_call;

/*
 * Fills in a fresh result. It fails if the job did not run to a verdict; what the result then
 * holds came before the failure. box->clean says whether the container can serve again.
 */
int mf_box_call(mf_result *result, mf_box *box, const mf_call *call, const mf_cancel *cancel,
                mf_error *err);

/* pack.c: sends the call's files as a tar. */
int mf_pack(mf_box *box, const mf_call *call, const mf_cancel *cancel, mf_error *err);
/* request.c: sends the secrets and the CALL. */
int mf_call_send(mf_box *box, const mf_call *call, const mf_cancel *cancel, mf_error *err);
/* The most bytes of files that the call may bring back. */
int64_t mf_call_file_budget(const mf_call *call);
