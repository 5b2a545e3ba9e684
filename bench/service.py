"""`mayfly serve` under a trainer's load."""

import json
import re
import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, Popen

from batches import batch
from containers import hardened, wait_until
from measure import MAYFLY, MB, Command, Row, Settings, expect, in_turns, net, require, timed

CALLERS = 256
# How long verl waits for an answer.
PATIENCE = 30


def _request(port: int, number: int) -> bytes:
    """As verl sends it."""
    fields = {"code": f"print({number})", "language": "python", "stdin": None}
    limits = {"compile_timeout": 10, "run_timeout": 10, "memory_limit_MB": 1024}
    body = json.dumps({**fields, **limits, "files": {}, "fetch_files": []})
    return (
        f"POST /run_code HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def _exchange(port: int, requests: list[bytes]) -> list[bytearray]:
    """Keeps CALLERS requests open, each on a new connection, with no work but system calls."""
    replies = [bytearray() for _ in requests]
    waiting = list(zip(requests, replies, strict=True))
    callers: dict[int, tuple[socket.socket, bytearray]] = {}
    with select.epoll() as poller:
        while waiting or callers:
            while waiting and len(callers) < CALLERS:
                request, reply = waiting.pop()
                connection = socket.socket()
                connection.connect(("127.0.0.1", port))
                connection.sendall(request)
                poller.register(connection, select.EPOLLIN)
                callers[connection.fileno()] = connection, reply
            events = poller.poll(PATIENCE)
            require(bool(events), f"the server was silent for {PATIENCE} s")
            for descriptor, _ in events:
                connection, reply = callers[descriptor]
                try:
                    data = connection.recv(4096)
                except ConnectionError:
                    data = b""
                reply += data
                if not data:
                    callers.pop(descriptor)[0].close()
    return replies


def _lost(replies: list[bytearray]) -> int:
    answered = [(n, r) for n, r in enumerate(replies) if r.startswith(b"HTTP/1.1 200")]
    for number, reply in answered:
        result = json.loads(reply.partition(b"\r\n\r\n")[2])
        got = result["run_result"]["stdout"] if result["status"] == "Success" else result
        expect(got, f"{number}\n", "/run_code")
    return len(replies) - len(answered)


def _peak_megabytes(pid: int) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) * 1024 / MB


@contextmanager
def server() -> Iterator[tuple[int, int]]:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]

    def listening() -> bool:
        require(process.poll() is None, "mayfly serve did not start")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command: Command = [MAYFLY, "serve", "--no-auth", "--isolation", "recycle"]
    with Popen([*command, "--listen", f"127.0.0.1:{port}"], stderr=DEVNULL) as process:
        try:
            wait_until(listening, "mayfly serve")
            yield process.pid, port
        finally:
            process.terminate()


def run_code(settings: Settings) -> Iterator[Row]:
    """
    256 callers send verl's request to `mayfly serve --isolation recycle`, 4,000 a round, each on a
    new connection, against `mayfly batch` of the same jobs less the time of a batch of one. The
    callers share the CPUs. Memory is the server's peak after the last round and after the first.
    """
    hardened(settings)
    count, lost, peaks = settings.size(4000, 300), [], []
    with server() as (pid, port):
        requests = [_request(port, number) for number in range(count)]

        def load() -> float:
            seconds, replies = timed(lambda: _exchange(port, requests))
            lost.append(_lost(replies))
            peaks.append(_peak_megabytes(pid))
            return seconds

        lost.append(_lost(_exchange(port, requests[:16])))
        trials = {
            "serve": load,
            "batch": batch(settings, count + 1, "-m", "1g"),
            "batch idle": batch(settings, 1, "-m", "1g"),
        }
        seconds = in_turns(settings.size(3, 1), trials)
    ours, theirs = count / seconds["serve"], count / net(seconds, "batch")
    yield Row(f"/run_code, {CALLERS} callers", ours, "jobs/s", "batch", theirs, least_ratio=0.7)
    yield Row("/run_code, lost", sum(lost), "requests", below=1)
    yield Row("memory, serve", peaks[-1], "MB", "first round", peaks[0], least_ratio=0.9)
