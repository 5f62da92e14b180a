"""Finding payment card numbers among all the other numbers that people write.

One number in ten passes a card's check digit by chance. So a number must also have an issuer's prefix and length and
be grouped as cards are, and one that may well be something else is masked only where the text speaks of a card.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

Patterns = Sequence[str | re.Pattern[str]]

_GAP = r"(?:[\s\u200b\u2060]{1,4}|\s?[-‐-―−－.．,，/_·]\s{0,2})"
_RUN = re.compile(rf"(?<!\d)\d(?:{_GAP}?\d){{12,}}+")
_GROUP = re.compile(r"\d+")
_OPENING = re.compile(r"\d{4,}")
_ISSUED = re.compile(
    r"""4\d{15}(?:\d{3})?                                                   # Visa
    | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}      # Mastercard
    | 3[47]\d{13}                                                           # American Express
    | 3(?:0[0-59]|[689]\d)\d{11}(?:\d\d)?                                   # Diners Club
    | (?:35(?:2[89]|[3-8]\d)|220[0-4]|(?:6[02-57]|8[12]|5[06-8])\d\d)\d{12}(?:\d{3})?  # JCB, Mir, Discover and others
    """,
    re.VERBOSE,
)
_RARELY_ISSUED = re.compile(r"4\d{12}|(?:50|5[6-8]|6\d)\d{11,17}")  # Old Visa cards, and Maestro.
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_NEAR = 60
_SPEAKS_OF_A_CARD = re.compile(
    r"card|visa|amex|\b(?:cc|cv[vc]|exp|debit|credit|[ck]art[aeã]|tarjeta|kaart)|карт|カード|卡|\b[01]\d ?/ ?[23]\d\b",
    re.IGNORECASE,
)
_OPENS_A_LIST = re.compile(r"\b(?:orders|numbers|ids|codes)\b\D{0,20}\Z", re.IGNORECASE)
_INSIDE_A_CODE = re.compile(r"(?:[A-Z][-_]?|\+|\d[a-z]+|\d,)\Z")
_CODE_SAMPLE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_OTHER_NUMBERS = (
    r"9[1-5]\d\d(?: \d{4}){4}",  # A postal tracking number
    r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){3,7}(?: \d{1,3}\b)?",  # An IBAN
    r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}",  # A UUID
)
_LONG_LIST = 7
_TABLE = 200
"""After this many characters of nothing but numbers and no card, only unbroken numbers are looked at."""


class _Reading(NamedTuple):
    """A card's number, and the groups that hold it. The last may go on with a security code or an expiry date."""

    number: str
    groups: Sequence[re.Match[str]]
    usual: bool


def masked(text: str, patterns: Patterns) -> str:
    surroundings, pieces, done = _Surroundings(text, patterns), [], 0
    for run in _RUN.finditer(text):
        first, end = run.span()
        # Digits in ones, pairs or threes are a list or a phone number, unless they are all that there is.
        starts = [first] * (end - first <= 50) + [opening.start() for opening in _OPENING.finditer(text, first, end)]
        for start in dict.fromkeys(starts):
            in_a_table = start - max(first, done) > _TABLE and not text[start : start + 13].isdigit()
            if start < done or in_a_table or (text[start].isascii() and text[start] not in "234568"):
                continue
            for reading in _readings(_GROUP.finditer(text, start, end), opens_run=start == first):
                if surroundings.allow(reading):
                    pieces += [text[done:start], f"[card ending {reading.number[-4:]}]"]
                    done = reading.groups[-1].end()
                    break
    return "".join(pieces) + text[done:]


def _readings(following: Iterator[re.Match[str]], *, opens_run: bool) -> Iterator[_Reading]:
    """The ways to read the first groups as a card. The shortest comes first, which leaves a security code out."""
    digits = ""
    widths: list[int] = []
    groups: list[re.Match[str]] = []
    for group in following:
        groups.append(group)
        before, digits = len(digits), digits + group[0]
        as_printed = not any(width % 4 for width in widths) or widths == [4, 6]
        if len(digits) > 26 or before >= 19 or not (as_printed or opens_run):
            return
        widths.append(len(group[0]))
        if len(digits) < 13:
            continue
        digits = digits if digits.isascii() else str(int(digits)).zfill(len(digits))
        for length in dict.fromkeys((16, 15, 14, 19, len(digits))):
            number, attached, code_length = digits[:length], len(digits) - length, 4 if length == 15 else 3
            if before < length and (attached == 0 or attached >= 3) and _passes_luhn(number):
                if _ISSUED.fullmatch(number):
                    yield _Reading(number, tuple(groups), as_printed and attached in (0, code_length))
                elif not attached and _RARELY_ISSUED.fullmatch(number):
                    yield _Reading(number, tuple(groups), usual=False)


def _passes_luhn(digits: str) -> bool:
    raw = digits.encode()
    return (sum(raw[::-2]) + sum(raw[-2::-2].translate(_DOUBLED)) - ord("0") * len(raw)) % 10 == 0


def _is_barcode(digits: str) -> bool:
    return len(digits) == 14 and (sum(map(int, digits[::-2])) + 3 * sum(map(int, digits[-2::-2]))) % 10 == 0


class _Surroundings:
    """What the text around a reading says about it."""

    def __init__(self, text: str, patterns: Patterns) -> None:
        self._text, self._patterns = text, patterns

    def allow(self, reading: _Reading) -> bool:
        start, end = reading.groups[0].start(), reading.groups[-1].end()
        before, after = self._text[max(0, start - _NEAR) : start], self._text[end : end + _NEAR]
        if before[-1:] == "." and (before[-2:-1].isdigit() or not before[-2:-1].strip()):
            return False  # The digits after a decimal point.
        plainly = reading.usual and not self._may_be_another_number(reading, before, after)
        if not (plainly or _SPEAKS_OF_A_CARD.search(f"{before}\n{after}")) or self._in_code_sample(start, end):
            return False
        near = before + self._text[start:end] + after
        return not any(
            found.start() <= len(before) and found.end() >= len(near) - len(after)
            for pattern in (*self._patterns, *_OTHER_NUMBERS)
            for found in re.finditer(pattern, near)
        )

    def _may_be_another_number(self, reading: _Reading, before: str, after: str) -> bool:
        if _INSIDE_A_CODE.search(before[-12:]) or re.match(r"\.\d|[a-z]+\d", after):
            return True
        if len(reading.groups) == 1:
            return _is_barcode(reading.number)
        values = [group[0] for group in reading.groups]
        marks = {
            self._text[a.end() : b.start()].strip() for a, b in zip(reading.groups, reading.groups[1:], strict=False)
        }
        if len(marks - {"-"}) > 1:
            return True
        if len(set(map(len, values))) > 1 or marks == {"-"}:
            return False
        in_sequence = len(set(values)) == len(values) and int(max(values)) - int(min(values)) < 500
        all_ours = all(any(re.fullmatch(pattern, value) for pattern in self._patterns) for value in values)
        return (
            in_sequence
            or (all_ours and marks != {""})
            or bool(_OPENS_A_LIST.search(before))
            or self._in_a_long_list(reading)
        )

    def _in_a_long_list(self, reading: _Reading) -> bool:
        """Whether more groups of this width go on, with the same gap, than a card, its date and its code make."""
        first, second = reading.groups[:2]
        gap, width = self._text[first.end() : second.start()], len(first[0])
        streak = rf"(?<!\d)\d{{{width}}}(?:{re.escape(gap)}\d{{{width}}}(?!\d)){{{_LONG_LIST - 1}}}"
        reach = (_LONG_LIST - 1) * (width + len(gap))
        return bool(re.compile(streak).search(self._text, max(0, first.start() - reach), first.end() + reach + 1))

    @cached_property
    def _code_samples(self) -> list[tuple[int, int]]:
        """A number that stands alone between backticks is only set off, and is no code."""
        samples = _CODE_SAMPLE.finditer(self._text)
        return [sample.span() for sample in samples if not _RUN.fullmatch(sample[0].strip("` \r\n"))]

    def _in_code_sample(self, start: int, end: int) -> bool:
        at = bisect_right(self._code_samples, (start, start))
        return at > 0 and self._code_samples[at - 1][1] >= end
