#include "gateway/metrics.h"

static const int64_t bucket_ms[MF_DURATION_BUCKETS] = {5,   10,   25,   100,   250,
                                                       500, 1000, 5000, 15000, 60000};

void mf_metrics_add(mf_metrics *metrics, const mf_tool_call *call, int64_t elapsed_us)
{
    metrics->decisions[call->decision]++;
    if (call->shed)
        metrics->shed++;
    if (call->shed || mf_tool_call_refused(call))
        return;
    metrics->statuses[call->result.status]++;
    size_t bucket = 0;
    while (bucket < MF_DURATION_BUCKETS && elapsed_us > bucket_ms[bucket] * 1000)
        bucket++;
    metrics->durations[bucket]++;
    metrics->total_us += (unsigned long long)elapsed_us;
}

static void heading(mf_buf *out, const char *name, const char *type, const char *help)
{
    mf_buf_printf(out, "# HELP mayfly_%s %s\n# TYPE mayfly_%s %s\n", name, help, name, type);
}

void mf_metrics_write_gauge(mf_buf *out, const char *name, const char *help, size_t value)
{
    heading(out, name, "gauge", help);
    mf_buf_printf(out, "mayfly_%s %zu\n", name, value);
}

static void write_durations(mf_buf *out, mf_metrics *metrics)
{
    heading(out, "call_seconds", "histogram", "Time of the calls that ran, waiting included.");
    unsigned long long count = 0;
    for (size_t i = 0; i < MF_DURATION_BUCKETS; i++) {
        count += metrics->durations[i];
        mf_buf_printf(out, "mayfly_call_seconds_bucket{le=\"%g\"} %llu\n",
                      (double)bucket_ms[i] / 1e3, count);
    }
    count += metrics->durations[MF_DURATION_BUCKETS];
    mf_buf_printf(out,
                  "mayfly_call_seconds_bucket{le=\"+Inf\"} %llu\n"
                  "mayfly_call_seconds_sum %.6f\n"
                  "mayfly_call_seconds_count %llu\n",
                  count, (double)metrics->total_us / 1e6, count);
}

void mf_metrics_write(mf_buf *out, mf_metrics *metrics)
{
    heading(out, "calls_total", "counter", "Calls, by the gate's decision.");
    for (mf_decision decision = 0; decision < MF_DECISION_COUNT; decision++)
        mf_buf_printf(out, "mayfly_calls_total{decision=\"%s\"} %llu\n", mf_decision_name(decision),
                      atomic_load(&metrics->decisions[decision]));
    heading(out, "results_total", "counter", "Calls that ran, by status.");
    for (mayfly_status status = 0; status < MF_COUNT(metrics->statuses); status++)
        mf_buf_printf(out, "mayfly_results_total{status=\"%s\"} %llu\n", mf_status_name(status),
                      atomic_load(&metrics->statuses[status]));
    heading(out, "shed_total", "counter", "Allowed calls that got no worker in time.");
    mf_buf_printf(out, "mayfly_shed_total %llu\n", atomic_load(&metrics->shed));
    write_durations(out, metrics);
}
