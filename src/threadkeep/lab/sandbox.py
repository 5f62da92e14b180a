"""A bot on a store in memory, with nothing to reach the outside world by but its models and tools."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from threadkeep.bot.folder import Folder
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Completion, Model, Request
from threadkeep.runtime import Runtime
from threadkeep.settings import Settings

_CUT_OFF = dict.fromkeys(("ttl", "smtp_url", "webhook_url", "spend_cap", "user_spend_cap"))


@dataclass
class Recorder:
    """A model that keeps its requests, and the answers that they got."""

    model: Model
    requests: list[Request] = field(default_factory=list)
    answered: list[tuple[Request, Completion]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def capable(self) -> bool:
        return self.model.capable

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        self.requests.append(request)
        answer = await self.model.complete(request, on_text)
        self.answered.append((request, answer))
        return answer


@asynccontextmanager
async def sandbox(folder: Folder, settings: Settings, models: Models, *, search: bool = True) -> AsyncIterator[Runtime]:
    """Without `search`, no embedder, intents or articles are loaded, and recall goes by words."""
    runtime = Runtime(folder, settings.model_copy(update={**_CUT_OFF, "store": "sqlite://"}), models)
    runtime.models.loaded.set()
    await runtime.store.open()
    try:
        if search:
            await asyncio.to_thread(runtime.indexes.load)
        await runtime.mcp.open()
        yield runtime
    finally:
        await runtime.stop_work()
        await runtime.store.close()
