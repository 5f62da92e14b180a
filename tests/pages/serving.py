"""An app served from the tests' own process, which spares starting another."""

import asyncio
import contextlib
import socket

import uvicorn


@contextlib.asynccontextmanager
async def serving(app):
    """Gives its address."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=2))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await running
