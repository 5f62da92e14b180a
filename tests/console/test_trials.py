"""Trying a draft of the guidance: a chat with it, saved tests, and replays of real conversations."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from tests.support.files import photo
from tests.support.leading import LEADS, TOOLS, call, made
from tests.support.puppet import said, text_of
from threadkeep import ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.stores.transfer import export_lines, import_lines

DRAFT, TRIALS, REPLAYS = "/v1/guidance/draft", "/v1/guidance/trials", "/v1/guidance/replays"
STOCK = '''
from threadkeep import Missing, ToolContext

@tool(confirm=False)
def stock(item: str) -> dict:
    """See how many are left."""
    _made("stock", item)
    return {"left": 7}

@tool(confirm=False)
def bill(table: int, pin: str | None = None) -> str:
    """Read a bill."""
    if not pin:
        raise Missing("pin")
    _made("bill", table)
    return "It is paid."

def _too_late(table):
    _made("asked", table)
    raise Refused("That table has left.")

def _question(amount):
    _made("asked", amount)
    return f"Give back {amount} dollars?"

def _is_large(amount):
    _made("weighed", amount)
    return amount > 50

@tool(confirm=_question, approve=_is_large)
def refund(amount: int) -> str:
    """Give money back."""
    return "Given back."

@tool(confirm=False)
def prove(code: str, context: ToolContext) -> str:
    """Prove who you are."""
    context.verify("ada")
    return "Thank you."

@tool(confirm=False, only_for=lambda user: not user.guest)
def points() -> str:
    """See your points."""
    return "You have plenty."

@tool(confirm=_too_late)
def reopen(table: int) -> str:
    """Reopen a bill."""
'''
HOOKS = "def on_message(text):\n    open('hooked', 'a').write(text)\n"


@pytest.fixture
def pot(write_bot):
    return write_bot(LEADS, TOOLS + STOCK)


async def talk(api, model, *turns, user="ada"):
    chat = await api.bot.start(user)
    for text, *steps in turns:
        model.script(*steps)
        await chat.send(text)
    return chat


async def replay(api, chat):
    return (await api.post(REPLAYS, json={"id": chat.id})).json()


async def test_a_trial_uses_the_draft_on_any_worker_and_leaves_no_mark(open_api, pot, model):
    (pot / "hooks.py").write_text(HOOKS)
    told = []
    workers = [await open_api(pot, on_handoff=told.append) for _ in range(2)]
    await workers[0].put(
        DRAFT, json={"instructions": "Mention the terrace.", "answers": {"Can I bring a dog?": "Woof."}}
    )

    async def figures():
        metrics = re.findall(r"(?m)^threadkeep_.*", (await workers[0].get("/metrics")).text)
        return metrics, (await workers[0].get("/v1/overview")).json()

    async def say(worker, text, *steps):
        model.script(*steps)
        return (await workers[worker].post(TRIALS, json={"text": text, "trial": trial})).json()

    before, trial = await figures(), None
    first = await say(0, "Can I bring my dog?")
    trial = first["trial"]
    assert "terrace" in first["inspection"]["rules"]
    assert "Woof." in model.prompt
    assert (await say(1, "Cancel TB-1001", call("cancel", reference="TB-1001")))["question"] == "confirm"
    assert "my dog" in model.prompt
    assert "This is a trial" in (await say(0, "yes"))["reply"]["text"]
    assert (await say(1, "I want to talk to a person"))["status"] == "waiting"

    await workers[0].bot.settle()
    assert (made(), told, Path("hooked").exists(), await figures()) == ([], [], False, before)
    assert [each async for each in workers[0].bot.find()] == []
    await talk(workers[0], model, ("Can I bring my dog?",))
    assert "Woof." not in model.prompt


async def test_only_an_owner_tries_the_bot_as_a_customer(open_api, hire):
    api = await open_api()
    body = {"text": "Hello", "user_id": "ada"}
    assert (await (await hire(api, "Dana", "editor")).post(TRIALS, json=body)).status_code == 403
    trial = (await api.post(TRIALS, json=body)).json()["trial"]
    await api.bot.erase_user("ada")
    assert (await api.post(TRIALS, json={"text": "Hello", "trial": trial})).status_code == 404


async def test_a_replay_runs_no_tool_and_gives_each_its_recorded_result(open_api, pot, model):
    api = await open_api(pot)
    turns = [
        ("Any mugs?", call("stock", item="mugs"), "We have some."),
        ("My bill for table 4?", call("bill", table=4), "What is your pin?"),
        ("It is 7788", call("bill", table=4, pin="7788"), "It is paid."),
        ("Reopen table 4", call("reopen", table=4), "That table has left."),
        ("Cancel TB-1001", call("cancel", reference="TB-1001")),
        ("yes",),
    ]
    chat = await talk(api, model, *turns)
    real = made()
    assert real[-1] == ("cancel", "TB-1001")
    model.script(*(step for _, *steps in turns for step in steps))
    same = await replay(api, chat)
    assert [turn["new"] for turn in same["turns"]] == [turn["old"] for turn in same["turns"]]
    assert (same["difference"], same["passed"], same["not_run"]) == (0, None, [])
    assert '"left":7' in model.prompt

    model.script(
        call("stock", item="cups"), "Sorry.", "Sorry.", "Sorry.", "Sorry.", call("cancel", reference="TB-1001")
    )
    other = await replay(api, chat)
    assert (other["difference"], other["not_run"], made()) == (1, ['stock(item="cups")'], real)


async def test_a_replay_verifies_asks_and_waits_for_staff_as_the_tools_did(open_api, pot, model):
    api = await open_api(pot)
    turns = [
        ("My code is 4321", call("prove", code="4321"), call("points"), "You have plenty."),
        ("Give me back 80 dollars", call("refund", amount=80)),
        ("yes",),
    ]
    chat = await talk(api, model, *turns, user="guest:1")
    real = made()
    model.script(*(step for _, *steps in turns for step in steps))
    same = await replay(api, chat)
    assert [turn["new"] for turn in same["turns"]] == [turn["old"] for turn in same["turns"]]
    assert (same["turns"][1]["new"]["text"], made()) == ("Give back 80 dollars?", real)
    assert len((await api.get("/v1/approvals")).json()["approvals"]) == 1


@pytest.mark.parametrize("words", ["Here it is", ""])
async def test_a_replay_has_the_customers_photo_or_says_that_it_has_expired(open_api, model, words):
    api = await open_api("retail", ttl="1d")
    del api.headers["Threadkeep-User"]
    refund = call("refund_damaged_item", order_id="TO-3041", item_ids=["SKU-88120"], photo="tent.jpg")
    steps = call("open_procedure", name="damaged-item"), call("my_orders"), refund
    chat = await api.bot.start("noor")
    model.script(*steps)
    await chat.send(words, attachments=[await chat.attach(photo(), "tent.jpg")])
    reply = (await chat.send("yes")).reply
    await api.post(f"/v1/conversations/{chat.id}/test", json={"message_id": reply.id, "should": "Ask the team."})
    model.script(*steps)
    same = await replay(api, chat)
    assert same["turns"][0]["say"] == f"{words}\n[📎 tent.jpg]".strip()
    assert [turn["new"] for turn in same["turns"]] == [turn["old"] for turn in same["turns"]]
    assert "waiting for our team" in same["turns"][1]["new"]["text"]

    await chat.send("Withdraw my request")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=3)):
        refused = await api.post(REPLAYS, json={"id": chat.id})
    assert refused.status_code == 409 and "(tent.jpg) has expired" in refused.text


async def test_a_replay_tells_the_model_the_day_on_which_the_customer_wrote(open_api, pot, model):
    api = await open_api(pot, ttl="never")
    with time_machine.travel(datetime(2024, 3, 4, 1, tzinfo=UTC)):
        chat = await talk(api, model, ("Are you open tomorrow?",))
    model.respond = lambda request: f"It is {datetime.now(UTC).year != 2024}."
    assert (await replay(api, chat))["turns"][0]["new"]["text"] == "It is True."
    assert "2024-03-04" in model.prompt


async def test_a_saved_test_fails_until_the_draft_mends_it(open_api, pot, hire, model):
    api = await open_api(pot, model_price="1,2")
    model.respond = lambda request: "Try the terrace." if "terrace" in text_of(request) else "Sit anywhere."
    model.judge = lambda request: request.schema["title"] != "check_test" or "Try the" in said(request)
    chat = await talk(api, model, ("Hello there, what can you do?",), ("Where is best?",), ("Thanks for that, then",))
    others = [await talk(api, model, ("Where do I park?",), user=user) for user in ("bob", "eve")]
    await api.bot.start("silent")
    operator, at = await hire(api, "Sam"), f"/v1/conversations/{chat.id}/test"
    assert (await operator.post(at, json={"message_id": 3, "should": "No."})).status_code == 400
    await operator.post(at, json={"message_id": 4, "should": "Suggest sitting outside."})

    listed = (await api.get(REPLAYS)).json()
    [test] = listed["tests"]
    assert (test["saved_by"], test["expectations"][0]["say"], test["cost"] > 0) == ("Sam", "Where is best?", True)
    assert [case["id"] for case in listed["recent"]] == [each.id for each in reversed(others)]
    failed = await replay(api, chat)
    assert (failed["passed"], failed["reason"], len(failed["turns"])) == (False, "The judge refuses this.", 2)
    assert "sitting outside" in said(model.checks[-1])

    await api.put(DRAFT, json={"instructions": "Recommend the terrace."})
    mended, sampled = await asyncio.gather(replay(api, chat), replay(api, others[0]))
    last = mended["turns"][-1]
    assert (mended["passed"], last["old"]["text"], last["new"]["text"]) == (True, "Sit anywhere.", "Try the terrace.")
    assert (sampled["passed"], sampled["difference"]) == (None, 1)

    model.respond = lambda request: ThreadkeepError("model_unavailable")
    assert (await api.post(REPLAYS, json={"id": chat.id})).status_code == 503


@pytest.mark.parametrize("how", ["user", "conversation", "test"])
async def test_a_saved_test_is_erased_with_its_customer_and_no_backup_revives_it(open_api, model, how):
    api = await open_api()
    store = runtime_of(api.bot).store
    chat = await talk(api, model, ("My secret is rhubarb",))
    await api.post(f"/v1/conversations/{chat.id}/test", json={"message_id": 2, "should": "Keep quiet."})
    assert "Keep quiet." in str(await api.bot.export_user("ada"))
    backup = [line async for line in export_lines(store)]
    paths = {"user": "users/ada", "conversation": f"conversations/{chat.id}", "test": f"guidance/tests/{chat.id}"}
    await api.delete(f"/v1/{paths[how]}")
    await import_lines(store, backup)
    assert "Keep quiet." not in str([record async for record in store.records()])
