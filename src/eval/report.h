/* Reads results files back, merges the shards of each run, and sums the runs up. */
#pragma once

#include "base/clock.h"
#include "batch/counts.h"
#include "eval/score.h"

typedef struct {
    const char *path;
    json_object *run_file; /* or NULL */
    int64_t rows;
} mf_report_part;

typedef struct {
    mf_report_part *parts;
    size_t part_count;
    bool sharded;
    json_object *run_file; /* borrowed from the first part that has one, or NULL */
    mf_buf name;

    bool is_eval;
    mf_counts counts;
    mf_scores scores;
    json_object *failures; /* kind to count */
    int64_t *indexes;      /* each row's place in the input, where it says */
    size_t index_count;

    bool incomplete;
    mf_strv notes; /* sentences on what is missing or in doubt */
    mf_buf page_rows;
} mf_report_run;

/* Start with zero, then set the options. */
typedef struct {
    const mf_ks *ks; /* NULL: those that the run was given, or the default */
    bool for_page;   /* keep what mf_report_page needs */

    mf_report_run *runs;
    size_t run_count;
} mf_report;

#define mf_auto_report MF_CLEANUP(mf_report_free)
void mf_report_free(mf_report *report);

/* Borrows the paths. Rows that come twice are an error; missing ones make their run incomplete. */
int mf_report_read(mf_report *report, const mf_strv *paths, const mf_cancel *cancel, mf_error *err);
/* The object that docs/report.md describes. */
json_object *mf_report_summary(const mf_report *report, const mf_report_run *run);
/* Appends one self-contained HTML page. */
int mf_report_page(mf_buf *out, const mf_report *report, mf_error *err);

/* Between the files of this module. */
int mf_report_group(mf_report *report, const mf_strv *paths, const mf_cancel *cancel,
                    mf_error *err);
int mf_report_check(mf_report_run *run, const mf_report *report, mf_error *err);
int mf_report_keep_row(mf_report_run *run, json_object *row, const char *kind, mf_error *err);
