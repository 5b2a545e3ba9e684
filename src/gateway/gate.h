/*
 * The one path of every MCP and HTTP call: policy, approval, audit, the sandbox, audit.
 * Safe across threads.
 */
#pragma once

#include "gateway/call.h"

#define MF_MAX_WAITING 1024

typedef struct mf_gate mf_gate;

/* The gate borrows all of this. */
typedef struct {
    const char *policy, *audit; /* paths, or NULL */
    const mf_job *settings;     /* see mf_grant_make */
    bool limits_are_defaults;   /* as well as ceilings */
    bool no_auth;               /* every caller has `role` */
    const char *token;          /* whoever shows it has `role`; may be NULL */
    const char *role;           /* NULL without a policy */
    size_t workers;
    int64_t idle_ms; /* of sessions */
} mf_gate_options;

int mf_gate_open(mf_gate **out, mf_client *client, const mf_gate_options *options, mf_error *err);
/* Stops its sessions. No call may be running. */
void mf_gate_close(mf_gate *gate);

/* Runs one empty job, so that the default image is built and the pool filled before any call. */
int mf_gate_warm_up(mf_gate *gate, const mf_cancel *cancel, mf_error *err);

const mf_gate_options *mf_gate_settings(const mf_gate *gate);
/* The issuer that is trusted, or NULL if no JWT is accepted. */
const mf_jwt *mf_gate_jwt(const mf_gate *gate);
void mf_gate_metrics(mf_buf *out, mf_gate *gate);

/* Fills in the caller from its `token`. Returns MF_ALLOWED, or a refusal with its reason. */
mf_decision mf_gate_identify(mf_caller *caller, const mf_gate *gate, mf_error *err);
/* Decides the call, runs it on this thread if it may, and fills in what became of it. */
void mf_gate_call(mf_gate *gate, mf_tool_call *call);
/* Records a request that was turned away before a call could be read from it. */
void mf_gate_refuse(mf_gate *gate, const mf_caller *caller, const char *route, mf_decision decision,
                    const char *message);
