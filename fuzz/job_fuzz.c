/* A jobs file, as `mayfly batch` reads it: no row gets more than the command line granted. */
#include "fuzz.h"

#include "base/io.h"
#include "batch/records.h"
#include "sandbox/result.h"

#include <fcntl.h>

static const mf_job *granted(void)
{
    static mf_job base = {.input_fd = -1};
    if (!base.secret_count) {
        CHECK(mf_job_add_secret(&base, "KEY", "hunter2", 7, NULL) == 0);
        CHECK(mf_strv_add(&base.allow_hosts, "*.example") == 0);
        CHECK(mf_strv_add(&base.pip, "six") == 0);
    }
    return &base;
}

static void read_job(const mf_record *record)
{
    mf_auto_json json_object *object = NULL;
    mf_auto_job mf_job job = MF_JOB;
    mf_auto_job mf_job copy = MF_JOB;
    mf_auto_result mf_result result = MF_RESULT;
    mf_error err = {0};
    if (mf_record_parse(&object, record, &err) < 0 ||
        mf_job_from_json(&job, object, granted(), &err) < 0) {
        CHECK(err.code == MAYFLY_EINVALID && *err.message);
        mf_result_fail(&result, &err);
    } else {
        CHECK(mf_job_copy(&copy, &job, &err) == 0);
        fuzz_check_job(&copy, &granted()->allow_hosts);
        for (size_t i = 0; i < copy.pip.count; i++)
            CHECK(mf_strv_has(&granted()->pip, copy.pip.items[i]));
    }
    mf_result_identify(&result, &job);
    fuzz_check_json(mf_result_to_json(&result));
}

void fuzz(const char *text, size_t len)
{
    mf_auto_close int file = creat("jobs", 0600);
    CHECK(mf_write_all(file, text, len) == 0);
    mf_auto_records mf_records *records = NULL;
    mf_auto_record mf_record record = MF_RECORD(4096);
    mf_error err;
    if (mf_records_open(&records, "jobs", NULL, &err) == 0)
        for (int i = 0; i < 100 && mf_records_next(&record, records, &err) > 0; i++)
            read_job(&record);
    CHECK(unlink("jobs") == 0);
}
