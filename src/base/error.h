/*
 * One error convention: a function that can fail returns -1 and fills in its last argument, which
 * may be NULL. Callers add context on the way up. Each helper returns -1, for `return
 * mf_fail(...)`.
 */
#pragma once

#include "mayfly.h"

#define MF_PRINTF(string, first) __attribute__((format(printf, string, first)))

typedef mayfly_error mf_error;

void mf_error_set(mf_error *err, mayfly_code code, const char *format, ...) MF_PRINTF(3, 4);
void mf_error_set_errno(mf_error *err, mayfly_code code, const char *format, ...) MF_PRINTF(3, 4);
void mf_error_prefix(mf_error *err, const char *format, ...) MF_PRINTF(2, 3);

/* Lets the compiler and the analyser see the -1. */
static inline int mf_failed(void)
{
    return -1;
}

#define mf_fail(err, code, ...) (mf_error_set(err, code, __VA_ARGS__), mf_failed())
#define mf_invalid(err, ...) mf_fail(err, MAYFLY_EINVALID, __VA_ARGS__)
#define mf_no_memory(err) mf_fail(err, MAYFLY_ESYSTEM, "out of memory")
#define mf_cancelled(err) mf_fail(err, MAYFLY_ECANCELLED, "cancelled")

/* These two append ": " and errno's text. */
#define mf_fail_errno(err, ...) (mf_error_set_errno(err, MAYFLY_ESYSTEM, __VA_ARGS__), mf_failed())
#define mf_invalid_errno(err, ...) \
    (mf_error_set_errno(err, MAYFLY_EINVALID, __VA_ARGS__), mf_failed())

/* Puts "context: " before the message and keeps the code. */
#define mf_context(err, ...) (mf_error_prefix(err, __VA_ARGS__), mf_failed())
