import asyncio

import pytest

from tests.support.events import STREAM, begin
from tests.support.puppet import Pause


async def say(client, path, text="Hello", key=None):
    return await client.post(f"{path}/messages", json={"text": text}, headers={"Idempotency-Key": key} if key else {})


async def test_workers_share_a_users_rate_and_a_replay_uses_none_of_it(open_api, store_url):
    first, second = [await open_api(store=store_url, rate_limit="2/minute") for _ in range(2)]
    path = await begin(first)
    sent = [(first, "a"), (second, "a"), (second, "b"), (first, "c"), (second, "b")]
    responses = [await say(client, path, key=key) for client, key in sent]
    assert [response.status_code for response in responses] == [200, 200, 200, 429, 200]
    assert 1 <= int(responses[3].headers["retry-after"]) <= 60
    assert (await first.get(path)).json()["turns"] == 2


async def test_of_fifty_visitors_behind_one_proxy_only_the_flooder_is_limited(open_api, visitor):
    api = await open_api(rate_limit="3/minute")
    flooder, *others = [await visitor(api) for _ in range(50)]
    path = await begin(flooder)
    assert [(await say(flooder, path)).status_code for _ in range(5)] == [200, 200, 200, 429, 429]
    assert {(await say(each, await begin(each))).status_code for each in others} == {200}


@pytest.mark.parametrize(("peer", "expected"), [("10.0.0.1", [200, 200, 429]), ("10.0.0.2", [200, 429, 429])])
async def test_a_forwarded_address_counts_only_from_a_trusted_proxy(open_api, stranger, peer, expected):
    api = await open_api(visitor_limit="1/minute", trusted_proxies="10.0.0.1")
    client, claimed = stranger(api, address=peer), ("192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.1")
    statuses = [(await client.post("/v1/tokens", headers={"X-Forwarded-For": each})).status_code for each in claimed]
    assert statuses == expected


@pytest.mark.parametrize(("cap", "others"), [("user_spend_cap", 200), ("spend_cap", 429)])
async def test_a_spend_cap_stops_the_model_but_not_the_way_out(open_api, write_bot, visitor, store_url, cap, others):
    api = await open_api(write_bot("[handoff]"), store=store_url, **{cap: 0.0015})
    path = await begin(api)
    responses = [await say(api, path) for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert responses[2].json()["error"]["code"] == "spend_cap"
    assert (await say(api, await begin(api), "I want a human")).status_code == 200
    assert (await say(other := await visitor(api), await begin(other))).status_code == others
    await api.post(f"{path}/feedback", json={"helped": False})
    assert (await say(api, path, "yes")).json()["conversation"]["status"] == "waiting"


async def test_open_streams_are_limited_and_given_back(open_api, model, store_url):
    first, second = [await open_api(store=store_url, stream_limit=1) for _ in range(2)]
    path = await begin(first)
    model.script(pause := Pause())
    slow = asyncio.create_task(first.post(f"{path}/messages", json={"text": "One"}, headers=STREAM))
    await pause.reached.wait()
    assert (await second.post(f"{path}/messages", json={"text": "Two"}, headers=STREAM)).status_code == 429
    pause.release.set()
    await slow
    assert (await second.post(f"{path}/messages", json={"text": "Two"}, headers=STREAM)).status_code == 200
