/*
 * gVisor is a kernel of its own. It has no cgroup files and ignores the engine's seccomp profile,
 * and it lets a process signal PID 1, lower its limits and reopen its descriptors. This makes up
 * for each.
 */
#include "supervisor/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#define READ_KERNEL_LOG 3
#define NAMESPACES                                                                                \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET)

/* Linux shows its log to no process without a capability, or under mayfly's profile. */
bool gvisor_present(void)
{
    char log[64] = "";
    return klogctl(READ_KERNEL_LOG, log, sizeof log - 1) > 0 && strstr(log, "] Starting gVisor");
}

/* A call fails with `error`, or does nothing for 0, if the argument passes the test. */
static const struct {
    unsigned call, argument, test, value, error;
} rules[] = {
    {SYS_kill, 0, BPF_JEQ, 1, 0},
    {SYS_tkill, 0, BPF_JEQ, 1, 0},
    {SYS_tgkill, 0, BPF_JEQ, 1, 0},
    {SYS_rt_sigqueueinfo, 0, BPF_JEQ, 1, 0},
    {SYS_rt_tgsigqueueinfo, 0, BPF_JEQ, 1, 0},
    {SYS_pidfd_open, 0, BPF_JEQ, 1, EPERM},
    {SYS_prlimit64, 0, BPF_JEQ, 1, EPERM},
    {SYS_sched_setaffinity, 0, BPF_JEQ, 1, EPERM},
    {SYS_fcntl, 1, BPF_JEQ, F_SETSIG, EPERM},
    /* A child's exit could also send a signal that cannot be blocked. */
    {SYS_clone, 0, BPF_JSET, NAMESPACES | (CSIGNAL & ~SIGCHLD), EPERM},
    {SYS_clone3, 0, BPF_JGE, 0, ENOSYS},
    {SYS_unshare, 0, BPF_JGE, 0, EPERM},
    {SYS_setns, 0, BPF_JGE, 0, EPERM},
    {SYS_ptrace, 0, BPF_JGE, 0, EPERM},
    {SYS_process_vm_readv, 0, BPF_JGE, 0, EPERM},
    {SYS_process_vm_writev, 0, BPF_JGE, 0, EPERM},
};

/* gVisor has only 64-bit, little-endian calls, and reads each of these arguments as an int. */
static int filter_calls(void)
{
    typedef struct sock_filter step;
    const step load_call = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    const step allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    step program[5 * MF_COUNT(rules) + 2] = {load_call};
    step *next = program + 1;
    for (size_t i = 0; i < MF_COUNT(rules); i++) {
        unsigned argument = offsetof(struct seccomp_data, args) + 8UL * rules[i].argument;
        *next++ = (step)BPF_JUMP(BPF_JMP | BPF_JEQ, rules[i].call, 0, 4);
        *next++ = (step)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument);
        *next++ = (step)BPF_JUMP(BPF_JMP | rules[i].test, rules[i].value, 0, 1);
        *next++ = (step)BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | rules[i].error);
        *next++ = allow;
    }
    *next = allow;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){MF_COUNT(program), program});
}

/*
 * In a gVisor that does not guard /proc/1/fd, a pipe of the host's that has lost its mode cannot be
 * opened again even if that is restored. Nothing promises so, hence a child tries it as a job
 * would.
 */
static bool seal_wire(void)
{
    static const char *const paths[] = {"/proc/1/fd/0", "/proc/1/fd/1", "/proc/1/fd/2"};
    for (int fd = 0; fd < (int)MF_COUNT(paths); fd++)
        fchmod(fd, 0);
    pid_t child = fork();
    for (size_t i = 0; child == 0 && i < MF_COUNT(paths); i++) {
        /* Whether this works matters only through the open. */
        (void)!chmod(paths[i], S_IRUSR | S_IWUSR);
        if (open(paths[i], (i ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_CLOEXEC) >= 0)
            _exit(1);
    }
    if (child == 0)
        _exit(0);
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int gvisor_harden(int64_t pids, mf_error *err)
{
    if (pids <= 0)
        return mf_fail(err, MAYFLY_EENGINE,
                       "this runtime is gVisor: name it with --oci-runtime, and register it with a "
                       "program that has runsc in its name");
    sigset_t all;
    sigfillset(&all);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || filter_calls() < 0 ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){(rlim_t)pids, (rlim_t)pids}) < 0)
        return mf_fail_errno(err, "cannot guard against jobs in gVisor");
    if (!seal_wire())
        return mf_fail(err, MAYFLY_EENGINE,
                       "this version of gVisor would let a job forge its result; use another");
    return 0;
}

static int64_t memory_figure(const char *key)
{
    int64_t kib = read_figure("/proc/meminfo", key, 10);
    return kib < 0 ? -1 : kib * 1024;
}

int64_t gvisor_read(counter which)
{
    struct sysinfo info;
    struct rlimit limit;
    switch (which) {
    case COUNT_PROCESSES:
        return sysinfo(&info) < 0 ? -1 : info.procs;
    case COUNT_MEMORY:
        return memory_figure("AnonPages:"); /* with tmpfs files */
    case LIMIT_MEMORY:
        return memory_figure("MemTotal:");
    case LIMIT_PIDS:
        return getrlimit(RLIMIT_NPROC, &limit) < 0 ? -1 : (int64_t)limit.rlim_cur;
    default:
        return -1;
    }
}

/* Its statfs leaves out the flag. */
bool gvisor_root_is_read_only(void)
{
    mf_auto_close int fd = open("/proc/mounts", O_RDONLY | O_CLOEXEC);
    char line[64] = "";
    char options[4] = "";
    return read(fd, line, sizeof line - 1) > 0 && sscanf(line, "%*s / %*s %3s", options) == 1 &&
           (strcmp(options, "ro,") == 0 || strcmp(options, "ro") == 0);
}
