"""A handoff that another help desk can use: its note, the webhook, the email, and the way back."""

import re
from datetime import timedelta
from pathlib import Path

import httpx2
import pytest
from pydantic import ValidationError

from tests.support.events import begin, say
from tests.support.leading import LEADS, call
from tests.support.mail import MailServer
from tests.support.server import API_KEY
from tests.support.webhook import receiver
from threadkeep import Settings, ThreadkeepError, create_app
from threadkeep.conversations import handoff

TICKETS = "tickets@shop.test"
WANTS = "My teapot came cracked, so please refund ORD-4471."
TOOLS = """
from threadkeep import tool

def find(order_id: str) -> dict:
    return {"payment": "SECRET-77", "fraud_score": "SECRET-high"}

@tool(confirm="Refund {order_id}?")
def refund(order_id: str, payment: str = "") -> dict:
    return {"status": "done", "margin": "SECRET-low"}
"""


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server


@pytest.fixture
def handed_over(open_api, write_bot, model):
    """The bot has looked an order up, and then the customer has asked for a person while the model is down."""

    async def open_(**settings):
        api = await open_api(write_bot(LEADS, TOOLS), public_url="https://bot.example", **settings)
        path = await begin(api)
        model.script(call("find", order_id="ORD-4471"), call("find", order_id="SECRET-77"), "I found it.")
        await say(api, path, WANTS)
        model.script(call("refund", order_id="ORD-4471"))
        await say(api, path, "Go on")
        await say(api, path, "yes")
        await api.post(f"{path}/notes", json={"text": "SECRET-note"})
        model.respond = lambda _: ThreadkeepError("model_unavailable")
        api.told = (await say(api, path, "Get me a human"))["reply"]["text"]
        await api.bot.settle()
        return api, path

    return open_


async def test_the_webhook_has_the_note_and_each_later_message_but_nothing_private(handed_over):
    async with receiver("204 No Content", events := []) as webhook:
        api, path = await handed_over(**webhook)
        await say(api, path, "It was a present.")
        await api.post(f"{path}/replies", json={"text": "Sorry about that."})
        await say(api, path, "Thank you.")
        for _ in range(2):
            await api.bot.settle()
    first, *later = (event["data"] for event in events)
    assert first["note"].splitlines()[:6] == [
        "The customer wrote:",
        f"- “{WANTS}”",
        "The bot tried:",
        "- find (order_id: ORD-4471): ok",
        "- find: ok",
        "- refund (order_id: ORD-4471): ok",
    ]
    assert first["note"] == (await api.get(f"{path}/handoff")).json()["note"].replace("\n- “It was a present.”", "")
    assert first["changes"] == [{"tool": "refund", "arguments": {"order_id": "ORD-4471"}, "outcome": "ok"}]
    assert [first["transcript"][at]["text"] for at in (0, -1)] == [WANTS, api.told]
    assert first["link"] == f"https://bot.example/console#{path[-32:]}"
    assert [it["transcript"][it["message_id"] - 1]["text"] for it in later] == ["It was a present.", "Thank you."]
    assert "SECRET" not in str(events)


@pytest.mark.parametrize(
    ("step", "last"),
    [("It ships on Monday.", "It ships on Monday."), (call("refund", order_id="ORD-4471"), "Refund ORD-4471?")],
)
async def test_the_note_quotes_the_answer_before_the_handoff_whoever_worded_it(open_api, write_bot, model, step, last):
    api = await open_api(write_bot(LEADS, TOOLS))
    path = await begin(api)
    model.script("Hello there.", step)
    await say(api, path, "What can you do for me?")
    assert last in (await say(api, path, WANTS))["reply"]["text"]
    await say(api, path, "Get me a human")
    note = (await api.get(f"{path}/handoff")).json()["note"]
    assert last in note.partition("Its last answer was")[2]


async def test_the_help_desks_reply_goes_to_the_address_that_was_given_for_it(handed_over, mail):
    api, path = await handed_over(**mail.settings, handoff_email=TICKETS)
    assert "reply by email" in api.told
    assert WANTS in mail.to("desk@shop.test")[0].get_content()
    assert mail.to(TICKETS) == []
    await say(api, path, "ada@home.test")
    await api.bot.settle()
    [ticket] = mail.to(TICKETS)
    assert (ticket["Reply-To"], ticket["Auto-Submitted"]) == ("ada@home.test", None)
    text = ticket.get_content()
    assert all(part in text for part in (f"“{WANTS}”", "Refund ORD-4471?", "https://bot.example/console#"))
    assert "SECRET" not in text
    assert (await (await api.bot.resume("ada", path[-32:])).state()).retention.expires_at


async def test_a_ticket_goes_without_an_address_and_later_messages_join_it(handed_over, mail, monkeypatch):
    monkeypatch.setattr(handoff, "LIVE_PAUSE", timedelta(0))
    api, path = await handed_over(**mail.settings, handoff_email=TICKETS)
    await say(api, path, "My sister, bo@home.test, bought it for me from your shop.")
    await api.bot.settle()
    await api.put(f"{path}/address", json={"address": "ada@home.test"})
    await api.bot.settle()
    first, second, third = mail.to(TICKETS)
    assert [each["Reply-To"] for each in (first, second, third)] == [None, None, "ada@home.test"]
    assert "will not reach them" in first.get_content()
    assert "My sister" in second.get_content()
    assert first["Message-ID"] == second["References"] != third["References"]


async def test_someone_who_goes_back_to_the_bot_in_time_gets_no_ticket(handed_over, mail):
    api, path = await handed_over(**mail.settings, handoff_email=TICKETS)
    await api.delete(f"{path}/handoff")
    assert (await (await api.bot.resume("ada", path[-32:])).state()).delivery.outbox == ()


def test_a_handoff_by_email_needs_a_mail_server():
    with pytest.raises(ValidationError, match="HANDOFF_EMAIL needs THREADKEEP_SMTP_URL"):
        Settings(handoff_email=TICKETS)


async def test_the_manuals_service_brings_an_agents_reply_into_the_chat(handed_over, mail, monkeypatch):
    api, path = await handed_over(**mail.settings, handoff_email=TICKETS)
    await say(api, path, "ada@home.test")
    await api.bot.settle()
    manual = (Path(__file__).parents[2] / "docs/handoff.md").read_text("utf-8")
    for name, value in {
        "THREADKEEP_API_KEY": API_KEY,
        "THREADKEEP_PUBLIC_URL": "http://bot",
        "COMMENTS_SECRET": "s",
    }.items():
        monkeypatch.setenv(name, value)
    exec(re.search(r"```python\n(# replies.py.*?)```", manual, re.DOTALL)[1], service := {})
    service["bot"]._transport = httpx2.ASGITransport(create_app(api.bot))
    service["bot"]._mounts = {}

    help_desk = httpx2.AsyncClient(transport=httpx2.ASGITransport(service["app"]), base_url="http://replies")
    comment = {"id": "901", "subject": f"Re: {mail.to(TICKETS)[0]['Subject']}", "text": "A new teapot is on its way."}
    calls = [await help_desk.post("/comments", json=comment, headers={"X-Secret": it}) for it in ("wrong", "s", "s")]
    assert [each.status_code for each in calls] == [401, 200, 200]
    messages = (await api.get(f"{path}/messages")).json()["messages"]
    assert [(it["author"], it["text"]) for it in messages if it["role"] == "operator"] == [("Support", comment["text"])]


async def test_files_go_by_email_to_the_help_desk_and_from_an_operator(open_bot, write_bot, mail, eventually):
    bot = await open_bot(write_bot(LEADS), **mail.settings, handoff_email=TICKETS, mail_delay=0)
    chat = await bot.start("ada")
    await chat.attach(b"Never sent.", "draft.txt")
    await chat.send(attachments=[await chat.attach(b"Paid.", "receipt.txt")])
    await chat.set_address("ada@home.test")
    await chat.send("I want a human")
    await chat.reply_as("Dana", "", attachments=[await chat.attach(b"Return it.", "label.txt")])
    await eventually(lambda: {each["To"] for each in mail.emails} >= {TICKETS, "ada@home.test"})
    files = {each["To"]: [it.get_filename() for it in each.iter_attachments()] for each in mail.emails}
    assert (files[TICKETS], files["ada@home.test"]) == (["receipt.txt"], ["label.txt"])
