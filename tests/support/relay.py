"""relay.py SOCKET: passes connections on to the engine.

It refuses to create containers while the file `refuse` exists. While `slow` does, it takes
large uploads at once and passes them on slowly, as a long network path would.
"""

import asyncio
import contextlib
import os
import sys

ENGINE = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")
BODY = b'{"message":"no space left on device"}'
REFUSAL = b"HTTP/1.1 500 Error\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(BODY)


async def copy(source, target, back):
    with contextlib.suppress(OSError):
        while data := await source.read(65536):
            if b"/containers/create" in data and os.path.exists("refuse"):
                back.write(REFUSAL + BODY)
                break
            if len(data) > 30000 and os.path.exists("slow"):
                await asyncio.sleep(0.05)
            target.write(data)
            await target.drain()
        target.write_eof()


async def serve(reader, writer):
    engine_reader, engine_writer = await asyncio.open_unix_connection(ENGINE)
    await asyncio.gather(
        copy(reader, engine_writer, writer), copy(engine_reader, writer, engine_writer)
    )
    writer.close()
    engine_writer.close()


async def main():
    server = await asyncio.start_unix_server(serve, sys.argv[1], limit=2**24)
    await server.serve_forever()


asyncio.run(main())
