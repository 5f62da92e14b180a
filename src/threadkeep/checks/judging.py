"""A check: one separate call of a model, which is shown quoted data and gives a reason and a verdict."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.protocol import Line, Request, object_in
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count

ANSWER_TOKENS = 400
REASON_CHARACTERS = 600

Entry = Mapping[str, object]


class Verdict(NamedTuple):
    ok: bool
    reason: str


def check_request(
    name: str, instructions: str, background: str, record: Sequence[Entry], case: Sequence[Entry], tokens: int
) -> Request:
    """The `record` of the conversation and then the `case` to judge, each entry as one line of JSON.

    All that repeats from one check to the next comes first, for the provider's cache. To fit so many `tokens`, the
    oldest of the record is left out, and only then is the `background` cut.
    """
    judged = "\n".join(map(_line, case))
    tokens -= 2 * LINE_OVERHEAD + count(instructions) + 4
    judged = clip(judged, max(tokens, 1))
    tokens -= count(judged)
    system = f"{instructions}\n{clip(background, tokens)}" if background and tokens > 0 else instructions
    tokens -= count(system) - count(instructions)
    kept = [judged]
    for entry in reversed(record):
        line = _line(entry)
        tokens -= count(line) + 1
        if tokens < 0:
            break
        kept.append(line)
    schema = {
        "title": name,
        "type": "object",
        "properties": {"reason": {"type": "string"}, "ok": {"type": "boolean"}},
        "required": ["reason", "ok"],
        "additionalProperties": False,
    }
    lines = (Line("system", system), Line("user", "\n".join(reversed(kept))))
    return Request(lines, ANSWER_TOKENS, stable=1, purpose="check", schema=schema)


def read_verdict(answer: str) -> Verdict:
    """The verdict in a model's answer. An answer that has none is a failure of the model, and never a pass."""
    given = object_in(answer)
    if not isinstance(given.get("ok"), bool):
        raise ThreadkeepError("model_unavailable", hint="the model answered a check with no verdict")
    return Verdict(given["ok"], str(given.get("reason") or "")[:REASON_CHARACTERS])


def _line(entry: Entry) -> str:
    return json.dumps(entry, ensure_ascii=False, separators=(",", ":"), default=str)
