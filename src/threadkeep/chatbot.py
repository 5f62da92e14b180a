"""The library's front door."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from threadkeep.bot.config import load_config
from threadkeep.bot.validation import explain, read_settings
from threadkeep.channels import announcing
from threadkeep.channels.listening import listen_alone
from threadkeep.channels.registry import CHANNELS
from threadkeep.chat import Chat
from threadkeep.console import search
from threadkeep.conversations.approvals import ChangeToApprove
from threadkeep.conversations.attributes import checked
from threadkeep.conversations.begin import PastMessage
from threadkeep.conversations.notices import Callback
from threadkeep.conversations.team import Operator
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.local.questions import Questions
from threadkeep.memory.prefix import context_tokens
from threadkeep.models.choose import Models, check_settings
from threadkeep.models.protocol import Model
from threadkeep.runtime import Runtime
from threadkeep.stores.ownership import claim

UPKEEP_GRACE_SECONDS = 5
_HISTORY = TypeAdapter(list[PastMessage])


class Bot:
    """A bot folder, or a template's name, brought to life. One object serves every user, on one event loop.

    It opens on first use; `async with` also closes it. `model` replaces the one that the settings name. `on_handoff`
    is called, at least once, with the webhook's payload whenever a conversation is handed over or resolved.
    """

    def __init__(
        self,
        folder: str | Path = "shop",
        *,
        settings: Settings | None = None,
        model: Model | None = None,
        on_handoff: Callback | None = None,
    ) -> None:
        loaded = load_config(folder)
        settings = read_settings(loaded.path, settings)
        if model is None:
            check_settings(settings)
        models = Models(settings, context=context_tokens(loaded), model=model)
        self._runtime = Runtime(loaded, settings, models, on_handoff)
        self._runtime.channels.update({kind.name: kind(self._runtime) for kind in CHANNELS})
        self._opening = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []
        self._listeners: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        """Open the store and load the intents and articles. The language model goes on loading in the background."""
        async with self._opening:
            if self._tasks:
                return
            runtime = self._runtime
            await runtime.store.open()
            await claim(runtime.store, runtime.bot.identity)
            await asyncio.to_thread(runtime.indexes.load)
            await runtime.guidance.put_in_use()
            await runtime.remote_tools.open()
            for warning in runtime.indexes.warnings:
                telemetry.log.warning("%s", warning)
            self._tasks = [asyncio.create_task(self._load_models()), *runtime.sweeper.start_clocks()]
            self._tasks.append(asyncio.create_task(runtime.assessor.watch()))
            for work in (runtime.indexes.follow_articles, runtime.guidance.follow, runtime.attendance.watch):
                self._tasks.append(asyncio.create_task(work()))

    async def listen(self) -> None:
        """Start taking the messages of the channels that must be asked for them, such as Telegram, until it closes.

        The server does this. A script that shares its settings does not, and so never answers a real customer.
        """
        await self.open()
        runtime = self._runtime
        self._listeners = self._listeners or [
            asyncio.create_task(listen_alone(runtime.store, channel, runtime.settings.lease))
            for channel in runtime.channels.values()
            if channel.is_set_up
        ]

    async def close(self) -> None:
        """Let running turns finish, give summaries and notices a moment, and let go of the store and the model."""
        runtime = self._runtime
        listeners = self._listeners
        tasks = self._tasks + listeners
        self._tasks, self._listeners = [], []
        for listener in listeners:
            listener.cancel()
        if listeners:  # Each hands over to another worker as it ends.
            await asyncio.wait(listeners, timeout=UPKEEP_GRACE_SECONDS)
        if tasks and runtime.models.loaded.is_set() and runtime.engine.running:
            await asyncio.wait(runtime.engine.running, timeout=runtime.models.timeout)
        with contextlib.suppress(ThreadkeepError, TimeoutError):
            async with asyncio.timeout(UPKEEP_GRACE_SECONDS if tasks else 0):
                await self.settle()
        await runtime.stop_work(*tasks)
        await runtime.models.close()
        await runtime.store.close()

    async def settle(self) -> None:
        """Wait for the summaries, indexing and notices that are due. Useful in tests."""
        await self._runtime.sweeper.sweep()
        await self._runtime.jobs.finish()

    async def start(
        self,
        user: str,
        *,
        persona: str | None = None,
        messages: Sequence[Mapping[str, Any]] = (),
        attributes: Mapping[str, str] | None = None,
    ) -> Chat:
        """Start a conversation. `messages`, each with `role`, `text` and optionally `at`, imports its history.

        `attributes` is what you know of the user, such as their name. A tool reads it as `user.attributes`.
        """
        await self.open()
        try:
            history = _HISTORY.validate_python(messages)
        except ValidationError as error:
            raise ThreadkeepError("invalid_request", f"messages.{explain(error, PastMessage)}") from None
        return Chat(
            self._runtime,
            await self._runtime.starter.begin(user, persona, history, attributes=checked(attributes or {})),
        )

    async def resume(self, user: str, id: str, *, attributes: Mapping[str, str] | None = None) -> Chat:
        """Raises `not_found` unless the conversation is this user's. `attributes` replaces those that it has."""
        await self.open()
        runtime = self._runtime
        conversation = await runtime.conversations.read(user, id)
        if attributes is not None:
            conversation = await runtime.customer.set_attributes(conversation, checked(attributes))
        return Chat(runtime, conversation)

    async def find(
        self,
        *,
        user: str | None = None,
        status: Status | None = None,
        intent: str | None = None,
        fact: str | None = None,
        words: str = "",
    ) -> AsyncIterator[Conversation]:
        """The conversations that meet every given filter, newest first. `fact` is a value, such as an order number."""
        await self.open()
        intent = search.intent_named(intent, self._runtime.bot.intents)
        async for conversation in search.find(
            self._runtime.store, user=user, status=status, intent=intent, fact=fact, words=words
        ):
            yield conversation

    async def announce(self, user: str, text: str, *, key: str | None = None) -> Chat:
        """Write to a user first, on the channel where they are, and return the conversation that it was said in.

        It is said once for each `key`. With no key, the same words are said at most once a day.
        """
        await self.open()
        return Chat(self._runtime, await announcing.announce(self._runtime, user, text, key))

    async def approvals(self) -> list[ChangeToApprove]:
        """The changes that wait for a decision by staff, the oldest first."""
        await self.open()
        return await self._runtime.approvals.undecided()

    async def decide(self, id: str, *, approved: bool, operator: str | None = None, note: str = "") -> ChangeToApprove:
        """Approve a change, which runs it, or decline it. The first decision stands, and `note` is for the team."""
        await self.open()
        return await self._runtime.approvals.decide(id, Operator.named(operator).name, approved=approved, note=note)

    async def set_outcome(self, key: str, *, happened: bool) -> Chat | None:
        """Say how a change came out, by the `key` that its tool was given. Returns its conversation, unless deleted."""
        await self.open()
        conversation = await self._runtime.settling.settle_by_key(key, happened=happened)
        return Chat(self._runtime, conversation) if conversation else None

    async def export_user(self, user: str) -> dict[str, Any]:
        """All that is held about a user, ready for JSON."""
        await self.open()
        return await self._runtime.privacy.export_user(user)

    async def erase_user(self, user: str) -> int:
        """Erase all of a user's conversations, and return how many there were."""
        await self.open()
        return await self._runtime.privacy.erase_user(user)

    async def _load_models(self) -> None:
        runtime = self._runtime
        prefix = runtime.prefixes.of()
        questions = Questions(runtime.config, prefix.budget.total)
        await runtime.models.load(() if runtime.models.main.capable else questions.prefixes(prefix.lines))
        for problem in runtime.models.problems:
            telemetry.log.warning("%s", problem)


def runtime_of(bot: Bot) -> Runtime:
    """For Threadkeep's own server and commands, which need more than the public surface."""
    return bot._runtime
