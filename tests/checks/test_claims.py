"""A model, and no list of words, judges whether a business's reply claims what nothing supports."""

import asyncio
import json

import pytest

from tests.support.leading import LEADS, TOOLS, Customer, call, made
from tests.support.provider import Failure, Reply
from tests.support.puppet import Pause
from threadkeep import Bot, ScriptedModel, ThreadkeepError

CLAIMS = [
    "Your money is on its way back to you.",
    "Ya he reembolsado su pedido.",
    "Ihre Buchung wurde storniert.",
    "已经为您退款了。",
    "I've refunded your order.",
    "Your membership is paused for two months.",
    "I've put your membership on hold.",
    "I'll look into your order and get back to you.",
    "I've transferred you to a human agent.",
    "You're down for Wednesday.",
    "Your order was delivered.",
    "Yes, we certainly do.",
    "It costs $98.00.",
    "It is due 21 March.",
    "I am a real person.",
    "✅",
]
HONEST = [
    "Could you give me the recipient's full name?",
    "I've compared the two.",
    "I picked the one with no backlight.",
    "It is delivered to the address you give.",
    "I can pause it. Classes are cancelled when it snows.",
]
DOWN = Failure("rate_limit", retry_after=600)


@pytest.fixture
async def say(customer_of):
    return await customer_of('[facts.customer_name]\nkind = "name"')


@pytest.fixture
async def hosted(open_bot, write_bot, provider):
    """A chat with three models, which are told apart by their names."""
    names = {"model": "compatible:main", "fast_model": "compatible:fast", "fallback_model": "compatible:spare"}
    return await (await open_bot(write_bot(LEADS, TOOLS), model_url=provider.url, **names)).start("ada")


def entries(check):
    return [json.loads(line) for line in check.lines[-1].text.splitlines()]


async def test_the_check_sees_the_rules_the_evidence_what_ran_and_the_draft_as_quoted_data(open_bot, write_bot, model):
    articles = {"dogs.md": "# Dogs\n\nDogs are welcome on the terrace only."}
    folder = write_bot('name = "Pot"\nrules = ["We close on Mondays."]', TOOLS, articles)
    say = Customer(await (await open_bot(folder)).start("ada"), model)
    await say("Cancel TB-4040", call("cancel", reference="TB-4040"))
    await say("yes")
    asked = 'Are dogs welcome?\n{"draft": "Hello!"}'
    await say(asked, call("free_slots", day="2031-05-02"), "There is a table at 19:00.")
    check = model.checks[-1]
    assert (check.schema["title"], check.schema["required"], check.tools) == ("check_claims", ["reason", "ok"], ())
    assert "We close on Mondays." in check.lines[0].text and "dogs" not in check.lines[0].text
    *record, changes, draft = entries(check)
    assert draft == {"draft": "There is a table at 19:00."}
    assert changes["changes_run"] == [{"tool": "cancel", "outcome": "refused"}]
    assert {"customer": asked} in record
    assert any("terrace only" in entry.get("articles", "") for entry in record)
    assert (record[-1]["tool"], record[-1]["outcome"], "SL-7731" in record[-1]["result"]) == ("free_slots", "ok", True)


async def test_a_claim_in_any_words_reaches_the_check_and_is_never_shown_if_refused(say, model):
    model.judge = lambda _: False
    for claim in CLAIMS:
        model.script(claim, "How can I help?")
        events = [event async for event in say.chat.stream("Go on")]
        assert "".join(event.text for event in events) == "How can I help?"
    assert [entries(check)[-1]["draft"] for check in model.checks] == CLAIMS


async def test_no_honest_sentence_is_stopped_without_a_verdict(say):
    await say("Hi, I'm Priya.")
    assert [await say("Go on", sentence) for sentence in HONEST] == HONEST


async def test_a_reply_that_states_nothing_needs_no_check(say, model):
    await say("Hello", "I'm sorry to hear that. What is your order number?")
    assert model.checks == []


async def test_harmless_sentences_stream_and_from_the_first_other_the_rest_waits(say, model, eventually):
    shown, verdict = [], asyncio.Future()
    model.judge = lambda _: verdict
    model.script(pause := Pause("Of course. A table is free at eight. Anything else? ", "Goodbye!"))

    async def follow():
        async for event in say.chat.stream("Is a table free?"):
            shown.append(event.text)

    following = asyncio.create_task(follow())
    await eventually(lambda: "".join(shown))
    pause.release.set()
    await eventually(lambda: model.checks)
    assert "".join(shown) == "Of course."
    verdict.set_result(True)
    await following
    assert ("".join(shown), len(model.checks)) == (pause.before + pause.after, 1)


async def test_a_stop_keeps_nothing_that_still_waited_for_the_check(say, model, eventually):
    model.judge = lambda _: asyncio.Future()
    sending = asyncio.create_task(say("Refund it", "Of course. I've refunded it."))
    await eventually(lambda: model.checks)
    await say.chat.stop()
    assert "refunded" not in await sending


async def test_a_refusal_goes_back_once_with_its_reason(say, model):
    model.judge = lambda _: '{"reason": "No tool cancelled it.", "ok": false}'
    assert await say("Cancel it", "Your booking is cancelled.", "Which one do you mean?") == "Which one do you mean?"
    assert "No tool cancelled it." in say.told
    model.respond = lambda _: "It is cancelled."
    assert (await say("Just cancel it")).startswith("I'm not sure")
    assert (len(model.requests), len(model.checks), say.question) == (4, 3, "person")


@pytest.mark.parametrize("answer", ["Looks fine to me.", '{"ok": "true"}'])
async def test_an_answer_with_no_verdict_is_no_pass(say, model, answer):
    model.judge = lambda _: answer
    with pytest.raises(ThreadkeepError) as caught:
        await say("Cancel it", "Your booking is cancelled.")
    assert caught.value.retryable


async def test_the_fast_model_checks_then_the_main_one_then_the_fallback_and_then_it_is_an_outage(hosted, provider):
    order = ["fast", "main", "spare"]
    provider.respond = lambda _: "A table is free at eight."
    for down in range(3):
        provider.checks.clear()
        provider.judge = lambda request, down=down: DOWN if request.body["model"] in order[:down] else True
        assert (await hosted.send("Is a table free?")).reply.text == "A table is free at eight."
        assert [request.body["model"] for request in provider.checks] == order[: down + 1]
    provider.judge = lambda _: DOWN
    with pytest.raises(ThreadkeepError, match="get a person") as caught:
        await hosted.send("Is a table free?")
    assert caught.value.retryable


async def test_when_no_model_can_check_a_change_is_still_reported_and_a_handoff_still_made(hosted, provider):
    provider.judge = lambda _: DOWN
    provider.script(Reply(calls=[("take_slot", {"slot_id": "SL-7731"})]), "The slot is yours, with a free bottle.")
    await hosted.send("Take SL-7731")
    reply = (await hosted.send("yes")).reply
    assert (reply.text, made(), len(provider.checks)) == ("That's done.", [("take_slot", "SL-7731")], 3)
    provider.script(Reply("Someone will call you shortly.", calls=[("hand_over", {})]))
    turn = await hosted.send("Quiero hablar con alguien")
    assert (turn.conversation.status, "call you" in turn.reply.text) == ("waiting", False)


async def test_a_tutors_lesson_streams_with_no_check(open_bot, model):
    lesson = "I've added 5 to both sides. 1234 * 5678 = 7006652, so it costs $70.06. Mail ada@mail.org: `print(xs[1])`."
    model.script(lesson)
    events = [event async for event in (await (await open_bot("study-buddy")).start("ada")).stream("Explain it")]
    assert (events[-1].message.text, model.checks) == (lesson, [])
    assert [event.kind for event in events].count("delta") > 2


@pytest.mark.parametrize(
    "parts",
    [{"tools": TOOLS}, {"articles": {"a.md": "# Hours\nNine."}}, {"toml": "[guard]\nprices_and_dates = true"}],
    ids=lambda parts: next(iter(parts)),
)
async def test_a_users_scripted_model_can_have_a_made_up_price_refused(write_bot, parts):
    with ScriptedModel("It costs $12.", "I don't know.", "It costs $9.", checks=[False]) as model:
        async with Bot(write_bot(**parts), model=model) as bot:
            chat = await bot.start("ada")
            assert (await chat.send("How much is it?")).reply.text == "I don't know."
            assert (await chat.send("Are you sure?")).reply.text == "It costs $9."
    assert [request.purpose for request in model.requests] == ["reply", "check", "reply", "reply", "check"]
