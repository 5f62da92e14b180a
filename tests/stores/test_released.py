"""What users stored with any release opens, whole."""

import base64
import io
import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
import redis
from PIL import Image

from tests.support.mail import MailServer
from threadkeep.bot.config import TEMPLATES
from threadkeep.chatbot import runtime_of
from threadkeep.console.draft import read_draft
from threadkeep.server.accounts import Accounts
from threadkeep.stores.records import GUIDANCE_CHANGED
from threadkeep.stores.transfer import VERSION, export_lines, import_lines

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("released/*/export.jsonl"))
SINCE_2 = RELEASES[2:]
CLAIMS = """
from threadkeep import Attachment

@tool(confirm="Shall I make a claim with {photo}?", approve=lambda: "Every claim is checked.")
def claim_for_damage(photo: Attachment) -> str:
    "Claim for a damaged item."
    return f"I've made the claim, with a photo of {len(photo.data)} bytes."
"""


def shop_with_claims(place):
    """The sample shop, with a change that needs approval, and a budget so small that a short chat is summarised."""
    folder = shutil.copytree(TEMPLATES["shop"], place / "shop")
    for name, more in {"tools.py": CLAIMS, "bot.toml": "[memory]\nbudget = 3000"}.items():
        (folder / name).write_text(f"{(folder / name).read_text('utf-8')}\n{more}", "utf-8")
    return folder


@pytest.fixture
def a_day_later(release, time_machine):
    """By then a confirmation has lapsed, and a request for approval has not."""
    newest = json.loads((release / "export.jsonl").read_text("utf-8").splitlines()[1])
    time_machine.move_to(datetime.fromisoformat(newest["conversation"]["updated_at"]) + timedelta(days=1))


def restore(release, url):
    if url.startswith("sqlite"):
        shutil.copyfile(release / "sqlite.db", url.removeprefix("sqlite:///"))
    elif url.startswith("postgres"):
        with psycopg.connect(url) as connection:
            connection.execute((release / "postgres.sql").read_text("utf-8"))
    else:
        with redis.Redis.from_url(url) as client:
            for key, dump in json.loads((release / "redis.json").read_text()).items():
                client.restore(key, 0, base64.b64decode(dump))


def holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


def as_before_2(entry):
    """Until 2.0 a conversation's fields were in no groups, and some had other names."""
    flat = dict(entry["conversation"])
    for group in ("retention", "inbox", "memory", "dialogue", "review", "customer", "delivery"):
        flat |= flat[group]
    flat |= flat["marks"]
    flat["question"] = flat["question"] and flat["question"] | {"choices": []}  # None are offered any more.
    unanswered = [each["message_id"] for each in flat["problems"] if each["at"] == flat["updated_at"]]
    renamed = {"matter": flat["topic"], "strain": flat["triggers"], "thread": flat["link"]}
    return entry | {"conversation": flat | renamed | {"unmatched": unanswered}}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("way", ["store", "export"])
async def test_a_released_store_opens_whole_and_goes_on(release, way, store_url, open_bot, model, a_day_later):
    written = (release / "export.jsonl").read_text("utf-8").splitlines()
    if way == "store":
        restore(release, store_url)
    bot = await open_bot("shop", store=store_url)
    if way == "export":
        await import_lines(runtime_of(bot).store, written)
    found = [json.loads(line) async for line in export_lines(runtime_of(bot).store)]
    assert holds(list(map(as_before_2, found[1:])), [json.loads(line) for line in written[1:]])
    header = json.loads(written[0]) | {"threadkeep_export": VERSION}
    for record in header.get("records", ()):
        if record["kind"] == GUIDANCE_CHANGED:  # An import writes it again, so that the workers take up the guidance.
            record.pop("written_at", None)
    assert holds(found[0], header)

    [waiting] = [each async for each in bot.find(status="waiting")]
    assert (waiting.user, waiting.handoff.reason) == ("guest:1", "requested")
    guest = await bot.resume("guest:1", waiting.id)
    assert (await guest.send("Is anyone there?")).reply is None
    assert (await guest.state()).handoff.since == waiting.handoff.since
    await guest.reply_as("Dana", "I am here.")
    assert (await guest.state()).status == "human"

    [state] = [each async for each in bot.find(fact="ORD-4417")]
    chat = await bot.resume("priya", state.id)
    assert "I've refunded $89.00" in (await chat.send("yes", key="yes")).reply.text
    assert "Shall I refund $64.00" in (await chat.send("yes")).reply.text  # Its confirmation was left open long ago.
    assert "I've refunded $64.00" in (await chat.send("yes")).reply.text
    await chat.send("What did I say about a gate?")
    assert "[2 Jan 2020]" in model.prompt
    assert "I'll send a voucher." in model.prompt


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
async def test_a_released_store_keeps_its_team_and_their_answers(release, store_url, open_bot):
    restore(release, store_url)
    bot = await open_bot("shop", store=store_url)
    assert await Accounts(runtime_of(bot).store, runtime_of(bot).settings).sign_in("dana", "a long password")
    assert [each.text for each in await runtime_of(bot).answers.all()] == ["We engrave up to twelve letters."]


@pytest.mark.parametrize("release", SINCE_2, ids=lambda path: path.name)
async def test_a_released_store_keeps_its_files_approvals_and_guidance(
    release, store_url, open_bot, model, tmp_path, a_day_later
):
    restore(release, store_url)
    bot = await open_bot(shop_with_claims(tmp_path), store=store_url)
    [claim] = await bot.approvals()
    assert (claim.question, claim.reason) == ("Shall I make a claim with lamp.jpg?", "Every claim is checked.")

    chat = await bot.resume("marcus", claim.conversation)
    photo, receipt = [await chat.attachment(each.id) for each in (await chat.messages())[0].attachments]
    assert Image.open(io.BytesIO(photo.data)).size == (80, 60)
    assert receipt.data == b"Paid at the Leeds counter"

    assert (await bot.decide(claim.id, approved=True)).outcome == "ok"
    assert (await chat.messages())[-1].text == f"I've made the claim, with a photo of {photo.size} bytes."

    await chat.send("Where did I pay for it?")
    assert "Paid at the Leeds counter" in model.prompt
    assert "Call a parcel a package." in model.prompt
    draft = await read_draft(runtime_of(bot).store)
    assert [(each.number, each.by) for each in draft.history.versions] == [(1, "Dana"), (2, "Dana")]
    assert [each.piece.text for each in draft.edits] == ["Happy new year!"]


@pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("released/unsent/*")), ids=lambda path: path.name)
async def test_the_mail_that_a_release_could_not_deliver_is_sent(
    release, store_url, open_bot, write_bot, eventually, time_machine
):
    time_machine.move_to(datetime(2027, 1, 1, tzinfo=UTC))  # When both are due.
    restore(release, store_url)
    with MailServer() as mail:
        bot = await open_bot(write_bot('name = "Desk"\n[handoff]'), store=store_url, **mail.settings)
        await eventually(lambda: len(mail.emails) == 2)
        await bot.settle()
    [to_the_team], [to_the_customer] = mail.to("desk@shop.test"), mail.to("ada@home.test")
    assert to_the_team["Subject"] == "Desk: someone is waiting for a person"
    assert "Your lamp is on its way." in to_the_customer.get_content()
    assert [each.delivery.outbox async for each in bot.find()] == [()]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
async def test_a_released_stores_replies_can_be_inspected(release, new_store, open_bot):
    restore(release, url := new_store("sqlite"))
    bot = await open_bot("shop", store=url)
    [state] = [each async for each in bot.find(fact="ORD-4417")]
    replies = [each for each in await (await bot.resume("priya", state.id)).messages() if each.reply_to]
    seen = [await runtime_of(bot).inspect(state, reply.id) for reply in replies]
    assert any(each.window and each.parts for each in seen)
    assert any(each.tool_runs for each in seen)
    assert any(each.prompt for each in seen) == (release in SINCE_2)
