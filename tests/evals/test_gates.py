"""Calls, stand-ins, the clock, recordings and simulated customers."""

import json
import re
from datetime import timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.command import threadkeep
from tests.support.provider import Failure, Reply

BOT = 'name = "Pot"\ntimezone = "Pacific/Auckland"\nrules = ["Be brief."]\n[memory]\nstrategy = "window"\n[handoff]'
TOOLS = '''
import datetime as dt
from threadkeep import tool

@tool(confirm=False)
def free_slots(day: dt.date) -> str:
    """See what is free."""
    open("ran", "a").close()
    return f"It is {dt.datetime.now(dt.UTC):%Y-%m-%d %H:%M} in Greenwich, and {dt.datetime.now():%H:%M} here."

def _ask(day, guests):
    open("asked", "a").close()
    return f"Book for {guests} on {day}?"

@tool(confirm=_ask, repeatable=True)
def book(day: dt.date, guests: int) -> str:
    """Book a table."""
    open("ran", "a").close()
    return f"Booked for {guests // (guests != 13)}."
'''
FOR_FOUR = "calls.book = { guests = 4, day = 2026-03-06 }"


def waiter(request):
    """Books for the number in the message, looks up what is free, and repeats what a tool said."""
    role, last = request.lines[-1]
    said = last.rpartition("[The user's message]\n")[2]
    if role == "tool":
        return last
    if "free" in said:
        return Reply(calls=[("free_slots", {"day": "2026-03-06"})])
    guests = re.search(r"for (\d+)", said)
    return Reply(calls=[("book", {"day": "2026-03-06", "guests": guests[1]})]) if guests else "Gladly."


@pytest.fixture
def bot(write_bot, hosted):
    folder, hosted.respond = write_bot(BOT, TOOLS), waiter
    (folder / "tests").mkdir()
    return folder


@pytest.fixture
def play(bot):
    def play(toml, *flags):
        (bot / "tests/a.toml").write_text(toml)
        return threadkeep("test", bot, *flags)

    return play


def script(*turns, more=""):
    return f'[[conversations]]\nname = "It books"\n{more}\nturns = [{", ".join("{" + it + "}" for it in turns)}]'


def booking(guests, check=FOR_FOUR, more=""):
    return script(f'say = "A table for {guests}", calls = {{}}', f'say = "yes", {check}', more=more)


@pytest.mark.parametrize(
    ("guests", "check", "fault"),
    [
        (4, FOR_FOUR, None),
        (4, 'calls.book = { guests = "4", day = "2026-03-06" }', None),
        (40, FOR_FOUR, 'should be called, but the bot called book(day="2026-03-06", guests=40)'),
        (4, "calls = {}", "guests=4) should not be called"),
        (4, "calls.book = [{}, { guests = 4 }]", "should be called, but the bot made no such call"),
        (13, "calls.book = { guests = 13 }", "guests=13) failed"),
    ],
)
def test_a_calls_arguments_are_checked_as_the_tool_reads_them(play, guests, check, fault):
    run = play(booking(guests, check))
    assert run.code == bool(fault), run.output
    assert (fault or "1 of 1 passed") in run.output


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (booking(4, "calls.book = { guest = 4 }"), "no argument 'guest'; did you mean 'guests'?"),
        (booking(4, 'calls.book = { guests = "four" }'), "book cannot take guests = four"),
        (booking(4, "calls.bok = {}"), "no tool 'bok'"),
        (booking(4, 'calls.book = "4"'), "should be a table"),
        (booking(4, more='now = "03/04/2026"'), "such as 2026-03-02T09:30:00"),
        (booking(4, more="now = 20260304"), "such as 2026-03-02T09:30:00"),
        (booking(4, more='stand_ins.book = { return = "x" }'), "did you mean 'returns'?"),
        (booking(4, more="attributes.age = 7"), "attributes: age must be a string"),
        (booking(4, more="stand_ins.book = {}"), "exactly one of"),
        (booking(4, more='stand_ins.free_slots = { returns = "x", question = "y" }'), "asks for no confirmation"),
        ('[[customers]]\nname = "A"\ngoal = "Eat."', "something to be judged by"),
        ("now = 2026-03-02", "no [[conversations]]"),
    ],
)
def test_a_mistake_in_a_test_is_named_before_any_model_is_asked(play, hosted, toml, cause):
    assert cause in play(toml).code
    assert not hosted.requests


@pytest.mark.parametrize(
    ("stand_in", "shown"),
    [
        ('{ returns = "Table 9 is yours." }', "Table 9"),
        ('[{ when = { guests = 2 }, returns = "Two." }, { refuses = "We are full." }]', "We are full."),
        ('{ refuses = "Not then.", options = ["Saturday", "Sunday"] }', "- Sunday"),
        ("{ fails = true }", "whether"),
    ],
)
def test_a_stand_in_answers_and_the_tool_never_runs(play, stand_in, shown):
    run = play(f"stand_ins.book = {stand_in}\n" + booking(4, f'{FOR_FOUR}, contains = "{shown}"'))
    assert run.code == 0, run.output
    assert (Path("ran").exists(), Path("asked").exists()) == (False, True)


def test_a_stand_in_may_word_the_question_too(play):
    stand_in = 'stand_ins.book = { returns = "Done.", question = "Really?" }'
    assert play(script('say = "A table for 4", contains = "Really?"', more=stand_in)).code == 0
    assert not Path("asked").exists()


def test_a_call_that_no_stand_in_fits_fails_the_test_and_runs_nothing(play):
    run = play(script('say = "What is free?"', more='stand_ins.free_slots = { when.day = 2026-01-01, returns = "x" }'))
    assert 'no stand-in fits the call free_slots(day="2026-03-06")' in run.output
    assert (run.code, Path("ran").exists()) == (1, False)


def test_a_test_signs_its_user_in_with_attributes(play, bot):
    tools = "def free_slots(day, user):\n    return f\"{user.id} is {user.attributes['plan']}.\""
    (bot / "tools.py").write_text(f"from threadkeep import tool\n@tool(confirm=False)\n{tools}")
    signed_in = 'user = "ada"\nattributes = { plan = "gold", _key = "s3cret-value" }'
    assert play(script('say = "free?", contains = "ada is gold"', more=signed_in), "--record").code == 0
    [recording] = bot.glob("tests/recordings/a/*.json")
    assert "s3cret" not in recording.read_text()


def test_the_prompt_and_the_tools_see_the_tests_clock_in_the_bots_zone(play, hosted):
    turns = (
        'say = "free?", contains = "2026-03-01 20:30 in Greenwich, and 09:30 here"',
        'say = "free?", now = 2026-03-05T08:00:00Z, contains = "05 08:00"',
    )
    run = play("now = 2026-03-02T09:30:00\n" + script(*turns))
    assert run.code == 0, run.output
    assert "Monday 2026-03-02, 09:30" in hosted.requests[0].text


@pytest.mark.parametrize("tools", ["true", "false"])
def test_a_replay_needs_no_model_and_reads_as_the_recorded_one_did(play, hosted, monkeypatch, tools):
    monkeypatch.setenv("THREADKEEP_MODEL_TOOLS", tools)
    if tools == "false":  # The guard stops a small model in the middle of its reply.
        hosted.respond = lambda _: "Hello there. See https://made.example/up for more. And so on."
    toml = script('say = "What is free?"', 'say = "Tell me a story"')
    recorded = play(toml, "--record", "--verbose")
    assert ("tools" in hosted.requests[0].body) == (tools == "true")
    hosted.reset()
    for name in ("MODEL", "MODEL_URL", "MODEL_TOOLS"):
        monkeypatch.delenv(f"THREADKEEP_{name}")
    replayed = play(toml, "--replay", "--verbose")
    assert (recorded.code, replayed.code, hosted.requests) == (0, 0, [])
    assert replayed.output.splitlines()[1:-1] == recorded.output.splitlines()[1:-2]


def test_a_replay_has_the_claims_checks_verdicts_and_the_time_of_its_recording(play, hosted, time_machine):
    toml = script('say = "Is my table booked?", contains = "4 places", lacks = "booked"')
    hosted.script("It is booked for 4.", "There are 4 places.")
    hosted.judge = lambda request: "It is booked" not in request.text
    assert (play(toml, "--record").code, len(hosted.checks)) == (0, 2)
    hosted.reset()
    time_machine.move_to(timedelta(days=3, hours=5))
    run = play(toml, "--replay")
    assert (run.code, hosted.requests, hosted.checks) == (0, [], []), run.output


def test_the_claims_check_rests_on_what_a_stand_in_returned(play, hosted):
    hosted.judge = lambda request: '"result":"Table 9 is free."' in request.text
    stand_in = 'stand_ins.free_slots = { returns = "Table 9 is free." }'
    run = play(script('say = "What is free?", contains = "Table 9"', more=stand_in))
    assert (run.code, len(hosted.checks)) == (0, 1), run.output


def test_a_replay_still_runs_the_bots_code(play, bot):
    toml = booking(4, f'{FOR_FOUR}, contains = "Booked for 4"')
    assert play(toml, "--record").code == 0
    (bot / "tools.py").write_text(TOOLS.replace('f"Booked for', 'f"Lost for'))
    assert play(toml, "--replay").code == 1


def test_a_changed_prompt_is_shown_and_no_pass_rate_excuses_it(play, bot):
    assert "make one with --record" in play(booking(4), "--replay").output
    play(booking(4), "--record")
    (bot / "bot.toml").write_text(BOT.replace("brief", "curt"))
    run = play(booking(4), "--replay", "--pass-rate", 0, "--junit", "junit.xml")
    assert run.code == 1
    assert re.search(r"prompt has changed .* --record\n +-- Be brief.\n +\+- Be curt.\n", run.output)
    assert "prompt has changed" in ElementTree.parse("junit.xml").find(".//error").get("message")


def test_an_outage_passes_no_test_and_spoils_no_recording(play, bot, hosted):
    toml = script('say = "Hello"')
    play(toml, "--record")
    [file] = bot.glob("tests/recordings/a/it-books-*.json")
    before, hosted.respond = file.read_text(), lambda _: Failure("server")
    run = play(toml, "--record")
    assert (run.code, file.read_text()) == (1, before)
    assert "a model failed with model_unavailable" in run.output
    file.write_text(json.dumps(json.loads(before) | {"parts": {}}))
    assert "is damaged" in play(toml, "--replay").output


def test_a_rejected_key_stops_the_run_at_once(play, hosted):
    hosted.respond = lambda _: Failure("bad_key")
    assert "THREADKEEP_MODEL_KEY" in play(booking(4) + "\n" + booking(2), "--repeat", 5, "--junit", "junit.xml").code
    assert (len(hosted.requests), ElementTree.parse("junit.xml").find("testsuite").get("errors")) == (1, "1")


def acting(*lines):
    """The customer says these lines, one after another, and the waiter is the bot's model."""
    lines = iter(lines)
    return lambda request: next(lines) if "playing a customer" in request.text else waiter(request)


def diner(more=""):
    return f'[[customers]]\nname = "Ada"\ngoal = "You want dinner with three friends."\n{FOR_FOUR}\n{more}'


def test_a_customer_is_judged_by_the_calls_and_reports_a_pass_rate(play, hosted):
    good, bad = ('Customer: "A table for 4" [END]', "yes\nAssistant: Done!", "[END]"), ("for 40", "yes [END]")
    hosted.respond = acting(*good, *bad, *good)
    run = play(
        diner("repeat = 3\npass_rate = 0.6"), "--record", "--customer-model", "compatible:actor", "--junit", "j.xml"
    )
    assert (run.code, "ok   a.toml: Ada (2 of 3, and 60% must pass)" in run.output) == (0, True), run.output
    assert [ElementTree.parse("j.xml").find("testsuite").get(it) for it in ("tests", "failures")] == ["1", "0"]
    asked = [request for request in hosted.requests if request.body["model"] == "actor"]
    assert len(asked) == 8
    assert "Assistant: Book for 4 on 2026-03-06?" in asked[1].text
    assert "2026-03-06" not in asked[0].text

    run = play(diner("repeat = 3\npass_rate = 0.9"), "--replay", "--junit", "j.xml")
    assert run.code == 1
    assert re.match(r"Passed 2 of 3.*guests=40", ElementTree.parse("j.xml").find(".//failure").get("message"))


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        (["[END]"], "left without saying anything"),
        (["Hello"] * 4, "all 4 turns"),
        (["for 4", "yes", "for 2", "yes"], "guests=2) should not be called"),
        (["I want a human"], "made no such call"),
    ],
)
def test_a_customer_who_does_not_get_just_what_they_came_for_fails(play, hosted, lines, fault):
    hosted.respond = acting(*lines)
    run = play(diner("max_turns = 4"))
    assert (run.code, fault in run.output) == (1, True), run.output
