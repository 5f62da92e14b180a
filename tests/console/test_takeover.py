import asyncio

import pytest

from tests.support.events import begin, say
from tests.support.puppet import said

WAITING = {"status": "waiting"}


def held_by(name):
    return {"status": "human", "operator": name}


@pytest.fixture
async def api(open_api, write_bot):
    return await open_api(write_bot("[handoff]"))


async def waiting(api):
    path = await begin(api)
    await say(api, path, "Get me a human")
    return path


async def press(operator, path, status, expect=None):
    return await operator.post(f"{path}/status", json={"status": status, "expect": expect})


async def deeds(operator, path):
    return [(it["by"], it["kind"], it["text"]) for it in (await operator.get(f"{path}/log")).json()]


async def transcript(api, path):
    return (await api.get(f"{path}/messages")).json()["messages"]


async def test_of_two_who_take_it_one_has_it_and_a_double_click_changes_nothing(api, hire):
    dana, sam, path = await hire(api, "Dana"), await hire(api, "Sam"), await waiting(api)
    presses = await asyncio.gather(*(press(who, path, "human", WAITING) for who in (dana, dana, sam, sam)))
    winner = (await api.get(path)).json()["handoff"]["operator"]
    assert [each.status_code for each in presses] == (
        [200, 200, 409, 409] if winner == "Dana" else [409, 409, 200, 200]
    )
    assert await deeds(dana, path) == [(winner, "took_over", "")]


async def test_a_colleagues_conversation_is_left_alone_unless_it_is_taken_on_purpose(api, hire):
    dana, sam, path = await hire(api, "Dana"), await hire(api, "Sam"), await waiting(api)
    await press(dana, path, "human", WAITING)
    refused = [
        await press(sam, path, to, seen) for to in ("bot", "resolved") for seen in (None, WAITING, held_by("Dana"))
    ]
    refused += [await press(sam, path, "human"), await press(sam, path, "human", held_by("Lee"))]
    refused += [await sam.post(f"{path}/replies", json={"text": "Hi", "operator": "Dana", "expect": held_by("Dana")})]
    assert {each.json()["error"]["message"] for each in refused} == {"Dana has already taken this conversation."}

    await press(sam, path, "human", held_by("Dana"))
    [row] = (await dana.get("/v1/queue")).json()["held"]
    assert (row["handoff"]["operator"], row["handoff"]["taken_from"]) == ("Sam", "Dana")
    await press(sam, path, "resolved", held_by("Sam"))
    late = await dana.post(f"{path}/replies", json={"text": "Still there?", "expect": held_by("Dana")})
    assert "has been resolved" in late.json()["error"]["message"]
    assert await deeds(dana, path) == [("Dana", "took_over", ""), ("Sam", "took_over", "Dana"), ("Sam", "resolved", "")]


async def test_after_a_hand_back_the_customer_is_told_and_their_questions_are_answered(api, hire, model, eventually):
    dana, path = await hire(api, "Dana"), await waiting(api)
    model.respond = lambda request: f"About: {said(request)}"
    await say(api, path, "Is the blue mug in stock?")
    await dana.post(f"{path}/replies", json={"text": "It is."})
    asked = ("This is useless, do you sell teapots?", "This is ridiculous, and lids?")
    for text in (*asked, "hello?", "Get me a human"):
        await say(api, path, text)
    await press(dana, path, "bot", held_by("Dana"))

    async def answered():
        return not (await api.get(path)).json()["pending"]

    await eventually(answered)
    told, *replies = (await transcript(api, path))[8:]
    assert "back with me" in told["text"]
    assert [(each["reply_to"], each["text"]) for each in replies] == [
        (5, f"About: {asked[0]}"),
        (6, f"About: {asked[1]}"),
    ]
    assert (await api.get(path)).json()["status"] == "bot"


async def test_a_reply_that_is_sent_again_is_stored_once(open_api, hire, store_url):
    api = await open_api(store=store_url)
    dana, path = await hire(api, "Dana"), await begin(api)

    def send(text):
        return dana.post(
            f"{path}/replies", json={"text": text, "expect": {"status": "bot"}}, headers={"Idempotency-Key": "k"}
        )

    assert {each.json()["id"] for each in await asyncio.gather(*(send("Hello") for _ in range(4)))} == {1}
    await press(dana, path, "resolved")
    assert [(await send(text)).status_code for text in ("Hello", "Other")] == [200, 409]
    assert ((state := (await api.get(path)).json())["last_id"], state["status"]) == (1, "resolved")


async def test_a_message_is_unread_until_the_one_who_has_it_has_seen_it(api, hire):
    dana, sam, path = await hire(api, "Dana"), await hire(api, "Sam"), await waiting(api)
    await press(dana, path, "human")
    first, second = [(await say(api, path, text))["message"]["id"] for text in ("One", "Two")]
    for reader, through, unread in ((sam, second, second), (dana, first, second), (dana, second, 0)):
        await reader.post(f"{path}/read", json={"message_id": through})
        assert (await dana.get("/v1/queue")).json()["held"][0]["handoff"]["unread"] == unread


async def test_what_an_operator_held_goes_back_to_the_queue_when_they_have_gone(
    open_api, write_bot, connect, hire, eventually
):
    api = await open_api(write_bot("[handoff]"))
    team = {name: await hire(api, name) for name in ("Leaves", "Removed", "Stays")} | {"Program": connect(api)}
    paths = {name: await waiting(api) for name in team}
    for name, client in team.items():
        await client.post(f"{paths[name]}/replies", json={"text": "Hello", "operator": name})
    await team["Leaves"].delete("/v1/session")
    await connect(api).delete("/v1/team/Removed")

    async def holders():
        return [row["handoff"]["operator"] for row in (await connect(api).get("/v1/queue")).json()["held"]]

    assert await holders() == ["Stays", "Program"]
    assert "Leaves is no longer available. I've asked" in (await transcript(api, paths["Leaves"]))[-1]["text"]

    hasty = await open_api(write_bot("[handoff]"), operator_timeout=1)
    await press(await hire(hasty, "Silent"), path := await waiting(api), "human")

    async def noticed():
        return (await deeds(api, path))[-1] == ("Silent", "operator_gone", "")

    await eventually(noticed)
    assert await holders() == ["Stays", "Program"]


async def test_a_note_is_kept_once_and_reaches_neither_the_customer_nor_the_model(api, connect, hire, model):
    dana, path = await hire(api, "Dana"), await begin(api)
    customer = connect(api, (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"])
    for _ in range(2):
        await dana.post(f"{path}/notes", json={"text": "Suspected reseller"})
    await say(customer, path, "Hello")
    assert await deeds(dana, path) == [("Dana", "note", "Suspected reseller")]
    theirs = [await customer.get(at) for at in (path, f"{path}/messages", f"{path}/log", "/v1/users/ada")]
    assert "reseller" not in model.prompt + "".join(each.text for each in theirs)
    assert (await customer.get("/v1/conversations?q=reseller")).status_code == 403
    assert "reseller" in (await connect(api).get("/v1/users/ada")).text


async def test_saved_replies_are_shared_and_an_edit_does_not_overwrite_a_colleagues(api, hire):
    dana, sam = await hire(api, "Dana"), await hire(api, "Sam")
    first, again = [(await dana.post("/v1/saved-replies", json={"title": "Hi", "text": "Hello!"})).json() for _ in "12"]
    assert (await sam.get("/v1/saved-replies")).json() == [first] == [again]
    at = f"/v1/saved-replies/{first['id']}"
    edit = {"title": "Hi", "text": "Hey", "revision": first["revision"]}
    assert [(await who.put(at, json=edit)).status_code for who in (sam, dana)] == [200, 409]
    assert (await dana.put(at, json={"title": " ", "text": "x"})).status_code == 400
    await dana.delete(at)
    assert (await sam.get("/v1/saved-replies")).json() == []
