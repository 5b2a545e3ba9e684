#include "gateway/approval.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int await_exit(int *status, pid_t pid, int64_t timeout_ms, const mf_cancel *cancel,
                      mf_error *err)
{
    mf_auto_close int exited = (int)syscall(SYS_pidfd_open, pid, 0);
    int ready = exited < 0 ? mf_fail_errno(err, "cannot wait for the approval command")
                           : mf_wait(exited, POLLIN, mf_now_ms() + timeout_ms, cancel, err);
    if (ready <= 0)
        kill(-pid, SIGKILL);
    while (waitpid(pid, status, 0) < 0 && errno == EINTR) {
    }
    if (ready == 0)
        return mf_invalid(err, "no answer came within %s", mf_format_duration(timeout_ms).text);
    return ready < 0 ? -1 : 0;
}

static int judge(int output, int status, mf_error *err)
{
    char answer[512];
    ssize_t len = read(output, answer, sizeof answer - 1);
    bool whole = len < (ssize_t)sizeof answer - 1;
    while (len > 0 && isspace((unsigned char)answer[len - 1]))
        len--;
    answer[MF_MAX(len, 0)] = '\0';
    if (status == 0 && whole && len == 3 && strcmp(answer, "yes") == 0)
        return 0;
    if (mf_starts_with(answer, "no") && !isalnum((unsigned char)answer[2]))
        return mf_invalid(err, "the answer was \"%.*s\"", (int)strcspn(answer, "\r\n"), answer);
    return mf_invalid(err, status ? "the approval command failed" : "the answer was not \"yes\"");
}

int mf_approval_ask(const mf_policy *policy, json_object *call, const mf_cancel *cancel,
                    mf_error *err)
{
    /* A file, not a pipe: the command need not read it, however long it is. */
    mf_auto_close int input = memfd_create("call", MFD_CLOEXEC);
    size_t len = 0;
    const char *text = mf_json_text(call, &len);
    int ends[2];
    if (input < 0 || !text || mf_write_all(input, text, len) < 0 ||
        mf_write_all(input, "\n", 1) < 0 || lseek(input, 0, SEEK_SET) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return mf_fail_errno(err, "cannot ask for approval");
    mf_auto_close int reader = ends[0];
    mf_auto_close int writer = ends[1];
    pid_t pid = 0;
    int status = -1;
    const mf_program approver = {.argv = policy->approver.items,
                                 .streams = {input, writer, STDERR_FILENO},
                                 .directory = policy->directory,
                                 .keeps_terminal = true};
    if (mf_set_nonblocking(reader) < 0 || mf_spawn(&pid, &approver) < 0)
        return mf_fail_errno(err, "cannot start the approval command");
    if (await_exit(&status, pid, policy->approval_ms, cancel, err) < 0)
        return -1;
    return judge(reader, status, err);
}
