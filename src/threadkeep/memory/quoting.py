"""Old messages set out word for word, within a number of tokens."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from threadkeep.core.conversation import Message, Quote
from threadkeep.models.tokens import count

Notes = Callable[[Quote, Message], str]
Transcripts = Mapping[str, Sequence[Message]]
"""Each conversation's messages from its first, with the oldest conversation first."""

_MAX_LEFT_OUT = 8


@dataclass(frozen=True, slots=True)
class Recalled:
    quotes: tuple[Quote, ...] = ()
    text: str = ""


def pack(ranked: Iterable[Quote], transcripts: Transcripts, tokens: int, notes: Notes) -> Recalled:
    """As many of the quotes as fit, in time order, under a date for each day of each conversation."""
    places = {id: place for place, id in enumerate(transcripts)}

    def message(quote: Quote) -> Message:
        return transcripts[quote.conversation][quote.message_id - 1]

    def sitting(quote: Quote) -> tuple[str, date]:
        return quote.conversation, message(quote).at.date()

    def line(quote: Quote) -> str:
        return _line(message(quote), quote, notes(quote, message(quote)).strip())

    chosen: list[Quote] = []
    dated: set[tuple[str, date]] = set()
    room, left_out = tokens, 0
    for quote in ranked:
        cost = count(("" if sitting(quote) in dated else _dateline(sitting(quote)[1])) + line(quote))
        if cost <= room:
            chosen.append(quote)
            dated.add(sitting(quote))
            room -= cost
        elif (left_out := left_out + 1) == _MAX_LEFT_OUT:
            break
    while chosen:  # The counts of the parts need not add up to the count of the whole.
        quotes = _joined(sorted(chosen, key=lambda quote: (places[quote.conversation], quote.message_id, quote.start)))
        text = "".join(_dateline(day) + "".join(map(line, each)) for (_, day), each in groupby(quotes, sitting))
        if count(text := text.removesuffix("\n")) <= tokens:
            return Recalled(quotes, text)
        chosen.pop()
    return Recalled()


def _joined(quotes: Iterable[Quote]) -> tuple[Quote, ...]:
    joined: list[Quote] = []
    for quote in quotes:
        last = joined[-1] if joined else None
        if (
            last
            and (last.conversation, last.message_id) == (quote.conversation, quote.message_id)
            and last.end >= quote.start
        ):
            joined[-1] = replace(last, end=quote.end)
        else:
            joined.append(quote)
    return tuple(joined)


def written(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _dateline(day: date) -> str:
    return f"[{written(day)}]\n"


def _line(message: Message, quote: Quote, note: str) -> str:
    lead = "..." if quote.start else ""
    trail = "..." if quote.end < len(message.text) else ""
    return f"{message.role.title()}: {lead}{message.text[quote.start : quote.end]}{trail}{note and ' '}{note}\n"
