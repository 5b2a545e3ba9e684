#include "support/jobs.h"

Test(streams, any_bytes_pass_both_ways)
{
    assert_exit(sh("head -c 20m /dev/urandom > in && mayfly exec -- tee /dev/stderr < in > out 2> "
                   "err && cmp in out && cmp in err"),
                0);
}

Test(streams, both_keep_their_order_where_they_meet)
{
    put("job.sh", "for n in {1..500}; do echo $n >&$((n % 2 + 1)); done");
    assert_exit(sh("mayfly run -l bash -c : && mayfly run job.sh 2>&1 | cmp - <(seq 500)"), 0);
    put("key", "hunter2");
    outcome masked =
        sh("mayfly run --secret KEY=key -l bash -c 'printf hun; printf - >&2; printf ter2' 2>&1");
    assert_has(masked.out, "***");
}

Test(streams, json_gives_exact_bytes_too)
{
    json_object *result =
        run_python("", "import os; os.write(1, b'a\\xff\\0'); os.write(2, b'fine')");
    assert_member(result, "stdout_base64", "Yf8A");
    assert_has(member_text(result, "stdout"), "a\xef\xbf\xbd");
    assert_member(result, "stderr_base64", "null");
}

Test(streams, a_dialogue_works)
{
    outcome run =
        sh("coproc mayfly run -c 'print(\"name?\"); print(\"hi\", input()); input()'\n"
           "read -r question <&\"${COPROC[0]}\"; echo \"$question\" >&\"${COPROC[1]}\"\n"
           "read -r answer <&\"${COPROC[0]}\"; echo \"$answer\"; echo >&\"${COPROC[1]}\"; wait");
    cr_assert_str_eq(run.out, "hi name?\n");
}

Test(streams, head_ends_an_endless_job_quietly)
{
    outcome run = sh("mayfly exec -t 0 -- yes | head -n 2; echo \"${PIPESTATUS[0]}\"");
    cr_assert_str_eq(run.out, "y\ny\n141\n");
    assert_lacks(run.err, "signal");
}

Test(streams, unread_input_blocks_nothing)
{
    cr_assert_str_eq(sh("mkfifo idle; mayfly run -c 'print(1)' <> idle").out, "1\n");
    cr_assert_str_eq(sh("yes | mayfly run -c 'import time; time.sleep(0.3); print(2)'").out, "2\n");
    cr_assert_str_eq(sh("mayfly run -c 'print(3)' <&-").out, "3\n");
}

Test(streams, a_slow_reader_loses_nothing)
{
    cr_assert_str_eq(sh("mayfly exec -- head -c 1500000 /dev/zero | { sleep 4; wc -c; }").out,
                     "1500000\n");
}

Test(streams, output_that_cannot_be_written_is_a_failure)
{
    outcome run = sh("mayfly run -c 'print(1)' > /dev/full");
    assert_exit(run, 125);
    assert_has(run.err, "No space left");
}

Test(streams, input_that_cannot_be_read_is_a_failure)
{
    outcome run = sh("mayfly exec -- wc -c < .");
    assert_exit(run, 125);
    assert_has(run.err, "standard input: Is a directory");
    cr_assert_str_eq(run.out, "");
    /* As nohup leaves it. */
    cr_assert_str_eq(sh("mayfly exec -- wc -c 0> /dev/null").out, "0\n");
}

Test(streams, arguments_and_names_arrive_as_given)
{
    put("my script.py", "import sys\nprint(ascii(sys.argv))\nraise KeyError\n");
    outcome run = sh("mayfly run 'my script.py' -- -t '$(id) *' '' $'\\xff'");
    cr_assert_str_eq(run.out, "['my script.py', '-t', '$(id) *', '', '\\udcff']\n");
    assert_has(run.err, "my script.py\", line 3");
    cr_assert_str_eq(sh("echo 'echo \"$1\"' | mayfly run -l sh - -- a").out, "a\n");
    cr_assert_str_eq(sh("mayfly exec echo -n --json").out, "--json");
    cr_assert_str_eq(
        sh("mayfly exec -- python3 -c 'import sys; print(len(sys.argv))' $(seq 50000)").out,
        "50001\n");
}

Test(streams, a_script_runs_however_it_was_saved)
{
    put("windows.sh", "\xef\xbb\xbf"
                      "word=a\r\n\r\necho \"[$word]\"");
    cr_assert_str_eq(sh("mayfly run windows.sh").out, "[a]\n");
    assert_has(sh("echo pass | iconv -t UTF-16 | mayfly run -").err, "save it as UTF-8");
    assert_has(sh("echo pass | gzip | mayfly run -").err, "gzip");
}

Test(streams, only_named_variables_pass)
{
    outcome run = sh("HIDDEN=1 SHOWN=2 mayfly exec -e SHOWN -e 'OWN=a=b' -- env");
    assert_has(run.out, "SHOWN=2\n");
    assert_has(run.out, "OWN=a=b\n");
    assert_lacks(run.out, "HIDDEN");
}

Test(streams, a_terminal_gets_colours_and_no_commands)
{
    put("job.py", "print('\\x1b[31mred\\x1b]0;title\\a\\x1b]52;c;eA==\\a\\x9d0;title\\x9c\\x1bP$"
                  "q\\x1b[21t')\n"
                  "open('made', 'w')");
    outcome shown = sh("script -qec 'mayfly run job.py' /dev/null");
    assert_has(shown.out, "\x1b[31mred\\x1b]0;title");
    assert_lacks(shown.out, "\x1b]");
    assert_lacks(shown.out, "\x1bP");
    assert_lacks(shown.out, "\x1b[21t");
    assert_lacks(shown.out, "\xc2\x9d");
    assert_has(shown.out, "1 new or changed file in /work; --out DIR");
    assert_lacks(sh("script -qec 'mayfly run --json job.py' /dev/null").out, "\xc2\x9d");
    assert_has(sh("mayfly run job.py").out, "\x1b]0;title");
}

static outcome signal_running_job(const char *name, const char *options)
{
    return shf(
        CONTAINERS_OF
        "mayfly run -t 0 %s -c 'import time; print(\"up\"); time.sleep(1000)' > out & pid=$!\n"
        "running() { docker top \"$(containers_of $pid)\" 2> /dev/null | grep -q 'python3 main'; "
        "}\n"
        "eventually running && sleep 1 || exit 1\n"
        "kill -%s $pid; wait $pid; code=$?\n"
        "eventually gone $pid && cat out && exit $code",
        options, name);
}

Test(endings, ctrl_c_stops_the_job_and_keeps_its_output)
{
    outcome run = signal_running_job("INT", "--json");
    assert_exit(run, 130);
    assert_member(parsed(run.out), "status", "cancelled");
    assert_member(parsed(run.out), "stdout", "up\n");
}

Test(endings, ctrl_c_stops_the_script_around_it_too)
{
    put("script.sh",
        "mayfly run -t 0 -c 'import time; print(\"up\"); time.sleep(1000)'\necho next");
    outcome run = sh(EVENTUALLY "setsid env --default-signal=INT bash script.sh > out &\n"
                                "eventually grep -q up out; kill -INT -- -$!; wait $!; cat out");
    cr_assert_str_eq(run.out, "up\n");
}

Test(endings, ctrl_c_stops_the_script_around_a_batch)
{
    put("jobs", "{\"code\": \"\"}\n{\"code\": \"import time; time.sleep(1000)\"}\n");
    put("script.sh", "mayfly batch jobs -t 0 -j 1 -o rows\necho next");
    outcome run = sh(EVENTUALLY "setsid env --default-signal=INT bash script.sh > out &\n"
                                "eventually test -s rows; kill -INT -- -$!; wait $!; cat out");
    cr_assert_str_eq(run.out, "");
}

Test(endings, two_signals_at_once_count_as_one)
{
    outcome run = sh(EVENTUALLY "mayfly run -t 0 --stats -c 'print(\"up\", flush=True)\n"
                                "import time; time.sleep(1000)' >out &\n"
                                "eventually grep -q up out; kill -STOP $!\n"
                                "eventually grep -q '^State:.T' /proc/$!/status\n"
                                "kill -HUP $!; kill -TERM $!; kill -CONT $!; wait");
    assert_has(run.err, "cancelled; wall");
}

Test(endings, no_container_outlives_a_killed_client)
{
    assert_exit(signal_running_job("TERM", ""), 143);
    assert_exit(signal_running_job("KILL", ""), 137);
}

Test(endings, a_client_that_was_suspended_for_long_still_gets_the_verdict)
{
    /* The host gives a container ten times the time limit and five times the engine's: 20 s. */
    outcome run =
        sh(EVENTUALLY
           "mayfly run -c pass; mkfifo input\n"
           "MAYFLY_ENGINE_TIMEOUT=2 mayfly run -t 1 -c 'print(\"up\"); input()' <> input > out &\n"
           "eventually grep -q up out; kill -STOP $!; sleep 21; kill -CONT $!; wait -f $!");
    assert_exit(run, 124);
}

Test(endings, gc_removes_what_was_left_and_nothing_in_use)
{
    outcome run =
        sh(CONTAINERS_OF
           "mkfifo input; mayfly run -t 0 -c 'print(\"up\"); input()' <> input > out & pid=$!\n"
           "eventually grep -q up out; busy=$(containers_of $pid)\n"
           "read -r image label < <(docker inspect -f '{{.Image}} {{index .Config.Labels "
           "\"mayfly.client\"}}' $busy)\n"
           "make() { docker create \"$@\" $image true; }\n"
           "left=$(make -l mayfly.role=job -l mayfly.client=${label%%.*}.4194303.x)\n"
           "starting=$(make -l mayfly.role=job -l mayfly.client=$label) users=$(make)\n"
           "mayfly gc >&2\n"
           "for id in $left $starting $users $busy; do docker inspect $id &> /dev/null; echo $?; "
           "done\n"
           "docker rm $starting $users >&2; echo > input; wait $pid");
    cr_assert_str_eq(run.out, "1\n0\n0\n0\n");
    assert_exit(run, 0);
}

Test(mistakes, each_gets_one_line_with_the_fix)
{
    const char *const cases[][2] = {
        {"run -m lots -c pass", "such as 512m"},
        {"run -t soon -c pass", "such as 3, 2.5s"},
        {"run -m 64m --disk 1g -c pass", "raise --memory"},
        {"run nothing.py", "cannot read nothing.py"},
        {"run -f nothing -c pass", "cannot read nothing"},
        {"run -l cobol -c pass", "python"},
        {"run --frobnicate -c pass", "mayfly run --help"},
        {"run -c", "needs a value"},
        {"run -c pass extra", "go after --"},
        {"run -e UNSET_VARIABLE -c pass", "UNSET_VARIABLE=VALUE"},
        {"run -f /etc/passwd:../x -c pass", "under /work"},
        {"run --out /etc/passwd -c pass", "Not a directory"},
        {"run --oci-runtime nonesuch -c pass", "daemon.json"},
        {"run --session 123 -c pass", "no session"},
        {"run -H unix:///nowhere.sock -c pass", "/nowhere.sock"},
        {"run", "needs a FILE"},
        {"exec", "needs a program"},
        {"$'fly\\e]0;x'", "fly\\x1b]0;x"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        outcome run = shf("mayfly %s", cases[i][0]);
        assert_exit(run, 125);
        assert_has(run.err, cases[i][1]);
        cr_assert_str_eq(strchr(run.err, '\n'), "\n", "%s", run.err);
    }
}
