import asyncio
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.command import threadkeep
from tests.support.files import photo
from tests.support.provider import Reply
from threadkeep import Bot, Request, Settings
from threadkeep.evals.bill import Cache
from threadkeep.evals.blank import blank
from threadkeep.evals.traffic import sample
from threadkeep.knowledge import indexes
from threadkeep.models.protocol import Line

KNOWN = ("--turns", 50, "--system-tokens", 200, "--message-tokens", 60, "--reply-tokens", 90)
ASKED = "I walked down to the old harbour this morning and watched the boats come in with the tide, number {}."
ANSWERED = "That sounds like a peaceful start to the day. " * 8


def forecast(*arguments):
    return json.loads(threadkeep("cost", *arguments, "--json").output)


def test_the_known_values_come_out_and_no_model_is_loaded(monkeypatch, write_bot):
    monkeypatch.setattr(indexes, "load_embedder", lambda _: pytest.fail("the embedder was loaded"))
    prices = ("--price", "2,10", "--fast-price", "0,0", "--conversations-per-day", 10)
    found = forecast(write_bot("[memory]\nbudget = 3000"), *KNOWN, *prices)["strategies"]
    by_turn = found["full"]["input_tokens_by_turn"]
    assert (by_turn[19], by_turn[49], found["full"]["input_tokens"]) == (3110, 7610, 196_750)
    assert found["full"]["monthly_cost"] == pytest.approx((196_750 * 2 + 4500 * 10) / 1e6 * 300)
    assert max(max(found[name]["input_tokens_by_turn"]) for name in ("window", "summary", "recall")) <= 3000
    assert found["window"]["side_input_tokens"] == 0 < found["summary"]["side_input_tokens"]


def test_the_advice_is_a_strategy_that_can_be_chosen(write_bot):
    short = forecast("--turns", 8, "--model", "openai:gpt-6.2-sol")
    assert short["advice"][-1].startswith('Keep strategy = "recall".')
    assert short["strategies"]["recall"]["check_input_tokens"] > 0
    long = forecast(write_bot(), "--turns", 40, "--message-tokens", 600, "--model", "compatible:any", "--price", "2,10")
    assert long["advice"][-1].startswith(f'Set strategy = "{long["cheapest"]}" under [memory]')
    assert "lower than for resending the whole history" in long["advice"][-2]
    assert "full" not in (short["cheapest"], long["cheapest"])


def test_a_price_with_no_cached_rate_says_that_caching_is_not_counted():
    shown = threadkeep("cost", "--turns", 3, "--model", "compatible:any", "--price", "2,10").output
    assert "Caching is not counted" in shown
    assert len(re.findall(r"\$[\d,.]+ +unknown", shown)) == 4


def test_a_cache_gives_back_an_earlier_request_while_it_lasts_and_only_the_rules_after_an_edit():
    def request(*texts):
        lines = (Line("system", blank(1195)), *(Line("user", blank(95, seed)) for seed in texts))
        return Request(lines, 0, stable=len(lines))

    cache, start = Cache(seconds=300), datetime(2026, 1, 1, tzinfo=UTC)
    sent = [(0, request(1)), (4, request(1, 2)), (8, request(1, 2, 3)), (9, request(2, 3)), (15, request(2, 3, 4))]
    calls = [cache.send(each, at=start + timedelta(minutes=minute)) for minute, each in sent]
    assert [(it.cached, it.written) for it in calls] == [(0, 1300), (1300, 100), (1400, 100), (1200, 200), (0, 1500)]


def test_the_fast_models_price_comes_from_the_settings(monkeypatch, write_bot):
    for name, value in {"": "compatible:big", "_PRICE": "2,10"}.items():
        monkeypatch.setenv(f"THREADKEEP_MODEL{name}", value)
        monkeypatch.setenv(f"THREADKEEP_FAST_MODEL{name}", value.replace("big", "small"))
    monkeypatch.setenv("THREADKEEP_MODEL_URL", "http://127.0.0.1:1/v1")
    assert forecast(write_bot())["missing_price"] is None


def test_each_further_call_of_a_turn_sends_the_prompt_again():
    once, more = (forecast("--turns", 2, "--calls-per-turn", n) for n in (1, 2))
    assert more["strategies"]["full"]["input_tokens"] == 2 * once["strategies"]["full"]["input_tokens"]
    assert "a lookup makes two" in forecast("--turns", 1)["notes"][0]


def test_an_unknown_price_is_null_and_its_flag_is_named():
    found = forecast("--turns", 2, "--model", "openai:no-such-model")
    assert (found["strategies"]["recall"]["monthly_cost"], found["missing_price"]) == (None, "--price")
    shown = threadkeep("cost", *KNOWN, "--model", "openai:no-such-model").output
    assert "196,750" in shown
    assert "--price" in shown


def test_mixed_traffic_with_lookups_is_forecast_as_each_strategy_really_bills_it(hosted, write_bot):
    tools = 'def tide(day: int) -> dict:\n    return {"day": day, "high": "06:10", "low": "12:25"}'
    bots = {budget: write_bot(f"[memory]\nbudget = {budget}", tools) for budget in (1500, 100_000)}

    def respond(request):
        role, text = request.lines[-1]
        looks_up = role == "user" and text.endswith(("0.", "5.")) and "tools" in request.body
        return Reply(calls=[("tide", {"day": 1})]) if looks_up else ANSWERED

    async def billed(budget, strategy, **store):
        hosted.reset()
        hosted.respond = respond
        async with Bot(bots[budget], settings=Settings(memory=strategy, **store)) as bot:
            for number, turns in enumerate((1, 2, 1, 20)):
                chat = await bot.start(f"user-{number}")
                for turn in range(turns):
                    await chat.send(ASKED.format(turn))
                    await bot.settle()
        return sum(request.tokens for request in hosted.requests)

    real = {
        "full": asyncio.run(billed(100_000, "window", store="sqlite://")),
        "window": asyncio.run(billed(1500, "window", store="sqlite://")),
        "recall": asyncio.run(billed(1500, "recall")),
    }
    found = forecast(bots[1500], "--from-store", "--price", "1,0,1")
    assert (found["traffic"]["conversations_per_day"], found["traffic"]["calls_per_turn"]) == (4, 1.29)
    for name, tokens in real.items():
        assert found["strategies"][name]["monthly_cost"] == pytest.approx(tokens * 30 / 1e6, rel=0.1), name

    threadkeep("export", "all.jsonl")
    compared = threadkeep("compare", bots[1500], "all.jsonl", "--price", "1,0,1", "--no-summaries").output
    for name, row in found["strategies"].items():
        cost = float(re.search(rf"{name} .*?\$([\d.]+)", compared)[1])
        assert 30 * cost == pytest.approx(row["monthly_cost"], rel=0.01)
    assert compared.splitlines()[-1] == found["advice"][-1]
    assert "“I walked down to the old harbour" in Path("compare.html").read_text()
    assert "the average one" in forecast(bots[1500], "--from-store", "--turns", 2)["notes"][-1]


def test_a_sample_keeps_the_few_long_conversations_and_the_size_of_the_whole():
    sizes = {number: 1 + number % 7 for number in range(5000)} | {"long": 4000, "longer": 9000}
    chosen = sample(sizes, 100)
    assert (len(chosen), chosen["long"], chosen["longer"]) == (100, 1, 1)
    assert sum(sizes[each] * weight for each, weight in chosen.items()) == pytest.approx(sum(sizes.values()))
    assert sum(chosen.values()) == pytest.approx(len(sizes), rel=0.05)


def test_a_photo_is_forecast_as_it_is_billed(write_bot, model):
    async def talk():
        async with Bot(folder, model=model) as bot:
            chat = await bot.start("ada")
            await chat.send("Look", attachments=[await chat.attach(photo(size=(1600, 1200)), "lamp.jpg")])
            return (await chat.send("Well?")).conversation.usage.input

    def input_tokens(*arguments):
        return forecast(folder, "--model", "compatible:any", *arguments)["strategies"]["recall"]["input_tokens"]

    folder = write_bot()
    billed = asyncio.run(talk())
    assert billed > 3 * 2352 and input_tokens("--from-store") == pytest.approx(billed, rel=0.02)
    assert input_tokens("--turns", 2, "--photos", 1) - input_tokens("--turns", 2) == pytest.approx(3 * 2500, rel=0.05)
