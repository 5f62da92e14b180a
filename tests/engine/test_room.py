"""The rules and tools take what they need, and a budget that cannot hold them stops the start."""

import json
import re

import pytest

from tests.support.leading import LEADS, TOOLS, call
from threadkeep import ThreadkeepError
from threadkeep.models.tokens import count_request

POLICY = [f"Rule {n}: " + "An exchange is only for another option of the same product. " * 5 for n in range(60)]
THINGS = "boiler roof garden parking invoice lift pool alarm gate wifi".split()
ORDER = {"items": [{"item_id": f"IT-{n:05}", "name": "mug", "options": {"colour": "slate"}} for n in range(200)]}
DOZEN = "".join(
    f'def check_{thing}(code: str) -> None:\n    """Check the {thing}. {"Very thorough. " * 30}"""\n'
    for thing in THINGS
)
DOZEN += f"def order() -> dict:\n    return {ORDER}\n"
DOZEN += '@tool(confirm="Exchange {item_ids}?")\ndef exchange(item_ids: list[str]) -> None: ...\n'


async def test_by_default_a_long_policy_a_dozen_tools_and_a_whole_result_are_all_shown(open_bot, write_bot, model):
    chat = await (await open_bot(write_bot(f'name = "Shop"\nrules = {json.dumps(POLICY)}', DOZEN))).start("ada")
    model.script(call("order"), "Which items do you mean?", call("exchange", item_ids=["IT-00000", "IT-00199"]))
    await chat.send("I want to exchange two things. " + "They were a present for my aunt. " * 100)
    assert (await chat.send("The first and the last")).reply.text.startswith("Exchange IT-00000")
    offered = {"order", "exchange", "read_result", "drop_task", *(f"check_{thing}" for thing in THINGS)}
    for request in model.requests:
        assert {tool.name for tool in request.tools} >= offered
        assert all(rule.strip() in request.lines[0].text for rule in [*POLICY, "To make changes, call their tools"])
    assert [json.loads(line.text) for line in model.requests[-1].lines if line.answers] == [ORDER]
    assert model.prompt.count("my aunt") == 100


async def test_a_budget_that_is_too_small_stops_the_start_and_names_the_least_that_works(open_bot, write_bot, model):
    def with_budget(tokens):
        return open_bot(write_bot(f"{LEADS}[memory]\nbudget = {tokens}", TOOLS))

    with pytest.raises(ThreadkeepError, match=r"bot\.toml: memory\.budget") as refusal:
        await with_budget(300)
    least = int(re.search(r"make it (\d+) or more", refusal.value.message)[1])
    with pytest.raises(ThreadkeepError, match="Remove the budget"):
        await with_budget(least - 1)
    chat = await (await with_budget(least)).start("ada")
    assert (await chat.send("Hello")).reply.text == "Of course."
    assert count_request(model.requests[-1]) <= least
    assert {"book", "top_up", "read_result", "hand_over"} <= {tool.name for tool in model.requests[-1].tools}
