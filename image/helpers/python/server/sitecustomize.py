"""The fork server. See src/supervisor/resident.c for its protocol.

`python3 main.py` imports this while it starts, before it has looked at main.py. The server never
returns from that import. Each child does, and the interpreter goes on to run main.py by itself, so
tracebacks, exit codes and shutdown are Python's own.
"""

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

CONTROL = 3
JUDGE = "mayfly_judge"
STREAMS = sys.stdout, sys.stderr
PR_SET_DUMPABLE, PR_GET_TID_ADDRESS = 4, 40
# SIGCHLD, CLONE_PARENT, CLONE_CHILD_CLEARTID and CLONE_CHILD_SETTID
CLONE_FLAGS = 17 | 0x8000 | 0x200000 | 0x1000000
# clone, set_robust_list and get_robust_list
SYSCALLS = {"x86_64": (56, 273, 274), "aarch64": (220, 99, 100)}


class Shelf:
    """Loaded packages, kept out of sys.modules until a job imports them.

    One is handed over only if a real import would find the same files for it and all it needs.
    """

    def __init__(self) -> None:
        self.at_start = {name.partition(".")[0] for name in sys.modules}
        self.packages: dict[str, dict[str, ModuleType]] = {}
        self.needs: dict[str, set[str]] = {}
        self.path: list[str] = []

    def load(self, names: list[str]) -> None:
        real_import, loading = builtins.__import__, [""]

        def noting(name: str, *args: "Any", **options: "Any") -> "ModuleType":
            relative = args[3] if len(args) > 3 else options.get("level")
            package = loading[-1] if relative else name.partition(".")[0]
            self.needs.setdefault(loading[-1], set()).add(package)
            loading.append(package)
            try:
                return real_import(name, *args, **options)
            finally:
                loading.pop()

        builtins.__import__ = noting
        for name in names:
            # A plain import, so that it is noted like those that it causes.
            __import__(name)
        builtins.__import__ = real_import

    def stock(self) -> None:
        for name in list(sys.modules):
            package = name.partition(".")[0]
            if package not in self.at_start:
                self.packages.setdefault(package, {})[name] = sys.modules.pop(name)
        self.needs = {name: self.with_needs(name) for name in self.packages}
        self.path = list(sys.path)
        sys.meta_path.insert(0, self)

    def with_needs(self, name: str) -> set[str]:
        found, queue = {name}, [name]
        while queue:
            more = (self.needs.get(queue.pop(), set()) & self.packages.keys()) - found
            found |= more
            queue += more
        return found

    def shadowed(self, names: set[str]) -> bool:
        if any(name in sys.modules for name in names if name in self.packages):
            return True
        start = sys.path.index(self.path[0]) if self.path[0] in sys.path else 0
        if sys.path[start : start + len(self.path)] != self.path:
            return True
        for folder in sys.path[:start]:
            try:
                if any(entry.partition(".")[0] in names for entry in os.listdir(folder or ".")):
                    return True
            except FileNotFoundError:
                continue
            except (OSError, TypeError):
                return True
        return False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "Any":
        if name not in self.packages:
            return None
        real = getattr(self.packages[name].get(name), "__spec__", None)
        if real is None or self.shadowed(self.needs[name]):
            del self.packages[name]
            return None
        spec = type(real)(name, self, origin=real.origin)
        spec.submodule_search_locations = real.submodule_search_locations
        return spec

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        self.hand_over(module.__name__)

    def hand_over(self, package: str) -> None:
        for name in self.needs[package]:
            modules = self.packages.pop(name, {})
            sys.modules.update(modules)
            # Unlike `random`, it does not reseed itself after a fork.
            if "numpy.random" in modules:
                modules["numpy.random"].seed()


def make_fork(ctypes: "Any", libc: "Any") -> "Callable[[], int]":
    """os.fork, but the child is the supervisor's, as an executed job is."""
    clone, set_robust_list, get_robust_list = SYSCALLS[os.uname().machine]
    tid, robust, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
    libc.prctl(PR_GET_TID_ADDRESS, ctypes.byref(tid), None, None, None)
    libc.syscall(get_robust_list, None, ctypes.byref(robust), ctypes.byref(size))
    # The C library's fork handlers will not run, so let them stop any thread pool now.
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    if not tid or ctypes.c_int.from_address(tid.value).value != os.getpid():
        raise OSError("the C library keeps its thread id elsewhere")
    if len(os.listdir("/proc/self/task")) > 1:
        raise OSError("a loaded module has started a thread")
    python, syscall, flags = ctypes.pythonapi, libc.syscall, ctypes.c_ulong(CLONE_FLAGS)
    before, in_parent = python.PyOS_BeforeFork, python.PyOS_AfterFork_Parent
    in_child = python.PyOS_AfterFork_Child

    def fork() -> int:
        before()
        # The two architectures take the address in different places.
        pid: int = syscall(clone, flags, None, None, tid, tid)
        if pid:
            in_parent()
        else:
            syscall(set_robust_list, robust, size)
            in_child()
        return pid

    return fork


def become_job(request: int, streams: list[int], prctl: "Any") -> None:
    os.setsid()
    prctl(PR_SET_DUMPABLE, 1, None, None, None)
    score = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
    os.write(score, b"1000")
    os.close(score)
    text = os.pread(request, os.lseek(request, 0, 1), 0).decode("utf-8", "surrogateescape")
    count, *words, _ = text.split("\0")
    sys.orig_argv[:] = words[: int(count)]
    sys.argv[:] = sys.orig_argv[1:]
    for variable in words[int(count) :]:
        name, _, value = variable.partition("=")
        os.environ[name] = value
    os.write(CONTROL, os.getpid().to_bytes(4, sys.byteorder))
    os.close(CONTROL)
    for target, stream in enumerate(streams):
        os.dup2(stream, target)
    for descriptor in (request, *streams):
        os.close(descriptor)


def leave(gc: "Any", libc: "Any", main: "dict[str, object]") -> None:
    """The last exit handler. Python's teardown copies most pages, so it runs only if it may show."""
    kinds = set(map(type, gc.get_objects()))
    if any(hasattr(kind, "__del__") for kind in kinds) or len(os.listdir("/proc/self/fd")) > 4:
        # Some of the job's objects may be held by frozen ones.
        gc.unfreeze()
        return
    # Python removes these two once a script has returned; after sys.exit it has not.
    returned = "__name__" in main and "__file__" not in main and "__cached__" not in main
    if returned and not hasattr(sys, "last_value") and (sys.stdout, sys.stderr) == STREAMS:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (OSError, ValueError):
            return
        libc.exit(0)


def serve() -> "ModuleType | None":
    """Returns only in a child that is ready to run a job; with the judge, if that is the job."""
    here = os.environ.pop("PYTHONPATH")
    sys.path[sys.path.index(here)] = helpers = os.path.dirname(here)
    shelf = Shelf()
    own = ["atexit", "ctypes", "gc", "_socket"]
    shelf.load(own)
    atexit, ctypes, gc, socket = (sys.modules[name] for name in own)
    libc = ctypes.PyDLL(None)
    atexit.register(leave, gc, libc, vars(sys.modules["__main__"]))
    shelf.load(os.environ.pop("MAYFLY_PRELOAD").split(","))
    sys.path.remove(helpers)
    for folder in here, helpers:
        sys.path_importer_cache.pop(folder, None)
    prctl = libc.prctl
    if prctl(PR_SET_DUMPABLE, 0, None, None, None) != 0:
        raise OSError("cannot hide from jobs")
    fork = make_fork(ctypes, libc)
    shelf.stock()
    # What Python would find after trying the script as a zip file, in each child.
    sys.path_importer_cache[os.path.abspath(sys.argv[0])] = None
    work = os.getcwd()
    # A collection in a child would otherwise copy every page of the loaded modules.
    gc.freeze()

    control = socket.socket(fileno=CONTROL)
    control.send(bytes(4))
    while True:
        _, [(_, _, rights)], _, _ = control.recvmsg(1, 64)
        request, *streams = memoryview(rights).cast("i")
        pid = fork()
        if pid == 0:
            control.detach()
            become_job(request, streams, prctl)
            # Eval's main.py would only do this, and getting there costs a third of a sample's time.
            if sys.argv[1:2] == ["--mayfly-judge"] and JUDGE in shelf.packages:
                sys.path.insert(0, work)
                shelf.hand_over(JUDGE)
                return sys.modules[JUDGE]
            return None
        if pid < 0:
            raise OSError("cannot fork")
        for descriptor in (request, *streams):
            os.close(descriptor)


try:
    judge = serve()
except BaseException:
    # Python would carry on after an error here. The supervisor executes the job instead.
    try:
        os.write(CONTROL, b"\xff" * 4)
    finally:
        os._exit(1)
if judge:
    judge.main()
