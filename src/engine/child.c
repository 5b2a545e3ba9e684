#include "engine/child.h"

#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Returns an errno value. */
static int spawn(pid_t *pid, char *const argv[], int stream, int errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stream, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    /* In a session of its own, so that Ctrl-C leaves the connection that stops the job. */
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int problem = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

int mf_child_start(mf_child *child, char *const argv[], int stream)
{
    mf_auto_close int errors = memfd_create("stderr", MFD_CLOEXEC);
    if (errors < 0)
        return -1;
    pid_t pid = 0;
    errno = spawn(&pid, argv, stream, errors);
    if (errno)
        return -1;
    *child = (mf_child){.pid = pid, .errors = mf_steal_fd(&errors)};
    return 0;
}

void mf_child_last_words(mf_buf *out, const mf_child *child)
{
    char tail[400];
    struct stat status;
    if (!child->pid || fstat(child->errors, &status) < 0)
        return;
    off_t from = MF_MAX(status.st_size - (off_t)sizeof tail, 0);
    ssize_t len = pread(child->errors, tail, sizeof tail, from);
    while (len > 0 && (tail[len - 1] == '\n' || tail[len - 1] == '\r'))
        len--;
    if (len <= 0)
        return;
    const char *newline = memrchr(tail, '\n', (size_t)len);
    const char *line = newline ? newline + 1 : tail;
    mf_text_escape(out, line, (size_t)(tail + len - line));
}

void mf_child_end(mf_child *child)
{
    if (!child->pid)
        return;
    if (waitpid(child->pid, NULL, WNOHANG) == 0 && kill(child->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    close(child->errors);
    *child = (mf_child){0};
}
