"""English phrase patterns, kept in `phrases.toml` and matched against a plain form of the message."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

EDGE = 600
"""Cues are read from this many characters at each end of a message: the middle of a long one is pasted material."""

_TOKEN = re.compile(r"[^\W_]+(?:\*+\w*)?|[?,.]|[👍👌🙏😡🤬😠🖕]")
_PUNCTUATION = str.maketrans(
    {"'": None, "’": None, "`": None, "!": ".", ";": ".", "\n": ".", "…": ".", "？": "?", "؟": "?"}
)
_STRETCHED = re.compile(r"([a-z])\1{2,}")
_MARKS = re.compile(r"([?,.])(?: [?,.])+")
_DATA = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))
OFTEN_MISTYPED: list[str] = _DATA["often_mistyped"]

_REFERENCE = re.compile(r"(?<!P)<([a-z_]+)>")


def plain(text: str) -> str:
    """Lower-case words and the marks `? , .`, one space apart, without apostrophes and with shorthand spelt out."""
    if len(text) > 2 * EDGE:
        text = f"{text[:EDGE]} . {text[-EDGE:]}"
    return _plain(text)


@lru_cache(64)
def _plain(text: str) -> str:
    tokens = _TOKEN.findall(_STRETCHED.sub(r"\1\1", text.lower().translate(_PUNCTUATION)))
    spelt = " ".join(_DATA["shorthand"].get(token, token) for token in tokens)
    return _MARKS.sub(lambda marks: "?" if "?" in marks[0] else marks[1], spelt).lstrip(",. ")


def bare(text: str) -> str:
    """`plain` without the marks."""
    return " ".join(token for token in plain(text).split() if token not in "?,.")


@cache
def phrase(name: str) -> re.Pattern[str]:
    """Any of the phrases listed under `name`, as whole words."""
    return re.compile(rf"(?<!\S){_expanded(name)}(?!\S)")


def consists_of(name: str, words: str) -> bool:
    """Whether `words` can be read from end to end as phrases listed under `name`."""
    pattern = phrase(name)
    ends = [space.start() for space in re.finditer(" |$", words)]
    starts = {0}
    for end in ends:
        if any(pattern.fullmatch(words, start, end) for start in starts if end - start < 80):
            starts.add(end + 1)
    return len(words) + 1 in starts


def _expanded(name: str) -> str:
    """One pattern for the phrases listed under `name`, in which `<other>` stands for any phrase of that list."""
    listed = "|".join(_DATA["phrases"][name])
    return f"(?:{_REFERENCE.sub(lambda reference: _expanded(reference[1]), listed)})"
