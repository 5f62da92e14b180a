"""Fitting everything that a model is told into one budget.

The front (rules, summary, recent turns) changes only at a compaction. All that varies by turn stands beside the new
message, where it costs no cache and where small models heed it best.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from threadkeep.bot.config import BotConfig
from threadkeep.bot.definition import MemoryRules
from threadkeep.core.conversation import Conversation, Message, ToolRun
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory import results
from threadkeep.memory.budget import LEAST_ROOM, Budget
from threadkeep.memory.facts import earlier_values, is_lasting
from threadkeep.memory.results import Round
from threadkeep.memory.window import Exchange, as_lines, exchanges, latest, size
from threadkeep.models.protocol import Line, Request, ToolSchema
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count, count_line, count_request, count_tool

SMALL_MODEL_REPLY_TOKENS = 320
SMALL_MODEL_RECALL_TOKENS = 400
"""On a CPU, each hundred tokens that are not cached cost a second or two."""
_TOOLS_SHARE = 0.6
_BUILT_IN_SHARE = 0.4
_ROUNDS_SHARE = 0.6
_RESULTS_SHARE = 0.4
_JOINS = 12
"""Tokens held back for the line breaks between the parts."""


@dataclass(frozen=True)
class Prompt:
    request: Request
    parts: Mapping[str, int]
    window_start: int
    """The first message shown; older ones can only be recalled."""
    spare: int

    @property
    def tokens(self) -> int:
        return count_request(self.request)


@dataclass(frozen=True)
class Beside:
    """What varies from one prompt of a conversation to the next, apart from the message and what is recalled."""

    notes: Sequence[str] = ()
    results: Sequence[ToolRun] = ()
    """Of tools that ran before the model was asked."""
    rounds: Sequence[Round] = ()
    tools: tuple[ToolSchema, ...] | None = None
    """A shortlist, in place of all the bot's tools."""
    dated: bool = False
    articles: Sequence[str] = ()
    """Passages, best first. Those that do not fit are left out whole."""


@dataclass(frozen=True)
class Composer:
    """Writes the prompts of one persona."""

    config: BotConfig
    instructions: str
    examples: tuple[Line, ...]
    tools: tuple[ToolSchema, ...]
    budget: Budget
    reply_tokens: int
    recall_tokens: int
    built_in: tuple[ToolSchema, ...] = ()
    shortlist_tokens: int = 0
    """The room for a shortlist, if the bot has too many tools for every prompt to hold them all."""

    @classmethod
    def of(
        cls,
        config: BotConfig,
        persona: str | None,
        rules: MemoryRules,
        *,
        capable: bool,
        built_in: Sequence[ToolSchema] | None = None,
    ) -> Self:
        """A capable model is shown the tools; a small one, the example exchanges. One that leads gets `built_in`."""
        bot, say = config.definition, config.say
        opening = [say("prompt_identity", name=bot.name), bot.personas.get(persona or ""), say("prompt_rules")]
        instructions = "\n".join([*filter(None, opening), *(f"- {rule}" for rule in bot.rules)])
        tools = tuple(tool.schema for tool in config.tools.values() if capable)
        pairs = [(Line("user", pair.user), Line("assistant", pair.assistant)) for pair in bot.examples if not capable]
        examples = tuple(line for pair in pairs for line in pair)
        words, sizes = (
            count_request(Request((Line("system", instructions), *examples), 0)),
            list(map(count_tool, tools)),
        )
        spare, shortlist = rules.budget - words - LEAST_ROOM, 0
        if built_in is not None and len(tools) > 1 and sum(sizes) > _TOOLS_SHARE * spare:
            tools, shortlist = (), max(spare // 2, *sizes)
        fixed = words + (shortlist or sum(sizes))
        if rules.budget - fixed < LEAST_ROOM:
            cause = (
                f"the rules, persona and tools take {fixed} tokens, so the budget must be {fixed + LEAST_ROOM} or more"
            )
            raise ThreadkeepError("invalid_setup", f"{config.path / 'bot.toml'}: memory.budget: {cause}")

        # What we add for a leading model takes only room that the bot can spare, the most needed first.
        most, ours = fixed + (rules.budget - fixed - LEAST_ROOM) * _BUILT_IN_SHARE, []
        for tool in built_in or ():
            if (shortlist or not tool.name.endswith("find_tools")) and fixed + count_tool(tool) <= most:
                fixed += count_tool(tool)
                ours.append(tool)
        for guidance in _guidance(config) if built_in is not None else ():
            if (size := count(f"{instructions}\n{guidance}") - count(instructions)) + fixed <= most:
                instructions, fixed = f"{instructions}\n{guidance}", fixed + size
        reply_tokens = rules.reply_tokens if capable else min(rules.reply_tokens, SMALL_MODEL_REPLY_TOKENS)
        budget = Budget(rules, rules.budget - fixed)
        recall_tokens = budget.room if capable else SMALL_MODEL_RECALL_TOKENS
        return cls(config, instructions, examples, tools, budget, reply_tokens, recall_tokens, tuple(ours), shortlist)

    def turns(self, conversation: Conversation, messages: Iterable[Message]) -> list[Exchange]:
        """The whole turns in the conversation's window, without the messages that still wait for theirs."""
        # A message that the model could not take must not make every later turn fail as well.
        spoilt = (id for id, code in conversation.inbox.failures.items() if code in ("model_overflow", "model_refused"))
        waiting = {*spoilt, *(ticket.message_id for ticket in conversation.inbox.queue)}
        start = conversation.memory.window_start
        return exchanges(messages, self.config.say, start=start, leave_out=waiting, most_tokens=self.budget.window)

    def compose(
        self,
        conversation: Conversation,
        window: Sequence[Exchange],
        message: Message,
        beside: Beside = Beside(),
        *,
        recalled: str = "",
        previous: str = "",
        less: int = 0,
        margin: int = _JOINS,
    ) -> Prompt:
        """Each part takes its share of what those above it left. `less` shrinks the budget after an overflow.

        `previous` is the outline of the user's last conversation.
        """
        say, budget = self.config.say, self.budget.rules.budget - less
        left = self.budget.room - less - LINE_OVERHEAD - margin
        tools = (*(self.tools if beside.tools is None else beside.tools), *self.built_in)
        rules = count_request(Request((Line("system", self.instructions), *self.examples), 0))
        parts = {"rules": rules, "tools": sum(map(count_tool, tools))}

        def take(part: str, text: str, share: float) -> str:
            nonlocal left
            fitted = clip(text, int(left * share)) if text and left * share >= 2 else ""
            parts[part] = parts.get(part, 0) + count(fitted)
            left -= count(fitted)
            return fitted

        summary = take("summary", self._long_term(conversation, previous), 0.3)
        facts = self._facts(conversation)
        notes = [*([self._today(message)] if beside.dated else []), *beside.notes]
        if message.page:
            notes.append(say("prompt_page", page=message.page))
        if "languages" in self.config.definition.model_fields_set:  # Without it, a persona may choose the language.
            notes.append(
                say("prompt_language", language=self.config.speaking(conversation.customer.language).language.name)
            )
        if facts or notes or recalled or beside.results or beside.articles:
            take("notes", say("prompt_notes", notes="", text=""), 1)
        facts, history = take("facts", facts, 0.6), take("facts", self._history(conversation), 0.15)
        calls = results.as_lines(beside.rounds, int(left * _ROUNDS_SHARE), say)
        parts["results"] = sum(map(count_line, calls))
        left -= parts["results"]
        noted = take("notes", "\n".join(notes), 0.6)
        text = take("message", message.text, 1)
        if not text:
            raise ThreadkeepError("model_overflow", hint="the budget leaves no room for the message")
        # Results take what the window leaves, so that the front stays as it was, but are sure of a share.
        most = min(int(self.budget.room * _RESULTS_SHARE), max(left - size(window), left // 3))
        earlier = take("results", results.as_notes(beside.results, message, most, say), 1)
        # So do articles, which share it with what may be recalled.
        free = (left - size(window)) // (2 if window and window[0].start > 1 else 1)
        articles = take("articles", _whole(beside.articles, min(left, max(free, self.budget.articles))), 1)
        window = latest(window, left)
        parts["window"] = size(window)
        spare = left = left - parts["window"]
        heading = "prompt_recalled_for_user" if previous else "prompt_recalled"
        quoted = take("recalled", recalled and say(heading, text=recalled), 1)

        noted = "\n".join(filter(None, (quoted, earlier, history, facts, articles, noted)))
        turns = as_lines(window, say("prompt_notes", notes=noted, text=text) if noted else text)
        prefix = (Line("system", "\n\n".join(filter(None, (self.instructions, summary)))), *self.examples, *turns[:-1])
        request = Request((*prefix, turns[-1], *calls), self.reply_tokens, tools, stable=len(prefix))
        if (excess := count_request(request) - budget) > 0:  # Counts of joined texts can exceed the sum of the parts.
            wider = 2 * margin + excess
            return self.compose(
                conversation, window, message, beside, recalled=recalled, previous=previous, less=less, margin=wider
            )
        headings = count(say(heading, text="")) + count(say("prompt_notes", notes="", text=""))
        return Prompt(
            request, parts, window[0].start if window else min((message.id, *message.burst)), spare - headings
        )

    def _today(self, message: Message) -> str:
        zone = self.config.definition.zone
        local = message.at.astimezone(zone)
        return self.config.say(
            "prompt_today", weekday=f"{local:%A}", date=local.date(), time=f"{local:%H:%M}", zone=zone
        )

    def _long_term(self, conversation: Conversation, previous: str) -> str:
        say, most = self.config.say, self.budget.summary
        picked = [f'- {name}: "{fact.value}"' for name, fact in conversation.facts.items() if fact.picked]
        promises = [f'- "{promise}"' for promise in conversation.memory.promises]
        sections = (
            previous,
            conversation.summary.text and say("prompt_summary", text=conversation.summary.text),
            picked and clip("\n".join((say("prompt_picked"), *picked)), most),
            promises and clip("\n".join((say("prompt_promises"), *promises)), most),
        )
        return "\n\n".join(section for section in sections if isinstance(section, str) and section)

    def _facts(self, conversation: Conversation) -> str:
        say, label = self.config.say, self.config.definition.label
        bot = self.config.definition
        given = {name: fact for name, fact in conversation.facts.items() if is_lasting(bot, name, fact)}
        told = (say("prompt_fact", label=label(n), value=" and ".join(f.values)) for n, f in given.items())
        return " ".join(dict.fromkeys(told))

    def _history(self, conversation: Conversation) -> str:
        say, bot = self.config.say, self.config.definition
        return " ".join(
            say("prompt_fact_history", label=bot.label(name), values=", ".join(values))
            for name, fact in conversation.facts.items()
            if (values := earlier_values(bot, name, fact))
        )


class Composers:
    """A composer for each of the bot's personas."""

    def __init__(
        self, config: BotConfig, rules: MemoryRules, *, capable: bool, built_in: Sequence[ToolSchema] | None
    ) -> None:
        self.rules, self._capable = rules, capable
        self.use(config, built_in)

    def use(self, config: BotConfig, built_in: Sequence[ToolSchema] | None) -> None:
        personas = (config.definition.default_persona, *config.definition.personas)
        self.by_persona = {
            name: Composer.of(config, name, self.rules, capable=self._capable, built_in=built_in) for name in personas
        }
        self.config = config

    def of(self, conversation: Conversation) -> Composer:
        return self.by_persona.get(conversation.persona) or self.by_persona[self.config.definition.default_persona]


def _whole(texts: Sequence[str], tokens: int) -> str:
    """Those that fit. Only the first is ever cut."""
    kept = clip(texts[0], tokens) if texts and tokens > 0 else ""
    for text in texts[1:]:
        if count(longer := f"{kept}\n{text}") <= tokens:
            kept = longer
    return kept


def _guidance(config: BotConfig) -> list[str]:
    bot = config.definition
    applies = {
        "prompt_lead": True,
        "prompt_lead_changes": any(tool.confirm for tool in config.tools.values()),
        "prompt_lead_business": config.tools or config.has_articles,
        "prompt_lead_nobody": not bot.handoff,
    }
    return [config.say(name) for name, wanted in applies.items() if wanted]
