"""careless.py CHANGES COMMAND...

Runs the command with DOCKER_HOST at a relay to the real engine, which merges the JSON object
CHANGES into the HostConfig of each container that is created.
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import threading

ENGINE = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")


def change(body):
    spec = json.loads(body)
    host = spec["HostConfig"]
    for key, value in json.loads(sys.argv[1]).items():
        host[key] = host[key] | value if isinstance(value, dict) else value
    return json.dumps(spec).encode()


def relay(source, sink):
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        while data := stream.read1():
            if re.match(rb"POST \S*/containers/create", data):
                head, body = data.split(b"\r\n\r\n", 1)
                size = re.search(rb"(?i)content-length: (\d+)", head)
                body = change(body + stream.read(int(size[1]) - len(body)))
                head = head.replace(size[0], b"Content-Length: %d" % len(body))
                data = head + b"\r\n\r\n" + body
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def serve(listener):
    while True:
        client, _ = listener.accept()
        engine = socket.socket(socket.AF_UNIX)
        engine.connect(ENGINE)
        for ends in ((client, engine), (engine, client)):
            threading.Thread(target=relay, args=ends, daemon=True).start()


listener = socket.create_server(os.path.abspath("careless.sock"), family=socket.AF_UNIX)
threading.Thread(target=serve, args=(listener,), daemon=True).start()
os.environ["DOCKER_HOST"] = "unix://" + listener.getsockname()
sys.exit(subprocess.call(sys.argv[2:]))
