"""The proxy behind --allow-host, with a server on this machine's loopback."""

import socketserver
import sys
import threading
from collections.abc import Iterator

from containers import bare_attach, hardened, settler
from measure import MAYFLY, MB, ROOT, Command, Row, Settings, in_turns, net, run

FETCH = ROOT / "bench/guest/fetch.py"
BLOCK = memoryview(bytes(MB))


class Zeros(socketserver.StreamRequestHandler):
    """Answers GET /N with N bytes."""

    disable_nagle_algorithm = True

    def handle(self) -> None:
        size = int(self.rfile.readline().split()[1].rpartition(b"/")[2])
        while self.rfile.readline().strip():
            pass
        self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for sent in range(0, size, MB):
            self.request.sendall(BLOCK[: size - sent])


def proxy(settings: Settings) -> Iterator[Row]:
    """
    A job downloads 300 MB over HTTP, by its own clock, against the same bytes leaving a container
    over a bare attach stream (less the time for one byte). The delay is the time of a one-byte GET
    on a new connection from a job, less that of the same client on the host with no proxy.
    """
    box, size, count = hardened(settings), settings.size(300, 50) * MB, settings.size(300, 20)
    zeros = bytes(size)
    with socketserver.TCPServer(("127.0.0.1", 0), Zeros) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = str(server.server_address[1])
        job: Command = [MAYFLY, "run", "--allow-host", f"127.0.0.1:{port}", FETCH, "--", port]
        direct: Command = ["env", "-u", "http_proxy", sys.executable, FETCH, port]
        source = f"dd if=/dev/zero bs={MB} count={size // MB} status=none"
        trials = {
            "download": lambda: float(run([*job, str(size), "1"])),
            "bare": lambda: bare_attach(box, source, b"", zeros),
            "bare idle": lambda: bare_attach(box, "echo", b"", b"\n"),
            "connection": lambda: float(run([*job, "1", str(count)])),
            "connection idle": lambda: float(run([*direct, "1", str(count)])),
        }
        try:
            seconds = in_turns(settings.size(5, 1), trials, settler())
        finally:
            server.shutdown()
    ours, theirs = size / MB / seconds["download"], size / MB / net(seconds, "bare")
    yield Row("download through the proxy", ours, "MB/s", "bare stream", theirs, least_ratio=0.5)
    yield Row("delay of a proxied connection", net(seconds, "connection") * 1000, "ms", below=2)
