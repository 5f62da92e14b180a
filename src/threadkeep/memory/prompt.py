"""Fitting everything that a model is told into one budget.

The front (rules, summary, recent turns) changes only at a compaction. All that varies by turn stands beside the new
message, where it costs no cache and where small models heed it best.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from threadkeep.bot.definition import MemoryRules
from threadkeep.bot.folder import Folder
from threadkeep.conversation import Conversation, Message
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.budget import LEAST_ROOM, Budget
from threadkeep.memory.window import Exchange, as_lines, exchanges, latest, size
from threadkeep.models.protocol import Line, Request, ToolSchema
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count, count_line, count_request, count_tool

SMALL_MODEL_REPLY_TOKENS = 320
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
class Composer:
    """Writes the prompts of one persona."""

    folder: Folder
    instructions: str
    examples: tuple[Line, ...]
    tools: tuple[ToolSchema, ...]
    budget: Budget
    reply_tokens: int

    @classmethod
    def of(cls, folder: Folder, persona: str | None, rules: MemoryRules, *, capable: bool) -> Self:
        """A capable model is shown the tools; a small one, the example exchanges."""
        bot, say = folder.definition, folder.say
        opening = [say("prompt_identity", name=bot.name), bot.personas.get(persona or ""), say("prompt_rules")]
        instructions = "\n".join([*filter(None, opening), *(f"- {rule}" for rule in bot.rules)])
        tools = tuple(tool.schema for tool in folder.tools.values() if capable)
        pairs = [(Line("user", pair.user), Line("assistant", pair.assistant)) for pair in bot.examples if not capable]
        examples = tuple(line for pair in pairs for line in pair)
        fixed = count_request(Request((Line("system", instructions), *examples), 0, tools))
        if rules.budget - fixed < LEAST_ROOM:
            cause = (
                f"the rules, persona and tools take {fixed} tokens, so the budget must be {fixed + LEAST_ROOM} or more"
            )
            raise ThreadkeepError("invalid_setup", f"{folder.path / 'bot.toml'}: memory.budget: {cause}")
        reply_tokens = rules.reply_tokens if capable else min(rules.reply_tokens, SMALL_MODEL_REPLY_TOKENS)
        return cls(folder, instructions, examples, tools, Budget(rules, rules.budget - fixed), reply_tokens)

    def turns(self, conversation: Conversation, messages: Iterable[Message]) -> list[Exchange]:
        """The whole turns in the conversation's window, without the messages that still wait for theirs."""
        # A message that the model could not take must not make every later turn fail as well.
        spoilt = (id for id, code in conversation.failures.items() if code in ("model_overflow", "model_refused"))
        waiting = {*spoilt, *(ticket.message_id for ticket in conversation.queue)}
        start = conversation.window_start
        return exchanges(messages, self.folder.say, start=start, leave_out=waiting, most_tokens=self.budget.window)

    def compose(
        self,
        conversation: Conversation,
        window: Sequence[Exchange],
        message: Message,
        notes: Sequence[str] = (),
        *,
        recalled: str = "",
        calls: Sequence[Line] = (),
        less: int = 0,
        margin: int = _JOINS,
    ) -> Prompt:
        """Each part takes its share of what those above it left. `less` shrinks the budget after an overflow."""
        say, budget = self.folder.say, self.budget.rules.budget - less
        left = self.budget.room - less - LINE_OVERHEAD - margin
        parts = {"rules": self.budget.fixed, "tools": sum(map(count_tool, self.tools))}
        parts["rules"] -= parts["tools"]

        def take(part: str, text: str, share: float) -> str:
            nonlocal left
            fitted = clip(text, int(left * share)) if text and left * share >= 2 else ""
            parts[part] = parts.get(part, 0) + count(fitted)
            left -= count(fitted)
            return fitted

        summary = take("summary", self._long_term(conversation), 0.3)
        facts = self._facts(conversation)
        if facts or notes or recalled:
            take("notes", say("prompt_notes", notes="", text=""), 1)
        facts = take("facts", facts, 0.6)
        results = sum(1 for line in calls if line.answers)
        left -= sum(count_line(replace(line, text="")) for line in calls)
        calls = [replace(line, text=take("notes", line.text, 0.5 / results)) for line in calls]
        noted = take("notes", "\n".join(notes), 0.6)
        text = take("message", message.text, 1)
        if not text:
            raise ThreadkeepError("model_overflow", hint="the budget leaves no room for the message")
        window = latest(window, left)
        parts["window"] = size(window)
        spare = left = left - parts["window"]
        quoted = take("recalled", recalled and say("prompt_recalled", text=recalled), 1)

        beside = "\n".join(filter(None, (quoted, facts, noted)))
        turns = as_lines(window, say("prompt_notes", notes=beside, text=text) if beside else text)
        front = (Line("system", "\n\n".join(filter(None, (self.instructions, summary)))), *self.examples, *turns[:-1])
        request = Request((*front, turns[-1], *calls), self.reply_tokens, self.tools, stable=len(front))
        if (excess := count_request(request) - budget) > 0:  # Counts of joined texts can exceed the sum of the parts.
            wider = 2 * margin + excess
            return self.compose(
                conversation, window, message, notes, recalled=recalled, calls=calls, less=less, margin=wider
            )
        headings = count(say("prompt_recalled", text="")) + count(say("prompt_notes", notes="", text=""))
        return Prompt(request, parts, window[0].start if window else message.id, spare - headings)

    def _long_term(self, conversation: Conversation) -> str:
        say, most = self.folder.say, self.budget.summary
        picked = [f'- {name}: "{fact.value}"' for name, fact in conversation.facts.items() if fact.picked]
        promises = [f'- "{promise}"' for promise in conversation.promises]
        sections = (
            conversation.summary.text and say("prompt_summary", text=conversation.summary.text),
            picked and clip("\n".join((say("prompt_picked"), *picked)), most),
            promises and clip("\n".join((say("prompt_promises"), *promises)), most),
        )
        return "\n\n".join(section for section in sections if isinstance(section, str) and section)

    def _facts(self, conversation: Conversation) -> str:
        say, label = self.folder.say, self.folder.definition.label
        given = {name: fact for name, fact in conversation.facts.items() if not fact.picked}
        return " ".join(say("prompt_fact", label=label(n), value=" and ".join(f.values)) for n, f in given.items())


class Composers:
    """A composer for each of the bot's personas."""

    def __init__(self, folder: Folder, rules: MemoryRules, *, capable: bool) -> None:
        self.folder, self.rules = folder, rules
        personas = (folder.definition.default_persona, *folder.definition.personas)
        self.by_persona = {name: Composer.of(folder, name, rules, capable=capable) for name in personas}

    def of(self, conversation: Conversation) -> Composer:
        return self.by_persona.get(conversation.persona) or self.by_persona[self.folder.definition.default_persona]
