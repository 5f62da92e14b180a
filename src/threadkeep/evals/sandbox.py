"""A bot on a store in memory, with nothing to reach the outside world by but its models and tools."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import dataclass, field

from threadkeep.bot.config import BotConfig
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.knowledge.indexes import Indexes
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Completion, Model, Request, Wrapper
from threadkeep.runtime import Runtime

SETUP_FAILURES = ("model_key_missing", "model_key_rejected", "model_out_of_credit", "model_not_found")
"""Every later call would fail in the same way, so a command stops at the first."""
_CUT_OFF = dict.fromkeys(("ttl", "smtp_url", "webhook_url", "spend_cap", "user_spend_cap"))


@dataclass
class Watched(Wrapper):
    """A model that keeps its requests, and the answers or the errors that they got."""

    requests: list[Request] = field(default_factory=list)
    answered: list[tuple[Request, Completion]] = field(default_factory=list)
    errors: list[ThreadkeepError] = field(default_factory=list)
    """Those since it last answered."""
    failures: int = 0

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        self.requests.append(request)
        try:
            answer = await self.model.complete(request, on_text)
        except ThreadkeepError as error:
            self.errors.append(error)
            self.failures += 1
            raise
        self.answered.append((request, answer))
        self.errors = [error for error in self.errors if not error.code.startswith("model_")]
        return answer


def with_models(models: Models, main: Model, fast: Model) -> Models:
    """A copy of `models` in which these two answer, with no fallback."""
    chosen = copy(models)
    chosen.main = main
    chosen.fast = fast
    chosen.fallback = None
    return chosen


class _Sandbox(Runtime):
    adapt: Callable[[BotConfig], BotConfig]

    def _use_tools(self, config: BotConfig) -> None:
        """An MCP server may describe its tools again at any time, and that must not undo a stand-in."""
        super()._use_tools(self.adapt(config))


@asynccontextmanager
async def sandbox(
    config: BotConfig,
    settings: Settings,
    models: Models,
    *,
    search: bool = True,
    adapt: Callable[[BotConfig], BotConfig] = lambda config: config,
    indexes: Indexes | None = None,
) -> AsyncIterator[Runtime]:
    """Open the bot on an empty store in memory, with no email, webhook or spend cap.

    Without `search`, no embedder, intents or articles are loaded, and recall goes by words.

    `indexes` are ones to use that are loaded already.
    """
    runtime = _Sandbox(
        adapt(config), settings.model_copy(update={**_CUT_OFF, "store": "sqlite://"}), models, indexes=indexes
    )
    runtime.adapt = adapt
    runtime.models.loaded.set()
    await runtime.store.open()
    try:
        if search and not indexes:
            await asyncio.to_thread(runtime.indexes.load)
            for warning in runtime.indexes.warnings:
                telemetry.log.warning("%s", warning)
        await runtime.remote_tools.open()
        yield runtime
    finally:
        await runtime.stop_work()
        await runtime.store.close()
