#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <string.h>

static const struct source {
    const char *path, *key;
} sources[COUNTERS][2] = {
    [COUNT_CPU_US] = {{"cpuacct/cpuacct.usage", ""}, {"cpu.stat", "usage_usec "}},
    [COUNT_OOM_KILLS] = {{"memory/memory.oom_control", "oom_kill "},
                         {"memory.events", "oom_kill "}},
    [COUNT_FORKS_REFUSED] = {{"pids/pids.events", "max "}, {"pids.events", "max "}},
    [COUNT_PROCESSES] = {{"pids/pids.current", ""}, {"pids.current", ""}},
    [COUNT_MEMORY] = {{"memory/memory.usage_in_bytes", ""}, {"memory.current", ""}},
    [COUNT_MEMORY_CACHE] = {{"memory/memory.stat", "total_cache "}, {"memory.stat", "\nfile "}},
    [COUNT_MEMORY_SHARED] = {{"memory/memory.stat", "total_shmem "}, {"memory.stat", "\nshmem "}},
    [LIMIT_MEMORY] = {{"memory/memory.limit_in_bytes", ""}, {"memory.max", ""}},
    [LIMIT_SWAP] = {{"memory/memory.memsw.limit_in_bytes", ""}, {"memory.swap.max", ""}},
    [LIMIT_PIDS] = {{"pids/pids.max", ""}, {"pids.max", ""}},
    [LIMIT_CPU_QUOTA] = {{"cpu/cpu.cfs_quota_us", ""}, {"cpu.max", ""}},
};

static int64_t figure_in(int fd, const char *key, int base)
{
    char text[4096];
    ssize_t len = pread(fd, text, sizeof text - 1, 0);
    if (len <= 0)
        return -1;
    text[len] = '\0';
    const char *start = strstr(text, key);
    if (!start)
        return -1;
    start += strlen(key);
    char *end = NULL;
    int64_t value = strtoll(start, &end, base);
    if (value < 0 || strncmp(start, "max", 3) == 0)
        return INT64_MAX;
    return end == start ? -1 : value;
}

int64_t read_figure(const char *path, const char *key, int base)
{
    mf_auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    return figure_in(fd, key, base);
}

void cgroup_open(cgroup *group)
{
    mf_auto_close int root = open("/sys/fs/cgroup", O_PATH | O_CLOEXEC);
    group->gvisor = gvisor_present();
    group->version = faccessat(root, "cgroup.controllers", F_OK, 0) == 0 ? 2 : 1;
    for (int i = 0; i < COUNTERS; i++)
        group->fds[i] = openat(root, sources[i][group->version - 1].path, O_RDONLY | O_CLOEXEC);
}

int64_t cgroup_read(const cgroup *group, counter which)
{
    if (group->gvisor)
        return gvisor_read(which);
    int64_t value = figure_in(group->fds[which], sources[which][group->version - 1].key, 10);
    if (group->version == 2 || value < 0)
        return value;
    /* v1 counts nanoseconds, and limits memory and swap together. */
    if (which == COUNT_CPU_US)
        return value / 1000;
    return which == LIMIT_SWAP ? value - figure_in(group->fds[LIMIT_MEMORY], "", 10) : value;
}
