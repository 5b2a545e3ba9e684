"""Plain Docker with mayfly's hardening: the `docker run` command, and a bare attach stream."""

import json
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from subprocess import PIPE, Popen
from typing import Any

import docker
from measure import MAYFLY, Command, Json, Settings, expect, require, run

FRAME_HEADER = 8


@cache
def engine() -> Any:
    return docker.from_env().api


def states() -> dict[str, str]:
    listed = engine().containers(all=True, filters={"label": "mayfly"})
    return {container["Id"]: container["State"] for container in listed}


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        require(time.monotonic() < deadline, f"waited a minute for {what}")
        time.sleep(0.02)


def settler() -> Callable[[], None]:
    """Gives a wait for all newer containers to go, since mayfly answers before its own has."""
    before = states().keys()
    return lambda: wait_until(lambda: states().keys() <= before, "containers to be removed")


@dataclass(frozen=True)
class Hardened:
    image: str
    host_config: Json
    flags: list[str]

    def docker_run(self, *command: str) -> Command:
        return ["docker", "run", "--rm", *self.flags, self.image, *command]


def _inspect_a_job(options: Command) -> tuple[Json, list[str]]:
    """A running job's container as the engine describes it, and the job's environment."""
    mark = uuid.uuid4().hex
    script = "env -u PWD -u SHLVL -u _; echo; read -r _; :"
    command: Command = [MAYFLY, "exec", *options, "--", "sh", "-c", script, mark]
    before = states().keys()
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as job:
        assert job.stdout
        env = list(iter(lambda: job.stdout and job.stdout.readline().rstrip("\n"), ""))
        found = [
            engine().inspect_container(name)
            for name, state in states().items()
            if name not in before and state == "running" and mark in str(engine().top(name))
        ]
    require(len(found) == 1, "found no container for a running job")
    return found[0], [str(variable) for variable in env]


def _flags(settings: Settings, container: Json, env: list[str]) -> Iterator[str]:
    config, host = container["Config"], container["HostConfig"]
    yield from (f"--network={host['NetworkMode']}", f"--user={config['User']}", "--workdir=/work")
    yield from (f"--read-only={host['ReadonlyRootfs']}", f"--ipc={host['IpcMode']}")
    yield from (f"--memory={host['Memory']}", f"--memory-swap={host['MemorySwap']}")
    yield from (f"--cpu-period={host['CpuPeriod']}", f"--cpu-quota={host['CpuQuota']}")
    yield from (f"--pids-limit={host['PidsLimit']}", f"--cgroupns={host['CgroupnsMode']}")
    yield f"--log-driver={host['LogConfig']['Type']}"
    yield from (f"--cap-drop={name}" for name in host["CapDrop"])
    yield from (f"--tmpfs={path}:{options}" for path, options in host["Tmpfs"].items())
    yield from (f"--ulimit={u['Name']}={u['Soft']}:{u['Hard']}" for u in host["Ulimits"])
    yield from (f"--env={variable}" for variable in env)
    for option in host["SecurityOpt"]:
        if option.startswith("seccomp="):
            profile = settings.scratch / "seccomp.json"
            profile.write_text(json.dumps(json.loads(option.removeprefix("seccomp="))))
            option = f"seccomp={profile}"
        yield f"--security-opt={option}"


@cache
def hardened(settings: Settings, *options: str) -> Hardened:
    """Copies the container of `mayfly exec OPTIONS`, whose image this builds if need be."""
    settle = settler()
    run([MAYFLY, "exec", *options, "--", "true"])
    settle()
    container, env = _inspect_a_job(options)
    settle()
    flags = list(_flags(settings, container, env))
    return Hardened(container["Image"], container["HostConfig"], flags)


def _payload(stream: memoryview) -> bytes:
    parts = []
    while stream:
        end = FRAME_HEADER + int.from_bytes(stream[4:FRAME_HEADER], "big")
        parts.append(stream[FRAME_HEADER:end])
        stream = stream[end:]
    return b"".join(parts)


def _send(connection: socket.socket, data: bytes) -> None:
    connection.sendall(data)
    connection.shutdown(socket.SHUT_WR)


def bare_attach(box: Hardened, script: str, data: bytes, wanted: bytes) -> float:
    """
    Seconds from creating a container that runs `script` to the last byte of its output.

    While the clock runs, the client only makes system calls on memory that is already mapped.
    The engine's frames are taken apart and checked afterwards.
    """
    room = memoryview(bytearray(b"\1") * (len(wanted) + len(wanted) // 50 + 4096))
    streams = {"stdin": 1, "stdout": 1, "stream": 1}
    start = time.perf_counter()
    container = engine().create_container(
        box.image, ["sh", "-c", script], stdin_open=True, host_config=box.host_config
    )
    with closing(engine().attach_socket(container, streams)) as link, ThreadPoolExecutor() as pool:
        connection = link._sock
        engine().start(container)
        sent = pool.submit(_send, connection, data)
        received, end = 0, start
        while count := connection.recv_into(room[received:]):
            received += count
            end = time.perf_counter()
        sent.result()
        connection.close()
    expect(_payload(room[:received]) == wanted, True, "comparing a bare stream's output")
    return end - start
