/* A role joined with the server's own options: what its jobs start from, and may not pass. */
#pragma once

#include "gateway/policy.h"
#include "sandbox/job.h"

typedef struct {
    const mf_policy_role *role;
    mf_limits most;    /* all are set */
    mf_job base;       /* with the role's hosts, secrets and packages, and its default runtime */
    mf_job in_session; /* only the hosts and packages */
} mf_grant;

/*
 * `settings` is the command line's job. Its limits are ceilings. Without a policy file its hosts,
 * secrets and packages are the grant; with one, it only holds the secrets' values.
 * *out must be freed even after a failure.
 */
int mf_grant_make(mf_grant *out, const mf_policy *policy, const mf_policy_role *role,
                  const mf_job *settings, const mf_runtimes *runtimes, mf_error *err);
void mf_grant_free(mf_grant *grant);

/* The highest limits that a role gets from a server whose command line sets `server`. */
mf_limits mf_role_ceiling(const mf_policy_role *role, const mf_limits *server);
