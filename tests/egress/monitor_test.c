#include "sandbox/monitor.h"
#include "support/shell.h"

#include <stdio.h>

static const mf_limits limits = {
    .timeout_ms = 30000, .memory = 512 * MF_MIB, .millicpus = 1000, .pids = 64};

/* "kind=value" for each anomaly of a job that goes evenly from `first` to `last`. */
static const char *judged(mf_sample first, mf_sample last, mf_result result)
{
    static char text[200];
    mf_monitor *monitor = mf_monitor_new(&limits);
    if (first.memory)
        mf_monitor_add(monitor, &first);
    for (int64_t at = 100; at <= last.at_ms; at += 100) {
        mf_sample sample = last;
        sample.at_ms = at;
        sample.cpu_us = last.cpu_us * at / last.at_ms;
        sample.memory = first.memory + (last.memory - first.memory) * at / last.at_ms;
        sample.processes = last.processes * at / last.at_ms;
        mf_monitor_add(monitor, &sample);
    }
    mf_monitor_finish(monitor, &result);
    mf_monitor_judge_egress(&result);
    char *end = text;
    *end = '\0';
    mf_json_each(result.anomalies, anomaly) {
        cr_assert(mf_json_string(anomaly, "message") && mf_json_string(anomaly, "unit"));
        end += snprintf(end, 40, "%s=%s;", mf_json_string(anomaly, "kind"),
                        member_text(anomaly, "value"));
    }
    json_object_put(result.anomalies);
    json_object_put(result.egress);
    return text;
}

#define RAMP(...) judged((mf_sample){0}, (mf_sample){__VA_ARGS__}, MF_RESULT)

Test(monitor, each_anomaly_and_its_nearest_ordinary_job)
{
    cr_assert_str_eq(RAMP(.at_ms = 1000, .memory = 300 * MF_MIB), "memory_growth=314572800;");
    cr_assert_str_eq(RAMP(.at_ms = 1000, .memory = 200 * MF_MIB), "");
    cr_assert_str_eq(RAMP(.at_ms = 20000, .memory = 500 * MF_MIB), "");
    cr_assert_str_eq(RAMP(.at_ms = 500, .processes = 50), "process_burst=50;");
    cr_assert_str_eq(RAMP(.at_ms = 500, .processes = 34), "");
    cr_assert_str_eq(RAMP(.at_ms = 20000, .processes = 60), "");
    cr_assert_str_eq(RAMP(.at_ms = 6000, .cpu_us = 5900000), "sustained_cpu=6000;");
    cr_assert_str_eq(RAMP(.at_ms = 4000, .cpu_us = 4000000), "");
    cr_assert_str_eq(RAMP(.at_ms = 20000, .cpu_us = 10000000), "");
    cr_assert_str_eq(RAMP(.at_ms = 100, .open_files = 500), "open_files=500;");
    cr_assert_str_eq(RAMP(.at_ms = 100, .open_files = 499), "");
}

Test(monitor, memory_that_a_session_already_held_is_no_growth)
{
    mf_result result = MF_RESULT;
    result.wall_us = 500000;
    result.peak_memory = 410 * MF_MIB;
    cr_assert_str_eq(judged((mf_sample){.memory = 400 * MF_MIB},
                            (mf_sample){.at_ms = 500, .memory = 410 * MF_MIB}, result),
                     "");
}

Test(monitor, the_verdict_tells_what_no_sample_saw)
{
    const mf_sample none = {0};
    mf_result result = MF_RESULT;
    result.status = MAYFLY_MEMORY_LIMIT;
    result.wall_us = 90000;
    result.hit_pids = true;
    cr_assert_str_eq(judged(none, none, result), "memory_growth=536870912;process_burst=64;");

    result = MF_RESULT;
    result.status = MAYFLY_TIMEOUT;
    result.cpu_us = 20000;
    cr_assert_str_eq(judged(none, none, result), "");
    result.cpu_us = 30000000;
    cr_assert_str_eq(judged(none, none, result), "sustained_cpu=30000;");

    result = MF_RESULT;
    result.egress = json_tokener_parse("[{\"decision\": \"allowed\", \"bytes\": 70000000},"
                                       " {\"decision\": \"refused\", \"count\": 3}]");
    cr_assert_str_eq(judged(none, none, result), "heavy_egress=70000000;refused_egress=3;");
}

Test(monitor, the_largest_of_each_kind_is_kept_across_tests)
{
    mf_auto_result mf_result result = MF_RESULT;
    result.anomalies = json_tokener_parse("[{'kind': 'a', 'value': 1}, {'kind': 'b', 'value': 9}]");
    mf_monitor_keep(&result, NULL);
    mf_auto_json json_object *earlier = json_tokener_parse(
        "[{'kind': 'c', 'value': 3}, {'kind': 'b', 'value': 2}, {'kind': 'a', 'value': 5}]");
    mf_monitor_keep(&result, earlier);
    cr_assert_str_eq(
        mf_json_text(result.anomalies, NULL),
        "[{\"kind\":\"a\",\"value\":5},{\"kind\":\"b\",\"value\":9},{\"kind\":\"c\",\"value\":3}]");
}
