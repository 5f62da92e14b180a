"""Undoing what keyboards and phones do to a value: other digits, other hyphens, and marks that do not show."""

import regex

from threadkeep.cleaning import normalized
from threadkeep.search.terms import UNSPACED, with_ascii_digits

_UNSEEN = regex.compile(r"[\u00ad\u200b\u200e\u200f\u061c\u202a-\u202e\u2060-\u2069\ufeff]")
_HYPHEN = regex.compile(r"[\u2010-\u2012]|(?<=\w)[\p{Pd}\u2212](?=\d)|(?<=\d ?)[\p{Pd}\u2212ー](?= ?\d)")
_RUN_TOGETHER = regex.compile(rf"(?<=[{UNSPACED}])(?=[A-Za-z\d+#])|(?<=[A-Za-z\d])(?=[{UNSPACED}])")


def as_typed_plainly(text: str) -> str:
    if text.isascii():
        return text
    text = with_ascii_digits(_UNSEEN.sub("", normalized(text)))
    return _RUN_TOGETHER.sub(" ", _HYPHEN.sub("-", text))
