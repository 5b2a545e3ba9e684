#include "base/codec.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "support/random.h"
#include "support/shell.h"

#include <locale.h>
#include <wchar.h>

static int parse_size(int64_t *bytes, const char *text, mf_error *err)
{
    mf_limits limits = {0};
    if (mf_limits_set(&limits, "max_output", text, err) < 0)
        return -1;
    *bytes = limits.max_output;
    return 0;
}

Test(limits, sizes_and_durations_read_as_documented)
{
    const struct {
        int (*parse)(int64_t *, const char *, mf_error *);
        const char *text;
        int64_t value; /* -1 if it is refused */
    } cases[] = {
        {parse_size, "512m", 512 * MF_MIB},
        {parse_size, "1.5G", 1536 * MF_MIB},
        {parse_size, "64KiB", 65536},
        {parse_size, "1000", 1000},
        {parse_size, "", -1},
        {parse_size, "-1", -1},
        {parse_size, "1e3", -1},
        {parse_size, "12 monkeys", -1},
        {parse_size, "99999999999t", -1},
        {mf_parse_duration, "3", 3000},
        {mf_parse_duration, "2.5s", 2500},
        {mf_parse_duration, "500ms", 500},
        {mf_parse_duration, "2m", 120000},
        {mf_parse_duration, "0.00001", 1},
        {mf_parse_duration, "nan", -1},
        {mf_parse_duration, "1,5", -1},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        int64_t value = -1;
        cases[i].parse(&value, cases[i].text, NULL);
        cr_assert_eq(value, cases[i].value, "%s", cases[i].text);
    }
}

Test(limits, numbers_are_read_as_programs_write_them)
{
    mf_limits limits = {0};
    cr_assert(mf_limits_from_json(
                  &limits, parsed("{\"timeout\": 2.5E+00, \"memory\": 2.56e8, \"pids\": 64.0}"),
                  NULL) == 0);
    cr_assert(limits.timeout_ms == 2500 && limits.memory == 256000000 && limits.pids == 64);
    cr_assert(mf_limits_from_json(&limits, parsed("{\"pids\": 1.5}"), NULL) < 0);
}

Test(limits, any_limits_survive_their_json)
{
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        mf_limits limits = {.timeout_ms = round % 9 ? 1 + (int64_t)random_below(&seed, 10000000)
                                                    : MF_UNLIMITED,
                            .memory = 16 * MF_MIB + 3 * (int64_t)random_below(&seed, INT32_MAX),
                            .millicpus = 10 + (int64_t)random_below(&seed, 64000),
                            .pids = (int64_t)random_below(&seed, 1000)};
        mf_limits again = {0};
        mf_auto_json json_object *object = mf_limits_to_json(&limits);
        cr_assert(mf_limits_from_json(&again, object, NULL) == 0);
        cr_assert(memcmp(&limits, &again, sizeof limits) == 0, "%s", mf_json_text(object, NULL));
    }
}

static size_t awkward_bytes(char *out, size_t most, uint64_t *seed)
{
    static const char pieces[] =
        "a\n\x1b\x1b[[]0;m52P\\\a\x80\x9b\x9d\xa0\xbf\xc2\xc2\xe0\xed\xf0\xf4";
    size_t len = random_below(seed, most);
    for (size_t i = 0; i < len; i++)
        out[i] = pieces[random_below(seed, sizeof pieces - 1)];
    out[len] = '\0';
    return len;
}

Test(text, repair_agrees_with_the_c_library)
{
    cr_assert(setlocale(LC_CTYPE, "C.UTF-8"));
    uint64_t seed = 4;
    for (int round = 0; round < 20000; round++) {
        char data[9];
        size_t len = awkward_bytes(data, sizeof data, &seed);
        wchar_t wide[sizeof data];
        size_t count = mbstowcs(wide, data, sizeof data);
        bool valid = count != (size_t)-1;
        for (size_t i = 0; valid && i < count; i++)
            valid = wide[i] <= 0x10ffff;
        cr_assert_eq(mf_utf8_valid(data, len), valid);
        mf_auto_buf mf_buf repaired = MF_BUF(100);
        mf_utf8_repair(&repaired, data, len);
        cr_assert(mf_utf8_valid(repaired.data, repaired.len));
        cr_assert_eq(strcmp(mf_buf_text(&repaired), data) == 0, valid);
    }
}

Test(codec, base64_is_exact_or_refused)
{
    uint64_t seed = 5;
    for (int round = 0; round < 2000; round++) {
        char data[200];
        size_t len = awkward_bytes(data, sizeof data, &seed);
        mf_auto_buf mf_buf text = MF_BUF(1000);
        mf_auto_buf mf_buf again = MF_BUF(1000);
        cr_assert(mf_base64_encode(&text, data, len) == 0 &&
                  mf_base64_decode(&again, text.data, text.len) == 0);
        cr_assert(again.len == len && memcmp(again.data, data, len) == 0);
    }
    const char *const bad[] = {"YQ", "YWJj-ZGVm", "YW*j", "YQ==YQ=="};
    for (size_t i = 0; i < MF_COUNT(bad); i++) {
        mf_auto_buf mf_buf bytes = MF_BUF(100);
        cr_assert(mf_base64_decode(&bytes, bad[i], strlen(bad[i])) < 0, "%s", bad[i]);
    }
}

Test(json, only_one_whole_value_parses)
{
    const char *const bad[] = {"", "{", "{} {}", "{}x", "{\"a\":1,}", "\"\xff\""};
    for (size_t i = 0; i < MF_COUNT(bad); i++) {
        json_object *value = NULL;
        cr_assert(mf_json_parse(&value, bad[i], strlen(bad[i]), NULL) < 0, "%s", bad[i]);
    }
    cr_assert_eq(json_object_get_int(parsed("12")), 12);
    assert_member(parsed(" {\"a\": 1}\r\n"), "a", "1");
}

Test(json, text_past_ascii_parses_and_loosens_nothing)
{
    const char *const bad[] = {"[\"é\",]", "[\"é\"/**/]", "[\"é\\\\\",]", "[é]",
                               "1é",       "{}é",         "\"\\é\"",      "\"é"};
    for (size_t i = 0; i < MF_COUNT(bad); i++) {
        json_object *value = NULL;
        cr_assert(mf_json_parse(&value, bad[i], strlen(bad[i]), NULL) < 0, "%s", bad[i]);
    }
    uint64_t seed = 8;
    const char *const pieces[] = {"a", "é", "€", "😀", "\"", "\\", "\n", "\x01", "'", "/*"};
    for (int round = 0; round < 5000; round++) {
        mf_auto_buf mf_buf word = MF_BUF(100);
        for (size_t count = random_below(&seed, 8); count > 0; count--)
            mf_buf_puts(&word, pieces[random_below(&seed, MF_COUNT(pieces))]);
        mf_auto_json json_object *object = json_object_new_object();
        mf_json_set_string(object, mf_buf_text(&word), mf_buf_text(&word));
        const char *text = mf_json_text(object, NULL);
        cr_assert(json_object_equal(parsed(text), object), "%s", text);
    }
}

Test(terminal, only_listed_sequences_pass_however_they_are_split)
{
    uint64_t seed = 6;
    for (int round = 0; round < 20000; round++) {
        char data[24];
        size_t len = awkward_bytes(data, sizeof data, &seed);
        size_t cut = random_below(&seed, len + 1);
        mf_auto_buf mf_buf out = MF_BUF(1000);
        cli_terminal terminal = {0};
        cli_terminal_filter(&out, &terminal, data, cut);
        cli_terminal_filter(&out, &terminal, data + cut, len - cut);
        cli_terminal_finish(&out, &terminal);
        cr_assert(mf_utf8_valid(out.data, out.len));
        for (const char *at = mf_buf_text(&out); *at; at++) {
            cr_assert(*at != '\xc2' || (unsigned char)at[1] >= 0xa0, "a C1 control passed");
            cr_assert(*at != '\x1b' ||
                      (at[1] == '[' && at[2 + strspn(at + 2, "0123456789;")] == 'm'));
        }
    }
}

Test(terminal, colours_and_text_pass)
{
    const char *text = "\x1b[1;31mr\xc3\xa9"
                       "d\x1b[0m\r\x1b[K\t\xf0\x9f\x90\x9b\n";
    mf_auto_buf mf_buf out = MF_BUF(1000);
    cli_terminal terminal = {0};
    for (const char *at = text; *at; at++)
        cli_terminal_filter(&out, &terminal, at, 1);
    cr_assert_str_eq(out.data, text);
}

/* With a second look at the clock, a wait that was nearly over became one without end. */
Test(macros, min_and_max_evaluate_each_argument_once)
{
    int64_t left = 1;
    cr_assert_eq(MF_MAX(left--, 0), 1);
    cr_assert_eq(MF_MIN(5, MF_MIN(left--, 7)), 0);
    cr_assert_eq(left, -1);
}
