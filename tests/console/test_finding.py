from datetime import timedelta
from types import SimpleNamespace

from tests.support.databases import contents
from tests.support.events import begin, say
from tests.support.leading import call
from threadkeep.core.conversation import now

TOOLS = """
from threadkeep import tool

@tool(confirm=False)
def track(order_id: str) -> dict:
    return {"parcel": "ZX99-4410"}
"""
TRACKING = """
[intents.order_status]
examples = ["where is my order", "where is my order ORD-4471", "has my parcel shipped"]
needs = ["order_id"]
tool = "track"
"""
VISITOR = "ab12cd" + "100e8642f0aa55bb66"
"""The console shows the first part of this id. The numbers in the rest must find nothing."""


async def test_a_search_finds_what_people_type(open_api, write_bot, connect, hire, store_url, model, monkeypatch):
    api = await open_api(write_bot(TRACKING, TOOLS), store=store_url)
    dana = await hire(api, "Dana")
    monkeypatch.setattr("threadkeep.server.tokens.secrets", SimpleNamespace(token_hex=lambda _: VISITOR))
    guest = connect(api, (await api.post("/v1/tokens")).json()["token"])
    filler = [{"role": "user", "text": f"Line {n}"} for n in range(120)]
    old = await begin(api, messages=[{"role": "user", "text": "The café's teapot, 我的订单丢了"}, *filler])
    await say(api, old, "Will it rain on 100% of the_days?")
    new = await begin(guest)
    await say(guest, new, "My name is Priya Nair.")
    model.script(call("track", order_id="ORD-5023"))
    await say(guest, new, "Where is my order ORD-5023?")
    await dana.post(f"{new}/replies", json={"text": "Your reference is RMA/7781."})
    await dana.post(f"{new}/notes", json={"text": "Goodwill voucher"})
    await dana.put(f"{old}/facts/pet", json={"value": "Axolotl"})

    async def found(q="", **filters):
        listed = (await dana.get("/v1/conversations", params={"q": q, **filters})).json()["conversations"]
        return [f"/v1/conversations/{each['id']}" for each in listed]

    typed = ("5023", "023", "ord5023", "ord 5023", "priya", "Pri", "Visitor ab12cd", "Order status", "zx99-4410")
    for q in (*typed, "RMA-7781", "rma7781", "voucher", "dana nair", f"guest:{VISITOR}"):
        assert await found(q) == [new], q
    for q in ("CAFE teapot", "订单", "teapot rain", "will", "axolotl", "100%"):
        assert await found(q) == [old], q
    assert await found("8642") == []
    assert await found("iya") == await found("teapot priya") == await found("priya", status="bot") == []
    assert await found("of course") == await found(since=(now() - timedelta(hours=1)).isoformat()) == [new, old]
    assert await found("course", status="human", intent="order_status", until=now().isoformat()) == [new]
    assert await found(since=now().isoformat()) == await found(until=(now() - timedelta(hours=1)).isoformat()) == []
    for bad in ({"q": "%"}, {"q": " ".join(map(str, range(21)))}, {"until": "0001-01-01T00:00+05:00"}, {"since": "x"}):
        assert (await dana.get("/v1/conversations", params=bad)).status_code in (400, 413)

    await dana.delete(f"{old}/facts/pet")
    await guest.delete(new)
    assert await found("axolotl") == await found("priya") == []
    assert not [word for word in (b"axolotl", b"priya", b"voucher") if word in contents(store_url).lower()]
