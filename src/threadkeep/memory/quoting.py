"""Old messages set out word for word, within a number of tokens."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from threadkeep.conversation import Message, Quote
from threadkeep.models.tokens import count

Notes = Callable[[Message], str]

_MAX_MISFITS = 8


@dataclass(frozen=True, slots=True)
class Recalled:
    quotes: tuple[Quote, ...] = ()
    text: str = ""


def pack(ranked: Iterable[Quote], messages: Sequence[Message], tokens: int, notes: Notes) -> Recalled:
    """As many of the quotes as fit, in time order. `messages` is the transcript from its first message."""
    chosen: list[Quote] = []
    days: set[date] = set()
    room, misfits = tokens, 0
    for quote in ranked:
        message = messages[quote.message_id - 1]
        cost = count(("" if message.at.date() in days else _dateline(message)) + _line(message, quote, notes))
        if cost <= room:
            chosen.append(quote)
            days.add(message.at.date())
            room -= cost
        elif (misfits := misfits + 1) == _MAX_MISFITS:
            break
    while chosen:  # The counts of the parts need not add up to the count of the whole.
        recalled = _render(_joined(chosen), messages, notes)
        if count(recalled.text) <= tokens:
            return recalled
        chosen.pop()
    return Recalled()


def _joined(quotes: Iterable[Quote]) -> tuple[Quote, ...]:
    joined: list[Quote] = []
    for quote in sorted(quotes, key=lambda quote: (quote.message_id, quote.start)):
        if joined and joined[-1].message_id == quote.message_id and joined[-1].end >= quote.start:
            joined[-1] = Quote(quote.message_id, joined[-1].start, quote.end)
        else:
            joined.append(quote)
    return tuple(joined)


def _render(quotes: tuple[Quote, ...], messages: Sequence[Message], notes: Notes) -> Recalled:
    lines, day = [], None
    for quote in quotes:
        message = messages[quote.message_id - 1]
        if message.at.date() != day:
            day = message.at.date()
            lines.append(_dateline(message))
        lines.append(_line(message, quote, notes))
    return Recalled(quotes, "".join(lines).removesuffix("\n"))


def _dateline(message: Message) -> str:
    return f"[{message.at.day} {message.at:%b %Y}]\n"


def _line(message: Message, quote: Quote, notes: Notes) -> str:
    lead = "..." if quote.start else ""
    trail = "..." if quote.end < len(message.text) else ""
    note = notes(message).strip()
    return f"{message.role.title()}: {lead}{message.text[quote.start : quote.end]}{trail}{note and ' '}{note}\n"
