"""The prompt: always within its budget, well formed, and stable at the front."""

from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.puppet import Puppet, text_of
from threadkeep import Bot, Settings, ThreadkeepError, ToolCall
from threadkeep.models.tokens import count_request

SMALL = "[memory]\nbudget = 3000\n"
texts = st.builds(
    lambda piece, times: piece * times,
    st.sampled_from(["the word ", "我的订单", "🎉", "4471 ", "x", "Привет ", ". \n"]),
    st.sampled_from([1, 3, 40, 900]),
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    history=st.lists(st.tuples(st.sampled_from(["user", "assistant"]), texts), max_size=12),
    extras=st.tuples(texts, texts, texts),
    budget=st.integers(450, 3000),
    messages=st.none() | st.integers(1, 6),
    strategy=st.sampled_from(["window", "summary", "recall"]),
)
async def test_any_prompt_fits_and_is_well_formed(write_bot, history, extras, budget, messages, strategy):
    text, promise, summary = extras
    model = Puppet()
    model.summarise = lambda _: summary
    toml = f'[memory]\nstrategy = "{strategy}"\nbudget = {budget}\n' + (f"messages = {messages}" if messages else "")
    async with Bot(write_bot(toml), settings=Settings(store="sqlite://"), model=model) as bot:
        chat = await bot.start("ada", messages=[{"role": role, "text": words} for role, words in history])
        await chat.set_fact("wish", promise[:200])
        await chat.reply_as("Noor", promise)
        await chat.set_status("bot")
        for _ in range(2):
            await chat.send(text)
            await bot.settle()
    assert max(map(count_request, model.requests + model.side_work)) <= budget
    for request in model.requests:
        roles = [line.role for line in request.lines]
        assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
        assert all(line.text.strip() for line in request.lines)
        assert messages is None or len(roles) - 2 <= messages


async def test_a_message_larger_than_the_budget_is_stored_whole_and_sent_by_its_ends(open_bot, write_bot, model):
    chat = await (await open_bot(write_bot(SMALL))).start("ada")
    text = "First words. " + "我的订单🎉 " * 5000 + "ORD-4471 " + "and so on " * 3000 + "Last words?"
    await chat.send(text)
    assert count_request(model.requests[0]) <= 3000
    assert all(part in model.prompt for part in ("First words", "Last words?", "ORD-4471"))
    assert (await chat.messages())[0].text == text


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
async def test_a_window_of_any_size_starts_on_the_user(open_bot, write_bot, model, size):
    bot = await open_bot(write_bot(f'[memory]\nstrategy = "window"\nmessages = {size}'))
    chat = await bot.start("ada", messages=[{"role": "assistant", "text": "Welcome!"}])
    for n in range(4):
        await chat.send(f"Remark {n}")
    asked = [line.text.rpartition("\n")[2] for line in model.requests[-1].lines[1::2]]
    assert asked == [f"Remark {n}" for n in range(3 - size // 2, 4)]
    assert all(request.lines[1].role == "user" for request in model.requests)


@pytest.mark.parametrize("strategy", ["window", "summary", "recall"])
async def test_the_front_changes_only_at_a_compaction(open_bot, write_bot, model, strategy):
    bot = await open_bot(write_bot(SMALL), memory=strategy)
    chat = await bot.start("ada")
    for n in range(60):
        await chat.send(
            f"Now my order is ORD-{4400 + n // 3}. " + "Here are some more words to fill the window up. " * 4
        )
        await bot.settle()
    fronts = [request.lines[: request.stable] for request in model.requests]
    changes = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(fronts))
    assert 1 <= changes <= 5
    assert "order number is ORD-4419" in model.prompt


MANY_TOOLS = "\n".join(
    f'def tool_{n}(order_id: str) -> str:\n    "Do thing {n}."\n    return "word " * 900' for n in range(20)
)
LONG_PERSONA = '[personas]\nlong = "' + "Be kind to the people. " * 80 + '"\n'


async def test_every_request_of_a_crowded_bot_fits(open_bot, write_bot, model):
    article = {"kettles.md": "# Kettles\n" + "Descale the kettle with vinegar every month. " * 2000}
    bot = await open_bot(write_bot(LONG_PERSONA + SMALL, MANY_TOOLS, article))
    chat = await bot.start("ada")
    for n in range(60):
        await chat.send(
            "How do I descale the kettle?" if n % 10 == 0 else f"Remark {n} on the garden, of which I am fond."
        )
    await bot.settle()
    assert max(map(count_request, model.requests + model.side_work + model.checks)) <= 3000
    assert "vinegar" in text_of(model.requests[50])
    assert sum(tool.name.startswith("tool_") for tool in model.requests[0].tools) == 20


def test_a_bot_that_cannot_fit_is_refused_at_start(write_bot, model):
    with pytest.raises(ThreadkeepError, match=r"memory.budget: the rules, the persona and the tools.* take \d+ tokens"):
        Bot(write_bot(LONG_PERSONA + "[memory]\nbudget = 900", MANY_TOOLS), model=model)


@pytest.mark.parametrize("budget", range(720, 1800, 180))
async def test_a_call_and_its_result_stay_together_at_every_budget(open_bot, write_bot, model, budget):
    bot = await open_bot(write_bot(f"[memory]\nbudget = {budget}", MANY_TOOLS.partition("def tool_2(")[0]))
    chat = await bot.start("ada")
    for _ in range(3):
        model.script([ToolCall(f"c{n}", f"tool_{n}", {"order_id": "ORD-4471"}) for n in range(2)])
        await chat.send("Do both for ORD-4471")
    for request in model.requests + model.checks:
        assert count_request(request) <= budget
        assert [call for line in request.lines for call in line.calls] == [
            n.answers for n in request.lines if n.answers
        ]
    assert model.requests[-1].lines[-1].role == "tool"


async def test_personas_differ_and_the_hard_rules_do_not(shop, model):
    for persona in ("support", "sales", "expert"):
        await (await shop.start("ada", persona=persona)).send("Hello")
    systems = [request.lines[0].text for request in model.requests]
    assert len(set(systems)) == 3
    assert len({system.partition("Rules:")[2] for system in systems}) == 1
    with pytest.raises(ThreadkeepError, match="did you mean 'sales'"):
        await shop.start("ada", persona="sale")
