/* mayfly report: results files as text, JSON or a page. */
#include "eval/report.h"
#include "base/io.h"
#include "base/text.h"
#include "batch/records.h"
#include "cli/many.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

static void add_escaped(mf_buf *out, const char *text)
{
    mf_text_escape(out, text, strlen(text));
}

static void add_heading(mf_buf *out, json_object *summary)
{
    add_escaped(out, mf_json_string(summary, "name"));
    mf_buf_puts(out, mf_json_bool(summary, "complete") ? "\n  " : " (INCOMPLETE)\n  ");
    int64_t problems = mf_json_int(summary, "problems", -1);
    mf_buf_printf(out, "%" PRId64 " of %" PRId64 " %s passed", mf_json_int(summary, "passed", 0),
                  mf_json_int(summary, "samples", 0), problems < 0 ? "jobs" : "samples");
    if (problems >= 0)
        mf_buf_printf(out, ", on %" PRId64 " problem%s", problems, problems == 1 ? "" : "s");
    int64_t unjudged = mf_json_int(summary, "unjudged", 0);
    if (unjudged > 0)
        mf_buf_printf(out, "; %" PRId64 " more not judged", unjudged);
    mf_buf_puts(out, "\n");
}

static void add_scores(mf_buf *out, json_object *summary)
{
    mf_buf_puts(out, mf_json_first(mf_json_get(summary, "intervals")) ? "\n" : "");
    mf_json_members(mf_json_get(summary, "intervals"), score) {
        mf_buf_printf(out, "  %-16s %7.2f%%   95%% interval %.1f%% to %.1f%%\n", score.key,
                      100 * json_object_get_double(mf_json_get(summary, score.key)),
                      100 * json_object_get_double(json_object_array_get_idx(score.val, 0)),
                      100 * json_object_get_double(json_object_array_get_idx(score.val, 1)));
    }
}

static void add_counts(mf_buf *out, const char *title, json_object *counts)
{
    if (mf_json_first(counts))
        mf_buf_printf(out, "\n  %s\n", title);
    mf_json_members(counts, count) {
        mf_buf_printf(out, "  %8" PRId64 "  ", json_object_get_int64(count.val));
        add_escaped(out, count.key);
        mf_buf_puts(out, "\n");
    }
}

static void add_setting(mf_buf *out, json_object *summary)
{
    if (!mf_json_string(summary, "isolation"))
        return;
    mf_buf_puts(out, "\n  isolation ");
    add_escaped(out, mf_json_string(summary, "isolation"));
    mf_json_each(mf_json_get(summary, "images"), image) {
        mf_buf_puts(out, ", image ");
        mf_text_escape(out, json_object_get_string(image),
                       MF_MIN((size_t)json_object_get_string_len(image), strlen("sha256:") + 12));
    }
    mf_buf_puts(out, "\n");
}

static int print_text(json_object *summaries)
{
    mf_auto_buf mf_buf text = MF_BUF(MF_GIB);
    mf_json_each(summaries, summary) {
        mf_buf_puts(&text, text.len ? "\n" : "");
        add_heading(&text, summary);
        add_scores(&text, summary);
        add_counts(&text, "failures by kind", mf_json_get(summary, "failures"));
        add_counts(&text, "modules not found", mf_json_get(summary, "missing_modules"));
        add_setting(&text, summary);
    }
    mf_error err = {0};
    if (mf_write_all(STDOUT_FILENO, text.data, text.len) == 0)
        return 0;
    mf_error_set_errno(&err, MAYFLY_ESYSTEM, "cannot write to standard output");
    return cli_fail(&err);
}

static int print(const mf_report *report, bool json)
{
    mf_auto_json json_object *all = json_object_new_object();
    json_object *summaries = mf_json_set(all, "runs", json_object_new_array());
    for (size_t i = 0; i < report->run_count; i++)
        if (!mf_json_push(summaries, mf_report_summary(report, &report->runs[i])))
            return cli_failf("out of memory");
    if (!json)
        return print_text(summaries);
    return cli_print_json(report->run_count == 1 ? json_object_array_get_idx(summaries, 0) : all);
}

/* `--html *.jsonl` must not cost anyone their results, but a report can always be made again. */
static int check_replaceable(const char *path, mf_error *err)
{
    static const char ours[] = "<!doctype html>\n<html lang=\"en\" data-mayfly";
    char start[sizeof ours] = "";
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return 0;
    mf_auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, start, sizeof start - 1) > 0 && strcmp(start, ours) == 0)
        return 0;
    return mf_invalid(err, "%s exists and is not a report; --force replaces it", path);
}

static int write_page(const mf_report *report, const cli_args *args, mf_error *err)
{
    struct stat status;
    for (size_t i = 0; i < args->operands.count; i++)
        if (stat(args->operands.items[i], &status) == 0 && mf_is_file(args->html, &status))
            return mf_invalid(err, "%s is an input; write the page elsewhere", args->html);
    mf_auto_buf mf_buf page = MF_BUF(SIZE_MAX / 4);
    if ((!args->force && check_replaceable(args->html, err) < 0) ||
        mf_report_page(&page, report, err) < 0)
        return -1;
    mf_auto_close int fd =
        open(args->html, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0 || mf_write_all(fd, page.data, page.len) < 0)
        return mf_fail_errno(err, "cannot write %s", args->html);
    return 0;
}

int cli_report(cli_args *args)
{
    if (args->operands.count == 0)
        return cli_failf("report takes one or more results files");
    mf_ks ks;
    double least = 0;
    mf_auto_report mf_report report = {.ks = args->k ? &ks : NULL, .for_page = args->html != NULL};
    mf_error err = {0};
    if ((args->k && mf_ks_parse(&ks, args->k, &err) < 0) ||
        cli_parse_fail_under(&least, args->fail_under, &err) < 0 ||
        mf_report_read(&report, &args->operands, args->cancel, &err) < 0 ||
        (args->html && write_page(&report, args, &err) < 0))
        return cli_fail(&err);
    int code = print(&report, args->json);
    for (const mf_report_run *run = report.runs; run < report.runs + report.run_count; run++) {
        for (size_t i = 0; i < run->notes.count; i++)
            cli_say("%s%s%s", report.run_count > 1 ? run->name.data : "",
                    report.run_count > 1 ? ": " : "", run->notes.items[i]);
        if (run->incomplete && code == 0)
            code = CLI_EXIT_ERROR;
    }
    for (size_t i = 0; code == 0 && i < report.run_count; i++)
        code = cli_check_fail_under(&report.runs[i].counts, least);
    return code;
}
