/* The payloads of frames, and the paths and limits that both ends agree on. */
#pragma once

#include <stdint.h>

#define MF_WORK_DIR "/work"
#define MF_SECRETS_DIR "/run/secrets"
#define MF_HOSTNAME "sandbox"
#define MF_PROXY_PORT 3128

#define MF_MAX_FILES 100000
#define MF_MAX_DEPTH 64
#define MF_MAX_PATH 4095
#define MF_MAX_SECRETS 64

/* A session's client sends PING this often. After the second, the supervisor gives it up. */
#define MF_HEARTBEAT_MS 1000
#define MF_HEARTBEAT_LOST_MS 5000
/* However busy the host is, a job ends at this many times its time limit. */
#define MF_WALL_FACTOR 10

typedef enum {
    MF_OUTPUT_STDOUT,
    MF_OUTPUT_STDERR,
    MF_OUTPUT_EVIDENCE,
    MF_OUTPUTS
} mf_output;

/* Why the supervisor ended a job. */
typedef enum {
    MF_STOP_NONE,
    MF_STOP_TIMEOUT,
    MF_STOP_MEMORY,
    MF_STOP_OUTPUT,
    MF_STOP_CANCEL,
} mf_stop;

/* Every field is 64 bits wide, so that there is no padding; a figure not known is -1. */
typedef struct {
    int64_t at_ms, cpu_us, memory, processes, open_files;
} mf_wire_sample;

typedef struct {
    int64_t wait_status;
    int64_t start_errno; /* why the program could not be started, or 0 */
    int64_t stop;
    int64_t wall_us, cpu_us, peak_memory;
    int64_t hit_pids, hit_disk, truncated, variables_lost;
    char wanted_host[256];
} mf_wire_exit;

typedef enum {
    MF_FILE_SENT, /* FILE_DATA follows, unless only names were asked for */
    MF_FILE_SPECIAL,
    MF_FILE_UNREADABLE,
    MF_FILE_TOO_BIG,
    MF_FILE_TOO_DEEP,
    MF_FILE_TOO_MANY,
} mf_file_fate;

typedef struct {
    int64_t size, mode, fate;
} mf_wire_file;

typedef struct {
    int64_t clean;  /* the reset that was asked for has been verified */
    int64_t behind; /* changed files that were not sent */
    int64_t code;   /* a mayfly_code, if the call failed */
} mf_wire_done;
