/* mayfly report, on results as this and earlier releases wrote them. None of it needs an engine. */
#include "support/shell.h"

#include <math.h>

/*
 * `all` gets 20 problems with 6 samples each, of which problem p passes p % 7. `shard K N` writes
 * one shard of that as sK, with a run file of format 1.
 */
#define TOOLS                                                                                  \
    "jq -nc 'range(120) | (. / 6 | floor) as $p | (. % 6 < $p % 7) as $ok | {task_id: "        \
    "\"T/\\($p)\","                                                                            \
    " completion: \"return \\(.)\", passed: $ok, status: (if $ok then \"ok\" else \"failed\" " \
    "end),"                                                                                    \
    " wall_ms: (1 + .), input_index: .} + if $ok then {} else"                                 \
    " {kind: (if . % 6 == 5 then \"exception\" else \"wrong_answer\" end)} end' > all\n"       \
    "shard() { jq -c \"select(.input_index % $2 == $1)\" all > s$1\n"                          \
    "  jq -n \"{format: 1, kind: \\\"eval\\\", input: {sha256: \\\"ab\\\", records: 120},"     \
    " shard: {index: $1, count: $2}, settings: {isolation: \\\"recycle\\\", limits: {}},"      \
    " about: {problems: 20, k: [1, 5]}, images: [\\\"sha256:0123456789abcdef\\\"]}\""          \
    " > s$1.run.json; }\n"

static void make_shards(void)
{
    assert_exit(shf("%s for k in 0 1 2; do shard $k 3; done", TOOLS), 0);
}

static void assert_near(json_object *value, double expected)
{
    cr_assert(value && fabs(json_object_get_double(value) - expected) < 1e-4, "%s is not %f",
              mf_json_text(value, NULL), expected);
}

static void assert_interval(json_object *report, const char *score, double low, double high)
{
    json_object *pair = mf_json_get(mf_json_get(report, "intervals"), score);
    cr_assert_eq(mf_json_length(pair), 2);
    assert_near(json_object_array_get_idx(pair, 0), low);
    assert_near(json_object_array_get_idx(pair, 1), high);
}

static void assert_refused(const char *script, const char *why)
{
    outcome run = sh(script);
    assert_exit(run, 125);
    assert_has(run.err, why);
    cr_assert_str_eq(run.out, "");
}

static void assert_incomplete(const char *script, const char *why)
{
    outcome run = sh(script);
    assert_exit(run, 125);
    assert_has(run.err, why);
    assert_has(run.out, "INCOMPLETE");
}

Test(report, shards_merge_into_the_score_of_one_run)
{
    make_shards();
    json_object *merged = sh_json("mayfly report --json s2 s[01]*");
    json_object *whole = sh_json("mayfly report --json -k 1,5 all");
    const char *const keys[] = {"pass@1", "pass@5", "samples", "problems", "intervals", "failures"};
    for (size_t i = 0; i < MF_COUNT(keys); i++)
        assert_member(merged, keys[i], member_text(whole, keys[i]));
    assert_near(mf_json_get(merged, "pass@1"), 57.0 / 120);
    assert_member(merged, "failures", "{\"wrong_answer\":45,\"exception\":18}");
    assert_member(merged, "complete", "true");
    assert_member(merged, "name", "s*");
    outcome below = sh("mayfly report s0 s1 s2 --fail-under 0.48");
    assert_exit(below, 1);
    outcome text = sh("mayfly report s0 s1 s2 --fail-under 47.5%");
    assert_exit(text, 0);
    assert_has(text.out, "57 of 120 samples passed, on 20 problems");
    assert_has(text.out, "47.50%   95% interval");
    assert_has(text.out, "45  wrong_answer");
    assert_has(text.out, "isolation recycle, image sha256:0123456789ab\n");
}

Test(report, notices_what_is_missing)
{
    make_shards();
    assert_incomplete("mayfly report s0 s2", "shard 1/3 is missing");
    assert_incomplete("mayfly report s1", "shards 0/3, 2/3 are missing");
    assert_member(parsed(sh("mayfly report s1 --json").out), "complete", "false");
    assert_incomplete("truncate -s -9 s1; mayfly report s?", "s1 is unfinished: it has 39 of 40");
    assert_incomplete(": > s1; mayfly report s?", "s1 is unfinished: it has 0 of 40");
    make_shards();
    assert_incomplete(
        "sed -i 's/\"limits\": {}/\"limits\": {\"pids\": 1}/' s2.run.json; mayfly report s?",
        "s2 is not part of the same run as s*: the limits changed");
    assert_incomplete("sed -i "
                      "'1s/\"passed\":false,\"status\":\"failed\"/"
                      "\"passed\":null,\"status\":\"sandbox_error\"/' all\n"
                      "mayfly report all",
                      "1 not judged because the sandbox failed");
    assert_member(parsed(sh("mayfly report all --json").out), "samples", "119");
}

Test(report, notices_what_comes_twice)
{
    make_shards();
    assert_refused("mayfly report s0 s1 s2 ./s1", "./s1 is given twice");
    assert_refused("cp s1 c; mayfly report s0 s1 s2 c", "input_index 1 is given twice");
    assert_refused("cp s1.run.json c.run.json; mayfly report s0 s1 s2 c",
                   "shard 1/3 is given twice: as s1 and as c");
    assert_refused("cat s0 s1 s2 s1 | mayfly report -", "is given twice");
    assert_refused("cat c >> s1; mayfly report s?", "s1 has 80 rows, but its run has only 40");
}

Test(report, shards_without_run_files_merge_by_their_rows)
{
    make_shards();
    assert_member(sh_json("rm *.run.json; mayfly report --json s0 s1 s2"), "samples", "120");
    assert_member(sh_json("cat s? | gzip | mayfly report --json -"), "samples", "120");
    assert_incomplete("mayfly report s0 s2", "rows are missing (40 or more)");
}

Test(report, separate_runs_stay_apart)
{
    make_shards();
    json_object *runs =
        mf_json_get(sh_json("head -60 all > half; mayfly report --json s? all half"), "runs");
    cr_assert_eq(mf_json_length(runs), 3);
    assert_member(json_object_array_get_idx(runs, 2), "problems", "10");
}

/* The expected intervals are Wilson's for 81 of 263, 0 of 20 and 15 of 148. */
Test(report, intervals)
{
    const struct {
        int copies, problems, passing;
        double low, high;
    } cases[] = {{1, 263, 81, 0.2553, 0.3662},
                 {1, 20, 0, 0, 0.1611},
                 /* Samples that always agree tell no more than one does. */
                 {10, 148, 15, 0.0624, 0.1605}};
    for (size_t i = 0; i < MF_COUNT(cases); i++)
        assert_interval(parsed(shf("jq -nc 'range(%d) as $copy | range(%d) | {task_id: ., passed: "
                                   "(. < %d)}' | mayfly report - --json",
                                   cases[i].copies, cases[i].problems, cases[i].passing)
                                   .out),
                        "pass@1", cases[i].low, cases[i].high);
}

Test(report, reads_human_evals_own_results)
{
    put("r",
        "\xef\xbb\xbf{\"task_id\": \"a\", \"result\": \"passed\", \"passed\": true}\r\n"
        "{\"task_id\": \"a\", \"result\": \"timed out\", \"passed\": false}\r\n\r\n"
        "{\"task_id\": \"b\", \"result\": \"failed: \", \"passed\": false, \"kind\": \"own\"}");
    outcome run = sh("mayfly report r --json -k 1,2");
    assert_exit(run, 0);
    assert_near(mf_json_get(parsed(run.out), "pass@1"), 0.25);
    assert_member(parsed(run.out), "failures", "{\"timeout\":1,\"failed\":1}");
    assert_has(run.err, "pass@2 needs that many samples of each problem, and b has 1");
}

Test(report, reads_batch_results)
{
    put("r", "{\"status\": \"invalid\"}\n{\"status\": \"ok\"}\n{\"status\": \"memory_limit\"}\n"
             "{\"status\": \"ok\", \"passed\": false}\n{\"status\": \"ok\", \"passed\": true}\n");
    json_object *report = sh_json("mayfly report r --json");
    assert_near(mf_json_get(report, "pass_rate"), 0.5);
    assert_member(report, "unjudged", "1");
    assert_member(report, "failures", "{\"invalid\":1,\"memory_limit\":1,\"wrong_answer\":1}");
}

Test(report, refuses_what_is_not_results)
{
    assert_refused("echo '{\"task_id\": 1, \"completion\": \"\"}' > f; mayfly report f",
                   "f, line 1: this is not a result");
    assert_refused(
        "echo '{\"task_id\": 1, \"passed\": true}\n{\"passed\": true}' | mayfly report -",
        "line 2: the row has no task_id");
    assert_refused("echo '{\"status\": \"ok\"}\n{\"sta' > f; mayfly report f",
                   "line 2: not valid JSON");
    assert_refused(": > f; mayfly report f", "f holds no results");
    assert_refused("mayfly report absent", "cannot read absent");
}

Test(report, a_page_replaces_only_a_page)
{
    make_shards();
    assert_exit(sh("mayfly report all --html p && mayfly report s? --html p"), 0);
    assert_refused("mayfly report --html s0 s1 s2", "s0 exists and is not a report");
    assert_refused("mayfly report all --html ./all --force", "is an input");
    assert_exit(sh("mayfly report all --html s0 --force && grep -q doctype s0"), 0);
}

static void make_hostile_page(int rows)
{
    put("text",
        "</script><!--<script><img src=x onerror=\"document.title='run'\">{{script}}\033[2J");
    outcome run =
        shf("jq -nc --rawfile t text 'range(%d) | {task_id: \"\\($t)\\(. %% 160)\", "
            "passed: (. %% 3 == 1), status: \"failed\", kind: $t, completion: $t, result: $t, "
            "traceback: $t, exception: $t, missing_module: $t, wall_ms: (. + 1)}' > '<b>'\n"
            "mayfly report '<b>' --html page.html",
            rows);
    assert_exit(run, 0);
    assert_lacks(run.out, "\033");
}

Test(report, hostile_text_stays_data)
{
    make_hostile_page(3);
    const char *page = sh("cat page.html").out;
    assert_lacks(page, "<img");
    assert_lacks(page, "<!--");
    assert_lacks(page, "<b>");
    assert_lacks(page, "http:");
    assert_lacks(page, "https:");
    assert_exit(sh("sed -n 's|^<script id=\"data\"[^>]*>\\(.*\\)</script>$|\\1|p' page.html |\n"
                   "jq -j '.[0].rows[0][6]' | cmp - text"),
                0);
}

Test(report, a_browser_draws_16000_hostile_rows_as_text)
{
    if (!getenv("MAYFLY_TEST_ALL"))
        cr_skip_test("needs chromium; set MAYFLY_TEST_ALL=1");
    make_hostile_page(16000);
    outcome run =
        sh("unshare -rn chromium --headless --no-sandbox --user-data-dir=profile "
           "--dump-dom file://$PWD/page.html | grep -v '^<script id=\"data\"' > dom\n"
           "for part in '<title>mayfly report<' 'class=\"cell\"' '<details' '<b>&lt;/script' "
           "'(10,617 left)'; do grep -oF \"$part\" dom | wc -l; done | xargs\n"
           "sed 's/\"[^\"]*\"//g' dom | grep -c '<img'");
    cr_assert_str_eq(run.out, "1 162 50 50 1\n0\n", "%s%s", run.out, run.err);
}
