"""The running summary: what the summariser is shown, and what is kept of its answer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from threadkeep.checks.identifiers import unsupported
from threadkeep.core.conversation import Conversation, Message
from threadkeep.memory.facts import Facts, is_newer, with_fact
from threadkeep.memory.prefix import Prefix
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import clip, count, count_request, split
from threadkeep.search.cutting import sentences

MAX_PICKED = 12
MAX_QUOTE = 200
MAX_ALSO_MENTIONED = 6
_FRAME = 24
"""Around messages in another language, our own words count as more tokens than they do alone."""

_FACT_LINE = re.compile(r"^\W*FACT\b\W*([A-Za-z][\w -]{0,39})\W*?:(.*)$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Piece:
    """A message, or part of one that is too long for a single request."""

    message: Message
    text: str


@dataclass(frozen=True)
class Summariser:
    prefix: Prefix

    def batches(self, messages: Iterable[Message]) -> Iterator[list[Piece]]:
        """Every character of the messages, in batches that each fit the budget beside a full summary."""
        budget = self.prefix.budget
        room = max(24, budget.summarising - count_request(self.request("", [])) - budget.summary - _FRAME)
        pieces = deque(
            Piece(m, f"{m.role}: {text}") for m in messages for text in split(m.text_with_attachments, room - 8)
        )
        while pieces:
            batch = [pieces.popleft()]
            left = room - count(batch[0].text) - 1
            while pieces and (left := left - count(pieces[0].text) - 1) >= 0:
                batch.append(pieces.popleft())
            yield batch

    def request(self, summary: str, batch: Sequence[Piece]) -> Request:
        bot, say = self.prefix.config.definition, self.prefix.config.say
        free = {name: rule for name, rule in bot.facts.items() if not rule.kind and not rule.pattern}
        wanted = "".join(f'\nFACT {name}: "{rule.label(name)}"' for name, rule in free.items())
        task = say("prompt_summarise", words=self.prefix.budget.summary * 3 // 5, wanted=wanted)
        shown = say("prompt_summarise_input", summary=summary or "-", messages="\n".join(p.text for p in batch))
        return Request((Line("system", task), Line("user", shown)), self.prefix.reply_tokens, purpose="summary")

    def checked(self, answer: str, earlier: str, batch: Sequence[Piece], facts: Facts) -> str:
        """The answer's summary, without any sentence that holds an identifier it was not shown. Empty if none is left.

        Identifiers that the user gave and the summariser dropped are put back, unless a fact already holds them.
        """
        config, most = self.prefix.config, self.prefix.budget.summary
        patterns = config.definition.patterns
        held = [value for fact in facts.values() for value in fact.all_values]
        sources = [earlier, *held, *(piece.text for piece in batch)]
        written = map(str.strip, sentences(clip(_FACT_LINE.sub("", answer).strip(), 2 * most)))
        text = " ".join(each for each in written if each and not unsupported(each, sources, patterns))
        if not text:
            return ""
        text = _opening(text, most)
        given = "\n".join((earlier, *(piece.text for piece in batch if piece.message.role != "assistant")))
        dropped = list(dict.fromkeys(unsupported(given, [text, *held], patterns)))[-MAX_ALSO_MENTIONED:]
        also = " " + config.say("prompt_also_mentioned", identifiers=", ".join(dropped))
        return _opening(text, most - count(also) - 1) + also if dropped and count(also) < most // 2 else text

    def with_picked(self, conversation: Conversation, answer: str, batch: Sequence[Piece]) -> Conversation:
        """Add the facts that the answer quotes, if their words really stand in one of the messages."""
        facts, rules = conversation.facts, self.prefix.config.definition.facts
        for label, words in _FACT_LINE.findall(answer)[:MAX_PICKED]:
            name = re.sub(r"\W+", "_", label.strip().lower())
            rule, old = rules.get(name), facts.get(name)
            if (rule and (rule.kind or rule.pattern)) or (old and not old.picked):
                continue
            if (found := _find(words, batch)) and not is_newer(old, found.message):
                facts = with_fact(facts, name, (found.text,), found.message.id, picked=True)
        spare = sorted((n for n, f in facts.items() if f.picked and n not in rules), key=lambda n: facts[n].at)
        return replace(conversation, facts={n: fact for n, fact in facts.items() if n not in spare[:-MAX_PICKED]})


def _opening(text: str, tokens: int) -> str:
    """The first words that fit. Cutting inside a word could turn one identifier into another."""
    first, *rest = split(text, max(tokens, 4))
    return (first.rpartition(" ")[0] or first) if rest else first


def _find(quote: str, batch: Sequence[Piece]) -> Piece | None:
    words = quote.strip(" \t\r\"'“”*.").split()
    if not 3 <= len(" ".join(words)) <= MAX_QUOTE:
        return None
    pattern = re.compile(r"(?<![A-Za-z0-9])" + r"\s+".join(map(re.escape, words)) + r"(?![A-Za-z0-9])", re.IGNORECASE)
    for piece in sorted(batch, key=lambda each: (each.message.role == "assistant", -each.message.id)):
        if found := pattern.search(piece.message.text):
            return Piece(piece.message, found[0])
    return None
