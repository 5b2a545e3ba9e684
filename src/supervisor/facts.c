#include "supervisor/supervisor.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>

/* How many interfaces other than lo are up. Some kernels give every namespace idle tunnels. */
static int64_t interfaces_up(void)
{
    mf_auto_buf mf_buf table = MF_BUF(1 << 20);
    mf_auto_close int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0 || mf_read_file(&table, "/proc/net/dev", NULL) < 0)
        return -1;
    int64_t count = 0;
    char *rest = table.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct ifreq request = {0};
        if (!strchr(line, ':') || sscanf(line, " %15[^:]", request.ifr_name) != 1)
            continue;
        count += ioctl(probe, SIOCGIFFLAGS, &request) < 0 ||
                 (request.ifr_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    }
    return count;
}

/* An engine's default profile also shows as a filter, but each allows tee and mayfly's does not. In
 * gVisor the filter is the supervisor's own. */
static bool own_profile(bool gvisor)
{
    return prctl(PR_GET_SECCOMP) == 2 && (gvisor || (tee(-1, -1, 0, 0) < 0 && errno == EPERM));
}

/* The size of the largest writable mount, or -1 if one lacks a flag. gVisor shows no flags. */
static int64_t mounts_size(bool gvisor)
{
    static const char *const paths[] = {MF_WORK_DIR, "/tmp", "/dev/shm"};
    int64_t largest = 0;
    for (size_t i = 0; i < MF_COUNT(paths); i++) {
        unsigned long flags = gvisor ? 0 : ST_NOSUID | ST_NODEV | (i ? ST_NOEXEC : 0);
        struct statvfs mount;
        if (statvfs(paths[i], &mount) < 0 || (mount.f_flag & flags) != flags || !mount.f_blocks)
            return -1;
        largest = MF_MAX(largest, (int64_t)(mount.f_blocks * mount.f_frsize));
    }
    return largest;
}

static bool is_read_only(const char *path)
{
    struct statvfs mount;
    return statvfs(path, &mount) == 0 && (mount.f_flag & ST_RDONLY);
}

static bool proc_is_masked(void)
{
    static const char *const paths[] = {"/proc/kcore", "/proc/keys", "/proc/timer_list"};
    struct stat info;
    for (size_t i = 0; i < MF_COUNT(paths); i++)
        if (stat(paths[i], &info) == 0 && S_ISREG(info.st_mode))
            return false;
    return is_read_only("/proc/sys");
}

static int64_t hard_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) < 0 ? -1 : (int64_t)MF_MIN(limit.rlim_max, INT64_MAX);
}

json_object *facts_gather(const cgroup *group)
{
    const char *status = "/proc/self/status";
    json_object *facts = json_object_new_object();
    mf_json_set_int(facts, "pid", getpid());
    mf_json_set_int(facts, "uid", geteuid());
    mf_json_set_int(facts, "capabilities",
                    read_figure(status, "CapPrm:", 16) | read_figure(status, "CapBnd:", 16));
    mf_json_set_int(facts, "no_new_privileges", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
    mf_json_set_int(facts, "seccomp", own_profile(group->gvisor));
    mf_json_set_int(facts, "read_only_root",
                    group->gvisor ? gvisor_root_is_read_only() : is_read_only("/"));
    mf_json_set_int(facts, "gid", getegid());
    mf_json_set_int(facts, "mounts", mounts_size(group->gvisor));
    mf_json_set_int(facts, "masked_proc", proc_is_masked());
    mf_json_set_int(facts, "core_size", hard_limit(RLIMIT_CORE));
    mf_json_set_int(facts, "open_files", hard_limit(RLIMIT_NOFILE));
    mf_json_set_int(facts, "interfaces", interfaces_up());
    mf_json_set_int(facts, "memory", cgroup_read(group, LIMIT_MEMORY));
    mf_json_set_int(facts, "swap", cgroup_read(group, LIMIT_SWAP));
    mf_json_set_int(facts, "cpu_quota_us", cgroup_read(group, LIMIT_CPU_QUOTA));
    mf_json_set_int(facts, "pids", cgroup_read(group, LIMIT_PIDS));
    mf_json_set_bool(facts, "gvisor", group->gvisor);
    return facts;
}
