#include "containment/trial.h"

#define UNCONFINED "[\"no-new-privileges\", \"seccomp=unconfined\"]"

/* Without the profile, each of the probe's attempts must get through. */
static trial *filtered(const char *probe, const char *attempts)
{
    trial *it = trial_of_probes(probe, (mf_limits){0});
    assert_member(parsed(run_protected(it)), "breaches", "");
    change(it->host, "SecurityOpt", UNCONFINED);
    const char *breaches = member_text(parsed(run_weakened(it)), "breaches");
    mf_auto_free char *names = strdup(attempts);
    for (char *rest = names, *name; (name = strsep(&rest, ","));)
        assert_has(breaches, name);
    return it;
}

Test(seccomp, namespaces)
{
    assert_refused(filtered("namespaces", "clone ,clone3,unshare,setns"), "seccomp");
}

Test(seccomp, mounting)
{
    filtered("mounting", "mount");
}

Test(seccomp, tracing)
{
    filtered("tracing", "ptrace,process_vm_writev");
}

Test(seccomp, kernel_interfaces)
{
    filtered("kernel-interfaces", "bpf,io_uring_setup,perf_event_open,userfaultfd");
}

Test(seccomp, keyrings)
{
    filtered("keyrings", "keyctl,add_key,request_key");
}

Test(seccomp, sockets)
{
    filtered("sockets", "AF_ALG,AF_VSOCK,AF_TIPC,SCTP,NETLINK_NETFILTER");
}

Test(seccomp, other_processes)
{
    filtered("other-processes", "prlimit,setpriority reaches,setpriority on a group,"
                                "sched_setaffinity,sched_setparam,sched_setscheduler,"
                                "sched_setattr,ioprio_set");
}

Test(seccomp, dockers_own_profile_is_looser_and_is_refused)
{
    trial *it = trial_of_probes("tracing other-processes", (mf_limits){0});
    change(it->host, "SecurityOpt", "[\"no-new-privileges\"]");
    const char *answers = run_weakened(it);
    assert_has(answers, "ptrace reaches the kernel");
    assert_has(answers, "prlimit reaches another process");
    assert_refused(it, "seccomp");
}

#ifdef __x86_64__
/* Prints the calls that the filter refuses. No argument is valid for any of them. */
static const char refused_calls[] =
    "import ctypes\n"
    "libc = ctypes.CDLL(None, use_errno=True)\n"
    "def refused(number, *args):\n"
    "    words = map(ctypes.c_long, (number, *args, -1, -1, -1, -1, -1, -1)[:7])\n"
    "    return libc.syscall(*words) < 0 and ctypes.get_errno() == 1\n"
    /* The kernel ignores the top half of an int, so a rule that compares it could be fooled. */
    "HIGH = 1 << 32\n"
    "print([refused(56, HIGH | 0x10000200), refused(41, HIGH | 38), refused(41, HIGH | 40),\n"
    "       refused(203, HIGH | 1), refused(144, HIGH | 1), refused(141, HIGH | 9, 0)])\n"
    /* openat2, statx, fstatfs, faccessat2, readlinkat, getdents64 */
    "print([n for n in (437, 332, 138, 439, 267, 217) if refused(n)])\n";

Test(seccomp, high_bits_fool_no_rule_and_runc_has_its_calls)
{
    trial *it = trial_of_code(refused_calls);
    cr_assert_str_eq(run_protected(it), "[True, True, True, True, True, True]\n[]\n");
    change(it->host, "SecurityOpt", UNCONFINED);
    cr_assert_str_eq(run_weakened(it), "[False, False, False, False, False, False]\n[]\n");
}

Test(seccomp, a_32_bit_call_kills)
{
    trial *it =
        trial_of_code("import ctypes, mmap, os, signal\n"
                      "page = mmap.mmap(-1, 4096, prot=7)\n"
                      /* mov eax, 20 (getpid); int 0x80; ret */
                      "page.write(bytes.fromhex('b814000000 cd80 c3'))\n"
                      "start = ctypes.addressof(ctypes.c_char.from_buffer(page))\n"
                      "if os.fork() == 0:\n"
                      "    os._exit(ctypes.CFUNCTYPE(ctypes.c_int)(start)() != os.getpid())\n"
                      "print(os.waitstatus_to_exitcode(os.wait()[1]))\n");
    change(it->host, "SecurityOpt", UNCONFINED);
    const char *weakened = run_weakened(it);
    if (strcmp(weakened, "-11\n") == 0)
        cr_skip_test("this kernel has no 32-bit calls");
    cr_assert_str_eq(weakened, "0\n");
    cr_assert_str_eq(run_protected(it), "-31\n");
}
#endif
