"""What ordinary programs do. Each function must work unchanged in a container."""

import asyncio
import concurrent.futures
import fcntl
import getpass
import http.server
import mmap
import multiprocessing
import os
import pathlib
import pty
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import threading
import time
import urllib.request
from multiprocessing import shared_memory


def test_threads():
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(abs, range(-100, 0))) == 5050


def test_asyncio():
    async def echo(reader, writer):
        writer.write(await reader.readline())
        writer.close()

    async def main():
        server = await asyncio.start_server(echo, "localhost", 8001)
        reader, writer = await asyncio.open_connection("localhost", 8001)
        writer.write(b"hi\n")
        assert await reader.readline() == b"hi\n"
        server.close()
        child = await asyncio.create_subprocess_exec("echo", "hi", stdout=subprocess.PIPE)
        assert await child.communicate() == (b"hi\n", None)

    asyncio.run(main())


def test_multiprocessing():
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
    block = shared_memory.SharedMemory(create=True, size=4096)
    block.close()
    block.unlink()


def test_subprocess():
    script = "ulimit -n 256; echo b a | tr ' ' '\\n' | nice sort; mkfifo /tmp/fifo"
    assert subprocess.check_output(script, shell=True, start_new_session=True) == b"a\nb\n"
    program = pathlib.Path("/work/program")
    shutil.copy2("/bin/true", program)
    subprocess.run([program], check=True)
    for end in pty.openpty():
        os.close(end)


def test_sqlite():
    database = sqlite3.connect("test.db")
    assert database.execute("pragma journal_mode=wal").fetchone() == ("wal",)
    database.executescript("create table t(x); insert into t values (7); vacuum")
    assert database.execute("select x from t").fetchall() == [(7,)]


def test_files():
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as file:
        pathlib.Path(directory, "a").write_text("a")
        shutil.copytree(directory, "copy")
        shutil.unpack_archive(shutil.make_archive("archive", "gztar", "copy"), "unpacked")
        shutil.move("unpacked/a", pathlib.Path.home() / "a")
        assert pathlib.Path("~/a").expanduser().read_text() == "a"
        shutil.rmtree("copy")
        assert shutil.disk_usage(".").free > 0
        fcntl.flock(file, fcntl.LOCK_EX)
        os.posix_fallocate(file.fileno(), 0, 4096)
        os.fsync(file.fileno())
        mmap.mmap(file.fileno(), 4096).flush()


def test_timers():
    fired = []
    signal.signal(signal.SIGALRM, lambda *_: fired.append(True))
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    while not fired:
        time.sleep(0.01)
    assert subprocess.run(["timeout", "0.05", "sleep", "60"]).returncode == 124


def test_localhost():
    pathlib.Path("page").write_text("hello")
    server = http.server.HTTPServer(("localhost", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.handle_request).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/page").read() == b"hello"
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("localhost", 0))
        udp.sendto(b"x", udp.getsockname())
        assert udp.recv(1) == b"x"
    assert socket.gethostbyname(socket.gethostname()).startswith("127.")
    assert (1, "lo") in socket.if_nameindex()


def test_own_process():
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))
    assert resource.prlimit(os.getpid(), resource.RLIMIT_NOFILE) == (512, 512)
    os.sched_setaffinity(0, os.sched_getaffinity(0))
    assert os.nice(1) > 0
    assert getpass.getuser()


if __name__ == "__main__":
    for name, test in list(globals().items()):
        if name.startswith("test_"):
            test()
            print(name[5:], end=" ")
