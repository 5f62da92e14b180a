"""What a model is asked to say. A wording that breaks no hard rule can still fail to say it, or say more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from threadkeep.checks.guard.phrases import phrase, spelt_out
from threadkeep.core.conversation import Conversation, Passage, Source
from threadkeep.memory.asking import asks_for
from threadkeep.memory.context import Context
from threadkeep.memory.prompt import Beside
from threadkeep.memory.window import last_words
from threadkeep.models.tokens import is_english
from threadkeep.search.terms import terms

MOST_OWN_WORDS = 0.34
LEAST_OF_A_LOOKUP = 0.6
LEAST_OF_A_SOURCE = 2
_ECHO_CHARACTERS = 40
_MANNERS = frozenset(
    terms(
        "hello hi thanks please sorry apologise apologize hear understand frustration inconvenience patience happy "
        "glad help assist today currently expected according records asking mentioned told said"
    )
)


@dataclass(frozen=True)
class Outline:
    kind: Literal["lead", "talk", "lookup", "articles", "recite", "ask", "unsure"] = "talk"
    """Under `lead` the model decides what to say. Under `unsure` only its tool calls count."""
    beside: Beside = Beside()
    authored: str = ""
    """The wording that is right by construction, if there is one."""
    passages: Sequence[Passage] = ()
    must_hold: Sequence[str] = ()
    asks: str | None = None
    """The fact that the reply has to ask for."""
    may_repeat: bool = False
    opening: str = ""
    """What the customer is shown ahead of the model's words."""
    rule: str = ""
    """The bot's rule that the reply is to follow."""

    def sources(self, asked: str, reply: str) -> tuple[Source, ...]:
        """An article that the reply did not use is no source, unless code chose it as the one thing to answer from."""
        said = set(terms(reply)) - set(terms(asked)) - _MANNERS if self.passages else set()
        used, held = [], [set(terms(passage.text)) for passage in self.passages]
        # Many passages share a few words with a reply, so the one that shares most has the first claim to them.
        for passage, words in sorted(zip(self.passages, held, strict=True), key=lambda pair: -len(said & pair[1])):
            taken = said & words
            if len(taken) >= LEAST_OF_A_SOURCE or (taken and 2 * len(taken) >= len(said)):
                used.append(passage.source)
                said -= taken
        return tuple(dict.fromkeys(used or (each.source for each in self.passages[: self.kind == "articles"])))


class Fidelity:
    """A small model may only retell a lookup or an article, and in free talk may not speak for a business."""

    def __init__(self, outline: Outline, context: Context, state: Conversation, *, capable: bool) -> None:
        bot = context.composer.config.definition
        self._outline, self._rules = outline, bot.facts
        self._retelling = not capable and (outline.kind in ("lookup", "recite") or bool(outline.passages))
        self._watched = self._retelling or (bot.guard.prices_and_dates and not capable)
        self._asked = set(terms(context.message.text)) if self._watched or outline.kind == "lookup" else set()
        self._known = set(terms(" ".join(" ".join(fact.values) for fact in state.facts.values())))
        self._source = set(terms(_given(outline, context, state))) if self._watched else set()
        self._last_reply = last_words(context.earlier) if self._watched and not outline.may_repeat else ""

    def is_met_by(self, text: str) -> bool:
        outline = self._outline
        if outline.kind == "lead":
            return bool(text)
        if not text or text.endswith(":") or any(each.casefold() not in text.casefold() for each in outline.must_hold):
            return False
        if outline.asks:
            return asks_for(outline.asks, self._rules[outline.asks], text)
        if outline.kind == "lookup" and not self._retelling and is_english(text):  # A translation shares no words.
            return not set(terms(text)).isdisjoint(set(terms(outline.authored)) - self._asked - self._known)
        if not self._retelling or outline.kind in ("recite", "talk"):
            return True
        said, news = set(terms(text)), self._source - self._asked
        if outline.kind == "articles":
            return bool(said & news)
        return len(said & news) >= LEAST_OF_A_LOOKUP * len(news) and self._source & self._asked <= said

    def strays(self, sentence: str) -> bool:
        """Whether it echoes the last reply, or brings a promise, a number or too many words of its own."""
        if not self._watched:
            return False
        words = spelt_out(sentence)
        echo = len(sentence) >= _ECHO_CHARACTERS and sentence.strip() in self._last_reply
        if self._outline.kind == "talk" and (echo or phrase("empty_promise").search(words)):
            return True
        if not (self._retelling or (phrase("for_the_business").search(words) and "?" not in sentence)):
            return False
        said = set(terms(sentence)) - _MANNERS - self._known
        own = said - self._source
        return len(own) > MOST_OWN_WORDS * len(said) or any(term.isdigit() for term in own)


def _given(outline: Outline, context: Context, state: Conversation) -> str:
    """What a small model has to go on."""
    given = [f"{each.heading} {each.text}" for each in outline.passages]
    if outline.kind == "talk":
        given += [each.text for each in (*context.earlier, context.message) if each.role != "assistant"]
        given += [outline.rule, context.recalled, *(run.content for run in state.dialogue.runs)]
    return " ".join(given) or outline.authored
