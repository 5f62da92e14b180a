"""What every prompt of a bot begins with: its instructions and its tools."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from threadkeep.bot.config import BotConfig
from threadkeep.bot.definition import MemoryRules
from threadkeep.core.conversation import Conversation, Message
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.budget import LEAST_ROOM, SMALL_ROOM, Budget
from threadkeep.memory.window import Exchange, exchanges
from threadkeep.models.protocol import Line, Request, ToolSchema
from threadkeep.models.tokens import count, count_request, count_tool

SMALL_MODEL_REPLY_TOKENS = 320
_OUR_TOKENS = 1000
"""More than the built-in instructions and tools ever take."""


@dataclass(frozen=True)
class Prefix:
    """That of one persona. A model that `leads` is shown the tools, and any other the example exchanges."""

    config: BotConfig
    leads: bool
    lines: tuple[Line, ...]
    tools: tuple[ToolSchema, ...]
    budget: Budget
    reply_tokens: int

    @property
    def instructions(self) -> str:
        return self.lines[0].text

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.lines, self.tools)).encode(errors="replace")).hexdigest()[:12]

    def without_tools(self, names: Collection[str]) -> Self:
        if not names:
            return self
        tools = tuple(tool for tool in self.tools if tool.name not in names)
        return replace(self, tools=tools, budget=self.budget.beside(count_request(Request(self.lines, 0, tools))))

    def turns(self, conversation: Conversation, messages: Iterable[Message]) -> list[Exchange]:
        """The whole turns in the conversation's window, without the messages that still wait for theirs."""
        inbox = conversation.inbox
        # A message that the model could not take must not make every later turn fail as well.
        spoilt = (id for id, code in inbox.failures.items() if code in ("model_overflow", "model_refused"))
        waiting = {*spoilt, *(ticket.message_id for ticket in inbox.queue)}
        start = conversation.memory.marks.window_start
        return exchanges(messages, self.config.say, start=start, leave_out=waiting, most=self.budget.longest_turn)


class Prefixes:
    """A bot's prefixes, by persona. Raises `invalid_setup` if one of the main model's does not fit the budget.

    `leads` and `small` describe the main model. `built_in` gives the tools that we add to the bot's own.
    """

    def __init__(
        self,
        config: BotConfig,
        rules: MemoryRules,
        built_in: Callable[[BotConfig], Sequence[ToolSchema]],
        *,
        leads: bool,
        small: bool,
    ) -> None:
        self.rules = rules
        self._built_in = built_in
        self._leads = leads
        self._small = small
        self.use(config)

    def use(self, config: BotConfig) -> None:
        personas = (config.definition.default_persona, *config.definition.personas)
        self._made = {(name, self._leads): self._make(config, name, self._leads) for name in personas}
        self.config = config

    def change_each(self, change: Callable[[Prefix], Prefix]) -> None:
        self._made = {key: change(prefix) for key, prefix in self._made.items()}

    def of(self, conversation: Conversation | None = None, *, leads: bool | None = None) -> Prefix:
        """For the main model, unless `leads` says that the model is of the other kind."""
        bot = self.config.definition
        persona = conversation.persona if conversation and conversation.persona in bot.personas else bot.default_persona
        leads = self._leads if leads is None else leads
        return self._made.get((persona, leads)) or self._make(self.config, persona, leads)

    def _make(self, config: BotConfig, persona: str | None, leads: bool) -> Prefix:
        lines = [Line("system", "\n".join(_instructions(config, persona, leads)))]
        tools: list[ToolSchema] = []
        reply_tokens = self.rules.reply_tokens
        if leads:
            tools = [*(tool.schema for tool in config.tools.values()), *self._built_in(config)]
        else:
            reply_tokens = min(reply_tokens, SMALL_MODEL_REPLY_TOKENS)
            lines += _examples(config)
        fixed = count_request(Request(tuple(lines), 0, tuple(tools)))
        budget = Budget.of(self.rules, fixed, small=self._small or not leads)
        if budget.room < LEAST_ROOM:
            raise ThreadkeepError(
                "invalid_setup",
                f"{config.path / 'bot.toml'}: memory.budget: the rules, the persona and the tools, with the built-in "
                f"ones, take {fixed} tokens. Remove the budget, or make it {fixed + LEAST_ROOM} or more",
            )
        return Prefix(config, leads, tuple(lines), tuple(tools), budget, reply_tokens)


def context_tokens(config: BotConfig) -> int:
    """The most that a prompt and its reply take on the embedded model, which has to know that before it starts."""
    bot = config.definition
    texts = [*bot.rules, *bot.personas.values(), *(pair.user + pair.assistant for pair in bot.examples)]
    own = sum(map(count, texts)) + sum(count_tool(tool.schema) for tool in config.tools.values())
    return (bot.memory.budget or own + _OUR_TOKENS + SMALL_ROOM) + bot.memory.reply_tokens


def _examples(config: BotConfig) -> Iterator[Line]:
    """A bot that talks freely would take them for the start of the conversation, and keep going back to them."""
    for pair in config.definition.examples:
        if config.is_business:
            yield from (Line("user", pair.user), Line("assistant", pair.assistant))
        else:
            yield Line("system", config.say("small_example", user=pair.user, assistant=pair.assistant))


def _instructions(config: BotConfig, persona: str | None, leads: bool) -> Iterator[str]:
    bot, say = config.definition, config.say
    yield say("prompt_identity", name=bot.name)
    if persona:
        yield bot.personas[persona]
    yield say("prompt_rules")
    yield from (f"- {rule}" for rule in bot.rules)
    if not leads:
        yield from [say("small_reply")] if config.is_business else []
        return
    yield say("prompt_lead")
    if "languages" in bot.model_fields_set:
        names = [config.speaking(code).language.name for code in bot.language_codes]
        yield say("prompt_lead_languages", languages=", ".join(names), first=names[0])
    if config.is_business:
        yield say("prompt_lead_business")
    if any(tool.confirm for tool in config.tools.values()):
        yield say("prompt_lead_changes")
    if not bot.handoff:
        yield say("prompt_lead_nobody")
    elif bot.handoff.upset_messages:
        yield say("prompt_lead_anger", messages=bot.handoff.upset_messages)
    if config.procedures:
        yield say("prompt_lead_procedures")
        yield from (f"- {name}: {procedure.when}" for name, procedure in config.procedures.items())
