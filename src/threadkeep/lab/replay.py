"""Taking a known conversation through the real memory and prompt builder. No reply is asked for and no tool is run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from threadkeep.begin import PastMessage, begin
from threadkeep.conversation import Conversation, Message, now
from threadkeep.models.protocol import Request
from threadkeep.preview import foresee
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change


class Replay:
    def __init__(self, runtime: Runtime, conversation: Conversation) -> None:
        self._runtime, self.conversation = runtime, conversation

    @classmethod
    async def begin(cls, runtime: Runtime) -> Self:
        return cls(runtime, await begin(runtime, "replay", None, ()))

    async def turn(self, asked: PastMessage, answers: Sequence[PastMessage], notes: Sequence[str] = ()) -> Request:
        """The request that this turn would send, with any further `notes`. Its upkeep is done on return."""
        _, prompt, state = await foresee(self._runtime, self.conversation, self._numbered([asked])[0], notes)
        await self.add([asked, *answers], state)
        return prompt.request

    async def add(self, said: Sequence[PastMessage], state: Conversation | None = None) -> None:
        """Put messages into the transcript without reading them."""
        runtime, messages = self._runtime, self._numbered(said)
        state = replace(state or self.conversation, last_id=messages[-1].id)
        stored = await runtime.conversations.write(self.conversation, Change(state, messages))
        assert stored
        runtime.upkeep.after_turn(stored.conversation, await runtime.recent(stored.conversation))
        await runtime.jobs.finish()
        self.conversation = await runtime.conversations.read(state.user, state.id)

    def _numbered(self, said: Sequence[PastMessage]) -> list[Message]:
        first, clean = self.conversation.last_id + 1, self._runtime.bot.clean
        return [Message(id, past.role, clean(past.text), past.at or now()) for id, past in enumerate(said, first)]


def turns_of(messages: Sequence[PastMessage]) -> list[tuple[PastMessage, list[PastMessage]]]:
    """Each of the user's messages with its answers. A greeting before the first is never part of a prompt."""
    turns: list[tuple[PastMessage, list[PastMessage]]] = []
    for message in messages:
        if message.role == "user":
            turns.append((message, []))
        elif turns:
            turns[-1][1].append(message)
    return turns
