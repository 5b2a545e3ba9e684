#include "base/text.h"
#include "support/shell.h"

#define HERE SOURCE_DIR "/tests/recycle/"

/* The rows of a batch, as a list. */
static json_object *rows_of(const char *jobs, const char *options)
{
    outcome run = shf("set -o pipefail; %s | mayfly batch %s - | paste -sd, | sed 's/.*/[&]/'",
                      jobs, options);
    assert_exit(run, 0);
    return parsed(run.out);
}

/* Runs each piece of code, in turn, on one worker. */
static json_object *in_turn(const char *options, const char *const *codes)
{
    mf_auto_buf mf_buf jobs = MF_BUF(1 << 20);
    for (; *codes; codes++) {
        mf_auto_json json_object *job = json_object_new_object();
        mf_json_set_string(job, "code", *codes);
        mf_buf_printf(&jobs, "%s\n", mf_json_text(job, NULL));
    }
    put("jobs", jobs.data);
    mf_buf_cut(&jobs, 0);
    mf_buf_printf(&jobs, "-j 1 %s", options);
    return rows_of("cat jobs", jobs.data);
}
#define IN_TURN(options, ...) in_turn(options, (const char *const[]){__VA_ARGS__, NULL})
#define ROW(index) json_object_array_get_idx(rows, index)

/* Only a forked job has the server's path in the environment that it started with. */
#define FORKED "assert 'MAYFLY_PRELOAD' in open('/proc/self/environ').read()\n"
#define CONTAINER "print(open('/proc/1/stat').read().split()[21])\n"
#define SERVER                                                                         \
    "import os\nserver, = {int(p) for p in os.listdir('/proc') if p.isdigit()} - {1, " \
    "os.getpid()}\n"

Test(recycle, jobs_share_a_container_and_are_forked)
{
    const char *code = FORKED CONTAINER
        "import random, sys; print(random.random(), file=sys.stderr); open('x', 'x')";
    json_object *rows = IN_TURN("", code, code);
    assert_member(ROW(1), "status", "ok");
    assert_member(ROW(1), "stdout", member_text(ROW(0), "stdout"));
    cr_assert_str_neq(member_text(ROW(1), "stderr"), member_text(ROW(0), "stderr"));

    rows = IN_TURN("--isolation fresh", CONTAINER, CONTAINER);
    cr_assert_str_neq(member_text(ROW(1), "stdout"), member_text(ROW(0), "stdout"));
}

Test(recycle, no_kind_of_state_carries_over)
{
    json_object *rows = rows_of("python3 " HERE "state.py", "-j 1");
    cr_assert(mf_json_length(rows) > 50);
    mf_json_each(rows, row)
        assert_member(row, "status",
                      mf_starts_with(member_text(row, "id"), "both") ? "failed" : "ok");
}

Test(recycle, a_stopped_or_killed_interpreter_harms_no_job)
{
    /* A job that comes while the server is dying is executed, and the next is forked again. */
    json_object *rows = IN_TURN(
        "", SERVER "os.kill(server, 19)", FORKED, SERVER "os.kill(server, 9)", "pass", FORKED,
        SERVER "os.kill(server, 2)", "pass", "pass", "import os; os.kill(-1, 9)", "pass", FORKED);
    mf_json_each(rows, row)
        assert_member(row, "status", "ok");
}

Test(recycle, the_interpreter_cannot_be_read_or_written)
{
    json_object *rows = IN_TURN("", SERVER "open('/proc/self/mem', 'r+b')\n"
                                           "for name in 'mem', 'fd/3', 'oom_score_adj':\n"
                                           "    try: open(f'/proc/{server}/{name}', 'r+b')\n"
                                           "    except PermissionError: print('refused')");
    assert_member(ROW(0), "stdout", "refused\nrefused\nrefused\n");
}

Test(recycle, an_earlier_jobs_source_is_not_in_memory)
{
    /* The halves are never joined, so the search does not find itself. */
#define SEARCH                                                                \
    FORKED CONTAINER                                                          \
        "import re\nmemory = open('/proc/self/mem', 'rb', 0)\n"               \
        "for line in open('/proc/self/maps').readlines():\n"                  \
        "    start, end = (int(x, 16) for x in line.split()[0].split('-'))\n" \
        "    if ' rw' in line:\n"                                             \
        "        memory.seek(start)\n"                                        \
        "        assert not re.search(b'EARLIER[_]SOURCE', memory.read(end - start))\n"
    json_object *rows = IN_TURN("", "x = 'EARLIER_SOURCE'\n" SEARCH, SEARCH);
    assert_has(member_text(ROW(0), "stderr"), "assert not re.search");
    assert_member(ROW(1), "status", "ok");
    assert_member(ROW(1), "stdout", member_text(ROW(0), "stdout"));
}

Test(recycle, an_earlier_jobs_kill_peak_or_limit_is_not_counted)
{
    json_object *rows =
        IN_TURN("-m 256m --disk 8m --pids 4", "bytearray(1 << 30)", "pass", "bytearray(200 << 20)",
                "pass", "open('x', 'wb').write(bytes(9 << 20))", "pass",
                "import os, time\nwhile os.fork(): pass\ntime.sleep(9)", "pass");
    assert_member(ROW(0), "status", "memory_limit");
    cr_assert(mf_json_int(ROW(2), "peak_memory_bytes", 0) > 200 << 20);
    assert_member(ROW(4), "limits_hit", "[\"disk\"]");
    assert_member(ROW(6), "limits_hit", "[\"pids\"]");
    for (size_t i = 1; i < 8; i += 2) {
        assert_member(ROW(i), "status", "ok");
        assert_member(ROW(i), "limits_hit", "[]");
        cr_assert(mf_json_int(ROW(i), "peak_memory_bytes", INT64_MAX) < 32 << 20);
    }
}

Test(recycle, a_container_that_held_a_secret_is_not_used_again)
{
    put("key", "hunter2");
    json_object *rows = IN_TURN("--secret KEY=key", CONTAINER, CONTAINER);
    cr_assert_str_neq(member_text(ROW(1), "stdout"), member_text(ROW(0), "stdout"));
}

Test(recycle, every_job_gets_the_result_that_a_fresh_container_gives)
{
    static const char *const fields[] = {"status", "exit_code", "signal",     "stdout",
                                         "stderr", "files",     "limits_hit", "error"};
    json_object *fresh = rows_of("python3 " HERE "corpus.py", "-j 2 --isolation fresh");
    json_object *rows = rows_of("python3 " HERE "corpus.py", "-j 1");
    cr_assert(mf_json_length(fresh) > 40 && mf_json_length(fresh) == mf_json_length(rows));
    mf_json_each(fresh, expected) {
        for (size_t i = 0; i < MF_COUNT(fields); i++) {
            const char *got = member_text(ROW(expected_index), fields[i]);
            const char *wanted = member_text(expected, fields[i]);
            cr_expect(strcmp(got, wanted) == 0, "job %zu, %s:\n%.1500s\nnot\n%.1500s",
                      expected_index, fields[i], got, wanted);
        }
    }
}

Test(recycle, waiting_for_a_cpu_is_not_counted)
{
    /* Six jobs that each need under half of their limit, on one CPU: each waits for most of its
     * time. */
    put("job",
        "{\"code\": \"import os, time\\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\\n"
        "while time.process_time() < 0.5: pass\"}\n");
    json_object *rows = rows_of("for _ in $(seq 6); do cat job; done", "-j 6 -t 1.2");
    double longest = 0;
    mf_json_each(rows, row) {
        assert_member(row, "status", "ok");
        longest = MF_MAX(longest, json_object_get_double(mf_json_get(row, "wall_ms")));
    }
    cr_assert(longest > 1200, "the jobs did not compete");
}
