"""What stands between a browser, a proxy or a tracer and the routes."""

import http.client
import json
import pickle

import httpx2
import pytest
from fastapi import FastAPI
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.server import API_KEY, Server
from threadkeep import ThreadkeepError, create_app
from threadkeep.server.origins import own_page


@pytest.mark.parametrize("prefix", ["", "/help"], ids=["served", "mounted"])
async def test_no_span_holds_what_a_url_says_of_a_user(api, monkeypatch, prefix):
    tracing, exporter = TracerProvider(), InMemorySpanExporter()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: tracing)
    app = create_app(api.bot)
    if prefix:
        (host := FastAPI()).mount(prefix, app)
        app = host
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers=api.headers) as client:
        await client.get(f"http://bot{prefix}/v1/users/lovelace@home.test")
        await client.delete(f"http://bot{prefix}/v1/tokens?user_id=lovelace@home.test")
        await client.get(f"http://bot{prefix}/lovelace@home.test")
    spans = "".join(span.to_json() for span in exporter.get_finished_spans())
    assert "/v1/users/{" in spans
    assert "lovelace" not in spans


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("https://Shop.test:443/", "https://shop.test"),
        ("http://shop.test:80/help", "http://shop.test"),
        ("https://bücher.test:8443", "https://xn--bcher-kva.test:8443"),
    ],
)
async def test_a_listed_site_may_use_every_method_and_header(open_api, written, sent):
    api = await open_api(origins=written)
    paths = create_app(api.bot).openapi()["paths"].values()
    operations = [(method.upper(), operation) for path in paths for method, operation in path.items()]
    named = {p["name"] for _, each in operations for p in each.get("parameters", ()) if p["in"] == "header"}
    for method in {method for method, _ in operations}:
        asked = {"Access-Control-Request-Method": method}
        asked["Access-Control-Request-Headers"] = ",".join({"threadkeep-user", "x-stainless-lang", *named})
        assert (await api.options("/v1/tokens", headers={"Origin": sent, **asked})).status_code == 200
    assert (await api.options("/v1/tokens", headers={"Origin": "https://other.test", **asked})).status_code == 400


async def test_a_listed_site_that_can_match_nothing_is_named(open_api, caplog):
    await open_api(origins="https://*.shop.test, https://shop.test:44x, https://shop.test")
    assert caplog.text.count("matches no site") == 2


async def test_a_trusted_proxy_that_can_match_nothing_is_named(open_api, caplog):
    await open_api(trusted_proxies="localhost, 10.0.0.1/8, 10.0.0.0/8, ::1")
    named = [record.args[0] for record in caplog.records if "THREADKEEP_TRUSTED_PROXIES" in record.msg]
    assert named == ["localhost", "10.0.0.1/8"]


def test_a_client_that_is_still_sending_learns_why_it_was_refused(tmp_path, provider):
    with Server(tmp_path, provider, bot="study-buddy", memory="window") as server:
        for path, code in (("/v1/tokens", "too_large"), ("/v1/nothing", "not_found")):
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            headers = {"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json", "Connection": "close"}
            connection.request("POST", path, b" " * 30_000_000, headers)
            assert json.load(connection.getresponse())["error"]["code"] == code
            connection.close()


async def test_half_an_emoji_is_no_server_error(api):
    headers = {"Content-Type": "application/json", "Idempotency-Key": "one"}
    history = json.dumps({"messages": [{"role": "user", "text": "Hi \ud83d"}]})
    assert (await api.post("/v1/conversations", content=history, headers=headers)).status_code == 200
    merge = await api.post("/v1/me/merge", content=json.dumps({"guest_token": "\ud83d"}), headers=headers)
    assert not merge.is_server_error


@pytest.mark.parametrize(
    ("page", "ours"),
    [
        ("https://xn--bcher-kva.test/help", True),
        ("https://Bücher.test:443/help", True),
        ("http://bücher.test/help", False),
        ("https://other.test\\@bücher.test/", False),
    ],
)
def test_an_email_links_only_to_a_page_of_the_owners_however_it_is_spelled(page, ours):
    assert own_page(f"{page}#top", ["https://bücher.test"]) == (page if ours else None)


def test_an_error_can_cross_to_another_process():
    error = pickle.loads(pickle.dumps(ThreadkeepError("rate_limited", retry_after=3, hint="busy")))
    assert (error.code, error.retry_after, str(error)) == ("rate_limited", 3, f"{error.message} (busy)")
