import json

import pytest

from tests.support.events import STREAM, begin, events_of
from threadkeep import ThreadkeepError


async def test_a_turn_gives_the_message_the_reply_and_the_conversation(api):
    path = await begin(api)
    turn = (await api.post(f"{path}/messages", json={"text": "I'm Priya, about ORD-4471"})).json()
    assert (turn["reply"]["text"], turn["reply"]["reply_to"]) == ("Of course.", turn["message"]["id"])
    state = (await api.get(path)).json()
    assert state == turn["conversation"]
    assert (state["status"], state["intent"], state["turns"], state["summary"]) == ("bot", "other", 1, "")
    assert {name: (fact["value"], fact["message_id"]) for name, fact in state["facts"].items()} == {
        "customer_name": ("Priya", 1),
        "order_id": ("ORD-4471", 1),
    }


async def test_a_streamed_turns_deltas_add_up_to_the_stored_reply(api, model):
    model.script("One sentence. Then another.")
    response = await api.post(f"{await begin(api)}/messages", json={"text": "Hello"}, headers=STREAM)
    events = [event async for event in events_of(response)]
    deltas = [data["text"] for kind, data, _ in events if kind == "delta"]
    assert len(deltas) == 2
    assert [(data["text"], id) for kind, data, id in events if kind == "message"] == [("".join(deltas), "2")]


@pytest.mark.parametrize(("code", "status"), [("model_key_rejected", 502), ("model_rate_limited", 429)])
async def test_a_providers_failure_is_never_our_401_and_can_be_retried(api, model, code, status):
    path, model.respond = await begin(api), lambda _: ThreadkeepError(code, retry_after=60, hint="sk-secret")
    response = await api.post(f"{path}/messages", json={"text": "Hello"})
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert set(response.json()["error"]) == {"code", "message", "retryable"}
    assert "sk-secret" not in response.text
    streamed = await api.post(f"{path}/messages/1/retry", headers=STREAM)
    assert [data["error"]["code"] async for kind, data, _ in events_of(streamed) if kind == "error"] == [code]
    model.respond = lambda _: "Back again."
    assert (await api.post(f"{path}/messages/1/retry")).json()["reply"]["text"] == "Back again."


async def test_a_large_import_is_searchable_at_once_and_pages_whole(open_api, model):
    api = await open_api("shop")
    said = [{"role": ("assistant", "user")[n % 2], "text": f"Line {n}. " + "la " * 333} for n in range(5000)]
    said[3] = {"role": "user", "text": "I want a human! Leave ORD-4471 by the blue gate.", "at": "2020-01-02T03:04:05Z"}
    api.bot._runtime.indexes.embedder = None  # Embedding 5 MB would take most of the suite's time.
    path = await begin(api, messages=said)
    state = (await api.get(path)).json()
    assert (state["status"], state["facts"]["order_id"]["message_id"], model.requests) == ("bot", 4, [])
    seen = (await api.post(f"{path}/preview", json={"text": "Which gate did I mention?"})).json()
    assert "blue gate" in seen["prompt"][-1]["text"]
    assert seen["tokens"] <= 5000  # Of more than a million.
    messages, after = [], 0
    while after is not None:
        page = (await api.get(f"{path}/messages", params={"after": after})).json()
        messages, after = messages + page["messages"], page["next"]
    assert [message["text"] for message in messages] == [message["text"] for message in said]
    assert messages[3]["at"] == "2020-01-02T03:04:05Z"


async def test_a_preview_stores_nothing_and_calls_nothing(open_api, model):
    api = await open_api("shop")
    path = await begin(api)

    async def preview(text):
        return (await api.post(f"{path}/preview", json={"text": text})).json()

    assert (await preview("refund ORD-4471 please"))["intent"] == "refund"
    assert (await preview("let me talk to a person"))["escalate"] is True
    assert (await preview("is there a warranty?"))["sources"][0]["title"] == "Is there a warranty?"
    assert ((await api.get(path)).json()["facts"], (await api.get(f"{path}/messages")).json()["messages"]) == ({}, [])
    assert not model.requests


async def test_a_user_may_only_wait_or_resolve(open_api, visitor):
    guest = await visitor(await open_api("shop"))
    path = await begin(guest)
    for status, expected in (("human", 403), ("bot", 403), ("waiting", 200)):
        assert (await guest.post(f"{path}/status", json={"status": status})).status_code == expected
    assert (await guest.post(f"{path}/messages", json={"text": "Hello?"})).json()["reply"] is None
    assert (await guest.post(f"{path}/status", json={"status": "resolved"})).json()["status"] == "resolved"
    imported = await guest.post("/v1/conversations", json={"messages": [{"role": "assistant", "text": "Refunded."}]})
    assert imported.status_code == 403


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"text": " "}', 400, "empty"),
        (b'{"text": 5}', 400, "text"),
        (b'{"txt": "Hi"}', 400, "text"),
        (b"{", 400, "JSON"),
        (b"\xff\xfe{", 400, "body"),
        (b"[" * 200_000, 400, "body"),
        (json.dumps({"text": "x" * 100_001}).encode(), 413, "100,000"),
        (b" " * 2_000_000, 413, "1,300,000"),
    ],
    ids=range(8),
)
async def test_a_bad_message_is_refused_with_its_cause(api, body, status, cause):
    path = await begin(api)
    response = await api.post(f"{path}/messages", content=body, headers={"content-type": "application/json"})
    assert (response.status_code, response.json()["error"]["retryable"]) == (status, False)
    assert cause in response.json()["error"]["message"]
    assert (await api.get(path)).json()["turns"] == 0


async def test_a_body_with_no_stated_length_is_capped_too(api):
    async def endless():
        while True:
            yield b" " * 100_000

    assert (await api.post(f"{await begin(api)}/messages", content=endless())).status_code == 413


async def test_unknown_routes_and_personas_have_the_one_error_shape(api):
    assert (await api.get("/v1/nothing")).json()["error"]["code"] == "not_found"
    assert (await api.put("/v1/tokens")).json()["error"]["code"] == "method_not_allowed"
    assert (await api.post("/v1/conversations", json={"persona": "x"})).json()["error"]["code"] == "invalid_request"


async def test_a_user_exports_and_erases_their_own_data(api, stranger):
    path = await begin(api)
    await api.post(f"{path}/messages", json={"text": "My secret is turnips."})
    ada = stranger(api, (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"])
    assert "turnips" in (await ada.get("/v1/users/ada")).text
    assert (await ada.delete("/v1/users/ada")).json() == {"erased": 1}
    assert (await api.get(path)).status_code == 404
