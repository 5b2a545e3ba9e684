#include "engine/child.h"

#include "base/spawn.h"
#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

int mf_child_start(mf_child *child, char *const argv[], int stream)
{
    mf_auto_close int errors = memfd_create("stderr", MFD_CLOEXEC);
    if (errors < 0)
        return -1;
    pid_t pid = 0;
    if (mf_spawn(&pid, &(mf_program){.argv = argv, .streams = {stream, stream, errors}}) < 0)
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
