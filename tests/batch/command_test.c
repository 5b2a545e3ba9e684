/* mayfly batch on a real engine. */
#include "cli/bar.h"
#include "support/shell.h"

/* `jobs N [SECONDS]` writes jobs that print their id; `rows N` waits until `out` has that many. */
#define TOOLS                                                                                     \
    "jobs() { seq 0 $(($1 - 1)) | sed \"s/.*/{\\\"id\\\":&,\\\"code\\\":\\\"import time; \"\\\n"  \
    "\"time.sleep(${2:-0}); print(&)\\\"}/\" > jobs; }\n"                                         \
    "rows() { until [ \"$(cat out 2>/dev/null | wc -l)\" -ge $1 ]; do\n"                          \
    "  kill -0 $! || exit 99; sleep 0.02; done; }\n"                                              \
    "relay() { python3 " SOURCE_DIR "/tests/support/relay.py r.sock >/dev/null 2>&1 & relay=$!\n" \
    "  trap 'kill $relay' EXIT; until [ -S r.sock ]; do sleep 0.02; done; }\n"

static void assert_whole(int rows)
{
    assert_exit(
        shf("diff <(jq -j .stdout out) <(seq 0 %d) && test $(wc -l < out) = %d", rows - 1, rows),
        0);
}

static const char *column(const char *filter)
{
    return shf("jq -r '%s' out | paste -sd' ' | tr -d '\\n'", filter).out;
}

Test(batch, bad_lines_are_invalid_and_the_rest_run)
{
    put("jobs",
        "{\"id\": \"a\", \"code\": \"print(input())\", \"stdin\": \"hi\", \"metadata\": [1]}\n"
        "\n"
        "{\"id\": \"b\", \"code\": \n"
        "{\"id\": \"c\", \"code\": \"1\", \"timeout\": 1}\n"
        "{\"id\": \"d\", \"code\": \"1\", \"language\": \"cobol\"}\n"
        "{\"id\": \"e\", \"code\": \"1\", \"allow_hosts\": [\"example.invalid\"]}\n"
        "{\"id\": \"f\", \"argv\": [\"python3\", \"-c\", \"exit(3)\"]}");
    outcome run = sh("mayfly batch jobs > out");
    assert_exit(run, 125);
    assert_has(run.err, "1 passed, 1 failed, 4 invalid");
    assert_has(run.err, "line 3: not valid JSON");
    assert_lacks(run.err, "\r");
    cr_assert_str_eq(column(".status"), "ok invalid invalid invalid invalid failed");
    cr_assert_str_eq(column(".id"), "a null c d e f");
    cr_assert_str_eq(column(".line // empty"), "3 4 5 6");
    json_object *first = sh_json("head -1 out");
    assert_member(first, "stdout", "hi\n");
    assert_member(first, "metadata", "[1]");
}

Test(batch, options_are_defaults_and_files_reach_every_job)
{
    put("data/a.txt", "shared");
    put("jobs",
        "{\"code\": \"import os; print(open('data/a.txt').read(), os.environ['M'], end='')\"}\n"
        "{\"code\": \"import os; print(os.listdir('data')[0], os.environ['M'], end='')\","
        " \"env\": {\"M\": \"own\"}}\n");
    put("data/.env", "left out");
    assert_exit(sh("mayfly batch jobs -o out -f data -e M=default -j 1 2> said"), 0);
    cr_assert_str_eq(sh("grep -c 'left out' said; rm data/.env").out, "1\n");
    cr_assert_str_eq(column(".stdout"), "shared default a.txt own");
    assert_lacks(sh("cat out.run.json").out, "default");
    cr_assert_str_eq(sh("jq -r '.images[]' out.run.json").out, sh("jq -r .image out | uniq").out);

    assert_has(sh("mayfly batch jobs -o out -f data -e M=other --resume").err,
               "environment changed");
    assert_has(sh("mayfly batch jobs -o out -f data -e M=default --resume").err, "2 kept");
    put("data/a.txt", "edited");
    assert_has(sh("mayfly batch jobs -o out -f data -e M=default --resume").err, "files changed");
}

Test(batch, results_inside_a_copied_directory_do_not_prevent_resuming)
{
    assert_exit(
        sh(TOOLS "jobs 2; mayfly batch jobs -o out -f . && mayfly batch jobs -o out -f . --resume"),
        0);
    assert_whole(2);
}

Test(batch, tests_lists_and_fail_under)
{
    const char *tests = "\"tests\": [{\"stdin\": \"2\", \"expected\": \"4\"},"
                        " {\"stdin\": \"3\", \"expected\": \"6\"}]";
    assert_exit(
        shf("for op in '*' '**'; do echo '{\"code\": \"print(int(input())'\"$op\"'2)\", %s}';"
            " done > jobs",
            tests),
        0);
    json_object *counts = sh_json("mayfly batch jobs -o out -j 1 --fail-under 0.5 --json");
    assert_member(counts, "wrong_answer", "1");
    cr_assert_str_eq(column(".failed_test"), "null 2");
    cr_assert_str_eq(column(".passed"), "true false");
    outcome strict = sh("mayfly batch jobs -o out --resume --fail-under 51%");
    assert_exit(strict, 1);
    assert_has(strict.err, "50% passed, which is below --fail-under 51%");
}

Test(batch, long_streams_and_files_come_back_exactly)
{
    put("make.py", "import random, sys\n"
                   "random.seed(1)\n"
                   "data = random.randbytes(200000) + 'a\\u20ac\\x9b\\U0001f600'.encode() * 30000\n"
                   "sys.stdout.buffer.write(data)\n"
                   "sys.stderr.buffer.write(data[200000:])\n"
                   "open('f', 'wb').write(data)\n");
    assert_exit(sh("jq -Rsc '{code: ., collect: [\"f\"]}' make.py | mayfly batch - > out"), 0);
    assert_exit(sh("diff <(jq .stdout,.stderr,.stdout_base64 out) <(mayfly run --json make.py | jq "
                   ".stdout,.stderr,.stdout_base64)"),
                0);
    assert_exit(sh("jq -e '.files.f.base64 == .stdout_base64 and .files.f.size == 500000' out"), 0);
    /* A terminal would obey U+009B. */
    assert_lacks(sh("cat out").out, "\xc2\x9b");
}

Test(batch, bad_options_stop_it_before_anything_is_written)
{
    static const char *const cases[][2] = {
        {"jobs -o out --shard 4/4", "K from 0 to N-1"},
        {"jobs -o out --shard 1", "K/N"},
        {"jobs -o out --fail-under 80", "0.8 or 80%"},
        {"jobs -o out --fail-under nan", "0.8 or 80%"},
        {"jobs -o out --resume --force", "give one"},
        {"jobs -o out -l cobol", "cobol"},
        {"jobs -o out.gz", "plain JSON Lines"},
        {"jobs -o jobs --force", "is an input"},
        {"jobs >> jobs", "is an input"},
        {"jobs --resume", "name one with -o"},
        {"absent -o out", "cannot read absent"},
        {"cut.gz -o out", "cut short"},
    };
    assert_exit(sh(TOOLS "jobs 3; gzip < jobs | head -c -9 > cut.gz"), 0);
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        outcome run = shf("mayfly batch %s", cases[i][0]);
        assert_exit(run, 125);
        assert_has(run.err, cases[i][1]);
    }
    assert_exit(sh("! ls out* && test $(wc -l < jobs) = 3"), 0);
}

Test(batch, answers_each_line_of_a_live_pipe)
{
    outcome run = sh("coproc mayfly batch -; pid=$!\n"
                     "for n in 1 2; do echo \"{\\\"code\\\": \\\"print($n)\\\"}\" >&${COPROC[1]}\n"
                     "  read -r row <&${COPROC[0]}; jq -j .stdout <<< \"$row\"; done\n"
                     "kill -TERM $pid; wait $pid");
    assert_exit(run, 143);
    cr_assert_str_eq(run.out, "1\n2\n");
}

Test(batch, resumes_after_signals_and_locks_its_results)
{
    outcome run =
        sh(TOOLS "jobs 60 0.05; set -m\n"
                 "mayfly batch jobs -o out -j 2 --resume & rows 3; kill -STOP $!\n"
                 "mayfly batch jobs -o out --force; echo second $?\n"
                 "kill -INT $!; kill -CONT $!; wait -f $!; echo first $?\n"
                 "more=$(($(wc -l < out) + 3))\n"
                 "mayfly batch jobs -o out -j 2 --resume & rows $more; kill -KILL $!; wait $!\n"
                 "mayfly batch jobs -o out -j 4 --resume");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "second 125\nfirst 130\n");
    assert_has(run.err, "another run is writing out");
    assert_has(run.err, "add --resume to finish it");
    assert_whole(60);
}

Test(batch, an_engine_that_goes_stops_the_run_resumably)
{
    outcome run = sh(
        TOOLS "jobs 60 0.05; relay\n"
              "mayfly batch jobs -o out -j 2 -H unix://$PWD/r.sock & rows 3; kill $relay; wait $!");
    assert_exit(run, 125);
    assert_has(run.err, "the engine has gone");
    assert_lacks(column(".status"), "error");
    assert_exit(sh("mayfly batch jobs -o out -j 4 --resume"), 0);
    assert_whole(60);
}

Test(batch, so_does_one_that_answers_but_runs_nothing)
{
    outcome run = sh(TOOLS "jobs 40; mayfly run -c pass; relay; touch refuse\n"
                           "mayfly batch jobs -o out -j 1 -H unix://$PWD/r.sock");
    assert_exit(run, 125);
    assert_has(run.err, "no job can run");
    assert_has(run.err, "no space left on device");
    cr_assert_str_eq(column(".status"), "sandbox_error sandbox_error");
    assert_exit(sh("mayfly batch jobs -o out --resume"), 0);
    assert_whole(40);
}

Test(batch, a_reader_that_stalls_or_leaves_does_not_hang_it)
{
    put("jobs", "{\"code\": \"print('x' * 1000000)\"}\n");
    outcome gone = sh("mayfly batch jobs | head -c 1; exit ${PIPESTATUS[0]}");
    assert_exit(gone, 125);
    assert_has(gone.err, "Broken pipe");
    assert_exit(sh("mkfifo p; mayfly batch jobs > p & exec < p; head -c 1; kill $!; wait $!"), 143);
}

Test(batch, hard_jobs_get_the_same_verdicts_with_one_worker_or_many)
{
    put("some",
        "{\"code\": \"while True: pass\", \"limits\": {\"timeout\": 0.3}}\n"
        "{\"code\": \"import time; time.sleep(60)\", \"limits\": {\"timeout\": 0.3}}\n"
        "{\"code\": \"import time\\nwhile time.process_time() < 0.25: pass\"}\n"
        "{\"code\": \"x = b'x' * 2**30\"}\n"
        "{\"code\": \"while True: print('x' * 999)\", \"limits\": {\"max_output\": \"64k\"}}\n"
        "{\"code\": \"import os; os.kill(os.getpid(), 11)\"}\n"
        "{\"code\": \"import os; os.kill(1, 9)\"}\n"
        "{\"code\": \"1 / 0\"}\n");
    const char *expected = "timeout timeout ok memory_limit output_limit signaled ok failed";
    assert_exit(sh("mayfly batch some -j 1 -t 1 -m 64m > out"), 0);
    cr_assert_str_eq(column(".status"), expected);
    assert_exit(sh("cat some some | mayfly batch - -j 16 -t 1 -m 64m > both"), 0);
    assert_exit(sh("diff <(jq .status out out) <(jq .status both)"), 0);
}

Test(batch, jobs_that_would_not_fit_in_memory_together_take_turns)
{
    put("jobs",
        "{\"code\": \"import time; print(time.time()); time.sleep(0.5); print(time.time())\"}\n");
    assert_exit(sh("m=$(awk '/MemTotal/ { print int($2 * 0.6) }' /proc/meminfo)\n"
                   "cat jobs jobs jobs | mayfly batch - -m ${m}k > out &&\n"
                   "jq -r '.stdout | gsub(\"\\n\"; \" \")' out | sort -n | xargs -n1 | sort -nc"),
                0);
}

Test(batch, a_terminal_gets_a_progress_bar)
{
    outcome run = sh(TOOLS "jobs 4 0.4; script -qec 'mayfly batch jobs -o out -j 1' /dev/null");
    assert_exit(run, 0);
    assert_has(run.out, "\r[#####.....] 2/4  ");
    assert_has(run.out, "s left  2 passed");
    assert_has(run.out, "\r\033[Kmayfly: 4 passed");
}

Test(batch, the_bar_counts_only_new_rows_in_its_rate)
{
    mf_run_state state = {.counts = {600, {[MAYFLY_OK] = 590, [MAYFLY_TIMEOUT] = 10}},
                          .total = 2000,
                          .resumed = 500,
                          .elapsed_ms = 5000};
    mf_auto_buf mf_buf text = MF_BUF(200);
    cli_bar_text(&text, &state, 79);
    cr_assert_str_eq(text.data, "[###.......] 600/2000  20/s  1m11s left  590 passed, 10 timeout");
    mf_buf_cut(&text, 0);
    state.total = -1;
    cli_bar_text(&text, &state, 20);
    cr_assert_str_eq(text.data, "600 done  20/s  590 ");
}
