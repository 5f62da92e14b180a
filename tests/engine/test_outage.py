"""An outage is told as one. Only what is certain goes on without a model."""

import pytest

from tests.support.leading import call, made
from tests.support.narrow import form_filled
from tests.support.provider import Failure
from threadkeep import ThreadkeepError

OUTAGE = ThreadkeepError("model_unavailable", retry_after=600)


@pytest.fixture
async def say(customer_of):
    return await customer_of('[intents.hours]\nexamples = ["when are you open"]\nreply = "From nine to five."')


async def failure_of(sending):
    with pytest.raises(ThreadkeepError) as caught:
        await sending
    return caught.value


async def test_a_request_gets_an_error_that_can_be_retried_and_the_way_to_a_person(shop, model):
    retrying, leaving = await shop.start("priya"), await shop.start("priya")
    for chat in (retrying, leaving):
        model.script(OUTAGE)
        error = await failure_of(chat.send("I'd like a refund", key="k"))
        assert (error.code, error.retryable) == ("model_unavailable", True)
        assert error.message.endswith("Would you like me to get a person for you?")
        assert [message.role for message in await chat.messages()] == ["user"]
    assert (await leaving.send("yes")).conversation.status == "waiting"
    model.script("Which order is it?")
    assert (await retrying.send("I'd like a refund", key="k")).reply.text == "Which order is it?"


async def test_a_yes_a_no_a_fixed_reply_and_a_request_for_a_person_still_work(say, model):
    await say("Book a table", call("book", day="2031-05-02", guests=2))
    await say("And cancel TB-2222", call("cancel", reference="TB-2222"))
    model.respond = model.label = model.judge = lambda _: OUTAGE
    assert "Shall I book a table?" in await say("no")
    assert (await say("yes"), made()) == ("Booked as TB-1001.", [("book", "2031-05-02", 2)])
    assert await say("when are you open") == "From nine to five."
    assert "asked a person" in await say("I want a human")


async def test_a_yes_in_other_words_is_not_guessed_at(say, model):
    await say("Cancel TB-1111", call("cancel", reference="TB-1111"))
    model.respond = model.label = lambda _: OUTAGE
    assert ((await failure_of(say("I suppose that would be best"))).retryable, made()) == (True, [])


async def test_decided_replies_outlast_an_outage_but_do_not_mask_a_wrong_key(shop, model):
    chat = await shop.start("ada")
    model.respond = lambda _: ThreadkeepError("model_overloaded")
    reply = (await chat.send("Where is ORD-4471?")).reply
    assert (reply.wording, "has shipped" in reply.text) == ("outage", True)
    assert (await failure_of(chat.send("Good morning!"))).code == "model_overloaded"
    model.respond = lambda _: ThreadkeepError("model_key_rejected")
    assert (await failure_of(chat.send("Where is ORD-4471?"))).code == "model_key_rejected"


@pytest.mark.parametrize("failure", [OUTAGE, ThreadkeepError("model_key_rejected")])
async def test_a_change_is_told_though_the_model_then_fails_and_its_data_is_not_shown(say, failure):
    await say("Take SL-7731", call("take_slot", slot_id="SL-7731"))
    assert (await say("yes", failure), made()) == ("That's done.", [("take_slot", "SL-7731")])


async def test_a_wrong_key_is_not_passed_off_as_an_outage_but_leaves_the_way_to_a_person(say, model):
    model.respond = lambda _: ThreadkeepError("model_key_rejected")
    error = await failure_of(say("This is no good, so let me speak to someone about my table"))
    assert (error.code, error.retryable, "get a person" in error.message) == ("model_key_rejected", False, True)
    assert "asked a person" in await say("yes")


async def test_the_fallback_model_serves_the_rest(open_bot, provider):
    bot = await open_bot(model="compatible:main", fallback_model="compatible:spare", model_url=provider.url)
    provider.respond = lambda request: "Spare here." if request.body["model"] == "spare" else Failure("overload")
    assert (await (await bot.start("ada")).send("Hello")).reply.text == "Spare here."


async def test_a_fallback_that_cannot_call_tools_takes_the_turn_by_narrow_questions(customer_of, model, provider):
    say = await customer_of(fallback_model="compatible:spare", model_url=provider.url, model_tools=False)
    model.respond = lambda _: OUTAGE
    provider.respond = lambda request: form_filled(
        request.body["response_format"]["json_schema"]["schema"], wants="cancel", reference="TB-1111"
    )
    assert await say("Please cancel TB-1111") == "Cancel TB-1111?"
    assert provider.requests and not any("tools" in request.body for request in provider.requests)
    assert (await say("yes"), made()) == ("Cancelled TB-1111.", [("cancel", "TB-1111")])
    provider.respond = lambda _: Failure("rate_limit", retry_after=600)
    assert (await failure_of(say("And a table for four"))).retryable
    assert await say("Hello again", "Hello!") == "Hello!"


async def test_a_sure_match_of_an_intent_that_hands_over_does_so_without_a_model(customer_of):
    say = await customer_of('[intents.fraud]\nexamples = ["my card was stolen"]\nhandoff = true')
    await say("my card was stolen", OUTAGE)
    assert say.turn.conversation.handoff.reason == "intent"
