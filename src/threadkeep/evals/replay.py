"""Taking a known conversation through the real memory and prompt builder. No reply is asked for and no tool is run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from threadkeep.conversations.begin import PastMessage
from threadkeep.conversations.runs import with_runs
from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.engine.incoming import first_look
from threadkeep.engine.preview import foresee
from threadkeep.evals.sandbox import Watched
from threadkeep.evals.traffic import BESIDE_PARTS, Call, PastChat, PastTurn
from threadkeep.memory.budget import LEAST_ROOM
from threadkeep.memory.prompt import Beside, Prompt
from threadkeep.models.protocol import Request
from threadkeep.models.tokens import count, count_line, count_request, count_tool
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change


@dataclass(frozen=True)
class Sizes:
    """A turn's prompt by our own count."""

    tokens: int
    prefix: int
    """What the next prompt is meant to repeat, so that a cache may keep it."""
    repeated: int
    """How much of its front the conversation's last prompt had."""
    shared: int = 0
    """How much of its front every conversation has."""
    fixed: int = 0
    """The rules, the persona and the tools."""
    beside: int = 0
    most: int | None = None
    """The budget, which a tool's result cannot make it pass."""

    @classmethod
    def of(cls, request: Request, last: Request | None) -> Self:
        tools, prefix = sum(map(count_tool, request.tools)), request.lines[: request.stable]
        held = last.lines[: last.stable] if last else ()
        same = held if prefix[: len(held)] == held else held[:1] if prefix[:1] == held[:1] else ()
        repeated = tools + sum(map(count_line, same)) if same else 0
        return cls(count_request(request), tools + sum(map(count_line, prefix)), repeated)


@dataclass(frozen=True)
class Replayed:
    turn: PastTurn
    sizes: Sizes
    summaries: Sequence[Call] = ()


@dataclass
class Replay:
    runtime: Runtime
    conversation: Conversation
    _last: Request | None = field(default=None, init=False)

    @classmethod
    async def begin(cls, runtime: Runtime, chat: PastChat) -> Self:
        persona = chat.persona if chat.persona in runtime.bot.personas else None
        return cls(runtime, await runtime.starter.begin(chat.user or "replay", persona, ()))

    async def turn(self, turn: PastTurn, summariser: Watched) -> Replayed:
        """The prompt that this turn would send, and the calls for a summary that would follow it."""
        runtime, [message] = self.runtime, self.numbered([turn.asked])
        composer = runtime.composers.of(self.conversation)
        held_back = min(turn.beside or 0, composer.budget.room - LEAST_ROOM)
        if turn.beside is None:
            _, prompt, state, _ = await foresee(runtime, self.conversation, message)
        else:
            prompt, state = await self._prompt_with_room(message, held_back)
        sizes, parts = Sizes.of(prompt.request, self._last), prompt.parts
        # Only a real turn knows which tools are offered to its user, or which of many are shortlisted.
        varies = composer.shortlist_tokens or any(tool.only_for for tool in runtime.config.tools.values())
        more = turn.billed["tools"] - parts["tools"] if varies and "tools" in turn.billed else composer.shortlist_tokens
        fixed, steady = parts["rules"] + parts["tools"] + more, not composer.shortlist_tokens
        sizes = Sizes(
            tokens=sizes.tokens + held_back + more,
            prefix=sizes.prefix + more,
            repeated=sizes.repeated + more if sizes.repeated and steady else 0,
            shared=fixed if steady and not parts["summary"] else 0,
            fixed=fixed,
            beside=sum(parts.get(part, 0) for part in BESIDE_PARTS) if turn.beside is None else turn.beside,
            most=runtime.memory.budget,
        )
        self._last = prompt.request if turn.calls else self._last

        runs = [
            replace(run, message_id=message.id, id=f"{message.id}.{number}", at=message.at, whole_in=None)
            for number, run in enumerate(turn.runs, 1)
        ]
        await self.add([turn.asked, *turn.answers], with_runs(state, runs))
        calls = [Call(count_request(it), count(answer.text), fast=True) for it, answer in summariser.answered]
        summariser.answered.clear()
        summariser.requests.clear()
        return Replayed(turn, sizes, calls)

    async def add(self, said: Sequence[PastMessage], state: Conversation | None = None) -> None:
        """Put messages into the transcript without reading them. The summaries that are due are written on return."""
        runtime, messages = self.runtime, self.numbered(said)
        state = replace(state or self.conversation, last_id=messages[-1].id)
        stored = await runtime.conversations.write(self.conversation, Change(state, messages))
        assert stored
        runtime.upkeep.after_turn(stored.conversation, await runtime.recent(stored.conversation))
        await runtime.jobs.finish()
        self.conversation = await runtime.conversations.read(state.user, state.id)

    def numbered(self, said: Sequence[PastMessage]) -> list[Message]:
        first, clean = self.conversation.last_id + 1, self.runtime.bot.clean
        return [Message(id, past.role, clean(past.text), past.at or now()) for id, past in enumerate(said, first)]

    async def _prompt_with_room(self, message: Message, tokens: int) -> tuple[Prompt, Conversation]:
        """A prompt with nothing beside the message, in a budget that is smaller by what is known to stand there."""
        runtime, recent = self.runtime, await self.runtime.recent(self.conversation)
        incoming = await first_look(runtime.config, runtime.indexes, self.conversation, recent, message, 0)
        state, context = incoming.conversation, runtime.context(incoming)
        in_the_summary = {name: fact for name, fact in state.facts.items() if fact.picked}
        prompt = await context.prompt(replace(state, facts=in_the_summary), Beside(), tokens)
        return prompt, state.with_memory(window_start=context.window_start)
