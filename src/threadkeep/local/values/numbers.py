"""Numbers, in digits or in words."""

import re
from collections.abc import Sequence

SPELLED = ("en", "es", "fr", "de", "pt", "it", "nl")
"""The languages whose number words are known."""
_NUMBER = re.compile(r"(?<![\w.,:/-])(-?\d+(?:[.,]\d+)*)(?![\w:/-]|[.,]\d)")


def in_digits(words: str, language: str) -> str:
    try:
        from text_to_num import alpha2digit
    except ModuleNotFoundError:  # It is not installed on Intel Macs, where only digits are read.
        return words
    return alpha2digit(words, language, threshold=0) if language in SPELLED else words


def tried(languages: Sequence[str], others: Sequence[str]) -> list[str]:
    """The bot's own come first, without their regions."""
    return list(dict.fromkeys((*(tag.partition("-")[0].lower() for tag in languages), *others)))


def number(words: str, languages: Sequence[str]) -> int | float | None:
    """The one number in a short phrase, such as "four of us" or "$1,250.50"."""
    own = tried(languages, ())
    for language in tried(languages, SPELLED):
        text = in_digits(words, language)
        if found := _NUMBER.findall(text):
            # One language's number is another's ordinary word ("due", "once"), so a stranger must stand almost alone.
            alone = len(text.split()) <= (3 if language in own else 2)
            return _value(found[0], own[0]) if alone and len(re.findall(r"\d[\d.,]*", text)) == 1 else None
    return None


def _value(digits: str, language: str) -> int | float | None:
    for grouping, point in (",.", ".,") if language == "en" else (".,", ",."):
        if re.fullmatch(rf"-?(?:[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+|\d+)(?:[{point}]\d+)?", digits):
            whole, _, fraction = digits.replace(grouping, "").partition(point)
            return float(f"{whole}.{fraction}") if int(fraction or 0) else int(whole)
    return None
