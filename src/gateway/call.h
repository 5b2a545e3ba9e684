/* One call, as every route hands it to the gate, and what became of it. */
#pragma once

#include "gateway/grant.h"
#include "sandbox/session.h"

typedef struct {
    const char *auth; /* how the caller was recognised: "none", "token" or "jwt" */
    const char *subject;
    const mf_grant *grant;
    const char *token, *peer; /* borrowed; either may be NULL */
    json_object *claims;      /* owned; NULL but for a JWT */
} mf_caller;

void mf_caller_free(mf_caller *caller);

typedef enum {
    MF_ALLOWED,
    MF_APPROVED,
    /* The rest are refusals. */
    MF_UNAUTHENTICATED,
    MF_MALFORMED,
    MF_DENIED,
    MF_NOT_APPROVED,
    MF_NOT_AUDITED,
    MF_DECISION_COUNT
} mf_decision;

const char *mf_decision_name(mf_decision decision);

/* How long a call may wait for a worker, unless its route knows its client's patience. */
#define MF_QUEUE_WAIT_MS 50000

typedef struct {
    const mf_caller *caller;
    const char *route;
    mf_tool tool;
    const char *unknown_tool; /* the name that was asked for, if there is no such tool */
    mf_job job;               /* for start_session, the template */
    size_t server_inputs;     /* how many of the job's first inputs are the server's own */
    char *path;               /* what read_file or list_files names, as a clean path */
    bool sets_env;            /* the caller gave variables of its own */
    bool names_packages;      /* and did not just get all that were granted */
    bool wants_plots;         /* job.collect is the server's own, not a request to read files */
    int64_t queue_ms;
    const mf_cancel *cancel;

    mf_decision decision;
    bool shed; /* it was allowed, but got no worker in time */
    const char *runtime;
    mf_result result; /* for a refusal, `invalid` with the reason */
    mf_session_id started;
} mf_tool_call;

#define mf_auto_tool_call MF_CLEANUP(mf_tool_call_free)

mf_tool_call mf_tool_call_new(const mf_caller *caller, const char *route, const mf_cancel *cancel);
void mf_tool_call_free(mf_tool_call *call);

/* Only the first refusal counts. The call must still go through the gate, to be audited. */
void mf_tool_call_refuse(mf_tool_call *call, mf_decision decision, const mf_error *why);
bool mf_tool_call_refused(const mf_tool_call *call);

/* Reads a job's JSON form on top of the caller's grant, or refuses the call. */
int mf_tool_call_read_job(mf_tool_call *call, json_object *object);
/* The tools that it amounts to: a job that brings files also writes files, and so on. */
unsigned mf_tool_call_tools(const mf_tool_call *call);

/* Adds a glob for exactly this clean path, followed by `suffix`. */
int mf_collect_path(mf_job *job, const char *path, const char *suffix);
