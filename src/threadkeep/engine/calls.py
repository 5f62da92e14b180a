"""A model's calls of the bot's tools: where their identifiers may come from, and what the model is told of them."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from threadkeep.bot.tools import Tool
from threadkeep.checks.identifiers import Sources, invented_in_argument, is_stated
from threadkeep.core.conversation import Conversation, Message
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Call, Found, Lacking, Ran, Result, Waiting
from threadkeep.memory.capture.spelling import spelling_of
from threadkeep.memory.results import CallResult
from threadkeep.models.protocol import ToolCall
from threadkeep.tools.arguments import NAMES_AN_IDENTIFIER

MAX_CALLS_A_ROUND = 20

Transcript = Callable[[], Awaitable[Sequence[Message]]]


class BadCall(Exception):
    """It gives a cause that the model can act on, and never repeats a value."""


class Calls:
    """`transcript` reads all that was ever said, which is needed only when the recent turns do not hold a value."""

    def __init__(self, incoming: Incoming, transcript: Transcript) -> None:
        self._incoming, self._transcript = incoming, transcript
        self._said: Sequence[Message] = (*incoming.earlier, incoming.message)

    async def move(self, state: Conversation, call: ToolCall) -> Call:
        """Raises BadCall."""
        config, guess = self._incoming.config, self._incoming.guess
        if not (tool := config.tools.get(call.name)):
            raise BadCall("there is no such tool")
        arguments = {name: value for name, value in call.arguments.items() if name in tool.fields}
        await self._check(state, tool, arguments)
        return Call(tool.name, arguments, config.definition.intent_of(tool.name, guess.intent), True, whole=True)

    async def fixed_reply(self, state: Conversation, intent: str, values: Mapping[str, str]) -> Call:
        """Raises BadCall. The values go into an authored reply, so they must be the customer's own words."""
        await self._check(state, None, values)
        return Call(None, values, intent, from_model=True)

    def answer(self, call: ToolCall, results: Sequence[Result]) -> CallResult:
        """What came of a call. Any further results are of the tasks that it made way for."""
        say, intents = self._incoming.config.say, self._incoming.config.definition.intents
        match next(iter(results), None):
            case Ran(run) if run.outcome in ("refused", "denied"):
                return CallResult(call, say("prompt_refused"), run)
            case Ran(run, intent):
                return CallResult(call, (intent and intents[intent].instructions) or "", run)
            case Lacking(_, names, errors):
                causes = "; ".join(f"{name}: {errors.get(name, 'missing')}" for name in names)
                return CallResult(call, say("prompt_lacking", causes=causes))
            case Waiting():
                return CallResult(call, say("prompt_waiting"))
            case Found(passages, quoted):
                found = "\n\n".join(say("prompt_article", title=each.heading, text=each.text) for each in passages)
                return CallResult(call, found or quoted or say("prompt_nothing_found"))
        return CallResult(call, say("prompt_call_done"))

    async def _check(self, state: Conversation, tool: Tool | None, arguments: Mapping[str, Any]) -> None:
        if fault := self._fault(state, tool, arguments):
            self._said = await self._transcript()
            fault = self._fault(state, tool, arguments)
        if fault:
            raise BadCall(fault)

    def _fault(self, state: Conversation, tool: Tool | None, arguments: Mapping[str, Any]) -> str | None:
        """An identifier comes from a person, a trusted fact or a tool's result. A proof never comes from a result."""
        patterns = self._incoming.config.definition.patterns
        trusted = [value for fact in state.facts.values() if not fact.picked for value in fact.all_values]
        customer = [message.text for message in self._said if message.role == "user"]
        latest = " ".join(customer[-3:])[-2000:]  # A bare "4471" stands for ORD-4471.
        customer += [mention.value for pattern in patterns for mention in spelling_of(pattern).mentions(latest)]
        pages = [message.page for message in self._said if message.page]
        operators = [message.text for message in self._said if message.role == "operator" or message.wording == "code"]
        results = [run.content for run in state.dialogue.runs]
        proofs, any_ = (
            Sources((*customer, *trusted)),
            Sources((*customer, *trusted, *pages, *operators, *results, _listed(tool) if tool else "")),
        )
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
