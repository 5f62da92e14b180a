"""The team's opening hours."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = rf"({'|'.join(DAYS)})[a-z]*"
_TIME = r"([01]?\d|2[0-4]):([0-5]\d)"
_SHIFT = re.compile(rf"{_DAY}(?:\s*[-–]\s*{_DAY})?\s+{_TIME}\s*[-–]\s*{_TIME}")


class Hours:
    """Shifts such as `Mon-Fri 09:00-17:00`. With none, the team is always there."""

    def __init__(self, shifts: Sequence[str], timezone: str) -> None:
        try:
            self._zone = ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"'{timezone}' is not a timezone such as Europe/London") from None
        self._shifts = [shift for text in shifts for shift in _parse(text)]

    def next_opening(self, moment: datetime) -> datetime | None:
        """When the next shift begins, in the team's time zone; None during a shift."""
        local = moment.astimezone(self._zone)
        midnights = [datetime.combine(local.date() + timedelta(days), time(), self._zone) for days in range(-1, 8)]
        ahead = [
            midnight + start
            for midnight in midnights
            for weekday, start, end in self._shifts
            if midnight.weekday() == weekday and midnight + end > local
        ]
        return min(ahead) if ahead and min(ahead) > local else None


def _parse(text: str) -> Iterator[tuple[int, timedelta, timedelta]]:
    found = _SHIFT.fullmatch(text.strip().lower())
    if not found:
        raise ValueError(f"hours '{text}' should look like 'Mon-Fri 09:00-17:00'")
    first = DAYS.index(found[1])
    last = DAYS.index(found[2] or found[1])
    start, end = (timedelta(hours=int(found[group]), minutes=int(found[group + 1])) for group in (3, 5))
    for offset in range((last - first) % 7 + 1):
        yield (first + offset) % 7, start, end if end > start else end + timedelta(days=1)
