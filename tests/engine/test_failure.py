"""When the model fails."""

import asyncio
import logging

import pytest

from tests.support.provider import Reply
from threadkeep import ThreadkeepError
from threadkeep.models.tokens import count_request


async def failure_of(sending):
    with pytest.raises(ThreadkeepError) as caught:
        await sending
    return caught.value


async def test_a_failed_turn_keeps_all_and_a_resend_finishes_it(chat, model, caplog):
    model.script(ThreadkeepError("model_out_of_credit"))
    error = await failure_of(chat.send("I'm Priya, about ORD-4471.", key="k"))
    state = await chat.state()
    assert (error.code, state.turns, state.facts["order_id"].value) == ("model_out_of_credit", 1, "ORD-4471")
    [record] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert (record.conversation, record.turn) == (chat.id, 1)
    assert "Priya" not in caplog.text
    turn = await chat.send("I'm Priya, about ORD-4471.", key="k")
    assert (turn.reply.reply_to, turn.conversation.turns, turn.conversation.inbox.failures) == (1, 1, {})


async def test_retrying_an_old_message_does_not_undo_a_later_correction(chat, model):
    model.script(ThreadkeepError("model_refused"))
    await failure_of(chat.send("It is ORD-4471.", key="k"))
    await chat.send("Sorry, it's ORD-4417.")
    assert (await chat.send("It is ORD-4471.", key="k")).conversation.facts["order_id"].value == "ORD-4417"


@pytest.mark.parametrize(
    ("code", "calls"),
    [("model_overloaded", 3), ("model_cut_off", 3), ("model_key_rejected", 1), ("model_bad_request", 1)],
)
async def test_only_what_can_succeed_is_retried(chat, model, code, calls):
    model.respond = lambda _: ThreadkeepError(code)
    error = await failure_of(chat.send("Hello"))
    assert (error.code, len(model.requests)) == (code, calls)
    assert ("try again" in error.message) == error.retryable


async def test_a_long_retry_after_is_passed_on_rather_than_waited_for(chat, model):
    model.script(ThreadkeepError("model_rate_limited", retry_after=120))
    assert (await failure_of(chat.send("Hello"))).retry_after == 120


async def test_a_model_that_never_answers_meets_the_deadline(open_bot, model):
    model.respond = lambda _: asyncio.sleep(60)
    chat = await (await open_bot(model_timeout=0.2)).start("ada")
    assert (await failure_of(chat.send("Hello"))).code == "model_timeout"


async def test_an_unexpected_exception_logs_its_traceback_and_shows_nothing_of_it(chat, model, caplog):
    model.script(ZeroDivisionError("inner workings"))
    error = await failure_of(chat.send("Hello"))
    assert (error.code, error.retryable) == ("internal", False)
    assert "inner workings" not in error.message
    assert "Traceback" in caplog.text


async def test_an_overflow_shrinks_the_prompt_for_as_long_as_it_can(chat, model):
    for n in range(10):
        await chat.send(f"Remark {n}: " + "a good many words " * 10)
    model.script(ThreadkeepError("model_overflow"))
    assert (await chat.send("Hello")).reply
    assert count_request(model.requests[-1]) < 0.7 * count_request(model.requests[-2])
    model.respond, calls = lambda _: ThreadkeepError("model_overflow"), len(model.requests)
    assert (await failure_of(chat.send("Hello"))).code == "model_overflow"
    sizes = [count_request(request) for request in model.requests[calls:]]
    assert 2 <= len(sizes) <= 5 and sizes == sorted(set(sizes), reverse=True)


async def test_a_cut_stream_is_withdrawn_and_only_the_whole_reply_is_stored(open_bot, provider):
    chat = await (await open_bot(model="compatible:x", model_url=provider.url)).start("ada")
    provider.script(Reply("Half of it. And", ending="cut"), "All of it.")
    events = [(event.kind, event.text) async for event in chat.stream("Hello") if event.kind != "status"]
    assert events == [("delta", "Half of it."), ("reset", ""), ("delta", "All of it."), ("message", "")]
    assert (await chat.messages())[-1].text == "All of it."


async def test_a_bot_can_word_its_own_errors(open_bot, write_bot, model):
    chat = await (await open_bot(write_bot('[wordings]\nerror_model_refused = "Désolé."'))).start("ada")
    model.script(ThreadkeepError("model_refused"))
    assert (await failure_of(chat.send("Hello"))).message == "Désolé."
