from tests.support.events import begin, say
from tests.support.leading import call


async def test_the_inspector_shows_a_reply_as_it_was_made(open_api, model):
    api = await open_api("shop")
    chatter = [{"role": ("user", "assistant")[n % 2], "text": f"The weather is mild, day {n}."} for n in range(800)]
    path = await begin(api, messages=[{"role": "user", "text": "My parcel should go behind the blue gate."}, *chatter])
    model.script("Your order ORD-9999 was delivered.")
    reply = (await say(api, path, "Where is my parcel ORD-4471?"))["reply"]
    await say(api, path, "sorry, it's ORD-4417")
    seen = (await api.get(f"{path}/messages/{reply['id']}/inspection")).json()
    assert (seen["intent"], seen["tool_runs"][0]["tool"]) == ("order_status", "look_up_order")
    assert seen["guard_events"] == [{"rule": "identifier", "words": "ORD-9999"}]
    assert seen["facts"]["order_id"]["value"] == "ORD-4471"
    assert seen["facts"]["order_id"]["source"]["message_id"] == reply["reply_to"]
    assert "blue gate" in seen["recalled"][0]["text"]
    assert 0 < sum(seen["parts"].values()) <= min(seen["budget"], seen["usage"]["input"])
    assert seen["usage"]["cost"] == 0.001 * len(seen["calls"])


async def test_conversations_are_found_and_counted(open_api, model):
    api = await open_api("shop")
    late, lost = await begin(api), await begin(api)
    await say(api, late, "Where is ORD-4471?")
    await say(api, late, "get me a human")
    api.headers["Threadkeep-User"] = "bo"
    odd = await begin(api)
    model.script(call("no_answer"))
    await say(api, odd, "Do you ship to Iceland?")
    await api.post(f"{odd}/feedback", json={"helped": True})
    del api.headers["Threadkeep-User"]

    async def found(**filters):
        listed = (await api.get("/v1/conversations", params=filters)).json()["conversations"]
        return [f"/v1/conversations/{each['id']}" for each in listed]

    assert await found(fact="ord 4471") == await found(status="waiting") == await found(intent="order_status") == [late]
    assert await found(intent="Order status") == await found(intent="ORDER_STATUS") == [late]
    assert await found(user="ada") == [lost, late]
    assert await found(user="bo", status="waiting") == []
    overview = (await api.get("/v1/overview")).json()
    assert (overview["conversations"], overview["turns"]) == (3, 3)
    assert overview["handoff_rate"] == overview["resolution_rate"] == 1 / 3
    assert [each["text"] for each in overview["unmatched"]] == ["Do you ship to Iceland?"]
