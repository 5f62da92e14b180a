"""From the order in which a line's letters stand on the page to the order in which they are read.

A PDF holds Arabic and Hebrew as they are drawn. This undoes Unicode's bidirectional algorithm (UAX #9), which libraries
run only forwards, and only on single characters.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

# A letter for each bidirectional class, so that patterns can find runs: Latin and the like, Hebrew, Arabic, a digit,
# what joins digits (1.5), what joins them except after Arabic (3-5), and a sign beside a number (5%).
_CLASSES = {"L": "L", "R": "R", "AL": "A", "EN": "9", "AN": "9", "CS": ".", "ES": "-", "ET": "%"}
_WORD = r"%?9*+L[L9]*+%?"
_LATIN_RUN = rf"{_WORD}(?:[^LRA9()]*+(?:[L9]++%?|\([^RA()]*+\)))*+"
_NUMBER = r"%?9++(?:[.-]9++)*+%?"
_PHONE = re.compile(r"(?<![\d.,])\+?\d++(?:[ -]\d++)++\+?")
_PHONE_DIGITS = 9
_LEFT_TO_RIGHT = re.compile(f"(?P<words>{_LATIN_RUN})|{_NUMBER}")
_RIGHT_TO_LEFT = re.compile(r"[RA](?:[^L]*[RA])?")
_MIRRORED = str.maketrans("()[]{}«»", ")(][}{»«")
_BACKWARDS = re.compile(r"(?<![.,!?\d])[)\]}»](?=\w)|(?<=\S)[(\[{«](?!\w)")


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(character) in ("R", "AL") for character in text)


def runs_right_to_left(text: str, around: bool | None = None) -> bool:
    """Whether most of its letters do. Text goes against the direction `around` it only if two thirds of them do."""
    if not has_right_to_left(text):
        return bool(around) and not any(map(str.isalpha, text))
    kinds = Counter(map(unicodedata.bidirectional, text))
    weight = {None: 1, True: 2, False: 0.5}[around]
    return weight * (kinds["R"] + kinds["AL"]) >= kinds["L"]


def reading_order(shapes: Sequence[str], right_to_left: bool) -> list[int]:
    """The indexes of a line's shapes, which are given from left to right, in the order in which they are read."""
    kinds = "".join(map(_kind, shapes))
    if right_to_left:
        return _from_the_right(shapes, kinds)
    order = list(range(len(shapes)))
    for run in _RIGHT_TO_LEFT.finditer(kinds):
        start, end = run.span()
        order[start:end] = [start + at for at in _from_the_right(shapes[start:end], run[0])]
    return order


def with_brackets_facing_in(text: str) -> str:
    """Some programs name a mirrored bracket by its shape, and others by its meaning, so its place has to decide."""
    return _BACKWARDS.sub(lambda bracket: bracket[0].translate(_MIRRORED), text)


def _kind(shape: str) -> str:
    first = shape[:1] or " "
    if first in "()":
        return first
    return _CLASSES.get(unicodedata.bidirectional(first), " ")


def _from_the_right(shapes: Sequence[str], kinds: str) -> list[int]:
    """Everything is read from the right, except within a number or a run of Latin words."""
    order = list(range(len(shapes)))
    text = "".join(shape[:1] or " " for shape in shapes)
    kinds = _with_phone_numbers(kinds, text)
    for run in _LEFT_TO_RIGHT.finditer(kinds):
        spans = [run.span()]
        read_before = re.compile("[LRA]").search(kinds, run.end())
        if not run["words"] and read_before and read_before[0] == "A":
            spans = [part.span() for part in re.compile(r"9(?:\.?9)*").finditer(kinds, *run.span())]
        for start, end in spans:
            order[start:end] = reversed(order[start:end])
    return order[::-1]


def _with_phone_numbers(kinds: str, text: str) -> str:
    """Authors set a phone number's groups in either direction. It begins at the end that has its plus or its zero."""
    for phone in _PHONE.finditer(text):
        groups = re.findall(r"\d+", phone[0])
        if len("".join(groups)) < _PHONE_DIGITS:
            continue
        from_the_left = 2 * phone[0].startswith("+") + (int(groups[0][0]) == 0)
        from_the_right = 2 * phone[0].endswith("+") + (int(groups[-1][0]) == 0)
        if from_the_left != from_the_right:
            joiner = "9" if from_the_left > from_the_right else " "
            marked = "".join("9" if character.isdecimal() else joiner for character in phone[0])
            kinds = kinds[: phone.start()] + marked + kinds[phone.end() :]
    return kinds
