#include "base/text.h"
#include "cli/many.h"
#include "eval/evaluator.h"
#include "eval/score.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NAMED 5 /* in a list of things that are wrong */
#define MAX_LINE (64 * MF_KIB)

typedef struct {
    const cli_args *args;
    mf_problems problems;
    mf_evaluator *evaluator;
    mf_ks ks;
    mf_scores scores;
    bool *sampled; /* by problem */
    mf_strv unknown, failing, errors;
    int64_t unknown_rows, extracted;
    bool out_of_memory;
} evaluation;

static void free_evaluation(evaluation *self)
{
    mf_evaluator_close(&self->evaluator);
    mf_problems_free(&self->problems);
    mf_scores_free(&self->scores);
    mf_strv_free(&self->unknown);
    mf_strv_free(&self->failing);
    mf_strv_free(&self->errors);
    free(self->sampled);
}

static json_object *work(void *context, mf_task *task)
{
    return mf_evaluator_row(((evaluation *)context)->evaluator, task);
}

static void remember(mf_strv *list, const char *text, size_t most)
{
    if (text && list->count < most && !mf_strv_has(list, text))
        mf_strv_add(list, text);
}

static void tally(void *context, json_object *row)
{
    evaluation *self = context;
    self->out_of_memory |= mf_scores_add(&self->scores, row, NULL) < 0;
    self->extracted += mf_json_bool(row, "extracted");
    const char *id = mf_task_id(row);
    const mf_problem *problem = id ? mf_problems_find(&self->problems, id) : NULL;
    if (problem)
        self->sampled[problem - self->problems.items] = true;
    if (id && !problem) {
        self->unknown_rows++;
        remember(&self->unknown, id, NAMED + 1);
    } else if (!mf_row_judged(row)) {
        remember(&self->errors, mf_json_string(row, "error"), NAMED);
    } else if (self->args->canonical && !mf_json_bool(row, "passed")) {
        remember(&self->failing, id, 10 * NAMED + 1);
    }
}

static const char *join(mf_buf *out, const mf_strv *list, size_t most)
{
    mf_buf_cut(out, 0);
    for (size_t i = 0; i < list->count && i <= most; i++)
        mf_buf_printf(out, "%s%.200s", i ? ", " : "", i < most ? list->items[i] : "...");
    return mf_buf_text(out);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static int check_arguments(evaluation *self, mf_error *err)
{
    const cli_args *args = self->args;
    if (!args->problems)
        return mf_invalid(err, "eval needs the problems: give --problems FILE");
    if (args->canonical && args->operands.count)
        return mf_invalid(err,
                          "--canonical judges the problems' own solutions, so give no samples");
    if (!args->canonical && args->operands.count != 1)
        return mf_invalid(err, "eval takes one file of samples, or --canonical");
    struct stat file;
    if (args->canonical && stat(args->problems, &file) == 0 && S_ISFIFO(file.st_mode))
        return mf_invalid(err, "--canonical reads the problems twice; give a file, not a pipe");
    if (strcmp(args->problems, "-") == 0 &&
        (args->canonical || strcmp(args->operands.items[0], "-") == 0))
        return mf_invalid(err, "standard input can be read only once; give --problems a file");
    if (args->json && args->output && strcmp(args->output, "-") == 0)
        return mf_invalid(err, "--json and -o - both write to standard output; give -o a file");
    return mf_ks_parse(&self->ks, args->k ? args->k : args->canonical ? "1" : MF_DEFAULT_KS, err);
}

static int load(evaluation *self, mf_error *err)
{
    const cli_args *args = self->args;
    mf_problems *problems = &self->problems;
    if (mf_problems_load(problems, args->problems, args->job.language, args->cancel, err) < 0)
        return -1;
    mf_auto_buf mf_buf formats = MF_BUF(MAX_LINE);
    cli_say("%s: %zu problem%s in %s format", args->problems, problems->count,
            plural((int64_t)problems->count), join(&formats, &problems->formats, SIZE_MAX));
    self->sampled = calloc(problems->count, sizeof *self->sampled);
    if (!self->sampled)
        return mf_no_memory(err);
    return mf_evaluator_open(&self->evaluator, problems, &args->job, args->canonical, err);
}

/* human-eval's name, which for --canonical or a pipe goes in the current directory. */
static char *default_output(const cli_args *args, const mf_run *run)
{
    const char *stem = args->canonical ? basename(run->input) : run->input;
    const char *kind = args->canonical ? "_canonical" : "";
    if (strcmp(stem, "-") == 0 || mf_starts_with(stem, "/dev/"))
        stem = "samples";
    char shard[32] = "";
    if (run->shard.count)
        snprintf(shard, sizeof shard, ".%" PRId64, run->shard.index);
    char *path = NULL;
    return asprintf(&path, "%s%s_results%s.jsonl", stem, kind, shard) < 0 ? NULL : path;
}

static json_object *describe(const evaluation *self)
{
    mf_auto_buf mf_buf formats = MF_BUF(MAX_LINE);
    json_object *about = json_object_new_object();
    const char *file = self->args->problems;
    mf_json_set(about, "problem_file", mf_json_new_text(file, strlen(file)));
    mf_json_set_string(about, "format", join(&formats, &self->problems.formats, SIZE_MAX));
    mf_json_set_int(about, "problems", (int64_t)self->problems.count);
    json_object *ks = mf_json_set(about, "k", json_object_new_array());
    for (size_t i = 0; i < self->ks.count; i++)
        mf_json_push(ks, json_object_new_int64(self->ks.values[i]));
    return about;
}

static void name_missing(const evaluation *self)
{
    mf_auto_strv mf_strv names = {0};
    mf_auto_buf mf_buf line = MF_BUF(MAX_LINE);
    int64_t count = 0;
    for (size_t i = 0; i < self->problems.count; i++)
        if (!self->sampled[i]) {
            count++;
            remember(&names, self->problems.items[i].id, NAMED + 1);
        }
    if (count)
        cli_say("no sample for %" PRId64 " problem%s, which the scores leave out: %s", count,
                plural(count), join(&line, &names, NAMED));
}

static void name_large_ks(const evaluation *self)
{
    const mf_tally *fewest = mf_scores_fewest(&self->scores);
    mf_auto_strv mf_strv names = {0};
    mf_auto_buf mf_buf line = MF_BUF(MAX_LINE);
    for (size_t i = 0; fewest && i < self->ks.count; i++)
        if (self->ks.values[i] > fewest->samples)
            mf_strv_addf(&names, "pass@%" PRId64, self->ks.values[i]);
    if (fewest && names.count)
        cli_say("no %s: %.200s has only %" PRId64 " judged sample%s", join(&line, &names, SIZE_MAX),
                fewest->task_id, fewest->samples, plural(fewest->samples));
}

static void name_faults(const evaluation *self, const mf_run *run)
{
    mf_auto_buf mf_buf line = MF_BUF(MAX_LINE);
    if (self->unknown_rows)
        cli_say("%" PRId64 " sample%s with an unknown task_id: %s", self->unknown_rows,
                plural(self->unknown_rows), join(&line, &self->unknown, NAMED));
    for (size_t i = 0; i < self->errors.count; i++)
        cli_say("not judged: %s", self->errors.items[i]);
    if (self->failing.count)
        cli_say("these problems' own solutions fail: %s",
                join(&line, &self->failing, 10 * (size_t)NAMED));
    if (run->shard.count > 1) {
        cli_say("these scores are one shard's; `mayfly report` merges the shards");
        return;
    }
    name_missing(self);
    name_large_ks(self);
}

static void print_line(FILE *out, const char *label, const char *text)
{
    mf_auto_buf mf_buf safe = MF_BUF(4 * MAX_LINE);
    mf_text_escape(&safe, text, strlen(text));
    if (*text)
        fprintf(out, "%-16s%s\n", label, mf_buf_text(&safe));
}

static void print_text(FILE *out, json_object *summary, const mf_strv *images)
{
    mf_auto_buf mf_buf line = MF_BUF(MAX_LINE);
    mf_json_members(summary, member) {
        if (strstr(member.key, "pass@"))
            fprintf(out, "%-16s%.4f\n", member.key, json_object_get_double(member.val));
        else if (json_object_is_type(member.val, json_type_string) ||
                 (json_object_is_type(member.val, json_type_int) &&
                  (json_object_get_int64(member.val) || strstr(member.key, "passed"))))
            print_line(out, member.key, json_object_get_string(member.val));
    }
    print_line(out, "image", join(&line, images, SIZE_MAX));
    mf_buf_cut(&line, 0);
    mf_json_members(mf_json_get(summary, "missing_modules"), module)
        mf_buf_printf(&line, "%s%s (%s)", line.len ? ", " : "", module.key,
                      json_object_get_string(module.val));
    print_line(out, "missing modules", mf_buf_text(&line));
}

static int print_summary(const evaluation *self, const cli_many *many)
{
    const mf_run *run = &many->run;
    mf_auto_json json_object *summary = mf_scores_to_json(&self->scores, &self->ks);
    mf_json_set_int(summary, "extracted", self->extracted);
    mf_json_set_string(summary, "format", mf_json_string(run->about, "format"));
    mf_json_set(summary, "results", mf_json_new_text(run->output, strlen(run->output)));
    mf_json_set_string(summary, "isolation", run->isolation == MF_FRESH ? "fresh" : "recycle");
    mf_json_set(summary, "images", mf_json_new_strings(&many->state.images));
    if (self->args->json)
        return cli_print_json(summary);
    FILE *out = strcmp(run->output, "-") == 0 ? stderr : stdout;
    print_text(out, summary, &many->state.images);
    return fflush(out) == 0 ? 0 : cli_failf("cannot write the scores");
}

static int finish(const evaluation *self, const cli_many *many)
{
    if (self->out_of_memory)
        return cli_failf("out of memory; the results are whole, and `mayfly report` scores them");
    cli_many_summary(many);
    name_faults(self, &many->run);
    int code = print_summary(self, many);
    if (!code && !many->state.counts.rows && many->run.shard.count <= 1)
        code = cli_failf("%s holds no samples", many->run.input);
    return code ? code : cli_many_exit_code(many);
}

int cli_eval(cli_args *args)
{
    mf_error err;
    MF_CLEANUP(free_evaluation) evaluation self = {.args = args};
    if (check_arguments(&self, &err) < 0 || load(&self, &err) < 0)
        return cli_fail(&err);
    cli_auto_many cli_many many = {0};
    int code = cli_many_open(&many, args);
    if (code)
        return code;

    mf_run *run = &many.run;
    run->kind = "eval";
    run->input = args->canonical ? args->problems : args->operands.items[0];
    run->other_input = args->problems;
    run->work = work;
    run->tally = tally;
    run->context = &self;
    mf_auto_free char *output = default_output(args, run);
    mf_auto_json json_object *about = run->about = describe(&self);
    mf_auto_json json_object *settings = run->settings = json_object_new_object();
    if (!output || !about || !settings)
        return cli_failf("out of memory");
    run->output = args->output ? args->output : output;
    mf_json_set_string(settings, "problems", self.problems.digest.hex);
    mf_json_set_bool(settings, "canonical", args->canonical);

    if (mf_evaluator_check(self.evaluator, run->client, args->cancel, &err) < 0)
        return cli_fail(&err);
    code = cli_many_run(&many, args);
    return code ? code : finish(&self, &many);
}
