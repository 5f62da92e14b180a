"""The days that a question names, in English or as 2024-03-09."""

import re
from datetime import date

_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
_WRITTEN = re.compile(rf"\b(?:{_DAY} (?:of )?)?({_MONTHS})\b(?: {_DAY}\b)?(?:,? ?(\d{{4}})\b)?", re.IGNORECASE)
_ISO = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")
_DAYS_IN_MONTH = 30
MAX_PERIODS = 4


def periods(text: str, today: date) -> list[tuple[int, int]]:
    """The first and last day of each, as ordinals. With no year, it is the latest that has begun by `today`."""
    named = [(int(year), int(month), int(day)) for year, month, day in _ISO.findall(text)]
    for before, name, after, year in _WRITTEN.findall(text):
        if name.lower() == "may" and not (before or after or year):
            continue
        month = _MONTHS.split("|").index(name.lower()) + 1 if name.isascii() else 0
        day = int(before or after or 0)
        named.append((int(year or today.year - ((month, day) > (today.month, today.day))), month, day))
    found = []
    for year, month, day in named[:MAX_PERIODS]:
        try:
            first = date(year, month, day or 1).toordinal()
        except ValueError:
            continue
        found.append((first, first if day else first + _DAYS_IN_MONTH))
    return found
