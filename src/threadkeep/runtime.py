"""Putting together the parts that one worker shares among all conversations."""

import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any, TypeVar

from threadkeep.bot.config import BotConfig
from threadkeep.conversations.attributes import Attributes
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.handoff import Handoffs
from threadkeep.conversations.jobs import Jobs
from threadkeep.conversations.notices import Callback, Notices
from threadkeep.conversations.queue import Queue
from threadkeep.conversations.spend import Spending
from threadkeep.conversations.summaries import Summaries
from threadkeep.conversations.sweep import Sweeper
from threadkeep.conversations.upkeep import Upkeep
from threadkeep.core.conversation import Conversation, Message
from threadkeep.core.settings import Settings
from threadkeep.engine.built_in import built_in_tools
from threadkeep.engine.incoming import Incoming
from threadkeep.knowledge.indexes import Indexes
from threadkeep.memory.archives import Archives
from threadkeep.memory.context import Context
from threadkeep.memory.prompt import Composers
from threadkeep.models.choose import Models
from threadkeep.models.protocol import ToolSchema
from threadkeep.stores import store_at
from threadkeep.tools.mcp import Servers

T = TypeVar("T")

CANCEL_AGAIN_SECONDS = 2


class Runtime:
    """Only the turn and the edges (the server, the commands, the desk) are given it whole."""

    def __init__(
        self, config: BotConfig, settings: Settings, models: Models, on_handoff: Callback | None = None
    ) -> None:
        self.config, self.bot, self.say = config, config.definition, config.say
        self.settings, self.models = settings, models
        self.memory = self.bot.memory.model_copy(update={"strategy": settings.memory or self.bot.memory.strategy})
        self.model_leads = self.bot.routing.by == "model" if self.bot.routing.by else models.named
        """Whether a model reads the messages, rather than only wording the replies."""
        capable, recall = models.main.capable, self.memory.strategy == "recall"
        self.composers = Composers(config, self.memory, capable=capable, built_in=self._built_in(config))
        self.mcp = Servers(config, self._use_tools)
        self.situations: dict[str, str | None] = {}
        """What a model has said that each of the bot's rules is for."""
        self.indexes = Indexes(config, settings.cache_dir, recall=recall)

        self.store = store_at(settings.store)
        self.conversations = Conversations(self.store, settings.ttl, ttl_is_chosen="ttl" in settings.model_fields_set)
        self.archives = Archives(self.store, self.conversations.is_over, by_user=self.memory.scope == "user")
        self.attributes = Attributes(self.store, self.bot)
        self.spending = Spending(self.store, settings, self.say, models)
        self.handoffs = Handoffs(self.bot, self.say, settings, calls_back=on_handoff is not None)
        self.queue = Queue(self.conversations, self.spending, settings, config, self.handoffs)

        self.turns: set[asyncio.Task[Any]] = set()
        self.jobs = Jobs()
        summaries = Summaries(self.conversations, self.composers, models, self.spending)
        self.upkeep = Upkeep(self.jobs, summaries, self.archives, self.indexes)
        self.notices = Notices(self.conversations, self.bot, self.say, settings, on_handoff)
        self.sweeper = Sweeper(self.conversations, self.composers, self.archives, self.jobs, self.notices)

    async def recent(self, conversation: Conversation) -> list[Message]:
        return await self.conversations.recent(conversation, self.composers.of(conversation).budget.window)

    def context(self, incoming: Incoming) -> Context:
        conversation, composer = incoming.conversation, self.composers.of(incoming.conversation)
        if len(offered := incoming.config.tools) < len(composer.config.tools):
            composer = replace(composer, tools=tuple(tool for tool in composer.tools if tool.name in offered))
        return Context(composer, self.archives, self.indexes.embedder, conversation, incoming.earlier, incoming.message)

    def start_turn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run a turn to its end, whether or not anyone still waits for it."""
        task = asyncio.create_task(work)
        self.turns.add(task)
        task.add_done_callback(self.turns.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # It has logged its own failure.
        return task

    async def stop_work(self, *others: asyncio.Task[None]) -> None:
        tasks = [*others, *self.turns, *self.jobs.running.values()]
        # On Python 3.11, a library's `wait_for` can swallow a cancellation that comes just as its work ends.
        while running := [task for task in tasks if not task.done()]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=CANCEL_AGAIN_SECONDS)
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.mcp.close()

    def _use_tools(self, config: BotConfig) -> None:
        """An MCP server has described its tools. A turn that has begun keeps the folder that it began with."""
        self.composers.use(config, self._built_in(config))
        self.config = config

    def _built_in(self, config: BotConfig) -> list[ToolSchema] | None:
        leads = self.model_leads and self.models.main.capable
        return built_in_tools(config, recall=self.memory.strategy == "recall") if leads else None
