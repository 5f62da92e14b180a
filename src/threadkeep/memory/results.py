"""What tools returned, as a model is shown it: within so many tokens, and cut only at whole items."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pydantic_core import from_json, to_json

from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Message, ToolRun
from threadkeep.models.protocol import Line, ToolCall
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count, count_line
from threadkeep.search.cutting import spans

MESSAGES_SHOWN = 30
"""A result stands beside the new message for this many messages."""
_LEAST_TOKENS = 40
_TEXT_ITEM = (80, 400)


@dataclass(frozen=True)
class CallResult:
    """What a model is told of one of its calls: a run's result from item `start` on, and then `text`."""

    call: ToolCall
    text: str = ""
    run: ToolRun | None = None
    start: int = 1


@dataclass(frozen=True)
class Round:
    """What a model said earlier in this turn, with the answers to its calls or the `fault` that the guard found."""

    said: str
    answers: Sequence[CallResult] = ()
    fault: str = ""
    reasoning: str = ""


def recent(runs: Sequence[ToolRun], message: Message) -> list[ToolRun]:
    """The results that are still shown, oldest first. A lookup that was made again is shown once."""
    fresh = (run for run in runs if run.content and message.id - (run.message_id or 0) <= MESSAGES_SHOWN)
    latest: dict[object, ToolRun] = {}
    for at, run in enumerate(fresh):
        latest.pop(key := at if run.changes else f"{run.tool}{run.arguments}", None)
        latest[key] = run
    return list(latest.values())


def as_notes(runs: Sequence[ToolRun], message: Message, tokens: int, say: Wordings) -> str:
    """Each result with its arguments and its age. The oldest are the first to be cut, and then to be left out."""
    tokens -= count(say("prompt_results", results=""))
    headings: list[str] = []
    for run in reversed(runs):
        arguments = clip(json.dumps(run.arguments, ensure_ascii=False, separators=(",", ":")), _LEAST_TOKENS)
        turns = (message.id - (run.message_id or 0)) // 2
        minutes = max(0, int((message.at - run.at).total_seconds() // 60)) if run.at else "some"
        age = say("prompt_age", turns=turns, minutes=minutes) if run.message_id != message.id else say("prompt_now")
        heading = say("prompt_result", tool=run.tool, arguments=arguments, age=age, outcome=run.outcome)
        if tokens - count(heading) - 2 < _LEAST_TOKENS * (len(headings) + 1):
            break
        tokens -= count(heading) + 2
        headings.insert(0, heading)
    shown = runs[len(runs) - len(headings) :]
    shares = _shares([_size(run.content, tokens) for run in shown], tokens)
    lines = [f"{head} {cut(run, share, say)}" for head, run, share in zip(headings, shown, shares, strict=True)]
    return say("prompt_results", results="\n".join(lines)) if lines else ""


def as_lines(rounds: Sequence[Round], tokens: int, say: Wordings) -> list[Line]:
    """The rounds of this turn. If even their calls do not fit, the oldest are left out."""

    def frame(round: Round) -> int:
        asked = Line("assistant", round.said, tuple(answer.call for answer in round.answers))
        return count_line(asked) + count(round.fault) + LINE_OVERHEAD * max(1, len(round.answers))

    while len(rounds) > 1 and sum(frame(each) + _LEAST_TOKENS * len(each.answers) for each in rounds) > tokens:
        rounds = rounds[1:]
    tokens -= sum(map(frame, rounds))
    answers = [answer for round in rounds for answer in round.answers]
    sizes = [count(answer.text) + (_size(answer.run.content, tokens) + 1 if answer.run else 0) for answer in answers]
    shares = iter(_shares(sizes, tokens))
    lines = []
    for round in rounds:
        calls = tuple(answer.call for answer in round.answers)
        lines.append(Line("assistant", round.said, calls, reasoning=round.reasoning))
        lines += [Line("tool", _told(answer, next(shares), say), answers=answer.call) for answer in round.answers]
        lines += [Line("user", round.fault)] if round.fault else []
    return lines


def cut(run: ToolRun, tokens: int, say: Wordings, start: int = 1) -> str:
    """The result from item `start` on. If that is not all of it, it says what was left out, and how to read on."""
    if start == 1 and _size(run.content, tokens) <= tokens:
        return run.content
    opening, items, closing, separator = _items(run.content)
    total, start = len(items), min(max(start, 1), len(items))

    def mark(last: int) -> str:
        left = total - (last - start + 1)
        more = " " + say("prompt_read_on", id=run.id, next=last + 1) if last < total and run.id else ""
        return say("prompt_cut", first=start, last=last, total=total, left=left) + more

    room, last = tokens - count(mark(total - 1) + opening + closing) - 2 * len(str(total)), start - 1
    while last < total and (size := _size(items[last], room) + 1) <= room:
        room, last = room - size, last + 1
    if last >= start:
        return f"{opening}{separator.join(items[start - 1 : last])}{closing}\n{mark(last)}"
    # Not even one item fits. A larger share may hold it later, unless this was already the largest.
    if room < _LEAST_TOKENS:
        return f"{say('prompt_left_out', total=total)} {say('prompt_read_on', id=run.id, next=start)}"
    return f"{opening}{clip(items[start - 1], room)}{closing}\n{mark(start)}"


def _told(answer: CallResult, tokens: int, say: Wordings) -> str:
    if not answer.run:
        return clip(answer.text, max(tokens, 2))
    return f"{cut(answer.run, tokens - count(answer.text) - 1, say, answer.start)}\n{answer.text}".strip()


def _size(text: str, most: int) -> int:
    """Its tokens, or just more than `most` if it is plainly longer."""
    return most + 1 if len(text) > 4 * max(most, 0) else count(text)


def _shares(sizes: Sequence[int], tokens: int) -> list[int]:
    """Each is sure of half an even share. The rest goes to the newest first."""
    shares = [min(size, max(tokens, 0) // (2 * len(sizes))) for size in sizes]
    for at in reversed(range(len(sizes))):
        shares[at] = min(sizes[at], shares[at] + max(0, tokens - sum(shares)))
    return shares


class _Items(NamedTuple):
    opening: str
    items: Sequence[str]
    closing: str
    separator: str


@lru_cache(16)
def _items(content: str) -> _Items:
    """Text is cut at lines and sentences. Data is cut in the list or the table that holds most of it."""
    try:
        data = from_json(content)
    except ValueError:
        data = None
    if not (isinstance(data, list | dict) and data):
        return _Items("", [content[start:end] for start, end in spans(content, *_TEXT_ITEM)], "", "")
    opening, closing = "", ""
    while True:
        (left, right), values = ("[]", data) if isinstance(data, list) else ("{}", list(data.values()))
        keys = [""] * len(data) if isinstance(data, list) else [f"{_dump(key)}:" for key in data]
        items = [key + _dump(value) for key, value in zip(keys, values, strict=True)]
        at = max(range(len(items)), key=lambda each: len(items[each]))
        rest = items[:at] + items[at + 1 :]
        is_wrapper = len(items) == 1 or (isinstance(data, dict) and sum(map(len, rest)) < min(len(items[at]), 400))
        if not (is_wrapper and isinstance(values[at], list | dict) and values[at]):
            return _Items(opening + left, items, right + closing, ",")
        opening, closing, data = opening + left + ",".join([*rest, keys[at]]), right + closing, values[at]


def _dump(value: object) -> str:
    return to_json(value).decode()
