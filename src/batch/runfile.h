/* RESULTS.run.json: what --resume and reports need to know about a run. See docs/batch.md. */
#pragma once

#include "batch/runner.h"

#define MF_RUN_FORMAT 1
#define MF_RUN_SUFFIX ".run.json"
/* The members that the runner adds to rows. */
#define MF_ROW_INDEX "input_index"
#define MF_ROW_HASH "input_hash"

/* A new run's file, with all but the input's hash and size. */
int mf_runfile_new(json_object **out, const mf_run *run, bool streamed, mf_error *err);
/* Leaves *out NULL if these results have none. */
int mf_runfile_read(json_object **out, const char *results, mf_error *err);
/* Replaces it in one step. */
int mf_runfile_write(json_object *file, const char *results, mf_error *err);
/* Fails, naming the difference, unless both have the same kind, input and settings. */
int mf_runfile_compare(json_object *earlier, json_object *later, mf_error *err);

/* An unsharded run is shard 0 of 1. */
mf_shard mf_runfile_shard(json_object *file);
int64_t mf_shard_rows(mf_shard shard, int64_t records);
/* How many rows the finished run has, or -1 if a pipe was not read to its end. */
int64_t mf_runfile_rows(json_object *file);
