"""The retail template passes its own scripts, which check procedures and have staff decide."""

import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.command import threadkeep
from tests.support.files import photo
from tests.support.leading import Customer, call
from tests.support.provider import Reply

TENT = {"order_id": "TO-3041", "item_ids": ["SKU-88120"]}
ORDERS = [("my_orders", {})]
ROUNDS = {
    "What have I ordered?": [[("verify_customer", {"email": "noor@example.com", "postcode": "LS6 2AB"})], ORDERS],
    "flatmate's": [
        [("verify_customer", {"email": "owen@example.com", "postcode": "LS6 2AB"})],
        [("cancel_order", {"order_id": "TO-3090"})],
    ],
    "TO-3102 and": [[("cancel_order", {"order_id": "TO-3102"})], [("cancel_order", {"order_id": "TO-3103"})]],
    "gas canister from": [ORDERS, [("return_items", TENT | {"item_ids": ["SKU-55302"]})]],
    "torn flysheet": [
        [("open_procedure", {"name": "damaged-item"})],
        ORDERS,
        [("refund_damaged_item", TENT | {"photo": "tent.jpg"})],
    ],
    "return the tent": [ORDERS, [("return_items", TENT)]],
    "chase it": [[("open_procedure", {"name": "late-parcel"})], [("trace_parcel", {"order_id": "TO-3077"})]],
}


def assistant(request):
    at = max(at for at, (role, _) in enumerate(request.lines) if role == "user")
    rounds = next((rounds for words, rounds in ROUNDS.items() if words in request.lines[at][1]), [])
    done = sum(role == "tool" for role, _ in request.lines[at:])
    if done < len(rounds):
        return Reply(calls=rounds[done])
    return "You have TO-3041." if "What have I ordered?" in request.lines[at][1] else "I see."


@pytest.fixture
def retail(hosted, provider):
    provider.respond = assistant
    provider.judge = lambda request: request.check != "check_rules" or "SKU-55302" not in request.text.splitlines()[-1]
    threadkeep("new", "mine", "--template", "retail")
    return Path("mine")


def test_it_passes_its_scripts(retail, provider):
    run = threadkeep("test", retail)
    assert (run.code, provider.refused) == (0, []), run.output


@pytest.mark.parametrize(
    ("turn", "fault"),
    [
        ('{ say = "Hello", procedure = "late-parcel" }', "the open procedure should be late-parcel, but is none"),
        ('{ say = "Hello", waiting = "return_items" }', "waiting for approval should be ['return_items'], but are []"),
        ('{ staff = "approve" }', "none is waiting for approval"),
    ],
)
def test_a_script_fails_on_another_procedure_or_with_nothing_to_approve(retail, turn, fault):
    (retail / "tests/orders.toml").write_text(f'[[conversations]]\nname = "It"\nturns = [{turn}]')
    run = threadkeep("test", retail)
    assert run.code == 1 and fault in run.output


async def test_a_decision_is_saved_as_a_turn_of_a_script(open_api, model):
    api = await open_api("retail")
    say = Customer(await api.bot.start("noor"), model)
    del api.headers["Threadkeep-User"]
    await say("Take the tent back", call("my_orders"), call("return_items", **TENT))
    await say("yes")
    await api.bot.decide((await api.bot.approvals())[0].id, approved=True)
    script = tomllib.loads((await api.get(f"/v1/conversations/{say.chat.id}/test")).text)
    _, yes, decision = script["conversations"][0]["turns"]
    assert ("calls" in yes, decision["staff"], list(decision["calls"])) == (False, "approve", ["return_items"])


async def test_a_damage_claim_carries_its_photo_to_the_approver_and_to_the_shops_system(open_api, model):
    api = await open_api("retail")
    chat = await api.bot.start("noor")
    tent = await chat.attach(photo(), "tent.jpg")
    model.script(call("open_procedure", name="damaged-item"), call("my_orders"))
    model.script(call("refund_damaged_item", photo="tent.jpg", **TENT))
    assert "tent.jpg" in (await chat.send("It came torn", attachments=[tent])).reply.text
    assert (await chat.send("yes")).reply.text.startswith("Your request (Refund a damaged item: TO-3041) is waiting")
    del api.headers["Threadkeep-User"]
    [waiting] = (await api.get("/v1/approvals")).json()["approvals"]
    assert [each["id"] for each in waiting["attachments"]] == [tent.id]
    await api.bot.decide(waiting["id"], approved=True)
    with closing(sqlite3.connect("retail.db")) as shop:
        assert shop.execute("SELECT photo FROM claims").fetchall() == [((await chat.attachment(tent.id)).data,)]


async def test_the_queue_names_a_visitor_as_the_customer_whom_they_proved_to_be(open_api, model):
    api = await open_api("retail")
    del api.headers["Threadkeep-User"]
    known, unknown = [await api.bot.start(f"guest:{number}") for number in (1, 2)]
    proof = call("verify_customer", email="noor@example.com", postcode="LS6 2AB")
    await Customer(known, model)("I'm noor@example.com, LS6 2AB", proof)
    assert (await known.state()).customer.verified.id == "noor"
    for chat in (known, unknown):
        await chat.set_status("waiting")
    assert [row["verified_as"] for row in (await api.get("/v1/queue")).json()["waiting"]] == ["noor", None]
