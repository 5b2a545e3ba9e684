#include "gateway/gate.h"

#include "base/codec.h"
#include "gateway/approval.h"
#include "gateway/audit.h"
#include "gateway/leases.h"
#include "gateway/metrics.h"
#include "gateway/queue.h"
#include "gateway/records.h"
#include "gateway/rules.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

/* Each is a process on the host. */
#define MAX_APPROVALS 32
/* A shorter part of a secret could as well be an ordinary word. */
#define TELLING_BYTES 12

struct mf_gate {
    mf_client *client;
    mf_gate_options options;
    mf_policy policy;
    mf_grant *grants; /* of the roles that a caller can have, in the policy's order */
    size_t grant_count;
    const mf_grant *fixed; /* that of options.role */
    mf_audit *audit;
    mf_queue queue, approvals;
    mf_leases leases;
    mf_metrics metrics;
    char run_id[13];
    atomic_ullong calls;
};

const mf_gate_options *mf_gate_settings(const mf_gate *gate)
{
    return &gate->options;
}

const mf_jwt *mf_gate_jwt(const mf_gate *gate)
{
    return gate->policy.jwt.issuer && !gate->options.no_auth ? &gate->policy.jwt : NULL;
}

static int add_grant(mf_gate *gate, const mf_policy_role *role, mf_error *err)
{
    const mf_gate_options *options = &gate->options;
    bool fixed = !options->policy || (options->role && strcmp(options->role, role->name) == 0);
    if (!fixed && !mf_gate_jwt(gate))
        return 0;
    mf_grant *grant = &gate->grants[gate->grant_count++];
    if (mf_grant_make(grant, &gate->policy, role, options->settings,
                      mf_client_runtimes(gate->client), err) < 0)
        return -1;
    if (options->limits_are_defaults) {
        grant->base.limits = options->settings->limits;
        mf_limits_clamp(&grant->base.limits, &grant->most);
    }
    if (fixed)
        gate->fixed = grant;
    return 0;
}

static int load_policy(mf_gate *gate, mf_error *err)
{
    const mf_gate_options *options = &gate->options;
    const mf_runtimes *runtimes = mf_client_runtimes(gate->client);
    if (options->role && !options->policy)
        return mf_invalid(err, "--role needs --policy");
    if ((options->policy ? mf_policy_load(&gate->policy, options->policy, runtimes, err)
                         : mf_policy_default(&gate->policy, runtimes, err)) < 0)
        return -1;
    gate->grants = calloc(gate->policy.role_count, sizeof *gate->grants);
    if (!gate->grants)
        return mf_no_memory(err);
    for (size_t i = 0; i < gate->policy.role_count; i++)
        if (add_grant(gate, &gate->policy.roles[i], err) < 0)
            return -1;
    if (options->role && !gate->fixed)
        return mf_invalid(err, "%s has no role \"%s\"; `mayfly policy check` lists its roles",
                          options->policy, options->role);
    if (!gate->fixed && !mf_gate_jwt(gate))
        return mf_invalid(err, "name with --role what a caller without a JWT may do");
    return 0;
}

int mf_gate_open(mf_gate **out, mf_client *client, const mf_gate_options *options, mf_error *err)
{
    mf_gate *gate = calloc(1, sizeof *gate);
    if (!gate)
        return mf_no_memory(err);
    gate->client = client;
    gate->options = *options;
    mf_queue_init(&gate->queue, options->workers, MF_MAX_WAITING);
    mf_queue_init(&gate->approvals, MAX_APPROVALS, MF_MAX_WAITING);
    mf_leases_init(&gate->leases, client, options->idle_ms);
    if (load_policy(gate, err) < 0 || mf_random_hex(gate->run_id, sizeof gate->run_id, err) < 0 ||
        (options->audit && mf_audit_open(&gate->audit, options->audit, err) < 0)) {
        mf_gate_close(gate);
        return -1;
    }
    *out = gate;
    return 0;
}

void mf_gate_close(mf_gate *gate)
{
    if (!gate)
        return;
    mf_leases_close(&gate->leases);
    mf_audit_close(gate->audit);
    for (size_t i = 0; i < gate->grant_count; i++)
        mf_grant_free(&gate->grants[i]);
    free(gate->grants);
    mf_policy_free(&gate->policy);
    free(gate);
}

int mf_gate_warm_up(mf_gate *gate, const mf_cancel *cancel, mf_error *err)
{
    mf_caller caller = {.grant = gate->fixed ? gate->fixed : gate->grants};
    mf_auto_tool_call mf_tool_call call = mf_tool_call_new(&caller, NULL, cancel);
    if (mf_job_copy(&call.job, &caller.grant->base, err) < 0)
        return -1;
    if (mf_strv_add(&call.job.argv, "true") < 0)
        return mf_no_memory(err);
    /* This gives it the limits that calls will have, whatever it says about the program. */
    call.server_inputs = call.job.input_count;
    mf_rules_check_job(&call, gate->client, NULL);
    mf_auto_result mf_result result = MF_RESULT;
    mf_client_run(&result, gate->client, &call.job, cancel);
    if (result.status < MAYFLY_CANCELLED)
        return 0;
    return mf_fail(err, result.error.code, "%s", result.error.message);
}

void mf_gate_metrics(mf_buf *out, mf_gate *gate)
{
    size_t running = 0;
    size_t waiting = 0;
    mf_queue_count(&gate->queue, &running, &waiting);
    mf_metrics_write(out, &gate->metrics);
    mf_metrics_write_gauge(out, "workers", "Calls that can run at once.", gate->options.workers);
    mf_metrics_write_gauge(out, "running", "Calls that hold a worker.", running);
    mf_metrics_write_gauge(out, "queued", "Calls that wait for a worker.", waiting);
    mf_metrics_write_gauge(out, "sessions", "Open sessions.", mf_leases_count(&gate->leases));
}

/* Compares digests, so that the time taken tells nothing of the token, not even its length. */
static bool same_token(const char *shown, const char *token)
{
    char digests[2][MF_SHA256_HEX];
    mf_sha256_hex(digests[0], shown, strlen(shown));
    mf_sha256_hex(digests[1], token, strlen(token));
    return CRYPTO_memcmp(digests[0], digests[1], MF_SHA256_HEX) == 0;
}

static mf_decision identify_by_jwt(mf_caller *caller, const mf_gate *gate, mf_error *err)
{
    const mf_jwt *jwt = &gate->policy.jwt;
    if (mf_jwt_verify(&caller->claims, jwt, caller->token, err) < 0)
        return MF_UNAUTHENTICATED;
    caller->auth = "jwt";
    caller->subject = mf_json_string(caller->claims, "sub");
    for (size_t i = 0; i < gate->grant_count && !caller->grant; i++)
        if (mf_jwt_has_role(jwt, caller->claims, gate->grants[i].role->name))
            caller->grant = &gate->grants[i];
    if (caller->grant)
        return MF_ALLOWED;
    mf_error_set(err, MAYFLY_EINVALID, "the token names none of this server's roles");
    return MF_DENIED;
}

mf_decision mf_gate_identify(mf_caller *caller, const mf_gate *gate, mf_error *err)
{
    const mf_gate_options *options = &gate->options;
    if (options->no_auth || (gate->fixed && options->token && caller->token &&
                             same_token(caller->token, options->token))) {
        caller->auth = options->no_auth ? "none" : "token";
        caller->subject = options->no_auth ? "anonymous" : "token";
        caller->grant = gate->fixed;
        return MF_ALLOWED;
    }
    if (caller->token && mf_gate_jwt(gate))
        return identify_by_jwt(caller, gate, err);
    mf_error_set(err, MAYFLY_EINVALID,
                 caller->token ? "the token is wrong"
                               : "send the header Authorization: Bearer TOKEN");
    return MF_UNAUTHENTICATED;
}

/* The start of a value, if a message quotes that much and cuts off the rest; otherwise nothing. */
static mf_buf quoted_part(const mf_buf *value, const char *message)
{
    size_t len = 0;
    while (len < value->len && memmem(message, strlen(message), value->data, len + 1))
        len++;
    return (mf_buf){.data = value->data, .len = len < TELLING_BYTES ? 0 : len};
}

/* A caller may well paste a token or a secret into an argument. */
static int mask_record(const mf_gate *gate, const mf_tool_call *call, json_object *record)
{
    const mf_job *settings = gate->options.settings;
    const char *tokens[] = {gate->options.token, call->caller->auth ? call->caller->token : NULL};
    mf_auto_free mf_secret *secrets =
        calloc(2 * (settings->secret_count + MF_COUNT(tokens)), sizeof *secrets);
    if (!secrets)
        return -1;
    size_t count = 0;
    for (; count < settings->secret_count; count++)
        secrets[count] = settings->secrets[count];
    for (size_t i = 0; i < MF_COUNT(tokens); i++)
        if (tokens[i])
            secrets[count++].value = (mf_buf){.data = (char *)tokens[i], .len = strlen(tokens[i])};
    for (size_t i = 0; i < count; i++)
        secrets[count + i].value = quoted_part(&secrets[i].value, call->result.error.message);
    static const char *const quoting[] = {"request", "reason", "error", "egress"};
    for (size_t i = 0; i < MF_COUNT(quoting); i++)
        if (mf_audit_mask(mf_json_get(record, quoting[i]), secrets, 2 * count) < 0)
            return -1;
    return 0;
}

static int write_record(mf_gate *gate, const mf_tool_call *call, json_object *record)
{
    mf_error err = {MAYFLY_ESYSTEM, "out of memory"};
    if (mask_record(gate, call, record) == 0 && mf_audit_write(gate->audit, record, &err) == 0)
        return 0;
    mf_progress_say(mf_client_progress(gate->client), "%s", err.message);
    return -1;
}

static void audit_start(mf_gate *gate, mf_tool_call *call, const char *id)
{
    mf_auto_json json_object *record =
        mf_record_request(call, id, "start", gate->policy.audit_code ? MF_WITH_CODE : MF_DIGESTS);
    mf_json_set_string(record, "decision", mf_decision_name(call->decision));
    if (mf_tool_call_refused(call))
        mf_json_set_string(record, "reason", call->result.error.message);
    if (write_record(gate, call, record) < 0)
        mf_tool_call_refuse(call, MF_NOT_AUDITED,
                            &(mf_error){MAYFLY_ESYSTEM, "the call was not run, because the server "
                                                        "cannot write its audit log"});
}

static void audit_end(mf_gate *gate, const mf_tool_call *call, const char *id, int64_t elapsed_us)
{
    mf_auto_json json_object *record = mf_record_outcome(call, id, elapsed_us);
    write_record(gate, call, record);
}

/* Returns the lease that the call holds, or NULL. */
static mf_lease *apply_policy(mf_gate *gate, mf_tool_call *call)
{
    const mf_caller *caller = call->caller;
    mf_lease *lease = NULL;
    mf_error err;
    /* Over standard input, one token serves for as long as the process runs. */
    if (caller->claims && mf_jwt_expired(caller->claims))
        mf_tool_call_refuse(call, MF_UNAUTHENTICATED,
                            &(mf_error){MAYFLY_EINVALID, "the token has expired"});
    if (!mf_tool_call_refused(call))
        mf_rules_check_tools(call);
    if (!mf_tool_call_refused(call) && call->job.session &&
        mf_leases_find(&lease, &gate->leases, caller, call->job.session, &err) < 0)
        mf_tool_call_refuse(call, MF_DENIED, &err);
    if (!mf_tool_call_refused(call))
        mf_rules_check_job(call, gate->client, lease ? lease->runtime : NULL);
    if (!mf_tool_call_refused(call) && call->tool == MF_START_SESSION &&
        mf_leases_reserve(&lease, &gate->leases, caller, &err) < 0)
        mf_tool_call_refuse(call, MF_DENIED, &err);
    return lease;
}

static int ask_in_turn(mf_gate *gate, const mf_tool_call *call, const char *id, mf_error *err)
{
    int entered =
        mf_queue_enter(&gate->approvals, mf_now_ms() + gate->policy.approval_ms, call->cancel, err);
    if (entered <= 0)
        return entered ? -1 : mf_invalid(err, "too many other calls are waiting for one");
    mf_auto_json json_object *question = mf_record_request(call, id, "approval", MF_IN_FULL);
    int status = mf_approval_ask(&gate->policy, question, call->cancel, err);
    mf_queue_leave(&gate->approvals);
    return status;
}

static void seek_approval(mf_gate *gate, mf_tool_call *call, const char *id)
{
    mf_error err;
    if (ask_in_turn(gate, call, id, &err) == 0) {
        call->decision = MF_APPROVED;
        return;
    }
    mf_error_prefix(&err, "the call needs approval and did not get it");
    mf_tool_call_refuse(call, MF_NOT_APPROVED, &err);
}

static int perform(mf_gate *gate, mf_tool_call *call, mf_error *err)
{
    if (call->tool == MF_END_SESSION)
        return mf_session_stop(gate->client, call->job.session, err);
    if (call->tool == MF_START_SESSION)
        return mf_session_start(&call->started, gate->client, &call->job, gate->options.idle_ms,
                                call->cancel, err);
    mf_client_run(&call->result, gate->client, &call->job, call->cancel);
    mf_rules_filter_files(call);
    return 0;
}

/* A session has its container already, and runs one call at a time, so it needs no worker. */
static int run_in_turn(mf_gate *gate, mf_tool_call *call, mf_error *err)
{
    if (call->job.session)
        return perform(gate, call, err);
    int entered = mf_queue_enter(&gate->queue, mf_now_ms() + call->queue_ms, call->cancel, err);
    call->shed = entered == 0;
    if (call->shed)
        return mf_fail(err, MAYFLY_ESYSTEM,
                       "the server is busy and did not run the call; try again");
    if (entered < 0)
        return -1;
    int status = perform(gate, call, err);
    mf_queue_leave(&gate->queue);
    return status;
}

void mf_gate_call(mf_gate *gate, mf_tool_call *call)
{
    int64_t began_us = mf_now_us();
    char id[48];
    snprintf(id, sizeof id, "%s-%llu", gate->run_id, ++gate->calls);

    mf_lease *lease = apply_policy(gate, call);
    if (!mf_tool_call_refused(call) && mf_rules_want_approval(call))
        seek_approval(gate, call, id);
    if (gate->audit)
        audit_start(gate, call, id);
    mf_error err;
    if (!mf_tool_call_refused(call) && run_in_turn(gate, call, &err) < 0)
        mf_result_fail(&call->result, &err);
    if (lease)
        mf_leases_release(&gate->leases, lease, call);

    int64_t elapsed_us = mf_now_us() - began_us;
    mf_result_identify(&call->result, &call->job);
    mf_metrics_add(&gate->metrics, call, elapsed_us);
    if (gate->audit && call->decision != MF_NOT_AUDITED)
        audit_end(gate, call, id, elapsed_us);
}

void mf_gate_refuse(mf_gate *gate, const mf_caller *caller, const char *route, mf_decision decision,
                    const char *message)
{
    mf_auto_tool_call mf_tool_call call = mf_tool_call_new(caller, route, NULL);
    mf_error why;
    mf_error_set(&why, MAYFLY_EINVALID, "%s", message);
    mf_tool_call_refuse(&call, decision, &why);
    mf_gate_call(gate, &call);
}
