"""Days and times of day.

dateparser knows the calendar's words in 200 languages, and puts them into English. The sum is done here, since its own
parser guesses: it takes "the 9th" for September, and "evening 4:30" for the morning.
"""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from threadkeep.local.values.numbers import in_digits, tried

MAX_WORDS = 12
_WORDS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_LANGUAGES = (*_WORDS, "cs", "ar", "ja", "ko", "zh")
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_MONTHS = "january february march april may june july august september october november december".split()
_SHIFT = re.compile(r"in (\d{1,3}) (day|week|month|year)|\b(\d{1,3}) (day|week|month|year) ago")


def moments(words: str, form: str, now: datetime, languages: Sequence[str]) -> list[str]:
    """In ISO form, for the JSON format "date", "time" or "date-time". The words may hold both a day and a time."""
    if form == "date-time" and ":" in words:
        with suppress(ValueError):
            return [datetime.fromisoformat(words).isoformat()]
    for language in tried(languages, _LANGUAGES) if len(words.split()) <= MAX_WORDS else ():
        said = in_digits(words.casefold().replace("’", "'"), language).strip(" .!?").split()
        # One part is the day and the other the time. All the words are first tried as the part that is wanted.
        splits = [(said[:cut], said[cut:]) for cut in range(len(said), -1, -1)]
        splits += [(second, first) for first, second in splits]
        for day_words, time_words in sorted(splits, key=lambda split: len(split[form == "date"])):
            hints = [word for word in day_words if _meaning(word, language) in ("am", "pm", "night")]
            if not (times := _times(" ".join((*time_words, *hints)), language)) and (time_words or form != "date"):
                continue
            day = _day(" ".join(day_words), now.date(), language, languages) if day_words else None
            if form == "time" and (day or not day_words):
                return [each.isoformat("minutes") for each in times]
            if day and form == "date":
                return [day.isoformat()]
            if day:
                return [datetime.combine(day, each).isoformat() for each in times]
    return []


def _meaning(word: str, language: str) -> str | None:
    kinds = _WORDS.get(language, {}).get("words", {})
    return next((kind for kind, words in kinds.items() if word in words.split()), None)


def _times(text: str, language: str) -> list[time]:
    rules = _WORDS.get(language, {})
    text = re.sub(r"\b(\d\d?:\d\d):00\b", r"\1", re.sub(r"(?<![^\W\d])([ap])\.m\b", r"\1m", text))
    tokens = re.findall(r"\d+|[^\W\d]+(?:['-][^\W\d]+)?", text)
    meanings = [_meaning(token, language) for token in tokens if not token.isdecimal()]
    numbers = [token for token in tokens if token.isdecimal()]
    if None in meanings or re.search(r"\d\s*[-/–]\s*\d", text):
        return []
    if len(numbers) == 1 and len(numbers[0]) in (3, 4):
        numbers = [numbers[0][:-2], numbers[0][-2:]]
    if len(numbers) == 2 and rules.get("minutes_first") and {"before", "after"} & set(meanings) and ":" not in text:
        numbers = [numbers[1], numbers[0].zfill(2)] if int(numbers[0]) % 5 == 0 else []
    named = [{"noon": "12", "midnight": "00"}[each] for each in meanings if each in ("noon", "midnight")]
    numbers = numbers if numbers[:1] == ["12"] and named == ["12"] else [*named, *numbers]
    numbers += [{"half": "30", "quarter": "15"}[each] for each in meanings if each in ("half", "quarter")]
    back = "before" in meanings or ("half" in meanings and rules.get("half_is_before"))
    if len(numbers) == 1 and not {"before", "after"} & set(meanings):
        numbers.append("00")
    if len(numbers) != 2 or len(numbers[1]) != 2 or int(numbers[0]) > 23 or int(numbers[1]) > 59:
        return []
    hours = _hours(numbers[0], {*meanings, *(["pm"] if "12" in named else [])})
    if back and numbers[0] == "12" and "am" in meanings:
        hours = [12]  # A quarter to twelve in the morning is just before noon.
    minutes = -int(numbers[1]) if back else int(numbers[1])
    return [time(*divmod((hour * 60 + minutes) % 1440, 60)) for hour in hours]


def _hours(written: str, meanings: set[str | None]) -> list[int]:
    hour = int(written)
    if hour > 12 or hour == 0:
        return [hour]
    if "am" in meanings:
        return [hour % 12]
    if "night" in meanings and "pm" not in meanings and hour % 12 < 5:
        return [hour % 12]
    if meanings & {"pm", "night"}:
        return [hour % 12 + 12]
    if written.startswith("0") or hour == 12:
        return [hour]
    return [hour + 12, hour] if hour < 7 else [hour, hour + 12]


def _day(text: str, today: date, language: str, languages: Sequence[str]) -> date | None:
    """A day that does not say otherwise is the next one of its kind: "Friday", "next Friday", "the 9th"."""
    from dateutil.relativedelta import relativedelta

    english = _in_english(text, language)
    shifts = [(unit or past_unit, int(ahead or f"-{ago}")) for ahead, unit, ago, past_unit in _SHIFT.findall(english)]
    tokens = re.findall(r"\d+|[^\W\d]+|:", _SHIFT.sub(" ", english))
    weekdays = [_WEEKDAYS.index(token) for token in tokens if token in _WEEKDAYS]
    months = [_MONTHS.index(token) + 1 for token in tokens if token in _MONTHS]
    numbers = [int(token) for token in tokens if token.isdecimal()]
    rest = {token for token in tokens if not token.isdecimal()} - {*_WEEKDAYS, *_MONTHS, "last"}
    if (
        rest
        or (len(numbers) == 1 and _times(text, language))
        or len(shifts) > 1
        or len(weekdays) > 1
        or len(months) > 1
    ):
        return None
    unit, count = shifts[0] if shifts else (None, 0)
    base: date = today + relativedelta(**{f"{unit}s": count}) if unit else today
    if numbers:
        british = language == "en" and any(
            tag.lower().startswith("en-") and tag[3:].upper() != "US" for tag in languages
        )
        parts = _parts(numbers, months, "DMY" if british else _locale(language).info["date_order"])
        fixed = {"year": {"year": base.year}, "month": {"year": base.year, "month": base.month}}.get(unit or "", {})
        found = _next(today, fixed | parts) if parts and "last" not in tokens and (fixed or not unit) else None
        return found if found and weekdays in ([], [found.weekday()]) else None
    if months or not weekdays:
        # "Next week" is no day, but "in a week" is.
        named = _locale(language).info["relative-type"].get(english, ())
        vague = any(phrase in text for phrase in named)
        return base if not months and (unit == "day" or (unit and not vague)) else None
    if unit:
        return base + timedelta(weekdays[0] - base.weekday()) if unit == "week" else None
    if "last" in tokens:
        return today - timedelta((today.weekday() - weekdays[0]) % 7 or 7)
    return today + timedelta((weekdays[0] - today.weekday()) % 7 or 7)


def _parts(numbers: Sequence[int], months: Sequence[int], order: str) -> dict[str, int]:
    years, rest = [each for each in numbers if each > 1000], [each for each in numbers if each <= 1000]
    if len(rest) == 2 and not months:
        month_first = rest[1] > 12 or (rest[0] <= 12 and (order != "DMY" or numbers[0] > 1000))
        months, rest = ([rest[0]], [rest[1]]) if month_first else ([rest[1]], [rest[0]])
    if len(rest) != 1 or len(years) > len(months):
        return {}
    return {name: found[0] for name, found in (("year", years), ("month", months), ("day", rest)) if found}


def _next(today: date, parts: dict[str, int]) -> date | None:
    if "year" in parts:
        with suppress(ValueError, TypeError, OverflowError):
            return date(**parts)
        return None
    days = (today + timedelta(ahead) for ahead in range(366))
    return next((day for day in days if all(getattr(day, name) == value for name, value in parts.items())), None)


def _in_english(text: str, language: str) -> str:
    from dateparser.conf import settings

    for phrase, same in _WORDS.get(language, {}).get("days", {}).items():
        text = text.replace(phrase, same)
    names = [name for each in (*_WEEKDAYS, *_MONTHS) for name in _locale(language).info[each] if len(name) > 5]
    names += ["tomorrow"] * (language == "en")
    words = [next(iter(get_close_matches(word, names, 1, 0.82)), word) for word in text.replace(",", " ").split()]
    english: str = _locale(language).translate(" ".join(words), settings=settings)
    ignored = set(_plain_words(language)) - {"in"}
    return " ".join(word for word in english.split() if word not in ignored)


@cache
def _plain_words(language: str) -> list[str]:
    """Those that change nothing about a day, without accents, as dateparser leaves them."""
    from dateparser.utils import normalize_unicode

    kinds = _WORDS.get(language, {}).get("words", {})
    words: str = normalize_unicode(" ".join(kinds.get(kind, "") for kind in ("plain", "am", "pm", "night")))
    return words.split()


@cache
def _locale(language: str) -> Any:
    from dateparser.data import language_order
    from dateparser.languages.loader import default_loader

    return default_loader.get_locale(language if language in language_order else "en")
