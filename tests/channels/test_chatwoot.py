"""A bot as an agent bot of a fake Chatwoot on loopback."""

import asyncio
import shutil
from datetime import timedelta
from pathlib import Path

import httpx2
import pytest
import time_machine

from tests.support import files
from tests.support.cancelling import ASK, DONE, QUESTION, cancelled
from tests.support.chatwoot import SECRET, TOKEN, FakeChatwoot, signed
from tests.support.databases import unavailable
from tests.support.puppet import Pause
from tests.support.serving import serving
from threadkeep import ThreadkeepError, ToolCall, create_app
from threadkeep.channels.chatwoot import channel as chatwoot
from threadkeep.chatbot import runtime_of
from threadkeep.conversations import sweep
from threadkeep.conversations.log import read_log
from threadkeep.core.conversation import now

both_versions = pytest.mark.parametrize("old", [False, True], ids=["new", "old"])


class Inbox(FakeChatwoot):
    async def state(self):
        [found] = [each async for each in self.worker.find()]
        return found

    async def chat(self):
        return await self.worker.resume((state := await self.state()).user, state.id)

    async def settled(self):
        """Wait until the bot has nothing more to do."""
        async with asyncio.timeout(30):
            while (state := await self.state()).inbox.queue or state.delivery.outbox:
                await asyncio.sleep(0.03)

    async def send(self, *events):
        await self.deliver(*(self.customer(each) if isinstance(each, str) else each for each in events))
        await self.settled()


@pytest.fixture
async def open_inbox(open_bot, folder, monkeypatch):
    """Each call starts a worker, to which Chatwoot then delivers."""
    monkeypatch.setattr(sweep, "SWEEP_SECONDS", 0.03)
    inbox = Inbox()
    async with serving(inbox.app) as url:

        async def open_(**given):
            settings = {"chatwoot_url": url, "chatwoot_token": TOKEN, "chatwoot_secret": SECRET, "chatwoot_settle": 0}
            inbox.worker = await open_bot(folder, **settings | given)
            inbox.bot = httpx2.AsyncClient(
                transport=httpx2.ASGITransport(create_app(inbox.worker)), base_url="http://bot"
            )
            return inbox

        yield open_


@pytest.fixture
async def inbox(open_inbox):
    return await open_inbox()


async def test_a_delivery_is_stored_and_acknowledged_before_its_reply_and_answered_once(inbox, model):
    model.script(pause := Pause())
    event = inbox.customer("Hello")
    await asyncio.gather(inbox.deliver(event), inbox.deliver(event))
    assert ([it.text for it in await (await inbox.chat()).messages()], inbox.texts) == (["Hello"], [])
    pause.release.set()
    await inbox.settled()
    await inbox.send(event, inbox.agent("Between us", private=True), {"event": "webwidget_triggered"}, {"event": "new"})
    assert (inbox.texts, (await inbox.state()).status) == (["Here you are."], "bot")


async def test_only_what_chatwoot_has_just_signed_is_taken(inbox):
    body = b'{"event": "message_created"}'
    for headers in ({}, signed(body, "another"), signed(body, age=400), signed(body + b" ")):
        assert (await inbox.bot.post("/v1/chatwoot", content=body, headers=headers)).status_code == 401
    assert (await inbox.bot.post("/v1/chatwoot/a-guess", content=body)).status_code == 401
    for body in (b'{"event": "message_created"}', b"[]", b"\xff"):
        assert (await inbox.bot.post("/v1/chatwoot", content=body, headers=signed(body))).status_code == 400


async def test_a_store_that_is_down_is_a_500_which_chatwoot_retries(inbox, monkeypatch):
    event = inbox.customer("Hello")
    with monkeypatch.context() as patch:
        patch.setattr(runtime_of(inbox.worker).store, "write", unavailable)
        await inbox.deliver(event, expect=500)
    inbox.set_status("pending")  # Chatwoot opens it only when its last try has failed.
    await inbox.send(event)
    assert inbox.texts == ["You said: Hello"]


async def test_a_failure_costs_the_bot_the_chat_only_if_someones_words_would_be_lost(inbox, monkeypatch):
    await inbox.send("Hello")
    [reply] = inbox.replies
    echo = inbox.updated(reply) | {"event": "message_created"}
    monkeypatch.setattr(runtime_of(inbox.worker).store, "read_record", unavailable)
    await inbox.deliver(echo, inbox.updated(reply), inbox.updated(reply) | {"conversation": None})
    await inbox.deliver(inbox.agent("x" * 2_000_000, private=True))
    assert inbox.status == "pending"
    await inbox.deliver(inbox.customer("Are you there?"), expect=500)
    assert inbox.status == "open"


async def test_a_worker_that_dies_after_its_200_loses_nothing(open_inbox, model):
    inbox = await open_inbox(lease=1)
    model.script(pause := Pause())
    await inbox.deliver(inbox.customer("Hello"))
    await pause.reached.wait()
    await runtime_of(inbox.worker).stop_work(*inbox.worker._tasks)
    await (await open_inbox()).settled()
    assert inbox.texts == ["You said: Hello"]


async def test_a_burst_that_arrives_out_of_order_gets_one_reply(inbox, model):
    model.script(pause := Pause())
    await inbox.deliver(inbox.customer("Hello"))
    await pause.reached.wait()
    one, two, three = map(inbox.customer, ("one", "two", "three"))
    await inbox.deliver(three, one, three, two)
    pause.release.set()
    await inbox.settled()
    assert inbox.texts == ["Here you are.", "You said: one / two / three"]


@pytest.mark.parametrize(("failure", "old"), [(500, False), ("lost", False), ("lost", True)])
async def test_a_post_that_fails_or_whose_answer_is_lost_arrives_once(inbox, failure, old):
    inbox.failures, inbox.old = [failure], old
    await inbox.send("Hello")
    assert (inbox.texts, (await inbox.state()).delivery.undelivered) == (["You said: Hello"], ())


async def test_a_question_that_whatsapp_refuses_later_is_shown_to_the_team_and_takes_no_yes(inbox):
    await inbox.send(ASK)
    refusal = inbox.updated(inbox.replies[0], external_error="131026: Message undeliverable")
    await inbox.send(refusal, refusal)
    [failure] = (await inbox.state()).delivery.undelivered
    assert (failure.reason, failure.retrying) == ("131026: Message undeliverable", False)
    await inbox.send("yes")
    assert (inbox.texts, cancelled()) == ([QUESTION] * 2, [])
    log = await read_log(runtime_of(inbox.worker).store, await inbox.state())
    assert [(entry.kind, entry.text) for entry in log] == [("undelivered", failure.reason)]


async def test_what_release_1_1_had_yet_to_deliver_goes_out_and_its_conversation_goes_on(open_inbox):
    """That store has a long reply of which WhatsApp got only the first part, and behind it a handoff."""
    shutil.copyfile(Path(__file__).with_name("chatwoot-1.1.db"), "threadkeep.db")
    inbox = await open_inbox(ttl="never")
    inbox.skip_ids()
    await inbox.settled()
    long = (await (await inbox.chat()).messages())[1].text
    assert long.endswith(" ".join(inbox.texts[:-1])) and not long.startswith(inbox.texts[0]) and len(inbox.texts) > 2
    assert inbox.calls[-3:] == ["reply", "note", "open"]
    inbox.set_status("pending")
    await inbox.send("Hello again")
    assert (inbox.texts[-1], (await inbox.state()).turns) == ("You said: Hello again", 3)


@pytest.mark.parametrize(("channel", "hours"), [("WebWidget", 1), ("Whatsapp", 24), ("Instagram", 24), ("Email", 72)])
async def test_a_yes_lasts_as_long_as_suits_the_inbox(inbox, channel, hours):
    inbox.channel = f"Channel::{channel}"
    await inbox.send("Hello")
    channels = runtime_of(inbox.worker).channels
    assert channels.abilities(await inbox.state()).yes_lasts == timedelta(hours=hours)
    assert channels.abilities(await (await inbox.worker.start("ada")).state()).yes_lasts == timedelta(hours=1)


@pytest.mark.parametrize(
    "mark",
    [{"additional_attributes": {"campaign_id": 4}}, {"content_attributes": {"automation_rule_id": 7}, "name": None}],
    ids=["campaign", "automation"],
)
async def test_an_automatic_message_leaves_the_chat_with_the_bot_which_knows_of_it(inbox, model, mark):
    await inbox.send(inbox.agent("Lamps are half price today.", **mark), "Which ones?")
    assert (inbox.texts, inbox.calls) == (["You said: Which ones?"], ["reply"])
    assert "Lamps are half price today." in model.prompt


async def test_a_location_is_read_as_its_address(inbox):
    place = {
        "file_type": "location",
        "fallback_title": "1 Mill Lane",
        "coordinates_lat": 51.5,
        "coordinates_long": -0.1,
    }
    await inbox.send(inbox.customer(None, attachments=[place]))
    assert inbox.texts == ["You said: 📍 1 Mill Lane (51.5, -0.1)"]


async def test_an_email_is_its_subject_and_its_new_text_without_the_quoted_thread(inbox):
    def email(subject, text):
        whole = f"{text}\n\nOn Monday, help@shop.test wrote:\n> I want to talk to a human"
        details = {"subject": subject, "text_content": {"full": whole, "quoted": text}, "html_content": {}}
        return inbox.customer(whole, content_attributes={"email": details})

    inbox.channel = "Channel::Email"
    for subject, text in (("My lamp", "It flickers."), ("Re: My lamp", ASK), ("AW: Re: My lamp", "Yes")):
        await inbox.send(email(subject, text))
    theirs = [it.text for it in await (await inbox.chat()).messages() if it.role == "user"]
    assert (theirs, cancelled()) == (["My lamp\n\nIt flickers.", ASK, "Yes"], ["ORD-4471"])


async def test_a_message_that_chatwoot_will_never_take_does_not_hold_up_the_handoff(inbox, monkeypatch):
    monkeypatch.setattr(chatwoot, "ATTEMPTS_AT_A_REJECTED_MESSAGE", 1)
    inbox.failures = [422]
    await inbox.send("I want to talk to a human")
    assert inbox.calls == ["note", "open"]


@both_versions
async def test_a_handoff_opens_it_and_a_hand_back_returns_the_bot_knowing_what_was_said(inbox, model, old):
    inbox.old = old
    await inbox.send("I'm Priya, about ORD-4471")
    late = inbox.customer("Are you there?")
    await inbox.send("I want to talk to a human")
    assert (inbox.calls, inbox.status) == (["reply", "reply", "note", "open"], "open")
    assert all(part in inbox.notes[0] for part in ("requested", "name: Priya", "order number: ORD-4471"))

    await inbox.send(late, reply := inbox.agent("We'll send a new lamp."), reply, inbox.agent("Today.", "Kim"), "Great")
    assert (len(inbox.calls), (await inbox.state()).handoff.operator) == (4, "Kim")
    inbox.set_status("pending")
    await inbox.send("What happens next?")
    assert inbox.texts[2:] == ["You said: What happens next?"]
    assert "We'll send a new lamp." in model.prompt and "Great" in model.prompt

    await inbox.send(inbox.set_status("resolved"))
    assert (await inbox.state()).status == "resolved"
    await inbox.send("One more thing")
    assert (inbox.calls[4:], inbox.status) == (["reply", "reply"], "pending")


@pytest.mark.parametrize("name", ["Sam", None], ids=["agent", "paired phone"])
async def test_the_bot_is_silent_once_a_person_has_written_even_in_mid_reply(inbox, model, name):
    model.script(pause := Pause())
    await inbox.deliver(inbox.customer("Hello"))
    await pause.reached.wait()
    await inbox.send(inbox.agent("I'll take this.", name), "Thanks")
    assert inbox.calls == ["open"]


async def test_a_takeover_whose_event_is_late_holds_the_reply_back_and_a_change_is_left_as_a_note(inbox):
    await inbox.send(ASK)
    yes = inbox.customer("yes")
    inbox.set_status("open")
    await inbox.send(yes)
    assert (inbox.texts, cancelled()) == ([QUESTION], ["ORD-4471"])
    assert DONE in inbox.notes[0]


async def test_what_happens_on_our_side_reaches_chatwoot(inbox):
    await inbox.send("I want to talk to a human")
    await inbox.send("back to the bot")
    assert inbox.calls[3:] == ["reply", "pending"]
    await (await inbox.chat()).reply_as("Sam", "Hello from the console.")
    await inbox.settled()
    assert (inbox.texts[-1], inbox.status) == ("Sam: Hello from the console.", "open")


async def test_a_confirmation_is_two_buttons_that_answer_only_their_own_question(inbox):
    await inbox.send("Cancel ORD-1234")
    await inbox.send(ASK)
    old, new = inbox.replies
    assert new["content_type"] == "input_select"
    await inbox.send(inbox.press(old, "Yes"))
    assert not cancelled() and "no longer open" in inbox.texts[-1]
    await inbox.send(press := inbox.press(inbox.replies[-1], "Yes"), press)
    assert (cancelled(), len(inbox.texts)) == (["ORD-4471"], 4)


@pytest.mark.parametrize(("channel", "sends"), [("Whatsapp", "title"), ("Telegram", "value"), ("Email", None)])
async def test_a_confirmation_can_be_answered_on_each_channel(inbox, channel, sends):
    inbox.channel = f"Channel::{channel}"
    await inbox.send(ASK)
    items = inbox.replies[0]["content_attributes"].get("items")
    assert bool(items) == bool(sends)
    await inbox.send(items[0][sends] if sends else "yes")
    assert cancelled() == ["ORD-4471"]


async def test_a_long_reply_goes_to_a_messenger_in_parts_with_the_buttons_on_the_last(inbox, model):
    inbox.channel, inbox.failures = "Channel::Whatsapp", [None, "lost"]
    model.script(long := " ".join(f"This is thought number {n} of many." for n in range(60)))
    await inbox.send("Tell me everything")
    assert " ".join(inbox.texts) == long and all(len(text) < 1000 and text.endswith(".") for text in inbox.texts)

    model.script(ToolCall("1", "cancel_order", {"order_id": (order := "ORD-4471" + " and more" * 110)}))
    await inbox.send(f"Cancel {order}")
    assert [bool(each["content_attributes"].get("items")) for each in inbox.replies[-2:]] == [False, True]
    await inbox.send("Yes")
    assert cancelled()[0] == "ORD-4471"


async def test_an_out_of_office_reply_is_not_answered_and_an_email_of_only_a_subject_is(inbox):
    inbox.channel = "Channel::Email"
    away = inbox.customer("I am away.", content_attributes={"email": {"subject": "Away", "auto_reply": True}})
    await inbox.send(away, inbox.customer("", content_attributes={"email": {"subject": "My parcel"}}))
    assert inbox.texts == ["You said: My parcel"]


async def test_a_chatwoot_that_asks_for_a_pause_gets_it(inbox, eventually):
    inbox.failures = [429]
    await inbox.deliver(inbox.customer("Hello"))

    async def put_off():
        return (state := await inbox.state()).delivery.undelivered and state.delivery.outbox[0]

    assert ((await eventually(put_off)).due - now()).total_seconds() > 500


async def test_a_yes_from_before_the_question_or_to_another_message_only_has_it_asked_again(inbox):
    ask, early = inbox.customer(ASK), inbox.customer("yes")
    await inbox.send(ask)
    await inbox.send(early)
    await inbox.send(inbox.customer("Yes", content_attributes={"in_reply_to": inbox.replies[0]["id"]}))
    assert (inbox.texts, cancelled()) == ([QUESTION] * 3, [])


async def test_text_stays_text_in_chatwoots_templates(inbox):
    text = "{{contact.email}} {{{ x }}} {% if a %} `{{ code }}` `{% endraw %}{{agent.name}}` [x](mention://user/1/x)"
    await inbox.send("Hello")
    await (await inbox.chat()).reply_as("Sam", text)
    await inbox.settled()
    assert inbox.texts[-1].replace("\N{ZERO WIDTH SPACE}", "") == f"Sam: {text}"
    assert "`{{ code }}`" in inbox.texts[-1] and "mention://" not in inbox.texts[-1]


async def test_a_photo_is_fetched_from_chatwoot_alone_and_an_operators_file_is_posted_there(inbox, model):
    inbox.files["lamp.png"] = files.photo("PNG")
    urls = ["https://public.invalid/rails/active_storage/blobs/redirect/lamp.png", "https://other.invalid/lamp.png"]
    await inbox.send(inbox.customer("Broken", attachments=[{"file_type": "image", "data_url": url} for url in urls]))
    assert files.shown(model.requests[0]) == ["lamp.jpg"] and "can't open" in inbox.texts[0]
    chat = await inbox.chat()
    await chat.reply_as("Dana", "Print this.", attachments=[await chat.attach(b"Return it.", "label.txt")])
    await inbox.settled()
    assert (inbox.files["label.txt"], inbox.texts[2:]) == (b"Return it.", ["Dana: Print this.", ""])


async def test_an_attachment_gets_an_honest_reply_and_its_caption_an_answer(inbox, model):
    photo = inbox.customer(None, attachments=[{"file_type": "image"}])
    await inbox.send(photo, photo)
    assert (len(inbox.texts), model.requests) == (1, [])
    await inbox.send(inbox.customer("It is broken", attachments=[{"file_type": "image"}]))
    assert ["can't open attachments" in text for text in inbox.texts] == [True, True, False]
    assert inbox.texts[-1] == "You said: It is broken"


async def test_a_failed_turn_or_a_refused_message_is_told_to_the_customer(open_inbox, model):
    inbox = await open_inbox(rate_limit="1/day")
    model.script(ThreadkeepError("model_key_rejected"))
    await inbox.send("Hello")
    await inbox.send("Hello?")
    assert "did not accept" in inbox.texts[0] and "a lot at once" in inbox.texts[1]
    assert "Hello?" in [it.text for it in await (await inbox.chat()).messages()]


async def test_a_contact_who_is_no_longer_verified_does_not_go_on_as_the_signed_in_user(inbox, model, eventually):
    inbox.verified = True
    await inbox.send("It is about ORD-4471")
    inbox.verified = False
    await inbox.deliver(inbox.customer("Which order?"))
    await eventually(lambda: len(inbox.texts) == 2)
    assert "ORD-4471" not in model.prompt
    assert [each.user.startswith("guest:") async for each in inbox.worker.find()] == [True, False]


async def test_a_contact_is_a_guest_until_chatwoot_has_verified_them_and_can_be_erased(inbox):
    await inbox.send("Hello")
    assert (await inbox.state()).user.startswith("guest:")
    inbox.verified = True
    await inbox.send("I have signed in")
    assert await inbox.worker.erase_user("priya") == 1
    await inbox.send("Hello again")
    assert ((await inbox.state()).turns, len(inbox.texts)) == (1, 3)


async def test_an_approval_is_noted_for_the_team_and_its_result_reaches_a_chat_that_they_hold(open_inbox, folder):
    tools = folder / "tools.py"
    tools.write_text(tools.read_text().replace('?")', '?", approve=True)'))
    inbox = await open_inbox()
    await inbox.send(ASK)
    await inbox.send("yes")
    assert f"waiting for your approval.\n\n> {QUESTION}" in inbox.notes[0]
    await inbox.send(inbox.agent("Let me look."))
    await inbox.worker.decide((await inbox.worker.approvals())[0].id, approved=True)
    await inbox.settled()
    assert (inbox.texts[-1], cancelled()) == (DONE, ["ORD-4471"])


async def test_a_yes_lasts_as_long_as_the_channel_says(inbox):
    await inbox.send(ASK)
    lasts = runtime_of(inbox.worker).channels.abilities(await inbox.state()).yes_lasts
    with time_machine.travel(now() + lasts + timedelta(minutes=1)) as clock:
        await inbox.send("yes")
        assert cancelled() == []
        clock.shift(lasts - timedelta(minutes=1))
        await inbox.send("yes")
    assert cancelled() == ["ORD-4471"]
