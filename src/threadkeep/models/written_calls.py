"""Tool calls that a model wrote into its text as JSON, and that its server passed on as an answer."""

import json
import re
from collections.abc import Collection

from threadkeep.models.compatible import arguments_in, new_call_id
from threadkeep.models.protocol import ToolCall

_LEAD = r"(?:```\w{0,9}\s{0,9})?(?:\[TOOL_CALLS\]\s?)?(?:\[\s{0,9})?"
_OPENING = re.compile(_LEAD + r"""(?P<object>\{)\s{0,20}["']""")
_MAY_OPEN = re.compile(rf"(?:`{{1,2}}|\[[A-Z_]{{1,10}}|{_LEAD}(?:\{{\s{{0,20}})?)\Z")
_CLOSING = re.compile(r"\s*[,;\]]?(?:\s*```(?!\w))?")
_NAMED = re.compile(r"""\{\s*["']name["']\s*:\s*["']([\w-]+)["']\s*,\s*["'](?:arguments|parameters)["']""")
_LONGEST_OPENING = 70


class BeforeJson:
    """Lets a stream's text through up to its first JSON object, which may prove to be a call."""

    def __init__(self) -> None:
        self._held = ""
        self._stopped = False

    def feed(self, piece: str) -> str:
        """What may be shown now."""
        self._held += piece
        if self._stopped:
            return ""
        text = self._held
        opening = _OPENING.search(text)
        self._stopped = bool(opening)
        start = opening or _MAY_OPEN.search(text, max(0, len(text) - _LONGEST_OPENING))
        end = start.start() if start else len(text)
        self._held = text[end:]
        return text[:end]


def take_calls(text: str, tools: Collection[str]) -> tuple[str, tuple[ToolCall, ...]]:
    """The text without the calls that are written in it, and those calls."""
    words, calls = "", list[ToolCall]()
    done = position = 0
    while opening := _OPENING.search(text, position):
        found, position = _calls_at(text, opening.start("object"), tools)
        if found:
            closing = _CLOSING.match(text, position)
            words += text[done : opening.start()]
            done = position = closing.end() if closing else position
            calls += found
    return ((words + text[done:]).strip(), tuple(calls)) if calls else (text, ())


def _calls_at(text: str, start: int, tools: Collection[str]) -> tuple[list[ToolCall], int]:
    """The calls in the object that begins there, and where to read on."""
    try:
        data, end = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        named = _NAMED.match(text, start)
        if named and named[1] in tools:  # The turn finds the arguments missing, and tells the model.
            return [ToolCall(new_call_id(), named[1], {})], len(text)
        return [], start + 1
    is_whole_answer = end - start == len(text.strip())
    calls = []
    for each in data["tool_calls"] if isinstance(data.get("tool_calls"), list) else [data]:
        fields = each if isinstance(each, dict) else {}
        if isinstance(fields.get("function"), dict):
            fields = fields["function"]
        name = fields.get("name") or fields.get("tool") or fields.get("function")
        given = [fields[key] for key in ("arguments", "parameters", "args") if key in fields]
        if isinstance(name, str) and (name in tools or (given and is_whole_answer)):
            calls.append(ToolCall(new_call_id(), name, arguments_in(json.dumps(given[0])) if given else {}))
    return calls, end
