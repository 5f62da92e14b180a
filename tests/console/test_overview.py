import asyncio
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.stores.test_released import RELEASES, restore
from tests.support.events import begin, say
from tests.support.leading import LEADS, call
from threadkeep import Conversation, Message, ThreadkeepError, Usage
from threadkeep.chatbot import runtime_of
from threadkeep.console import overview as figures
from threadkeep.core.conversation import Problem, Review, now
from threadkeep.stores import store_at
from threadkeep.stores.protocol import Change
from threadkeep.stores.transfer import export_lines, import_lines

INTENTS = """
[handoff]
[intents.track]
examples = ["where is my order", "where is my order ORD-4471", "has my parcel shipped"]
needs = ["order_id"]
tool = "track"
[intents.refund]
examples = ["I want a refund"]
tool = "refund"
"""
TOOLS = """
from threadkeep import tool

@tool(confirm=False)
def track(order_id: str) -> str:
    return {"ORD-1111": "It has shipped."}[order_id]

@tool(confirm=True)
def refund(order_id: str) -> str:
    return {"ORD-1111": "Refunded."}[order_id]
"""


async def stored(api, number, ago, **fields):
    then = now() - ago
    conversation = Conversation(f"{number:032x}", "ada", then, then, last_id=1, **fields)
    await runtime_of(api.bot).store.write(None, Change(conversation, [Message(1, "user", f"Question {number}", then)]))
    return f"/v1/conversations/{conversation.id}"


async def overview(api, **period):
    return (await api.get("/v1/overview", params=period)).json()


async def test_things_count_on_the_day_that_they_happened_and_a_backup_keeps_that(open_api, store_url):
    api = await open_api(store=store_url)
    old = await stored(api, 1, timedelta(days=20), usage=Usage(100, 0, 10, 0.5), review=Review(handoffs=1))
    await stored(api, 2, timedelta(days=20))
    await asyncio.gather(*(say(api, old, "Hello") for _ in range(2)))
    await api.post(f"{old}/feedback", json={"helped": True})
    await say(api, old, "Thanks, bye")
    week, month = await overview(api, days=7), await overview(api, days=30)
    shown = ("conversations", "active", "turns", "handoff_rate", "resolution_rate")
    assert [[period[name] for name in shown] for period in (week, month)] == [[0, 1, 3, 0, 1], [2, 2, 5, 0.5, 0.5]]
    assert [week["usage"]["cost"], month["usage"]["cost"]] == pytest.approx([0.003, 0.503])

    restored = await open_api(store="sqlite://")
    await import_lines(runtime_of(restored.bot).store, [line async for line in export_lines(runtime_of(api.bot).store)])
    assert await overview(restored) == month
    await api.delete(old)
    assert await overview(api) == month


async def test_days_are_those_of_the_zone_that_is_named(open_api):
    api, zone = await open_api(), ZoneInfo("Asia/Kathmandu")
    midnight = figures.period_start(2, zone)
    for number, minutes in enumerate((-1, 1, 2)):
        await stored(api, number, now() - midnight - timedelta(minutes=minutes))
    found = await overview(api, days=3, timezone=zone.key)
    assert (found["timezone"], list(found["by_day"].values())) == (zone.key, [1, 2, 0])
    assert list(found["by_day"])[1] == str(midnight.date())
    assert (await overview(api, timezone="Nowhere/../x"))["timezone"] == "UTC"


async def test_tasks_failures_and_outages_are_each_counted_as_what_they_are(open_api, write_bot, model, monkeypatch):
    api = await open_api(write_bot(LEADS, TOOLS))
    for tool, order, *answer in (
        ("track", "ORD-1111"),
        ("track", "ORD-2222"),
        ("refund", "ORD-1111", "yes"),
        ("refund", "ORD-2222", "yes"),
        ("refund", "ORD-3333", "no"),
        ("refund", "ORD-4444"),
    ):
        path = await begin(api)
        model.script(call(tool, order_id=order))
        for text in (f"It is about {order}", *answer):
            await say(api, path, text)
    model.respond = lambda _: ThreadkeepError("model_unavailable")
    await say(api, await begin(api), "Who painted that ceiling in Rome?")
    found = await overview(api)
    assert found["by_tool"] == {
        "track": {"finished": 1, "refused": 0, "abandoned": 0, "failed": 1, "in_doubt": 0},
        "refund": {"finished": 1, "refused": 0, "abandoned": 1, "failed": 0, "in_doubt": 1},
    }
    assert ({kind: n for kind, n in found["problems"].items() if n}, found["unmatched"]) == (
        {"tool_failed": 1, "outage": 1},
        [],
    )
    monkeypatch.setattr(figures, "now", lambda: now() + timedelta(hours=1))
    assert (await overview(api))["by_tool"]["refund"]["abandoned"] == 2


async def test_the_unanswered_are_the_latest_and_their_number_is_said(open_api):
    api = await open_api()
    store = runtime_of(api.bot).store
    for number in range(55):
        state = await store.read(None, (await stored(api, number, timedelta(hours=number)))[-32:])
        problem = Problem("unanswered", 1, state.created_at)
        await store.write(state, Change(replace(state, revision=1).with_review(problems=(problem,))))
    found = await overview(api)
    assert [each["text"] for each in found["unmatched"]] == [f"Question {number}" for number in range(50)]
    assert found["problems"]["unanswered"] == 55


async def test_what_release_1_stored_is_found_and_counted_once(open_api, connect, store_url, monkeypatch):
    restore(RELEASES[0], store_url)
    workers = [store_at(store_url) for _ in range(2)]
    await asyncio.gather(*(worker.open() for worker in workers))
    await asyncio.gather(*(worker.close() for worker in workers))
    api = await open_api(store=store_url)
    for q in ("blue gate", "voucher dana", "4417", "priya refund"):
        assert [
            it["user"] for it in (await connect(api).get("/v1/conversations", params={"q": q})).json()["conversations"]
        ] == ["priya"]
    everyone = [each async for each in api.bot.find()]
    monkeypatch.setattr(figures, "now", lambda: max(each.updated_at for each in everyone))
    found = await overview(api)
    assert (found["conversations"], found["handoff_rate"], found["by_tool"]["refund_order"]["finished"]) == (2, 1, 1)
    assert found["usage"]["cost"] == pytest.approx(sum(each.usage.cost for each in everyone))


async def test_a_lookup_that_was_refused_is_counted(open_api, write_bot, model):
    tools = """
from threadkeep import Denied, Refused, tool

@tool(confirm=False)
def track(order_id: str) -> str:
    raise Denied("Not yours.") if order_id == "ORD-1111" else Refused("Too old.")
"""
    api = await open_api(write_bot(LEADS, tools))
    for order in ("ORD-1111", "ORD-2222"):
        model.script(call("track", order_id=order), "Sorry.")
        await say(api, await begin(api), f"Where is {order}?")
    figures = (await api.get("/v1/overview")).json()["by_tool"]["track"]
    assert {name: total for name, total in figures.items() if total} == {"refused": 2}
