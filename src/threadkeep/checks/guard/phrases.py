"""English phrase patterns, kept in `phrases.toml`, and whether a sentence really asserts one."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from threadkeep.search.patterns import expand

_PHRASES: dict[str, list[str]] = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))
_CONTRACTION = re.compile(r"n't\b|'(?:ve|ll|m|re|d)\b|(?:(?<=\bit)|(?<=\bthat)|(?<=\bhere))'s\b")
_SPELT_OUT = {"n't": " not", "'ve": " have", "'ll": " will", "'m": " am", "'re": " are", "'d": " would", "'s": " is"}
_CLAUSE_END = re.compile(r"[,;:!—]|\. | - |\b(?:but|however|so|because|and (?=i |we ))")
_REACH = 160


def spelt_out(text: str) -> str:
    """Lower-case words one space apart, without contractions: the form that the phrases are written for."""
    text = " ".join(text.lower().replace("_", " ").split())
    if '"' in text:  # Data reads as its fields' names and values.
        text = text.replace('":', ": ").replace('"', "")
    if "'" in text:
        text = text.replace("won't", "will not").replace("can't", "cannot")
        text = _CONTRACTION.sub(lambda short: _SPELT_OUT[short[0]], text)
    return text


@cache
def phrase(name: str) -> re.Pattern[str]:
    """Any of the phrases listed under `name`, as whole words."""
    return re.compile(rf"(?<![a-z]){expand(_PHRASES, name)}(?![a-z])")


def listed(name: str) -> list[str]:
    """The words of a list that has no patterns in it."""
    return "|".join(_PHRASES[name]).split("|")


def clause_of(match: re.Match[str]) -> str:
    before, after = _around(match)
    return _CLAUSE_END.split(before)[-1] + match[0] + _CLAUSE_END.split(after)[0]


def affirmed(report: str, match: re.Match[str]) -> bool:
    """Whether a tool's result has these words as something that holds."""
    before, after = report[max(0, match.start() - 30) : match.start()], report[match.end() : match.end() + 20]
    return not (phrase("not_so_before").search(before) or phrase("not_so_after").match(after))


def asserted(name: str, words: str) -> Iterator[re.Match[str]]:
    """The phrases that `words` put forward as true, rather than ask about, suppose, deny or repeat in sympathy."""
    for match in phrase(name).finditer(words):
        before, after = _around(match)
        opening, closing = _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0]
        if "?" in closing or phrase("hedge").search(opening.rstrip()):
            continue
        conditional = phrase("condition").search(before) or phrase("condition").search(closing)
        if not conditional or phrase("past").search(match[0]):
            yield match


def _around(match: re.Match[str]) -> tuple[str, str]:
    return match.string[max(0, match.start() - _REACH) : match.start()], match.string[
        match.end() : match.end() + _REACH
    ]
