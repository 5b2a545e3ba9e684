"""A call in an open session."""

import ctypes
import itertools
import json
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE, Popen

from containers import hardened
from measure import MAYFLY, ROOT, Json, Row, Settings, Trial, answering, in_turns, require
from peers import Runner, llm_sandbox_runner

# From mayfly.h.
OPT_CODE, OPT_SESSION = 2, 18
ERROR_SIZE, SESSION_ID_SIZE = 1024, 33


@contextmanager
def _over_mcp() -> Iterator[Runner]:
    ids = itertools.count()
    with Popen([MAYFLY, "mcp"], stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as server:

        def send(message: Json) -> None:
            assert server.stdin
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")

        def request(method: str, **params: object) -> Json:
            assert server.stdout
            send({"id": next(ids), "method": method, "params": params})
            reply = json.loads(server.stdout.readline() or "{}")
            require("result" in reply and not reply["result"].get("isError"), f"MCP said {reply}")
            return dict(reply["result"])

        def call(tool: str, **arguments: str) -> Json:
            return dict(request("tools/call", name=tool, arguments=arguments)["structuredContent"])

        client = {"name": "bench", "version": "1"}
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send({"method": "notifications/initialized"})
        name = call("start_session")["session"]
        yield lambda code: str(call("execute_code", code=code, session=name)["stdout"])
        call("end_session", session=name)


@contextmanager
def _through_the_library() -> Iterator[Runner]:
    library = ctypes.CDLL(str(ROOT / "build/libmayfly.so"))
    library.mayfly_result_output.restype = ctypes.c_char_p
    error, name = (ctypes.create_string_buffer(n) for n in (ERROR_SIZE, SESSION_ID_SIZE))
    client = ctypes.c_void_p()

    def call(function: str, *arguments: object) -> None:
        if library[function](*arguments, error) < 0:
            require(False, error.raw[4:].partition(b"\0")[0].decode())

    def execute(code: str) -> str:
        job, result = ctypes.c_void_p(), ctypes.c_void_p()
        call("mayfly_job_new", ctypes.byref(job))
        call("mayfly_job_set", job, OPT_SESSION, name)
        call("mayfly_job_set", job, OPT_CODE, code.encode())
        call("mayfly_run", ctypes.byref(result), client, job, None)
        output: bytes = library.mayfly_result_output(result, 0, None)
        library.mayfly_result_free(result)
        library.mayfly_job_free(job)
        return output.decode()

    call("mayfly_open", ctypes.byref(client), None, 0)
    call("mayfly_session_start", name, client, None, 0)
    try:
        yield execute
    finally:
        call("mayfly_session_stop", client, name)
        library.mayfly_close(client)


def _calls(runner: Runner, count: int, who: str) -> Trial:
    once = answering(lambda: runner("print(1)"), "1\n", who)
    once()
    return lambda: statistics.median(once() for _ in range(count))


def session(settings: Settings) -> Iterator[Row]:
    """
    `print(1)` in an open session: as `execute_code` over `mayfly mcp`'s standard streams, through
    libmayfly.so (called with ctypes), and with `run` in an open llm-sandbox session.
    """
    hardened(settings)
    with _over_mcp() as mcp, _through_the_library() as api, llm_sandbox_runner(settings) as peer:
        runners = {"MCP": mcp, "C API": api, "llm-sandbox": peer}
        trials = {who: _calls(runner, settings.size(7, 2), who) for who, runner in runners.items()}
        seconds = in_turns(settings.size(7, 1), trials)
    for who in "MCP", "C API":
        ours, theirs = seconds[who] * 1000, seconds["llm-sandbox"] * 1000
        yield Row(f"session call, {who}", ours, "ms", "llm-sandbox", theirs, least_ratio=30)
