"""A capable model reads the message, and makes the moves by native tool calls."""

import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.leading import LEADS, TOOLS, call
from tests.support.provider import Reply
from threadkeep import Completion, ThreadkeepError, ToolCall, Usage
from threadkeep.models.tokens import count_request

ARTICLES = {"dogs.md": "# Dogs\n\nDogs are welcome on the terrace only. Write to PET-55012 for a permit."}
FIXED = '[intents.hours]\nexamples = ["when are you open"]\nreply = "From nine to five."\n'


@pytest.fixture
async def say(customer_of):
    return await customer_of(FIXED, articles=ARTICLES)


@pytest.fixture
async def shop(open_bot, provider):
    return await (await open_bot("shop", model="compatible:x", model_url=provider.url)).start("priya")


@pytest.mark.parametrize("name", ["openai:gpt-6.2-sol", "anthropic:claude-sonnet-5-5", "compatible:x"])
async def test_every_provider_gets_the_same_engine(open_bot, provider, name):
    keys = {"openai_api_key": "k", "anthropic_api_key": "k"}
    urls = {"model_url": provider.url, "openai_base_url": provider.url, "anthropic_base_url": provider.origin}
    chat = await (await open_bot("booking", model=name, **keys, **urls)).start("ada")
    day = str(datetime.now(UTC).date() + timedelta(3))
    booking = {"day": day, "time": "19:00", "guests": 4, "name": "Ada"}
    provider.judge = lambda request: "I've booked it." not in request.text
    provider.script(
        Reply(calls=[("free_slots", {"day": day})]), "I've booked it.", Reply(calls=[("book_table", booking)])
    )
    assert (await chat.send("A table for 4, for Ada")).reply.text.startswith("Shall I book a table for 4")
    assert "TB-1001" in (await chat.send("yes")).reply.text
    assert provider.refused == []


async def test_no_classifier_overrules_the_model(shop, provider):
    provider.script(
        Reply(calls=[("no_answer", {"reply": "No puedo emitir facturas."})]), Reply(calls=[("hand_over", {})])
    )
    turn = await shop.send("I need an invoice for ORD-4471")
    assert turn.reply.text == "No puedo emitir facturas. Would you like me to get a person for you?"
    assert [(each.kind, each.message_id) for each in turn.conversation.review.problems] == [("unanswered", 1)]
    assert (await shop.send("quiero hablar con una persona")).conversation.status == "waiting"


async def test_a_question_that_no_article_covers_still_meets_the_bots_rules(say):
    text = "I have chest pain and my left arm is numb, what should I do?"
    assert await say(text, "Please call 999 now.") == "Please call 999 now."


async def test_the_usual_turn_is_one_call_and_the_front_of_the_prompt_stands_still(shop, provider):
    provider.script("It is delayed at the depot.", "You have 30 days for a full refund.", "Bye!")
    turns = [
        await shop.send(text) for text in ("Where is my order ORD-4471?", "What is your returns policy?", "thanks")
    ]
    assert [turn.reply.wording for turn in turns] == ["model"] * len(provider.requests)
    assert ("delayed at the carrier" in provider.requests[0].text, turns[0].conversation.intent) == (
        True,
        "order_status",
    )
    assert [source.title for source in turns[1].reply.sources] == ["Returns policy"]
    _, second, third = provider.requests
    assert (second.lines, second.body["tools"]) == (third.lines[: len(second.lines)], third.body["tools"])


async def test_the_model_is_told_the_date_in_the_bots_zone_beside_the_message(say, model):
    await say("Are you open tomorrow?")
    there = say.turn.message.at.astimezone(ZoneInfo("Pacific/Auckland"))
    assert f"{there:%A %Y-%m-%d, %H:%M} (Pacific/Auckland)" in say.told
    assert "Auckland" not in model.requests[-1].lines[0].text


async def test_a_fixed_reply_is_a_move_and_needs_no_model_when_it_is_sure(say, model):
    assert (await say("when are you open"), model.requests) == ("From nine to five.", [])
    assert await say("¿A qué hora abren?", call("fixed_reply", name="hours")) == "From nine to five."
    assert say.turn.conversation.intent == "hours"


async def test_it_can_search_the_articles_in_its_own_words(say):
    await say("¿Puedo traer a Rex?", call("search_articles", query="dogs"), "Dogs are welcome on the terrace.")
    assert [source.title for source in say.turn.reply.sources] == ["Dogs"]


async def test_it_can_forget_a_fact(customer_of):
    say = await customer_of('[facts.email]\nkind = "email"')
    await say("My email is ada@example.com")
    assert "forgotten your email address" in await say("Olvida mi correo", call("forget", fact="email"))
    assert say.turn.conversation.facts == {}


async def test_a_dozen_calls_fit_in_a_turn_but_the_rounds_are_bounded(customer_of, model):
    say = await customer_of("[memory]\nbudget = 3000")
    steps = [call("free_slots", day=f"2031-05-{day:02}") for day in range(1, 13)]
    assert await say("What is free in May?", *steps, "Plenty.") == "Plenty."
    model.respond, before = lambda _: call("free_slots", day="2031-05-01"), len(model.requests)
    assert "slot_id" not in await say("And again?")
    assert len(model.requests) - before == 24
    assert max(map(count_request, model.requests)) <= 3000


async def test_a_turn_has_one_deadline(customer_of, model):
    say = await customer_of(model_timeout=0.2)
    model.respond = lambda _: asyncio.sleep(0.1, call("free_slots", day="2031-05-01"))
    with pytest.raises(ThreadkeepError, match="took too long"):
        await say("What is free?")
    assert len(model.requests) < 6


async def test_words_that_come_with_a_call_are_dropped_rather_than_repaired(say, model, monkeypatch):
    model.judge, usual = lambda _: False, model.complete

    async def complete(request, on_text=None):
        if request.purpose != "reply":
            return await usual(request)
        on_text("I've cancelled it. ")
        return Completion("I've cancelled it. ", Usage(), (call("cancel", reference="TB-1111"),))

    monkeypatch.setattr(model, "complete", complete)
    events = [event async for event in say.chat.stream("Cancel TB-1111")]
    assert "".join(event.text for event in events) == "Cancel TB-1111?"
    assert len(model.checks) == 1


@pytest.mark.parametrize("reference", ["TB-9090", "PET-55012", "b7"])
async def test_an_identifier_comes_from_no_article_and_from_none_of_the_bots_own_words(
    open_bot, write_bot, model, reference
):
    bot = await open_bot(write_bot(LEADS, TOOLS, ARTICLES))
    history = [{"role": "user", "text": "Hi"}, {"role": "assistant", "text": "Is it TB-9090?"}]
    model.script(call("cancel", reference=reference))
    await (await bot.start("ada", messages=history)).send("Are dogs welcome? Cancel it")
    assert "nobody gave" in model.requests[-1].lines[-1].text


async def test_an_identifier_that_the_customer_gave_long_ago_still_counts(open_bot, write_bot, model):
    history = [{"role": "user", "text": text} for text in ("It is TB-9090", *["Hello again"] * 600)]
    chat = await (await open_bot(write_bot(LEADS, TOOLS), memory="window")).start("ada", messages=history)
    model.script(call("cancel", reference="TB-9090"))
    assert (await chat.send("Cancel it")).reply.text == "Cancel TB-9090?"


async def test_a_refusal_reaches_the_customer_word_for_word(shop, provider):
    provider.script(Reply(calls=[("refund_order", {"order_id": "ORD-9999"})]), "Sorry about that.")
    reply = (await shop.send("Refund ORD-9999")).reply.text
    assert reply == "Order ORD-9999 was not found in our records. Could you check it for a typo?\n\nSorry about that."


OWN_TOOLS = """
from threadkeep import tool
async def stock(item: str, user) -> str:
    return f"There are 7 {item} for {user.id}."
@tool(confirm="Reserve {count} {item}?")
def reserve(item: str, count: int = 1) -> None:
    open("reserved", "a").write(f"{count} {item};")
"""


async def test_a_capable_model_calls_tools_but_never_as_another_user(open_bot, write_bot, model):
    chat = await (await open_bot(write_bot("", OWN_TOOLS))).start("ada")
    model.script(ToolCall("1", "nothing", {}), ToolCall("2", "stock", {"item": "mugs", "user": "bob"}), "We have 7.")
    assert (await chat.send("Any mugs?")).reply.text == "We have 7."
    assert [line.text for line in model.requests[-1].lines if line.answers] == [
        "That call is not valid: there is no such tool",
        "There are 7 mugs for ada.",
    ]
    assert "user" not in model.requests[0].tools[0].parameters["properties"]


async def test_when_the_rounds_run_out_the_customer_gets_the_tools_own_sentence(open_bot, write_bot, model):
    chat = await (await open_bot(write_bot("", OWN_TOOLS))).start("ada")
    model.respond = lambda _: ToolCall("1", "stock", {"item": "mugs"})
    assert (await chat.send("Any mugs?")).reply.text == "There are 7 mugs for ada."
    assert len(model.requests) == 24


async def test_a_change_that_the_model_asks_for_waits_for_a_yes_and_runs_once(open_bot, write_bot, model, tmp_path):
    chat = await (await open_bot(write_bot("", OWN_TOOLS))).start("ada")
    model.respond = lambda _: ToolCall("1", "reserve", {"item": "mugs", "count": 2})
    assert (await chat.send("Hold two mugs")).reply.text == "Reserve 2 mugs?"
    assert not (tmp_path / "reserved").exists()
    again = "That has already been done, so I won't do it twice."
    assert [(await chat.send("yes")).reply.text for _ in range(2)] == [f"That's done.\n\n{again}", again]
    assert (tmp_path / "reserved").read_text() == "2 mugs;"
