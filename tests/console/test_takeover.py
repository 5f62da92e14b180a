import asyncio
from datetime import timedelta

import pytest

from tests.support.events import begin, say
from tests.support.mail import MailServer
from tests.support.puppet import said
from threadkeep.console import attendance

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


@pytest.mark.parametrize("way", ["button", "phrase", "api", "library"])
async def test_what_was_asked_while_waiting_is_answered_by_every_way_back(api, model, eventually, way):
    path = await waiting(api)
    model.respond = lambda request: f"About: {said(request)}"
    asked = [f"Do you sell {thing}?" for thing in ("mugs", "lids", "pots", "trays")]
    for text in asked:
        await say(api, path, text)
    chat = await api.bot.resume("ada", path[-32:])
    await {
        "button": lambda: api.delete(f"{path}/handoff"),
        "phrase": lambda: say(api, path, "back to the bot"),
        "api": lambda: press(api, path, "bot"),
        "library": lambda: chat.set_status("bot"),
    }[way]()

    async def answered():
        return not (await api.get(path)).json()["pending"]

    await eventually(answered)
    replies = [each["text"] for each in await transcript(api, path) if each["wording"] == "model"]
    assert replies == [f"About: {asked[0]}\n{asked[1]}", f"About: {asked[2]}", f"About: {asked[3]}"]

    await press(api, path, "waiting")
    assert (await press(api, path, "bot")).json()["pending"] == []


async def test_the_owners_key_cannot_act_under_an_accounts_name(api, hire, connect):
    await hire(api, "Dana")
    path = await waiting(api)
    session = connect(api, (await connect(api).post("/v1/owner-tokens")).json()["token"])
    acts = [
        ("POST", f"{path}/replies", {"text": "Hi"}),
        ("POST", f"{path}/status", {"status": "human"}),
        ("POST", f"{path}/notes", {"text": "Hi"}),
        ("PUT", f"{path}/facts/colour", {"value": "blue"}),
        ("POST", "/v1/answers", {"title": "Dogs?", "text": "Yes."}),
    ]
    for owner in (connect(api), session):
        for method, at, body in acts:
            refused = await owner.request(method, at, json=body | {"operator": " dana"})
            assert "is the name of an account" in refused.json()["error"]["message"], at
    assert await deeds(session, path) == []
    assert (await session.post(f"{path}/replies", json={"text": "Hi", "operator": "Danae"})).status_code == 200


async def test_signing_out_after_a_new_password_gives_the_customer_their_old_place(api, hire, connect):
    dana, first, second = await hire(api, "Dana"), await waiting(api), await waiting(api)
    await press(dana, first, "human")
    changed = await dana.put("/v1/session/password", json={"old": "correct horse battery", "new": "x" * 10})
    await connect(api, changed.json()["token"]).delete("/v1/session")
    assert [row["id"] for row in (await api.get("/v1/queue")).json()["waiting"]] == [first[-32:], second[-32:]]


@pytest.mark.parametrize(("other_is_open", "status"), [(True, "human"), (False, "waiting")])
async def test_after_signing_out_only_a_browser_that_is_still_open_keeps_the_customer(
    open_api, write_bot, hire, connect, monkeypatch, other_is_open, status
):
    monkeypatch.setattr(attendance, "GRACE", timedelta(seconds=0.3))
    monkeypatch.setattr(attendance, "CHECK_SECONDS", 0.05)
    api = await open_api(write_bot("[handoff]"))
    laptop, path = await hire(api, "Dana"), await waiting(api)
    await press(laptop, path, "human")
    signed_in = await api.post("/v1/sessions", json={"name": "Dana", "password": "correct horse battery"})
    await connect(api, signed_in.json()["token"]).delete("/v1/session")
    if other_is_open:
        await laptop.get("/v1/queue")
    await asyncio.sleep(0.7)
    assert (await api.get(path)).json()["status"] == status


@pytest.mark.parametrize("ending", ["dismissed", "seen"])
async def test_a_reply_whose_email_was_given_up_is_in_the_queue_and_the_review(open_api, write_bot, hire, ending):
    with MailServer() as mail:
        api = await open_api(write_bot("[handoff]"), **mail.settings, mail_delay=0)
        dana, path = await hire(api, "Dana"), await waiting(api)
        await api.put(f"{path}/address", json={"address": "nobody@home.test"})
        reply = (await dana.post(f"{path}/replies", json={"text": "It ships today."})).json()
        await press(dana, path, "resolved")
        await api.bot.settle()

    async def listed():
        queue, review = (await dana.get("/v1/queue")).json(), (await dana.get("/v1/review")).json()
        return [row["id"] for row in queue["undelivered"]], [case["text"] for case in review["cases"]["undelivered"]]

    assert await listed() == ([path[-32:]], ["It ships today."])
    if ending == "seen":
        await api.post(f"{path}/seen", json={"message_id": reply["id"]})
    else:
        case = {"conversation": path[-32:], "kind": "undelivered", "message_id": reply["id"]}
        await dana.post("/v1/review", json={"cases": [case]})
    assert await listed() == ([], [])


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
