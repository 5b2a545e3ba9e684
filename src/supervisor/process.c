#include "supervisor/supervisor.h"

#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* How often to try to spare the resident before killing everything at one stroke. */
#define SWEEP_ROUNDS 2000

static void add_env(const mf_strv *env)
{
    for (size_t i = 0; env && i < env->count; i++)
        putenv(env->items[i]);
}

/* Returns only if it failed. All of the supervisor's own descriptors close on exec. */
static void become(const launch *what)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    /* Descriptor 3 is always taken in the supervisor, so no source is also a target. */
    for (int i = 0; i < (int)MF_COUNT(what->fds); i++)
        if (what->fds[i] >= 0 && dup2(what->fds[i], i) < 0)
            return;
    if (what->expendable) {
        /* The file is root's until then. No code of a job's is running to make use of it. */
        prctl(PR_SET_DUMPABLE, 1);
        mf_auto_close int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
        mf_write_all(fd, "1000", 4);
    }
    clearenv();
    add_env(what->env);
    add_env(what->more_env);
    if (chdir(MF_WORK_DIR) == 0)
        execvp(what->argv->items[0], what->argv->items);
}

pid_t process_start(const launch *what)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return -1;
    pid_t pid = fork();
    int problem = errno;
    if (pid == 0) {
        become(what);
        problem = errno;
        mf_write_all(report[1], &problem, sizeof problem);
        _exit(127);
    }
    close(report[1]);
    if (pid > 0 && read(report[0], &problem, sizeof problem) > 0) {
        waitpid(pid, NULL, 0);
        pid = 0;
    }
    close(report[0]);
    errno = problem;
    return pid;
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static bool reap_one(family *all, pid_t which, int flags)
{
    int status = 0;
    struct rusage usage;
    pid_t pid = wait4(which, &status, flags | __WALL, &usage);
    if (pid <= 0)
        return false;
    if (pid == all->main || pid != all->resident.pid) {
        all->cpu_us += microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
        all->peak_memory = MF_MAX(all->peak_memory, (int64_t)usage.ru_maxrss * 1024);
    }
    if (pid == all->main) {
        all->main = 0;
        all->wait_status = status;
    }
    if (pid == all->resident.pid) {
        mf_close(&all->resident.control);
        all->resident.pid = 0;
        all->resident.ready = false;
        all->resident_died = true;
    }
    return true;
}

void family_reap(family *all)
{
    /* Bounded, since a job can make orphans as fast as they are reaped. */
    if (all->main)
        reap_one(all, all->main, WNOHANG);
    for (int i = 0; i < 4096 && reap_one(all, -1, WNOHANG); i++) {
    }
}

/* The next process in /proc other than the supervisor, or 0. */
static pid_t next_process(DIR *proc)
{
    for (const struct dirent *entry; (entry = readdir(proc));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > 1)
            return (pid_t)pid;
    }
    return 0;
}

/* The first line holds a name that the job chose, so each key starts with its newline. */
static int64_t status_figure(pid_t pid, const char *key)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return read_figure(path, key, 10);
}

/* A dead child of the stopped resident stays listed until that runs again, but holds nothing. */
static bool waits_for_resident(const family *all, pid_t pid)
{
    return all->resident.is_kernel && status_figure(pid, "\nPPid:") == all->resident.pid &&
           status_figure(pid, "\nState:\tZ (zombie)\nTgid:") == pid &&
           status_figure(pid, "\nThreads:") == 1;
}

/*
 * Kills each process but the resident, and returns how many there were. None is missed when it
 * says 0: a process has an ancestor that is the supervisor's or the stopped resident's child, and
 * that stays in /proc until it is reaped.
 */
static int kill_others(const family *all)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return 1;
    int count = 0;
    for (pid_t pid; (pid = next_process(proc));) {
        if (pid == all->resident.pid || waits_for_resident(all, pid))
            continue;
        /* Stopped first, all at once, so that none forks or wakes another behind the scan. */
        if (count++ == 0)
            kill(-1, SIGSTOP);
        kill(pid, SIGKILL);
    }
    closedir(proc);
    return count;
}

void family_sweep(family *all)
{
    for (int round = 0; all->resident.pid && round < SWEEP_ROUNDS; round++) {
        if (all->resident.is_kernel)
            kill(all->resident.pid, SIGSTOP);
        family_reap(all);
        if (kill_others(all) == 0)
            return;
        usleep(500);
    }
    kill(-1, SIGKILL);
    while (reap_one(all, -1, 0)) {
    }
}

void family_kill_resident(family *all)
{
    if (all->resident.pid && kill(all->resident.pid, SIGKILL) == 0)
        reap_one(all, all->resident.pid, 0);
}

static int64_t open_files_of(pid_t pid)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size > 0)
        return info.st_size; /* from Linux 6.2 */
    DIR *fds = opendir(path);
    /* A process can hide the list, but not the size of its table. */
    if (!fds)
        return MF_MAX(status_figure(pid, "\nFDSize:"), 0);
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(fds));)
        count += entry->d_name[0] != '.';
    closedir(fds);
    return count;
}

/* A thread can have a table of its own, and a main thread that has exited has none. */
static int64_t most_open_files_of(pid_t pid)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return open_files_of(pid);
    int64_t most = 0;
    for (pid_t thread; (thread = next_process(threads));) {
        int64_t count = open_files_of(thread);
        most = MF_MAX(most, count);
    }
    closedir(threads);
    return most;
}

int64_t family_open_files(const family *all)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return -1;
    int64_t count = 0;
    for (pid_t pid; (pid = next_process(proc));)
        if (pid == all->main || pid != all->resident.pid)
            count += most_open_files_of(pid);
    closedir(proc);
    return count;
}
