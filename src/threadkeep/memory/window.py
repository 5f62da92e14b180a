"""The recent turns, as a model should read them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import dropwhile, groupby, takewhile
from typing import NamedTuple

from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Message
from threadkeep.models.protocol import Line
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count


class Exchange(NamedTuple):
    """One whole turn: what the user said, then what was answered (nothing, if the turn failed)."""

    start: int
    asked: str
    answered: str
    tokens: int


def anchor(message: Message) -> int:
    """Where a message belongs: a reply stands with the message that it answers, however late it came."""
    return message.reply_to or message.id


def in_reading_order(messages: Iterable[Message]) -> list[Message]:
    return sorted(messages, key=lambda message: (anchor(message), message.id))


def exchanges(
    messages: Iterable[Message], say: Wordings, *, start: int, leave_out: Collection[int], most_tokens: int
) -> list[Exchange]:
    """Whole turns from message `start` on. One that alone exceeds `most_tokens` is shortened."""
    wanted = (m for m in messages if anchor(m) >= start and m.id not in leave_out and m.text.strip())
    groups: list[tuple[Message, list[Message]]] = []
    for message in in_reading_order(wanted):
        if message.role == "user":
            groups.append((message, []))
        elif groups:
            groups[-1][1].append(message)
    return [_exchange(asked, answers, say, most_tokens - 2 * LINE_OVERHEAD) for asked, answers in groups]


def _exchange(message: Message, answers: Sequence[Message], say: Wordings, room: int) -> Exchange:
    asked = message.text
    answered = "\n\n".join(
        say("prompt_operator", name=answer.author, text=answer.text) if answer.role == "operator" else answer.text
        for answer in answers
    )
    if (tokens := count(asked) + count(answered)) > room:
        answered = clip(answered, max(room // 3, room - count(asked)))
        asked = clip(asked, room - count(answered))
        tokens = count(asked) + count(answered)
    return Exchange(message.id, asked, answered, tokens + 2 * LINE_OVERHEAD)


def size(window: Iterable[Exchange]) -> int:
    return sum(exchange.tokens for exchange in window)


def latest(window: Sequence[Exchange], tokens: int, messages: int | None = None) -> Sequence[Exchange]:
    """As many of the last whole turns as fit both limits."""
    held = 0
    for index in reversed(range(len(window))):
        tokens -= window[index].tokens
        held += 2 if window[index].answered else 1
        if tokens < 0 or (messages is not None and held > messages):
            return window[index + 1 :]
    return window


def as_lines(window: Iterable[Exchange], newest: str) -> list[Line]:
    """The turns and the new message, with the roles alternating as every provider requires."""
    said = [
        line for turn in window for line in (Line("user", turn.asked), Line("assistant", turn.answered)) if line.text
    ]
    runs = groupby([*said, Line("user", newest)], key=lambda line: line.role)
    return [Line(role, "\n\n".join(line.text for line in run)) for role, run in runs]


def last_words(earlier: Sequence[Message]) -> str:
    """What the bot or an operator said most recently, which a bare answer refers to."""
    before_the_users = dropwhile(lambda message: message.role == "user", reversed(earlier))
    theirs = list(takewhile(lambda message: message.role != "user", before_the_users))
    return "\n".join(message.text for message in reversed(theirs))[-2000:]
