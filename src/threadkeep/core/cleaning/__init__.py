"""Making any text safe to store, and safe to compare."""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal

from threadkeep.core.cleaning.cards import Patterns, masked

Clean = Callable[[str], str]

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Every character that normalising may reorder is among these. No language stacks thirty of them on one letter.
_MANY_MARKS = re.compile(r"((?:[^\w\s\0-\x7f]|[\uff9e\uff9f]){30})")


def clean(text: str, *, mask_cards: bool = True, patterns: Patterns = ()) -> str:
    """The text without what a database refuses (U+0000, lone surrogates) or must not hold (payment card numbers).

    A number that fits one of the `patterns` is the bot's own, and no card.
    """
    text = _UNSTORABLE.sub("\ufffd", text)
    return masked(text, patterns) if mask_cards else text


def normalized(text: str, form: Literal["NFC", "NFD", "NFKC", "NFKD"] = "NFKC") -> str:
    """`unicodedata.normalize` in linear time, which it is not on a long run of combining marks.

    One character can stand for eighteen, so a text that composing would make half as long again is left as it is.
    """
    if text.isascii():
        return text
    normal = "".join(unicodedata.normalize(form, piece) for piece in _MANY_MARKS.split(text))
    return text if form.endswith("C") and len(normal) > len(text) * 3 // 2 + 100 else normal
