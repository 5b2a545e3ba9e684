/* Counts of calls, in Prometheus's text format. Safe across threads. */
#pragma once

#include "gateway/call.h"

#include <stdatomic.h>

#define MF_DURATION_BUCKETS 10

typedef struct {
    atomic_ullong decisions[MF_DECISION_COUNT];
    atomic_ullong statuses[MAYFLY_SANDBOX_ERROR + 1];
    atomic_ullong shed;
    atomic_ullong durations[MF_DURATION_BUCKETS + 1], total_us;
} mf_metrics;

void mf_metrics_add(mf_metrics *metrics, const mf_tool_call *call, int64_t elapsed_us);
void mf_metrics_write(mf_buf *out, mf_metrics *metrics);
void mf_metrics_write_gauge(mf_buf *out, const char *name, const char *help, size_t value);
