"""usage: fetch.py PORT SIZE COUNT. Prints the median seconds of a GET on a new connection."""

import os
import socket
import statistics
import sys
import time
from urllib.parse import urlsplit


def fetch(address: tuple[str, int], port: int, size: int, room: bytearray) -> float:
    request = f"GET http://127.0.0.1:{port}/{size} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n"
    start = time.perf_counter()
    with socket.socket() as connection, connection.makefile("rb") as reply:
        connection.connect(address)
        connection.sendall(request.encode())
        status = reply.readline()
        if b" 200 " not in status:
            sys.exit(f"the reply was {status!r}")
        while reply.readline().strip():
            pass
        while size > 0:
            count = reply.readinto(memoryview(room)[:size])
            if not count:
                sys.exit(f"the reply lacked {size} bytes")
            size -= count
        return time.perf_counter() - start


def main() -> None:
    port, size, count = map(int, sys.argv[1:])
    proxy = urlsplit(os.environ.get("http_proxy", ""))
    address, room = (proxy.hostname or "127.0.0.1", proxy.port or port), bytearray(1 << 20)
    print(statistics.median(fetch(address, port, size, room) for _ in range(count)))


if __name__ == "__main__":
    main()
