/* What the fuzz targets share. They run in a scratch directory, and write nowhere else. */
#pragma once

#include "runtime/runtime.h"
#include "sandbox/job.h"
#include "wire/frame.h"

/* Each target defines this. The text ends in a NUL that len does not count. */
void fuzz(const char *text, size_t len);

/* A promise that must hold whatever the input. */
#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Defines what the product calls in place of `name`. The build finds these at a line's start. */
#define STAND_IN(name) __wrap_##name
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* A size for the pieces that the input arrives in. It varies with the input, and uses none of it.
 */
size_t fuzz_piece(size_t len);
bool fuzz_same(const mf_buf *a, const mf_buf *b);

/* Empties a static wire, since making one for each input would take most of the time. */
void fuzz_renew(mf_wire *wire);
/* Feeds the bytes to a wire in pieces, and gives each good frame to `take` until it says no. */
void fuzz_frames(const char *data, size_t len, size_t piece,
                 bool (*take)(void *context, const mf_frame *frame), void *context);

const mf_runtimes *fuzz_runtimes(void);
/* Fails for a path that is absolute or has a ".." part. */
void fuzz_check_path(const char *path);
/* Fails if a caller's job names something of the host's, or a host that `granted` does not hold. */
void fuzz_check_job(const mf_job *job, const mf_strv *granted);
/* Fails unless the value is written as strict JSON in UTF-8. Frees it. */
void fuzz_check_json(json_object *value);
