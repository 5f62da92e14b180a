"""Old messages set out word for word, within a number of tokens."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby

from threadkeep.core.conversation import Message, Quote
from threadkeep.models.tokens import count

Transcripts = Mapping[str, Sequence[Message]]
"""Each conversation's messages from its first, with the oldest conversation first."""

_MAX_LEFT_OUT = 8


def pack(ranked: Iterable[Quote], transcripts: Transcripts, tokens: int) -> tuple[Quote, ...]:
    """As many of the quotes as fit when they are set out, in time order."""
    places = {id: place for place, id in enumerate(transcripts)}
    chosen: list[Quote] = []
    dated: set[tuple[str, date]] = set()
    left_out = 0
    for quote in ranked:
        message = transcripts[quote.conversation][quote.message_id - 1]
        sitting = quote.conversation, message.at.date()
        cost = count(("" if sitting in dated else _dateline(sitting[1])) + _line(message, quote, ""))
        if cost <= tokens:
            chosen.append(quote)
            dated.add(sitting)
            tokens -= cost
            continue
        left_out += 1
        if left_out == _MAX_LEFT_OUT:
            break
    return _joined(sorted(chosen, key=lambda quote: (places[quote.conversation], quote.message_id, quote.start)))


def set_out(quoted: Iterable[tuple[Quote, Message]], marks: Callable[[Quote, Message], str]) -> str:
    """Under a date for each day of each conversation. `marks` gives what is added to a line."""
    lines = []
    for (_, day), sitting in groupby(quoted, lambda pair: (pair[0].conversation, pair[1].at.date())):
        lines += [_dateline(day), *(_line(message, quote, marks(quote, message)) for quote, message in sitting)]
    return "".join(lines).removesuffix("\n")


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
