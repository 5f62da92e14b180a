"""The recent turns, as a model should read them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import NamedTuple

from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Message
from threadkeep.memory.log import Log
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count


class Exchange(NamedTuple):
    """One whole turn: what the user said, then what was answered (nothing, if the turn failed)."""

    start: int
    asked: str
    answered: str
    tokens: int
    reply: int = 0
    """The id of the bot's reply, under which the turn's log is stored."""
    log: Log = Log()


def anchor(message: Message) -> int:
    """Where a message belongs: a reply stands with the message that it answers, however late it came."""
    return message.reply_to or message.id


def in_reading_order(messages: Iterable[Message]) -> list[Message]:
    return sorted(messages, key=lambda message: (anchor(message), message.id))


def before(earlier: Sequence[Message], message: Message) -> Sequence[Message]:
    """A message that is answered late, as after a hand-back, keeps its place, unless a model has spoken since."""
    later = [each for each in earlier if anchor(each) > message.id]
    spoken = any(each.wording == "model" for each in later)
    return earlier if spoken or not later else earlier[: -len(later)]


def pause_before(message: Message, messages: Iterable[Message]) -> float:
    """The seconds since the last of the messages that came before it."""
    last = max((each.at for each in messages if each.id < message.id), default=message.at)
    return (message.at - last).total_seconds()


def exchanges(
    messages: Iterable[Message], say: Wordings, *, start: int, leave_out: Collection[int], most: int
) -> list[Exchange]:
    """Whole turns from message `start` on. One that alone has more than `most` tokens is shortened."""
    said = (message for message in messages if message.text.strip() or message.attachments)
    wanted = in_reading_order(message for message in said if anchor(message) >= start and message.id not in leave_out)
    joined = {id for message in wanted if message.role != "user" for id in message.burst[1:]}
    groups: list[tuple[list[Message], list[Message]]] = []
    for message in wanted:
        if message.is_news:
            groups.append(([as_read(message, say)], []))
        elif message.role == "user" and not (message.id in joined and groups and not groups[-1][1]):
            groups.append(([message], []))
        elif groups:
            groups[-1][message.role != "user"].append(message)
        elif message.id == 1:
            groups.append(([replace(message, text=say("prompt_we_began"))], [message]))
    return [_exchange(asked, answers, say, most - 2 * LINE_OVERHEAD) for asked, answers in groups]


def as_read(message: Message, say: Wordings) -> Message:
    """News of a change starts a turn, so a model reads it where the user's message would stand."""
    return replace(message, text=say("prompt_news", text=message.text)) if message.is_news else message


def as_one(burst: Sequence[Message]) -> Message:
    """Several messages that are answered together, under the id of the last."""
    if len(burst) == 1:
        return burst[0]
    in_order = sorted(burst, key=lambda each: each.position or 0)
    return replace(
        burst[-1],
        text="\n".join(each.text for each in in_order if each.text),
        attachments=tuple(attachment for each in in_order for attachment in each.attachments),
        answers=next((each.answers for each in burst if each.answers), None),
        burst=tuple(each.id for each in burst),
    )


def _exchange(messages: Sequence[Message], answers: Sequence[Message], say: Wordings, room: int) -> Exchange:
    asked = as_one(messages).text_with_attachments
    answered = "\n\n".join(
        say("prompt_operator", name=it.author, text=it.text_with_attachments) if it.role == "operator" else it.text
        for it in answers
    )
    if (tokens := count(asked) + count(answered)) > room:
        answered = clip(answered, max(room // 3, room - count(asked)))
        asked = clip(asked, room - count(answered))
        tokens = count(asked) + count(answered)
    reply = next((answer.id for answer in answers if answer.reply_to), 0)
    return Exchange(messages[0].id, asked, answered, tokens + 2 * LINE_OVERHEAD, reply)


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


def last_words(earlier: Sequence[Message]) -> str:
    """What the bot or an operator said most recently, which a bare answer refers to."""
    before_the_users = dropwhile(lambda message: message.role == "user", reversed(earlier))
    theirs = list(takewhile(lambda message: message.role != "user", before_the_users))
    return "\n".join(message.text for message in reversed(theirs))[-2000:]
