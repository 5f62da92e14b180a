"""What a provider wants back beside its tool calls, as a string that can be stored.

It is sealed with a digest of the model's name and of the prompt that it came after. Anthropic refuses a thinking block
once anything before it has changed, and one model's reasoning means nothing to another.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from threadkeep.models.protocol import Request, ToolCall


def seal(model: str, request: Request, kept: object) -> str:
    """The `reasoning` of the completion that answers this request. `kept` is any JSON."""
    if not kept:
        return ""
    *_, prefix = _prefixes(model, request)
    data = json.dumps(kept, separators=(",", ":"))
    return f"{_digest(prefix, data)} {data}"


def unseal(model: str, request: Request) -> list[Any]:
    """For each line, what was kept with it. None where another model gave it, or the prompt before it has changed."""
    found: list[Any] = [None] * len(request.lines)
    if any(line.reasoning for line in request.lines):
        for index, (line, prefix) in enumerate(zip(request.lines, _prefixes(model, request), strict=False)):
            digest, _, data = line.reasoning.partition(" ")
            if data and digest == _digest(prefix, data):
                found[index] = json.loads(data)
    return found


def arguments_of(call: ToolCall) -> str:
    """The arguments as JSON, spelt the same even if a store has put their keys in another order."""
    return json.dumps(dict(call.arguments), ensure_ascii=False, sort_keys=True, default=str)


def _prefixes(model: str, request: Request) -> Iterator[str]:
    """A digest of all that comes before each line, and lastly one of the whole prompt."""
    tools = [(tool.name, tool.description, dict(tool.parameters)) for tool in request.tools]
    prefix = _digest(model, tools)
    yield prefix
    for line in request.lines:
        calls = [(call.id, call.name, arguments_of(call)) for call in line.calls]
        prefix = _digest(prefix, line.role, line.text, calls, line.answers and line.answers.id, line.reasoning)
        prefix = _digest(prefix, [photo.id for photo in line.photos]) if line.photos else prefix
        yield prefix


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]
