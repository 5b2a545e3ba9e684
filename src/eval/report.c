#include "eval/report.h"

#include "batch/runfile.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

/* The normal distribution's 97.5th percentile. */
#define Z_95 1.959963984540054
#define MAX_KINDS 64

void mf_report_free(mf_report *report)
{
    for (size_t i = 0; i < report->run_count; i++) {
        mf_report_run *run = &report->runs[i];
        for (size_t j = 0; j < run->part_count; j++)
            json_object_put(run->parts[j].run_file);
        free(run->parts);
        mf_buf_free(&run->name);
        mf_scores_free(&run->scores);
        json_object_put(run->failures);
        free(run->indexes);
        mf_strv_free(&run->notes);
        mf_buf_free(&run->page_rows);
    }
    free(report->runs);
}

static const char *count_failure(mf_report_run *run, json_object *row, int verdict)
{
    /* In another harness's row, `kind` would be the sample's own field. */
    bool ours = mf_json_get(row, "status") && mf_row_judged(row);
    const char *kind = ours ? mf_json_string(row, "kind") : NULL;
    if (!kind || (!mf_json_get(run->failures, kind) &&
                  json_object_object_length(run->failures) >= MAX_KINDS))
        kind = mf_verdict_name(verdict);
    mf_json_set_int(run->failures, kind, mf_json_int(run->failures, kind, 0) + 1);
    return kind;
}

static int add_row(const mf_report *report, mf_report_run *run, json_object *row, mf_error *err)
{
    int verdict = mf_row_verdict(row);
    if (verdict < 0)
        return mf_invalid(err, "this is not a result: it needs `passed` as true or false, or a "
                               "`status`; give the file that eval or batch wrote");
    if (run->counts.rows++ == 0 && !run->run_file)
        run->is_eval = mf_json_get(row, "task_id") || mf_json_get(row, "result");
    run->counts.verdicts[verdict]++;
    if (run->is_eval && mf_row_judged(row) && !mf_task_id(row))
        return mf_invalid(err, "the row has no task_id");
    if (run->is_eval && mf_scores_add(&run->scores, row, err) < 0)
        return -1;
    int64_t index = mf_json_int(row, MF_ROW_INDEX, -1);
    if (index >= 0) {
        int64_t *slot = MF_PUSH(run->indexes, run->index_count);
        if (!slot)
            return mf_no_memory(err);
        *slot = index;
    }
    const char *kind = verdict == MAYFLY_OK ? NULL : count_failure(run, row, verdict);
    return report->for_page ? mf_report_keep_row(run, row, kind, err) : 0;
}

static int read_part(const mf_report *report, mf_report_run *run, mf_report_part *part,
                     const mf_cancel *cancel, mf_error *err)
{
    mf_auto_records mf_records *records = NULL;
    if (mf_records_open(&records, part->path, cancel, err) < 0)
        return -1;
    mf_auto_record mf_record record = MF_RECORD(MF_MAX_ROW);
    int got = 0;
    while ((got = mf_records_next(&record, records, err)) > 0) {
        mf_auto_json json_object *row = NULL;
        int64_t line = record.line;
        int parsed = mf_record_parse(&row, &record, err);
        /* A run that was killed, or is still going, ends in part of a row. */
        if (parsed < 0 && part->run_file && mf_records_next(&record, records, NULL) == 0)
            return 0;
        if (parsed < 0 || add_row(report, run, row, err) < 0)
            return mf_context(err, "%s, line %" PRId64, part->path, line);
        part->rows++;
    }
    return got;
}

static mf_ks choose_ks(const mf_report *report, const mf_report_run *run)
{
    if (report->ks)
        return *report->ks;
    mf_ks ks = {0};
    mf_json_each(mf_json_get(mf_json_get(run->run_file, "about"), "k"), k) {
        if (ks.count < MF_COUNT(ks.values) && json_object_get_int64(k) > 0)
            ks.values[ks.count++] = json_object_get_int64(k);
    }
    if (ks.count == 0)
        mf_ks_parse(&ks, MF_DEFAULT_KS, NULL);
    return ks;
}

static void note_doubts(mf_report_run *run, const mf_report *report)
{
    int64_t faults = mf_counts_faults(&run->counts) - run->counts.verdicts[MAYFLY_INVALID];
    run->incomplete |= faults > 0;
    if (faults > 0)
        mf_strv_addf(&run->notes,
                     "%" PRId64 " not judged because the sandbox failed; --resume tries them again",
                     faults);
    if (run->is_eval && run->counts.verdicts[MAYFLY_INVALID] > 0)
        mf_strv_addf(&run->notes, "%" PRId64 " invalid, and left out of the scores",
                     run->counts.verdicts[MAYFLY_INVALID]);
    int64_t problems = mf_json_int(mf_json_get(run->run_file, "about"), "problems", 0);
    if (problems > (int64_t)run->scores.count)
        mf_strv_addf(&run->notes, "the scores cover %zu of the set's %" PRId64 " problems",
                     run->scores.count, problems);
    const mf_tally *fewest = mf_scores_fewest(&run->scores);
    for (size_t i = 0; report->ks && fewest && i < report->ks->count; i++)
        if (report->ks->values[i] > fewest->samples)
            mf_strv_addf(&run->notes,
                         "pass@%" PRId64 " needs that many samples of each problem, "
                         "and %.200s has %" PRId64,
                         report->ks->values[i], fewest->task_id, fewest->samples);
}

int mf_report_read(mf_report *report, const mf_strv *paths, const mf_cancel *cancel, mf_error *err)
{
    if (mf_report_group(report, paths, cancel, err) < 0)
        return -1;
    for (mf_report_run *run = report->runs; run < report->runs + report->run_count; run++) {
        run->is_eval = run->run_file && strcmp(mf_json_string(run->run_file, "kind"), "eval") == 0;
        run->failures = json_object_new_object();
        if (!run->failures)
            return mf_no_memory(err);
        for (size_t i = 0; i < run->part_count; i++)
            if (read_part(report, run, &run->parts[i], cancel, err) < 0)
                return -1;
        if (run->counts.rows == 0 && !run->run_file)
            return mf_invalid(err, "%s holds no results", run->name.data);
        if (mf_report_check(run, report, err) < 0)
            return -1;
        note_doubts(run, report);
    }
    return 0;
}

/* Wilson's 95% interval for a share `p` of `n` independent trials. */
static json_object *wilson(double p, double n)
{
    double z2 = Z_95 * Z_95;
    double centre = (p + z2 / (2 * n)) / (1 + z2 / n);
    double half = Z_95 * sqrt(p * (1 - p) / n + z2 / (4 * n * n)) / (1 + z2 / n);
    json_object *pair = json_object_new_array();
    mf_json_push(pair, mf_json_new_decimal(MF_MAX(centre - half, 0), 6));
    mf_json_push(pair, mf_json_new_decimal(MF_MIN(centre + half, 1), 6));
    return pair;
}

/*
 * Samples of one problem are not independent. So the trials are as many as would give the variance
 * that is seen between problems: at least one a problem, and at most one a sample.
 */
static json_object *interval(const mf_scores *scores, int64_t k, bool plus, double mean)
{
    double problems = (double)scores->count;
    double variance = 0;
    for (const mf_tally *tally = scores->items; tally < scores->items + scores->count; tally++) {
        double score = mf_pass_at_k(tally->samples, plus ? tally->plus_passed : tally->passed, k);
        variance += (score - mean) * (score - mean) / problems;
    }
    double trials = variance > 1e-12 ? problems * mean * (1 - mean) / variance : problems;
    return wilson(mean, MF_MIN(trials, (double)scores->samples));
}

static void set_intervals(json_object *out, const mf_scores *scores, const mf_ks *ks, bool plus)
{
    for (size_t i = 0; i < ks->count; i++) {
        double mean = mf_scores_pass_at(scores, ks->values[i], plus);
        if (mean >= 0)
            mf_json_set(out, mf_score_name(ks->values[i], plus).text,
                        interval(scores, ks->values[i], plus, mean));
    }
}

static json_object *eval_scores(const mf_report *report, const mf_report_run *run)
{
    mf_ks ks = choose_ks(report, run);
    json_object *out = mf_scores_to_json(&run->scores, &ks);
    json_object *intervals = mf_json_set(out, "intervals", json_object_new_object());
    set_intervals(intervals, &run->scores, &ks, false);
    if (run->scores.has_plus)
        set_intervals(intervals, &run->scores, &ks, true);
    return out;
}

static json_object *batch_scores(const mf_counts *counts)
{
    json_object *out = json_object_new_object();
    int64_t judged = counts->rows - mf_counts_faults(counts);
    double rate = (double)counts->verdicts[MAYFLY_OK] / (double)MF_MAX(judged, 1);
    if (judged > 0)
        mf_json_set(out, "pass_rate", mf_json_new_decimal(rate, 12));
    mf_json_set_int(out, "samples", judged);
    mf_json_set_int(out, "passed", counts->verdicts[MAYFLY_OK]);
    mf_json_set_int(out, "unjudged", mf_counts_faults(counts));
    json_object *intervals = mf_json_set(out, "intervals", json_object_new_object());
    if (judged > 0)
        mf_json_set(intervals, "pass_rate", wilson(rate, (double)judged));
    return out;
}

static void set_sources(json_object *out, const mf_report_run *run)
{
    mf_auto_strv mf_strv files = {0};
    mf_auto_strv mf_strv images = {0};
    for (const mf_report_part *part = run->parts; part < run->parts + run->part_count; part++) {
        mf_strv_add(&files, part->path);
        mf_json_each(mf_json_get(part->run_file, "images"), image) {
            if (image && !mf_strv_has(&images, json_object_get_string(image)))
                mf_strv_add(&images, json_object_get_string(image));
        }
    }
    mf_json_set(out, "files", mf_json_new_strings(&files));
    mf_json_set(out, "images", mf_json_new_strings(&images));
    mf_json_set_string(out, "isolation",
                       mf_json_string(mf_json_get(run->run_file, "settings"), "isolation"));
    mf_json_set_string(out, "format",
                       mf_json_string(mf_json_get(run->run_file, "about"), "format"));
}

json_object *mf_report_summary(const mf_report *report, const mf_report_run *run)
{
    json_object *out = run->is_eval ? eval_scores(report, run) : batch_scores(&run->counts);
    mf_json_set(out, "failures", mf_commonest(run->failures, INT_MAX));
    mf_json_set_string(out, "name", run->name.data);
    mf_json_set_bool(out, "complete", !run->incomplete);
    mf_json_set(out, "notes", mf_json_new_strings(&run->notes));
    set_sources(out, run);
    return out;
}
