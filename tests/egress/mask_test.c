#include "sandbox/mask.h"
#include "support/shell.h"

static mf_secret secret(const char *value)
{
    return (mf_secret){.value = {.data = (char *)value, .len = strlen(value)}};
}

static void check(const mf_secret *secrets, size_t count, const char *text, size_t step,
                  const char *expected)
{
    mf_auto_buf mf_buf out = MF_BUF(SIZE_MAX);
    mf_mask mask = {0};
    size_t len = strlen(text);
    for (size_t at = 0; at < len; at += step)
        cr_assert_eq(mf_mask_feed(&out, &mask, secrets, count, text + at, MF_MIN(step, len - at)),
                     0);
    cr_assert_eq(mf_mask_finish(&out, &mask), 0);
    cr_assert(strcmp(mf_buf_text(&out), expected) == 0, "%.200s gave %.200s", text, out.data);
    cr_assert_eq(mask.found, strcmp(text, expected) != 0);
}

Test(mask, every_spelling_at_every_split)
{
    static const char *const cases[][3] = {
        {"hunter2\n", "a hunter2 b hunter2\n", "a *** b ***\n"},
        {"hunter2\r\n", "hunter2\nhunter2", "***\n***"},
        {"\xEF\xBB\xBF hunter2 \n", "[hunter2]", "[***]"},
        {"one\r\ntwo\r\n", "one\ntwo, one\r\ntwo", "***, ***"},
        {"one\ntwo\n", "'one\\ntwo\\n' one\r\ntwo", "'***\\n' ***"},
        {"abab", "xababab abax", "x*** abax"},
        {"hunter2", "hunter", "hunter"},
        {"\n", "a\nb", "a\nb"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_secret value = secret(cases[i][0]);
        for (size_t step = 1; step <= strlen(cases[i][1]); step++)
            check(&value, 1, cases[i][1], step, cases[i][2]);
    }
}

static void random_text(char *out, size_t len, unsigned *seed)
{
    for (size_t i = 0; i < len; i++)
        out[i] = "aabc"[rand_r(seed) % 4];
    out[len] = '\0';
}

static void mask_naively(mf_buf *out, const mf_secret *secrets, size_t count, const char *text)
{
    size_t end = 0;
    bool masking = false;
    for (size_t at = 0; text[at]; at++) {
        for (size_t i = 0; i < count; i++)
            if (strncmp(text + at, secrets[i].value.data, secrets[i].value.len) == 0)
                end = MF_MAX(end, at + secrets[i].value.len);
        if (at >= end)
            mf_buf_add(out, text + at, 1);
        else if (!masking)
            mf_buf_puts(out, MF_MASK_TEXT);
        masking = at < end;
    }
}

Test(mask, agrees_with_a_naive_search)
{
    static char text[100001];
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char values[3][10];
        mf_secret secrets[3];
        for (size_t i = 0; i < 3; i++) {
            random_text(values[i], 1 + (size_t)rand_r(&seed) % 9, &seed);
            secrets[i] = secret(values[i]);
        }
        size_t len = round % 200 ? 80 : sizeof text - 1;
        random_text(text, len, &seed);
        mf_auto_buf mf_buf expected = MF_BUF(SIZE_MAX);
        mask_naively(&expected, secrets, 3, text);
        check(secrets, 3, text, 1 + (size_t)rand_r(&seed) % len, expected.data);
    }
}

Test(mask, holds_back_only_what_may_become_a_value)
{
    mf_secret value = secret("hunter2\n");
    mf_auto_buf mf_buf out = MF_BUF(100);
    mf_mask mask = {0};
    mf_mask_feed(&out, &mask, &value, 1, "name? hun", 9);
    cr_assert_str_eq(out.data, "name? ");
    mf_mask_feed(&out, &mask, &value, 1, "t! hunter2", 10);
    cr_assert_str_eq(out.data, "name? hunt! ***");
    mf_mask_finish(NULL, &mask);
}

/* A quadratic search would take hours here. */
Test(mask, the_longest_value_against_a_stream_that_nearly_matches)
{
    static char value[MF_MAX_SECRET + 1], text[4 * MF_MIB + 1];
    memset(value, 'a', sizeof value - 1);
    memset(text, 'a', sizeof text - 1);
    mf_secret longest = secret(value);
    check(&longest, 1, text, 70000, "***");
    value[MF_MAX_SECRET - 1] = 'b';
    check(&longest, 1, text, 16, text);
}

Test(mask, names_and_errors_in_a_result)
{
    mf_secret value = secret("hunter2\n");
    mf_auto_result mf_result result = MF_RESULT;
    mf_set_string(&result.wanted_host, "hunter2.example");
    mf_strv_add(&result.withheld, "hun");
    mf_strv_add(&result.withheld, "ter2 hunter2");
    mf_error_set(&result.error, MAYFLY_EINVALID, "no hunter2 here");
    result.egress = json_tokener_parse("[{\"host\": \"hunter2.test\", \"reason\": null}]");
    cr_assert_eq(mf_mask_result(&result, &value, 1), 0);
    cr_assert_eq(mf_mask_egress(result.egress, &value, 1), 0);
    cr_assert_str_eq(result.wanted_host, "***.example");
    cr_assert_str_eq(result.withheld.items[0], "hun");
    cr_assert_str_eq(result.withheld.items[1], "ter2 ***");
    cr_assert_str_eq(result.error.message, "no *** here");
    assert_member(json_object_array_get_idx(result.egress, 0), "host", "***.test");
}
