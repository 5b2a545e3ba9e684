#include "gateway/grant.h"

#include <string.h>

mf_limits mf_role_ceiling(const mf_policy_role *role, const mf_limits *server)
{
    static const mf_limits defaults = {.timeout_ms = 60000,
                                       .memory = 2 * MF_GIB,
                                       .millicpus = 2000,
                                       .pids = 512,
                                       .disk = 512 * MF_MIB,
                                       .max_output = 16 * MF_MIB};
    mf_limits most = role->limits;
    mf_limits_fill(&most, server);
    mf_limits_clamp(&most, server);
    mf_limits_fill(&most, &defaults);
    return most;
}

static int add_named_secret(mf_job *job, const char *name, const mf_job *settings, mf_error *err)
{
    for (size_t i = 0; i < settings->secret_count; i++) {
        const mf_secret *secret = &settings->secrets[i];
        if (strcmp(secret->name, name) == 0)
            return mf_job_add_secret(job, name, secret->value.data, secret->value.len, err);
    }
    return mf_invalid(err, "secrets: %s has no value; start the server with --secret %s", name,
                      name);
}

static int add_role_grants(mf_job *job, const mf_policy_role *role, const mf_job *settings,
                           mf_error *err)
{
    if (mf_strv_extend(&job->allow_hosts, &role->hosts) < 0 ||
        mf_strv_extend(&job->pip, &role->packages) < 0)
        return mf_no_memory(err);
    for (size_t i = 0; i < role->secrets.count; i++)
        if (add_named_secret(job, role->secrets.items[i], settings, err) < 0)
            return mf_context(err, "roles.%s", role->name);
    return 0;
}

/* The server's default runtime if the role has it, and otherwise the role's first. */
static int choose_runtime(mf_job *job, const mf_policy_role *role, const mf_runtimes *runtimes,
                          mf_error *err)
{
    const mf_runtime *runtime = NULL;
    if (mf_runtime_find(&runtime, runtimes, job->language, err) < 0)
        return -1;
    bool usable = !role->runtimes.count || mf_strv_has(&role->runtimes, runtime->name);
    if (mf_set_string(&job->language, usable ? runtime->name : role->runtimes.items[0]) < 0)
        return mf_no_memory(err);
    return 0;
}

int mf_grant_make(mf_grant *out, const mf_policy *policy, const mf_policy_role *role,
                  const mf_job *settings, const mf_runtimes *runtimes, mf_error *err)
{
    *out = (mf_grant){role, mf_role_ceiling(role, &settings->limits), MF_JOB, MF_JOB};
    bool from_file = policy->directory != NULL;
    if (from_file && (settings->allow_hosts.count || settings->pip.count))
        return mf_invalid(err, "with --policy, the policy grants hosts and packages: move "
                               "--allow-host and --pip into a role's hosts and packages");
    mf_job shared = *settings;
    shared.limits = (mf_limits){0};
    if (from_file)
        shared.secret_count = 0;
    if (mf_job_copy(&out->base, &shared, err) < 0 ||
        add_role_grants(&out->base, role, settings, err) < 0 ||
        choose_runtime(&out->base, role, runtimes, err) < 0)
        return -1;
    if (mf_strv_extend(&out->in_session.allow_hosts, &out->base.allow_hosts) < 0 ||
        mf_strv_extend(&out->in_session.pip, &out->base.pip) < 0)
        return mf_no_memory(err);
    return 0;
}

void mf_grant_free(mf_grant *grant)
{
    mf_job_free(&grant->base);
    mf_job_free(&grant->in_session);
}
