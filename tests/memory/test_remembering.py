"""Summaries, facts and recall over whole conversations."""

import re

import pytest

from tests.support.puppet import Pause, text_of
from threadkeep import ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.knowledge import indexes
from threadkeep.memory import archives
from threadkeep.models.tokens import count_request

TOPICS = ["the weather", "a film", "my commute", "the football", "a recipe", "some music", "the garden"]


@pytest.fixture
async def bot(open_bot, write_bot):
    return await open_bot(write_bot("[memory]\nbudget = 800\n[facts.allergy]\nremember = true"))


async def fill(bot, chat, turns):
    for n in range(turns):
        await chat.send(f"Remark {n}: I was thinking about {TOPICS[n % 7]} again earlier today.")
        await bot.settle()


def filler(turns):
    remarks = (f"Remark {n}: I was thinking about {TOPICS[n % 7]}." for n in range(turns))
    return [
        {"role": role, "text": text} for each in remarks for role, text in (("user", each), ("assistant", "I see."))
    ]


async def test_a_failing_summariser_loses_nothing_and_a_later_summary_covers_the_backlog(bot, model):
    chat = await bot.start("ada")
    await fill(bot, chat, 15)
    earlier = (await chat.state()).summary
    for failure in (ThreadkeepError("model_rate_limited"), ThreadkeepError("model_timeout"), ""):
        model.summarise = lambda _, failure=failure: failure
        await fill(bot, chat, 12)
        assert (await chat.state()).summary == earlier != type(earlier)()
    model.side_work.clear()
    model.summarise = lambda _: "All of it."
    await fill(bot, chat, 1)
    summary, messages = (await chat.state()).summary, await chat.messages()
    shown = "".join(map(text_of, model.side_work))
    assert (summary.text, len(messages)) == ("All of it.", 104)
    assert shown.count("user: Remark") == (summary.through - earlier.through) // 2 > 20
    assert not any(re.search("busy|too long", text_of(request)) for request in model.requests)


async def test_every_word_of_a_large_backlog_is_shown_to_the_summariser(bot, model):
    essay = " ".join(f"word{n}x" for n in range(1500))
    chat = await bot.start("ada", messages=[{"role": "user", "text": essay}, *filler(100)])
    assert not model.side_work
    await fill(bot, chat, 1)
    shown = set("\n".join(map(text_of, model.side_work)).split())
    assert shown >= {*essay.split(), *(f"{n}:" for n in range(90))}
    assert max(map(count_request, model.side_work)) <= 800


async def test_a_large_import_costs_a_bounded_number_of_summaries_which_read_its_two_ends(bot, model):
    chat = await bot.start("ada", messages=filler(800))
    await fill(bot, chat, 2)
    shown = set("\n".join(map(text_of, model.side_work)).split())
    assert len(model.side_work) <= 41
    assert {"0:", "780:"} <= shown
    assert (await chat.state()).summary.through > 1560


async def test_a_slow_summary_delays_no_reply_and_shows_to_nobody(bot, model):
    pause = Pause(after="SIDE WORK")
    model.summarise = lambda _: pause
    chat = await bot.start("ada", messages=filler(40))
    await chat.send("Hello")
    await pause.reached.wait()
    assert (await chat.send("Still there?")).reply.text == "Of course."
    pause.release.set()
    await bot.settle()
    assert not any("SIDE WORK" in message.text for message in await chat.messages())
    assert (await chat.state()).summary.text == "SIDE WORK"


@pytest.mark.parametrize("summary", ["They talked.", "They talked. The order is ORD-4417."])
async def test_a_summary_can_neither_lose_nor_garble_an_order_number(bot, model, summary):
    model.summarise = lambda _: summary
    chat = await bot.start("ada")
    await chat.send("My order is ORD-4471 and the tracking code is ZX99812345.")
    await fill(bot, chat, 60)
    assert "ZX99812345" in model.prompt
    assert all("ORD-4471" in text_of(request) and "ORD-4417" not in text_of(request) for request in model.requests)


async def test_a_correction_leaves_one_value_and_marks_the_old_turn(bot, model):
    chat = await bot.start("ada")
    await chat.send("The teapot was in order ORD-4471.")
    await chat.send("sorry, it's ORD-4417")
    await fill(bot, chat, 30)
    fact = (await chat.send("What did I say about the teapot?")).conversation.facts["order_id"]
    assert (fact.value, fact.message_id, [old.value for old in fact.history]) == ("ORD-4417", 3, ["ORD-4471"])
    assert "order ORD-4471. (superseded: the order number is now ORD-4417)" in model.prompt


async def test_a_picked_fact_is_kept_only_if_its_words_were_really_said(bot, model):
    lines = ['FACT allergy: "allergic to Walnuts"', 'FACT promise: "a free sofa"', 'FACT order_id: "walnuts"']
    model.summarise = lambda _: "\n".join(["They talked.", *lines])
    chat = await bot.start("ada")
    await chat.send("Mind you, I am allergic to walnuts.")
    await fill(bot, chat, 30)
    state = await chat.state()
    assert {name: (fact.value, fact.message_id) for name, fact in state.facts.items()} == {
        "allergy": ("allergic to walnuts", 1)
    }
    assert state.summary.text == "They talked."
    assert 'allergy: "allergic to walnuts"' in model.prompt


async def test_a_remembered_fact_goes_to_the_same_user_only_and_ends_with_their_last_conversation(bot):
    first = await bot.start("ada")
    await first.set_fact("allergy", "walnuts")
    await first.set_fact("order_id", "ORD-4471")
    second = await bot.start("ada")
    await first.erase()
    assert list((await second.state()).facts) == ["allergy"]
    assert not (await (await bot.start("bob")).state()).facts
    await second.erase()
    assert not (await (await bot.start("ada")).state()).facts


async def test_the_shop_recalls_a_wish_after_500_turns_and_a_restart(open_bot, model):
    wish = "Please leave the parcel behind the blue bins."
    history = [{"role": "user", "text": wish, "at": "2026-03-04T10:00:00"}, *filler(500)]
    id = (await (await open_bot("shop")).start("ada", messages=history)).id
    chat = await (await open_bot("shop")).resume("ada", id)
    assert (await chat.send("Where did I say to leave the parcel?")).reply.wording == "model"
    assert re.search(rf"2026.*{wish}", model.requests[-1].lines[-1].text, re.DOTALL)
    assert count_request(model.requests[-1]) <= 3000
    await chat.send("Thanks")
    assert model.requests[-1].lines[-1].text == "Thanks"


async def test_without_the_embedder_it_says_so_and_searches_by_words(open_bot, monkeypatch, caplog):
    monkeypatch.setattr(indexes, "load_embedder", lambda _: open("missing"))  # noqa: PTH123, SIM115
    history = [{"role": "user", "text": "The spare key is under the gnome."}, *filler(500)]
    chat = await (await open_bot("shop")).start("ada", messages=history)
    assert "searching by words" in caplog.text
    assert "gnome" in (await chat.preview("Where did I say the spare key is?")).prompt[-1].text
    assert (await chat.preview("where is my order")).intent == "order_status"


async def test_a_workers_cache_of_indexes_is_bounded(bot, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ARCHIVES", 2)
    chats = [await bot.start("ada", messages=filler(30)) for _ in range(4)]
    assert len(runtime_of(bot).archives._entries) == 2
    assert "Remark 4:" in (await chats[0].preview("What did I say about a recipe?")).prompt[-1].text
