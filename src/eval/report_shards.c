/* Which files make up which run, and whether they make up all of it. */
#include "eval/report.h"

#include "base/text.h"
#include "batch/runfile.h"

#include <inttypes.h>
#include <string.h>

#define SHARDS_NAMED 20

typedef struct {
    int64_t rows, last;
} span;

static int widen(void *context, json_object *row, const mf_record *record, mf_error *err)
{
    (void)record;
    span *seen = context;
    int64_t index = mf_json_int(row, MF_ROW_INDEX, -1);
    seen->rows++;
    seen->last = MF_MAX(seen->last, index);
    return index < 0 ? mf_invalid(err, "not one of mayfly's rows") : 0;
}

/* A shard that went to standard output has no run file, but its rows' indexes have gaps. */
static bool looks_like_shard(const char *path, const mf_cancel *cancel)
{
    span seen = {0, -1};
    return mf_records_each(path, widen, &seen, cancel, NULL) == 0 && seen.last >= seen.rows;
}

static mf_report_run *find_run(mf_report *report, json_object *run_file)
{
    for (size_t i = 0; i < report->run_count; i++) {
        mf_report_run *run = &report->runs[i];
        if (run->sharded &&
            (!run_file || !run->run_file ||
             (mf_runfile_shard(run_file).count == mf_runfile_shard(run->run_file).count &&
              mf_runfile_compare(run->run_file, run_file, NULL) == 0)))
            return run;
    }
    return NULL;
}

static int add_file(mf_report *report, const char *path, bool regular, const mf_cancel *cancel,
                    mf_error *err)
{
    mf_auto_json json_object *run_file = NULL;
    if (regular && mf_runfile_read(&run_file, path, err) < 0)
        return -1;
    bool sharded =
        run_file ? mf_runfile_shard(run_file).count > 1 : regular && looks_like_shard(path, cancel);
    mf_report_run *run = sharded ? find_run(report, run_file) : NULL;
    if (!run)
        run = MF_PUSH(report->runs, report->run_count);
    mf_report_part *part = run ? MF_PUSH(run->parts, run->part_count) : NULL;
    if (!part)
        return mf_no_memory(err);
    run->sharded = sharded;
    if (!run->run_file)
        run->run_file = run_file;
    *part = (mf_report_part){.path = path, .run_file = mf_steal(&run_file)};
    return 0;
}

/* What the parts' paths have in common, with a star for the rest. */
static void name_run(mf_report_run *run)
{
    const char *first = run->parts[0].path;
    size_t len = strlen(first);
    size_t head = len;
    size_t tail = len;
    for (size_t i = 1; i < run->part_count; i++) {
        const char *other = run->parts[i].path;
        size_t other_len = strlen(other);
        while (strncmp(first, other, head) != 0)
            head--;
        tail = MF_MIN(tail, MF_MIN(len, other_len) - head);
        while (!mf_ends_with(other, first + len - tail))
            tail--;
    }
    run->name = MF_BUF(2 * len + 1);
    mf_buf_add(&run->name, first, head);
    if (run->part_count > 1)
        mf_buf_printf(&run->name, "*%s", first + len - tail);
}

int mf_report_group(mf_report *report, const mf_strv *paths, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_json json_object *seen = json_object_new_object();
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        /* A glob such as results* catches these too. */
        if (mf_ends_with(path, MF_RUN_SUFFIX))
            continue;
        struct stat status;
        bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
        mf_auto_free char *real = regular ? realpath(path, NULL) : NULL;
        if (mf_json_bool(seen, real ? real : path))
            return mf_invalid(err, "%s is given twice", path);
        mf_json_set_bool(seen, real ? real : path, true);
        if (add_file(report, path, regular, cancel, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < report->run_count; i++)
        name_run(&report->runs[i]);
    if (report->run_count == 0)
        return mf_invalid(err, "give the results themselves, not their " MF_RUN_SUFFIX " file");
    return 0;
}

static int check_part(mf_report_run *run, const mf_report_part *part, mf_error *err)
{
    if (!part->run_file) {
        if (run->sharded)
            mf_strv_addf(&run->notes,
                         "%s has no " MF_RUN_SUFFIX " file, so nothing shows that it belongs to "
                         "this run, or that it is whole",
                         part->path);
        return 0;
    }
    int64_t expected = mf_runfile_rows(part->run_file);
    if (expected >= 0 && part->rows > expected)
        return mf_invalid(err, "%s has %" PRId64 " rows, but its run has only %" PRId64, part->path,
                          part->rows, expected);
    run->incomplete |= part->rows != expected;
    if (expected < 0)
        mf_strv_addf(&run->notes, "%s is unfinished: its input was not read to the end",
                     part->path);
    else if (part->rows < expected)
        mf_strv_addf(&run->notes, "%s is unfinished: it has %" PRId64 " of %" PRId64 " rows",
                     part->path, part->rows, expected);
    return 0;
}

/* Shards that were run in different ways show up as two runs, each with some missing. */
static void note_near_miss(mf_report_run *run, const mf_report *report)
{
    for (const mf_report_run *other = report->runs; other < run; other++) {
        mf_error why = {0};
        if (!other->sharded || !other->incomplete || !other->run_file)
            continue;
        if (mf_runfile_compare(other->run_file, run->run_file, &why) == 0)
            mf_error_set(&why, MAYFLY_EINVALID, "the number of shards differs");
        mf_strv_addf(&run->notes, "%s is not part of the same run as %s: %s", run->name.data,
                     other->name.data, why.message);
        return;
    }
}

static int check_shards(mf_report_run *run, const mf_report *report, mf_error *err)
{
    int64_t count = mf_runfile_shard(run->run_file).count;
    mf_auto_free const char **holders = (const char **)calloc((size_t)count, sizeof *holders);
    if (!holders)
        return mf_no_memory(err);
    for (const mf_report_part *part = run->parts; part < run->parts + run->part_count; part++) {
        int64_t index = mf_runfile_shard(part->run_file).index;
        if (part->run_file && holders[index])
            return mf_invalid(err, "shard %" PRId64 "/%" PRId64 " is given twice: as %s and as %s",
                              index, count, holders[index], part->path);
        if (part->run_file)
            holders[index] = part->path;
    }
    for (size_t i = 0; i < run->index_count; i++)
        holders[run->indexes[i] % count] = "";
    mf_auto_buf mf_buf list = MF_BUF(1024);
    int64_t missing = 0;
    for (int64_t index = 0; index < count; index++)
        if (!holders[index] && missing++ < SHARDS_NAMED)
            mf_buf_printf(&list, "%s%" PRId64 "/%" PRId64, list.len ? ", " : "", index, count);
    if (missing == 0)
        return 0;
    if (missing > SHARDS_NAMED)
        mf_buf_printf(&list, " and %" PRId64 " more", missing - SHARDS_NAMED);
    run->incomplete = true;
    mf_strv_addf(&run->notes, missing > 1 ? "shards %s are missing" : "shard %s is missing",
                 mf_buf_text(&list));
    note_near_miss(run, report);
    return 0;
}

static int ascending(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static int check_indexes(mf_report_run *run, mf_error *err)
{
    if (run->index_count == 0)
        return 0;
    qsort(run->indexes, run->index_count, sizeof *run->indexes, ascending);
    for (size_t i = 1; i < run->index_count; i++)
        if (run->indexes[i] == run->indexes[i - 1])
            return mf_invalid(err,
                              "%s: the row with " MF_ROW_INDEX " %" PRId64 " is given twice; "
                              "give each shard once, and each run in files of its own",
                              run->name.data, run->indexes[i]);
    int64_t records = mf_json_int(mf_json_get(run->run_file, "input"), "records", 0);
    int64_t last = MF_MAX(run->indexes[run->index_count - 1], records - 1);
    int64_t missing = last - ((int64_t)run->index_count - 1);
    if (missing > 0 && !run->incomplete)
        mf_strv_addf(&run->notes, "rows are missing (%" PRId64 " or more); is a shard left out?",
                     missing);
    run->incomplete |= missing > 0;
    return 0;
}

int mf_report_check(mf_report_run *run, const mf_report *report, mf_error *err)
{
    for (size_t i = 0; i < run->part_count; i++)
        if (check_part(run, &run->parts[i], err) < 0)
            return -1;
    if (run->run_file && check_shards(run, report, err) < 0)
        return -1;
    return check_indexes(run, err);
}
