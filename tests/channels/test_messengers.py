"""What holds on Telegram and on WhatsApp alike."""

import asyncio
from datetime import timedelta

import pytest

from tests.support.cancelling import ASK, DONE, QUESTION, cancelled
from tests.support.command import threadkeep
from tests.support.databases import unavailable
from tests.support.files import photo, shown
from tests.support.leading import call
from tests.support.messengers import FakeTelegram, FakeWhatsApp
from tests.support.puppet import Pause
from tests.support.server import API_KEY
from tests.support.serving import serving
from threadkeep import ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.conversations.log import read_log
from threadkeep.core.conversation import now


@pytest.fixture(params=[FakeTelegram, FakeWhatsApp], ids=["telegram", "whatsapp"])
async def phone(request, open_phone):
    phone = await open_phone(request.param)
    yield phone
    assert not phone.faults


async def test_a_message_is_stored_before_it_is_acknowledged_and_answered_once_by_any_worker(phone, open_phone, model):
    model.script(pause := Pause())
    event = phone.says("Hello")
    assert await asyncio.gather(phone.deliver(event), phone.deliver(event)) == [200, 200]
    assert (await phone.written(), phone.texts) == (["Hello"], [])
    pause.release.set()
    await (await open_phone(phone)).send(event)
    assert phone.texts == ["Here you are."]


async def test_what_is_forged_or_said_in_a_group_reaches_nobody(phone):
    assert await phone.deliver(phone.says("Hello"), forged=True) == 401
    await phone.send(phone.says_in_group("Where is my order?"))
    assert ([each async for each in phone.worker.find()], phone.texts) == ([], [])


async def test_a_store_that_is_down_is_not_acknowledged(phone, monkeypatch):
    event = phone.says("Hello")
    with monkeypatch.context() as patch:
        patch.setattr(runtime_of(phone.worker).store, "write", unavailable)
        assert await phone.deliver(event) == 500
    await phone.send(event)
    assert phone.texts == ["You said: Hello"]


@pytest.mark.parametrize(("outages", "told"), [(1, "You said: Hello"), (99, "The conversation cannot be reached.")])
async def test_a_turn_that_the_store_failed_is_tried_again_but_not_for_ever(phone, monkeypatch, outages, told):
    conversations = runtime_of(phone.worker).conversations
    recent = conversations.recent
    failures = [ThreadkeepError("store_unavailable")] * outages

    async def unless_out(*arguments):
        if failures:
            raise failures.pop()
        return await recent(*arguments)

    monkeypatch.setattr(conversations, "recent", unless_out)
    await phone.send("Hello")
    [text] = phone.texts
    assert text.startswith(told) and await phone.written() == ["Hello"]


@pytest.mark.parametrize("was_tied", [False, True])
async def test_a_crash_while_a_chat_begins_leaves_no_second_conversation(phone, monkeypatch, was_tied):
    store = runtime_of(phone.worker).store
    write_record = store.write_record

    async def crash(before, record):
        if record.kind != "thread":
            return await write_record(before, record)
        if was_tied:
            await write_record(before, record)
        raise ThreadkeepError("store_unavailable")

    event = phone.says("Hello")
    with monkeypatch.context() as patch:
        patch.setattr(store, "write_record", crash)
        assert await phone.deliver(event) == 500
    await phone.send(event)
    assert [each.turns async for each in phone.worker.find()] == [1]
    stored = [await store.read(None, id) for id in await store.ids()]
    assert all(each.retention.expires_at < now() + timedelta(hours=2) for each in stored if not each.turns)


async def test_a_burst_that_arrives_out_of_order_gets_one_reply(phone, model):
    model.script(pause := Pause())
    await phone.deliver(phone.says("Hello"))
    await pause.reached.wait()
    one, two, three = (phone.says(text, age=age) for age, text in ((3, "one"), (2, "two"), (1, "three")))
    await phone.deliver(three, one, three, two)
    pause.release.set()
    await phone.settled()
    assert phone.texts == ["Here you are.", "You said: one / two / three"]


async def test_a_button_answers_only_its_own_question_in_its_own_conversation(phone):
    await phone.send("Cancel ORD-1234")
    await phone.worker.erase_user(phone.user)
    await phone.send("Cancel ORD-5678")
    await phone.send(phone.presses(phone.posts[0], "Yes"))
    await phone.send(ASK)
    await phone.send(phone.presses(phone.posts[1], "Yes"))
    assert not cancelled() and "no longer open" in phone.texts[-1]
    await phone.send(press := phone.presses(phone.posts[-1], "Yes"), press)
    assert (cancelled(), sum(text.startswith(DONE) for text in phone.texts)) == (["ORD-4471"], 1)


async def test_a_yes_from_before_the_question_only_has_it_asked_again(phone):
    ask, early = phone.says(ASK, age=9), phone.says("yes", age=8)
    await phone.send(ask)
    await phone.send(early)
    assert (phone.texts, cancelled()) == ([QUESTION] * 2, [])
    await phone.send("yes")
    assert cancelled() == ["ORD-4471"]


@pytest.mark.parametrize("labels", [["Oak", "Pine"], list("ABCDE"), ["Oak", "Pine " * 12 + "wood"]], ids=len)
async def test_options_are_buttons_where_they_fit_and_otherwise_a_numbered_list(phone, model, labels):
    model.script(call("offer", labels=labels), "Pick.")
    await phone.send("What is there?")
    [post] = phone.posts
    fits = len(labels[1]) < 20
    assert (list(post["buttons"]), f"2) {labels[1]}" in post["shown"]) == (labels if fits else [], not fits)
    await phone.send(phone.presses(post, labels[1]) if fits else "2")
    assert (await phone.written())[-1] == labels[1]


async def test_a_long_reply_arrives_whole_in_parts_that_end_with_a_paragraph(phone, model):
    paragraphs = [f"Part {n}: {'a < b & 🙂 ' * 40}done." for n in range(20)]
    model.script("\n\n".join(paragraphs))
    await phone.send("Tell me everything")
    assert len(phone.texts) > 2 and "\n\n".join(phone.texts) == "\n\n".join(paragraphs)


async def test_a_reply_names_its_source(phone, open_phone, write_bot, model):
    text = "You can return a lamp within thirty days of delivery, for a full refund."
    await open_phone(phone, write_bot(articles={"returns.md": f"# Returning a lamp\n\n{text}"}))
    model.script(text)
    await phone.send("Can I return a lamp?")
    assert phone.texts == [f"{text}\n\nSource: Returning a lamp"]


async def test_a_voice_note_gets_an_honest_reply_and_a_place_is_read(phone, model):
    await phone.send(note := phone.voice_note(), note)
    assert ("can't open" in phone.texts[0], len(phone.texts), model.requests) == (True, 1, [])
    await phone.send(phone.shares_place())
    assert "(an attachment: voice)" in model.prompt and "Mill, 1 Lane (51.5, -0.1)" in phone.texts[-1]


async def test_a_photo_is_seen_once_and_a_file_that_cannot_be_taken_costs_no_words(phone, model):
    await phone.send(lamp := phone.sends_file(photo(), caption="Broken"), lamp)
    assert (len(phone.texts), len(shown(model.requests[0])), await phone.written()) == (1, 1, ["Broken"])
    await phone.send(phone.sends_file(b"%PDF-", "half.pdf", "And this?"))
    assert "damaged" in phone.texts[1] and "And this?" in phone.texts[2] and "half.pdf" in model.prompt
    await phone.send(phone.sends_file(b"", "gone.txt"))
    assert "attach it again" in phone.texts[3]


async def test_an_operators_files_reach_the_phone(phone):
    await phone.send("Hello")
    chat = await phone.chat()
    files = [await chat.attach(photo(), "fixed.jpg"), await chat.attach(b"Return it.", "label.txt")]
    await chat.reply_as("Dana", "", attachments=files)
    await phone.settled()
    fixed = (await chat.attachment(files[0].id)).data
    assert phone.received == [("photo", "fixed.jpg", fixed), ("document", "label.txt", b"Return it.")]


async def test_a_person_answers_from_the_console(phone):
    await phone.send("I want to talk to a human")
    await (await phone.chat()).reply_as("Sam", "I'm here.")
    await phone.send("Thanks", phone.voice_note())
    assert phone.texts[1] == "Sam: I'm here." and "can't open" in phone.texts[2] and len(phone.texts) == 3
    assert (await phone.state()).handoff.unread


async def test_a_sender_is_a_guest_of_that_channel_and_a_tool_sees_what_it_vouches_for(phone, model):
    await (await phone.worker.start(phone.address)).send("It is about ORD-7777")
    model.script(call("who_am_i"), "Done.")
    await phone.send("Who am I?")
    state = await phone.state()
    vouched = phone.address if isinstance(phone, FakeTelegram) else f"+{phone.address}"
    assert (state.user, "ORD-7777" in model.prompt) == (phone.user, False)
    assert state.dialogue.runs[0].result == f"True {state.delivery.link.channel} {vouched}"


async def test_a_post_is_tried_again_after_a_fault_and_shown_to_the_team_when_it_fails_for_good(phone):
    phone.failures = [(502, {})]
    await phone.send("Hello")
    phone.failures = [phone.error(403, "The user has blocked you")]
    await phone.send(ASK)
    state = await phone.state()
    [failure], [entry] = state.delivery.undelivered, await read_log(runtime_of(phone.worker).store, state)
    assert (failure.retrying, "blocked you" in failure.reason, entry.text) == (False, True, failure.reason)
    await phone.send("yes")
    assert (phone.texts, cancelled()) == (["You said: Hello", QUESTION], [])


async def test_the_owner_writes_first_once_and_the_customer_can_ask_for_no_more(phone, model):
    async def announce(text, key):
        headers = {"Authorization": f"Bearer {API_KEY}", "Idempotency-Key": key}
        return await phone.bot.post("/v1/announcements", json={"user_id": phone.user, "text": text}, headers=headers)

    await phone.send("Hello")
    twice = await asyncio.gather(announce("Your lamp is late.", "late"), announce("Your lamp is late.", "late"))
    assert [each.json()["id"] for each in twice] == [(await phone.state()).id] * 2
    await phone.send("How late?")
    assert phone.texts[1:] == [
        "Your lamp is late.\n\nReply STOP to get no more messages like this.",
        "You said: How late?",
    ]
    assert phone.texts[1] in model.prompt

    await phone.send("STOP")
    assert "has asked not to" in (await announce("It has shipped.", "shipped")).json()["error"]["message"]
    await phone.send("start")
    assert (await announce("It has shipped.", "shipped")).status_code == 200


async def test_stop_is_only_a_no_to_an_open_confirmation(phone):
    await phone.send(ASK)
    await phone.send("Stop")
    await phone.worker.announce(phone.user, "Your lamp is late.")
    assert not cancelled()


async def test_a_user_of_the_web_is_told_in_their_latest_conversation_or_a_new_one(open_bot):
    bot = await open_bot()
    first = await bot.announce("ada", "Your lamp is late.")
    second = await bot.start("ada")
    await first.send("How late?")
    assert (
        (await bot.announce("ada", "A week.")).id == (await bot.announce("ada", "A week.")).id == first.id != second.id
    )
    assert [each.text for each in await first.messages()].count("A week.") == 1
    for user, refusal in [
        ("guest:1", "nowhere"),
        ("guest:telegram-1", "not set up"),
        ("guest:whatsapp-+44 1", "digits"),
    ]:
        with pytest.raises(ThreadkeepError, match=refusal):
            await bot.announce(user, "Hello")


@pytest.mark.parametrize(
    ("kind", "wrong"),
    [(FakeTelegram, "telegram_token"), (FakeWhatsApp, "whatsapp_token"), (FakeWhatsApp, "whatsapp_phone_id")],
)
async def test_the_start_names_the_setting_that_the_service_refuses(kind, wrong, folder, provider, monkeypatch):
    phone = kind()
    async with serving(phone.app) as url:
        settings = phone.settings(url) | {wrong: "1", "model": "compatible:fake", "model_url": provider.url}
        for name, value in settings.items():
            monkeypatch.setenv(f"THREADKEEP_{name.upper()}", value)
        monkeypatch.setattr("threadkeep.cli.terminal.start_logging", lambda _: None)
        ended = await asyncio.to_thread(threadkeep, "serve", folder, "--port", 0)
    assert f"THREADKEEP_{wrong.upper()}" in ended.code
