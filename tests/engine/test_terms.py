"""A yes is for the terms that were shown, for a limited time, and may cover several changes."""

from datetime import timedelta

import pytest
import time_machine

from tests.support import billing
from tests.support.billing import write
from tests.support.leading import LEADS, Customer, call, made
from threadkeep.core.conversation import now


@pytest.fixture
async def say(customer_of):
    return await customer_of(tools=billing.TOOLS)


async def test_a_price_that_has_changed_is_asked_about_again(say):
    await say("Gold, please", call("move", plan="gold"))
    write("price", "99")
    assert (await say("yes")).endswith("so I haven't made this change.\n\nMove you to gold for $99?")
    assert made() == []
    await say("yes")
    assert made() == [("move", "gold", 99)]


async def test_a_condition_that_no_longer_holds_stops_the_change(say):
    await say("Gold, please", call("move", plan="gold"))
    write("sold out")
    assert (await say("yes")).startswith("That plan is sold out.")
    assert (made(), say.question) == ([], None)


REMOVE = """
@tool(confirm="Shall I remove {thing}?")
def remove(thing: str = "everything"):
    open("made.jsonl", "a").write(f'["{thing}"]\\n')
"""


@pytest.mark.parametrize(
    ("old", "new", "asked"),
    [
        ("thing:", "item:", "Shall I remove everything?"),
        ("remove {", "destroy {", "Shall I destroy lamp?"),
        ('"everything"', '"everything", fee: int = 5', "Shall I remove lamp?"),
    ],
)
async def test_a_yes_does_not_outlast_a_change_of_the_tool(open_bot, write_bot, model, store_url, old, new, asked):
    say = Customer(await (await open_bot(write_bot(LEADS, REMOVE), store=store_url)).start("ada"), model)
    assert await say("Remove the lamp", call("remove", thing="lamp")) == "Shall I remove lamp?"
    edited = REMOVE.replace(old, new).replace("{thing}", "{item}" if new == "item:" else "{thing}")
    say.chat = await (await open_bot(write_bot(LEADS, edited), store=store_url)).resume("ada", say.chat.id)
    assert (await say("yes")).endswith(asked) and made() == []


@pytest.mark.parametrize(("minutes", "runs"), [(59, True), (61, False), (60 * 24 * 20, False)])
async def test_in_a_live_chat_a_yes_counts_for_an_hour(say, minutes, runs):
    await say("Gold, please", call("move", plan="gold"))
    with time_machine.travel(now() + timedelta(minutes=minutes)):
        assert (await say("ok")).startswith("You are on gold." if runs else "Move you to gold for $10?")
        await say("ok")
    assert made() == [("move", "gold", 10)]


def moves(*plans):
    return [call("move", plan=plan) for plan in plans]


@pytest.mark.parametrize("one_at_a_time", [False, True])
async def test_the_changes_of_one_request_share_one_question_and_run_in_order(say, model, one_at_a_time):
    first, *rest = moves("gold", "silver", "tin")
    model.more = lambda _: rest.pop(0) if rest else "I have moved you."
    assert await say("Gold, silver and tin", first if one_at_a_time else [first, *rest]) == (
        "Please check these changes:\n\n1. Move you to gold for $10?\n\n2. Move you to silver for $10?\n\n"
        "3. Move you to tin for $10?\n\nSay yes to agree to all of them, or tell me what to correct or leave out."
    )
    assert await say("yes", "Bye.") == "You are on gold.\n\nYou are on silver.\n\nYou are on tin.\n\nBye."
    assert [plan for _, plan, _ in made()] == ["gold", "silver", "tin"]
    assert len(model.asked_for_more) == (3 if one_at_a_time else 0)


async def test_one_of_them_can_be_corrected_or_left_out_and_all_can_be_refused(say):
    await say("A, B and C", [call("refund", order=order, amount=5) for order in "ABC"])
    assert "1. Refund $5 on A, less $10?\n\n2. Refund $7 on B, less $10?\n\n3. Refund $5 on C" in await say(
        "Make B 7", call("refund", order="B", amount=7)
    )
    reply = await say("Not A, and B 8", [call("drop_task", value="A"), call("refund", order="B", amount=8)])
    assert "1. Refund $8 on B, less $10?\n\n2. Refund $5 on C, less $10?\n\nSay yes" in reply
    assert await say("no") == "All right, I haven't changed anything."
    assert (say.turn.conversation.dialogue.tasks, made()) == ((), [])


async def test_a_change_that_was_left_unanswered_does_not_join_a_new_request(say):
    await say("Gold", call("move", plan="gold"))
    assert await say("Rather refund A", call("refund", order="A", amount=5)) == "Refund $5 on A, less $10?"
    await say("yes")
    assert made() == [("refund", "A", 5)]


async def test_changes_that_share_a_yes_stop_at_the_first_that_waits(say):
    await say("All of it", [*moves("gold"), call("refund", order="A", amount=90), *moves("tin")])
    reply = await say("yes")
    assert (
        reply.startswith("You are on gold.\n\nYour request (Refund an order: A) is waiting")
        and "the rest (Move to a plan)" in reply
    )
    assert made() == [("move", "gold", 10)]


async def test_a_tool_can_hand_over_and_is_then_not_recorded_as_done(say):
    await say("Merge mine", call("merge", account="mine"))
    assert (await say("yes")).startswith("A colleague does that.\n\nI've asked a person")
    state = say.turn.conversation
    assert (state.status, state.handoff.reason, state.dialogue.runs[-1].outcome) == ("waiting", "merge", "refused")


async def test_a_lookup_can_hand_over(say):
    assert (await say("I have a complaint", call("complaints"))).startswith("A colleague will read this.\n\nI've asked")


async def test_a_refusal_that_is_returned_and_not_raised_is_no_success(say):
    await say("Merge his", call("merge", account="his"))
    assert (await say("yes")).startswith("Not yours.")
    assert say.turn.conversation.dialogue.runs[-1].outcome == "refused"


async def test_a_hook_that_hands_over_does_not_hide_a_change_that_was_made(open_bot, write_bot, model):
    folder = write_bot(LEADS, billing.TOOLS)
    hook = "from threadkeep import HandOver\n"
    hook += "def on_reply(text):\n    return HandOver('Wait.') if 'You are' in text else None"
    (folder / "hooks.py").write_text(hook)
    say = await billing.agreed(await open_bot(folder), model, "move", plan="gold")
    assert say.turn.reply.text.startswith("That's done. Wait.")


async def test_a_question_that_only_lists_arguments_follows_the_models_words_if_they_pass(customer_of, model):
    say = await customer_of()
    model.more = lambda _: "That is 2 seats by the window."
    asked = await say("A table on 6 March 2030, please", call("book", day="2030-03-06", guests=2))
    assert asked.startswith("That is 2 seats by the window.\n\nShall I book a table?")
    await say("no")
    model.judge = lambda request: request.schema["title"] != "check_claims"
    assert (await say("For 3, then", call("book", day="2030-03-06", guests=3))).startswith("Shall I book a table?")


async def test_changes_that_are_called_for_together_also_get_the_models_words(customer_of, model):
    say = await customer_of()
    model.more = lambda _: "That is 2 seats on each day."
    asked = await say(
        "A table on 6 and 7 March 2030", [call("book", day=f"2030-03-0{day}", guests=2) for day in (6, 7)]
    )
    assert asked.startswith("That is 2 seats on each day.\n\nPlease check these changes:")
