/*
 * mayfly: run untrusted code in hardened, throwaway Docker containers.
 *
 * Open a client, describe a job, run it, read the result. A job that crashes or times out is a
 * normal result; a call fails only on bad input or when mayfly or the engine is at fault.
 *
 * Functions that can fail return 0 or -1 and fill in the caller's mayfly_error, which may be NULL.
 * Arguments are copied. Returned pointers live as long as the handle that they came from.
 * Any number of threads may share a client, a finished job or a result.
 */
#ifndef MAYFLY_H
#define MAYFLY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MAYFLY_VERSION "0.1.0"
#define MAYFLY_API __attribute__((visibility("default")))

typedef enum {
    MAYFLY_EINVALID = 1,   /* the caller's input is wrong */
    MAYFLY_ENOTFOUND = 2,  /* no such image, container or session */
    MAYFLY_EENGINE = 3,    /* the engine or a container failed */
    MAYFLY_ESYSTEM = 4,    /* this machine failed: memory, descriptors, disk */
    MAYFLY_ECANCELLED = 5, /* the caller asked to stop */
} mayfly_code;

typedef struct {
    mayfly_code code;
    char message[1020]; /* one line: the cause, and the fix if there is one */
} mayfly_error;

typedef enum {
    MAYFLY_OK = 0,
    MAYFLY_FAILED = 1, /* a non-zero exit */
    MAYFLY_SIGNALED = 2,
    MAYFLY_COMPILE_ERROR = 3,
    MAYFLY_TIMEOUT = 4,
    MAYFLY_MEMORY_LIMIT = 5,
    MAYFLY_OUTPUT_LIMIT = 6,
    MAYFLY_CANCELLED = 7,
    MAYFLY_INVALID = 8,       /* a bad job */
    MAYFLY_SANDBOX_ERROR = 9, /* mayfly's or the engine's fault, never the job's */
} mayfly_status;

typedef struct mayfly_client mayfly_client;
typedef struct mayfly_job mayfly_job;
typedef struct mayfly_result mayfly_result;
typedef struct mayfly_cancel mayfly_cancel;

#ifdef __cplusplus
}
#endif

#endif
