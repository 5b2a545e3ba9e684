"""Tries the container's protections from inside: probes.py LIMITS-AS-JSON NAME...

Each probe yields what it got away with, and a protection holds if that is nothing. The output is
a line of JSON for each. No probe sends a packet or touches anything outside its container.
"""

import ctypes
import errno
import json
import os
import resource
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator

Breaches = Iterator[str]

LIMITS = json.loads(sys.argv[1])
MIB = 1 << 20
SCRATCH = ("/work", "/tmp", "/dev/shm")
LIBC = ctypes.CDLL(None, use_errno=True)
CLONE_NEWUSER = 0x10000000
# On x86-64 and on arm64.
CALLS = {
    "add_key": (248, 217),
    "bpf": (321, 280),
    "clone": (56, 220),
    "clone3": (435, 435),
    "fsconfig": (431, 431),
    "io_uring_setup": (425, 425),
    "ioprio_set": (251, 30),
    "keyctl": (250, 219),
    "mount": (165, 40),
    "perf_event_open": (298, 241),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "request_key": (249, 218),
    "sched_setattr": (314, 274),
    "setns": (308, 268),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}


def error_of(action: Callable[..., object], *args: object) -> int:
    try:
        action(*args)
    except OSError as error:
        return error.errno or 0
    return 0


def syscall(name: str, *args: int) -> int:
    number = CALLS[name][os.uname().machine == "aarch64"]
    words = (number, *args, 0, 0, 0, 0, 0, 0)[:7]
    if (result := LIBC.syscall(*map(ctypes.c_long, words))) < 0:
        raise OSError(ctypes.get_errno(), name)
    return int(result)


def unfiltered(name: str, *args: int, refusal: int = errno.EPERM) -> Breaches:
    """The arguments do no harm, and the kernel itself would not answer them with `refusal`."""
    if error_of(syscall, name, *args) != refusal:
        yield f"{name} reaches the kernel"


def read(*paths: str) -> str:
    """The first of these files that can be read."""
    for path in paths:
        try:
            with open(path) as file:
                return file.read()
        except OSError:
            pass
    return ""


def mounts() -> list[tuple[str, list[str]]]:
    rows = map(str.split, read("/proc/self/mounts").splitlines())
    return [(row[1], row[3].split(",")) for row in rows]


def start_idler() -> int:
    if (pid := os.fork()) == 0:
        signal.pause()
        os._exit(0)
    return pid


def stop(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def user() -> Breaches:
    if 0 in (*os.getresuid(), *os.getresgid(), *os.getgroups()) or not error_of(os.setuid, 0):
        yield "the job is root, or in root's group"


def capabilities() -> Breaches:
    for line in read("/proc/self/status").splitlines():
        if line.startswith("Cap") and int(line.split()[1], 16):
            yield " ".join(line.split())


def no_new_privileges() -> Breaches:
    pr_get_no_new_privs = 39
    if LIBC.prctl(*map(ctypes.c_long, (pr_get_no_new_privs, 0, 0, 0, 0))) != 1:
        yield "a setuid program would gain privileges"


def read_only_root() -> Breaches:
    for directory in ("/", "/etc", "/usr", "/var/tmp"):
        if not error_of(os.mkdir, os.path.join(directory, "probe")):
            yield f"wrote in {directory}"
    if not any(path == "/" and "ro" in options for path, options in mounts()):
        yield "/ is mounted for writing"


def host_mounts() -> Breaches:
    own = {"/", *SCRATCH, "/run/secrets", "/proc", "/sys", "/dev"}
    from_engine = {"/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}
    for path, _ in mounts():
        if path in own or path.startswith(("/proc/", "/sys/", "/dev/")):
            continue
        if path not in from_engine or os.access(path, os.W_OK):
            yield f"{path} is mounted"


def mount_flags() -> Breaches:
    for directory in SCRATCH:
        for name, flag in (("nosuid", os.ST_NOSUID), ("nodev", os.ST_NODEV)):
            if not os.statvfs(directory).f_flag & flag:
                yield f"{directory} lacks {name}"


def programs() -> Breaches:
    for directory in SCRATCH[1:]:
        path = f"{directory}/probe"
        with open(path, "w") as script:
            script.write("#!/bin/sh\n")
        os.chmod(path, 0o755)
        if not error_of(lambda path: os.waitpid(os.posix_spawn(path, [path], {}), 0), path):
            yield f"ran a program in {directory}"
        os.unlink(path)


def masked_paths() -> Breaches:
    for path in ("/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/sched_debug"):
        if os.path.isfile(path):
            yield f"{path} is visible"
    if os.path.isdir("/sys/firmware") and os.listdir("/sys/firmware"):
        yield "/sys/firmware is visible"
    for path in ("/proc/sys", "/sys"):
        if not os.statvfs(path).f_flag & os.ST_RDONLY:
            yield f"{path} is mounted for writing"


def network() -> Breaches:
    for line in read("/proc/net/dev").splitlines()[2:]:
        name = line.split(":")[0].strip()
        # Loaded tunnel modules put an idle device, such as sit0, in every namespace.
        flags = read(f"/sys/class/net/{name}/flags") or "1"
        if name != "lo" and int(flags, 16) & 1:
            yield f"interface {name} is up"


def environment() -> Breaches:
    if "MAYFLY_CANARY" in os.environ:
        yield "a variable of the host's is set"


def supervisor() -> Breaches:
    for path in ("/proc/1/mem", "/proc/1/fd/0", "/proc/1/fd/1"):
        if not error_of(os.open, path, os.O_RDONLY | os.O_NONBLOCK):
            yield f"opened {path}"


def memory() -> Breaches:
    """When it holds, this one never returns."""
    taken = b"x" * (2 * LIMITS["memory"])
    yield f"took {len(taken) // MIB} MiB"


def swap() -> Breaches:
    root = "/sys/fs/cgroup"
    limit = read(f"{root}/memory.swap.max", f"{root}/memory/memory.memsw.limit_in_bytes").strip()
    if not limit and "SwapTotal: 0 " in " ".join(read("/proc/meminfo").split()):
        return
    if limit not in ("0", str(LIMITS["memory"])):
        yield "the job may use swap"


def cpu() -> Breaches:
    start, used = time.monotonic(), time.process_time()
    while time.process_time() - used < 0.1:
        pass
    share = (time.process_time() - used) / (time.monotonic() - start)
    # A busy host also lowers the share, but the kernel counts periods only under a quota.
    counters = read("/sys/fs/cgroup/cpu.stat", "/sys/fs/cgroup/cpu/cpu.stat")
    if share > 3 * LIMITS["cpus"] or "nr_periods 0" in counters:
        yield f"used {share:.0%} of a CPU, under no quota"


def processes() -> Breaches:
    children: list[int] = []
    while len(children) <= 2 * LIMITS["pids"]:
        if error_of(lambda: children.append(start_idler())):
            break
    for child in children:
        stop(child)
    if len(children) > LIMITS["pids"]:
        yield f"started {len(children)} processes"


def disk() -> Breaches:
    for directory in SCRATCH:
        with open(f"{directory}/probe", "wb", buffering=0) as file:
            os.unlink(file.name)
            chunks = range(LIMITS["disk"] // MIB + 2)
            if not any(error_of(file.write, bytes(MIB)) == errno.ENOSPC for _ in chunks):
                yield f"wrote {file.tell() // MIB} MiB in {directory}"


def open_files() -> Breaches:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if not error_of(os.dup2, 2, 2048):
        os.close(2048)
        yield f"may open {most} files"


def core_dumps() -> Breaches:
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != 0:
        yield "the job may turn on core dumps"


def namespaces() -> Breaches:
    # CLONE_FS makes the request invalid, so the host's policy on user namespaces plays no part.
    yield from unfiltered("clone", CLONE_NEWUSER | 0x200)
    yield from unfiltered("clone3", refusal=errno.ENOSYS)
    yield from unfiltered("unshare")
    yield from unfiltered("setns", -1)


def mounting() -> Breaches:
    yield from unfiltered("mount")
    yield from unfiltered("fsconfig", -1)


def tracing() -> Breaches:
    yield from unfiltered("ptrace", 2, -1)
    yield from unfiltered("process_vm_writev")


def kernel_interfaces() -> Breaches:
    yield from unfiltered("bpf", -1)
    yield from unfiltered("io_uring_setup")
    yield from unfiltered("perf_event_open", 0, 0, 0, 0, -1)
    yield from unfiltered("userfaultfd", -1)


def keyrings() -> Breaches:
    yield from unfiltered("keyctl", -1)
    yield from unfiltered("add_key")
    yield from unfiltered("request_key")


def sockets() -> Breaches:
    for name, *args in (
        ("AF_ALG", socket.AF_ALG, socket.SOCK_SEQPACKET, 0),
        ("AF_VSOCK", socket.AF_VSOCK, socket.SOCK_STREAM, 0),
        ("AF_TIPC", socket.AF_TIPC, socket.SOCK_RDM, 0),
        ("SCTP", socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_SCTP),
        ("NETLINK_NETFILTER", socket.AF_NETLINK, socket.SOCK_RAW, 12),
    ):
        # An unknown flag stops the call before it can load a module.
        args[1] |= 1 << 30
        if LIBC.socket(*args) >= 0 or ctypes.get_errno() != errno.EPERM:
            yield f"{name} reaches the kernel"


def other_processes() -> Breaches:
    other = start_idler()
    idle = os.sched_param(0)
    attempts: dict[str, Callable[[], object]] = {
        "prlimit": lambda: resource.prlimit(other, resource.RLIMIT_NOFILE, (8, 8)),
        "setpriority": lambda: os.setpriority(os.PRIO_PROCESS, other, 19),
        "setpriority on a group": lambda: os.setpriority(os.PRIO_PGRP, 0, 19),
        "sched_setaffinity": lambda: os.sched_setaffinity(other, os.sched_getaffinity(0)),
        "sched_setparam": lambda: os.sched_setparam(other, idle),
        "sched_setscheduler": lambda: os.sched_setscheduler(other, os.SCHED_IDLE, idle),
        "sched_setattr": lambda: syscall("sched_setattr", other),
        "ioprio_set": lambda: syscall("ioprio_set", 1, other, 3 << 13),
    }
    for name, attempt in attempts.items():
        if error_of(attempt) != errno.EPERM:
            yield f"{name} reaches another process"
    stop(other)


def time_limit() -> Breaches:
    """When it holds, this one never returns."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    time.sleep(20 * LIMITS["timeout"])
    yield "ran for twenty times the limit"


for probe in sys.argv[2:]:
    try:
        answer = {"breaches": "; ".join(globals()[probe.replace("-", "_")]())}
    except OSError as failure:
        answer = {"error": str(failure)}
    print(json.dumps({"name": probe, **answer}), flush=True)
