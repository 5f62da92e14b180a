import asyncio
import json
import signal

import httpx2
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.events import STREAM, begin, events_of
from tests.support.provider import Failure, Reply
from tests.support.server import API_KEY, Server
from tests.support.shopkeeper import shopkeeper

SLOW_REFUND = """
import pathlib, time
from threadkeep import tool

@tool(confirm=True, timeout=60)
def refund(order_id: str) -> str:
    with pathlib.Path("runs").open("a") as runs:
        runs.write("x")
    time.sleep(60)
"""


async def test_two_workers_share_order_events_metrics_and_a_log(tmp_path, provider, write_bot):
    with Server(tmp_path, provider, bot=write_bot(), workers=2) as server:
        async with server.client("ada", limits=httpx2.Limits(max_keepalive_connections=0)) as client:
            path = await begin(client)
            sent = [client.post(f"{path}/messages", json={"text": f"Turnip {n}"}) for n in range(10)]
            assert {response.status_code for response in await asyncio.gather(*sent)} == {200}
            provider.script(Failure("bad_key"))
            assert (await client.post(f"{path}/messages", json={"text": "Turnip"})).status_code == 502
            async with client.stream("GET", f"{path}/events", headers={"Last-Event-ID": "19"}) as stream:
                events = events_of(stream)
                assert [(await anext(events))[2] for _ in range(3)] == ["20", "21", None]
                await client.post(f"{path}/replies", json={"text": "Hello", "operator": "Dana"})
                assert (await anext(events))[1]["author"] == "Dana"
            code = {"Authorization": f"Bearer {server.sign_in_link.partition('#signin=')[2]}"}
            assert [(await client.post("/v1/owner-tokens", headers=code)).status_code for _ in "12"] == [200, 401]
            metrics = (await client.get("/metrics")).text
        assert "threadkeep_turn_seconds_count 11.0" in metrics
        assert 'threadkeep_errors_total{code="model_key_rejected",work="turn"} 1.0' in metrics
        assert 'threadkeep_intents_total{intent="other"} 10.0' in metrics
    logs = [json.loads(line) for line in server.output.splitlines() if line.startswith("{")]
    assert [(it["conversation"], it["turn"]) for it in logs if it["level"] == "error"] == [(path[-32:], 21)]
    assert "Turnip" not in server.output
    assert API_KEY not in server.output
    assert "TTL:    90d" in server.output


async def test_sigterm_lets_a_turn_finish_even_if_its_client_has_left(tmp_path, provider, write_bot, eventually):
    server = Server(tmp_path, provider, bot=write_bot())
    provider.respond = lambda _: Reply("A slow answer.", delay=1.5)
    with server:
        async with server.client("ada") as client:
            staying, leaving = await begin(client), await begin(client)
            async with client.stream("POST", f"{leaving}/messages", json={"text": "Hi"}, headers=STREAM):
                pass
            async with client.stream("GET", f"{staying}/events"):
                waiting = asyncio.create_task(client.post(f"{staying}/messages", json={"text": "Hi"}))
                await eventually(lambda: len(provider.requests) == 2)
                await asyncio.to_thread(server.stop)
            assert (await waiting).json()["reply"]["text"] == "A slow answer."
    with server:
        async with server.client("ada") as client:
            assert (await client.get(f"{leaving}/messages")).json()["messages"][-1]["text"] == "A slow answer."


async def test_a_kill_in_mid_refund_leaves_an_unknown_outcome_and_no_second_run(
    tmp_path, provider, write_bot, eventually
):
    toml = '[intents.refund]\nexamples = ["I want a refund", "refund my order"]\ntool = "refund"'
    server, provider.respond = Server(tmp_path, provider, bot=write_bot(toml, SLOW_REFUND), lease=1), shopkeeper
    with server:
        async with server.client("ada") as client:
            path = await begin(client)
            await client.post(f"{path}/messages", json={"text": "I want a refund for ORD-4471"})
            async with client.stream("POST", f"{path}/messages", json={"text": "yes"}, headers=STREAM):
                await eventually((tmp_path / "runs").exists)
                server.stop(signal.SIGKILL)
    with server:
        async with server.client("ada") as client:

            async def reply(route, **body):
                return (await client.post(f"{path}/{route}", json=body)).json()["reply"]["text"]

            assert await reply("messages", text="hello") == "I am glad to help with that."
            assert "can't tell whether it went through" in await reply("messages/3/retry")
            assert "can't tell whether it went through" in await reply("messages", text="I want a refund")
    assert (tmp_path / "runs").read_text() == "x"


async def test_a_missing_key_lets_it_start_and_fails_in_words(tmp_path, write_bot):
    with Server(tmp_path, bot=write_bot(), model="anthropic:claude-sonnet-5-5") as server:
        async with server.client("ada") as client:
            response = await client.post(f"{await begin(client)}/messages", json={"text": "Hello"})
    assert (response.status_code, response.json()["error"]["code"]) == (503, "model_key_missing")
    assert "ANTHROPIC_API_KEY is not set" in server.output


async def test_readiness_follows_the_store_and_liveness_does_not(open_api, redis):
    api = await open_api(store=redis.new_url())
    redis.stop()
    try:
        assert [(await api.get(f"/health/{kind}")).status_code for kind in ("live", "ready")] == [200, 503]
    finally:
        redis.start()
    assert (await api.get("/health/ready")).status_code == 200


async def test_a_turn_is_traced_without_its_text(chat):
    tracing, exporter = TracerProvider(), InMemorySpanExporter()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)
    await chat.send("Turnips")
    exporter.shutdown()  # The provider cannot be unset, and one that is shut down warns in every later test.
    model, turn = exporter.get_finished_spans()
    assert (turn.attributes["threadkeep.conversation"], model.parent.span_id) == (chat.id, turn.context.span_id)
    assert "Turnips" not in model.to_json() + turn.to_json()
