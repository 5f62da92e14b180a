"""Each message is stored once and answered once, in order, on any worker."""

import asyncio
import contextlib

import pytest

from tests.support.puppet import Pause, said, text_of
from threadkeep import ThreadkeepError, runtime
from threadkeep.conversations.lease import Lease


async def test_messages_sent_at_once_to_two_workers_are_answered_in_turn(open_bot, model, store_url):
    workers = [await open_bot(store=store_url) for _ in range(2)]
    id, thinking = (await workers[0].start("ada")).id, []

    async def respond(request):
        thinking.append(request)
        await asyncio.sleep(0.01)
        assert thinking.pop() is request and not thinking
        return f"About {said(request)}."

    model.respond = respond
    chats = [await workers[n % 2].resume("ada", id) for n in range(20)]
    turns = await asyncio.gather(*(chat.send(f"topic {chr(97 + n) * 2}") for n, chat in enumerate(chats)))
    assert all(turn.reply.text == f"About {turn.message.text}." for turn in turns)
    messages = await chats[0].messages()
    asked = [message for message in messages if message.role == "user"]
    assert [message.reply_to for message in messages if message.role == "assistant"] == [m.id for m in asked]
    for index, request in enumerate(model.requests):
        pairs = [text for message in asked[:index] for text in (message.text, f"About {message.text}.")]
        lines = [line.text.rpartition("[The user's message]\n")[2] for line in request.lines[1:]]
        assert lines == [*pairs, asked[index].text]


async def test_a_resent_message_is_answered_once(open_bot, model, store_url):
    chat = await (await open_bot(store=store_url)).start("ada")
    elsewhere = await (await open_bot(store=store_url)).resume("ada", chat.id)
    model.script(pause := Pause())
    sends = [asyncio.create_task(each.send("Hello", key="k")) for each in (chat, elsewhere, chat)]
    await pause.reached.wait()
    pause.release.set()
    turns = [*await asyncio.gather(*sends), await elsewhere.send("Hello", key="k")]
    assert len({(turn.message, turn.reply) for turn in turns}) == len(model.requests) == 1
    assert len(await chat.messages()) == 2


async def test_a_key_cannot_be_reused_for_another_message(chat):
    await chat.send("One", key="k")
    with pytest.raises(ThreadkeepError, match="already used"):
        await chat.send("Two", key="k")


async def test_a_reply_is_stored_though_the_caller_left(chat, model):
    model.script(pause := Pause())
    sending = asyncio.create_task(chat.send("Hello"))
    await pause.reached.wait()
    assert [message.text for message in await chat.messages()] == ["Hello"]
    sending.cancel()
    pause.release.set()
    async for event in chat.events(after=1):
        if event.message:
            assert event.message.text == "Here you are."
            break


async def test_a_slow_turn_keeps_its_lease(open_bot, model):
    chat = await (await open_bot(lease=2)).start("ada")
    model.respond = lambda _: asyncio.sleep(3, "Slowly.")
    assert (await chat.send("Hello")).reply.text == "Slowly."


async def test_a_worker_that_stalls_past_its_lease_cannot_write(open_bot, model, store_url, monkeypatch):
    stalled = await (await open_bot(store=store_url, lease=1)).start("ada")
    healthy = await (await open_bot(store=store_url)).resume("ada", stalled.id)
    model.script(pause := Pause(after="Too late."), "In time.")
    with monkeypatch.context() as patch:
        patch.setattr(Lease, "_renew", lambda _: asyncio.sleep(0))
        late = asyncio.create_task(stalled.send("Hello", key="k"))
        await pause.reached.wait()
    assert (await healthy.send("Hello", key="k")).reply.text == "In time."
    pause.release.set()
    with pytest.raises(ThreadkeepError, match="interrupted"):
        await late
    assert [message.text for message in await healthy.messages()] == ["Hello", "In time."]
    assert not (await healthy.state()).inbox.failures


async def test_a_full_queue_refuses_at_once_and_stores_nothing(open_bot, model):
    chat = await (await open_bot(queue_limit=1)).start("ada")
    model.script(pause := Pause())
    first = asyncio.create_task(chat.send("One"))
    await pause.reached.wait()
    with pytest.raises(ThreadkeepError) as caught:
        await chat.send("Two")
    assert (caught.value.code, caught.value.retry_after) == ("queue_full", 2)
    pause.release.set()
    assert (await first).conversation.turns == 1


async def test_a_correction_in_mid_reply_has_the_reply_written_again(chat, model):
    await chat.send("It is ORD-4471.")
    model.script(pause := Pause("One moment. "))
    stream = asyncio.create_task(gathered(chat.stream("Go on")))
    await pause.reached.wait()
    await chat.set_fact("order_id", "ORD-4417")
    events = await stream
    assert "order number is ORD-4417" in text_of(model.requests[-1])
    assert [event.kind for event in events if event.kind != "status"] == ["delta", "reset", "delta", "message"]
    assert (await chat.state()).facts["order_id"].value == "ORD-4417"


async def test_closing_ends_work_that_swallowed_its_first_cancellation(open_bot, model, monkeypatch):
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    monkeypatch.setattr(runtime, "CANCEL_AGAIN_SECONDS", 0.01)
    bot = await open_bot()
    bot._tasks.append(task := asyncio.create_task(stubborn()))
    await bot.close()
    assert task.cancelled()


async def gathered(events):
    return [event async for event in events]


@pytest.mark.parametrize(
    ("text", "code"), [("", "invalid_request"), (" \n", "invalid_request"), ("x" * 100_001, "too_large")], ids=len
)
async def test_an_empty_or_oversized_message_is_refused(chat, text, code):
    with pytest.raises(ThreadkeepError) as caught:
        await chat.send(text)
    assert caught.value.code == code
    assert await chat.messages() == []
