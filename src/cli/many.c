#include "cli/many.h"

#include "cli/bar.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define MAX_REMEMBERED 1000

static int parse_shard(mf_shard *out, const char *text, mf_error *err)
{
    const char *slash = strchr(text, '/');
    mf_auto_free char *index = slash ? strndup(text, (size_t)(slash - text)) : NULL;
    if (!index || mf_parse_count(&out->count, slash + 1, 1, MF_MAX_SHARDS, NULL) < 0 ||
        mf_parse_count(&out->index, index, 0, out->count - 1, NULL) < 0)
        return mf_invalid(err, "--shard takes K/N, with K from 0 to N-1, such as 0/4; not \"%s\"",
                          text);
    return 0;
}

int cli_parse_fail_under(double *out, const char *text, mf_error *err)
{
    *out = 0;
    if (!text)
        return 0;
    char *end = NULL;
    *out = strtod(text, &end);
    bool percent = end > text && *end == '%';
    *out /= percent ? 100 : 1;
    if (end == text || end[percent] || !(*out >= 0 && *out <= 1))
        return mf_invalid(err, "--fail-under takes a share such as 0.8 or 80%%, not \"%s\"", text);
    return 0;
}

int cli_check_fail_under(const mf_counts *counts, double least)
{
    int64_t judged = counts->rows - mf_counts_faults(counts);
    double share = (double)counts->verdicts[MAYFLY_OK] / (double)MF_MAX(judged, 1);
    /* 7% must equal 0.07. */
    if (share >= least - 1e-12)
        return 0;
    cli_say("%.4g%% passed, which is below --fail-under %.4g%%", share * 100, least * 100);
    return 1;
}

/* The client's pool is sized when it opens, so the engine is asked before that. */
static int fit_engine(mf_run *run, const cli_args *args, mf_error *err)
{
    mf_engine *engine = NULL;
    if (mf_engine_open(&engine, args->host, args->cancel, err) < 0)
        return -1;
    json_object *info = NULL;
    int status = mf_engine_info(&info, engine, args->cancel, err);
    int64_t millicpus = MF_MAX(args->job.limits.millicpus, 1000);
    run->workers = (size_t)MF_MAX(mf_json_int(info, "NCPU", 1) * 1000 / millicpus, 1);
    /* The rest is for the engine and whatever else its machine runs. */
    run->memory = mf_json_int(info, "MemTotal", 0) / 8 * 7;
    mf_engine_close(engine);
    return status;
}

static void fit_process(void)
{
    /* Each worker holds a few descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* By default every thread would keep the memory of the largest output that it has met. */
    mallopt(M_MMAP_THRESHOLD, 1024 * 1024);
}

/* A note such as "left out of data: .git" would otherwise come with every job. */
static void say_once(void *context, const char *text)
{
    cli_many *many = context;
    pthread_mutex_lock(&many->lock);
    if (!mf_strv_has(&many->said, text)) {
        if (many->said.count < MAX_REMEMBERED)
            mf_strv_add(&many->said, text);
        if (many->run.progress)
            cli_bar_erase();
        cli_say("%s", text);
    }
    pthread_mutex_unlock(&many->lock);
}

static int open_many(cli_many *many, const cli_args *args, mf_error *err)
{
    pthread_mutex_init(&many->lock, NULL);
    mf_run *run = &many->run;
    bool fresh = args->isolation && strcmp(args->isolation, "fresh") == 0;
    *run = (mf_run){.output = args->output,
                    .resume = args->resume,
                    .force = args->force,
                    .isolation = fresh ? MF_FRESH : MF_RECYCLE,
                    .defaults = &args->job,
                    .workers = (size_t)args->jobs};
    if (run->resume && run->force)
        return mf_invalid(err, "--resume keeps the results and --force replaces them; give one");
    if ((args->shard && parse_shard(&run->shard, args->shard, err) < 0) ||
        cli_parse_fail_under(&many->fail_under, args->fail_under, err) < 0 ||
        (run->workers == 0 && fit_engine(run, args, err) < 0))
        return -1;
    fit_process();
    /* Twice the workers, so that two languages in turn do not evict each other. */
    mf_client_options options = {
        .isolation = run->isolation, .keep = 2 * run->workers + 2, .progress = {say_once, many}};
    return cli_open_client(&run->client, args, options, err);
}

int cli_many_open(cli_many *many, const cli_args *args)
{
    mf_error err = {0};
    return open_many(many, args, &err) < 0 ? cli_fail(&err) : 0;
}

static void draw(void *context, const mf_run_state *state)
{
    (void)context;
    cli_bar_draw(state);
}

int cli_many_run(cli_many *many, const cli_args *args)
{
    mf_run *run = &many->run;
    bool to_stdout = !mf_run_names_output(run);
    /* Rows that scroll past on the terminal show progress well enough. */
    if (isatty(STDERR_FILENO) && !(to_stdout && isatty(STDOUT_FILENO)))
        run->progress = draw;
    mf_error err = {0};
    int status = mf_run_records(&many->state, run, args->cancel, &err);
    if (run->progress)
        cli_bar_erase();
    if (status == 0)
        return 0;
    int code = cli_fail(&err);
    if (!to_stdout && err.code != MAYFLY_EINVALID && many->state.written > 0)
        cli_say("%s holds the first %" PRId64 " rows; add --resume to finish it", run->output,
                many->state.written);
    return code;
}

void cli_many_summary(const cli_many *many)
{
    const mf_run_state *state = &many->state;
    if (state->counts.rows == 0) {
        cli_say("there was nothing to run");
        return;
    }
    mf_auto_buf mf_buf line = MF_BUF(1024);
    mf_counts_describe(&line, &state->counts);
    int64_t ran = state->counts.rows - state->resumed;
    double seconds = (double)MF_MAX(state->elapsed_ms, 1) / 1000;
    mf_buf_printf(&line, " (%" PRId64 " run in %.1f s, %.1f/s", ran, seconds,
                  (double)ran / seconds);
    if (state->resumed > 0)
        mf_buf_printf(&line, "; %" PRId64 " kept from before", state->resumed);
    cli_say("%s)", mf_buf_text(&line));
}

int cli_many_exit_code(const cli_many *many)
{
    const mf_counts *counts = &many->state.counts;
    int64_t invalid = counts->verdicts[MAYFLY_INVALID];
    int64_t faults = counts->verdicts[MAYFLY_SANDBOX_ERROR];
    if (invalid > 0)
        cli_say("%" PRId64 " invalid; the first: %s", invalid, many->state.first_invalid.message);
    if (faults > 0)
        cli_say("%" PRId64 " not judged because the sandbox failed, which --resume tries again; "
                "the first: %s",
                faults, many->state.first_fault.message);
    return invalid + faults > 0 ? CLI_EXIT_ERROR : cli_check_fail_under(counts, many->fail_under);
}

void cli_many_close(cli_many *many)
{
    mf_strv_free(&many->state.images);
    cli_close_client(&many->run.client);
    mf_strv_free(&many->said);
}
