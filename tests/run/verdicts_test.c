#include "support/jobs.h"

static double figure(json_object *result, const char *key)
{
    return json_object_get_double(mf_json_get(result, key));
}

Test(verdicts, a_clean_run_is_measured)
{
    json_object *result = run_python("", "import os, time\n"
                                         "block = bytearray(50 << 20)\n"
                                         "while time.process_time() < 0.2: pass\n"
                                         "time.sleep(0.3); print('done')\n"
                                         "os.write(2, b'%f' % (time.process_time() * 1000))\n"
                                         "os._exit(0)\n");
    assert_member(result, "status", "ok");
    assert_member(result, "stdout", "done\n");
    assert_member(result, "signal", "null");
    assert_member(result, "limits_hit", "[]");
    assert_has(member_text(result, "image"), "sha256:");
    double own_ms = figure(result, "stderr");
    cr_assert(figure(result, "cpu_ms") >= own_ms - 5 && figure(result, "cpu_ms") < own_ms + 200);
    cr_assert(figure(result, "wall_ms") >= 490);
    cr_assert(figure(result, "peak_memory_bytes") > 50e6 &&
              figure(result, "peak_memory_bytes") < 80e6);
}

Test(verdicts, the_ways_to_get_137_are_told_apart)
{
    json_object *exited = run_python("", "exit(137)");
    assert_member(exited, "status", "failed");
    assert_member(exited, "exit_code", "137");

    json_object *killed = run_python("", "import os; print('last words'); os.kill(os.getpid(), 9)");
    assert_member(killed, "status", "signaled");
    assert_member(killed, "signal", "9");
    assert_member(killed, "exit_code", "null");
    assert_member(killed, "stdout", "last words\n");

    json_object *greedy = run_python("-m 64m", "print('last words'); bytearray(1 << 30)");
    assert_member(greedy, "status", "memory_limit");
    assert_member(greedy, "stdout", "last words\n");
}

Test(verdicts, a_memory_kill_of_a_child_counts)
{
    const char *parents[] = {"os.wait()", "time.sleep(100)"};
    for (size_t i = 0; i < MF_COUNT(parents); i++) {
        outcome run = shf("mayfly run -m 64m -c 'import os, time\n"
                          "if os.fork() == 0: bytearray(1 << 30)\n%s'",
                          parents[i]);
        assert_exit(run, 137);
        assert_has(run.err, "memory limit of 64m; raise it with --memory");
    }
}

Test(verdicts, memory_that_belongs_to_no_process_is_still_the_jobs_fault)
{
    /* Each writer is smaller than the supervisor, and no longer the killer's first choice. */
    json_object *result = sh_json("mayfly run --json -m 32m --disk 32m -l bash -c "
                                  "'echo 0 > /proc/self/oom_score_adj; head -c 20m /dev/zero > a; "
                                  "exec head -c 20m /dev/zero > /tmp/b'");
    assert_member(result, "status", "memory_limit");
}

Test(verdicts, spinning_and_sleeping_both_time_out)
{
    const char *waits[] = {"while True: pass", "import time; time.sleep(100)",
                           "import os; os.kill(os.getpid(), 19)"};
    for (size_t i = 0; i < MF_COUNT(waits); i++) {
        outcome run = shf("mayfly run -t 700ms -c 'print(\"kept\")\n%s'", waits[i]);
        assert_exit(run, 124);
        cr_assert_str_eq(run.out, "kept\n");
        assert_has(run.err, "timed out after 700ms; raise the limit with --timeout");
    }
}

Test(verdicts, a_jobs_own_processes_buy_it_no_time)
{
    json_object *result =
        run_python("-t 1", "import os\nfor _ in range(3): os.fork()\nwhile True: pass");
    assert_member(result, "status", "timeout");
    cr_assert(figure(result, "cpu_ms") < 1600, "%s", member_text(result, "cpu_ms"));
}

Test(verdicts, a_fork_bomb_hits_the_process_limit)
{
    json_object *result = run_python(
        "-t 1 --pids 20", "import os\nwhile True:\n try: os.fork()\n except OSError: pass");
    assert_member(result, "status", "timeout");
    assert_member(result, "limits_hit", "[\"pids\"]");
}

Test(verdicts, a_full_disk_is_named)
{
    const char *paths[] = {"/work", "/tmp", "/dev/shm"};
    for (size_t i = 0; i < MF_COUNT(paths); i++) {
        outcome run =
            shf("mayfly run --disk 4m -c 'open(\"%s/x\", \"wb\").write(bytes(5 << 20))'", paths[i]);
        assert_exit(run, 1);
        assert_has(run.err, "disk limit of 4m; raise it with --disk");
    }
    assert_member(run_python("--disk 4m", "open('x', 'wb').write(bytes(3 << 20)); exit(1)"),
                  "limits_hit", "[]");
}

Test(verdicts, a_flood_is_cut_at_the_limit)
{
    json_object *result = run_python("--max-output 1k", "while True: print('x' * 99)");
    assert_member(result, "status", "output_limit");
    cr_assert_eq(strlen(member_text(result, "stdout")), 1024);
    assert_member(run_python("--max-output 1k", "print('x' * 1023)"), "status", "ok");

    outcome streamed = sh("mayfly exec --max-output 1m -- yes");
    assert_exit(streamed, 137);
    cr_assert_eq(streamed.out_len, 1 << 20);
    assert_has(streamed.err, "--max-output");
}

Test(verdicts, a_missing_program_is_not_exit_127)
{
    json_object *missing = sh_json("mayfly exec --json -- no-such-thing");
    assert_member(missing, "exit_code", "127");
    assert_has(member_text(missing, "error"), "no-such-thing: no such program");
    json_object *exited = run_python("", "exit(127)");
    assert_member(exited, "exit_code", "127");
    assert_member(exited, "error", "null");
    assert_exit(sh("mayfly exec -- /etc/passwd"), 126);
}

Test(verdicts, an_engine_failure_is_not_the_jobs)
{
    outcome run = sh("mayfly run --json -H unix://$PWD/none.sock -c pass");
    assert_exit(run, 125);
    assert_member(parsed(run.out), "status", "sandbox_error");
}

Test(verdicts, a_machine_with_no_process_to_spare_is_not_the_jobs_fault)
{
    json_object *results = sh_json(
        "id=$(mayfly session start --pids 1) || exit; trap 'mayfly session stop $id >&2' EXIT\n"
        "box=$(find .state -name $id | xargs jq -r .container)\n"
        "limit() { docker run --rm --network none --pid container:$box -u 10001:10001 "
        "--entrypoint prlimit $(mayfly image build python) -p 1 --nproc=$1:; }\n"
        "{ limit 1; mayfly exec --json --session $id -- true; limit 9999\n"
        "  mayfly run --session $id -c pass; mayfly exec --json --session $id -- true; } | jq -s");
    assert_member(json_object_array_get_idx(results, 0), "status", "sandbox_error");
    assert_member(json_object_array_get_idx(results, 1), "status", "failed");
    assert_member(json_object_array_get_idx(results, 1), "limits_hit", "[\"pids\"]");
}

Test(verdicts, a_background_process_does_not_delay_the_result)
{
    outcome run = sh("timeout 100 mayfly run -t 0 -l bash -c 'setsid sleep 1000 & echo done'");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "done\n");
}

Test(verdicts, a_job_cannot_forge_its_result)
{
    json_object *result =
        run_python("", "import os, signal\n"
                       "assert sorted(os.listdir('/proc/self/fd')) == list('0123')\n"
                       "for path in '/proc/1/fd/1', '/proc/1/mem':\n"
                       "    try: open(path, 'wb')\n"
                       "    except PermissionError: print('refused')\n"
                       "for number in signal.valid_signals(): os.kill(1, number)\n"
                       "os.write(1, b'\\x0f\\0\\0\\0\\0\\0\\0\\0Z'); exit(3)");
    assert_member(result, "exit_code", "3");
    assert_has(member_text(result, "stdout"), "refused\nrefused\n");
}

Test(verdicts, a_job_that_wanted_the_network_is_told)
{
    outcome run = sh("mayfly run -c 'import socket; socket.gethostbyname(\"api.example\")'");
    assert_exit(run, 1);
    assert_has(run.err,
               "looked up api.example, but it has no network; allow a host with --allow-host");
}
