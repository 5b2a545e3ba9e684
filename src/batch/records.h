/*
 * Reads a file of JSON records as a stream: JSON Lines, one array, or indented objects one after
 * another, gzipped or not. A byte-order mark, any line ending and blank lines are accepted.
 */
#pragma once

#include "base/clock.h"
#include "base/limits.h"

#include <sys/stat.h>

/* The limit for one job, sample or problem, and for one result. */
#define MF_MAX_RECORD (256 * MF_MIB)
#define MF_MAX_ROW (1024 * MF_MIB)

/* Set one up with MF_RECORD(limit) and read into it again and again. */
typedef struct {
    mf_buf text;   /* `failed` if it was past the limit */
    int64_t line;  /* where it starts, from 1 */
    int64_t index; /* among the records, from 0 */
} mf_record;

#define MF_RECORD(limit) ((mf_record){.text = MF_BUF(limit)})
#define mf_auto_record MF_CLEANUP(mf_record_free)
void mf_record_free(mf_record *record);
/* Fails unless it is a JSON object. The message does not name the line. */
int mf_record_parse(json_object **out, const mf_record *record, mf_error *err);

typedef struct mf_records mf_records;

/* "-" is standard input. From a pipe, each record is returned as soon as it is whole. */
int mf_records_open(mf_records **out, const char *path, const mf_cancel *cancel, mf_error *err);
#define mf_auto_records MF_CLEANUP(mf_records_close)
void mf_records_close(mf_records **records);
/* 1 for a record, which may still be bad JSON; 0 at the end; -1 if the file cannot be read on. */
int mf_records_next(mf_record *out, mf_records *records, mf_error *err);
/* Whether it is a file and not a pipe, and so can be read again by mf_records_rewind. */
bool mf_records_seekable(const mf_records *records);
int mf_records_rewind(mf_records *records, mf_error *err);
/* Whether `path` is the file being read, by any name. */
bool mf_records_is(const mf_records *records, const char *path);
/* Whether `path`, which may be NULL, names this regular file. */
bool mf_is_file(const char *path, const struct stat *file);

/*
 * Calls `visit` for each object in the file, which it borrows. The first bad record or failed visit
 * ends it, with "PATH, line N: " before the message.
 */
typedef int mf_record_visitor(void *context, json_object *object, const mf_record *record,
                              mf_error *err);
int mf_records_each(const char *path, mf_record_visitor *visit, void *context,
                    const mf_cancel *cancel, mf_error *err);
