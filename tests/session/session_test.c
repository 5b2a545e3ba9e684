#include "support/jobs.h"

static void start(const char *options)
{
    outcome run = shf("mayfly session start --idle 3m %s | tr -d '\\n'", options);
    cr_assert_eq(run.out_len, 32, "%s", run.err);
    setenv("ID", run.out, 1);
}

static outcome call(const char *options, const char *code)
{
    put("code", code);
    return shf("mayfly run --session $ID %s -c \"$(cat code)\"", options);
}

static void stop(void)
{
    sh("mayfly session stop --all");
}

TestSuite(session, .fini = stop);

Test(session, keeps_files_and_variables_and_shows_a_last_expression)
{
    put("main.py", "mine");
    start("-f main.py -e MODE=test");
    cr_assert_str_eq(
        call("", "import os\nx = 20\ndef f(): return 1 / 0\nopen('note', 'w').write('hi');").out,
        "");
    cr_assert_str_eq(call("-e ONCE=1", "print(os.environ['MODE'], os.environ['ONCE'])\nx + 22").out,
                     "test 1\n42\n");
    cr_assert_str_eq(call("", "'ONCE' in os.environ, __name__").out, "(False, '__main__')\n");
    cr_assert_str_eq(sh("mayfly exec --session $ID -- sh -c 'ls -A; cat note main.py'").out,
                     "main.py\nnote\nhimine");
    cr_assert_str_eq(sh("for n in 1 2; do printf \"$n\\nunread\\n\" | mayfly run --session $ID -c "
                        "'input()'; done")
                         .out,
                     "'1'\n'2'\n");

    cr_assert_str_eq(call("", "('\u00e9'); # quiet").out, "");
    cr_assert_str_eq(call("", "x # loud;").out, "20\n");

    outcome failed = call("", "f()");
    assert_exit(failed, 1);
    assert_has(failed.err, "def f(): return 1 / 0");
    assert_lacks(failed.err, "kernel");
    assert_exit(call("", "exit(7)"), 7);
    cr_assert_str_eq(call("--out out", "open('new', 'w').close(); x").out, "20\n");
    cr_assert_str_eq(sh("ls -A out").out, "new\n");
}

Test(session, is_listed_until_it_is_stopped)
{
    start("-l bash");
    cr_assert_str_eq(call("", "echo $BASH > shell; cat shell").out, "/usr/bin/bash\n");
    assert_has(call("-l python", "1").err, "this session runs bash");
    assert_has(call("-m 1g", "true").err, "fixed when it starts");
    assert_has(sh("mayfly session list").out, getenv("ID"));
    assert_exit(sh("mayfly session stop $ID"), 0);
    cr_assert_str_eq(sh("mayfly session list --json").out, "[]\n");
    outcome late = call("", "true");
    assert_exit(late, 125);
    assert_has(late.err, "no session");
}

Test(session, calls_at_once_take_turns)
{
    start("");
    call("", "import time; n = 0");
    assert_exit(sh("for i in $(seq 12); do\n"
                   "  mayfly run --session $ID -c \"m = n; print($i); time.sleep(0.02); n = m + 1; "
                   "print($i)\" > out$i &\n"
                   "done; wait\n"
                   "for i in $(seq 12); do [ \"$(xargs < out$i)\" = \"$i $i\" ] || exit 1; done"),
                0);
    cr_assert_str_eq(call("", "n").out, "12\n");
}

Test(session, a_limit_ends_the_call_and_says_whether_variables_were_lost)
{
    start("-m 128m");
    call("", "x = 1; open('kept', 'w').close()");
    outcome run = call("-t 300ms", "while True: pass");
    assert_exit(run, 124);
    assert_lacks(run.err, "variables were lost");
    cr_assert_str_eq(call("", "x").out, "1\n");

    const char *const fatal[][3] = {{"-t 300ms --json", "sum(range(10**12))", "timeout"},
                                    {"--json", "bytearray(1 << 30)", "memory_limit"},
                                    {"--json", "import os; os._exit(0)", "ok"}};
    for (size_t i = 0; i < MF_COUNT(fatal); i++) {
        json_object *result = parsed(call(fatal[i][0], fatal[i][1]).out);
        assert_member(result, "status", fatal[i][2]);
        assert_member(result, "variables_lost", "true");
        run = call("", "import os; found = 'x' in dir(); x = 1; found, os.path.exists('kept')");
        cr_assert_str_eq(run.out, "(False, True)\n");
        cr_assert_str_eq(run.err, "");
    }
}

Test(session, a_limit_that_comes_before_the_code_starts_keeps_the_variables)
{
    start("");
    /* The interpreter does this on its way to each call's code. */
    call("", "import importlib, time; x = 1\n"
             "importlib.invalidate_caches = lambda: time.sleep(0.3)");
    outcome run = call("-t 10ms", "while True: pass");
    assert_exit(run, 124);
    run = call("", "x");
    cr_assert_str_eq(run.out, "1\n", "%s", run.err);
}

Test(session, nothing_runs_between_calls)
{
    start("");
    call("", "import subprocess, threading, time\nticks = []\n"
             "def tick():\n    while True: ticks.append(time.monotonic()); time.sleep(0.01)\n"
             "threading.Thread(target=tick, daemon=True).start(); child = "
             "subprocess.Popen(['sleep', '99']); time.sleep(0.1)");
    sleep(2);
    cr_assert_str_eq(
        call("", "time.sleep(0.1); child.poll(), max(b - a for a, b in zip(ticks, ticks[1:])) > 2")
            .out,
        "(-9, True)\n");
}

Test(session, a_killed_client_leaves_nothing_for_the_next)
{
    start("");
    call("", "x = 1");
    const char *const doomed[] = {"run --session $ID -t 0 -c 'while True: print(\"noise\" * 999)'",
                                  "exec --session $ID -t 0 -- cat"};
    for (size_t i = 0; i < MF_COUNT(doomed); i++) {
        outcome run =
            shf(EVENTUALLY
                "rm -f out; yes | mayfly %s > >(head -c 1m > out; cat > /dev/null) & pid=$!\n"
                "eventually test -s out; kill -9 $pid; mayfly run --session $ID -c x",
                doomed[i]);
        cr_assert_str_eq(run.out, "1\n", "%.200s %s", run.out, run.err);
    }
}

Test(session, a_file_that_does_not_fit_leaves_the_old_one)
{
    start("--disk 1m");
    put("old", "old\n");
    put("new", "new\n");
    outcome run = sh("call() { mayfly exec --session $ID \"$@\"; }; head -c 600k /dev/zero > big\n"
                     "call -f old:f -f big -- true; call -f big:f -- true; call -- cat f\n"
                     "call -f new:f -- cat f; call -- ls -A");
    assert_has(run.err, "no room in /work for f");
    cr_assert_str_eq(run.out, "old\nnew\nbig\nf\n");
}

Test(session, an_upload_cut_between_two_files_starts_nothing)
{
    start("");
    /* With its header each file fills one frame, and the client gives up at the huge one.
     * A job that starts takes a process id. */
    outcome run =
        sh("next_pid() { mayfly exec --session $ID -- sh -c 'echo $$'; }; truncate -s 1g huge\n"
           "for i in $(seq 40); do head -c 65024 /dev/zero > f$i; files+=\" -f f$i\"; done\n"
           "before=$(next_pid); mayfly exec --session $ID $files -f huge -- true\n"
           "echo $(($(next_pid) - before)); mayfly exec --session $ID -- ls f1");
    cr_assert_str_eq(run.out, "1\nf1\n", "%s%s", run.out, run.err);
}

Test(session, a_call_waits_for_what_the_last_client_still_has_on_its_way)
{
    outcome run =
        sh("python3 " SOURCE_DIR "/tests/support/relay.py relay & trap \"kill $!\" EXIT\n"
           "until [ -S relay ]; do sleep .05; done; export DOCKER_HOST=unix://$PWD/relay\n"
           "id=$(mayfly session start --idle 1m); touch slow; truncate -s 1g huge\n"
           "head -c 3M /dev/urandom >first; head -c 1M /dev/urandom >second\n"
           "mayfly exec --session $id -f first -f huge -- true\n"
           "mayfly exec --session $id -f second -- cat second | cmp - second; same=$?\n"
           "mayfly session stop $id; exit $same");
    assert_has(run.err, "larger than the disk limit");
    assert_exit(run, 0);
}

Test(session, a_missed_heartbeat_cancels_the_call)
{
    start("");
    assert_exit(sh(EVENTUALLY
                   "box=$(cat .state/mayfly/*/sessions/$ID | grep -oP 'container\":\"\\K\\w+')\n"
                   "busy() { docker top $box | grep -q 'sleep 999'; }; idle() { ! busy; }\n"
                   "mayfly exec --session $ID -t 0 -- sleep 999 & eventually busy && kill -9 $! && "
                   "eventually idle"),
                0);
}

Test(session, a_slow_reader_is_not_taken_for_a_dead_client)
{
    start("");
    cr_assert_str_eq(
        sh("mayfly exec --session $ID -- head -c 9000000 /dev/zero | { sleep 7; wc -c; }").out,
        "9000000\n");
}

Test(session, a_stalled_reader_keeps_it_from_idling_out)
{
    outcome run = sh("id=$(mayfly session start --idle 3s)\n"
                     "mayfly exec --session $id -- head -c 200000 /dev/zero | { sleep 6; wc -c; }\n"
                     "mayfly exec --session $id -- echo alive");
    cr_assert_str_eq(run.out, "200000\nalive\n", "%s%s", run.out, run.err);
}

Test(session, an_idle_one_removes_itself)
{
    outcome run =
        sh(CONTAINERS_OF
           "mayfly session start --idle 2s > id & pid=$!; wait $pid || exit 1\n"
           "eventually gone $pid && mayfly session list && mayfly run --session $(cat id) -c 1");
    assert_exit(run, 125);
    cr_assert_str_eq(run.out, "");
    assert_has(run.err, "idled out");
}
