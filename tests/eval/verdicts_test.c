/* Each sample in data/ says, in `expect`, what its row must hold. */
#include "support/shell.h"

#define DATA SOURCE_DIR "/tests/eval/data"

static json_object *judge(const char *name, const char *options)
{
    outcome run = shf("mayfly eval " DATA "/%s-samples.jsonl --problems " DATA
                      "/%s-problems.jsonl -o rows --force --json %s",
                      name, name, options);
    assert_exit(run, 0);
    json_object *rows = sh_json("echo \"[$(paste -sd, rows)]\"");
    cr_assert_eq((int64_t)mf_json_length(rows),
                 json_object_get_int64(parsed(shf("wc -l <" DATA "/%s-samples.jsonl", name).out)));
    mf_json_each(rows, row)
        mf_json_members(mf_json_get(row, "expect"), member)
            cr_expect(json_object_equal(mf_json_get(row, member.key), member.val),
                      "%s is not as expected in %.3000s", member.key, mf_json_text(row, NULL));
    return parsed(run.out);
}

Test(verdicts, python)
{
    json_object *summary = judge("python", "");
    assert_member(summary, "format", "HumanEval, MBPP, MBPP (sanitized), HumanEvalPack, MultiPL-E");
    assert_member(summary, "missing_modules", "{\"absent\":1}");
    assert_has(sh("grep ZeroDivisionError rows").out,
               "File \\\"<sample>\\\", line 6, in add\\n    return a / 0");
}

Test(verdicts, plus_scores_are_apart_from_base_scores)
{
    json_object *summary = judge("plus", "-k 1");
    assert_member(summary, "passed", "10");
    assert_member(summary, "plus_passed", "4");
    cr_assert_float_eq(json_object_get_double(mf_json_get(summary, "pass@1")), 0.9, 1e-9);
    cr_assert_float_eq(json_object_get_double(mf_json_get(summary, "plus_pass@1")),
                       (1 / 5.0 + 1 / 3.0 + 1 / 2.0 + 1 / 2.0) / 4, 1e-9);
}

Test(verdicts, output_and_calls)
{
    judge("output", "");
    const char *row = sh("grep ZeroDivisionError rows").out;
    assert_has(row, "sample.py");
    assert_lacks(row, "main.py");
}

Test(verdicts, fresh_containers)
{
    assert_member(judge("bash", "--isolation fresh"), "isolation", "fresh");
}

Test(verdicts, numpy)
{
    judge("numpy", "");
}

Test(verdicts, node)
{
    judge("node", "");
}

Test(verdicts, cpp)
{
    judge("cpp", "");
}

Test(verdicts, java)
{
    judge("java", "");
}

Test(verdicts, go)
{
    judge("go", "");
}

Test(verdicts, rust)
{
    judge("rust", "");
}

Test(verdicts, random_inputs_are_the_same_in_each_run)
{
    put("problems",
        "{\"task_id\": \"JavaScript/0\", \"prompt\": \"\", \"canonical_solution\": \" \","
        " \"test\": \"throw 'drew ' + Math.random()\"}\n"
        "{\"task_id\": \"Rust/0\", \"prompt\": \"\", \"canonical_solution\": \" \","
        " \"test\": \"#[test] fn t() {"
        " panic!(\\\"drew {}\\\", rand::thread_rng().gen::<f64>()) }\"}\n");
    const char *script = "mayfly eval --canonical --problems problems -o rows --force >&2 &&"
                         " grep -o 'drew 0[.0-9]*' rows";
    outcome first = sh(script);
    assert_exit(first, 0);
    assert_has(first.out, "\ndrew");
    cr_assert_str_eq(sh(script).out, first.out);
}

Test(verdicts, own_solutions_pass_in_each_format)
{
    outcome run = sh("for name in python plus output; do mayfly eval --canonical --fail-under 1 "
                     "--problems " DATA "/$name-problems.jsonl || exit; done; ls");
    assert_exit(run, 0);
    assert_has(run.out, "plus-problems.jsonl_canonical_results.jsonl");
}
