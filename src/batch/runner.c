/*
 * Each worker takes the next record for itself, so there is no queue. The caller's thread only
 * watches: it reports progress and passes on a cancellation.
 */
#include "batch/runner.h"

#include "batch/digest.h"
#include "batch/gate.h"
#include "batch/order.h"
#include "batch/results.h"
#include "batch/runfile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#define TICK_MS 200
#define ROW_HASH_DIGITS 16

typedef struct {
    mf_error error;
    int64_t index;
} earliest;

struct mf_runner {
    const mf_run *run;
    mf_shard shard;
    json_object *file;
    bool streamed; /* rows carry their record's hash, since the whole input's was not known */
    bool copying;  /* earlier rows are written again, around the ones being retried */
    mf_gate gate;
    mf_cancel stop, done;
    atomic_bool stopped;
    mf_error failure; /* belongs to whoever set `stopped` */
    atomic_size_t working;
    _Atomic int64_t counts[MF_VERDICTS], resumed, total;

    pthread_mutex_t reading;
    mf_records *input, *earlier;
    mf_digest digest;
    int64_t records;
    bool ended;

    pthread_mutex_t writing;
    mf_results results;
    mf_order *order;
    bool broken;
    earliest invalid, fault;
};

static void stop_run(mf_runner *runner, const mf_error *why)
{
    if (!atomic_exchange(&runner->stopped, true))
        runner->failure = *why;
    mf_cancel_raise(&runner->stop);
}

void mf_task_run(mf_result *out, mf_task *task, const mf_job *job)
{
    mf_runner *runner = task->runner;
    mf_error err = {0};
    if (mf_gate_run(out, &runner->gate, runner->run, job, task->cancel, &err) < 0)
        stop_run(runner, &err);
}

bool mf_run_names_output(const mf_run *run)
{
    return run->output && strcmp(run->output, "-") != 0;
}

static int64_t position_of(const mf_runner *runner, const mf_record *record)
{
    return record->index / runner->shard.count;
}

static void hash_record(char out[MF_SHA256_HEX], const mf_record *record)
{
    mf_sha256_hex(out, record->text.data, record->text.len);
    out[ROW_HASH_DIGITS] = '\0';
}

static int next_record(mf_record *out, mf_runner *runner, mf_error *err)
{
    int got = mf_records_next(out, runner->input, err);
    if (got > 0) {
        mf_digest_add(&runner->digest, out->text.data, out->text.len);
        runner->records++;
    }
    return got;
}

static void note_error(earliest *first, const mf_record *record, json_object *row)
{
    const char *why = mf_json_string(row, "error");
    if (!why || (first->error.code && first->index < record->index))
        return;
    first->index = record->index;
    mf_error_set(&first->error, MAYFLY_EINVALID, "%s", why);
}

static int deliver(mf_runner *runner, const mf_record *record, json_object *row, bool write,
                   mf_error *err)
{
    const mf_run *run = runner->run;
    int status = 0;
    int verdict = mf_row_verdict(row);
    pthread_mutex_lock(&runner->writing);
    if (verdict == MAYFLY_INVALID || verdict == MAYFLY_SANDBOX_ERROR)
        note_error(verdict == MAYFLY_INVALID ? &runner->invalid : &runner->fault, record, row);
    if (!runner->broken && write)
        status = mf_order_put(runner->order, position_of(runner, record), row, err);
    runner->broken |= status < 0;
    if (!runner->broken && run->tally)
        run->tally(run->context, row);
    pthread_mutex_unlock(&runner->writing);
    runner->counts[verdict]++;
    return status;
}

/* Returns 1 if the earlier run's row for this record stands, and 0 if it must be made again. */
static int keep_earlier(mf_runner *runner, const mf_record *record, mf_error *err)
{
    mf_auto_record mf_record text = MF_RECORD(MF_MAX_ROW);
    mf_auto_json json_object *row = NULL;
    if (mf_records_next(&text, runner->earlier, err) < 0)
        return -1;
    if (mf_record_parse(&row, &text, err) < 0 || mf_row_verdict(row) < 0)
        return mf_invalid(err, "%s changed during the run", runner->results.name);
    const char *before = mf_json_string(row, MF_ROW_HASH);
    char now[MF_SHA256_HEX];
    hash_record(now, record);
    if (runner->streamed && (!before || strcmp(before, now) != 0)) {
        mf_error_set(err, MAYFLY_EINVALID, "the input has changed on line %" PRId64, record->line);
        return mf_results_refuse(&runner->results, err);
    }
    if (mf_row_retried(row))
        return 0;
    runner->resumed++;
    return deliver(runner, record, row, runner->copying, err) < 0 ? -1 : 1;
}

/* Returns 1 with the next record that needs work, or 0 if there are no more. */
static int find_work(mf_record *out, mf_runner *runner, mf_error *err)
{
    while (!runner->ended && !runner->stopped) {
        int got = next_record(out, runner, err);
        runner->ended = got == 0;
        if (got <= 0)
            return got;
        if (out->index % runner->shard.count != runner->shard.index)
            continue;
        if (position_of(runner, out) >= runner->results.earlier)
            return 1;
        int kept = keep_earlier(runner, out, err);
        if (kept <= 0)
            return kept < 0 ? -1 : 1;
    }
    return 0;
}

static int take(mf_record *out, mf_runner *runner)
{
    pthread_mutex_lock(&runner->reading);
    mf_error err = {0};
    int got = find_work(out, runner, &err);
    if (got < 0)
        stop_run(runner, &err);
    if (runner->ended)
        runner->total = mf_shard_rows(runner->shard, runner->records);
    pthread_mutex_unlock(&runner->reading);
    return got;
}

static int make_row(mf_runner *runner, const mf_record *record, mf_error *err)
{
    mf_task task = {.record = record, .cancel = &runner->stop, .runner = runner};
    mf_record_parse(&task.value, record, &task.problem);
    mf_auto_json json_object *row = runner->run->work(runner->run->context, &task);
    json_object_put(task.value);
    int verdict = mf_row_verdict(row);
    if (verdict < 0)
        return mf_no_memory(err);
    /* A job that was cut short says nothing about its record. */
    if (verdict == MAYFLY_CANCELLED || (verdict == MAYFLY_SANDBOX_ERROR && runner->stopped))
        return mf_cancelled(err);
    mf_json_set_int(row, MF_ROW_INDEX, record->index);
    if (runner->streamed && runner->results.path) {
        char hash[MF_SHA256_HEX];
        hash_record(hash, record);
        mf_json_set_string(row, MF_ROW_HASH, hash);
    }
    return deliver(runner, record, row, true, err);
}

static void *work(void *context)
{
    mf_runner *runner = context;
    for (;;) {
        mf_auto_record mf_record record = MF_RECORD(MF_MAX_RECORD);
        mf_error err = {0};
        if (take(&record, runner) <= 0)
            break;
        if (make_row(runner, &record, &err) < 0)
            stop_run(runner, &err);
    }
    if (--runner->working == 0)
        mf_cancel_raise(&runner->done);
    return NULL;
}

/* Records what a whole pass over the input found, or fails if an earlier pass found otherwise. */
static int note_input(mf_runner *runner, mf_error *err)
{
    json_object *input = mf_json_get(runner->file, "input");
    const char *before = mf_json_string(input, "sha256");
    if (before && strcmp(before, runner->digest.hex) != 0)
        return mf_invalid(err, "%s changed during the run", runner->run->input);
    mf_json_set_string(input, "sha256", runner->digest.hex);
    mf_json_set_int(input, "records", runner->records);
    runner->total = mf_shard_rows(runner->shard, runner->records);
    return 0;
}

/* A first pass gives the total, and finds a damaged file before anything has run. */
static int scan_input(mf_runner *runner, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_record mf_record record = MF_RECORD(MF_MAX_RECORD);
    int got = 0;
    while ((got = next_record(&record, runner, err)) > 0)
        if (record.index % 1024 == 0 && mf_cancel_raised(cancel))
            return mf_cancelled(err);
    if (got < 0 || note_input(runner, err) < 0)
        return -1;
    runner->digest = (mf_digest){0};
    runner->records = 0;
    return mf_records_rewind(runner->input, err);
}

static int save(mf_runner *runner, const mf_strv *images, mf_error *err)
{
    mf_json_set(runner->file, "images", mf_json_new_strings(images));
    return runner->results.path ? mf_runfile_write(runner->file, runner->results.path, err) : 0;
}

static int open_output(mf_run_state *state, mf_runner *runner, mf_error *err)
{
    mf_results *results = &runner->results;
    if (mf_results_open(results, runner->run, runner->file, &runner->stop, err) < 0)
        return -1;
    runner->streamed = mf_json_bool(mf_json_get(runner->file, "input"), "streamed");
    runner->copying = results->copy != NULL;
    if (mf_json_want_strings(&state->images, mf_json_get(runner->file, "images"), "images", err) <
        0)
        return mf_results_refuse(results, err);
    if (results->earlier > 0 &&
        mf_records_open(&runner->earlier, results->path, &runner->stop, err) < 0)
        return -1;
    /* What is known of the earlier run's input stays until the new one is known to match. */
    if (results->earlier == 0 && save(runner, &state->images, err) < 0)
        return -1;
    runner->order = mf_order_new(results->rows, results->directory, mf_results_write, results);
    return runner->order ? 0 : mf_no_memory(err);
}

static int open_input(mf_runner *runner, const mf_cancel *cancel, mf_error *err)
{
    const mf_run *run = runner->run;
    if (mf_records_open(&runner->input, run->input, &runner->stop, err) < 0)
        return -1;
    const char *output = mf_run_names_output(run) ? run->output : "/dev/stdout";
    if (mf_records_is(runner->input, output))
        return mf_invalid(err, "%s is an input; write the results elsewhere", output);
    bool seekable = mf_records_seekable(runner->input);
    if (mf_runfile_new(&runner->file, run, !seekable, err) < 0)
        return -1;
    return seekable ? scan_input(runner, cancel, err) : 0;
}

static void take_stock(mf_run_state *state, mf_runner *runner, int64_t began_ms)
{
    state->counts.rows = 0;
    for (size_t i = 0; i < MF_VERDICTS; i++)
        state->counts.rows += state->counts.verdicts[i] = runner->counts[i];
    state->total = runner->total;
    state->resumed = runner->resumed;
    state->elapsed_ms = mf_now_ms() - began_ms;
}

static void watch(mf_run_state *state, mf_runner *runner, const mf_cancel *cancel)
{
    const mf_run *run = runner->run;
    int64_t began_ms = mf_now_ms();
    for (int done = 0; done <= 0;) {
        mf_error err = {0};
        done = mf_wait(runner->done.fd, POLLIN, mf_now_ms() + TICK_MS,
                       runner->stopped ? NULL : cancel, &err);
        if (done < 0 || (mf_gate_images(&state->images, &runner->gate) &&
                         save(runner, &state->images, &err) < 0))
            stop_run(runner, &err);
        take_stock(state, runner, began_ms);
        if (run->progress && done == 0)
            run->progress(run->progress_context, state);
    }
}

static int run_workers(mf_run_state *state, mf_runner *runner, const mf_cancel *cancel,
                       mf_error *err)
{
    size_t wanted = MF_MAX(runner->run->workers, 1);
    mf_auto_free pthread_t *threads = calloc(wanted, sizeof *threads);
    if (!threads)
        return mf_no_memory(err);
    runner->working = wanted;
    size_t started = 0;
    while (started < wanted && (errno = pthread_create(&threads[started], NULL, work, runner)) == 0)
        started++;
    if (started < wanted) {
        mf_error_set_errno(err, MAYFLY_ESYSTEM, "cannot start %zu workers; lower -j", wanted);
        stop_run(runner, err);
    } else {
        watch(state, runner, cancel);
    }
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return 0;
}

static int finish(mf_run_state *state, mf_runner *runner, mf_error *err)
{
    mf_results *results = &runner->results;
    state->written = mf_results_rows(results);
    state->first_invalid = runner->invalid.error;
    state->first_fault = runner->fault.error;
    int synced = mf_results_sync(results, err);
    if (runner->stopped)
        return mf_fail(err, runner->failure.code, "%s", runner->failure.message);
    if (synced < 0 || note_input(runner, err) < 0)
        return -1;
    if (runner->total < results->earlier) {
        mf_error_set(err, MAYFLY_EINVALID, "the input has fewer records than there are rows");
        return mf_results_refuse(results, err);
    }
    return runner->streamed ? save(runner, &state->images, err) : 0;
}

static void close_runner(mf_runner *runner)
{
    mf_order_free(runner->order);
    mf_results_close(&runner->results);
    mf_records_close(&runner->earlier);
    mf_records_close(&runner->input);
    mf_strv_free(&runner->gate.images);
    json_object_put(runner->file);
    mf_cancel_close(&runner->stop);
    mf_cancel_close(&runner->done);
}

int mf_run_records(mf_run_state *out, const mf_run *run, const mf_cancel *cancel, mf_error *err)
{
    *out = (mf_run_state){.total = -1};
    MF_CLEANUP(close_runner)
    mf_runner runner = {.run = run,
                        .shard = {run->shard.index, MF_MAX(run->shard.count, 1)},
                        .gate = MF_GATE,
                        .stop = {-1},
                        .done = {-1},
                        .total = -1,
                        .reading = PTHREAD_MUTEX_INITIALIZER,
                        .writing = PTHREAD_MUTEX_INITIALIZER,
                        .results = MF_RESULTS};
    if (mf_cancel_init(&runner.stop, err) < 0 || mf_cancel_init(&runner.done, err) < 0 ||
        open_input(&runner, cancel, err) < 0 || open_output(out, &runner, err) < 0 ||
        run_workers(out, &runner, cancel, err) < 0)
        return -1;
    return finish(out, &runner, err);
}
