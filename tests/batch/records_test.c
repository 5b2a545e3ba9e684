#include "base/io.h"
#include "batch/records.h"
#include "support/shell.h"

#include <fcntl.h>
#include <stdio.h>

/* Each record as "LINE:JSON " or "LINE:(why) ", and then any error. */
static const char *listing(const char *path, size_t limit)
{
    static mf_buf text = {.max = MF_GIB};
    mf_buf_cut(&text, 0);
    mf_error err = {0};
    mf_auto_records mf_records *records = NULL;
    mf_auto_record mf_record record = MF_RECORD(limit);
    int got = mf_records_open(&records, path, NULL, &err);
    for (int64_t index = 0; got >= 0 && (got = mf_records_next(&record, records, &err)) > 0;) {
        mf_auto_json json_object *value = NULL;
        cr_assert_eq(record.index, index++);
        if (mf_record_parse(&value, &record, &err) == 0)
            mf_buf_printf(&text, "%d:%s ", (int)record.line, mf_json_text(value, NULL));
        else
            mf_buf_printf(&text, "%d:(%.14s) ", (int)record.line, err.message);
    }
    if (got < 0)
        mf_buf_puts(&text, err.message);
    return mf_buf_text(&text);
}

static const char *of(const char *text)
{
    put("in", text);
    return listing("in", MF_MAX_RECORD);
}

Test(records, lines_as_people_save_them)
{
    const char *two = "1:{\"a\":1} 2:{\"a\":2} ";
    cr_assert_str_eq(of("{\"a\":1}\n{\"a\":2}\n"), two);
    cr_assert_str_eq(of("{\"a\":1}\r\n{\"a\":2}"), two);
    cr_assert_str_eq(of("{\"a\":1}\r{\"a\":2}\r"), two);
    cr_assert_str_eq(of("\xef\xbb\xbf{\"a\":1}\n\xef\xbb\xbf{\"a\":2} \t\n\n"), two);
    cr_assert_str_eq(of("\r\n \r\n  {\"a\":1}\r\n\r\n{\"a\":2}"), "3:{\"a\":1} 5:{\"a\":2} ");
    cr_assert_str_eq(of(""), "");
    cr_assert_str_eq(of("\xef\xbb\xbf\n"), "");
}

Test(records, a_bad_first_line_is_only_that)
{
    cr_assert_str_eq(of("{\n{}\n"), "1:(not valid JSON) 2:{} ");
    cr_assert_str_eq(of("{\"a\": \"open\n{}\n"), "1:(not valid JSON) 2:{} ");
    cr_assert_str_eq(of("[1, 2]\n{}\n"), "1:(expected a JSO) 2:{} ");
    cr_assert_str_eq(of("[]\n{}\n"), "1:(expected a JSO) 2:{} ");
    cr_assert_str_eq(of("null\n{} {}\n{}"), "1:(expected a JSO) 2:(not valid JSON) 3:{} ");
}

Test(records, arrays_and_indented_objects)
{
    cr_assert_str_eq(of("[{\"a\":\"],\\\"}\"},{\"b\":[{}]}]"),
                     "1:{\"a\":\"],\\\"}\"} 1:{\"b\":[{}]} ");
    cr_assert_str_eq(of("[\r\n {\r\n  \"a\": 1\r\n },\r\n 7,\r\n {}\r\n]\r\n"),
                     "2:{\"a\":1} 5:(expected a JSO) 6:{} ");
    cr_assert_str_eq(of("{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n"), "1:{\"a\":1} 4:{\"a\":2} ");
    cr_assert_str_eq(of(" [ \n ] \n"), "");
}

Test(records, long_integers_come_back_whole)
{
    cr_assert_str_eq(of("{\"a\":[123456789012345678901234567890,-9223372036854775809,1.50,7]}"),
                     "1:{\"a\":[123456789012345678901234567890,-9223372036854775809,1.50,7]} ");
}

Test(records, a_broken_array_is_an_error)
{
    assert_has(of("[{},\n{\"a\""), "in: it ends inside the record that starts on line 2");
    assert_has(of("[{},{}"), "not closed");
    assert_has(of("[{}\n{}]"), "lacks a comma on line 2");
    assert_has(of("[{},,{}]"), "a record is missing on line 1");
    assert_has(of("[{}]\n[{}]"), "text follows the array on line 2");
}

Test(records, other_encodings_are_named)
{
    assert_exit(sh("for e in UTF-16 UTF-16LE UTF-16BE UTF-32; do\n"
                   "  echo '{\"a\":1}' | iconv -t $e > $e; done; head -c 100 /bin/sh > binary"),
                0);
    const char *const names[] = {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32"};
    for (size_t i = 0; i < MF_COUNT(names); i++)
        assert_has(listing(names[i], 100), "the text is UTF-16 or UTF-32; save it as UTF-8");
    assert_has(listing("binary", 100), "this is not text");
    assert_has(listing(".", 100), "it is a directory");
    assert_has(listing("absent", 100), "cannot read absent: No such file");
}

Test(records, gzip_is_read_whole_or_not_at_all)
{
    assert_exit(
        sh("(echo '{\"a\":1}' | gzip; echo '{\"a\":2}' | gzip) > two\n"
           "echo '{\"a\":1}' | gzip > one; gzip < /dev/null > none\n"
           "for n in $(seq 4 27); do head -c $n one > cut$n; done; test $(wc -c < one) = 28"),
        0);
    cr_assert_str_eq(listing("two", 100), "1:{\"a\":1} 2:{\"a\":2} ");
    cr_assert_str_eq(listing("none", 100), "");
    for (int len = 4; len <= 27; len++) {
        char name[16];
        snprintf(name, sizeof name, "cut%d", len);
        assert_has(listing(name, 100), len < 10 ? "this is not text" : "cut short");
    }
}

Test(records, a_record_past_the_limit_spares_the_others)
{
    put("lines", "{}\n{\"a\":\"0123456789\"}\n{}\n");
    cr_assert_str_eq(listing("lines", 10), "1:{} 2:(the record is ) 3:{} ");
    put("array", "[{},{\"a\":\"0123456789\"},{}]");
    cr_assert_str_eq(listing("array", 10), "1:{} 1:(the record is ) 1:{} ");
}

Test(records, a_pipe_gives_each_line_at_once_and_can_be_cancelled)
{
    scratch();
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    mf_cancel cancel;
    cr_assert_eq(mf_cancel_init(&cancel, NULL), 0);
    mf_auto_records mf_records *records = NULL;
    cr_assert_eq(mf_records_open(&records, "pipe", &cancel, NULL), 0);
    cr_assert(!mf_records_seekable(records));
    mf_auto_close int writer = open("pipe", O_WRONLY);
    mf_auto_record mf_record record = MF_RECORD(100);
    for (int line = 1; line <= 3; line++) {
        dprintf(writer, "{\"code\":\"\"}\r\n");
        cr_assert_eq(mf_records_next(&record, records, NULL), 1);
        cr_assert_eq(record.line, line);
    }
    mf_cancel_raise(&cancel);
    mf_error err = {0};
    cr_assert_eq(mf_records_next(&record, records, &err), -1);
    cr_assert_eq(err.code, MAYFLY_ECANCELLED);
    mf_cancel_close(&cancel);
}

static void add_noise(mf_buf *out, size_t len, unsigned short seed[3])
{
    static const char alphabet[] = "{}[],:\"\\ \r\na1";
    while (len-- > 0)
        mf_buf_add(out, &alphabet[(size_t)nrand48(seed) % sizeof alphabet], 1);
}

static int collect(void *context, json_object *object, const mf_record *record, mf_error *err)
{
    (void)record;
    return mf_json_push(context, json_object_get(object)) ? 0 : mf_no_memory(err);
}

Test(records, every_layout_gives_back_what_was_written)
{
    unsigned short seed[3] = {1, 2, 3};
    mf_auto_json json_object *written = json_object_new_array();
    mf_buf layouts[3] = {MF_BUF(MF_GIB), MF_BUF(MF_GIB), MF_BUF(MF_GIB)};
    for (int i = 0; i < 300; i++) {
        mf_auto_buf mf_buf noise = MF_BUF(MF_MIB);
        add_noise(&noise, (size_t)nrand48(seed) % (i % 50 ? 2000 : 200000), seed);
        json_object *object = mf_json_push(written, json_object_new_object());
        mf_json_set(object, "text", mf_json_new_text(noise.data, noise.len));
        mf_buf_printf(&layouts[0], "%s\r\n", mf_json_text(object, NULL));
        mf_buf_puts(&layouts[1], json_object_to_json_string_ext(object, JSON_C_TO_STRING_PRETTY));
    }
    mf_buf_puts(&layouts[2], mf_json_text(written, NULL));
    for (size_t i = 0; i < MF_COUNT(layouts); i++) {
        put("in", layouts[i].data);
        mf_buf_free(&layouts[i]);
        mf_auto_json json_object *found = json_object_new_array();
        cr_assert_eq(mf_records_each("in", collect, found, NULL, NULL), 0);
        cr_assert(json_object_equal(written, found), "layout %zu", i);
    }
}

Test(records, noise_ends_and_invents_nothing)
{
    unsigned short seed[3] = {4, 5, 6};
    scratch();
    mf_auto_close int fd = open("in", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (int i = 0; i < 3000; i++) {
        mf_auto_buf mf_buf noise = MF_BUF(100);
        add_noise(&noise, 1 + (size_t)nrand48(seed) % 30, seed);
        cr_assert(ftruncate(fd, 0) == 0 && mf_write_all(fd, noise.data, noise.len) == 0);
        mf_auto_records mf_records *records = NULL;
        mf_auto_record mf_record record = MF_RECORD(100);
        cr_assert_eq(mf_records_open(&records, "in", NULL, NULL), 0);
        size_t total = 0;
        while (mf_records_next(&record, records, NULL) > 0) {
            total += record.text.len;
            cr_assert(record.text.len > 0 && total <= noise.len);
            cr_assert(memmem(noise.data, noise.len, record.text.data, record.text.len));
        }
    }
}
