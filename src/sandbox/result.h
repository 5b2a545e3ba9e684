/* What happened to a job. It owns all that it points to. */
#pragma once

#include "engine/image.h"
#include "sandbox/job.h"

typedef struct {
    char *path;
    int64_t size;
    unsigned mode;
    mf_buf data; /* data.data is NULL if the bytes went to out_dir or were not asked for */
} mf_file;

/* The highest of each among the samples taken while the job ran; -1 if there was none. */
typedef struct {
    int64_t memory, processes, open_files, egress_bytes;
} mf_usage;

/* Figures that could not be measured, and an exit code or signal that there was not, are -1. */
typedef struct mayfly_result {
    json_object *id, *metadata;
    mayfly_status status;
    int exit_code, signal;
    mf_buf streams[2]; /* by mf_stream; for a compile error, the compiler's */
    mf_buf evidence;
    bool truncated; /* drop_excess dropped something */

    int64_t wall_us, cpu_us, peak_memory;
    int64_t compile_us;
    mayfly_status compile_status; /* for a compile error: failed, timeout, memory_limit, ... */
    mf_limits limits;             /* as they applied to the step that gave the status */
    bool hit_pids, hit_disk;
    mf_usage usage;
    json_object *anomalies; /* a list, or NULL for none */
    json_object *egress;    /* a list, or NULL without allow_hosts */
    char *wanted_host;      /* the first name that the job tried to resolve */

    mf_file *files;
    size_t file_count;
    mf_strv withheld;     /* "path: why" for each file that was asked for and left out */
    int64_t files_behind; /* see count_files */

    /* With tests, the streams and the status are those of the last test that ran. */
    size_t test_count, tests_passed;

    bool variables_lost; /* a session's interpreter died in this call or since the last */
    mf_image_id image;
    mf_error error; /* set if its code is not 0: why the job is invalid, did not start, ... */
} mf_result;

#define MF_RESULT                   \
    ((mf_result){.exit_code = -1,   \
                 .signal = -1,      \
                 .wall_us = -1,     \
                 .cpu_us = -1,      \
                 .peak_memory = -1, \
                 .compile_us = -1,  \
                 .usage = {-1, -1, -1, -1}})
#define mf_auto_result MF_CLEANUP(mf_result_free)

void mf_result_free(mf_result *result);
void mf_result_drop_files(mf_result *result);
/* Makes it `invalid`, `cancelled` or `sandbox_error`, by the error's code. */
void mf_result_fail(mf_result *result, const mf_error *err);
/* Copies the job's id and metadata. */
void mf_result_identify(mf_result *result, const mf_job *job);
/* Whether it is ok, and passed each test if it had any. */
bool mf_result_passed(const mf_result *result);

const char *mf_status_name(mayfly_status status);
json_object *mf_result_to_json(const mf_result *result);
/* The same, with another function than mf_bytes_to_json for the streams and the files. */
typedef json_object *mf_bytes_encoder(const mf_buf *bytes, bool base64);
json_object *mf_result_to_json_with(const mf_result *result, mf_bytes_encoder *encode);
json_object *mf_bytes_to_json(const mf_buf *bytes, bool base64);
/* Appends a sentence for each limit that the job met, and for anything else worth telling. */
int mf_result_explain(mf_strv *out, const mf_result *result, bool with_flags);
