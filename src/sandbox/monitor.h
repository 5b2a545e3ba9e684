/* Turns the supervisor's samples of a running job into usage figures and anomalies. */
#pragma once

#include "sandbox/result.h"

/*
 * One comes every 100 ms or so, and none from a shorter job. -1 is a figure that is not known. A
 * job starts from nothing unless a sample at 0 ms says what was there before it, as in a session.
 */
typedef struct {
    int64_t at_ms;     /* since the job started */
    int64_t cpu_us;    /* so far */
    int64_t memory;    /* the container's, without reclaimable cache */
    int64_t processes; /* and threads, as the pids limit counts */
    int64_t open_files;
    int64_t egress_bytes; /* so far */
} mf_sample;

typedef struct mf_monitor mf_monitor;

/* NULL without memory, which the other two accept. */
mf_monitor *mf_monitor_new(const mf_limits *limits);
void mf_monitor_add(mf_monitor *monitor, const mf_sample *sample);
/* Sets the result's usage and anomalies, reading its verdict, and frees it. */
void mf_monitor_finish(mf_monitor *monitor, mf_result *result);
/* Adds those that the result's egress list shows. */
void mf_monitor_judge_egress(mf_result *result);
/* Adds the anomalies of the job's earlier tests, keeping the largest of each kind. */
void mf_monitor_keep(mf_result *result, json_object *earlier);
