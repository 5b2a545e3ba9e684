/*
 * HumanEvalPack outside Python, and MBPP+, from the published files: the first problems, or all of
 * them with MAYFLY_TEST_ALL. docs/runtimes.md gives the reason for each exception.
 */
#include "support/shell.h"

#include <unistd.h>

static void take_problems(const char *name)
{
    const char *path =
        shf("printf %%s \"${MAYFLY_TEST_DATA:-" SOURCE_DIR "/../shared/data}/%s\"", name).out;
    if (access(path, R_OK) < 0)
        cr_skip_test("needs %s", path);
    outcome run =
        shf("zcat '%s' %s >problems", path, getenv("MAYFLY_TEST_ALL") ? "" : "| head -n 2");
    assert_exit(run, 0);
}

/* Only the canonical solutions may pass. */
static void expect_rows(outcome judged)
{
    assert_exit(judged, 0);
    outcome run = sh("jq -js 'map(.answer //= \"canonical\" | "
                     "select(.passed != (.answer == \"canonical\")) | \"\\(.task_id) \\(.answer)\")"
                     " | join(\", \")' rows");
    assert_exit(run, 0);
    cr_assert_str_empty(run.out, "misjudged: %s", run.out);
}

static void judge(const char *name, const char *exiting_body)
{
    take_problems(name);
    expect_rows(shf("jq -c --arg exit '%s' -f " SOURCE_DIR "/tests/eval/pack_samples.jq problems "
                    ">samples && mayfly eval samples --problems problems -k 1 -o rows",
                    exiting_body));
}

#define PACK(language) "humanevalpack/humanevalpack_" language ".jsonl.gz"

Test(pack, node)
{
    judge(PACK("js"), "process.exit(0) }");
}

Test(pack, cpp)
{
    judge(PACK("cpp"), "exit(0); }");
}

Test(pack, java)
{
    judge(PACK("java"), "System.exit(0); throw new Error(); } }");
}

Test(pack, go)
{
    judge(PACK("go"), "os.Exit(0); panic(0) }");
}

Test(pack, rust)
{
    judge(PACK("rust"), "std::process::exit(0) }");
}

Test(pack, mbpp_plus)
{
    take_problems("evalplus/MbppPlus-OriginFmt.jsonl.gz");
    expect_rows(sh("mayfly eval --canonical -l python-data --problems problems -o rows"));
}
