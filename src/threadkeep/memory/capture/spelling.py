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
_STARTS = re.compile(r"(?<![\w@$£€])(?<!\w[-+])(?<!\d[.,](?=\d{1,3}\b))")
_ENDS = re.compile(r"(?![\w@%]|-\d|[.,]\d{1,3}\b|[.+-][\w.+-]{0,64}@)")
_TOKEN = re.compile(rf"{_STARTS.pattern}[^\W_]{{1,40}}(?:-[^\W_]{{1,40}}){{0,5}}{_ENDS.pattern}")


class Mention(NamedTuple):
    start: int
    end: int
    value: str
    evident: bool
    """Its own form shows what it is, as with `ord 4471` and unlike `4471`."""
    exact: bool = False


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
                yield Mention(*match.span(), match[0], not match[0].isdigit(), exact=True)
        for match in self._loose.finditer(text):
            typed = match[0].strip(_SEPARATORS)
            if any(map(str.isdigit, typed)) and (value := self._respell(match)):
                start = match.start() + match[0].index(typed)
                letters = re.match(r"[a-z]{2,}|[a-z](?! )", typed.lower())
                evident = bool(letters and (letters[0] in self._literals or (" " not in typed and len(typed) > 5)))
                if evident or not re.match(r"[a-z]+ ", typed) or typed == text.strip():
                    yield Mention(start, start + len(typed), value, evident)
        for token in _TOKEN.finditer(text) if self._prefix else ():
            whole = any(map(str.isdigit, token[0])) and self._loose.fullmatch(self._prefix + token[0])
            if whole and (value := self._respell(whole)):
                yield Mention(*token.span(), value, evident=False)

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
