#include "eval/chat.h"
#include "eval/exact.h"
#include "eval/golang.h"
#include "eval/memo.h"
#include "eval/score.h"
#include "sandbox/compare.h"
#include "support/shell.h"

#include <stdio.h>

#define ROUNDS 3000

static size_t pick(unsigned *seed, size_t count)
{
    return (size_t)rand_r(seed) % count;
}

static void jumble(mf_buf *out, unsigned *seed, const char *const *pieces, size_t count)
{
    mf_buf_cut(out, 0);
    mf_buf_puts(out, "");
    for (size_t left = pick(seed, 24); left > 0; left--)
        mf_buf_puts(out, pieces[pick(seed, count)]);
}

static bool matches(const char *output, const char *expected, double tolerance)
{
    mf_auto_buf mf_buf a = {0};
    mf_auto_buf mf_buf b = {0};
    mf_buf_set(&a, output, strlen(output));
    mf_buf_set(&b, expected, strlen(expected));
    return mf_output_matches(&a, &b, tolerance);
}

Test(compare, tokens)
{
    cr_expect(matches(" 1\t2\r\n\n3", "1 2\n3\n", 0));
    cr_expect(matches("", "\n", 0));
    cr_expect_not(matches("1 2", "2 1", 0));
    cr_expect_not(matches("1 1", "1", 0));
    cr_expect_not(matches("1", "1 1", 0));
    cr_expect_not(matches("12", "1 2", 0));
    cr_expect_not(matches("yes", "YES", 0));
    cr_expect_not(matches("1.0", "1", 0));
}

Test(compare, tolerance)
{
    cr_expect(matches("1.0000001 1e3", "1 1000", 1e-6));
    cr_expect(matches("2000000001.0", "2e9", 1e-6));
    cr_expect_not(matches("1.00001", "1", 1e-6));
    cr_expect_not(matches("1000000008", "1000000007", 1e-6));
    cr_expect_not(matches("nan", "1.0", 1e-6));
    cr_expect_not(matches("1e999", "2e999", 1e-6));
    cr_expect_not(matches("0x1", "1.0", 1e-6));
    cr_expect_not(matches("1.0.0", "1.0", 1e-6));
}

Test(score, pass_at_k_is_one_minus_a_ratio_of_binomials)
{
    cr_expect_float_eq(mf_pass_at_k(10, 2, 5), 7 / 9.0, 1e-12);
    cr_expect_float_eq(mf_pass_at_k(200, 1, 100), 0.5, 1e-12);
    for (int n = 1; n <= 10; n++)
        for (int c = 0; c <= n; c++)
            for (int k = 1; k <= n; k++) {
                int draws = 0;
                int hits = 0;
                for (unsigned set = 0; set < 1U << n; set++)
                    if (__builtin_popcount(set) == k) {
                        draws++;
                        hits += (set & ((1U << c) - 1)) != 0;
                    }
                cr_assert_float_eq(mf_pass_at_k(n, c, k), (double)hits / draws, 1e-12);
            }
}

Test(score, a_fault_is_not_a_wrong_answer)
{
    MF_CLEANUP(mf_scores_free) mf_scores scores = {0};
    mf_json_each(parsed("[{\"task_id\":1,\"passed\":true},{\"task_id\":\"1\",\"passed\":false},"
                        "{\"task_id\":1,\"passed\":null},{\"task_id\":2,\"passed\":null}]"),
                 row)
        cr_assert_eq(mf_scores_add(&scores, row, NULL), 0);
    cr_expect_eq(scores.unjudged, 2);
    cr_expect_float_eq(mf_scores_pass_at(&scores, 1, false), 0.5, 1e-12);
    cr_expect_lt(mf_scores_pass_at(&scores, 3, false), 0);
}

Test(score, both_spellings_of_an_mbpp_id_are_one_problem)
{
    MF_CLEANUP(mf_scores_free) mf_scores scores = {0};
    mf_json_each(
        parsed("[{\"task_id\":2,\"passed\":true},{\"task_id\":\"Mbpp/2\",\"passed\":false}]"), row)
        cr_assert_eq(mf_scores_add(&scores, row, NULL), 0);
    cr_expect_float_eq(mf_scores_pass_at(&scores, 2, false), 1, 1e-12);
}

Test(score, a_problem_without_plus_tests_does_not_fail_them)
{
    MF_CLEANUP(mf_scores_free) mf_scores scores = {0};
    mf_json_each(
        parsed("[{\"task_id\":1,\"passed\":true},"
               "{\"task_id\":2,\"passed\":false,\"base_passed\":true,\"plus_passed\":false}]"),
        row)
        cr_assert_eq(mf_scores_add(&scores, row, NULL), 0);
    cr_expect_float_eq(mf_scores_pass_at(&scores, 1, true), 0.5, 1e-12);
}

static bool equal(const char *value, const char *expected, double tolerance)
{
    mf_auto_json json_object *a = NULL;
    mf_auto_json json_object *b = NULL;
    cr_assert_eq(mf_json_parse_marked(&a, value, strlen(value), NULL), 0, "%s", value);
    cr_assert_eq(mf_json_parse_marked(&b, expected, strlen(expected), NULL), 0, "%s", expected);
    return mf_exact_equal(a, b, tolerance);
}

Test(exact, equality_is_pythons)
{
    cr_expect(equal("[1.0, true, null, {\"a\": 1, \"b\": 2}]", "[1,1,null,{\"b\":2,\"a\":1}]", 0));
    cr_expect(equal("-100000000000000000000001", "-100000000000000000000001", 0));
    cr_expect(equal("[Infinity, NaN]", "[Infinity, NaN]", 0));
    cr_expect(equal("0.1000001", "0.1", 1e-6));
    cr_expect_not(equal("100000000000000000000001", "100000000000000000000002", 1e-6));
    cr_expect_not(equal("9007199254740993", "9007199254740992", 1e-6));
    cr_expect_not(equal("\"1\"", "1", 0));
    cr_expect_not(equal("null", "0", 0));
    cr_expect_not(equal("[]", "{}", 0));
    cr_expect_not(equal("{\"a\": null}", "{\"b\": null}", 0));
}

Test(exact, marking_never_changes_what_is_valid_or_a_string)
{
    static const char *const pieces[] = {"\"", "\\", "12345678901234567890", "[", "]", ",", "-",
                                         ".",  "1"};
    unsigned seed = 1;
    mf_auto_buf mf_buf text = MF_BUF(4096);
    for (int i = 0; i < 10 * ROUNDS; i++) {
        jumble(&text, &seed, pieces, MF_COUNT(pieces));
        mf_auto_json json_object *plain = NULL;
        mf_auto_json json_object *exact = NULL;
        int valid = mf_json_parse(&plain, text.data, text.len, NULL);
        int marked = mf_json_parse_marked(&exact, text.data, text.len, NULL);
        cr_assert(valid < 0 || marked == 0, "%s", text.data);
        if (json_object_is_type(plain, json_type_string))
            cr_assert(json_object_equal(plain, exact), "%s", text.data);
    }
}

#define auto_languages MF_CLEANUP(mf_languages_free)

Test(chat, replies)
{
    static const char *const cases[][2] = {
        {"    return 1\n", NULL},
        {"    '''\n    ```\n    x\n    ```\n    '''\n    return 1\n", NULL},
        {"Use ```f()``` here", NULL},
        {"a\r\n```Python\r\ndef f(): 1\r\n```\r\nb", "def f(): 1\r\n"},
        {"1. Step\n   ~~~py\n   def f():\n       1\n   ~~~", "def f():\n    1\n"},
        {"One of +-/*:\n```\ndef f(): '*/'\n```", "def f(): '*/'\n"},
        {"```python\ndef f(): 1", "def f(): 1\n"},
        {"```sh\npip install f\n```\n```\ndef f(): 1\n```\n```python\nf()\n```", "def f(): 1\n"},
        {"```python\ndef f(): 1\n```\nNo:\n```python\ndef f(): 2\n```", "def f(): 2\n"},
        {"```python\ndef g(): 1\n```\n```python\ndef f(): g()\n```",
         "def g(): 1\n\ndef f(): g()\n"},
        {"```python\nimport os, re\n```\n```python\ndef f(): re.A\n```",
         "import os, re\ndef f(): re.A\n"},
        {"```\ndef g(): b\n```\n```\ndef f(): g()\n```\n```\nfrom a import (\n  b,\n)\n```",
         "from a import (\n  b,\n)\ndef g(): b\n\ndef f(): g()\n"},
        {"```\nfrom math import *\n```\n```\nprint(e)\n```", "from math import *\nprint(e)\n"},
        {"```\nimport absent\n```\n```\ndef f(): 1\n```", "def f(): 1\n"},
        {"```\nimport re\n```\n```\nimport re\ndef f(): re\n```", "import re\ndef f(): re\n"},
        {"```python\nimport re\n```\n```python\n    return re\n```", "    return re\n"},
        {"```\nimport re\n```\n```\nfrom __future__ import annotations\ndef f(): re\n```",
         "from __future__ import annotations\nimport re\ndef f(): re\n"},
        {"````python\ndef f():\n  '''\n```\n'''\n````", "def f():\n  '''\n```\n'''\n"},
        {"<think>\n```python\ndef f(): 1\n</think>\n```python\ndef f(): 2\n```", "def f(): 2\n"},
        {"    return 1\n```\nThat is all.\n```python\nf()\n```", "    return 1\n"},
        {"import os\ndef f(): 1\n```\nThat is all.", "import os\ndef f(): 1\n"},
    };
    auto_languages mf_languages languages;
    cr_assert_eq(mf_languages_load(&languages, NULL), 0);
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_auto_buf mf_buf code = MF_BUF(4096);
        int found = mf_chat_extract(&code, cases[i][0], languages.items, "f");
        cr_expect_eq(found, cases[i][1] != NULL, "%s", cases[i][0]);
        cr_expect_str_eq(mf_buf_text(&code), cases[i][1] ? cases[i][1] : "");
    }
}

Test(chat, any_text_gives_no_more_than_it_holds)
{
    static const char *const pieces[] = {"```",    "~~~",      "\n",         "\n", "  ",
                                         "python", "def f():", "def g(): f", "g",  "'''",
                                         "/*",     "</think>", "\r"};
    auto_languages mf_languages languages;
    cr_assert_eq(mf_languages_load(&languages, NULL), 0);
    unsigned seed = 2;
    mf_auto_buf mf_buf reply = MF_BUF(4096);
    for (int i = 0; i < ROUNDS; i++) {
        jumble(&reply, &seed, pieces, MF_COUNT(pieces));
        mf_auto_buf mf_buf code = MF_BUF(reply.len);
        cr_assert_geq(mf_chat_extract(&code, reply.data, i % 2 ? languages.items : NULL, "f"), 0,
                      "%s", reply.data);
    }
}

Test(golang, imports_are_those_used)
{
    mf_auto_buf mf_buf out = MF_BUF(4096);
    mf_go_program(&out, "",
                  "package x\nimport (\n\t\"os\"\n\tr \"math/rand\"\n)\nimport \"sort\"\n"
                  "// os.Exit\nvar a = r.Int() + r.Int() + f(\"sort.Ints\", b.fmt.X, math.Pi)\n",
                  parsed("[\"fmt\", \"math\"]"));
    cr_expect(strstr(out.data, "package main; import r \"math/rand\"; import math \"math\"; \n"),
              "%s", out.data);
    assert_lacks(out.data, "package x");
}

Test(golang, any_source_keeps_its_lines)
{
    static const char *const pieces[] = {"import", " ",  "(",  ")", "\"", "\n", "fmt",
                                         ".X",     "/*", "//", "`", "\\", "'",  "package "};
    unsigned seed = 3;
    mf_auto_buf mf_buf source = MF_BUF(4096);
    for (int i = 0; i < ROUNDS; i++) {
        jumble(&source, &seed, pieces, MF_COUNT(pieces));
        mf_buf_puts(&source, "\n");
        mf_auto_buf mf_buf out = MF_BUF(4096);
        cr_assert_eq(mf_go_program(&out, "", source.data, NULL), 0);
        int lines = 0;
        for (size_t at = 0; at < MF_MAX(source.len, out.len); at++)
            lines += (at < source.len && source.data[at] == '\n') -
                     (at < out.len && out.data[at] == '\n');
        cr_assert_eq(lines, 0, "%s", source.data);
    }
}

Test(memo, forgets_the_oldest)
{
    MF_CLEANUP(mf_memo_free) mf_memo memo = MF_MEMO;
    json_object *verdict = parsed("{\"wall_ms\":1.10}");
    char key[16];
    for (int i = 0; i < 40000; i++) {
        snprintf(key, sizeof key, "%d", i);
        mf_memo_put(&memo, key, verdict);
    }
    cr_expect_null(mf_memo_get(&memo, "0"));
    mf_auto_json json_object *found = mf_memo_get(&memo, "30000");
    cr_expect_str_eq(mf_json_text(found, NULL), "{\"wall_ms\":1.10}");
}
