"""Who the caller is, for how long, and what becomes of a guest who signs in."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.events import begin
from tests.support.mail import MailServer
from tests.support.puppet import Pause
from threadkeep import create_app
from threadkeep.server import provider_tokens

SECRET = "a-secret-that-is-long-enough-for-hs256"
PINNED = {"jwt_issuer": "https://id.example", "jwt_audience": "chat"}


def claims(**changes):
    return {"iss": "https://id.example", "aud": "chat", "sub": "ada", "exp": time.time() + 600, **changes}


async def token_for(api, user):
    return (await api.post("/v1/tokens", json={"user_id": user})).json()["token"]


async def who(client):
    response = await client.get("/v1/me")
    return response.json().get("user", response.status_code)


@pytest.mark.parametrize(("id", "user"), [(42, "42"), (UUID(int=7), str(UUID(int=7))), (True, 500), (object(), 500)])
async def test_a_host_apps_user_id_may_be_a_number_or_a_uuid_but_not_just_anything(open_bot, id, user):
    transport = httpx2.ASGITransport(create_app(await open_bot(), authenticate=lambda _: id))
    assert await who(httpx2.AsyncClient(transport=transport, base_url="http://bot")) == user


@pytest.mark.parametrize(
    ("site", "origin", "status"),
    [("same-origin", "http://bot", 200), ("cross-site", "https://shop.test", 200), ("cross-site", "null", 401)],
)
async def test_a_host_apps_cookie_acts_only_for_its_own_pages_and_listed_sites(open_bot, site, origin, status):
    app = create_app(await open_bot(origins="https://shop.test"), authenticate=lambda request: request.cookies["user"])
    headers = {"Cookie": "user=ada", "Sec-Fetch-Site": site, "Origin": origin}
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://bot", headers=headers)
    assert (await client.post("/v1/conversations")).status_code == status


async def test_a_request_that_was_meant_for_someone_else_is_refused(api, stranger):
    token = await token_for(api, "jörg")
    assert await who(stranger(api, token, **{"Threadkeep-Expected-User": "j%C3%B6rg"})) == "jörg"
    assert await who(stranger(api, token, **{"Threadkeep-Expected-User": "ada"})) == 401


async def test_ended_tokens_stay_ended_after_an_erasure_and_new_ones_work_at_once(open_api, stranger):
    api = await open_api(jwt_secret=SECRET, jwt_algorithms="HS256", **PINNED)
    old = [await token_for(api, 42), jwt.encode(claims(sub="42", iat=int(time.time())), SECRET)]
    bens = await token_for(api, "ben")
    assert (await api.delete("/v1/tokens?user_id=42")).status_code == 204
    new = [await token_for(api, 42), jwt.encode(claims(sub="42", iat=time.time() + 1), SECRET)]
    await api.bot.erase_user("42")
    assert [await who(stranger(api, token)) for token in (*old, *new, bens)] == [401, 401, "42", "42", "ben"]


async def test_a_guests_conversation_moves_once_and_its_turn_on_another_worker_finishes(open_api, stranger, model):
    api, other_worker = await open_api(), await open_api()
    guest_token = (await stranger(api).post("/v1/tokens")).json()["token"]
    guest = stranger(other_worker, guest_token)
    path = await begin(guest)
    model.script(pause := Pause())
    sending = asyncio.create_task(guest.post(f"{path}/messages", json={"text": "Hello"}))
    await pause.reached.wait()
    ada, ben = [stranger(api, await token_for(api, user)) for user in ("ada", "ben")]
    merges = [await each.post("/v1/me/merge", json={"guest_token": guest_token}) for each in (ada, ada, ben)]
    pause.release.set()
    assert (await sending).json()["reply"]["text"] == "Here you are."
    assert [each.json()["moved"] for each in merges] == [1, 0, 0]
    assert [(await each.get(path)).status_code for each in (ada, ben, guest)] == [200, 404, 401]
    assert (await ben.post("/v1/me/merge", json={"guest_token": await token_for(api, "ada")})).json() == {"moved": 0}
    assert await who(ada) == "ada"


async def test_a_guests_address_stays_behind_and_a_preview_moves_nothing(open_api, stranger):
    with MailServer() as mail:
        api = await open_api("shop", **mail.settings)
        asked = {"guest_token": (await stranger(api).post("/v1/tokens")).json()["token"]}
        guest, ada = stranger(api, asked["guest_token"]), stranger(api, await token_for(api, "ada"))
        path = await begin(guest)
        (await guest.put(f"{path}/address", json={"address": "guest@home.test"})).raise_for_status()
        await api.post(f"{path}/replies", json={"text": "One moment."}, headers={"Threadkeep-User": await who(guest)})
        preview = (await ada.post("/v1/me/merge/preview", json=asked)).json()
        assert preview == {"conversations": 1, "updated_at": (await guest.get(path)).json()["updated_at"]}
        assert (await guest.post("/v1/me/merge/preview", json=asked)).status_code == 403

        await ada.post("/v1/me/merge", json=asked)
        (await api.post(f"{path}/replies", json={"text": "For Ada only."})).raise_for_status()
        [moved] = [each async for each in api.bot.find(user="ada")]
        assert (
            moved.customer.address,
            [each for each in moved.delivery.outbox if each.channel == "customer_mail"],
        ) == (None, [])
        for token in (asked["guest_token"], await token_for(api, "ada"), "nonsense"):
            assert (await ada.post("/v1/me/merge/preview", json={"guest_token": token})).json()["conversations"] == 0


async def test_one_idempotency_key_begins_one_conversation(api):
    def start(**body):
        return api.post("/v1/conversations", json=body, headers={"Idempotency-Key": "k"})

    [id] = {each.json()["id"] for each in await asyncio.gather(start(), start(), start())}
    assert [each.id async for each in api.bot.find(user="ada")] == [id]
    assert (await start(messages=[{"role": "user", "text": "Hello"}])).status_code == 409
    await api.delete(f"/v1/conversations/{id}")
    assert (await start()).json()["id"] != id
    api.headers["Threadkeep-User"] = "ben"
    assert (await start()).json()["user"] == "ben"


@pytest.mark.parametrize(("timezone", "shown"), [("Asia/Tokyo", "15:00 JST"), ("Not/AZone", "10:00 UTC+04:00")])
async def test_the_opening_time_has_a_date_and_is_in_the_customers_zone(open_api, write_bot, timezone, shown):
    day = (datetime.now(UTC) + timedelta(days=2)).astimezone(ZoneInfo("Asia/Dubai"))
    api = await open_api(write_bot(f'[handoff]\nhours = "{day:%a} 10:00-14:00"\ntimezone = "Asia/Dubai"'))
    path = "/v1/conversations/" + (await api.post("/v1/conversations", json={"timezone": timezone})).json()["id"]
    await api.post(f"{path}/status", json={"status": "waiting"})
    [notice] = (await api.get(f"{path}/messages")).json()["messages"]
    assert f"back {day:%A} at {shown} ({day.day} {day:%B})" in notice["text"]


class KeyServer:
    """Publishes `keys` with neither `alg` nor `kid`, and hangs while `up` is clear."""

    def __init__(self):
        self.keys, self.fetches, self.up = [], 0, asyncio.Event()
        self.up.set()

    def rotate(self):
        key = rsa.generate_private_key(65537, 2048)
        self.keys = [jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)]
        return key

    async def handle(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        self.fetches += 1
        await self.up.wait()
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"keys": self.keys}).encode())
        writer.close()


@pytest.fixture
async def published(open_api):
    keys = KeyServer()
    async with await asyncio.start_server(keys.handle, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        api = await open_api(jwks_url=url, jwt_secret=SECRET, jwt_algorithms="RS256,RS384,HS256", **PINNED)
        api.who = lambda token: api.get("/v1/me", headers={"Authorization": f"Bearer {token}"})
        yield api, keys
        keys.up.set()


async def test_a_providers_valid_tokens_are_let_in_and_a_refusal_is_logged(published, caplog):
    api, keys = published
    key = keys.rotate()
    early = claims(iat=time.time() + 20, nbf=time.time() + 20)
    assert (await api.who(jwt.encode(early, key, "RS256"))).json()["user"] == "ada"
    assert (await api.who(jwt.encode(claims(sub=42), key, "RS384"))).json()["user"] == "42"
    assert (await api.who(jwt.encode(claims(exp=time.time() - 1), key, "RS256"))).status_code == 401
    assert "has expired" in caplog.text
    assert (await api.who(jwt.encode(claims(), keys.rotate(), "RS256", {"kid": "new"}))).status_code == 200
    assert (await api.who(jwt.encode(claims(), SECRET, "HS256"))).status_code == 200
    assert keys.fetches == 2


async def test_a_hanging_provider_holds_up_only_those_whose_key_is_unknown(published, monkeypatch, eventually):
    api, keys = published
    known, unknown = jwt.encode(claims(), keys.rotate(), "RS256"), jwt.encode(claims(), KeyServer().rotate(), "RS256")
    await api.who(known)
    keys.up.clear()
    monkeypatch.setattr(provider_tokens, "FRESH_SECONDS", 0)
    monkeypatch.setattr(provider_tokens, "FETCH_SECONDS", 3)
    held = asyncio.gather(*(api.who(unknown) for _ in range(50)))
    await eventually(lambda: keys.fetches == 2)
    assert (await api.who(known)).status_code == 200
    assert (await api.post(f"{await begin(api)}/messages", json={"text": "Hello"})).status_code == 200
    assert {each.json()["error"]["code"] for each in await held} == {"sign_in_unavailable"}
    assert keys.fetches <= 3
