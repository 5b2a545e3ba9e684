#include "sandbox/monitor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* docs/monitoring.md lists these thresholds. */
#define WINDOW_MS 3000
#define MEMORY_RISE (256 * MF_MIB)
#define PROCESS_RISE 40
#define BUSY_MS 5000
#define BUSY_SHARE 0.85
#define EGRESS_BYTES (64 * MF_MIB)
#define OPEN_FILES 500

#define HISTORY 64 /* samples: more than a window holds */
#define STRETCH_MS 1000

typedef struct {
    int64_t amount, ms;
} rise;

struct mf_monitor {
    mf_limits limits;
    mf_usage usage;
    mf_sample history[HISTORY];
    size_t count;
    bool inherited; /* the job did not start from nothing */
    rise memory, processes;
    mf_sample stretch; /* where the stretch of CPU use now being judged began */
    int64_t busy_ms, longest_busy_ms;
};

mf_monitor *mf_monitor_new(const mf_limits *limits)
{
    mf_monitor *monitor = malloc(sizeof *monitor);
    if (monitor)
        *monitor = (mf_monitor){.limits = *limits, .usage = {-1, -1, -1, -1}, .count = 1};
    return monitor;
}

static void note_rise(rise *steepest, int64_t from, int64_t to, int64_t ms)
{
    if (from >= 0 && to > from && ms <= WINDOW_MS && to - from > steepest->amount)
        *steepest = (rise){to - from, ms};
}

/* One core counts as full however many the job may use: a runaway loop takes no more. */
static bool is_busy(const mf_monitor *monitor, int64_t cpu_us, int64_t ms)
{
    int64_t millicpus = MF_MIN(monitor->limits.millicpus, 1000);
    return cpu_us > 0 && (double)cpu_us >= BUSY_SHARE * (double)millicpus * (double)ms;
}

/* Judged a second at a time, since a CPU quota makes shorter stretches uneven. */
static void note_cpu(mf_monitor *monitor, const mf_sample *sample)
{
    int64_t ms = sample->at_ms - monitor->stretch.at_ms;
    if (sample->cpu_us < 0 || ms < STRETCH_MS)
        return;
    bool busy = is_busy(monitor, sample->cpu_us - monitor->stretch.cpu_us, ms);
    monitor->busy_ms = busy ? monitor->busy_ms + ms : 0;
    monitor->longest_busy_ms = MF_MAX(monitor->longest_busy_ms, monitor->busy_ms);
    monitor->stretch = *sample;
}

void mf_monitor_add(mf_monitor *monitor, const mf_sample *sample)
{
    if (!monitor || sample->at_ms < 0)
        return;
    if (sample->at_ms == 0) {
        monitor->history[0] = *sample;
        monitor->inherited = true;
        return;
    }
    mf_usage *usage = &monitor->usage;
    usage->memory = MF_MAX(usage->memory, sample->memory);
    usage->processes = MF_MAX(usage->processes, sample->processes);
    usage->open_files = MF_MAX(usage->open_files, sample->open_files);
    usage->egress_bytes = MF_MAX(usage->egress_bytes, sample->egress_bytes);

    for (size_t back = 1; back <= MF_MIN(monitor->count, HISTORY); back++) {
        const mf_sample *old = &monitor->history[(monitor->count - back) % HISTORY];
        int64_t ms = sample->at_ms - old->at_ms;
        note_rise(&monitor->memory, old->memory, sample->memory, ms);
        note_rise(&monitor->processes, old->processes, sample->processes, ms);
    }
    monitor->history[monitor->count++ % HISTORY] = *sample;
    note_cpu(monitor, sample);
}

/* Adds it, or replaces a smaller one of its kind. */
static void note(mf_result *result, json_object *anomaly)
{
    if (!result->anomalies)
        result->anomalies = json_object_new_array();
    mf_json_each(result->anomalies, old) {
        if (!json_object_equal(mf_json_get(old, "kind"), mf_json_get(anomaly, "kind")))
            continue;
        if (mf_json_int(old, "value", 0) < mf_json_int(anomaly, "value", 0))
            json_object_array_put_idx(result->anomalies, old_index, json_object_get(anomaly));
        return;
    }
    mf_json_push(result->anomalies, json_object_get(anomaly));
}

void mf_monitor_keep(mf_result *result, json_object *earlier)
{
    mf_json_each(earlier, anomaly)
        note(result, anomaly);
}

MF_PRINTF(5, 6)
static void report(mf_result *result, const char *kind, int64_t value, const char *unit,
                   const char *format, ...)
{
    char message[160];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    mf_auto_json json_object *anomaly = json_object_new_object();
    mf_json_set_string(anomaly, "kind", kind);
    mf_json_set_int(anomaly, "value", value);
    mf_json_set_string(anomaly, "unit", unit);
    mf_json_set_string(anomaly, "message", message);
    note(result, anomaly);
}

static void judge_memory(const mf_monitor *monitor, mf_result *result)
{
    rise steepest = monitor->memory;
    /* A job can fill its memory between two samples. */
    if (!monitor->inherited && result->wall_us >= 0) {
        bool full = result->status == MAYFLY_MEMORY_LIMIT;
        note_rise(&steepest, 0, full ? monitor->limits.memory : result->peak_memory,
                  MF_MAX(result->wall_us / 1000, 1));
    }
    if (steepest.amount && steepest.amount >= MF_MIN(monitor->limits.memory / 2, MEMORY_RISE))
        report(result, "memory_growth", steepest.amount, "bytes", "memory grew by %s within %s",
               mf_format_size(steepest.amount).text, mf_format_duration(steepest.ms).text);
}

static void judge_processes(const mf_monitor *monitor, mf_result *result)
{
    rise steepest = monitor->processes;
    if (steepest.amount >= PROCESS_RISE)
        report(result, "process_burst", steepest.amount, "processes",
               "%" PRId64 " processes or threads started within %s", steepest.amount,
               mf_format_duration(steepest.ms).text);
    else if (result->hit_pids)
        report(result, "process_burst", monitor->limits.pids, "processes",
               "processes and threads reached the limit of %" PRId64, monitor->limits.pids);
}

static void judge_cpu(const mf_monitor *monitor, mf_result *result)
{
    int64_t ms = monitor->longest_busy_ms, timeout_ms = monitor->limits.timeout_ms;
    bool spun = result->status == MAYFLY_TIMEOUT && is_busy(monitor, result->cpu_us, timeout_ms);
    if (spun)
        ms = MF_MAX(ms, timeout_ms);
    if (spun || ms >= BUSY_MS)
        report(result, "sustained_cpu", ms, "ms", "the CPU was fully used for %s",
               mf_format_duration(ms).text);
}

void mf_monitor_judge_egress(mf_result *result)
{
    int64_t bytes = 0, refused = 0;
    mf_json_each(result->egress, attempt) {
        const char *decision = mf_json_string(attempt, "decision");
        bytes += mf_json_int(attempt, "bytes", 0);
        if (decision && strcmp(decision, "refused") == 0)
            refused += mf_json_int(attempt, "count", 1);
    }
    result->usage.egress_bytes = bytes;
    if (bytes >= EGRESS_BYTES)
        report(result, "heavy_egress", bytes, "bytes", "%s went through the proxy",
               mf_format_size(bytes).text);
    if (refused)
        report(result, "refused_egress", refused, "attempts",
               "the proxy refused %" PRId64 " attempt%s", refused, refused == 1 ? "" : "s");
}

void mf_monitor_finish(mf_monitor *monitor, mf_result *result)
{
    if (!monitor)
        return;
    result->usage = monitor->usage;
    judge_memory(monitor, result);
    judge_processes(monitor, result);
    judge_cpu(monitor, result);
    if (result->usage.open_files >= OPEN_FILES)
        report(result, "open_files", result->usage.open_files, "files",
               "%" PRId64 " files were open at once", result->usage.open_files);
    free(monitor);
}
