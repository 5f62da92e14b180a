"""Counting tokens without the model's tokenizer, on the high side."""

import json
import math
import re
from bisect import bisect_right
from functools import lru_cache

from threadkeep.core.conversation import Attachment
from threadkeep.models.protocol import Line, Request, ToolSchema

LINE_OVERHEAD = 5
_GAP = " … "
_LEAST_FOR_A_PHOTO = 400
"""Some models charge by the tile, however small the picture."""

# Byte-level tokenizers spend about a token on each of these: a stretch of a word, a digit, a mark, a line break.
# They know English words whole, and take other languages, keys and codes a couple of letters at a time.
_PIECE = r"[A-Z]?[a-z]{1,%d}|'[a-z]{1,2}|[!-~\n\t]| (?![A-Za-z])"
_ENGLISH_PIECE, _OTHER_PIECE = re.compile(_PIECE % 8), re.compile(_PIECE % 2)
_ENGLISH = re.compile(r"\b(?:the|and|to|of|is|it|you|your|my|I|that|for|with|this|what|have|are|be|on|we|not)\b")
_CHARACTERS_PER_ENGLISH_WORD = 120


def count(text: str) -> int:
    """At least a token per four characters; for other scripts, up to one per byte, which no tokenizer exceeds."""
    return (_cached_count if len(text) < 4000 else _cached_long_count if len(text) < 100_000 else _count)(text)


def is_english(text: str) -> bool:
    return len(_ENGLISH.findall(text)) * _CHARACTERS_PER_ENGLISH_WORD >= len(text)


def _count(text: str) -> int:
    pieces = len((_ENGLISH_PIECE if is_english(text) else _OTHER_PIECE).findall(text))
    if not text.isascii():
        wide = len(text) - len(text.encode("ascii", "ignore"))
        two_bytes = len(re.findall("[\x80-\u07ff]", text))
        pieces += len(text.encode(errors="replace")) - (len(text) - wide) - two_bytes * 3 // 4
    return max(pieces, -(-len(text) // 4))


# A prompt only grows, so nearly all of it has been counted before.
_cached_count = lru_cache(16384)(_count)
_cached_long_count = lru_cache(256)(_count)


def count_line(line: Line) -> int:
    calls = sum(LINE_OVERHEAD + count(call.name + json.dumps(call.arguments)) for call in line.calls)
    return LINE_OVERHEAD + count(line.text) + calls + sum(map(count_photo, line.photos))


def count_photo(photo: Attachment) -> int:
    """Anthropic spends a token on each square of 28 pixels, which is more than OpenAI does."""
    return max(_LEAST_FOR_A_PHOTO, LINE_OVERHEAD + math.ceil(photo.width / 28) * math.ceil(photo.height / 28))


def count_tool(tool: ToolSchema) -> int:
    return LINE_OVERHEAD + count(f"{tool.name} {tool.description} {json.dumps(tool.parameters, separators=(',', ':'))}")


def count_request(request: Request) -> int:
    return sum(map(count_line, request.lines)) + sum(map(count_tool, request.tools))


def clip(text: str, tokens: int) -> str:
    """The text if it fits, else its beginning and its end, where people put the question."""
    if len(text) <= 4 * tokens and count(text) <= tokens:
        return text

    def ends(length: int) -> str:
        return text[: length - length // 3] + _GAP + text[len(text) - length // 3 :]

    length = bisect_right(range(min(len(text), 4 * tokens)), tokens, key=lambda length: _count(ends(length))) - 1
    return ends(length) if length > 0 and _count(ends(length)) <= tokens else text[: _fitting(text, tokens)]


def split(text: str, tokens: int) -> list[str]:
    """Consecutive pieces that each fit and together are the whole text, cut at a space where there is one."""
    pieces, start = [], 0
    while start < len(text):
        ahead = text[start : start + 4 * tokens + 1]
        length = max(1, _fitting(ahead, tokens))
        if length < len(ahead) and (space := ahead.rfind(" ", length // 2, length)) > 0:
            length = space
        pieces.append(ahead[:length])
        start += length
    return pieces


def _fitting(text: str, tokens: int) -> int:
    """The length of the longest beginning that fits."""
    if len(text) <= 4 * tokens and count(text) <= tokens:
        return len(text)
    return max(0, bisect_right(range(min(len(text), 4 * tokens) + 1), tokens, key=lambda n: _count(text[:n])) - 1)
