"""The caps, held against what the provider could bill."""

import asyncio

import pytest

from tests.support.provider import Failure, Reply
from threadkeep import ThreadkeepError

CAP = 0.01
DOLLARS_A_TOKEN = 5e-6
TOML = "[memory]\nbudget = 1200\nreply_tokens = 50\n[handoff]"


@pytest.fixture
def capped(open_bot, write_bot, provider):
    model = {"model": "compatible:main", "model_url": provider.url, "model_price": "5,5"}
    return lambda **given: open_bot(write_bot(TOML), **model, **given)


def assert_held(provider):
    """The cap was put to use, and passed by one call at most."""
    costs = [request.tokens * DOLLARS_A_TOKEN for request in provider.requests]
    assert len(costs) > 1
    assert sum(costs) - max(costs) < CAP


async def outcomes(sends):
    ended = await asyncio.gather(*sends, return_exceptions=True)
    return [each.code if isinstance(each, Exception) else "answered" for each in ended]


async def test_a_crowd_on_two_workers_cannot_pass_the_cap(capped, provider, store_url):
    workers = [await capped(spend_cap=CAP, store=store_url) for _ in range(2)]
    chats = [await workers[number % 2].start(f"user{number}") for number in range(30)]
    provider.respond = lambda _: Reply("Gladly.", delay=0.05)
    assert set(await outcomes(chat.send("Tell me a story") for chat in chats)) == {"answered", "spend_cap"}
    assert_held(provider)


async def test_one_users_queue_cannot_pass_their_cap(capped, provider):
    chat = await (await capped(user_spend_cap=CAP)).start("ada")
    assert "spend_cap" in await outcomes(chat.send(f"Tell me story {number}") for number in range(30))
    assert_held(provider)


@pytest.mark.parametrize(
    "step", [Reply(), Failure("refusal"), Reply("Once upon", cut=True)], ids=["empty", "refused", "cut"]
)
async def test_a_call_that_fails_is_counted(capped, provider, step):
    chat = await (await capped(spend_cap=CAP)).start("ada")
    provider.respond = lambda _: step
    for _ in range(25):
        ended = await outcomes([chat.send("Tell me a story")])
    assert ended == ["spend_cap"]
    assert_held(provider)


async def test_a_request_that_was_turned_away_costs_nothing(capped, provider):
    chat = await (await capped(spend_cap=0.0001)).start("ada")
    provider.script(Failure("overload"), Failure("rate_limit"), "Gladly.")
    assert (await chat.send("Tell me a story")).reply.text == "Gladly."


async def test_a_cancelled_call_is_counted(capped, provider, eventually):
    bot = await capped(spend_cap=0.0001)
    provider.script(Failure("hang"))
    chat = await bot.start("ada")
    sending = asyncio.create_task(outcomes([chat.send("Tell me a story")]))
    await eventually(lambda: provider.requests)
    await chat.set_fact("customer_name", "Ada")  # The turn starts again.
    assert (await sending, len(provider.requests)) == (["spend_cap"], 1)


async def test_summaries_by_a_model_with_no_price_are_counted_at_the_main_models(capped, provider):
    bot = await capped(spend_cap=CAP, fast_model="compatible:fast")
    chat = await bot.start("ada", messages=[{"role": "user", "text": "It is a long story. " * 20}] * 100)
    await chat.send("Go on")
    await bot.settle()
    assert provider.requests[-1].body["model"] == "fast"
    assert_held(provider)


@pytest.mark.parametrize("text", ["I want a human", "My kettle broke on Monday and I want to talk to a human about it"])
async def test_the_way_to_a_person_stays_open_and_free(capped, provider, text):
    chat = await (await capped(user_spend_cap=0.0001)).start("ada")
    await chat.send("Tell me a story")
    with pytest.raises(ThreadkeepError, match="limit for today"):
        await chat.send("Another")
    assert ((await chat.send(text)).conversation.status, len(provider.requests)) == ("waiting", 1)
