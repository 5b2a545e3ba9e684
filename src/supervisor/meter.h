#pragma once

#include "supervisor/supervisor.h"

typedef struct {
    supervisor *self;
    int64_t timeout_ms; /* 0 is none */
    int64_t millicpus;
    int64_t start_us, cpu_before, kills_before, refusals_before, waited_before;
    int64_t due_ms; /* when meter_check next has work */
    int64_t sample_at_ms;
    uint64_t free_blocks;
    bool disk_full, disk_nearly_full, pids_full;
} meter;

/* `kernel` is the session's interpreter if the job runs in it, or 0. */
void meter_start(meter *gauge, supervisor *self, json_object *call, pid_t kernel);
/* Says whether the job must be stopped. */
mf_stop meter_check(meter *gauge);
/* gVisor counts no refused fork, so reaching the limit stands in for one. Call before reaping. */
void meter_watch_pids(meter *gauge);
bool meter_hit_pids(const meter *gauge);
/* Once the job's processes are gone. */
void meter_finish(meter *gauge, mf_wire_exit *report, pid_t kernel);
