import asyncio
import logging

import pytest

from tests.support.messengers import FakeTelegram
from threadkeep import ThreadkeepError
from threadkeep.channels.telegram import Telegram
from threadkeep.chatbot import runtime_of
from threadkeep.core.conversation import now

RATE = Telegram.chat_rate


@pytest.fixture
async def phone(open_phone):
    return await open_phone(FakeTelegram)


async def test_with_no_public_address_one_worker_polls_and_another_takes_over(open_phone, eventually, monkeypatch):
    async def down(*_):
        failed.append(True)
        raise ThreadkeepError("store_unavailable")

    phone, failed = await open_phone(FakeTelegram, public_url=None, lease=1), []
    first = phone.worker
    await open_phone(phone, public_url=None, lease=1)
    with monkeypatch.context() as patch:
        patch.setattr(runtime_of(first).store, "write", down)
        phone.pending += [{"update_id": 1, "message": "unreadable"}, phone.says("Hello")]
        await eventually(lambda: failed)
    await eventually(lambda: phone.texts and not phone.pending)
    assert not phone.faults
    await first.close()
    phone.pending.append(phone.says("Again"))
    await eventually(lambda: phone.texts == ["You said: Hello", "You said: Again"])


async def test_while_it_polls_a_slow_file_holds_up_only_its_own_chat(open_phone, eventually, monkeypatch):
    async def slowly(*_):
        await arrived.wait()
        return b"A note."

    arrived = asyncio.Event()
    monkeypatch.setattr(Telegram, "download", slowly)
    phone = await open_phone(FakeTelegram, public_url=None)
    phone.pending += [phone.sends_file(b"A note.", "note.txt", "First"), phone.says("Second")]
    await eventually(lambda: "getFile" in phone.calls)
    phone.pending.append(phone.says("Hello", chat={"id": 7002, "type": "private"}))
    assert await eventually(lambda: phone.texts) == ["You said: Hello"] and len(phone.pending) == 3
    arrived.set()
    await eventually(lambda: not phone.pending)
    chat = await phone.worker.resume(phone.user, (await anext(phone.worker.find(user=phone.user))).id)
    assert [each.text for each in await chat.messages() if each.role == "user"] == ["First", "Second"]


async def test_it_polls_if_telegram_will_not_deliver_to_the_public_address(open_phone, caplog):
    phone = await open_phone(FakeTelegram, public_url="http://localhost:8000")
    assert "getUpdates" in phone.calls and "An HTTPS URL must be provided" in caplog.text


async def test_a_script_with_the_servers_settings_takes_no_messages(phone, open_bot, folder):
    phone.calls.clear()
    await phone.worker.close()
    script = await open_bot(folder, **phone.settings(phone.url) | {"public_url": None})
    await (await script.start("ada")).send("Hello")
    assert phone.calls == []


async def test_opening_the_chat_gets_the_greeting_once_and_a_press_is_acknowledged(phone, model):
    await phone.send(start := phone.says("/start"), start)
    assert (len(phone.texts), model.requests) == (1, [])
    await phone.send("Cancel ORD-4471")
    await phone.send(phone.presses(phone.posts[-1], "No"))
    assert {"sendChatAction", "answerCallbackQuery", "editMessageReplyMarkup"} <= set(phone.calls)


async def test_an_edited_message_is_read_again(phone):
    await phone.send(first := phone.says("It is ORD-1111"))
    await phone.send({"update_id": 999, "edited_message": first["message"] | {"text": "It is ORD-2222"}})
    assert phone.texts[-1] == "You said: It is ORD-2222"


async def test_markup_becomes_telegrams_and_text_stays_text(phone):
    await phone.send("Hello")
    chat = await phone.chat()
    await chat.announce("# Hi\n\n**Bold** <b>1 & 2</b> [here](https://shop.test/?a=1&b=2)\n\n- `x<y`")
    await phone.settled()
    assert phone.posts[-1]["body"]["text"] == (
        "<strong>Hi</strong>\n\n<strong>Bold</strong> &lt;b&gt;1 &amp; 2&lt;/b&gt; "
        '<a href="https://shop.test/?a=1&amp;b=2">here</a>\n\n• <code>x&lt;y</code>'
    )
    phone.failures = [phone.error(400, "Bad Request: can't parse entities")]
    await chat.announce("See [this](https://shop.test)")
    await phone.settled()
    assert phone.texts[-1] == "See this (https://shop.test)"


async def test_posts_keep_to_one_a_second_and_to_a_pause_that_telegram_asks_for(phone, monkeypatch, eventually):
    monkeypatch.setattr(Telegram, "chat_rate", RATE)
    phone.gap = 0.5
    chat = await phone.worker.announce(phone.user, "One")
    await chat.announce("Two")
    await phone.settled()
    assert (len(phone.texts), phone.faults, (await chat.state()).delivery.undelivered) == (2, [], ())

    phone.failures = [phone.error(429, "Too Many Requests: retry after 600", retry_after=600)]
    await chat.announce("Three")

    async def put_off():
        state = await chat.state()
        return state.delivery.undelivered and state.delivery.outbox[0]

    assert ((await eventually(put_off)).due - now()).total_seconds() > 500


async def test_the_token_reaches_no_log(phone, caplog):
    caplog.set_level(logging.INFO, "httpx2")
    await phone.send("Hello")
    assert "/sendMessage" in caplog.text and phone.TOKEN not in caplog.text
