import asyncio
import json

import pytest

from tests.support.command import threadkeep
from threadkeep import Bot
from threadkeep.understanding import indexes

KNOWN = ("--turns", 50, "--system-tokens", 200, "--message-tokens", 60, "--reply-tokens", 90)
ASKED = "I walked down to the old harbour this morning and watched the boats come in with the tide, number {}."
ANSWERED = "That sounds like a peaceful start to the day. " * 8


def forecast(*arguments):
    return json.loads(threadkeep("cost", *arguments, "--json").output)


def test_the_known_values_come_out_and_no_model_is_loaded(monkeypatch):
    monkeypatch.setattr(indexes, "load_embedder", lambda _: pytest.fail("the embedder was loaded"))
    found = forecast(*KNOWN, "--price", "2,10", "--fast-price", "0,0", "--conversations-per-day", 10)["strategies"]
    by_turn = found["full"]["input_tokens_by_turn"]
    assert (by_turn[19], by_turn[49], found["full"]["input_tokens"]) == (3110, 7610, 196_750)
    assert found["full"]["monthly_cost"] == pytest.approx((196_750 * 2 + 4500 * 10) / 1e6 * 300)
    assert max(max(found[name]["input_tokens_by_turn"]) for name in ("window", "summary", "recall")) <= 3000
    assert found["window"]["side_input_tokens"] == 0 < found["summary"]["side_input_tokens"]


def test_the_full_history_is_cheapest_for_short_chats_only():
    assert "full history with caching is the cheapest" in threadkeep("cost", "--model", "openai:gpt-6.2-sol").output
    assert forecast("--turns", 300, "--model", "anthropic:claude-sonnet-5-5")["cheapest"] != "full"


def test_an_unknown_price_is_null_and_its_flag_is_named():
    found = forecast("--model", "openai:no-such-model")
    assert (found["strategies"]["recall"]["monthly_cost"], found["missing_price"]) == (None, "--price")
    shown = threadkeep("cost", *KNOWN, "--model", "openai:no-such-model").output
    assert "196,750" in shown
    assert "--price" in shown


@pytest.mark.parametrize("strategy", ["window", "summary", "recall"])
def test_the_forecast_for_a_replayed_chat_is_within_five_percent(hosted, write_bot, monkeypatch, strategy):
    monkeypatch.setenv("THREADKEEP_MEMORY", strategy)
    folder, hosted.respond = write_bot(), lambda _: ANSWERED

    async def talk():
        async with Bot(folder) as bot:
            chat = await bot.start("ada")
            for number in range(50):
                await chat.send(ASKED.format(number))
                await bot.settle()

    asyncio.run(talk())
    found = forecast(folder, "--from-store", "--summary-tokens", len(ANSWERED) // 4)
    row = found["strategies"][strategy]
    assert (found["traffic"]["turns"], found["traffic"]["conversations_per_day"]) == (50, 1)
    counted = sum(request.tokens for request in hosted.requests)
    assert row["input_tokens"] + row["side_input_tokens"] == pytest.approx(counted, rel=0.05)
