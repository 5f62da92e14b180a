"""Prices and dates. They are no identifiers, so whether they are true is for a check to say."""

import re
from collections.abc import Iterator

from threadkeep.checks.identifiers.sources import Mention, Sources

_NUMBER = r"\d{1,12}(?:[,.]\d{1,3}){0,4}(?!\d)"
_CURRENCY = "[$€£¥₹]|usd|cad|aud|eur|gbp|jpy|inr|dollar|euro|yen|rupee"
_PRICE = re.compile(rf"(?:{_CURRENCY}) ?{_NUMBER}|(?<![\w.,]){_NUMBER} ?(?:{_CURRENCY})s?(?!\w)", re.I | re.ASCII)

_NO_YEAR = -1
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may(?! (?:be|have|take|not)\b)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b"
)
_DATE = re.compile(
    rf"""\b(?: (?P<y1>\d{{3,5}})[-/](?P<m1>[01]?\d)[-/](?P<d1>\d\d?)(?:t\d\d)?
    | (?P<d2>\d\d?)[-/.](?P<m2>\d\d?)[-/.](?P<y2>\d{{4}}|(?<=/)\d\d)
    | (?P<d3>\d{{1,3}})(?:st|nd|rd|th)?\ (?:of\ )?(?P<m3>{_MONTH})(?:,?\ (?P<y3>\d{{3,5}}))?
    | (?P<m4>{_MONTH})\.?\ (?:the\ )?(?P<d4>\d{{1,3}})(?:st|nd|rd|th)?(?:,?\ (?P<y4>\d{{3,5}}))? )(?!\d)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def find(text: str) -> Iterator[Mention]:
    """They are marked, lest their digits be taken for a code."""
    for pattern in (_DATE, _PRICE):
        yield from (Mention(*match.span(), supported=True) for match in pattern.finditer(text))


def is_given_date(text: str, sources: Sources) -> bool:
    """Whether a source has this date, however it is written. A year may be added to one that had none."""
    match = _DATE.fullmatch(text)
    readings = _readings(match) if match else []
    return any(not sources.all(_dates).isdisjoint((each, (_NO_YEAR, *each[1:]))) for each in readings)


def _readings(match: re.Match[str]) -> list[tuple[int | None, int, int]]:
    """The year, month and day. In 03/04/2026 either number can be the month."""
    parts = {name[0]: value.lower() for name, value in match.groupdict().items() if value}
    year, day = int(parts["y"]) + 2000 * (len(parts["y"]) == 2) if "y" in parts else None, int(parts["d"])
    month = (
        int(parts["m"]) if parts["m"].isdigit() else next((n for n, m in enumerate(_MONTHS, 1) if m in parts["m"]), 0)
    )
    return [(year, month, day), (year, day, month)] if match["d2"] else [(year, month, day)]


def _dates(text: str) -> Iterator[tuple[int | None, int, int]]:
    for match in _DATE.finditer(text):
        for year, month, day in _readings(match):
            yield from ((year or _NO_YEAR, month, day), (None, month, day))
