"""Prints pairs of jobs: one leaves a kind of state, and the next fails if it finds it.

The second also runs in the first's own process, where it must fail, or it would prove nothing.
"""

import json

PRELUDE = "import ctypes, fcntl, os, resource, signal, socket, struct, sys, time\nlibc = ctypes.CDLL(None)\n"
SERVER = "servers = [int(p) for p in os.listdir('/proc') if p.isdigit() and int(p) not in (1, os.getpid())]\n"
MOUNTS = "('/work', '/tmp', '/dev/shm')"
BARE = f"for m in {MOUNTS}: assert set(os.listdir(m)) <= {{'main.py'}}"
# A default ACL that gives the owner, the group and others nothing.
ACL = "struct.pack('<I' + 'HHi' * 3, 2, 1, 0, -1, 4, 0, -1, 32, 0, -1)"

KINDS = {
    "files": (f"for m in {MOUNTS}: open(m + '/x', 'w').write('x')", BARE),
    "shut": (f"for m in {MOUNTS}: os.makedirs(m + '/a/b'); os.chmod(m + '/a', 0)", BARE),
    # AppArmor refuses a path of over 8 kB.
    "deep": (
        "for depth in range(5000):\n"
        "    try: os.mkdir('d'); os.chdir('d')\n"
        "    except OSError: assert depth > 2048; break",
        BARE,
    ),
    "special": ("os.mkfifo('/tmp/f'); os.symlink('/etc', 'l')", BARE),
    "mode": (
        f"for m in {MOUNTS}: os.chmod(m, 0)",
        f"assert [os.stat(m).st_mode & 0o7777 for m in {MOUNTS}] == [0o755, 0o1777, 0o1777]",
    ),
    "times": ("os.utime('/tmp', (1, 1))", "assert os.stat('/tmp').st_mtime > 1"),
    "attributes": (
        f"for m in {MOUNTS}: os.setxattr(m, 'system.posix_acl_default', {ACL})",
        f"for m in {MOUNTS}: assert not [a for a in os.listxattr(m) if 'security' not in a]",
    ),
    "daemon": (
        "if os.fork() == 0: os.setsid(); time.sleep(1000)",
        SERVER + "assert len(servers) == 1",
    ),
    "daemon that poses as a zombie": (
        SERVER + "import threading\nif os.fork() == 0:\n"
        "    threading.Thread(target=time.sleep, args=(1000,)).start()\n"
        "    libc.prctl(15, b'PPid:%dThreads:1' % servers[0]); libc.pthread_exit(None)\n"
        "time.sleep(0.3)",
        SERVER + "assert len(servers) == 1",
    ),
    "shared memory": ("libc.shmget(77, 4096, 0o1666)", "assert libc.shmget(77, 0, 0) < 0"),
    "semaphore": ("libc.semget(77, 1, 0o1666)", "assert libc.semget(77, 0, 0) < 0"),
    "port in TIME_WAIT": (
        "s = socket.socket(); s.bind(('127.0.0.1', 7000)); s.listen()\n"
        "c = socket.create_connection(('127.0.0.1', 7000)); s.accept()[0].close(); c.close(); s.close()",
        "socket.socket().bind(('127.0.0.1', 7000))",
    ),
    "port in flight": (
        "s = socket.socket(); s.bind(('127.0.0.1', 7001)); a, b = socket.socketpair()\n"
        "socket.send_fds(a, [b'x'], [s.fileno(), a.fileno(), b.fileno()])",
        "socket.socket().bind(('127.0.0.1', 7001))",
    ),
    "modules": ("import json, math; math.pi = json.dumps = 3", "import math; assert math.pi > 3"),
    "environment": ("os.environ['LEFT'] = '1'", "assert 'LEFT' not in os.environ"),
    "umask and directory": (
        "os.umask(0o777); os.chdir('/')",
        "assert os.umask(0) == 0o22 and os.getcwd() == '/work'",
    ),
    "rlimits": (
        SERVER + "for p in 1, *servers, 0:\n"
        "    try: resource.prlimit(p, resource.RLIMIT_NOFILE, (20, 20))\n"
        "    except PermissionError: pass",
        "assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 20",
    ),
    "priority": (
        SERVER
        + "for how, p in (os.PRIO_USER, 0), *((os.PRIO_PROCESS, p) for p in (1, *servers, 0)):\n"
        "    try: os.setpriority(how, p, 19)\n"
        "    except PermissionError: pass",
        "assert os.getpriority(os.PRIO_PROCESS, 0) < 19",
    ),
    "signals": (
        "signal.pthread_sigmask(signal.SIG_BLOCK, [10])",
        "assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])",
    ),
}

for kind, (leave, look) in KINDS.items():
    for role, code in ("leave", leave), ("look", look), ("both", f"{leave}\n{look}"):
        print(json.dumps({"id": f"{role}: {kind}", "code": PRELUDE + code}))
