from datetime import UTC, date, datetime, time
from enum import Enum
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import create_model

from threadkeep.local import values

TUESDAY = datetime(2030, 3, 5, 10, tzinfo=UTC)


class Size(Enum):
    small = "small"
    extra_large = "extra_large"


def readings(words, kind, name="value", languages=("en",)):
    schema = values.fields(create_model("Tool", **{name: (kind, ...)}).model_json_schema())[name]
    return values.readings(words, schema, TUESDAY, languages)


@pytest.mark.parametrize(
    ("day", "spellings"),
    [
        ("2030-03-05", "today|tonight|later today|March 5th|5 de marzo|ce soir|heute Abend"),
        ("2030-03-06", "tomorrow|tommorow|tomorrow 6:30pm|mañana|明日|tomorrow evening"),
        ("2030-03-07", "on thrusday|Thursday night|day after tomorrow|pasado mañana|übermorgen|in two days"),
        ("2030-03-08", "next Friday|this coming Friday|Fri|el viernes|vendredi prochain|nächsten Freitag|金曜日"),
        ("2030-03-09", "the 9th|the ninth|9th of this month|Saturday, 9 March|3/9|2030-03-09|am 9. März"),
        ("2030-03-12", "Tuesday|in a week"),
        ("2030-03-15", "Friday next week|viernes de la próxima semana|15/3|15.03.2030"),
        ("2030-03-01", "last Friday|1 March 2030"),
        ("2030-04-02", "the 2nd|2nd of next month"),
        ("2031-03-02", "March 2nd"),
    ],
)
def test_a_day_is_read_from_today(day, spellings):
    assert {words: readings(words, date) for words in spellings.split("|")} == {w: [day] for w in spellings.split("|")}


@pytest.mark.parametrize(
    ("clock", "spellings"),
    [
        ("18:30", "half past six in the evening|6.30pm|6:30 p.m.|18h30|six thirty pm|tomorrow 6:30pm|18:30:00|630pm"),
        ("18:30", "halb sieben abends|las seis y media de la tarde|6:30 tomorrow evening"),
        ("18:45", "a quarter to 7 in the evening|sept heures moins le quart du soir"),
        ("11:45", "quarter to twelve in the morning|a quarter to noon"),
        ("17:50", "ten to six pm"),
        ("21:00", "a las nueve de la noche|9 tonight|21 Uhr|nine o'clock at night"),
        ("12:00", "noon|12pm|12 noon|midi"),
        ("00:00", "midnight|12 am"),
        ("07:05", "07:05|five past seven in the morning"),
    ],
)
def test_a_time_is_read_as_people_say_it(clock, spellings):
    assert {w: readings(w, time) for w in spellings.split("|")} == {w: [clock] for w in spellings.split("|")}


@pytest.mark.parametrize(
    ("words", "kind", "meant"),
    [
        ("at seven", time, ["07:00", "19:00"]),
        ("3ish", time, ["15:00", "03:00"]),
        ("Friday at 7pm", datetime, ["2030-03-08T19:00:00"]),
        ("four", int, [4]),
        ("three of us", int | None, [3]),
        ("seis personas", int, [6]),
        ("twenty-five", int, [25]),
        ("$1,250.50", float, [1250.5]),
        ("2,5", float, [2.5]),
        ("Extra large", Size, ["extra_large"]),
        ("smal", Size | None, ["small"]),
        ("two", Literal["1", "2"], ["2"]),
        ("No.", bool, [False]),
        ("one, two and 3", list[int], [[1, 2, 3]]),
        (" Ada Byron ", str, ["Ada Byron"]),
    ],
)
def test_words_take_the_type_of_their_parameter(words, kind, meant):
    assert readings(words, kind) == meant


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        (date, "|next week|not Friday|the day before Friday|Friday or Saturday|30 February|Monday 9 March|March|7pm"),
        (time, "|evening|before 7|7 to 9|7-9pm|25:00|7:75|for 4 people|in 2 hours|Friday"),
        (datetime, "Friday|7pm"),
        (int, "|2.5|3 or 4|7pm|19:30|ORD-4471|it is due tomorrow|a few"),
        (Literal["paid", "sent"], "unpaid|not sent|"),
    ],
)
def test_what_is_unclear_is_not_guessed(kind, spellings):
    assert {words: found for words in spellings.split("|") if (found := readings(words, kind))} == {}


def test_a_bots_region_orders_dates_and_completes_phone_numbers():
    assert readings("8/4", date, languages=["en-GB"]) == ["2030-04-08"]
    assert readings("020 7946 0958", str, "phone", ["en-GB"]) == ["+442079460958"]
    assert readings("it's +1 (202) 555-0143", str, "phone_number") == ["+12025550143"]
    assert readings("020 7946 0958", str, "phone") == ["020 7946 0958"]
    assert readings("12", str, "phone") == []


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from("0 7 31 99999 ² ٣ : . - / half to march friday last in week year ago pm é".split())))
def test_any_words_give_a_valid_value_or_none(words):
    for kind in (date, time, datetime):
        for found in readings(" ".join(words), kind):
            assert kind.fromisoformat(found)
    assert all(isinstance(found, int) for found in readings("".join(words), int))


def test_a_phone_number_beside_a_day_is_not_its_year():
    assert readings("March 5 4155550123", date) == []
