/* A job from start to verdict: which calls it takes, in which containers, and what a death means.
 */
#include "sandbox/client_internal.h"

#include "base/text.h"
#include "egress/egress.h"
#include "sandbox/call.h"
#include "sandbox/compare.h"
#include "sandbox/files.h"
#include "sandbox/monitor.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define COMPILE_TIMEOUT_MS 60000
#define COMPILER_OUTPUT MF_MIB
/* Linux starts a program with at least twice this much in arguments and variables. */
#define SURELY_EXECUTABLE ((size_t)64 << 10)

typedef struct {
    mf_client *client;
    const mf_job *job;
    const mf_cancel *cancel;
    mf_turn *turn; /* NULL outside a session */
    mf_shape shape;
    mf_buf code_path;
    bool scratch_code;
    mf_strv compile, run;
    mf_box *box;
    mf_egress *egress; /* one for all of the job's tests, so that its bounds are the job's */
    bool brand_new, committed;
    bool compiling;
    mf_limits in_force; /* of the latest call */
} plan;

static void plan_free(plan *it)
{
    mf_pool_give(it->client, &it->box);
    mf_buf_free(&it->code_path);
    mf_strv_free(&it->compile);
    mf_strv_free(&it->run);
}

static int check_job(const mf_job *job, mf_error *err)
{
    if (job->code.data && job->argv.count)
        return mf_invalid(err, "a job has either code or argv, not both");
    if (!job->code.data && !job->argv.count && !job->session)
        return mf_invalid(err, "a job needs code or argv");
    if (job->test_count && (job->session || job->out_dir))
        return mf_invalid(err, "a job with tests cannot use a session or an output directory");
    if (job->test_count && job->input.len)
        return mf_invalid(err, "a job with tests takes its stdin from each test; leave it out");
    for (size_t i = 0; i < job->allow_hosts.count; i++)
        if (mf_egress_check_entry(job->allow_hosts.items[i], err) < 0)
            return -1;
    return 0;
}

static bool name_is_taken(const mf_job *job, const char *name)
{
    for (size_t i = 0; i < job->input_count; i++) {
        const mf_input *input = &job->inputs[i];
        mf_auto_buf mf_buf path = MF_BUF(MF_MIB);
        if (strcmp(input->path, name) == 0 ||
            (strcmp(input->path, ".") == 0 &&
             mf_buf_printf(&path, "%s/%s", input->source, name) == 0 &&
             access(path.data, F_OK) == 0))
            return true;
    }
    return false;
}

/* Code with no name of its own must not replace a file of the user's, so it may get a hidden one.
 */
static int place_code(plan *it, mf_error *err)
{
    const mf_job *job = it->job;
    const mf_runtime *runtime = it->shape.runtime;
    const char *name = job->code_name ? job->code_name : runtime->file;
    bool taken = !job->code_name && name_is_taken(job, name);
    if (taken && runtime->compile.count)
        return mf_invalid(
            err, "the code would replace the file %s; rename that, or run it as the job's file",
            name);
    it->scratch_code = taken || (it->turn && !job->code_name && !runtime->compile.count);
    mf_auto_free char *clean = NULL;
    if (mf_work_path(&clean, name, err) < 0)
        return -1;
    const char *extension = strrchr(name, '.');
    it->code_path = MF_BUF(MF_MIB);
    if (it->scratch_code)
        mf_buf_printf(&it->code_path, ".mayfly-code%s", extension ? extension : "");
    else /* A compiler would take "-x.c" for an option. */
        mf_buf_printf(&it->code_path, "%s%s", *clean == '-' ? "./" : "", clean);
    return it->code_path.failed ? mf_no_memory(err) : 0;
}

static mf_shape compile_shape(const plan *it)
{
    mf_shape shape = it->shape;
    const mf_limits *own = &shape.runtime->compile_limits;
    int64_t timeout_ms = own->timeout_ms ? own->timeout_ms : COMPILE_TIMEOUT_MS;
    /* A job's higher limits are the compiler's too, so the user can always raise them. */
    shape.limits.timeout_ms = it->job->compile_timeout_ms
                                  ? it->job->compile_timeout_ms
                                  : MF_MAX(timeout_ms, shape.limits.timeout_ms);
    shape.limits.max_output = COMPILER_OUTPUT;
    if (!it->turn) {
        shape.limits.memory = MF_MAX(shape.limits.memory, own->memory);
        shape.limits.pids = MF_MAX(shape.limits.pids, own->pids);
        shape.limits.disk = MF_MAX(shape.limits.disk, own->disk);
    }
    return shape;
}

static bool sets_any(const mf_strv *env, const mf_strv *prefixes)
{
    for (size_t i = 0; i < env->count; i++)
        for (size_t k = 0; k < prefixes->count; k++)
            if (mf_starts_with(env->items[i], prefixes->items[k]))
                return true;
    return false;
}

static size_t exec_size(const mf_strv *words)
{
    size_t size = 0;
    for (size_t i = 0; i < words->count; i++)
        size += strlen(words->items[i]) + 1 + sizeof(char *);
    return size;
}

/* A fork server has already begun to run the runtime's own file, in the image's environment. */
static bool can_fork(const plan *it)
{
    const mf_job *job = it->job;
    const mf_runtime *runtime = it->shape.runtime;
    return it->shape.may_fork && job->code.data && !job->run.count && !it->compile.count &&
           strcmp(it->code_path.data, runtime->file) == 0 &&
           !sets_any(&job->env, &runtime->startup_env) &&
           exec_size(&job->args) + exec_size(&job->env) < SURELY_EXECUTABLE;
}

static int make_plan(plan *it, mf_error *err)
{
    const mf_job *job = it->job;
    if (it->turn)
        it->shape = it->turn->shape;
    else if (mf_client_shape(&it->shape, it->client, job, it->cancel, err) < 0)
        return -1;
    it->in_force = it->shape.limits;
    int rc = mf_strv_extend(&it->run, &job->argv);
    if (job->code.data) {
        if (place_code(it, err) < 0)
            return -1;
        const mf_runtime *runtime = it->shape.runtime;
        mf_limits compile_limits = compile_shape(it).limits;
        rc |=
            mf_runtime_expand(&it->compile, job->compile.count ? &job->compile : &runtime->compile,
                              it->code_path.data, &compile_limits);
        rc |= mf_runtime_expand(&it->run, job->run.count ? &job->run : &runtime->run,
                                it->code_path.data, &it->shape.limits);
    }
    if (rc < 0 || (it->run.count && mf_strv_extend(&it->run, &job->args) < 0))
        return mf_no_memory(err);
    it->shape.server = can_fork(it);
    return 0;
}

static bool copies_host_files(const mf_job *job)
{
    for (size_t i = 0; i < job->input_count; i++)
        if (job->inputs[i].source)
            return true;
    return false;
}

/* Keeps the current container if the call carries on in it, or if it is clean and fits. */
static int call_in(mf_result *result, plan *it, const mf_shape *shape, mf_call call, mf_error *err)
{
    mf_client *client = it->client;
    mf_result_free(result);
    /* A container that is ready would start the job before it heard of this. */
    if (mf_cancel_raised(it->cancel))
        return mf_cancelled(err);
    if (it->box && call.with_files && !it->turn &&
        !(it->box->clean && mf_shape_fits(&it->box->shape, shape)))
        mf_pool_give(client, &it->box);
    mf_box *box = it->box;
    if (!box && it->turn)
        mf_turn_connect(&box, it->turn, client, it->cancel, err);
    else if (!box)
        mf_pool_take(&box, client, shape, it->brand_new, it->cancel, err);
    if (!(it->box = box))
        return -1;
    if (call.step == MF_STEP_RUN && it->job->allow_hosts.count && !it->egress &&
        mf_egress_open(&it->egress, &it->job->allow_hosts, err) < 0)
        return -1;
    call.egress = it->egress;
    call.job = it->job;
    call.limits = it->in_force = shape->limits;
    call.code_path = it->code_path.data;
    call.scratch_code = it->scratch_code && call.step == MF_STEP_RUN;
    if (copies_host_files(it->job) && !atomic_exchange(&client->noted, true))
        call.notes = &client->options.progress;
    call.fork = shape->server && it->box->shape.server;
    call.committed = &it->committed;
    it->compiling = call.step != MF_STEP_RUN;
    return mf_box_call(result, it->box, &call, it->cancel, err);
}

static bool recycles(const plan *it)
{
    return it->client->options.isolation == MF_RECYCLE && !it->turn;
}

static bool test_passes(const mf_job *job, const mf_test *test, const mf_result *run)
{
    if (run->status != MAYFLY_OK)
        return false;
    if (job->judge)
        return job->judge(job, test, run);
    bool may_be_cut = job->drop_excess && run->truncated;
    return !may_be_cut &&
           mf_output_matches(&run->streams[MF_STDOUT], &test->expected, job->tolerance);
}

/* The times are summed over the tests; the peak and each anomaly are the highest. */
static int run_tests(mf_result *result, plan *it, mf_call call, mf_error *err)
{
    const mf_job *job = it->job;
    int64_t wall_us = 0;
    int64_t cpu_us = 0;
    int64_t peak = -1;
    for (size_t i = 0; i < job->test_count; i++) {
        call.input = &job->tests[i].input;
        call.reset = recycles(it) || i + 1 < job->test_count;
        mf_auto_json json_object *earlier = mf_steal(&result->anomalies);
        int rc = call_in(result, it, &it->shape, call, err);
        mf_monitor_keep(result, earlier);
        result->tests_passed = i;
        if (rc < 0)
            return -1;
        bool passed = test_passes(job, &job->tests[i], result);
        result->wall_us = wall_us += result->wall_us;
        result->cpu_us = cpu_us = result->cpu_us < 0 ? -1 : cpu_us + result->cpu_us;
        result->peak_memory = peak = MF_MAX(peak, result->peak_memory);
        if (!passed)
            break;
        result->tests_passed++;
    }
    return 0;
}

static void blame_compiler(mf_result *result)
{
    result->compile_us = result->wall_us;
    if (result->status == MAYFLY_CANCELLED)
        return;
    result->compile_status = result->status;
    result->status = MAYFLY_COMPILE_ERROR;
}

static int run_compiled(mf_result *result, plan *it, mf_call run, mf_error *err)
{
    /* What the compiler makes comes back to the host if it is needed in another container, or
     * again. */
    mf_shape shape = compile_shape(it);
    bool exported = it->job->test_count || !mf_shape_fits(&shape, &it->shape);
    mf_call compile = {.step = exported ? MF_STEP_EXPORT : MF_STEP_COMPILE,
                       .argv = &it->compile,
                       .with_files = true,
                       .reset = exported};
    if (call_in(result, it, &shape, compile, err) < 0)
        return -1;
    if (result->error.code && result->status == MAYFLY_FAILED)
        return mf_invalid(err, "the compiler did not start: %s", result->error.message);

    mf_auto_result mf_result compiled = MF_RESULT;
    if (result->status != MAYFLY_OK) {
        blame_compiler(result);
        mf_result_drop_files(result);
        mf_call tidy = {.step = MF_STEP_COMPILE, .argv = &(mf_strv){0}, .reset = true};
        if (recycles(it) && !exported && result->compile_status != MAYFLY_MEMORY_LIMIT)
            call_in(&compiled, it, &shape, tidy, &(mf_error){0});
        return 0;
    }
    compiled = *result;
    *result = MF_RESULT;
    run.with_files = exported;
    run.compiled = &compiled;
    int rc = it->job->test_count ? run_tests(result, it, run, err)
                                 : call_in(result, it, &it->shape, run, err);
    result->compile_us = compiled.wall_us;
    return rc;
}

static int run_plan(mf_result *result, plan *it, mf_error *err)
{
    const mf_job *job = it->job;
    mf_call run = {.argv = &it->run,
                   .with_files = job->code.data || job->input_count || job->test_count,
                   .kernel = it->turn && job->code.data && !job->run.count &&
                             it->shape.runtime->kernel.count,
                   .reset = recycles(it)};
    if (it->compile.count)
        return run_compiled(result, it, run, err);
    return job->test_count ? run_tests(result, it, run, err)
                           : call_in(result, it, &it->shape, run, err);
}

/* A session's container may hold other secrets than this job's, and a lost one holds none. */
static int list_egress(mf_result *result, plan *it, mf_error *err)
{
    const mf_job *job = it->job;
    result->egress = mf_egress_close(mf_steal(&it->egress));
    mf_monitor_judge_egress(result);
    if (mf_mask_egress(result->egress, job->secrets, job->secret_count) == 0 &&
        (!it->box || mf_mask_egress(result->egress, it->box->secrets, it->box->secret_count) == 0))
        return 0;
    mf_result_free(result);
    return mf_no_memory(err);
}

/* After the container's stream has ended: true if the job itself brought it down. */
static bool blame_job(mf_result *result, const plan *it, mf_error *err)
{
    mf_container_fate fate = {0};
    mf_error problem;
    if (mf_container_get_fate(&fate, it->client->engine, &it->box->id, &problem) < 0) {
        mf_error_set(err, MAYFLY_EENGINE, "the engine went away during the job: %s",
                     problem.message);
        return false;
    }
    bool struck = fate.died && !fate.killed && fate.exit_code == 128 + SIGKILL;
    /* A session's container may have seen a memory kill in any earlier call. */
    if (!struck || !(fate.oom || it->brand_new)) {
        mf_error_set(err, MAYFLY_EENGINE, "%s: %s",
                     fate.killed ? "the container was stopped or removed from outside"
                                 : "the container ended before the job did",
                     err->message);
        return false;
    }
    result->status = fate.oom ? MAYFLY_MEMORY_LIMIT : MAYFLY_SIGNALED;
    result->signal = SIGKILL;
    result->limits = it->in_force;
    if (it->compiling)
        blame_compiler(result);
    if (it->turn)
        mf_error_set(&result->error, MAYFLY_ENOTFOUND,
                     "the job ran out of memory and took the session with it; start another");
    return true;
}

/* Returns true if it is worth a second try, in a new container. */
static bool attempt(mf_result *result, mf_client *client, const mf_job *job, mf_turn *turn,
                    bool second, const mf_cancel *cancel)
{
    MF_CLEANUP(plan_free)
    plan it = {.client = client, .job = job, .cancel = cancel, .turn = turn, .brand_new = second};
    mf_error err = {0};
    bool planned = make_plan(&it, &err) == 0;
    int rc = planned ? run_plan(result, &it, &err) : -1;
    if (it.egress && list_egress(result, &it, &err) < 0)
        rc = -1;
    if (it.shape.image)
        result->image = it.shape.image->id;
    bool closed = it.box && it.box->closed;
    if (rc == 0 || (closed && err.code != MAYFLY_ECANCELLED && blame_job(result, &it, &err)))
        return false;

    /* The image was there when the plan was made. */
    bool pruned = planned && !turn && !it.box && err.code == MAYFLY_ENOTFOUND;
    if (pruned) {
        mf_images_doubt(client);
        err.code = MAYFLY_EENGINE;
    }
    mf_result_fail(result, &err);
    if (it.box && it.box->silent)
        return false;
    return planned && !turn && !it.committed && err.code == MAYFLY_EENGINE;
}

void mf_client_run(mf_result *out, mf_client *client, const mf_job *job, const mf_cancel *cancel)
{
    MF_CLEANUP(mf_turn_end) mf_turn turn = MF_TURN;
    mf_error err = {0};
    *out = MF_RESULT;
    if (check_job(job, &err) < 0 ||
        (job->session && mf_turn_begin(&turn, client, job, cancel, &err) < 0) ||
        (job->out_dir && mf_out_dir_prepare(job->out_dir, job->force, &err) < 0)) {
        mf_result_fail(out, &err);
    } else if (job->session) {
        attempt(out, client, &turn.job, &turn, false, cancel);
    } else if (attempt(out, client, job, NULL, false, cancel)) {
        mf_result_free(out);
        attempt(out, client, job, NULL, true, cancel);
    }
    out->test_count = job->test_count;
    mf_result_identify(out, job);
}
