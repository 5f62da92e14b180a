import asyncio
from pathlib import Path

import pytest

from tests.support.leading import LEADS, TOOLS, Customer, call, made
from threadkeep import Bot, ScriptedModel, ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.console import review
from threadkeep.tools import hooks

EMERGENCY = """
from threadkeep import HandOver

def on_message(text, user, conversation):
    if "breathe" in text:
        return HandOver("Call 999 now.", reason="emergency")
    if text == "who":
        return f"{user.id}, {conversation.status}"
"""


@pytest.fixture
def hooked(open_bot, write_bot, model):
    async def start(source, **settings):
        (folder := write_bot(LEADS, TOOLS)).joinpath("hooks.py").write_text(source)
        bot = await open_bot(folder, **settings)
        customer = Customer(await bot.start("ada", attributes={"_key": "sk-live-12345"}), model)
        customer.runtime = runtime_of(bot)
        return customer

    return start


async def problems(say):
    state = await say.chat.state()
    return [case.detail for case in await review.latest(say.runtime.store, "tool_failed", state.created_at, 10)]


@pytest.mark.parametrize("status", ["bot", "waiting", "human", "resolved"])
async def test_a_hook_answers_in_every_status_with_no_model(hooked, model, status):
    say = await hooked(EMERGENCY)
    await say.chat.set_status(status)
    seen = "bot" if status == "resolved" else status
    assert await say("who") == f"ada, {seen}"
    assert (say.turn.conversation.status, say.turn.reply.wording, model.requests) == (seen, "code", [])
    assert (await say("I cannot breathe")).startswith("Call 999 now.")
    assert say.turn.conversation.status == ("human" if status == "human" else "waiting")


async def test_an_emergency_in_the_queue_is_told_to_the_team_once_and_keeps_its_place(hooked, eventually):
    told = []
    say = await hooked(EMERGENCY, on_handoff=lambda event: told.append(event["data"]["reason"]))
    since = (await say.chat.set_status("waiting")).handoff.since
    await say("I cannot breathe")
    assert await say("I still cannot breathe") == "Call 999 now."
    assert (await say.chat.send("hello?")).reply is None
    await eventually(lambda: len(told) >= 2)
    assert (sorted(told), say.turn.conversation.handoff.since) == (["emergency", "owner"], since)


async def test_after_a_hand_back_the_bot_answers_only_what_no_hook_did(hooked, model):
    say = await hooked(EMERGENCY)
    await say.chat.set_status("human")
    await say.chat.send("Do you have parking?")
    await say("who")
    await say.chat.set_status("bot")
    await asyncio.gather(*say.runtime.engine.running)
    assert [each.reply_to for each in await say.chat.messages() if each.reply_to] == [2, 1]


async def test_a_spent_budget_does_not_keep_a_message_from_the_hook(hooked):
    say = await hooked(EMERGENCY, spend_cap=0.0005)
    await say("Tell me a story", "Once upon a time.")
    with pytest.raises(ThreadkeepError) as refused:
        await say("And another")
    assert refused.value.code == "spend_cap"
    assert (await say("I cannot breathe")).startswith("Call 999 now.")


async def test_a_hooks_answer_closes_the_open_confirmation(hooked):
    say = await hooked(EMERGENCY)
    await say("Cancel TB-1001", call("cancel", reference="TB-1001"))
    await say("who")
    await say("yes", "Anything else?")
    assert made() == []


@pytest.mark.parametrize("body", ["raise KeyError(user.attributes['_key'])", "time.sleep(2)", "return True"])
async def test_a_message_goes_on_when_its_hook_fails(hooked, monkeypatch, caplog, body):
    monkeypatch.setattr(hooks, "SECONDS", 0.5)
    say = await hooked(f"import time\ndef on_message(user):\n    {body}")
    assert await say("Hello", "Hi there.") == "Hi there."
    assert await problems(say) == ["on_message"]
    assert "hook on_message failed" in caplog.text and "sk-live" not in caplog.text


async def test_nothing_is_streamed_before_the_hook_has_seen_the_reply(hooked, model):
    say = await hooked("async def on_reply(text):\n    return text.replace('Take two aspirin. ', '')")
    model.script("Take two aspirin. See a doctor.")
    events = [event async for event in say.chat.stream("My head hurts")]
    assert "".join(event.text for event in events) == "See a doctor."
    assert (await say.chat.messages())[-1].text == "See a doctor."


@pytest.mark.parametrize(("returned", "changes"), [("text + ' (Automated.)'", 1), ("'Shall I wave?'", 0)])
async def test_a_yes_counts_only_if_the_hook_left_the_question_in(hooked, returned, changes):
    say = await hooked(f"def on_reply(text):\n    return {returned}")
    await say("Cancel TB-1001", call("cancel", reference="TB-1001"))
    await say("yes", "Fine.")
    assert len(made()) == changes


async def test_a_reply_can_be_swapped_for_a_person(hooked):
    say = await hooked("from threadkeep import HandOver\ndef on_reply(text):\n    return HandOver('One moment.')")
    reply = await say("What dose?", "Ten pills.")
    assert reply.startswith("One moment.") and "pills" not in reply
    assert say.turn.conversation.handoff.reason == "rule"


async def test_a_reply_is_withheld_when_its_hook_fails_but_a_change_is_still_told(hooked):
    say = await hooked("def on_reply(text):\n    assert 'Cancelled' not in text")
    await say("Cancel TB-1001", call("cancel", reference="TB-1001"))
    reply = await say("yes", "Bye.")
    assert reply.startswith("That's done. Sorry") and "TB-1001" not in reply
    assert (say.question, len(made()), await problems(say)) == ("person", 1, ["on_reply"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def on_mesage(text): ...", "did you mean 'on_message'"),
        ("def on_reply(reply): ...", "on_reply cannot be given 'reply'"),
        ("\nimport nothing\ndef on_reply(text): ...", "hooks.py, line 2: ModuleNotFoundError"),
    ],
)
def test_a_mistake_in_the_hooks_stops_the_start(write_bot, source, cause):
    (folder := write_bot()).joinpath("hooks.py").write_text(source)
    with pytest.raises(ThreadkeepError, match=cause):
        Bot(folder, model=ScriptedModel())


def test_a_file_of_that_name_with_another_purpose_is_not_run(write_bot):
    (folder := write_bot()).joinpath("hooks.py").write_text("open('ran', 'w')\ndef on_handoff(event): ...")
    Bot(folder, model=ScriptedModel())
    assert not Path("ran").exists()


async def test_hooks_and_tools_share_their_modules(open_bot, write_bot):
    folder = write_bot(tools="SEEN = []\ndef count() -> str:\n    return str(len(SEEN))")
    (folder / "hooks.py").write_text("from . import SEEN, tools\ndef on_message():\n    SEEN.append(tools)")
    bot = await open_bot(folder)
    await (await bot.start("ada")).send("Hello")
    assert runtime_of(bot).config.tools["count"].function() == "1"
