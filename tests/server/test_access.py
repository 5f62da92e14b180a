import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from fastapi import FastAPI

from tests.support.events import begin
from tests.support.server import API_KEY
from threadkeep import Bot, ScriptedModel, create_app

OPEN = {"read_health", "read_liveness", "read_readiness", "read_profile", "issue_token", "begin_session"}
OPEN |= {"take_from_chatwoot", "take_unsigned_from_chatwoot"}  # The channels go by secrets of their own.
OPEN |= {"take_from_telegram", "take_from_whatsapp", "verify_for_whatsapp"}
FOR_USERS = {
    *("list_models", "complete_chat"),
    *("start_conversation", "list_conversations", "read_conversation", "erase_conversation", "send_message"),
    *("retry_message", "list_messages", "follow_events", "set_status", "leave_queue", "give_feedback"),
    *("export_user", "erase_user", "sign_in", "read_caller", "merge_guest"),
    *("mark_seen", "set_address", "withdraw_address", "stop_reply", "upload_attachment", "read_attachment"),
}
ROUTES = [
    pytest.param(method, path, route["operationId"], id=route["operationId"])
    for path, routes in create_app(Bot("study-buddy", model=ScriptedModel())).openapi()["paths"].items()
    for method, route in routes.items()
    if route["operationId"] not in OPEN
]
BODY = {"text": "Hello", "status": "resolved", "value": "x", "helped": True}
SECRET = "a-secret-that-is-long-enough-for-hs256"
PINNED = {"jwt_issuer": "https://id.example", "jwt_audience": "chat"}


@pytest.mark.parametrize(("method", "route", "name"), ROUTES)
async def test_every_route_keeps_out_whom_it_should(api, stranger, visitor, model, method, route, name):
    """A route that is not listed above is taken to be the owner's, so a new one is closed until it is listed."""
    own, other = await visitor(api), await visitor(api)
    turn = (await own.post(f"{await begin(own)}/messages", json={"text": "I'm Priya."})).json()["conversation"]
    path = route.format(
        id=turn["id"], user_id=turn["user"], message_id=2, name="customer_name", key="k", attachment_id="a"
    )

    async def status(client):
        return (await client.request(method, path, json=BODY)).status_code

    assert await status(stranger(api)) == await status(stranger(api, "forged")) == 401
    if re.search("{id}|{user_id}", route):
        other.headers["Threadkeep-User"] = turn["user"]
        assert await status(other) == 404
    if name not in FOR_USERS:
        assert await status(own) == 403
    assert (await own.get(f"/v1/conversations/{turn['id']}")).json() == turn
    assert len(model.requests) == 1


async def test_nothing_of_one_visitor_reaches_another(api, visitor, model):
    first, second = await visitor(api), await visitor(api)
    turn = (await first.post(f"{await begin(first)}/messages", json={"text": "I'm Priya, about ORD-4471."})).json()
    await second.post(f"{await begin(second)}/messages", json={"text": "What is my name?"})
    assert "Priya" not in model.prompt
    listed = await second.get("/v1/conversations", params={"user": turn["conversation"]["user"]})
    assert [each["title"] for each in listed.json()["conversations"]] == ["What is my name?"]


async def test_only_the_owner_names_a_user_and_a_token_holds_across_workers(api, open_api, stranger, visitor):
    assert (await stranger(api).post("/v1/tokens", json={"user_id": "ada"})).status_code == 401
    assert (await (await visitor(api)).post("/v1/tokens", json={"user_id": "ada"})).status_code == 403
    token, path = (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"], await begin(api)
    assert (await stranger(await open_api(), token).get(path)).status_code == 200
    assert (await stranger(await open_api(store="sqlite://"), token).get("/v1/conversations")).status_code == 401


async def test_changing_the_owners_key_signs_operators_out(api, open_api, stranger):
    token = (await stranger(api, API_KEY).post("/v1/owner-tokens")).json()["token"]
    assert (await stranger(api, token).get("/v1/overview")).status_code == 200
    assert (await stranger(await open_api(api_key="another"), token).get("/v1/overview")).status_code == 401


async def test_a_users_id_is_the_same_in_either_header_encoding_and_never_anothers(api):
    for sent, user in (("jörg".encode(), "jörg"), ("jörg".encode("latin-1"), "jörg"), (b"j\xfcrg", "jürg")):
        assert (await api.post("/v1/conversations", headers={b"Threadkeep-User": sent})).json()["user"] == user


async def test_guests_can_be_turned_away(open_api, stranger):
    assert (await stranger(await open_api(guests=False)).post("/v1/tokens")).status_code == 403


def claims(**changes):
    return {"iss": "https://id.example", "aud": "chat", "sub": "ada", "exp": time.time() + 60, **changes}


@pytest.mark.parametrize(
    ("token", "status"),
    [
        (lambda: jwt.encode(claims(), SECRET), 200),
        (lambda: jwt.encode(claims(aud="shop"), SECRET), 401),
        (lambda: jwt.encode(claims(iss="https://other.example"), SECRET), 401),
        (lambda: jwt.encode(claims(exp=1), SECRET), 401),
        (lambda: jwt.encode(claims(sub="guest:1"), SECRET), 401),
        (lambda: jwt.encode(claims(), SECRET + "x"), 401),
        (lambda: jwt.encode(claims(), None, "none"), 401),
    ],
)
async def test_an_identity_providers_token_is_pinned(open_api, stranger, token, status):
    api = await open_api(jwt_secret=SECRET, jwt_algorithms="HS256", **PINNED)
    assert (await stranger(api, token()).get(await begin(api))).status_code == status


async def test_a_providers_keys_are_fetched_from_its_jwks(open_api, stranger):
    key, forged = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    keys = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}]}

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(keys).encode())

    with HTTPServer(("127.0.0.1", 0), Keys) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        api = await open_api(jwks_url=f"http://127.0.0.1:{server.server_port}", jwt_algorithms="RS256", **PINNED)
        path = await begin(api)
        for signer, algorithm, status in ((key, "RS256", 200), (forged, "RS256", 401), (SECRET, "HS256", 401)):
            token = jwt.encode(claims(), signer, algorithm, {"kid": "1"})
            assert (await stranger(api, token).get(path)).status_code == status
        server.shutdown()


async def test_only_the_configured_origins_are_allowed(open_api):
    api = await open_api(origins="https://shop.example")
    for origin, allowed in (("https://shop.example", "https://shop.example"), ("https://evil.example", None)):
        response = await api.get("/v1/bot", headers={"Origin": origin})
        assert response.headers.get("access-control-allow-origin") == allowed
    assert "default-src 'none'" in (await api.get("/")).headers["content-security-policy"]


async def test_a_host_app_mounts_it_with_its_own_sign_in(open_bot):
    host = FastAPI()
    host.mount("/help", create_app(await open_bot(), authenticate=lambda request: request.cookies.get("user")))
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(host), base_url="http://host/help")
    assert (await client.post("/v1/conversations")).status_code == 401
    client.cookies["user"] = "ada"
    assert (await client.get(await begin(client))).json()["user"] == "ada"
