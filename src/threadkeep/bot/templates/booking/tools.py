"""The restaurant's tools. Each public function is one, and its signature says what the bot has to find out.

The bookings are in `bookings.db`, in the folder that the server is started in. Put calls to your own booking system in
its place.
"""

import datetime as dt
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from threadkeep import Refused, ToolResult, User, tool

# `threadkeep test` names an empty folder here for each scripted conversation, so that it books no real table.
_FILE = Path(os.environ.get("THREADKEEP_TEST_DIR", "."), "bookings.db").resolve()
_ZONE = ZoneInfo("Europe/London")
_SITTINGS = [dt.time(hour, minute) for hour in range(17, 22) for minute in (0, 30)]
_TABLES = 3
_DAYS_AHEAD = 90
_FIRST_NUMBER = 1000

# A description that is a question is what the bot asks, when no model words it.
Day = Annotated[dt.date, Field(description="Which day would you like?")]
Time = Annotated[dt.time, Field(description="What time would you like?")]
Guests = Annotated[int, Field(ge=1, le=8, description="How many people is the table for?")]
Name = Annotated[str, Field(min_length=1, max_length=60, description="What name should the booking be under?")]
Reference = Annotated[str, Field(description="What is the booking's reference?")]


@tool(confirm=False)
def free_slots(day: Day) -> ToolResult:
    """See which times are free on a day."""
    with _bookings() as db:
        free = _free(db, day)
    return ToolResult(_offer(day, free), options=_buttons(day, free), then="book_table")


@tool(confirm=False)
def my_bookings(user: User) -> str:
    """List your bookings."""
    with _bookings() as db:
        query = "SELECT * FROM bookings WHERE user = ? AND day >= ? ORDER BY day, time"
        rows = db.execute(query, (user.id, str(_now().date()))).fetchall()
    return " ".join(f"You have booking {_describe(row)}." for row in rows) or "You have no bookings with us."


def _ask_to_book(day: dt.date, time: dt.time, guests: int, name: str, user: User) -> str:
    with _bookings() as db:
        _require_free(db, day, time)
    return f"Shall I book a table for {guests} on {_when(day, time)}, under the name {name}?"


@tool(confirm=_ask_to_book, repeatable=True)
def book_table(day: Day, time: Time, guests: Guests, name: Name, user: User) -> str:
    """Book a table."""
    with _bookings() as db:
        _require_free(db, day, time)
        values = (user.id, str(day), f"{time:%H:%M}", guests, name)
        row = db.execute("INSERT INTO bookings VALUES (NULL, ?, ?, ?, ?, ?) RETURNING *", values).fetchone()
    return f"Your table is booked: {_describe(row)}."


def _ask_to_move(reference: str, day: dt.date, time: dt.time, user: User) -> str:
    with _bookings() as db:
        row = _find_own(db, reference, user)
        _require_free(db, day, time)
    return f"Shall I move booking {_describe(row)} to {_when(day, time)}?"


@tool(confirm=_ask_to_move)
def move_booking(reference: Reference, day: Day, time: Time, user: User) -> str:
    """Move a booking to another day or time."""
    with _bookings() as db:
        values = (str(day), f"{time:%H:%M}", _find_own(db, reference, user)["id"])
        _require_free(db, day, time)
        row = db.execute("UPDATE bookings SET day = ?, time = ? WHERE id = ? RETURNING *", values).fetchone()
    return f"Your booking is moved: {_describe(row)}."


def _ask_to_cancel(reference: str, user: User) -> str:
    with _bookings() as db:
        return f"Shall I cancel booking {_describe(_find_own(db, reference, user))}?"


@tool(confirm=_ask_to_cancel)
def cancel_booking(reference: Reference, user: User) -> str:
    """Cancel a booking."""
    with _bookings() as db:
        row = _find_own(db, reference, user)
        db.execute("DELETE FROM bookings WHERE id = ?", (row["id"],))
    return f"I've cancelled booking {_describe(row)}."


@contextmanager
def _bookings() -> Iterator[sqlite3.Connection]:
    """One transaction at a time, so that two customers cannot both take the last table."""
    with closing(sqlite3.connect(_FILE)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        db.execute(
            "CREATE TABLE IF NOT EXISTS bookings (id INTEGER PRIMARY KEY AUTOINCREMENT, user, day, time, guests, name)"
        )
        yield db


def _free(db: sqlite3.Connection, day: dt.date) -> list[dt.time]:
    if not 0 <= (day - _now().date()).days <= _DAYS_AHEAD:
        raise Refused(f"We take bookings from today to {_DAYS_AHEAD} days ahead. Which other day would suit you?")
    query = "SELECT time FROM bookings WHERE day = ? GROUP BY time HAVING COUNT(*) >= ?"
    full = {row["time"] for row in db.execute(query, (str(day), _TABLES))}
    return [
        time for time in _SITTINGS if f"{time:%H:%M}" not in full and dt.datetime.combine(day, time, _ZONE) > _now()
    ]


def _require_free(db: sqlite3.Connection, day: dt.date, time: dt.time) -> None:
    if time.replace(tzinfo=None) not in (free := _free(db, day)):
        text = f"Sorry, we have no table at {time:%H:%M}. {_offer(day, free)}"
        raise Refused(ToolResult(text, options=_buttons(day, free)))


def _find_own(db: sqlite3.Connection, reference: str, user: User) -> sqlite3.Row:
    rows: list[sqlite3.Row] = db.execute("SELECT * FROM bookings WHERE user = ?", (user.id,)).fetchall()
    for row in rows:
        if "".join(filter(str.isdigit, reference)) == str(_FIRST_NUMBER + row["id"]):
            return row
    raise Refused("I can't find a booking of yours with that reference. Ask me for your bookings to see them all.")


def _offer(day: dt.date, free: list[dt.time]) -> str:
    times = ", ".join(f"{time:%H:%M}" for time in free)
    return f"On {_day(day)} we have tables at {times}." if free else f"On {_day(day)} we have no tables left."


def _buttons(day: dt.date, free: list[dt.time]) -> dict[str, dict[str, object]]:
    """Each button's label, and the arguments that pressing it fills in."""
    return {f"{time:%H:%M}": {"day": day, "time": time} for time in free}


def _describe(row: sqlite3.Row) -> str:
    when = _when(dt.date.fromisoformat(row["day"]), dt.time.fromisoformat(row["time"]))
    return f"TB-{_FIRST_NUMBER + row['id']} ({row['name']}, party of {row['guests']}, {when})"


def _when(day: dt.date, time: dt.time) -> str:
    return f"{_day(day)} at {time:%H:%M}"


def _day(day: dt.date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def _now() -> dt.datetime:
    return dt.datetime.now(_ZONE)
