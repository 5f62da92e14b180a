"""Tells English words from names. There is no list of names to match: a name is what is not a word."""

import gzip
import tomllib
from functools import cache
from importlib.resources import files
from string import ascii_lowercase

_FILES = files(__package__)
_LISTS = tomllib.loads(_FILES.joinpath("lexicon.toml").read_text("utf-8"))
NEVER, WORDS, NAMES, SURNAMES, PARTICLES, TITLES = (
    frozenset(_LISTS[key].split()) for key in ("never", "words", "names", "surnames", "particles", "titles")
)


def is_word(token: str) -> bool:
    """Whether the lower-case token is an English word, or several joined by hyphens."""
    return all(part in WORDS or part in NEVER or _listed(part) or _listed(part.title()) for part in token.split("-"))


def can_be_name(token: str) -> bool:
    """Whether the lower-case token is no word at all, or a word that people are also called."""
    return token in NAMES or not is_word(token) or (token not in WORDS and _listed(token.title()))


def can_be_surname(token: str) -> bool:
    return token in SURNAMES or can_be_name(token)


def is_mistyped_word(token: str) -> bool:
    """Whether the token is one slip away from a long word. Short names are all close to some word."""
    if not 6 <= len(token) <= 20:
        return False
    splits = [(token[:cut], token[cut:]) for cut in range(1, len(token) + 1)]
    slips = [head + letter + tail for head, tail in splits for letter in ascii_lowercase]
    slips += [head + tail[1::-1] + tail[2:] for head, tail in splits]
    if len(token) > 7:
        slips += [head + letter + tail[1:] for head, tail in splits for letter in ("", *ascii_lowercase)]
    return any(map(_listed, slips))


def _listed(entry: str) -> bool:
    return entry in _dictionary()


@cache
def _dictionary() -> frozenset[str]:
    """See `words.license.txt`: a word is capitalised there if it is also a proper name."""
    return frozenset(gzip.decompress(_FILES.joinpath("words.txt.gz").read_bytes()).decode().split())
