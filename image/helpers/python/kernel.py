"""A session's interpreter, which runs each call's code in one lasting namespace.

See src/supervisor/resident.c for its protocol. It is a part of the job, and trusted no more.
"""

import ast
import builtins
import contextlib
import fcntl
import importlib
import importlib.util
import io
import linecache
import os
import signal
import socket
import sys
import traceback
import types
from collections.abc import Iterator

WORK = "/work"
STOP = b"s"


def is_silenced(statement: ast.stmt, source: str) -> bool:
    line = source.split("\n")[(statement.end_lineno or 1) - 1]
    return line.encode()[statement.end_col_offset :].lstrip().startswith(b";")


def execute(source: str, name: str, namespace: dict[str, object]) -> None:
    """Runs the code, and shows the value of a last expression unless a semicolon follows it."""
    tree = compile(source, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    last = tree.body[-1] if tree.body else None
    shown = None
    if isinstance(last, ast.Expr) and not is_silenced(last, source):
        shown = compile(ast.Expression(last.value), name, "eval", dont_inherit=True)
        tree.body.pop()
    exec(compile(tree, name, "exec", dont_inherit=True), namespace)
    if shown:
        sys.displayhook(eval(shown, namespace))


def report(error: BaseException) -> int:
    """Says what Python would say if a script ended so, and returns its exit code."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    return 1


def run(path: str, number: int, namespace: dict[str, object], control: socket.socket) -> int:
    name = os.path.join(WORK, path)
    try:
        try:
            with open(name, "rb") as file:
                source = importlib.util.decode_source(file.read())
            if path.startswith(".mayfly-code"):
                name = f"<call {number}>"
            else:
                namespace["__file__"] = name
            linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
            importlib.invalidate_caches()
            # The supervisor interrupts at a limit, so that the variables outlive the call.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with contextlib.suppress(BlockingIOError):
                control.recv(1, socket.MSG_DONTWAIT)
                raise KeyboardInterrupt
            execute(source, name, namespace)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    except BaseException as error:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # again, if the interrupt came in `finally`
        with contextlib.suppress(Exception):
            return report(error)
        return 1
    return 0


@contextlib.contextmanager
def surroundings(streams: list[int], variables: list[str]) -> Iterator[None]:
    """The call's own standard streams and variables, for as long as it lasts."""
    given = dict(variable.split("=", 1) for variable in variables)
    before = {name: os.environ[name] for name in given if name in os.environ}
    os.environ.update(given)
    for target, stream in enumerate(streams):
        if target <= 2:
            os.dup2(stream, target)
        os.close(stream)
    # A new one, since the last call may have closed it or left bytes in its buffer.
    sys.stdin = io.TextIOWrapper(
        io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8", "surrogateescape", "\n"
    )
    for name, descriptor in ("stdout", 1), ("stderr", 2):
        if getattr(getattr(sys, name), "closed", False):
            setattr(
                sys,
                name,
                io.TextIOWrapper(io.FileIO(descriptor, "w", closefd=False), write_through=True),
            )
    yield
    for output in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            output.flush()
    for name in given:
        os.environ.pop(name, None)
    os.environ.update(before)


def main() -> None:
    # Out of the way of the code's own descriptors, and of its children.
    control = socket.socket(fileno=fcntl.fcntl(3, fcntl.F_DUPFD_CLOEXEC, 1000))
    os.close(3)
    own_module = sys.modules["__main__"]
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    sys.modules["mayfly_kernel"] = own_module
    sys.path[0] = WORK
    kernel = os.getpid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    control.send(bytes(4))

    for number in range(1, sys.maxsize):
        kind = STOP
        while kind == STOP:
            kind, descriptors, _, _ = socket.recv_fds(control, 1, 5)
        request, *streams = descriptors
        count, *words, _ = os.fsdecode(os.pread(request, os.lseek(request, 0, 1), 0)).split("\0")
        os.close(request)
        sys.argv = words[1 : int(count)]
        with surroundings(streams, words[int(count) :]):
            code = run(sys.argv[0], number, vars(module), control)
        if os.getpid() != kernel:
            os._exit(code & 0xFF)
        control.send((code & 0xFF).to_bytes(4, sys.byteorder))


main()
