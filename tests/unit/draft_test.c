#include "base/draft.h"
#include "base/io.h"
#include "base/limits.h"
#include "support/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static int publish(const char *name, const char *text, bool replace)
{
    mf_auto_close int dir = open("files", O_PATH | O_CLOEXEC);
    mf_draft draft;
    cr_assert(mf_draft_open(&draft, dir, 0666) == 0 &&
              mf_write_all(draft.fd, text, strlen(text)) == 0);
    assert_lacks(shf("cat files/%s", name).out, text);
    int problem = mf_draft_publish(&draft, name, replace) < 0 ? errno : 0;
    mf_draft_close(&draft);
    return problem;
}

static void check_drafts(void)
{
    sh("mkdir -p files/folder; ln -s ../outside files/link");
    cr_assert_eq(publish("a", "one", false), 0);
    cr_assert_eq(publish("a", "two", false), EEXIST);
    cr_assert_str_eq(sh("cat files/a").out, "one");
    cr_assert_eq(publish("a", "three", true), 0);
    cr_assert_eq(publish("link", "four", false), EEXIST);
    cr_assert_eq(publish("link", "five", true), 0);
    cr_assert_eq(publish("folder", "six", true), EISDIR);
    cr_assert_str_eq(sh("ls -A files; cat files/a files/link outside").out,
                     "a\nfolder\nlink\nthreefive");
}

Test(draft, is_seen_only_whole_and_replaces_only_if_asked)
{
    check_drafts();
}

Test(draft, does_the_same_on_a_file_system_with_no_nameless_files)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET, O_TMPFILE & ~O_DIRECTORY, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EOPNOTSUPP),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                    &(struct sock_fprog){MF_COUNT(steps), steps}) == 0);
    cr_assert(open(scratch(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600) < 0 && errno == EOPNOTSUPP);
    check_drafts();
}
