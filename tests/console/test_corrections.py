import pytest

from tests.support.events import begin, say

FACTS = """
name = "Plain"
[facts.customer_name]
kind = "name"
remember = true
[facts.order_id]
pattern = 'ORD-\\d{4}'
[facts.email]
kind = "email"
[facts.phone]
kind = "phone"
"""


@pytest.fixture
async def api(open_api, write_bot):
    return await open_api(write_bot(FACTS))


async def values(api, path, name):
    fact = (await api.get(path)).json()["facts"].get(name)
    return fact and [fact["value"], *fact["also"]]


async def test_a_correction_is_spelled_as_the_bot_would_or_refused(api):
    path = await begin(api)
    for name, typed, stored in (
        *(("order_id", typed, "ORD-5023") for typed in ("ord-5023", " ORD 5023 ", "#ord5023", "5023")),
        ("email", "Ada@Example.com", "ada@example.com"),
        ("phone", "+44 20 7946 0958", "+44 20 7946 0958"),
        ("shoe_size", "whatever", "whatever"),
    ):
        assert (await api.put(f"{path}/facts/{name}", json={"value": typed})).json()["facts"][name]["value"] == stored
    for name, typed in (("order_id", "ORD-50"), ("order_id", "ORD-5023 or so"), ("email", "ada@"), ("phone", "none")):
        refusal = (await api.put(f"{path}/facts/{name}", json={"value": typed})).json()["error"]
        assert f"“{typed}” is not a valid" in refusal["message"]


async def test_a_correction_keeps_both_values_and_spares_a_colleagues(api, hire):
    dana, sam, path = await hire(api, "Dana"), await hire(api, "Sam"), await begin(api)
    await say(api, path, "It is about ORD-1111 and ORD-2222.")
    at, seen = f"{path}/facts/order_id", await values(api, path, "order_id")
    await dana.put(at, json={"value": "ORD-1111", "also": ["ord 2223"], "expect": seen})
    late = [await sam.put(at, json={"value": "ORD-3333", "expect": each}) for each in (seen, [])]
    late.append(await sam.delete(at, params={"expect": seen}))
    assert all("is now ORD-1111, ORD-2223" in each.json()["error"]["message"] for each in late)
    assert [(it["by"], it["text"]) for it in (await sam.get(f"{path}/log")).json()] == [("Dana", "order_id")]


async def test_a_mention_of_the_old_value_does_not_undo_a_correction(api):
    path = await begin(api)
    await say(api, path, "My order is ORD-5032.")
    await api.put(f"{path}/facts/order_id", json={"value": "ORD-5023"})
    await say(api, path, "So is ORD-5032 on its way?")
    assert await values(api, path, "order_id") == ["ORD-5023"]
    await say(api, path, "My other order is ORD-7777.")
    assert await values(api, path, "order_id") == ["ORD-7777"]


async def test_a_remembered_fact_is_corrected_and_forgotten_in_the_users_other_conversations(api):
    first = await begin(api)
    await say(api, first, "My name is Pria, about ORD-1111.")
    second = await begin(api)
    await say(api, second, "About ORD-1111.")
    await api.put(f"{second}/facts/customer_name", json={"value": "Priya"})
    await api.put(f"{second}/facts/order_id", json={"value": "ORD-2222"})
    assert [await values(api, first, name) for name in ("customer_name", "order_id")] == [["Priya"], ["ORD-1111"]]
    await api.delete(f"{second}/facts/customer_name")
    assert await values(api, first, "customer_name") is None
