/* The compile step, with a runtime whose compiler is the job's own script. */
#include "base/limits.h"
#include "support/shell.h"

/* It has bash's recipe and name, and so needs no image of its own. */
static json_object *batch(const char *compile_limits, const char *options, const char *jobs)
{
    put("jobs", jobs);
    outcome run = shf("mkdir -p mayfly/runtimes\n"
                      "jq '.compile = [\"bash\", \"{file}\", \"compile\"] | .compile_limits = %s' "
                      "<" SOURCE_DIR "/image/bash.json >mayfly/runtimes/bash.json\n"
                      "XDG_CONFIG_HOME=$PWD mayfly batch jobs -l bash %s | jq -s",
                      compile_limits, options);
    return parsed(run.out);
}

#define TEST "{\"stdin\": \"\", \"expected\": \"0\"}"
#define TESTS TEST "," TEST "," TEST "," TEST "," TEST "," TEST

Test(compile, happens_once_and_each_test_starts_from_its_files)
{
    /* The compiler tosses a coin, so all of a job's tests agree only if they share one toss. */
    mf_auto_buf mf_buf jobs = MF_BUF(MF_MIB);
    for (int i = 0; i < 32; i++)
        mf_buf_puts(&jobs, "{\"code\": \"[ $1 ] && echo $((RANDOM % 2)) >coin && exit\\n"
                           "cat coin /tmp/left left; echo 1 | tee coin /tmp/left >left\","
                           " \"tests\": [" TESTS "]}\n");
    size_t passed = 0;
    mf_json_each(batch("{}", "", jobs.data), row) {
        assert_member(row, "status", "ok");
        assert_member(row, "failed_test", mf_json_bool(row, "passed") ? "null" : "1");
        passed += mf_json_bool(row, "passed");
    }
    cr_assert_gt(passed, 0);
}

Test(compile, has_its_own_limits_and_verdict)
{
#define EAT "head -c 40M /dev/zero | tail"
    json_object *rows = batch("{timeout: 15, memory: \"400m\"}", "-t 5 -m 32m",
                              "{\"code\": \"[ -z $1 ] || { sleep 5.5; " EAT " >/dev/null; }\"}\n"
                              "{\"code\": \"[ $1 ] || " EAT "\"}\n"
                              "{\"code\": \"[ $1 ] || sleep 5.5\"}\n"
                              "{\"code\": \"sleep 60\"}\n"
                              "{\"code\": \"tail /dev/zero\"}\n");
    const char *statuses[] = {"ok", "memory_limit", "timeout", "compile_error", "compile_error"};
    for (size_t i = 0; i < MF_COUNT(statuses); i++)
        assert_member(json_object_array_get_idx(rows, i), "status", statuses[i]);
}
