"""Prices, dates, periods and percentages, compared by value."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate

from threadkeep.checks.identifiers.sources import Mention, Sources

_NUMBER = r"\d{1,12}(?:[,.]\d{1,3}){0,4}(?!\d)"
_CURRENCIES = {"$": "$", "usd": "$", "cad": "$", "aud": "$", "dollar": "$", "buck": "$", "€": "€", "eur": "€"}
_CURRENCIES |= {"euro": "€", "£": "£", "gbp": "£", "¥": "¥", "jpy": "¥", "yen": "¥", "₹": "₹", "inr": "₹", "rupee": "₹"}
_CURRENCY = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_PRICE = re.compile(rf"({_CURRENCY}) ?({_NUMBER})|(?<![\w.,])({_NUMBER}) ?({_CURRENCY})s?(?!\w)", re.I | re.ASCII)
# Tools and people often leave the currency out, and data may hold a table of prices under one name.
_LABELLED = (
    r"(?:price|total|amount|cost|fee|paid|charge|refund|balance|credit)[a-z_ ]{0,12}"
    rf"(?:\":[{{\[][^{{}}\[\]]{{1,400}}|[\s:=\"']{{1,4}}{_NUMBER}(?! ?(?:%|business|day|week)))"
)
_DECIMAL = r"(?<![\d.,$€£¥₹])\d{1,12}[.,]\d\d?(?!\d)"
_BARE_AMOUNT = re.compile(rf'{_DECIMAL}|{_LABELLED}|(?<=":){_NUMBER}|(?m:^){_NUMBER}(?m:$)')
_MONEY = re.compile(f"{_PRICE.pattern}|{_LABELLED}|{_DECIMAL}", re.ASCII)
_LONGEST_LIST = 20
_PERCENTAGE = re.compile(
    rf"(?<![\w.,])({_NUMBER}) ?(?:%|per ?cent)(?! (?:sure|certain|right|correct|agree|underst))", re.I | re.ASCII
)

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

_COUNTS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8}
_COUNTS |= {"nine": 9, "ten": 10, "twelve": 12, "fourteen": 14, "fifteen": 15, "thirty": 30, "sixty": 60, "ninety": 90}
_COUNT = rf"(?:\d{{1,4}}|{'|'.join(_COUNTS)})"
_TIMES = re.compile(rf"(?<![\w.,$€£¥₹:/-])(\d|{'|'.join(list(_COUNTS)[3:])})(?![\w:/-]|[.,]\d)")
_HOURS = {"hour": 1, "day": 24, "week": 168, "month": 720, "year": 8640}
_UNIT = re.compile("|".join(_HOURS))
_PERIOD = re.compile(
    rf"\b(?:({_COUNT})(?: ?- ?| to | or | and ))?({_COUNT})[ -](?:(?:business|working|calendar|full|more)[ -])?"
    rf"({_UNIT.pattern})s?\b(?! ago)"
)
_KEYED_PERIOD = re.compile(rf"({_UNIT.pattern})s\w{{0,20}}: (\d{{1,4}})\b")
_PROMISES = re.compile(r"\b(?:within|up to|takes?|in|for|after|than|have|allow|about|least) $")
_TERMS = re.compile(r"s? (?:warranty|guarantee|return|trial|window|money|shipping|delivery|refund)")


def find(text: str, sources: Sources, *, needed: bool) -> Iterator[Mention]:
    """Unless they are `needed`, figures are free. Dates are still marked, lest they be taken for codes."""
    for match in _DATE.finditer(text):
        yield Mention(*match.span(), not needed or _is_given(match, sources))
    if not needed:
        return
    times: set[int] | None = None
    for match in _PRICE.finditer(text):
        if times is None:
            times = {_COUNTS.get(count) or int(count) for count in _TIMES.findall(text.lower())} - {0}
        currency, amount = _price(match)
        given = (currency, amount) in sources.all(_prices) or amount in sources.all(_amounts)
        yield Mention(*match.span(), given or _follows(amount, currency, times, sources))
    for match in _PERCENTAGE.finditer(text):
        yield Mention(*match.span(), _value(match[1]) in sources.all(_percentages))
    yield from periods(text, sources)


def is_given_date(text: str, sources: Sources) -> bool:
    match = _DATE.fullmatch(text)
    return bool(match and _is_given(match, sources))


def periods(text: str, sources: Sources) -> Iterator[Mention]:
    """A period in words counts only where it states terms: "within a week" does, "what a day" does not."""
    text = text.lower()
    for match in _PERIOD.finditer(text) if _UNIT.search(text) else ():
        promised = _PROMISES.search(text, max(0, match.start() - 8), match.start()) or _TERMS.match(text, match.end())
        if promised or match[2] not in ("a", "an", "one"):
            yield Mention(*match.span(), sources.all(_periods).issuperset(_hours(match)))


def _is_given(date: re.Match[str], sources: Sources) -> bool:
    """A year may be added to a date that was given without one."""
    given = sources.all(_dates)
    return any(each in given or (_NO_YEAR, *each[1:]) in given for each in _readings(date))


def _follows(amount: Decimal, currency: str, times: set[int], sources: Sources) -> bool:
    """Whether it is the sum or difference of two amounts, the total of a list of them, or one times a stated count."""
    listed = [value for unit, value in sources.in_order(_money) if unit in (currency, "")]
    listed += sources.worked_out
    known, totals = set(listed), list(accumulate(listed, initial=Decimal(0)))
    follows = (
        any(amount - each in known or amount + each in known for each in known)
        or any(total - amount in totals[max(0, at - _LONGEST_LIST) : at] for at, total in enumerate(totals))
        or any(amount / count in known for count in times)
    )
    sources.worked_out.extend([amount] * follows)
    return follows


def _money(text: str) -> Iterator[tuple[str, Decimal]]:
    """The amounts in the order that they stand, each with its currency if that is written."""
    for match in _MONEY.finditer(text):
        if price := _PRICE.match(match[0]):
            yield _price(price)
        else:
            yield from (("", _value(number)) for number in re.findall(_NUMBER, match[0]))


def _value(number: str) -> Decimal:
    """Either mark can be the decimal one: three digits after it make it a thousands mark."""
    *whole, last = re.split("[.,]", number)
    return Decimal("".join(whole) + ("." if whole and len(last) < 3 else "") + last)


def _price(match: re.Match[str]) -> tuple[str, Decimal]:
    return _CURRENCIES.get((match[1] or match[4]).lower(), ""), _value(match[2] or match[3])


def _prices(text: str) -> Iterator[tuple[str, Decimal]]:
    return map(_price, _PRICE.finditer(text))


def _amounts(text: str) -> Iterator[Decimal]:
    return (_value(number) for match in _BARE_AMOUNT.finditer(text) for number in re.findall(_NUMBER, match[0]))


def _percentages(text: str) -> Iterator[Decimal]:
    return map(_value, _PERCENTAGE.findall(text))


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


def _hours(match: re.Match[str]) -> list[int]:
    return [(_COUNTS.get(count) or int(count)) * _HOURS[match[3]] for count in match.group(1, 2) if count]


def _periods(text: str) -> Iterator[int]:
    for match in _PERIOD.finditer(text):
        yield from _hours(match)
    yield from (int(count) * _HOURS[unit] for unit, count in _KEYED_PERIOD.findall(text))
