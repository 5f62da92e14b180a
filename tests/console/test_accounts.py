import asyncio
import re

from tests.support.databases import contents
from tests.support.events import begin, say
from tests.support.server import API_KEY
from threadkeep import create_app
from threadkeep.chatbot import runtime_of
from threadkeep.stores.transfer import export_lines, import_lines

PASSWORD = "correct horse battery"
FOR_OPERATORS = {
    *("list_approvals", "decide_approval", "list_behind_figure", "list_topics", "correct_assessment"),
    *("list_conversations", "read_conversation", "list_messages", "follow_events", "set_status", "reply_as_operator"),
    *("read_queue", "mark_read", "read_log", "add_note", "set_fact", "forget_fact", "settle_change", "inspect_reply"),
    *("save_as_test", "read_overview", "read_review", "mark_cases_reviewed", "list_answers", "add_answer"),
    *(
        "keep_as_test",
        "upload_attachment",
        "read_attachment",
    ),
    *("edit_answer", "remove_answer", "list_saved_replies", "add_saved_reply", "edit_saved_reply"),
    *("find_overlaps", "read_handoff_note", "remove_saved_reply", "read_session", "end_session", "change_password"),
}


async def sign_in(client, name="Dana", password=PASSWORD):
    return await client.post("/v1/sessions", json={"name": name, "password": password})


async def test_an_invitation_works_once_and_the_store_holds_no_secret(open_api, connect, invite, new_store):
    api = await open_api(store=(url := new_store("sqlite")))
    anyone, invitation = connect(api, None), await invite(api, " Dana  Ó'Neil & co ")
    short = await anyone.post("/v1/sessions", json=invitation | {"password": "short"})
    assert "10 to 1,000 characters" in short.json()["error"]["message"]
    assert (await anyone.post("/v1/sessions", json=invitation | {"invitation": ""})).status_code == 401
    answers = await asyncio.gather(*(anyone.post("/v1/sessions", json=invitation) for _ in range(3)))
    [token] = [answer.json()["token"] for answer in answers if answer.status_code != 401]
    session = (await connect(api, token).get("/v1/session")).json()
    assert (session["name"], session["role"]) == ("Dana Ó'Neil & co", "operator")
    assert (await sign_in(anyone, "dana ó'neil & CO")).status_code == 200
    stored = contents(url).decode()
    assert "$argon2id$" in stored
    assert not [secret for secret in (token, PASSWORD, invitation["invitation"]) if secret in stored]


async def test_an_operator_is_kept_out_of_all_that_is_not_listed_and_sees_no_cost(open_api, hire, connect):
    api = await open_api()
    dana, path = await hire(api, "Dana"), await begin(api)
    await say(api, path, "Hello")
    dana.headers["Threadkeep-User"] = "ada"
    for route, methods in create_app(api.bot).openapi()["paths"].items():
        for method, described in methods.items():
            if "security" in described and described["operationId"] not in FOR_OPERATORS:
                at = route.format(id=path[-32:], user_id="ada", message_id=1, name="Dana", key="k")
                assert (await dana.request(method, at, json={})).status_code == 403, route
    assert (await dana.post("/v1/tokens", json={"user_id": "ada"})).status_code in (401, 403)
    for at in ("/v1/overview", f"{path}/messages/2/inspection"):
        assert set(re.findall(r'"cost":(\w+)', (await dana.get(at)).text)) == {"null"}
        assert '"cost":0.001' in (await (await hire(api, "Olga", "owner")).get(at)).text


async def test_signing_out_and_removal_end_a_session_on_every_worker_for_good(open_api, connect, hire):
    api, other = await open_api(), await open_api()
    dana, sam = await hire(api, "Dana"), await hire(api, "Sam/2")
    owner = connect(api, (await connect(api).post("/v1/owner-tokens")).json()["token"])
    copies = [connect(other, client.headers["Authorization"].split()[1]) for client in (dana, sam, owner)]

    async def statuses():
        return [(await copy.get("/v1/queue")).status_code for copy in copies]

    assert await statuses() == [200] * 3
    backup = [line async for line in export_lines(runtime_of(api.bot).store)]
    await dana.delete("/v1/session")
    await owner.delete("/v1/team/sam%2F2")
    await owner.delete("/v1/session")
    assert await statuses() == [401] * 3
    await import_lines(runtime_of(api.bot).store, backup)
    assert await statuses() == [401] * 3
    assert [(await sign_in(connect(api, None), name)).status_code for name in ("Dana", "Sam/2")] == [200, 401]
    assert [member["name"] for member in (await connect(api, API_KEY).get("/v1/team")).json()] == ["Dana"]


async def test_a_new_password_ends_the_other_sessions(open_api, connect, hire, invite):
    api = await open_api()
    dana, anyone = await hire(api, "Dana"), connect(api, None)
    assert (await dana.put("/v1/session/password", json={"old": "wrong", "new": "x" * 10})).status_code == 403
    changed = connect(
        api, (await dana.put("/v1/session/password", json={"old": PASSWORD, "new": "x" * 10})).json()["token"]
    )
    lost = await invite(api, "dana", password="y" * 10)
    assert [(await client.get("/v1/session")).status_code for client in (dana, changed)] == [401, 200]
    await anyone.post("/v1/sessions", json=lost)
    assert (await changed.get("/v1/session")).status_code == 401
    assert [(await sign_in(anyone, password=letter * 10)).status_code for letter in "xy"] == [401, 200]


async def test_guesses_are_limited_without_locking_the_person_out(open_api, connect, hire):
    api = await open_api()
    await hire(api, "Dana")
    guesser, at_home = connect(api, None, "10.0.0.9"), connect(api, None, "10.0.0.1")
    guesses = await asyncio.gather(*(sign_in(guesser, password=f"guess {n}") for n in range(12)))
    assert sorted(guess.status_code for guess in guesses) == [401] * 10 + [429] * 2
    assert (await sign_in(guesser, "DANA")).status_code == 429
    assert {(await sign_in(at_home)).status_code for _ in range(12)} == {200}


async def test_a_new_link_rescues_someone_who_is_locked_out(open_api, connect, hire, invite):
    api = await open_api()
    await hire(api, "Dana")
    dana = connect(api, None)
    for _ in range(10):
        await sign_in(dana, password="forgotten")
    assert (await sign_in(dana)).status_code == 429
    assert (await dana.post("/v1/sessions", json=await invite(api, "Dana", password="x" * 10))).status_code == 200
    assert (await sign_in(dana, password="x" * 10)).status_code == 200


async def test_a_new_link_keeps_the_role_and_does_not_bring_back_a_removed_account(open_api, connect, hire):
    api = await open_api()
    await hire(api, "Olga", "owner")
    owner = connect(api)
    link = {"name": "Olga", "expect": "member"}
    assert (await owner.post("/v1/team", json=link)).json()["member"]["role"] == "owner"
    assert (await owner.post("/v1/team", json={"name": "olga", "expect": "new"})).status_code == 409
    await owner.delete("/v1/team/Olga")
    assert (await owner.post("/v1/team", json=link)).status_code == 404
    assert (await owner.get("/v1/team")).json() == []
