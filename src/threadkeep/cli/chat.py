"""`threadkeep chat`."""

import asyncio
import logging
import secrets
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.cli import terminal
from threadkeep.cli.arguments import BotName
from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.chat import Chat

RETRY = "/retry"


def chat(
    bot: BotName = "shop",
    user: Annotated[str, typer.Option(help="Whom to chat as.")] = "guest:terminal",
    persona: Annotated[str | None, typer.Option(help="One of the bot's personas.")] = None,
    resume: Annotated[str | None, typer.Option(metavar="ID", help="A conversation to go on with.")] = None,
) -> None:
    """Talk to a bot in the terminal."""
    from threadkeep.chatbot import Bot, runtime_of
    from threadkeep.tools.calling import call

    async def run() -> None:
        async with Bot(bot) as running:
            runtime = runtime_of(running)
            print(*terminal.summary(runtime), sep="\n")
            await call(terminal.show_progress, None, runtime.models)
            conversation = await (running.resume(user, resume) if resume else running.start(user, persona=persona))
            print(f"Conversation {conversation.id}. Leave with /quit or Ctrl-D.\n")
            if runtime.config.definition.greeting and not resume:
                print(f"{runtime.bot.name}: {runtime.config.definition.greeting}")
            text = key = ""
            while (line := await call(_read_line, None)) not in (None, "/quit"):
                if line and line != RETRY:
                    text = line
                    key = secrets.token_hex(8)
                if line and text:
                    await _show_reply(conversation, runtime.bot.name, text, key)

    terminal.start_logging("text", logging.WARNING)
    asyncio.run(run())


def _read_line() -> str | None:
    print("You: ", end="", flush=True)
    line = sys.stdin.buffer.raw.readline()  # type: ignore[union-attr]  # Unbuffered: Ctrl-C must not find a lock held.
    text = line.decode(sys.stdin.encoding, "replace").strip()
    if not sys.stdin.isatty():  # A terminal has shown it already.
        print(terminal.printable(text))
    return text if line else None


async def _show_reply(conversation: "Chat", name: str, text: str, key: str) -> None:
    print(f"{name}: ", end="", flush=True)
    ending = "(waiting for a person)"
    try:
        async for event in conversation.stream(text, key=key):
            if event.error:
                raise event.error
            if event.message:
                ending = event.message.text_with_options.removeprefix(event.message.text)
                ending += "".join(f"\n  Source: {it.title} {it.url or ''}".rstrip() for it in event.message.sources)
            shown = f" (withdrawn)\n{name}: " if event.kind == "reset" else event.text
            print(terminal.printable(shown), end="", flush=True)
    except ThreadkeepError as error:
        ending = f"[{error.message}{f' Type {RETRY} to do so.' if error.retryable else ''}]"
    print(terminal.printable(ending))
