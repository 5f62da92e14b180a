"""Several messages, one reply."""

import asyncio

import pytest

from tests.support import cancelling
from tests.support.cancelling import ASK, cancelled
from tests.support.events import begin
from tests.support.puppet import Pause, said
from threadkeep import ThreadkeepError


@pytest.fixture
def folder(write_bot, model):
    model.respond = cancelling.respond
    return write_bot(cancelling.TOML, cancelling.TOOLS)


@pytest.fixture
def burst(eventually):
    """Store the messages in order, through each handle in turn. Only the last one ends the wait."""

    async def send(chats, *texts):
        sending, before = [], (await chats[0].state()).turns

        async def all_are_stored():
            return (await chats[0].state()).turns == before + len(sending)

        for at, text in enumerate(texts):
            settle = 0 if at == len(texts) - 1 else 30
            sending.append(asyncio.create_task(chats[at % len(chats)].send(text, key=text, settle=settle)))
            await eventually(all_are_stored)
        return await asyncio.gather(*sending, return_exceptions=True)

    return send


async def test_a_burst_across_workers_is_stored_apart_and_answered_once(open_bot, folder, model, burst, store_url):
    chat = await (await open_bot(folder, store=store_url)).start("ada")
    other = await (await open_bot(folder, store=store_url)).resume("ada", chat.id)
    turns = await burst([chat, other], "Hello", "my lamp", "is broken")
    *messages, reply = await chat.messages()
    assert [turn.message for turn in turns] == messages
    assert [turn.reply for turn in turns] == [reply] * 3 == [(await other.send("Hello", key="Hello")).reply] * 3
    assert (reply.text, reply.reply_to, reply.burst) == ("You said: Hello / my lamp / is broken", 3, (1, 2, 3))
    assert (len(model.requests), model.prompt.count("my lamp"), (await chat.state()).inbox.queue) == (1, 1, ())


@pytest.mark.parametrize(("body", "replies"), [({}, 3), ({"settle": 0}, 2)])
async def test_the_api_joins_waiting_messages_only_when_asked(open_api, model, eventually, body, replies):
    api = await open_api()
    path = await begin(api)
    model.script(pause := Pause())

    async def send(text):
        return (await api.post(f"{path}/messages", json={"text": text, **body})).json()["reply"]["id"]

    async def all_are_waiting():
        return len((await api.get(path)).json()["pending"]) == 3

    first = asyncio.create_task(send("one"))
    await pause.reached.wait()
    rest = asyncio.gather(send("two"), send("three"))
    await eventually(all_are_waiting)
    pause.release.set()
    assert len({await first, *await rest}) == replies
    assert (await api.post(f"{path}/messages", json={"text": "four", "settle": 31})).status_code == 400


async def test_a_message_by_itself_is_answered_when_its_settle_time_is_over(chat):
    assert (await chat.send("Hello", settle=0.05)).reply.burst == ()


@pytest.mark.parametrize("more", ["but only the lamp", "thanks"])
async def test_a_yes_with_more_after_it_is_no_plain_yes(open_bot, folder, model, burst, more):
    chat = await (await open_bot(folder)).start("ada")
    await chat.send(ASK)
    await burst([chat], "yes", more)
    assert not cancelled()
    assert more in model.side_work[-1].lines[-1].text


async def test_a_burst_fails_as_one_and_its_yes_is_never_tried_again_alone(open_bot, folder, model, burst):
    chat = await (await open_bot(folder)).start("ada")
    await chat.send(ASK)
    model.script(ThreadkeepError("model_key_rejected"))
    assert [error.code for error in await burst([chat], "yes", "no, wait")] == ["model_key_rejected"] * 2
    turn = await chat.send("yes", key="yes")
    assert (said(model.requests[-1]), turn.conversation.inbox.failures, cancelled()) == ("yes\nno, wait", {}, [])


async def test_a_burst_of_nothing_but_yes_needs_no_model_to_judge_it(open_bot, folder, model, burst):
    chat = await (await open_bot(folder)).start("ada")
    await chat.send(ASK)
    await burst([chat], "ok", "yes please")
    assert (cancelled(), model.side_work) == (["ORD-4471"], [])
