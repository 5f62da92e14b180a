"""`threadkeep serve --reload`."""

import socket
import time
from pathlib import Path

import uvicorn
from uvicorn.supervisors import Multiprocess

from threadkeep.bot.config import BotConfig
from threadkeep.chatbot import Bot, runtime_of
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.ownership import not_its_store

# Python tells a changed source from its cached bytecode by whole seconds, and an editor may save in several steps.
_SETTLE_SECONDS = 1


class Reloader(Multiprocess):
    """Replaces the workers when the bot's files change. Each old one serves until its successor is ready."""

    def __init__(self, config: uvicorn.Config, sockets: list[socket.socket], bot: BotConfig) -> None:
        super().__init__(config, sockets)
        self._folder = bot.path
        self._id = bot.definition.identity
        self._tried = self._seen = self._stamps()
        self._seen_at = time.monotonic()

    def handle_signals(self) -> None:
        """Uvicorn calls this twice a second."""
        super().handle_signals()
        stamps = self._stamps()
        if stamps != self._seen:
            self._seen = stamps
            self._seen_at = time.monotonic()
        elif stamps != self._tried and time.monotonic() - self._seen_at >= _SETTLE_SECONDS:
            self._tried = stamps
            self._reload()

    def _reload(self) -> None:
        try:
            id = runtime_of(Bot(self._folder.absolute())).bot.identity
            if id != self._id:
                raise not_its_store("the store", self._id, id)
        except (ThreadkeepError, OSError, SystemExit) as error:
            telemetry.log.error("The last good bot goes on: %s", error)
            return
        old = list(self.processes)
        self.restart_all()
        if not any(process in old for process in self.processes):
            telemetry.log.info("The changed bot is in use.")

    def _stamps(self) -> dict[Path, int]:
        try:
            files = (self._folder / "bot.toml", *self._folder.glob("[!.]*.py"), *self._folder.glob("languages/*"))
            files += (*self._folder.glob("[Rr][Uu]*.*"), *self._folder.glob("[Pp]rocedures/**/*"))
            return {file: file.stat().st_mtime_ns for file in files}
        except OSError:
            return {}
