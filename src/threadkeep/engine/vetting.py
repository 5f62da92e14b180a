"""Vetting a model's call before it becomes a move: its tool must be allowed, and it may invent no identifier."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from threadkeep.bot.tools import Tool
from threadkeep.checks.identifiers import Sources, invented_in_argument, is_stated
from threadkeep.core.conversation import Message, ToolRun
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.moves import Call
from threadkeep.memory.capture.spelling import spelling_of
from threadkeep.models.protocol import ToolCall
from threadkeep.stores.reading import each_message
from threadkeep.tools.arguments import NAMES_AN_IDENTIFIER


class BadCall(Exception):
    """A call is refused. The text is a cause that the model can act on, and never repeats a value."""


class Vetting:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._config = attempt.incoming.config

    async def tool_call(self, call: ToolCall) -> Call:
        """The move for a call of one of the bot's own tools. Raises BadCall."""
        tool = self._config.tools.get(call.name)
        if not tool:
            raise BadCall("there is no such tool")
        kept_for = self._config.procedures_with(tool.name)
        if kept_for and self._attempt.state.dialogue.procedure not in kept_for:
            raise BadCall(f"it is allowed only within the procedure {' or '.join(kept_for)}, which is not open")
        arguments = {name: value for name, value in call.arguments.items() if name in tool.fields}
        await self._check(tool, {name: value for name, value in arguments.items() if name not in tool.attachments})
        intent = self._config.definition.intent_of(tool.name, self._attempt.incoming.guess.intent)
        return Call(tool.name, arguments, intent, from_model=True, whole=True)

    async def fixed_reply(self, intent: str, values: Mapping[str, str]) -> Call:
        """The move for a fixed reply. The values go into it, so they must be the customer's own. Raises BadCall."""
        await self._check(None, values)
        return Call(None, values, intent, from_model=True)

    async def _check(self, tool: Tool | None, arguments: Mapping[str, Any]) -> None:
        """The whole transcript and the whole results are read only if what is at hand does not hold a value."""
        attempt = self._attempt
        runs = attempt.state.dialogue.runs
        if not self._fault(tool, arguments, (*attempt.incoming.earlier, attempt.incoming.message), runs):
            return
        said = [*attempt.context.elsewhere, *[each async for each in each_message(attempt.store, attempt.begun)]]
        fault = self._fault(tool, arguments, said, [await attempt.context.whole(run) for run in runs])
        if fault:
            raise BadCall(fault)

    def _fault(
        self, tool: Tool | None, arguments: Mapping[str, Any], said: Sequence[Message], runs: Sequence[ToolRun]
    ) -> str | None:
        """An identifier comes from a person, a trusted fact or a tool's result. A proof never comes from a result."""
        patterns = self._config.definition.patterns
        sent = self._attempt.context.sent
        facts = self._attempt.state.facts.values()
        trusted = [value for fact in facts if not fact.picked for value in fact.all_values]
        customer = [message.text for message in said if message.role == "user"]
        latest = " ".join(customer[-3:])[-2000:]  # A bare "4471" stands for ORD-4471.
        customer += [mention.value for pattern in patterns for mention in spelling_of(pattern).mentions(latest)]
        customer += self._attempt.context.attached.texts.values()
        pages = [message.page for message in said if message.page]
        operators = [message.text for message in said if message.role == "operator" or message.wording == "code"]
        results = [run.content for run in runs]
        results += [note.text for note in (sent.earlier_notes if sent else ()) if note.kind == "results"]
        proofs = Sources((*customer, *trusted))
        any_ = Sources((*customer, *trusted, *pages, *operators, *results, _listed(tool) if tool else ""))
        for argument, value in arguments.items():
            for name, part in _parts(argument, value):
                if (not tool or argument in tool.proofs) and not is_stated(part, proofs):
                    return f"only the customer can give {argument}, so ask them for it"
                named = NAMES_AN_IDENTIFIER.search(name) and not is_stated(part, any_)
                if named or invented_in_argument(part, any_, patterns):
                    return f"{argument} holds an identifier that nobody gave"
        return None


def _parts(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else ((name, each) for each in value):
            yield from _parts(key, each)
    elif value not in (None, "") and not isinstance(value, bool):
        yield name, str(value)


def _listed(tool: Tool) -> str:
    """The values that the signature itself offers. An example in a description is not one of them."""
    schema = json.dumps(tool.schema.parameters, ensure_ascii=False)
    return " ".join(re.findall(r'"(?:enum|const|default)": (\[[^\]]*\]|"[^"]*"|\d+)', schema))
