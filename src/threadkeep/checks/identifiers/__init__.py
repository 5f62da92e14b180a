"""Identifiers in a text that no source supports: what a model has altered or made up."""

import re
from collections.abc import Collection, Iterator, Sequence

from threadkeep.checks.identifiers import addresses, citations, codes, figures
from threadkeep.checks.identifiers.sources import Mention, Sources, plain

__all__ = ["Sources", "invented_in_argument", "is_stated", "plain", "unsupported", "unsupported_in_code"]

_DIGIT = re.compile(r"\d")
_AMOUNT = re.compile(r"-?\d{1,7}|-?\d+\.\d+")


def unsupported(
    text: str,
    sources: Sequence[str],
    patterns: Collection[re.Pattern[str]] = (),
    *,
    strict: bool = False,
    lesson: bool = False,
) -> list[str]:
    """The codes, addresses, phone numbers and citations in `text` that no source holds, in order of appearance.

    Case, separators and emphasis may differ from the source; a character may not. `patterns` declare more codes.
    With `strict` the text speaks for a business, so its long numbers count too. In a `lesson`, addresses are free, and
    so is a code that is not said to be the user's.
    To check many texts, pass the same `Sources` each time.
    """
    text, held = plain(text), sources if isinstance(sources, Sources) else Sources(sources)
    found = [
        *addresses.find(text, held, free=lesson),
        *citations.find(text, held),
        *codes.declared(text, held, patterns),
    ]
    if _DIGIT.search(text):
        found += [*figures.find(text), *codes.find(text, held, strict=strict, bare=not lesson)]
    return list(_unsupported(text, found))


def unsupported_in_code(
    code: str, sources: Sources, patterns: Collection[re.Pattern[str]] = (), *, lesson: bool = False
) -> list[str]:
    """`unsupported` for program text, where only real addresses and declared codes need a source."""
    code = plain(code)
    found = [*(() if lesson else addresses.in_code(code, sources)), *codes.declared(code, sources, patterns)]
    return list(_unsupported(code, found))


def invented_in_argument(value: str, sources: Sources, patterns: Collection[re.Pattern[str]] = ()) -> bool:
    """Whether a tool's argument holds an identifier that no source does. Amounts and dates are left alone."""
    if _AMOUNT.fullmatch(value):
        return False
    value, one_word = plain(value), len(value.split()) == 1
    found = [*addresses.find(value, sources), *figures.find(value)]
    found += [*codes.declared(value, sources, patterns), *codes.find(value, sources, strict=one_word)]
    return any(_unsupported(value, found))


def is_stated(value: str, sources: Sources) -> bool:
    """Whether a source holds this very value, or this date written another way."""
    return sources.has(plain(value)) or figures.is_given_date(value, sources)


def _unsupported(text: str, found: Sequence[Mention]) -> Iterator[str]:
    """The longest reading of a stretch decides, then the first: the digits of a date are not also a phone number."""
    done = 0
    for mention in sorted(found, key=lambda each: (each.start, -each.end)):
        if mention.end > done:
            if not mention.supported:
                yield text[mention.start : mention.end]
            done = mention.end
