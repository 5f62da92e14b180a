"""Reads an identifier however it is spaced or cased, and spells it as its declared pattern does."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:P<\w+>|<?[=!]|[a-zA-Z-]*[:)])|\{\d*,?\d*\}|.", re.DOTALL)
_ANCHORS = ("^", "$", r"\A", r"\Z", r"\b")
_SEPARATORS = "-_#:./ "
_GAP = r"[-_#:./ \u00a0\u2010-\u2015]{0,3}"
_JOINED = r"[^\W\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]"
"""A character that makes a token longer: any letter or digit, but for scripts that put no space around a word."""
_STARTS = re.compile(rf"(?<!{_JOINED})(?<![@$£€])(?<!\w[-+])(?<!\d[.,](?=\d{{1,3}}\b))")
_ENDS = re.compile(rf"(?!{_JOINED}|[@%]|-\d|[.,]\d{{1,3}}\b|[.+-][\w.+-]{{0,64}}@)")
_TOKEN = re.compile(rf"{_STARTS.pattern}[0-9A-Za-z]{{1,40}}(?:-[0-9A-Za-z]{{1,40}}){{0,5}}{_ENDS.pattern}")


class Mention(NamedTuple):
    start: int
    end: int
    value: str
    evident: bool
    """Its own form shows what it is, as with `ord 4471` and unlike `4471`."""
    exact: bool = False
    """It fits the pattern as typed, whatever the case."""


class Spelling:
    """Every value that this yields matches the declared pattern."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern
        pieces = [piece for piece in _PIECE.findall(pattern.pattern) if piece not in _ANCHORS]
        self._literals = set(re.findall(r"[a-z]+", "".join(_literal(piece) or " " for piece in pieces).lower()))
        leading = takewhile(_literal, (piece for piece in pieces if piece[0] not in "()?"))
        self._prefix = "" if "|" in pieces[: _first_field(pieces)] else "".join(map(_literal, leading))
        self._separators: dict[str, str] = {}
        try:
            self._exact = _whole_token("".join(_unflagged(pieces)), pattern.flags)
            self._loose = _whole_token("".join(self._loosen(_unflagged(pieces))), pattern.flags | re.IGNORECASE)
        except re.error:  # A look-behind or a comment does not survive loosening.
            self._exact = self._loose = pattern

    def mentions(self, text: str) -> list[Mention]:
        """In order, without overlaps."""
        found: list[Mention] = []
        for mention in sorted(self._readings(text), key=lambda m: (m.start, -m.end)):
            if not found or mention.start >= found[-1].end:
                found.append(mention)
        return found

    def _readings(self, text: str) -> Iterator[Mention]:
        for match in self._exact.finditer(text):
            if match[0] and _STARTS.match(text, match.start()) and _ENDS.match(text, match.end()):
                yield Mention(*match.span(), match[0], self._is_evident(match[0]), exact=True)
        for match in self._loose.finditer(text):
            typed = match[0].strip(_SEPARATORS)
            evident = self._is_evident(typed)
            # Without this, "in 2024" would be read as IN-2024, and every word as some code.
            wordy = typed.isalpha() or (re.match("[a-z]+ ", typed) and typed != text.strip())
            if typed and (evident or not wordy) and (value := self._respell(match)):
                start = match.start() + match[0].index(typed)
                yield Mention(start, start + len(typed), value, evident, exact=typed.upper() == value)
        for token in _TOKEN.finditer(text) if self._prefix else ():
            whole = any(map(str.isdigit, token[0])) and self._loose.fullmatch(self._prefix + token[0])
            if whole and (value := self._respell(whole)):
                yield Mention(*token.span(), value, evident=False)

    def _is_evident(self, typed: str) -> bool:
        letters = re.match(r"#?([a-z]{2,}|[a-z](?! ))", typed.lower())
        if letters:
            return letters[1] in self._literals
        return not self._prefix.isdigit() and bool(self._prefix) and typed.upper().startswith(self._prefix.upper())

    def _loosen(self, pieces: list[str]) -> Iterator[str]:
        for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
            literal = _literal(piece)
            if literal and literal in _SEPARATORS:
                yield self._separator(literal, _GAP)
            else:
                yield piece
                if literal.isalpha() and following.startswith((r"\d", "[")):
                    yield self._separator("", "[ -]?")

    def _separator(self, declared: str, typed: str) -> str:
        group = f"separator{len(self._separators)}"
        self._separators[group] = declared
        return f"(?P<{group}>{typed})"

    def _respell(self, match: re.Match[str]) -> str | None:
        spelt, position = "", match.start()
        for group, declared in self._separators.items():
            if group in match.re.groupindex and match.start(group) >= position:
                spelt += match.string[position : match.start(group)] + declared
                position = match.end(group)
        spelt += match.string[position : match.end()]
        return next(filter(self._pattern.fullmatch, (spelt.upper(), spelt, spelt.lower(), spelt.title())), None)


@lru_cache(256)
def spelling_of(pattern: re.Pattern[str]) -> Spelling:
    return Spelling(pattern)


def _literal(piece: str) -> str:
    """The one character that this piece of a pattern stands for, if it does."""
    if len(piece) == 1:
        return "" if piece in "()|.*+?" else piece
    return piece[1] if piece[0] == "\\" and not piece[1].isalnum() else ""


def _first_field(pieces: list[str]) -> int:
    return next((index for index, piece in enumerate(pieces) if piece.startswith((r"\d", r"\w", "["))), len(pieces))


def _unflagged(pieces: list[str]) -> list[str]:
    return [piece for piece in pieces if not re.fullmatch(r"\(\?[a-zA-Z]+\)", piece)]


def _whole_token(source: str, flags: int) -> re.Pattern[str]:
    return re.compile(rf"(?:{_STARTS.pattern}|(?=#))(?:{source}){_ENDS.pattern}", flags)
