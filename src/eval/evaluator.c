#include "eval/evaluator.h"

#include "base/codec.h"
#include "base/dirs.h"
#include "eval/memo.h"
#include "eval/trial.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* What running a problem's own solution showed. The tests that it gave are large, so they wait in a
 * file. */
typedef struct {
    pthread_mutex_t lock;
    off_t offset;
    size_t len;    /* 0 until they are made */
    char *refusal; /* why they cannot be */
    bool timed;
    _Atomic int64_t timeout_ms; /* from mf_trial_time */
} reference;

struct mf_evaluator {
    const mf_problems *problems;
    const mf_job *defaults;
    bool canonical;
    mf_memo memo;
    reference *references; /* by problem */
    int store;
    _Atomic off_t store_end;
};

int mf_evaluator_open(mf_evaluator **out, const mf_problems *problems, const mf_job *defaults,
                      bool canonical, mf_error *err)
{
    mf_auto_evaluator mf_evaluator *self = calloc(1, sizeof *self);
    if (!self)
        return mf_no_memory(err);
    *self = (mf_evaluator){problems, defaults, canonical, .memo = MF_MEMO, .store = -1};
    self->references = calloc(problems->count, sizeof *self->references);
    if (!self->references)
        return mf_no_memory(err);
    bool needs_store = false;
    for (size_t i = 0; i < problems->count; i++) {
        pthread_mutex_init(&self->references[i].lock, NULL);
        needs_store |= problems->items[i].method == MF_BY_REFERENCE;
    }
    if (needs_store && (self->store = mf_temp_file(err)) < 0)
        return mf_context(err, "cannot keep the expected values");
    *out = mf_steal(&self);
    return 0;
}

void mf_evaluator_close(mf_evaluator **evaluator)
{
    mf_evaluator *self = mf_steal(evaluator);
    if (!self)
        return;
    for (size_t i = 0; self->references && i < self->problems->count; i++)
        free(self->references[i].refusal);
    mf_close(&self->store);
    mf_memo_free(&self->memo);
    free(self->references);
    free(self);
}

typedef struct {
    mf_client *client;
    const mf_cancel *cancel;
} direct;

static void run_directly(mf_result *out, void *context, const mf_job *job)
{
    const direct *with = context;
    mf_client_run(out, with->client, job, with->cancel);
}

static void run_in_task(mf_result *out, void *task, const mf_job *job)
{
    mf_task_run(out, task, job);
}

int mf_evaluator_check(const mf_evaluator *evaluator, mf_client *client, const mf_cancel *cancel,
                       mf_error *err)
{
    direct with = {client, cancel};
    mf_bench bench = {evaluator->defaults, run_directly, &with};
    mf_auto_strv mf_strv done = {0};
    for (size_t i = 0; i < evaluator->problems->count; i++) {
        const mf_problem *problem = &evaluator->problems->items[i];
        if (problem->method == MF_BY_OUTPUT)
            continue;
        char key[64];
        snprintf(key, sizeof key, "%s %d %d", problem->language->name, problem->language->multipl_e,
                 problem->needs_numpy);
        if (mf_strv_has(&done, key))
            continue;
        if (mf_strv_add(&done, key) < 0)
            return mf_no_memory(err);
        if (mf_trial_probe(&bench, problem, err) < 0)
            return -1;
    }
    return 0;
}

static int make_reference(mf_buf *out, mf_evaluator *self, reference *ref, const mf_bench *bench,
                          const mf_problem *problem, mf_error *err)
{
    if (ref->refusal)
        return mf_invalid(err, "%s", ref->refusal);
    if (mf_trial_record(out, bench, problem, err) < 0) {
        if (err->code == MAYFLY_EINVALID)
            mf_set_string(&ref->refusal, err->message);
        return -1;
    }
    ref->offset = atomic_fetch_add(&self->store_end, (off_t)out->len);
    if (pwrite(self->store, out->data, out->len, ref->offset) != (ssize_t)out->len)
        return mf_fail(err, MAYFLY_ESYSTEM,
                       "there is no room in %s for expected values; set TMPDIR to another place",
                       mf_temp_dir());
    ref->len = out->len;
    return 0;
}

static int get_reference(mf_buf *out, mf_evaluator *self, reference *ref, const mf_bench *bench,
                         const mf_problem *problem, mf_error *err)
{
    pthread_mutex_lock(&ref->lock);
    int status = ref->len ? 1 : make_reference(out, self, ref, bench, problem, err);
    pthread_mutex_unlock(&ref->lock);
    if (status <= 0)
        return status;
    *out = MF_BUF(ref->len);
    char *room = mf_buf_room(out, ref->len);
    if (!room || pread(self->store, room, ref->len, ref->offset) != (ssize_t)ref->len)
        return mf_fail_errno(err, "cannot read expected values back");
    mf_buf_grew(out, ref->len);
    return 0;
}

static int time_solution(reference *ref, const mf_bench *bench, const mf_problem *problem,
                         mf_error *err)
{
    int64_t timeout_ms = 0;
    pthread_mutex_lock(&ref->lock);
    if (!ref->timed && mf_trial_time(&timeout_ms, bench, problem, err) == 0) {
        ref->timeout_ms = timeout_ms;
        ref->timed = true;
    }
    bool timed = ref->timed;
    pthread_mutex_unlock(&ref->lock);
    return timed ? 0 : -1;
}

/* The problem's own solution is timed only once a sample has run out of time, which is rare. */
static json_object *run_sample(mf_evaluator *self, const mf_bench *bench, const mf_problem *problem,
                               const mf_sample_code *sample)
{
    reference *ref = &self->references[problem - self->problems->items];
    mf_auto_buf mf_buf recorded = {0};
    mf_error err;
    if (problem->method == MF_BY_REFERENCE &&
        get_reference(&recorded, self, ref, bench, problem, &err) < 0)
        return mf_verdict_none(&err);
    if (!ref->timeout_ms) {
        mf_auto_json json_object *verdict = mf_trial_judge(bench, problem, sample, &recorded);
        if (mf_row_verdict(verdict) != MAYFLY_TIMEOUT || self->defaults->limits.timeout_ms ||
            problem->method != MF_BY_TESTS || !problem->solution.len)
            return mf_steal(&verdict);
        if (time_solution(ref, bench, problem, &err) < 0)
            return mf_verdict_none(&err);
        if (!ref->timeout_ms)
            return mf_steal(&verdict);
    }
    mf_problem slow = *problem;
    slow.timeout_ms = ref->timeout_ms;
    return mf_trial_judge(bench, &slow, sample, NULL);
}

static json_object *judge(mf_evaluator *self, mf_task *task, const mf_problem *problem,
                          const mf_sample_code *sample)
{
    char hash[MF_SHA256_HEX];
    char key[256];
    mf_sha256_hex(hash, mf_buf_text(&sample->code), sample->code.len);
    snprintf(key, sizeof key, "%s %td %d %d %.100s", hash, problem - self->problems->items,
             sample->whole, sample->bare, sample->language_name);
    json_object *verdict = mf_memo_get(&self->memo, key);
    if (verdict)
        return verdict;

    mf_bench bench = {self->defaults, run_in_task, task};
    verdict = run_sample(self, &bench, problem, sample);
    if (mf_json_get(verdict, "passed"))
        mf_memo_put(&self->memo, key, verdict);
    return verdict;
}

static int find_problem(const mf_problem **out, const mf_evaluator *self, json_object *row,
                        mf_error *err)
{
    json_object *id = mf_problem_id(row);
    if (!id)
        return mf_invalid(err,
                          "a sample needs a task_id, which is a string or digits with no point");
    if (id != mf_json_get(row, "task_id"))
        mf_json_set(row, "task_id", json_object_get(id));
    *out = mf_problems_find(self->problems, json_object_get_string(id));
    if (!*out)
        return mf_invalid(err, "no problem has the task_id %.200s", json_object_get_string(id));
    /* Without this an empty answer would pass. */
    if (((*out)->method == MF_BY_OUTPUT || (*out)->method == MF_BY_CALL) && !(*out)->case_count)
        return mf_invalid(err, "problem %.200s has no tests", (*out)->id);
    return 0;
}

static int add_solution(json_object *row, const mf_problem *problem, mf_error *err)
{
    if (!problem->solution.len)
        return mf_invalid(err, "problem %.200s has no solution of its own", problem->id);
    mf_json_set(row, problem->continued ? "completion" : "solution",
                mf_json_new_text(problem->solution.data, problem->solution.len));
    return 0;
}

static json_object *judge_row(mf_evaluator *self, mf_task *task, json_object *row)
{
    const mf_problem *problem = NULL;
    mf_auto_sample mf_sample_code sample = {0};
    mf_error err = task->problem;
    if (!task->value || find_problem(&problem, self, row, &err) < 0 ||
        (self->canonical && add_solution(row, problem, &err) < 0) ||
        mf_sample_read(&sample, row, problem, &self->problems->languages, &err) < 0) {
        mf_error_prefix(&err, "line %" PRId64, task->record->line);
        return mf_verdict_none(&err);
    }
    json_object *verdict = judge(self, task, problem, &sample);
    if (sample.extracted) {
        mf_json_set_bool(verdict, "extracted", true);
        mf_json_set(verdict, "extracted_code",
                    mf_json_new_text(mf_buf_text(&sample.code), sample.code.len));
    }
    return verdict;
}

json_object *mf_evaluator_row(mf_evaluator *evaluator, mf_task *task)
{
    bool own_fields = task->value && !evaluator->canonical;
    mf_auto_json json_object *row =
        own_fields ? json_object_get(task->value) : json_object_new_object();
    if (!row)
        return NULL;
    if (evaluator->canonical)
        mf_json_set(row, "task_id", json_object_get(mf_problem_id(task->value)));
    mf_auto_json json_object *verdict = judge_row(evaluator, task, row);
    if (!verdict)
        return NULL;
    mf_verdict_apply(row, verdict);
    return mf_steal(&row);
}
