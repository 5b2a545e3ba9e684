/* The client is killed, interrupted or suspended, or whoever reads its output is slow or gone. */
#include "fixture.h"

#include "wire/messages.h"

/*
 * Runs `command` once for each stage, all at once, with a signal at the stage's first byte. A stage
 * is whatever the client sends: the ping, create, attach, the greeting, start, the job, its input.
 * Each run leaves N.out and N.code. LeakSanitizer cannot work under strace.
 */
static void signal_at_each_stage(const char *signal, const char *command)
{
    /* No job control: Linux would hang up on a group that is stopped when this shell ends. */
    shf("export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0; for n in {1..9}; do\n"
        "(echo in | env --default-signal=INT strace -f -s 200 -o $n.trace -e trace=sendto \\\n"
        "-e inject=sendto:signal=%s:when=$n %s >$n.out 2>$n.err; echo $? >$n.code) & done",
        signal, command);
}

#define ECHO "mayfly run -c 'print(input())'"
#define ALL_ENDED "[ $(cat ?.code | wc -l) = 9 ]"

#define CALL "mayfly run --session $SESSION -c 'print(input())'"
#define BATCH "mayfly batch few.jsonl -j 1 -o $n.rows"

TestSuite(client, .init = set_up);

static void suspend_at_each_stage(const char *command)
{
    signal_at_each_stage("STOP", command);
    await("for n in {1..9}; do [ -s $n.code ] || grep -q stopped $n.trace || exit; done");
    /* Longer than a container waits to be greeted. */
    sleep(10);
    must("grep -q stopped 7.trace");
    await("for pid in $(pgrep -x mayfly); do [ /proc/$pid/cwd -ef . ] && kill -CONT $pid; "
          "done\n" ALL_ENDED);
}

static void assert_interrupted_or_done(void)
{
    must("for n in {1..9}; do grep -q 130 $n.code || grep -qx in $n.out ||\n"
         "{ tail $n.code $n.out $n.err $n.trace; false; }; done");
}

/* Only a container that never started cannot remove itself. */
static void assert_gc_takes_the_rest(void)
{
    await("! docker ps -a --format '{{.State}}' | grep -v created");
    await("mayfly gc && [ -z \"$(docker ps -aq)\" ]");
    assert_nothing_left();
}

Test(client, killed_at_each_stage)
{
    signal_at_each_stage("KILL", ECHO);
    await(ALL_ENDED);
    must("grep -q 137 7.code; grep -q /start 7.trace");
    assert_gc_takes_the_rest();
}

Test(client, interrupted_at_each_stage)
{
    signal_at_each_stage("INT", ECHO);
    await(ALL_ENDED);
    must("grep -q 130 6.code");
    assert_interrupted_or_done();
    assert_nothing_left();
}

Test(client, suspended_at_each_stage)
{
    suspend_at_each_stage(ECHO);
    cr_assert_str_eq(must("sort -u ?.code ?.out ?.err"), "0\nin\n");
    assert_nothing_left();
}

Test(client, killed_at_each_stage_of_a_session_call)
{
    begin_session();
    signal_at_each_stage("KILL", CALL);
    await(ALL_ENDED);
    must("grep -q 137 3.code");
    assert_session_lives();
}

Test(client, interrupted_at_each_stage_of_a_session_call)
{
    begin_session();
    signal_at_each_stage("INT", CALL);
    await(ALL_ENDED);
    must("grep -q 130 3.code");
    assert_interrupted_or_done();
    assert_session_lives();
}

Test(client, interrupted_at_each_stage_of_starting_a_session)
{
    signal_at_each_stage("INT", "mayfly session start");
    await(ALL_ENDED);
    must("grep -qx 130 3.code; cat ?.out | xargs -rn 1 mayfly session stop");
    assert_nothing_left();
}

static void assert_batches_are_whole(void)
{
    must("for n in {1..9}; do [ \"$(jq -j .stdout $n.rows | xargs)\" = '0 1 2' ]; done");
}

static void stop_batches_at_each_stage(const char *signal)
{
    must("head -n 3 jobs.jsonl >few.jsonl");
    signal_at_each_stage(signal, BATCH);
    await(ALL_ENDED);
    must("[ $(<5.code) != 0 ]; for n in {1..9}; do " BATCH " --resume; done");
    assert_batches_are_whole();
}

Test(client, a_batch_is_killed_at_each_stage)
{
    stop_batches_at_each_stage("KILL");
    assert_gc_takes_the_rest();
}

Test(client, a_batch_is_terminated_at_each_stage)
{
    stop_batches_at_each_stage("TERM");
    assert_nothing_left();
}

Test(client, a_batch_is_suspended_at_each_stage)
{
    must("head -n 3 jobs.jsonl >few.jsonl");
    suspend_at_each_stage(BATCH);
    cr_assert_str_eq(must("sort -u ?.code"), "0\n", "%s", must("cat ?.err"));
    assert_batches_are_whole();
    assert_nothing_left();
}

Test(client, killed_at_each_stage_of_starting_a_session)
{
    signal_at_each_stage("KILL", "mayfly session start --idle 3s");
    await(ALL_ENDED);
    must("grep -q 137 7.code; grep -q /start 7.trace");
    /* One that started has no record, so only its idle time ends it. */
    assert_gc_takes_the_rest();
}

Test(client, suspended_during_a_session_call_it_loses_the_call_alone)
{
    begin_session();
    begin("mayfly run --session $SESSION " WAITING);
    await("grep -q up out");
    send_signal("STOP");
    sleep(MF_HEARTBEAT_LOST_MS / 1000 + 3);
    send_signal("CONT");
    assert_refused(finish(), "suspended");
    assert_session_lives();
}

Test(client, killed_while_a_job_runs)
{
    begin("mayfly run " WAITING);
    await("grep -q up out");
    send_signal("KILL");
    assert_nothing_left();
}

/* At its fifth write, in the middle of a file. Gives what the folder then holds. */
static const char *kill_while_files_come(const char *options)
{
    outcome run = shf("ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -o trace -e trace=write "
                      "-e inject=write:signal=KILL:when=5 mayfly run --out files %s -c "
                      "'open(\"big\", \"w\").write(\"x\" * 9999999)'",
                      options);
    assert_exit(run, 137);
    assert_has(must("cat trace"), "xxxxxxxx");
    return must("find files -type f -printf '%f %s\\n'");
}

Test(client, killed_while_files_come_it_leaves_no_part_of_one)
{
    cr_assert_str_empty(kill_while_files_come(""));
    put("files/big", "old");
    cr_assert_str_eq(kill_while_files_come("--force"), "big 3\n");
    assert_nothing_left();
}

Test(client, a_batch_is_terminated_suspended_or_killed_halfway)
{
    begin_batch("");
    send_signal("TERM");
    cr_assert_neq(finish().code, 0);
    assert_resumes("");
    begin_batch("");
    send_signal("STOP");
    sleep(3);
    send_signal("CONT");
    outcome batch = finish();
    assert_exit(batch, 0);
    assert_all_rows();
    assert_nothing_left();

    begin_batch("");
    send_signal("KILL");
    cr_assert_eq(finish().code, 137);
    assert_resumes("");
    must("mayfly gc");
    assert_nothing_left();
}

Test(client, a_slow_reader_loses_nothing)
{
    /* The engine drops what is unread two seconds after a container ends. */
    setenv("MAYFLY_ENGINE_TIMEOUT", "6", 1);
    const char *counts = must(
        "slowly() { dd bs=1 count=1 status=none; sleep 8; cat; }\n"
        "mayfly run -c 'print(\"x\" * 499999)' | slowly | wc -c >small & small=$!\n"
        "mayfly run -c 'print(\"x\" * 49999999)' | slowly | wc -c >large & large=$!\n"
        "mayfly run --session $(mayfly session start | tee id) -c 'print(\"x\" * 9999999)' | "
        "slowly | wc -c >session & session=$!\n"
        "jq -c '.metadata = \"x\" * 9999' jobs.jsonl | mayfly batch - | slowly >results.jsonl\n"
        "wait $small; wait $large; wait $session; mayfly session stop $(<id) >&2\n"
        "cat small large session");
    cr_assert_str_eq(counts, "500000\n50000000\n10000000\n");
    assert_all_rows();
    assert_nothing_left();
}

Test(client, a_vanished_reader_ends_the_work_quietly)
{
    outcome run = sh("mayfly exec -t 0 -- yes 1 | head -n 1; exit ${PIPESTATUS[0]}");
    assert_exit(run, 141);
    cr_assert_str_eq(run.out, "1\n");
    outcome batch =
        sh("yes '{\"code\": \"\"}' | mayfly batch - | head -n 1; exit ${PIPESTATUS[1]}");
    cr_assert(batch.code == 141 || batch.code == 125, "exit %d: %s", batch.code, batch.err);
    assert_member(parsed(batch.out), "status", "ok");
    assert_nothing_left();
}

Test(client, a_vanished_reader_ends_a_sessions_call_alone)
{
    begin_session();
    outcome call =
        sh("mayfly exec --session $SESSION -t 0 -- yes 1 | head -n 1; exit ${PIPESTATUS[0]}");
    assert_exit(call, 141);
    cr_assert_str_eq(call.out, "1\n");
    assert_session_lives();
}
