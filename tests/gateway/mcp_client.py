"""Uses every tool through the official client, in both eras: at a URL, or else over stdio."""

import base64
import os
import sys

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mNkYPj/HwADBwIAMCbHYQAAAABJRU5ErkJggg=="
)


def connect(mode):
    if len(sys.argv) == 1:
        server = StdioServerParameters(command="mayfly", args=["mcp"], env=dict(os.environ))
        return Client(server, mode=mode)
    headers = {"Authorization": f"Bearer {os.environ['MAYFLY_TOKEN']}"}
    http = httpx2.AsyncClient(headers=headers, timeout=None)
    return Client(streamable_http_client(sys.argv[1], http_client=http), mode=mode)


async def use_tools(client):
    async def call(name, **arguments):
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result
        return result

    async def text(name, **arguments):
        return (await call(name, **arguments)).content[0].text

    assert len((await client.list_tools()).tools) == 7
    assert await text("execute_code", code="print(input()[::-1])", stdin="abc") == "cba\n"
    session = (await call("start_session")).structured_content["session"]
    await call("execute_code", code="x = 6", session=session)
    assert await text("execute_code", code="x * 7", session=session) == "42\n"
    command = "echo a | cat && $(id) 'b  c'"
    assert await text("run_command", command=command, session=session) == "a | cat && $(id) b  c\n"
    await call("write_file", path="d/é.txt", content="é\n", session=session)
    assert await text("run_command", command=["cat", "d/é.txt"], session=session) == "é\n"
    assert await text("read_file", path="/work/d/é.txt", session=session) == "é\n"
    assert await text("list_files", session=session) == "d/é.txt\t3 bytes\n"
    plot = f"_ = open('p.png', 'wb').write({base64.b64decode(PNG)!r})"
    assert (await call("execute_code", code=plot, session=session)).content[1].data == PNG
    assert (await call("read_file", path="p.png", session=session)).content[1].data == PNG

    # Unless it is cancelled, this call holds the session until it has made the file.
    code = "import time; time.sleep(20); open('finished', 'w')"
    with anyio.move_on_after(1) as scope:
        await call("execute_code", code=code, session=session)
    assert scope.cancelled_caught
    assert "finished" not in await text("list_files", session=session)

    await call("end_session", session=session)
    assert (await client.call_tool("list_files", {"session": session})).is_error


async def main():
    for mode, version in (("auto", "2026-07-28"), ("legacy", "2025-11-25")):
        async with connect(mode) as client:
            assert client.protocol_version == version
            await use_tools(client)


anyio.run(main)
