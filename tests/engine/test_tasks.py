"""A task is a tool call being filled in, typed by the function's signature."""

import pytest

from tests.support.leading import TOOLS, call, made
from tests.support.narrow import answering

FRIDAY, SATURDAY = "2031-05-02", "2031-05-03"


@pytest.fixture
async def say(customer_of):
    return await customer_of()


async def test_a_value_can_be_corrected_until_the_yes(say):
    assert "Friday 2031-05-02\n- guests: 4" in await say("Friday for 4", call("book", day=FRIDAY, guests=4))
    assert "Saturday 2031-05-03\n- guests: 4" in await say("no, make it Saturday", call("book", day=SATURDAY))
    assert (await say("yes", "Enjoy.")) == "Booked as TB-1001.\n\nEnjoy."
    assert (made(), say.question) == ([("book", SATURDAY, 4)], None)


async def test_a_value_that_does_not_fit_goes_back_to_the_model_before_anyone_is_asked(say):
    assert await say("Friday for us", call("book", day=FRIDAY, guests="we are 4"), "How many?") == "How many?"
    assert "guests: Input should be a valid integer" in say.told
    assert say.question == "fact"
    assert "guests: 4" in await say("four", call("book", guests=4))


async def test_a_side_question_is_answered_and_the_task_goes_on_but_is_asked_again(say):
    await say("Friday for 4", call("book", day=FRIDAY, guests=4))
    assert await say("Do you have a terrace?", "We might. Shall I book it?") == "We might. Shall I book it?"
    assert f'Unfinished task: book {{"day":"{FRIDAY}","guests":4}}' in say.told
    assert "Shall I book a table?" in await say("yes", call("book"))
    assert made() == []


async def test_a_second_booking_starts_empty_even_if_its_values_are_facts(customer_of):
    say = await customer_of("[facts.day]\n[facts.guests]")
    await say("Friday for 4", call("book", day=FRIDAY, guests=4))
    await say("yes")
    assert say.turn.conversation.facts["guests"].value == "4"
    await say("Another table, please", call("book"), "For when?")
    assert "day: missing; guests: missing" in say.told


@pytest.mark.parametrize("how", ["no", "verdict", "drop_task"])
async def test_a_declined_task_is_gone(say, model, how):
    await say("Friday for 4", call("book", day=FRIDAY, guests=4))
    model.label = lambda _: "No." if how == "verdict" else "other"
    await say("no" if how == "no" else "mejor no", *[call("drop_task")] * (how == "drop_task"))
    assert await say("ok") == "Of course."
    assert ("Unfinished" in say.told, say.turn.conversation.dialogue.tasks, made()) == (False, (), [])


async def test_a_booking_that_was_cancelled_can_be_made_again(say):
    for text, step in (
        ("Friday for 4", call("book", day=FRIDAY, guests=4)),
        ("Drop it", call("cancel", reference="TB-1001")),
    ):
        await say(text, step)
        await say("yes")
    await say("Friday for 4 after all", call("book", day=FRIDAY, guests=4))
    await say("yes")
    assert [change[0] for change in made()] == ["book", "cancel", "book"]


async def test_a_slot_that_was_listed_some_turns_ago_can_be_booked(say):
    await say("What is free on Friday?", call("free_slots", day=FRIDAY), "There is one at 19:00.")
    await say("Let me think.")
    assert await say("I'll take it", call("take_slot", slot_id="SL-7731")) == "Take SL-7731?"
    assert '[{"slot_id":"SL-7731","time":"19:00:00"}]' in say.model.prompt


async def test_two_arguments_of_one_shape_stay_apart(customer_of):
    tools = "import threadkeep as t\n@t.tool(confirm='From {old} to {order_id}?')\ndef swap(old, order_id): ..."
    say = await customer_of("[facts.order_id]\npattern = 'ORD-\\d{4}'", tools)
    step = call("swap", old="ORD-2222", order_id="ORD-1111")
    assert await say("Move it to ORD-1111 from ORD-2222", step) == "From ORD-2222 to ORD-1111?"


BOOKING = """name = "Pot"
[intents.book]
examples = ["book a table", "I'd like to reserve a table"]
tool = "book"
"""


async def test_under_narrow_questions_values_are_read_asked_for_again_and_corrected(open_bot, write_bot, model):
    chat = await (await open_bot(write_bot(BOOKING, TOOLS))).start("ada")

    async def say(text, **answers):
        answering(model, **answers)
        return (await chat.send(text)).reply.text

    assert "What day" in await say("book a table", wants="book")
    assert "What day" in await say("I don't know yet", wants="chat")
    assert "What guests" in await say(FRIDAY)
    assert "Friday" in await say("we are 4", wants="book", guests="4")
    assert "Saturday" in await say(f"no, make it {SATURDAY}", says="change", day=SATURDAY)
    assert (await say("yes"), made()) == ("Booked as TB-1001.", [("book", SATURDAY, 4)])


async def test_a_bare_number_after_a_side_question_goes_on_with_the_refund(shop, model):
    model.script(call("refund_order"), "What is your order number?", "You have 30 days.", call("refund_order"))
    chat = await shop.start("priya")
    for text in ("I want a refund", "What is your returns policy?"):
        await chat.send(text)
    assert "Shall I refund $89.00 for order ORD-4471" in (await chat.send("4471")).reply.text


async def test_the_task_that_is_dropped_has_the_value_whole(say):
    await say("Two tables", [call("book", day=FRIDAY, guests=4), call("book", day=SATURDAY, guests=2)])
    await say("Olvida la de dos", call("drop_task", value="2"))
    assert [task.arguments["guests"] for task in say.turn.conversation.dialogue.tasks] == [4]
