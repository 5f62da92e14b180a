"""No part of a request is lost because another part ended the turn."""

import pytest

from tests.support.leading import call

GYM = """
import datetime as dt
from threadkeep import Refused, tool

def timetable(day: dt.date) -> list:
    return [{"name": "Spin"}]

def _ask_to_join(name: str) -> str:
    if name == "Yoga":
        raise Refused("Yoga is full.")
    return f"Join {name}?"

@tool(confirm=_ask_to_join)
def join(name: str) -> str:
    return f"You are in {name}, as GY-100{len(name)}."

@tool(confirm="Leave {place_id}, because of {reason}?")
def leave(reason: str, place_id: str) -> str:
    return "You have left."
"""
HOURS = '[intents.hours]\nexamples = ["when are you open"]\nreply = "From nine to five."\n'


@pytest.fixture
async def say(customer_of):
    return await customer_of(HOURS, GYM, {"towels.md": "# Towels\n\nTowels are free."})


def joins(*names):
    return [call("join", name=name) for name in names]


async def test_a_change_that_is_refused_does_not_hold_up_the_others(say):
    reply = await say("Spin, Yoga and Boxing", joins("Spin", "Yoga", "Boxing"), "Sorry.")
    assert reply.startswith("Yoga is full.\n\nSorry.") and "1. Join Spin?\n\n2. Join Boxing?" in reply


async def test_a_change_that_is_spelt_in_two_ways_is_asked_about_once(say):
    spellings = [call("leave", reason="work", place_id=each) for each in ("GY-1004", "gy-1004")]
    assert "2. Join Boxing?" in await say("Leave GY-1004, and join Boxing", [*spellings, *joins("Boxing")])


async def test_a_yes_that_says_more_is_read(say, model):
    await say("Spin and Boxing", joins("Spin", "Boxing"))
    model.label = lambda _: "yes"
    assert (await say("Yes. Are towels free?", "Towels are free.")).endswith("as GY-1006.\n\nTowels are free.")


async def test_a_no_that_says_more_is_read_and_the_model_knows_what_it_dropped(say, model):
    await say("Spin", joins("Spin"))
    model.label = lambda _: "no"
    assert await say("Not Spin. Are towels free?", "Towels are free.") == "Towels are free."
    assert "said no to “Join Spin?”" in say.told


async def test_the_model_hears_of_a_bad_call_though_another_awaits_a_yes(say):
    calls = [*joins("Spin"), call("leave", reason="work", place_id="GY-9999")]
    assert await say("Spin instead of my class", calls, "Which place is it?") == "Which place is it?\n\nJoin Spin?"
    assert "an identifier that nobody gave" in say.told


@pytest.mark.parametrize("other", [call("timetable", day="2031-05-02"), call("search_articles", query="towels")])
async def test_a_fixed_reply_leaves_room_for_the_rest_of_the_answer(say, other):
    reply = await say("Horario, y otra cosa", [call("fixed_reply", name="hours"), other], "And the rest.")
    assert reply == "From nine to five.\n\nAnd the rest."


async def test_one_of_several_tasks_for_a_tool_can_be_dropped(say):
    await say("Spin and Boxing", joins("Spin", "Boxing"))
    drops = [call("drop_task", tool="join", value=value) for value in ("Zumba", "boxing")]
    assert await say("Leave out the second", *drops) == "Join Spin?"
    assert [task.arguments for task in say.turn.conversation.dialogue.tasks] == [{"name": "Spin"}]


async def test_a_task_can_be_dropped_while_a_person_is_on_offer(say):
    await say("Spin", joins("Spin"))
    await say("Is it hard?", call("no_answer"))
    await say("Olvida la clase", call("drop_task"))
    assert say.turn.conversation.dialogue.tasks == ()


async def test_a_value_that_the_model_corrected_is_not_awaited(say):
    await say("What is on?", call("timetable", day="Friday"), call("timetable", day="2031-05-02"), "Spin.")
    assert say.question is None


async def test_what_was_cancelled_can_be_made_again_whichever_argument_names_it(say):
    for step in (*joins("Spin"), call("leave", reason="work", place_id="GY-1004")):
        await say("Please", step)
        await say("yes")
    assert await say("Spin after all", joins("Spin")) == "Join Spin?"


@pytest.mark.parametrize(("answer", "changes"), [("ok, leave it", 0), ("yes please", 1)])
async def test_a_refusal_is_no_yes_though_it_holds_the_tools_own_verb(say, answer, changes):
    await say("Leave GY-1004", call("leave", reason="work", place_id="GY-1004"))
    await say(answer)
    assert sum(run.changes for run in say.turn.conversation.dialogue.runs) == changes
