/*
 * mayfly: run untrusted code in hardened, throwaway Docker containers.
 *
 * Open a client, describe a job, run it, read the result. A job that crashes or times out is a
 * normal result; a call fails only on bad input or when mayfly or the engine is at fault.
 *
 * Functions that can fail return 0 or -1 and fill in the caller's mayfly_error, which may be NULL.
 * Arguments are copied. Returned pointers live as long as the handle that they came from.
 * Any number of threads may share a client, or a job or result that none of them changes.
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

typedef enum {
    MAYFLY_STDOUT = 0,
    MAYFLY_STDERR = 1,
} mayfly_stream;

typedef struct mayfly_client mayfly_client;
typedef struct mayfly_job mayfly_job;
typedef struct mayfly_result mayfly_result;
typedef struct mayfly_cancel mayfly_cancel;

/* Clients */

/* Flag: a container serves this client's jobs in turn, with a verified reset between them. */
#define MAYFLY_RECYCLE 1U

/* `host` is the engine's URL, or NULL to find it as the docker command does. */
MAYFLY_API int mayfly_open(mayfly_client **out, const char *host, unsigned flags,
                           mayfly_error *err);
/* No job may be running. Like every function that frees, it accepts NULL. */
MAYFLY_API void mayfly_close(mayfly_client *client);
/* Gets a line at a time, from any thread, while an image is built. Set it before the first job. */
MAYFLY_API void mayfly_on_progress(mayfly_client *client,
                                   void (*line)(void *context, const char *text), void *context);

/* Jobs. One may be run many times, and by several threads at once. */

/* Each takes the text of the command's option. Those marked + add to a list. */
typedef enum {
    MAYFLY_OPT_LANGUAGE = 1,
    MAYFLY_OPT_CODE = 2,
    MAYFLY_OPT_ARG = 3,     /* + an argument for the code */
    MAYFLY_OPT_ARGV = 4,    /* + a program, then its arguments, in place of code */
    MAYFLY_OPT_ENV = 5,     /* + NAME=VALUE */
    MAYFLY_OPT_COLLECT = 6, /* + a glob for the files to bring back */
    MAYFLY_OPT_OUT = 7,     /* an empty directory to write them to, in place of the result */
    MAYFLY_OPT_TIMEOUT = 8,
    MAYFLY_OPT_MEMORY = 9,
    MAYFLY_OPT_CPUS = 10,
    MAYFLY_OPT_PIDS = 11,
    MAYFLY_OPT_DISK = 12,
    MAYFLY_OPT_MAX_OUTPUT = 13,
    MAYFLY_OPT_ALLOW_HOST = 14, /* + */
    MAYFLY_OPT_PIP = 15,        /* + */
    MAYFLY_OPT_IMAGE = 16,
    MAYFLY_OPT_OCI_RUNTIME = 17,
    MAYFLY_OPT_SESSION = 18,
} mayfly_option;

MAYFLY_API int mayfly_job_new(mayfly_job **out, mayfly_error *err);
MAYFLY_API void mayfly_job_free(mayfly_job *job);
MAYFLY_API int mayfly_job_set(mayfly_job *job, mayfly_option option, const char *value,
                              mayfly_error *err);
MAYFLY_API int mayfly_job_set_stdin(mayfly_job *job, const void *data, size_t len,
                                    mayfly_error *err);
MAYFLY_API int mayfly_job_add_file(mayfly_job *job, const char *path, const void *data, size_t len,
                                   mayfly_error *err);
/* A file or directory of the host's, read at each run. `path` is NULL for its own name. */
MAYFLY_API int mayfly_job_add_path(mayfly_job *job, const char *source, const char *path,
                                   mayfly_error *err);
MAYFLY_API int mayfly_job_add_secret(mayfly_job *job, const char *name, const void *value,
                                     size_t len, mayfly_error *err);
/*
 * Gets the output as it comes, on the thread that runs the job, and the result then holds none.
 * Returning -1 closes that stream.
 */
MAYFLY_API void mayfly_job_on_output(mayfly_job *job,
                                     int (*output)(void *context, mayfly_stream stream,
                                                   const char *data, size_t len),
                                     void *context);

/* Running */

/* Blocks until the verdict, and fails in place of giving `invalid` or `sandbox_error`. */
MAYFLY_API int mayfly_run(mayfly_result **out, mayfly_client *client, const mayfly_job *job,
                          const mayfly_cancel *cancel, mayfly_error *err);

MAYFLY_API int mayfly_cancel_new(mayfly_cancel **out, mayfly_error *err);
MAYFLY_API void mayfly_cancel_free(mayfly_cancel *cancel);
/* Stops every run that was given it, now or later. Safe in a signal handler. */
MAYFLY_API void mayfly_cancel_raise(mayfly_cancel *cancel);

/* Results. An exit code, signal or figure that there is not is -1. */

MAYFLY_API void mayfly_result_free(mayfly_result *result);
MAYFLY_API mayfly_status mayfly_result_status(const mayfly_result *result);
MAYFLY_API const char *mayfly_status_name(mayfly_status status);
MAYFLY_API int mayfly_result_exit_code(const mayfly_result *result);
MAYFLY_API int mayfly_result_signal(const mayfly_result *result);
MAYFLY_API double mayfly_result_wall_ms(const mayfly_result *result);
MAYFLY_API double mayfly_result_cpu_ms(const mayfly_result *result);
MAYFLY_API long long mayfly_result_peak_memory(const mayfly_result *result);
/* Bytes end in a NUL that *len does not count. `len` may be NULL. */
MAYFLY_API const char *mayfly_result_output(const mayfly_result *result, mayfly_stream stream,
                                            size_t *len);
/* NULL if that file did not come back in the result. */
MAYFLY_API const char *mayfly_result_file(const mayfly_result *result, const char *path,
                                          size_t *len);
/* The path of each file that came back, and NULL after the last. */
MAYFLY_API const char *mayfly_result_file_path(const mayfly_result *result, size_t index);
/* All of it, as `mayfly run --json` prints it. The caller frees the text; NULL if out of memory. */
MAYFLY_API char *mayfly_result_json(const mayfly_result *result);

/* Sessions. Give a job the id as MAYFLY_OPT_SESSION. */

#define MAYFLY_SESSION_ID_SIZE 33

/* `setup` gives the language, limits and first files, and may be NULL. 0 s idle is the default. */
MAYFLY_API int mayfly_session_start(char id[MAYFLY_SESSION_ID_SIZE], mayfly_client *client,
                                    const mayfly_job *setup, unsigned idle_seconds,
                                    mayfly_error *err);
MAYFLY_API int mayfly_session_stop(mayfly_client *client, const char *id, mayfly_error *err);

#ifdef __cplusplus
}
#endif

#endif
