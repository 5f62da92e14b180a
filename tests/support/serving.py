"""An ASGI app on loopback, in the test's own event loop."""

import asyncio
import contextlib
import socket

import uvicorn


class _Server(uvicorn.Server):
    capture_signals = contextlib.nullcontext


@contextlib.asynccontextmanager
async def serving(app, port=0):
    """Yields its URL. On leaving, open connections are cut."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = _Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0, ws="none"))
        task = asyncio.create_task(server.serve([listener]))
        while not server.started and not task.done():
            await asyncio.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            await task


async def body_of(request):
    """JSON or a form. A file in a form is given as its name and its bytes."""
    if "json" in request.headers["content-type"]:
        return await request.json()
    async with request.form() as form:
        return {key: it if isinstance(it, str) else (it.filename, await it.read()) for key, it in form.items()}
