#include "fixture.h"

#include "base/clock.h"

#include <regex.h>

#define AWAIT_MS 120000

const char *must(const char *script)
{
    outcome result = shf("set -eo pipefail\n%s", script);
    cr_assert_eq(result.code, 0, "exit %d from: %s\nstdout: %.2000s\nstderr: %.2000s", result.code,
                 script, result.out, result.err);
    return result.out;
}

void set_up(void)
{
    engine_start("");
    engine_load_runtimes("python");
    shf("jq -nc 'range(%d) | {id: \"\\(.)\", code: \"import time; time.sleep(.05); "
        "print(\\(.))\"}' "
        ">jobs.jsonl",
        ROWS);
}

void await(const char *script)
{
    for (int64_t deadline = mf_now_ms() + AWAIT_MS; sh(script).code != 0; usleep(50000))
        if (mf_now_ms() > deadline)
            cr_assert_fail("never true: %s\n%.2000s", script, sh("cat err; docker ps -a").out);
}

void begin(const char *command)
{
    /* bash makes a background command ignore SIGINT. */
    shf("rm -f out err pid code; (env --default-signal=INT %s >out 2>err & echo $! >pid; "
        "wait $!; echo $? >code) &",
        command);
    await("test -s pid");
}

void send_signal(const char *name)
{
    shf("kill -%s $(<pid)", name);
}

outcome finish(void)
{
    await("test -s code");
    return sh("cat out; cat err >&2; exit $(<code)");
}

void begin_batch(const char *options)
{
    setenv("OPTIONS", options, 1);
    must("rm -f results.jsonl*");
    begin("mayfly batch jobs.jsonl -o results.jsonl -j 2 $OPTIONS");
    /* No sleep here: the rest of the batch must still be to come. */
    must("until [ -s results.jsonl ] || [ -s code ]; do sleep .01; done");
}

void begin_session(void)
{
    setenv("SESSION", must("mayfly session start | tr -d '\\n'"), 1);
    must("mayfly run --session $SESSION -c 'x = 42'");
}

void assert_refused(outcome result, const char *pattern)
{
    assert_exit(result, 125);
    regex_t expression;
    cr_assert(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB | REG_NEWLINE) == 0);
    int differs = regexec(&expression, result.err, 0, NULL, 0);
    regfree(&expression);
    cr_assert(!differs && strncmp(result.err, "mayfly: ", 8) == 0, "not /%s/: %s", pattern,
              result.err);
}

void assert_all_rows(void)
{
    must("diff <(jq -r '\"\\(.id) ok \\(.id)\"' jobs.jsonl) "
         "<(jq -j '\"\\(.id) \\(.status) \\(.stdout)\"' results.jsonl)");
}

void assert_resumes(const char *options)
{
    const char *wrong = must("jq -cR 'fromjson? | select(.status != \"sandbox_error\" and "
                             "(.status != \"ok\" or .stdout != .id + \"\\n\"))' results.jsonl");
    cr_assert_str_empty(wrong, "a fault was taken for a job's own: %s", wrong);
    outcome resumed = shf("mayfly batch jobs.jsonl -o results.jsonl -j 4 --resume %s", options);
    assert_exit(resumed, 0);
    assert_all_rows();
}

void assert_session_lives(void)
{
    cr_assert_str_eq(must("mayfly run --session $SESSION -c 'print(x)'"), "42\n");
    must("mayfly session stop $SESSION");
    assert_nothing_left();
}

void assert_nothing_left(void)
{
    /* After a crash, Docker 20.10 may go on listing a container that it has removed. */
    await("left=$(docker ps -aq) && [ -z \"$(docker inspect -f '{{.Id}}' $left | xargs)\" ]");
    engine_sh("await no_job_runs");
}
