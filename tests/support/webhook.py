"""A webhook's receiver on loopback."""

import asyncio
import base64
import contextlib
import json

SECRET = "whsec_" + base64.b64encode(b"s" * 24).decode()


@contextlib.asynccontextmanager
async def receiver(answer, received):
    async def handle(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        received.append(json.loads(await reader.readexactly(int(head.split("content-length: ")[1].split()[0]))))
        writer.write(f"HTTP/1.1 {answer}\r\nContent-Length: 0\r\n\r\n".encode())
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        yield {"webhook_url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "webhook_secret": SECRET}
