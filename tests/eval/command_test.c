#include "support/shell.h"

#define EXAMPLES "cp " SOURCE_DIR "/examples/eval/* . && "
#define EVAL "mayfly eval samples.jsonl --problems problems.jsonl "

Test(command, scores_the_example)
{
    outcome run = sh(EXAMPLES EVAL "-k 1,2,4");
    assert_exit(run, 0);
    assert_has(run.err, "4 problems in HumanEval, input and output format");
    assert_has(run.err, "no pass@4: demo/initials has only 3 judged samples");
    assert_has(run.out, "pass@1          0.5000\npass@2          0.8333\nsamples ");
    assert_has(run.out, "isolation       recycle\nimage           sha256:");
    assert_has(run.out, "missing modules numpy (1)");
    cr_assert_str_eq(
        sh("grep -o '\"passed\":.' samples.jsonl_results.jsonl | cut -c10 | xargs").out,
        "t f t t f f t f f t f t\n");

    assert_exit(sh(EVAL), 125);
    assert_exit(sh(EVAL "--resume --fail-under 0.51"), 1);
    json_object *resumed = sh_json(EVAL "--resume --fail-under 0.5 --json");
    assert_member(resumed, "passed", "6");
    assert_member(resumed, "problems", "4");
    run = sh("sed -i s/RF/FR/ problems.jsonl; " EVAL "--resume");
    assert_exit(run, 125);
    assert_has(run.err, "problems");
}

Test(command, names_what_it_cannot_score)
{
    put("more",
        "{\"task_id\": \"other\", \"completion\": \"\"}\n{\"task_id\": \"demo/mean\"}\n{\n");
    outcome run = sh(EXAMPLES "head -1 samples.jsonl | cat - more | "
                              "mayfly eval - --problems problems.jsonl -o rows --json");
    assert_exit(run, 125);
    assert_has(run.err, "1 sample with an unknown task_id: other");
    assert_has(run.err, "line 3: a sample needs its code in completion");
    assert_has(run.err, "line 4: not valid JSON");
    assert_has(run.err,
               "2 problems, which the scores leave out: demo/running_total, demo/halvings");
    assert_member(parsed(run.out), "samples", "1");
    assert_member(parsed(run.out), "unjudged", "3");
    cr_assert_eq(json_object_get_double(mf_json_get(parsed(run.out), "pass@1")), 1);
    assert_member(sh_json("sed -n 2p rows"), "status", "invalid");
}

Test(command, shards_have_their_own_files)
{
    assert_exit(sh(EXAMPLES EVAL "--shard 0/2 && " EVAL "--shard 1/2"), 0);
    json_object *merged = sh_json("mayfly report samples.jsonl_results.[01].jsonl --json");
    assert_member(merged, "samples", "12");
    assert_member(merged, "passed", "6");
}

Test(command, results_can_be_judged_again)
{
    assert_exit(sh(EXAMPLES EVAL "-o first"), 0);
    json_object *row = sh_json("sed -i 's/import numpy/import itertools; "
                               "return [*itertools.accumulate(numbers)]/' first; "
                               "mayfly eval first --problems problems.jsonl -o - | sed -n 5p");
    assert_member(row, "result", "passed");
    assert_lacks(mf_json_text(row, NULL), "missing_module");
    assert_lacks(mf_json_text(row, NULL), "traceback");
}

Test(command, identical_samples_are_run_once)
{
    outcome run =
        sh(EXAMPLES "for i in 1 2 3; do echo '{\"task_id\": \"demo/halvings\", "
                    "\"completion\": \"    import os; assert 0, os.urandom(9).hex()\"}'; done | "
                    "mayfly eval - --problems problems.jsonl -j 1 -o - | cut -d, -f4 | uniq -c");
    assert_has(run.out, "      3 \"result");
}

Test(command, an_image_that_cannot_judge_gives_no_score)
{
    outcome run = sh("cp " SOURCE_DIR "/tests/eval/data/numpy-* . && mayfly eval "
                     "numpy-samples.jsonl --problems numpy-problems.jsonl -l python -o rows");
    assert_exit(run, 125);
    assert_has(run.err, "No module named 'numpy'");
    cr_assert_str_empty(run.out);
}

Test(command, a_broken_reference_is_not_the_samples_fault)
{
    put("p",
        "{\"task_id\": 1, \"prompt\": \"def f(x):\\n\", \"entry_point\": \"f\", \"base_input\": "
        "[[0]], \"plus_input\": [], \"canonical_solution\": \"    return 1 / x\"}");
    outcome run = sh("mayfly eval --canonical --problems p");
    assert_exit(run, 125);
    assert_has(run.err, "own solution gave no expected values: failed: division by zero");
}

Test(command, a_slow_solution_raises_the_default_limit_only)
{
    put("p", "{\"task_id\": 1, \"test_list\": [\"f()\"], \"code\": \"import time\\ndef f():\\n"
             "    while time.process_time() < 3.1: pass\"}");
    assert_exit(sh("mayfly eval --canonical --problems p --fail-under 1"), 0);
    assert_exit(sh("mayfly eval --canonical --problems p --fail-under 1 --force -t 1"), 1);
}

Test(command, tests_that_never_call_the_sample_pass_nothing)
{
    put("p", "{\"task_id\": 1, \"prompt\": \"\", \"entry_point\": \"f\", \"test\": "
             "\"def test_f():\\n    assert f() == 1\"}");
    put("s", "{\"task_id\": 1, \"completion\": \"def f(): return 2\"}\n"
             "{\"task_id\": 1, \"completion\": \"\"}");
    outcome run = sh("mayfly eval s --problems p --json");
    assert_exit(run, 125);
    assert_has(run.err, "tests ran to their end without calling f");
    assert_member(parsed(run.out), "unjudged", "2");
}

Test(command, asserts_run_whatever_the_environment_says)
{
    assert_member(sh_json(EXAMPLES EVAL "-e PYTHONOPTIMIZE=1 --json"), "passed", "6");
}

Test(command, a_bad_field_is_not_replaced_by_a_later_one)
{
    put("p", "{\"task_id\": 1, \"test_list\": [\"assert f()\"]}");
    put("s", "{\"task_id\": 1, \"completion\": null, \"code\": \"def f(): return 1\"}\n"
             "{\"task_id\": 2.0, \"id\": 1, \"completion\": \"\"}\n"
             "{\"task_id\": 1, \"solution\": null, \"completion\": \"\"}");
    outcome run = sh("mayfly eval s --problems p --json");
    assert_exit(run, 125);
    assert_has(run.err, "line 1: completion is null");
    assert_has(run.err, "line 2: a sample needs a task_id");
    assert_member(parsed(run.out), "samples", "1");
}

Test(command, a_missing_interpreter_is_not_a_wrong_answer)
{
    put("p", "{\"task_id\": 1, \"tests\": [{\"expected\": \"1\"}], \"canonical_solution\": "
             "\"print(1)\"}");
    outcome run = sh("mayfly eval --canonical --problems p -e PATH=/absent --json");
    assert_exit(run, 125);
    assert_has(run.err, "no such program");
    assert_member(parsed(run.out), "samples", "0");
}

Test(command, refuses_bad_problems)
{
    static const char *const cases[][2] = {
        {"", "holds no problems"},
        {"{\"prompt\": \"\", \"test\": \"x\"}", "line 1: a problem needs a task_id"},
        {"{\"task_id\": 1.0, \"test_list\": [\"x\"]}", "digits with no point"},
        {"{\"task_id\": 1, \"completion\": \"\"}", "not a problem in a known format"},
        {"{\"task_id\": 1, \"test_list\": []}", "needs a test_list that is not empty"},
        {"{\"task_id\": 1, \"test_list\": \"['assert f()']\"}", "a list inside a string"},
        {"{\"task_id\": 1, \"test_list\": [1]}", "test_list must be text"},
        {"{\"task_id\": 1, \"test_list\": [\"x\"]}\n{\"task_id\": \"1\", \"test_list\": [\"x\"]}",
         "line 2: there are two problems called 1"},
        {"{\"task_id\": 1, \"prompt\": \"\", \"test\": \"def check(f): 1\"}",
         "needs an entry_point"},
        {"{\"task_id\": 1, \"base_input\": [[1]]}", "needs base_input, plus_input"},
        {"{\"task_id\": 1, \"tests\": [{\"input\": \"\"}]}", "input"},
        {"{\"task_id\": 1, \"input_output\": {\"inputs\": [\"\"]}}", "1 inputs but 0 outputs"},
        {"{\"name\": \"a\", \"language\": \"lua\", \"prompt\": \"\", \"tests\": \"x\"}", "in lua"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        put("p", cases[i][0]);
        outcome run = sh("mayfly eval --canonical --problems p");
        assert_exit(run, 125);
        assert_has(run.err, cases[i][1]);
    }
    assert_has(sh("mayfly eval --canonical --problems <(cat p)").err, "not a pipe");
}
