/* Measuring a running job: its time, the limits that it meets, and samples for the host. */
#include "supervisor/meter.h"

#include "base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <time.h>

#define TICK_MS 20
#define SAMPLE_MS 100
#define SLOWEST_SAMPLE_MS 1000

static int64_t own_cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

/* The container's CPU time without the supervisor's, or -1. */
static int64_t others_cpu_us(const supervisor *self)
{
    /* Asked first, since that makes the kernel bring the cgroup's figure up to date. */
    int64_t own = own_cpu_us();
    int64_t total = cgroup_read(&self->group, COUNT_CPU_US);
    return total < 0 ? -1 : MF_MAX(total - own, 0);
}

static int64_t cpu_us(const meter *gauge)
{
    return gauge->cpu_before < 0 ? -1 : MF_MAX(others_cpu_us(gauge->self) - gauge->cpu_before, 0);
}

static int64_t process_figure(pid_t pid, const char *file, const char *key)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return read_figure(path, key, 10);
}

/* How long a process's main thread has waited for a CPU. */
static int64_t waited_us(pid_t pid)
{
    return MF_MAX(process_figure(pid, "schedstat", " "), 0) / 1000;
}

static void send_sample(const meter *gauge, int64_t at_ms)
{
    supervisor *self = gauge->self;
    const cgroup *group = &self->group;
    int64_t memory = cgroup_read(group, COUNT_MEMORY);
    int64_t cache =
        cgroup_read(group, COUNT_MEMORY_CACHE) - cgroup_read(group, COUNT_MEMORY_SHARED);
    int64_t processes = cgroup_read(group, COUNT_PROCESSES);
    int own = self->all.resident.pid && self->all.resident.pid != self->all.main ? 2 : 1;
    mf_wire_sample sample = {at_ms, cpu_us(gauge), memory < 0 ? -1 : MF_MAX(memory - cache, 0),
                             processes < 0 ? -1 : processes - own,
                             at_ms ? family_open_files(&self->all) : -1};
    mf_wire_put(&self->link.wire, MF_FRAME_SAMPLE, 0, &sample, sizeof sample);
}

void meter_start(meter *gauge, supervisor *self, json_object *call, pid_t kernel)
{
    *gauge = (meter){.self = self,
                     .timeout_ms = mf_json_int(call, "timeout_ms", 0),
                     .millicpus = mf_json_int(call, "millicpus", 1000),
                     .cpu_before = others_cpu_us(self),
                     .kills_before = cgroup_read(&self->group, COUNT_OOM_KILLS),
                     .refusals_before = cgroup_read(&self->group, COUNT_FORKS_REFUSED),
                     .waited_before = kernel ? waited_us(kernel) : 0,
                     .start_us = mf_now_us()};
    gauge->due_ms =
        gauge->start_us / 1000 + MF_MIN(TICK_MS, gauge->timeout_ms ? gauge->timeout_ms : TICK_MS);
    gauge->sample_at_ms = SAMPLE_MS;
    self->all.cpu_us = self->all.peak_memory = 0;
    /* What earlier calls left is not this job's growth. */
    if (self->link.session)
        send_sample(gauge, 0);
    if (kernel) {
        char path[48];
        snprintf(path, sizeof path, "/proc/%d/clear_refs", kernel);
        mf_auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);
        mf_write_all(fd, "5", 1); /* forgets its peak */
    }
}

/* Returns whether a mount is filling up, and so is worth watching closely. */
static bool check_disks(meter *gauge)
{
    uint64_t free_blocks = 0;
    bool half_full = false;
    for (int i = 0; i < MOUNT_MQUEUE; i++) {
        struct statvfs disk;
        if (fstatvfs(gauge->self->mounts[i].fd, &disk) < 0 || !disk.f_blocks)
            continue;
        gauge->disk_full |= !disk.f_bavail || (disk.f_files && !disk.f_ffree);
        gauge->disk_nearly_full |= disk.f_bavail < disk.f_blocks / 16;
        half_full |= disk.f_bavail < disk.f_blocks / 2;
        free_blocks += disk.f_bavail;
    }
    bool changed = free_blocks != gauge->free_blocks;
    gauge->free_blocks = free_blocks;
    return half_full && changed;
}

static bool out_of_memory(const meter *gauge)
{
    return cgroup_read(&gauge->self->group, COUNT_OOM_KILLS) > gauge->kills_before;
}

/* How long the job can certainly still run; 0 or less when it has timed out. */
static int64_t time_left_ms(const meter *gauge, int64_t wall_ms)
{
    int64_t limit = gauge->timeout_ms;
    if (!limit)
        return TICK_MS;
    if (cpu_us(gauge) >= limit * gauge->millicpus || wall_ms >= limit * MF_WALL_FACTOR)
        return 0;
    if (wall_ms < limit)
        return limit - wall_ms;
    return limit - wall_ms + (waited_us(gauge->self->all.main) - gauge->waited_before) / 1000;
}

void meter_watch_pids(meter *gauge)
{
    const cgroup *group = &gauge->self->group;
    if (group->gvisor)
        gauge->pids_full |= cgroup_read(group, COUNT_PROCESSES) >= cgroup_read(group, LIMIT_PIDS);
}

bool meter_hit_pids(const meter *gauge)
{
    return gauge->pids_full ||
           cgroup_read(&gauge->self->group, COUNT_FORKS_REFUSED) > gauge->refusals_before;
}

mf_stop meter_check(meter *gauge)
{
    int64_t now_us = mf_now_us();
    if (now_us / 1000 < gauge->due_ms)
        return MF_STOP_NONE;
    int64_t wall_ms = (now_us - gauge->start_us) / 1000;
    int64_t left_ms = time_left_ms(gauge, wall_ms);
    meter_watch_pids(gauge);
    int64_t tick_ms = check_disks(gauge) ? 1 : TICK_MS;
    gauge->due_ms = now_us / 1000 + (left_ms > 0 ? MF_MIN(tick_ms, left_ms) : tick_ms);
    /* Samples must not pile up for ever behind a stalled reader, nor yield to a flood of output. */
    if (wall_ms >= gauge->sample_at_ms &&
        mf_wire_backlog(&gauge->self->link.wire) < MF_MESSAGE_MAX) {
        int64_t before_us = own_cpu_us();
        send_sample(gauge, wall_ms);
        /* Sampling shares the job's CPU quota, and takes at most about a twentieth of it. */
        int64_t pause_ms = (own_cpu_us() - before_us) * 20 / gauge->millicpus;
        gauge->sample_at_ms = wall_ms + MF_MIN(MF_MAX(pause_ms, SAMPLE_MS), SLOWEST_SAMPLE_MS);
    }
    if (out_of_memory(gauge))
        return MF_STOP_MEMORY;
    return left_ms > 0 ? MF_STOP_NONE : MF_STOP_TIMEOUT;
}

void meter_finish(meter *gauge, mf_wire_exit *report, pid_t kernel)
{
    const supervisor *self = gauge->self;
    int64_t used = cpu_us(gauge);
    /* gVisor's own figure counts waiting for a CPU as using one. */
    report->cpu_us = used >= 0 || kernel || self->group.gvisor ? used : self->all.cpu_us;
    report->peak_memory = self->all.peak_memory;
    if (kernel)
        report->peak_memory =
            MF_MAX(report->peak_memory, process_figure(kernel, "status", "\nVmHWM:") * 1024);
    if (report->peak_memory <= 0)
        report->peak_memory = -1;
    if (report->stop != MF_STOP_CANCEL && out_of_memory(gauge))
        report->stop = MF_STOP_MEMORY;
    report->hit_pids = meter_hit_pids(gauge);
    /* The kernel counts no ENOSPC, and a job may delete its file before the next look. */
    check_disks(gauge);
    report->hit_disk = gauge->disk_full || (gauge->disk_nearly_full && report->wait_status);
}
