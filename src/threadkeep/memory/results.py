"""What tools returned, as a model is shown it: within so many tokens, and cut only at whole items."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic_core import from_json, to_json

from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import ToolRun
from threadkeep.models.tokens import clip, count
from threadkeep.search.cutting import spans

_LEAST_TOKENS = 40
_TEXT_ITEM = (80, 400)


def cut(run: ToolRun, tokens: int, say: Wordings, start: int = 1) -> str:
    """The result from item `start` on. If that is not all of it, it says what was left out, and how to read on."""
    if start == 1 and run.whole_in:
        return say("prompt_read_on", id=run.id, next=1)
    if start == 1 and _size(run.content, tokens) <= tokens:
        return run.content
    opening, items, closing, separator = _items(run.content)
    total, start = len(items), min(max(start, 1), len(items))

    def mark(last: int) -> str:
        left = total - (last - start + 1)
        more = " " + say("prompt_read_on", id=run.id, next=last + 1) if last < total and run.id else ""
        return say("prompt_cut", first=start, last=last, total=total, left=left) + more

    room = tokens - count(mark(total - 1) + opening + closing) - 2 * len(str(total))
    last = start - 1
    for item in items[start - 1 :]:
        size = _size(item, room) + 1
        if size > room:
            break
        room -= size
        last += 1
    if last >= start:
        return f"{opening}{separator.join(items[start - 1 : last])}{closing}\n{mark(last)}"
    # Not even one item fits. A larger share may hold it later, unless this was already the largest.
    if room < _LEAST_TOKENS:
        return f"{say('prompt_left_out', total=total)} {say('prompt_read_on', id=run.id, next=start)}"
    return f"{opening}{clip(items[start - 1], room)}{closing}\n{mark(start)}"


def _size(text: str, most: int) -> int:
    """Its tokens, or just more than `most` if it is plainly longer."""
    return most + 1 if len(text) > 4 * max(most, 0) else count(text)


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
