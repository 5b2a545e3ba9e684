"""With every worker busy, overfills the queue, and then the room for bodies."""

import os
import resource
import select
import socket
import time
from urllib.parse import urlsplit

import requests

URL = urlsplit(os.environ["URL"])
QUEUE = 1024
BODY = 64 << 20


def send(body, length):
    connection = socket.create_connection((URL.hostname, URL.port))
    head = (
        f"POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
        f"Authorization: Bearer {os.environ['MAYFLY_TOKEN']}\r\n\r\n"
    )
    connection.sendall(head.encode())
    connection.sendall(body)
    return connection


def replies(connections, count):
    """The first `count` status codes that come."""
    by_number = {connection.fileno(): connection for connection in connections}
    poll = select.poll()
    for number in by_number:
        poll.register(number, select.POLLIN)
    codes = []
    while len(codes) < count:
        for number, _ in poll.poll():
            poll.unregister(number)
            codes.append(by_number[number].recv(100).split()[1])
    return codes[:count]


def metrics():
    bearer = {"Authorization": f"Bearer {os.environ['MAYFLY_TOKEN']}"}
    return requests.get(f"{URL.geturl()}/metrics", headers=bearer).text


most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
job = b'{"code": ""}'
callers = [send(job, len(job)) for _ in range(QUEUE + 10)]
assert replies(callers, 10) == [b"504"] * 10
assert f"mayfly_queued {QUEUE}\n" in metrics()
for caller in callers:
    caller.close()
while "mayfly_queued 0\n" not in metrics():
    time.sleep(0.1)

# Each is 150 KB as text, and 40 MB while it waits.
job = b'{"code": "", "metadata": [' + b"{}," * 49_000 + b"0]}"
callers = [send(job, len(job)) for _ in range(12)]
assert replies(callers, 1) == [b"504"]
assert 'mayfly_calls_total{decision="denied"} 0\n' not in metrics()
for caller in callers:
    caller.close()

callers = [send(b"x" * (BODY - 1), BODY) for _ in range(9)]
for caller in callers:
    caller.sendall(b"x")
codes = replies(callers, 9)
assert b"504" in codes, codes
assert set(codes) <= {b"400", b"504"}, codes
