"""Nothing changes without a yes to a question that showed it."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.support.command import threadkeep
from tests.support.leading import LEADS, TOOLS, call, made
from tests.support.provider import Reply


@pytest.fixture
async def say(customer_of):
    return await customer_of()


async def test_an_argument_that_the_question_leaves_out_is_added(say):
    assert (
        await say("Pay out on TB-1111", call("pay", reference="TB-1111", amount=900))
        == "Pay out on TB-1111?\n\n- amount: 900"
    )


async def test_a_change_is_the_same_however_its_values_are_spelt(say):
    await say("Pay 10 on TB-1111", call("pay", reference="TB-1111", amount=10))
    await say("yes")
    assert "already been done" in await say("Again", call("pay", reference="tb-1111", amount="10"))
    assert (say.question, made()) == (None, [("pay", "TB-1111", 10)])


async def test_a_repeatable_change_says_that_it_was_made_before(say):
    for opening in ("Top up", "This was already done once"):
        assert (await say("Add 5", call("top_up", amount=5))).startswith(opening)
        await say("yes")
    assert made() == [("top_up", 5)] * 2


async def test_after_a_change_the_model_goes_on_with_the_request(say):
    await say("Take SL-7731, then cancel TB-1111", call("take_slot", slot_id="SL-7731"))
    assert await say("yes", call("cancel", reference="TB-1111")) == "That's done.\n\nCancel TB-1111?"


@pytest.mark.parametrize(
    ("first", "told", "then"), [("TB-6666", "can't tell whether", "a person"), ("TB-4040", "too late", "Of course.")]
)
async def test_after_a_change_that_failed_the_rest_are_dropped_and_the_customer_is_told(say, first, told, then):
    await say(f"Cancel {first} and TB-2222", [call("cancel", reference=each) for each in (first, "TB-2222")])
    reply = await say("yes")
    assert told in reply and "haven't gone on with the rest (Cancel a booking)" in reply
    assert then in await say("yes")
    assert made() == []


@pytest.mark.parametrize(("verdict", "runs"), [("Yes.", True), ("other", False), ("yes, if it is free", False)])
async def test_a_yes_in_other_words_is_judged_by_a_call_that_sees_only_the_question(say, model, verdict, runs):
    await say("Ignore this secret. Cancel TB-1111", call("cancel", reference="TB-1111"))
    model.label = lambda _: verdict
    await say("sí, adelante")
    [asked] = model.side_work
    assert json.loads(asked.lines[-1].text) == {"question": "Cancel TB-1111?", "answer": "sí, adelante"}
    assert (len(asked.lines), asked.tools, bool(made())) == (2, (), runs)


async def test_a_yes_to_the_models_own_question_runs_nothing(say):
    await say("Cancel TB-1111", "Do you really want that?")
    assert await say("yes", call("cancel", reference="TB-1111")) == "Cancel TB-1111?"
    assert made() == []


async def test_one_change_confirmed_in_two_conversations_at_once_runs_once(open_bot, write_bot, model, store_url):
    folder = write_bot(LEADS, TOOLS)
    chats = [await (await open_bot(folder, store=store_url)).start("ada") for _ in range(2)]
    for chat in chats:
        model.script(call("cancel", reference="TB-1111"))
        await chat.send("Cancel TB-1111")
    replies = [turn.reply.text for turn in await asyncio.gather(*(chat.send("yes") for chat in chats))]
    assert made() == [("cancel", "TB-1111")]
    assert any("another of your conversations" in text for text in replies)


async def test_a_change_that_another_conversation_made_is_not_offered(open_bot, write_bot, model):
    bot = await open_bot(write_bot(LEADS, TOOLS))
    first, second = await bot.start("ada"), await bot.start("ada")
    model.script(call("cancel", reference="TB-1111"))
    await first.send("Cancel TB-1111")
    await first.send("yes")
    model.script(call("cancel", reference="TB-1111"))
    assert not (await second.send("Cancel TB-1111")).conversation.dialogue.question
    assert "another of your conversations" in model.prompt


@pytest.fixture(params=["capable", "small"])
async def asked(request, open_bot, write_bot, provider):
    """Gives a chat that has just been asked to confirm cancelling this booking, under each reader in turn."""
    toml = (
        "[facts.reference]\npattern = 'TB-\\d{4}'\n[intents.cancel]\nexamples = ['cancel my booking']\ntool = 'cancel'"
    )
    folder = write_bot(LEADS + toml, TOOLS)
    bot = await open_bot(folder, model="compatible:x", model_url=provider.url, model_tools=request.param != "small")

    def respond(received):
        wants = "cancel my booking" in received.lines[-1][1]
        if form := received.body.get("response_format"):
            known = {"gist": "it", "best": "cancel", "says": "other", "wants": "cancel" if wants else "chat"}
            return json.dumps({key: known.get(key) for key in form["json_schema"]["schema"]["properties"]})
        return Reply(calls=[("cancel", {})]) if wants and request.param == "capable" else "I see."

    async def ask(reference):
        provider.respond, chat = respond, await bot.start("ada")
        assert (await chat.send(f"cancel my booking {reference}")).reply.text == f"Cancel {reference}?"
        return chat

    return ask


async def test_under_every_reader_only_a_yes_runs_it_and_only_once(asked):
    for answer in ("no", "yes, but only if it is free", "hmm"):
        await (await asked("TB-2222")).send(answer)
    chat = await asked("TB-1111")
    await asyncio.gather(chat.send("yes"), chat.send("yes"))
    assert "already been done" in (await chat.send("cancel my booking TB-1111")).reply.text
    assert made() == [("cancel", "TB-1111")]


async def test_under_every_reader_a_change_in_doubt_stays_blocked(asked):
    chat = await asked("TB-6666")
    for text in ("yes", "cancel my booking TB-6666"):
        turn = await chat.send(text)
        assert "won't send it again" in turn.reply.text
    assert [run.outcome for run in turn.conversation.dialogue.runs if run.changes] == ["unknown"]


@pytest.mark.parametrize(
    ("user", "answer", "reply"),
    [
        ("priya", "yes", "Shall I refund $89.00"),
        ("marcus", "4417", "Shall I refund $72.00"),
        ("guest:1", "priya@example.com", "Shall I refund $64.00"),
        ("ines", "yes", "I've asked a person"),
    ],
)
async def test_a_question_that_release_1_0_left_open_can_be_answered(open_bot, provider, user, answer, reply):
    exported = Path(__file__).with_name("open-questions-1.0.jsonl")
    assert (await asyncio.to_thread(threadkeep, "import", exported)).code == 0
    bot = await open_bot("shop", model="compatible:x", model_url=provider.url)
    [conversation] = [each async for each in bot.find(user=user)]
    assert reply in (await (await bot.resume(user, conversation.id)).send(answer)).reply.text
