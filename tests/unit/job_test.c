#include "sandbox/files.h"
#include "support/random.h"
#include "support/shell.h"
#include "wire/messages.h"

Test(job, a_path_is_cleaned_or_refused)
{
    static const char *const parts[] = {"/", "/", ".", "..", "a", "work", "..."};
    uint64_t seed = 7;
    for (int round = 0; round < 20000; round++) {
        mf_auto_buf mf_buf path = MF_BUF(100);
        for (size_t n = random_below(&seed, 7); n > 0; n--)
            mf_buf_puts(&path, parts[random_below(&seed, MF_COUNT(parts))]);
        mf_auto_free char *clean = NULL;
        if (mf_work_path(&clean, mf_buf_text(&path), NULL) < 0 || strcmp(clean, ".") == 0)
            continue;
        mf_auto_buf mf_buf framed = MF_BUF(100);
        mf_buf_printf(&framed, "/%s/", clean);
        cr_assert(!strstr(framed.data, "//") && !strstr(framed.data, "/../") &&
                      !strstr(framed.data, "/./"),
                  "%s", path.data);
    }
}

Test(job, a_mistake_is_named)
{
    const char *const cases[][2] = {
        {"{}", "needs \"code\" or \"argv\""},
        {"[]", "must be a JSON object"},
        {"{\"code\": 1}", "code must be a string"},
        {"{\"code\": \"\", \"timout\": 1}", "unknown field \"timout\""},
        {"{\"code\": \"\", \"limits\": {\"memroy\": 1}}", "limits.memroy"},
        {"{\"code\": \"\", \"limits\": {\"memory\": \"lots\"}}", "not a size"},
        {"{\"code\": \"\", \"files\": {\"../x\": \"\"}}", "\"..\""},
        {"{\"code\": \"\", \"files\": {\"x\": {\"base64\": \"!\"}}}", "base64"},
        {"{\"argv\": [\"a\\u0000b\"]}", "NUL"},
        {"{\"code\": \"\", \"allow_hosts\": [\"example.com\"]}", "not granted"},
        {"{\"code\": \"\", \"secrets\": [\"KEY\"]}", "not granted"},
        {"{\"code\": \"\", \"pip\": [\"six\"]}", "not granted"},
        {"{\"code\": \"\", \"image\": \"debian\"}", "unknown field"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_auto_job mf_job job = MF_JOB;
        mf_error err;
        cr_assert(mf_job_from_json(&job, parsed(cases[i][0]), &MF_JOB, &err) < 0, "%s",
                  cases[i][0]);
        assert_has(err.message, cases[i][1]);
    }
}

Test(job, any_value_in_any_field_is_read_or_refused_as_invalid)
{
    static const char *const fields[] = {"id",        "language", "argv",    "args",    "stdin",
                                         "files",     "env",      "limits",  "collect", "tests",
                                         "tolerance", "secrets",  "session", "metadata"};
    static const char *const values[] = {"null",
                                         "1",
                                         "-0.5",
                                         "true",
                                         "\"x\"",
                                         "[]",
                                         "{}",
                                         "[\"a\"]",
                                         "[null]",
                                         "[{}]",
                                         "{\"a\":\"b\"}",
                                         "{\"base64\":1}",
                                         "[{\"expected\":\"1\"}]",
                                         "{\"cpus\":[]}"};
    uint64_t seed = 8;
    for (int round = 0; round < 3000; round++) {
        mf_auto_buf mf_buf text = MF_BUF(1000);
        mf_buf_puts(&text, "{\"code\":\"\"");
        for (size_t n = random_below(&seed, 4); n > 0; n--)
            mf_buf_printf(&text, ",\"%s\":%s", fields[random_below(&seed, MF_COUNT(fields))],
                          values[random_below(&seed, MF_COUNT(values))]);
        mf_buf_puts(&text, "}");
        mf_auto_job mf_job job = MF_JOB;
        mf_auto_job mf_job copy = MF_JOB;
        mf_error err = {0};
        int rc = mf_job_from_json(&job, parsed(text.data), &MF_JOB, &err);
        cr_assert(rc == 0 ? mf_job_copy(&copy, &job, NULL) == 0 : err.code == MAYFLY_EINVALID, "%s",
                  text.data);
    }
}

/* What a supervisor that had been taken over could send. */
static int offer(const char *path, size_t path_len, int64_t size, int64_t mode, size_t sent)
{
    scratch();
    mf_auto_result mf_result result = MF_RESULT;
    cr_assert(mf_out_dir_prepare("out", true, NULL) == 0);
    mf_receiver files = {.result = &result,
                         .out_dir = "out",
                         .budget = 100,
                         .root = -1,
                         .dir = -1,
                         .draft = MF_DRAFT};
    mf_auto_buf mf_buf payload = MF_BUF(1000);
    mf_buf_add(&payload, &(mf_wire_file){size, mode, MF_FILE_SENT}, sizeof(mf_wire_file));
    mf_buf_add(&payload, path, path_len);
    int rc =
        mf_receiver_take(&files, &(mf_frame){MF_FRAME_FILE, 0, payload.data, payload.len}, NULL);
    if (rc == 0)
        rc = mf_receiver_take(&files, &(mf_frame){MF_FRAME_FILE_DATA, 0, "abcd", sent}, NULL);
    return mf_receiver_close(&files) ? rc : -1;
}

Test(files, a_lying_container_writes_nothing)
{
    const char *const paths[] = {"../escape", "a/../../escape", "/work/x", "/escape", ".", "a//b"};
    for (size_t i = 0; i < MF_COUNT(paths); i++)
        cr_assert(offer(paths[i], strlen(paths[i]), 1, 0644, 1) < 0, "%s", paths[i]);
    cr_assert(offer("a\0b", 3, 1, 0644, 1) < 0);
    cr_assert(offer("long", 4, 1, 0644, 4) < 0);
    cr_assert(offer("short", 5, 4, 0644, 1) < 0);
    cr_assert(offer("huge", 4, 101, 0644, 1) < 0);
    cr_assert(offer("negative", 8, -1, 0644, 1) < 0);
    cr_assert_str_eq(sh("find . -type f").out, "");

    cr_assert(offer("setuid", 6, 1, 0106777, 1) == 0);
    assert_exit(sh("test -x out/setuid && ! test -u out/setuid && ! test -g out/setuid"), 0);
}
