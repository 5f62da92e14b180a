"""`threadkeep serve`."""

import asyncio
import os
import signal
import socket
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from threadkeep.cli import terminal
from threadkeep.cli.arguments import BotName
from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from fastapi import FastAPI

    from threadkeep.chatbot import Bot
    from threadkeep.conversations.channels import Channel

_BOT_VARIABLE = "THREADKEEP_INTERNAL_BOT"


def serve(
    bot: BotName = "shop",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes; they share one embedded model.")] = 1,
    reload: Annotated[bool, typer.Option("--reload", help="Take up changes to bot.toml and tools.py.")] = False,
) -> None:
    """Serve a bot's web chat, console and HTTP API."""
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    from threadkeep.chatbot import Bot, runtime_of
    from threadkeep.cli.reload import Reloader
    from threadkeep.local.model import SHARED_FOLDER

    first = Bot(bot)
    runtime = runtime_of(first)
    terminal.start_logging(runtime.settings.log_format)
    with _listen(host, port) as listener, tempfile.TemporaryDirectory(prefix="threadkeep-") as shared:
        asyncio.run(_announce(first, host, listener.getsockname()[1]))
        # Forwarded headers are the app's business, and an access log would hold users' ids.
        options: dict[str, Any] = {"log_config": None, "access_log": False, "proxy_headers": False, "ws": "none"}
        options["timeout_graceful_shutdown"] = int(runtime.models.timeout) + 5
        if runtime.models.local:
            threading.Thread(target=_report_loading, args=(first,), daemon=True).start()
        if workers == 1 and not reload:
            uvicorn.Server(uvicorn.Config(_app_of(first), **options)).run([listener])
            return
        for model in runtime.models.local:
            model.share(Path(shared))
        os.environ.update({_BOT_VARIABLE: bot, SHARED_FOLDER: shared, "PROMETHEUS_MULTIPROC_DIR": shared})
        config = uvicorn.Config(
            f"{__name__}:worker", factory=True, workers=workers, timeout_worker_healthcheck=60, **options
        )
        (Reloader(config, [listener], runtime.config) if reload else Multiprocess(config, [listener])).run()
        asyncio.run(runtime.models.close())


def worker() -> "FastAPI":
    from threadkeep.chatbot import Bot, runtime_of

    bot = Bot(os.environ[_BOT_VARIABLE])
    terminal.start_logging(runtime_of(bot).settings.log_format)
    runtime_of(bot).indexes.load(strict=False)  # The server is running: a bad article must not keep a worker from it.
    return _app_of(bot)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "there is no such host"
        raise ThreadkeepError(
            "invalid_setup", f"cannot listen on {host} port {port}: {cause}; see --host and --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _announce(bot: "Bot", host: str, port: int) -> None:
    """Find what is wrong with the store, articles, APIs or channels here, once, rather than in each worker's start."""
    from threadkeep.chatbot import runtime_of
    from threadkeep.server.tokens import Tokens
    from threadkeep.stores.ownership import claim

    runtime = runtime_of(bot)
    try:
        await runtime.store.open()
        await claim(runtime.store, runtime.bot.identity)
        code = await Tokens(runtime.store, runtime.settings).sign_in_code()
    finally:
        await runtime.store.close()
    runtime.indexes.load()
    await runtime.remote_tools.check_descriptions()
    channels = await asyncio.gather(*(_check(each) for each in runtime.channels.values() if each.is_set_up))
    local = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    console = f"{(runtime.settings.public_url or local).rstrip('/')}/console#signin={code}"
    print(f"{runtime.bot.name} is at {local}", *channels, *terminal.summary(runtime), sep="\n")
    for line in terminal.spend_caps(runtime.settings, runtime.models):
        print(line)
    print(f"Owner:  {console} (works once, within an hour)", flush=True)


async def _check(channel: "Channel") -> str:
    """A token or a password that is refused stops the start. An outage of one service must not stop the others."""
    from threadkeep.conversations.sending import NotSent

    try:
        return f"Also on {channel.name}: {await channel.check()}"
    except NotSent as failure:
        if failure.cause == "sign_in_refused":
            raise ThreadkeepError("invalid_setup", failure.hint) from None
        return f"Not yet on {channel.name}, which will be tried again: {failure.hint}"
    finally:
        await channel.close()


def _report_loading(bot: "Bot") -> None:
    from threadkeep.chatbot import runtime_of

    models = runtime_of(bot).models
    terminal.show_progress(models)
    if not models.problems:
        print("The model is ready.", flush=True)


def _app_of(bot: "Bot") -> "FastAPI":
    """The app, told of a stop signal: uvicorn waits for open connections, and event streams never end on their own."""
    from threadkeep.server.app import create_app

    app = create_app(bot)
    running = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        uvicorns: dict[int, Any] = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

        def stop(number: int, frame: object) -> None:
            loop.call_soon_threadsafe(app.state.stopping.set)
            uvicorns[number](number, frame)

        for number in uvicorns:
            signal.signal(number, stop)
        async with running(app):
            yield

    app.router.lifespan_context = lifespan
    return app
