"""Finding payment card numbers among all the other numbers that people write.

One number in ten passes a card's check digit by chance. So a number must also have an issuer's prefix and length and
be grouped as cards are, and one that may well be something else is masked only where the text speaks of a card.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

Patterns = Sequence[str | re.Pattern[str]]

_GAP = r"(?:[\s\u200b\u2060]{1,4}|\s{0,2}[-‐-―−－.．,，/_·]\s{0,2})"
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
_CARD_WORDS = "cc cvv cvc exp debit credit carta carte cartã karta karte kartã tarjeta kaart"
# Each branch opens with a plain letter, which lets a search skip digits many times faster than \b would.
_SPEAKS_OF_A_CARD = re.compile(
    r"card|visa|amex|карт|カード|卡|" + "|".join(rf"{word}(?<!\w{word})" for word in _CARD_WORDS.split())
)
_EXPIRY = re.compile(r"\b[01]\d ?/ ?[23]\d\b")
_OPENS_A_LIST = re.compile(r"\b(?:orders|numbers|ids|codes)\b\D{0,20}\Z", re.IGNORECASE)
_INSIDE_A_CODE = re.compile(r"(?:[A-Z][-_]?|\+|\d[a-z]+|\d,)\Z")
_AFTER_A_DECIMAL_POINT = re.compile(r"(?<=\.)(?<![^\d\s]\.)")
_CODE_SAMPLE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_OTHER_NUMBERS = (
    re.compile(r"9[1-5]\d\d(?: \d{4}){4}"),  # A postal tracking number
    re.compile(r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){3,7}(?: \d{1,3}\b)?"),  # An IBAN
    re.compile(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"),  # A UUID
)
_LONG_LIST = 7
_TABLE = 200
"""After this many characters of nothing but numbers and no card, only unbroken numbers are looked at."""
_MANY_CARDS = 50
"""A text with so many is a list of cards, and the words around each further one need no reading."""


class _Reading(NamedTuple):
    """A card's number, and the groups that hold it. The last may go on with a security code or an expiry date."""

    number: str
    groups: Sequence[re.Match[str]]
    usual: bool


def masked(text: str, patterns: Patterns) -> str:
    pieces, done = [], 0
    for start, end, number in _cards(text, _Surroundings(text, patterns)):
        pieces += [text[done:start], f"[card ending {number[-4:]}]"]
        done = end
    return "".join(pieces) + text[done:]


def _cards(text: str, surroundings: "_Surroundings") -> Iterator[tuple[int, int, str]]:
    """Each card's start, end and number."""
    done = 0
    for run in _RUN.finditer(text):
        first, end = run.span()
        if surroundings.is_a_list_of_cards and (number := _whole_card(run[0])) and surroundings.lists(first, end):
            done = end
            yield first, end, number
            continue
        # Digits in ones, pairs or threes are a list or a phone number, unless they are all that there is.
        starts = [first] * (end - first <= 50) + [opening.start() for opening in _OPENING.finditer(text, first, end)]
        for start in dict.fromkeys(starts):
            if start < done or text[start] in "0179":  # No issuer's prefix opens with these.
                continue
            if start - max(first, done) > _TABLE and not text[start : start + 13].isdigit():
                continue
            for reading in _readings(_GROUP.finditer(text, start, end), opens_run=start == first):
                if surroundings.allow(reading):
                    done = reading.groups[-1].end()
                    yield start, done, reading.number
                    break


def _whole_card(run: str) -> str | None:
    """The usual case, which is several times quicker to check than all the readings of a run."""
    digits = run.replace(" ", "").replace("-", "")
    return (
        digits
        if len(digits) <= 16 and digits.isascii() and _ISSUED.fullmatch(digits) and _passes_luhn(digits)
        else None
    )


def _readings(following: Iterator[re.Match[str]], *, opens_run: bool) -> Iterator[_Reading]:
    """The ways to read the first groups as a card. The shortest comes first, which leaves a security code out."""
    digits, in_fours = "", True
    groups: list[re.Match[str]] = []
    for group in following:
        groups.append(group)
        before, digits = len(digits), digits + group[0]
        as_printed = in_fours or (before == 10 and [len(each[0]) for each in groups[:-1]] == [4, 6])
        if len(digits) > 26 or before >= 19 or not (as_printed or opens_run):
            return
        in_fours = in_fours and len(digits) % 4 == 0
        if len(digits) < 13:
            continue
        digits = digits if digits.isascii() else str(int(digits)).zfill(len(digits))
        for length in _lengths(before, len(digits)):
            if _passes_luhn(number := digits[:length]):
                attached, code_length = len(digits) - length, 4 if length == 15 else 3
                if _ISSUED.fullmatch(number):
                    yield _Reading(number, tuple(groups), as_printed and attached in (0, code_length))
                elif not attached and _RARELY_ISSUED.fullmatch(number):
                    yield _Reading(number, tuple(groups), usual=False)


@cache
def _lengths(before: int, digits: int) -> list[int]:
    """The lengths of a card that ends in the last group, and leaves of it nothing or enough for a security code."""
    lengths = dict.fromkeys((16, 15, 14, 19, digits))
    return [length for length in lengths if before < length and (digits == length or digits - length >= 3)]


def _passes_luhn(digits: str) -> bool:
    raw = digits.encode()
    return (sum(raw[::-2]) + sum(raw[-2::-2].translate(_DOUBLED)) - ord("0") * len(raw)) % 10 == 0


def _speaks_of_a_card(text: str) -> bool:
    return bool(_SPEAKS_OF_A_CARD.search(text.lower()) or ("/" in text and _EXPIRY.search(text)))


def _is_barcode(digits: str) -> bool:
    return len(digits) == 14 and (sum(map(int, digits[::-2])) + 3 * sum(map(int, digits[-2::-2]))) % 10 == 0


class _Surroundings:
    """What the text around a reading says about it."""

    def __init__(self, text: str, patterns: Patterns) -> None:
        self._text = text
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._cards = 0

    def allow(self, reading: _Reading) -> bool:
        start, end = reading.groups[0].start(), reading.groups[-1].end()
        if self.is_a_list_of_cards and self.lists(start, end):
            return True
        if self._is_a_decimal_or_code(start, end) or not self._reads_as_a_card(reading, start, end):
            return False
        self._cards += 1
        return True

    @property
    def is_a_list_of_cards(self) -> bool:
        return self._cards >= _MANY_CARDS

    def lists(self, start: int, end: int) -> bool:
        """Whether, in a list of cards, this number is one more."""
        ours = any(each.search(self._text, start, end) for each in self._patterns)
        return not (ours or self._is_a_decimal_or_code(start, end))

    def _is_a_decimal_or_code(self, start: int, end: int) -> bool:
        return bool(_AFTER_A_DECIMAL_POINT.match(self._text, start)) or self._in_code_sample(start, end)

    def _reads_as_a_card(self, reading: _Reading, start: int, end: int) -> bool:
        before, after = self._text[max(0, start - _NEAR) : start], self._text[end : end + _NEAR]
        plainly = reading.usual and not self._may_be_another_number(reading, before, after)
        if not (plainly or _speaks_of_a_card(f"{before}\n{after}")):
            return False
        near = before + self._text[start:end] + after
        return not any(
            found.start() <= len(before) and found.end() >= len(near) - len(after)
            for pattern in (*self._patterns, *_OTHER_NUMBERS)
            for found in pattern.finditer(near)
        )

    def _may_be_another_number(self, reading: _Reading, before: str, after: str) -> bool:
        if _INSIDE_A_CODE.search(before[-12:]) or re.match(r"\.\d|[a-z]+\d", after):
            return True
        if len(reading.groups) == 1:
            return _is_barcode(reading.number)
        values = [group[0] for group in reading.groups]
        marks = {self._text[a.end() : b.start()].strip().strip("\u200b\u2060") for a, b in pairwise(reading.groups)}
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
