"""A check's request, on each wire and on the scripted model."""

import json
from dataclasses import replace

import pytest

from tests.support.provider import Failure
from threadkeep import Request, ThreadkeepError
from threadkeep.models.protocol import Line
from threadkeep.models.scripted import ScriptedModel

FIELDS = {"reason": {"type": "string"}, "ok": {"type": "boolean"}}
SCHEMA = {"title": "check_claims", "type": "object", "properties": FIELDS, "required": list(FIELDS)}
CHECK = Request((Line("system", "Judge."), Line("user", "It is done.")), 100, purpose="check", schema=SCHEMA)
REPLY = replace(CHECK, purpose="reply", schema=None)


@pytest.mark.parametrize(
    ("name", "server", "as_schema"),
    [
        ("openai:gpt-6-luna", "", True),
        ("anthropic:claude-haiku-5-5", "", True),
        ("anthropic:claude-3-haiku-20240307", "", False),
        ("compatible:any", "vllm", True),
        ("compatible:any", "deepseek", False),
    ],
)
@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
async def test_a_check_is_asked_for_by_its_schema_or_else_in_words(connect, provider, name, server, as_schema):
    provider.server = server
    model = connect(name)
    provider.script("Hello.")
    assert json.loads((await model.complete(CHECK)).text) == {"reason": "", "ok": True}
    assert (provider.checks[-1].check, bool(provider.checks[-1].schema)) == ("check_claims", as_schema)
    provider.judge = lambda request: "done" not in request.text
    assert not json.loads((await model.complete(CHECK)).text)["ok"]
    provider.judge = lambda request: Failure("overload")
    with pytest.raises(ThreadkeepError):
        await model.complete(CHECK)
    assert (await model.complete(REPLY)).text == "Hello."
    assert len(provider.requests) == 1


async def test_scripted_checks_come_in_order_and_the_rest_pass():
    steps = [False, {"reason": "No.", "ok": False}, '{"ok": false}', lambda request: True, KeyError()]
    with ScriptedModel("Hello.", checks=steps) as model:
        verdicts = [json.loads((await model.complete(CHECK)).text)["ok"] for _ in range(4)]
        with pytest.raises(KeyError):
            await model.complete(CHECK)
        assert (await model.complete(CHECK)).text == '{"reason": "", "ok": true}'
        assert (await model.complete(REPLY)).text == "Hello."
    assert verdicts == [False, False, False, True]
