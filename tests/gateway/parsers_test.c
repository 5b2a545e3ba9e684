#include "gateway/address.h"
#include "gateway/parse.h"
#include "gateway/words.h"
#include "server.h"

static void assert_words(const char *line, const char *expected)
{
    mf_auto_strv mf_strv words = {0};
    cr_assert_eq(mf_split_words(&words, line, NULL), 0);
    mf_auto_json json_object *list = mf_json_new_strings(&words);
    cr_assert_str_eq(mf_json_text(list, NULL), expected);
}

Test(words, shell_syntax_stays_literal)
{
    assert_words(" echo a|b && $(id) `x` * >f #c ~ ",
                 "[\"echo\",\"a|b\",\"&&\",\"$(id)\",\"`x`\",\"*\",\">f\",\"#c\",\"~\"]");
    assert_words("a'b c'd \"\" e\\ f \\\n g", "[\"ab cd\",\"\",\"e f\",\"g\"]");
    assert_words(" \t\n", "[]");
    mf_auto_strv mf_strv words = {0};
    mf_error err;
    cr_assert_eq(mf_split_words(&words, "echo 'a", &err), -1);
    assert_has(err.message, "does not close");
}

Test(words, quoting_agrees_with_bash)
{
    unsigned seed = 6;
    mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
    mf_auto_buf mf_buf ours = MF_BUF(MF_MIB);
    for (int round = 0; round < 2000; round++) {
        char line[16] = {0};
        for (size_t i = 0; i < 12; i++)
            line[i] = "ab  \t'\"\\"[rand_r(&seed) % 8];
        line[12] = 'z';
        mf_auto_strv mf_strv words = {0};
        if (mf_split_words(&words, line, NULL) < 0)
            continue;
        mf_buf_printf(&script, "printf '<%%s>' %s; echo\n", line);
        for (size_t i = 0; i < words.count; i++)
            mf_buf_printf(&ours, "<%s>", words.items[i]);
        mf_buf_puts(&ours, "\n");
    }
    put("script", script.data);
    cr_assert_gt(ours.len, 5000);
    cr_assert_str_eq(sh("bash script").out, ours.data);
}

Test(parse, values_are_counted_outside_strings_only)
{
    static const char *const cases[][4] = {{"[", "{},", "1]", "more than"},
                                           {"{'\"':[", "[],", "1]}", "more than"},
                                           {"[\"\\\"", "{},", "\"]", NULL}};
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_auto_buf mf_buf text = MF_BUF(MF_MIB);
        mf_buf_puts(&text, cases[i][0]);
        for (int n = 0; n < MF_MAX_REQUEST_VALUES; n++)
            mf_buf_puts(&text, cases[i][1]);
        mf_buf_puts(&text, cases[i][2]);
        mf_auto_json json_object *value = NULL;
        mf_error err = {0};
        cr_assert_eq(mf_parse_request(&value, text.data, text.len, &err), cases[i][3] ? -1 : 0);
        assert_has(err.message, cases[i][3] ? cases[i][3] : "");
    }
}

Test(address, only_our_names_and_origin_pass)
{
    mf_strv names = {(char *[]){"Box.example", NULL}, 1};
    static const char *const good[] = {"localhost", "LOCALHOST:80", "127.0.0.1:8080", "[::1]:1",
                                       "box.example:443"};
    static const char *const bad[] = {NULL,
                                      "",
                                      "evil.example",
                                      "localhost.evil.example",
                                      "127.0.0.1.evil.example",
                                      "localhost:80@evil.example",
                                      "[::1",
                                      "[::1]x",
                                      "a.box.example"};
    for (size_t i = 0; i < MF_COUNT(good); i++)
        cr_assert(mf_host_allowed(good[i], &names), "%s", good[i]);
    for (size_t i = 0; i < MF_COUNT(bad); i++)
        cr_assert(!mf_host_allowed(bad[i], &names), "case %zu", i);
    cr_assert(mf_origin_allowed("https://localhost:1", "localhost:1", true));
    cr_assert(!mf_origin_allowed("http://localhost:1", "localhost:1", true));
    cr_assert(!mf_origin_allowed("http://localhost:2", "localhost:1", false));
    cr_assert(!mf_origin_allowed("null", "localhost", false));
}
