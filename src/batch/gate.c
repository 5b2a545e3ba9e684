#include "batch/gate.h"

/* After this many faults in a row, an engine that answers must also run a trivial job. */
#define SUSPICIOUS_FAULTS 3

static int64_t memory_wanted(const mf_run *run, const mf_job *job)
{
    const mf_runtime *runtime = NULL;
    mf_limits limits = {0};
    if (run->memory == 0 || mf_client_resolve(&runtime, &limits, run->client, job, NULL) < 0)
        return 0;
    return MF_MIN(limits.memory, run->memory);
}

/* A stopped run needs no wake-up of its own: the jobs that hold the memory are cancelled. */
static void enter(mf_gate *gate, int64_t wanted, int64_t most)
{
    pthread_mutex_lock(&gate->lock);
    uint64_t ticket = gate->tickets++;
    while (ticket != gate->turn || gate->used + wanted > most)
        pthread_cond_wait(&gate->changed, &gate->lock);
    gate->turn++;
    gate->used += wanted;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

/* Returns the number of faults in a row that this result ends, or 0 if it is none. */
static size_t leave(mf_gate *gate, int64_t held, const mf_result *result)
{
    pthread_mutex_lock(&gate->lock);
    gate->used -= held;
    bool fault = result->status == MAYFLY_SANDBOX_ERROR;
    if (result->status != MAYFLY_INVALID)
        gate->faults = fault ? gate->faults + 1 : 0;
    size_t faults = fault ? gate->faults : 0;
    if (*result->image.text && !mf_strv_has(&gate->images, result->image.text))
        mf_strv_add(&gate->images, result->image.text);
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
    return faults;
}

static int check_runs_jobs(const mf_run *run, const mf_cancel *cancel, mf_error *err)
{
    /* It borrows all that it points to. */
    mf_job trivial = MF_JOB;
    trivial.argv = (mf_strv){(char *[]){"true", NULL}, 1};
    trivial.language = run->defaults->language;
    trivial.limits = run->defaults->limits;
    trivial.image = run->defaults->image;
    trivial.oci_runtime = run->defaults->oci_runtime;
    mf_auto_result mf_result result = MF_RESULT;
    mf_client_run(&result, run->client, &trivial, cancel);
    if (result.status == MAYFLY_SANDBOX_ERROR)
        return mf_fail(err, MAYFLY_EENGINE, "no job can run: %s", result.error.message);
    return 0;
}

int mf_gate_run(mf_result *out, mf_gate *gate, const mf_run *run, const mf_job *job,
                const mf_cancel *cancel, mf_error *err)
{
    int64_t wanted = memory_wanted(run, job);
    enter(gate, wanted, run->memory);
    mf_client_run(out, run->client, job, cancel);
    size_t faults = leave(gate, wanted, out);
    if (faults == 0 || mf_cancel_raised(cancel))
        return 0;
    if (mf_engine_ping(mf_client_engine(run->client), cancel, err) < 0)
        return mf_context(err, "the engine has gone");
    return faults < SUSPICIOUS_FAULTS ? 0 : check_runs_jobs(run, cancel, err);
}

bool mf_gate_images(mf_strv *out, mf_gate *gate)
{
    size_t before = out->count;
    pthread_mutex_lock(&gate->lock);
    for (size_t i = 0; i < gate->images.count; i++)
        if (!mf_strv_has(out, gate->images.items[i]))
            mf_strv_add(out, gate->images.items[i]);
    pthread_mutex_unlock(&gate->lock);
    return out->count > before;
}
