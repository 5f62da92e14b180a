"""The parts that one worker shares among all conversations."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from threadkeep.bot.folder import Folder
from threadkeep.conversation import Conversation
from threadkeep.knowledge.library import Library
from threadkeep.memory.archives import Archives
from threadkeep.memory.prompt import Composer
from threadkeep.models.choose import Models
from threadkeep.routing.intents import Router
from threadkeep.search.embedder import Embedder, load_embedder
from threadkeep.settings import Settings
from threadkeep.stores import store_at
from threadkeep.turn.ledger import Ledger

T = TypeVar("T")

Callback = Callable[[Mapping[str, Any]], object]


class Runtime:
    def __init__(self, folder: Folder, settings: Settings, models: Models, on_handoff: Callback | None = None) -> None:
        self.folder, self.bot, self.say = folder, folder.definition, folder.say
        self.settings, self.on_handoff = settings, on_handoff
        self.memory = self.bot.memory.model_copy(update={"strategy": settings.memory or self.bot.memory.strategy})
        self.models = models
        self.composers = {
            persona: Composer.of(folder, persona, self.memory, capable=self.models.main.capable)
            for persona in (self.default_persona, *self.bot.personas)
        }
        self.store = store_at(settings.store)
        self.ledger = Ledger(self.store, settings.ttl)
        self.archives = Archives(self.store)

        self.embedder: Embedder | None = None
        self.router: Router | None = None
        self.library: Library | None = None
        self.warnings: list[str] = []
        self._search_loaded = False
        self.models_loaded = asyncio.Event()
        self.turns: set[asyncio.Task[Any]] = set()
        self.upkeep: dict[str, asyncio.Task[Any]] = {}
        self.background = ThreadPoolExecutor(1, "threadkeep-index")
        """Indexing has a thread of its own, so that no reply queues behind it."""

    @property
    def default_persona(self) -> str | None:
        return self.bot.persona or next(iter(self.bot.personas), None)

    def composer(self, conversation: Conversation) -> Composer:
        return self.composers.get(conversation.persona) or self.composers[self.default_persona]

    def load_search(self) -> None:
        """Load the embedder, the intents and the articles. Blocking."""
        articles, cache = self.folder.path / "knowledge", self.settings.cache_dir
        if self._search_loaded:
            return
        if self.bot.intents or articles.is_dir() or self.memory.strategy == "recall":
            try:
                self.embedder = load_embedder()
            except Exception as error:
                self.warnings.append(f"The embedder could not be loaded ({type(error).__name__}): searching by words.")
        if self.bot.intents:
            self.router = Router({name: each.examples for name, each in self.bot.intents.items()}, self.embedder, cache)
        if articles.is_dir():
            library = Library(articles, self.embedder, cache)
            self.library = library if len(library) else None
            self.warnings += library.problems
        self._search_loaded = True

    def start_turn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run a turn to its end, whether or not anyone still waits for it."""
        task = asyncio.create_task(work)
        self.turns.add(task)
        task.add_done_callback(self.turns.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # It has logged its own failure.
        return task

    async def finish_upkeep(self) -> None:
        while self.upkeep:
            await asyncio.wait(self.upkeep.values())

    async def stop_work(self, *others: asyncio.Task[None]) -> None:
        tasks = [*others, *self.turns, *self.upkeep.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
