"""The narrow questions. Each has a prefix that never changes, and an answer that is held to a schema."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pydantic.alias_generators import to_snake

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import Tool
from threadkeep.engine.built_in import fixed_replies
from threadkeep.local.forms import CONFIDENCE, ODDS
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import clip, count_request

WISHES = ("question", "human", "other", "stop", "earlier", "assistant", "chat")
ARTICLE = "article"
_OUR_LABELS = (*WISHES, ARTICLE)
MAX_EXAMPLES = 8
"""Of actions. The others are only listed."""
VALUE_TOKENS = 60
TEXT_TOKENS = 400
GIST_CHARACTERS = 36
LIKELY = 0.5
"""The probability above which the model prefers its choice to all the others together."""

Form = Mapping[str, Sequence[Any] | int | None]
"""The answer's keys, each with its choices, or for words with their greatest length or None."""


class Unusable(Exception):
    """The model's answer is not of the form that was asked for, or the question does not fit the budget."""


@dataclass(frozen=True)
class Action:
    """Something that a customer can ask for: a tool, or an intent's fixed reply."""

    label: str
    description: str
    example: str | None
    tool: Tool | None = None
    intent: str | None = None


@dataclass(frozen=True)
class Answer:
    values: Mapping[str, Any]
    confidence: float | None
    odds: Mapping[str, float]
    """Of each choice for the last key. Empty from a server that gives none."""

    @classmethod
    def certain(cls, values: Mapping[str, Any]) -> Self:
        return cls(values, 1.0, {})

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def is_sure(self, least: float) -> bool:
        """An answer from a server that gives no odds is taken at its word."""
        return self.confidence is None or self.confidence >= least


def actions(config: BotConfig, tools: Sequence[Tool]) -> list[Action]:
    bot, found = config.definition, list[Action]()
    for tool in tools:
        intent = bot.intent_of(tool.name)
        example = bot.intents[intent].examples[0] if intent else None
        found.append(Action(_label(tool.name, _OUR_LABELS), clip(tool.title, VALUE_TOKENS), example, tool, intent))
    for name in fixed_replies(config):
        examples = bot.intents[name].examples
        described = f"{name.replace('_', ' ')}, as in “{'” or “'.join(examples[-2:])}”"
        found.append(Action(_label(name, (*_OUR_LABELS, *config.tools)), described, examples[0], intent=name))
    return found


def _label(name: str, taken: Sequence[str]) -> str:
    return f"our_{name}" if name in taken else name


@dataclass(frozen=True)
class Questions:
    """`budget` is the most tokens that a prompt may take."""

    config: BotConfig
    budget: int

    def wish(self, text: str, offered: Sequence[Action], only: Sequence[str] = ()) -> Request:
        """A gist that is written first makes the choice far better, and is what the articles are searched for."""
        say, examples = self.config.say, []
        for action in offered[:MAX_EXAMPLES]:
            gist = to_snake(action.label).replace("_", " ")
            request = action.example or say("small_wish_request", action=action.description.lower())
            examples.append(say("small_wish_action", request=request, gist=gist, label=action.label))
        changes = [each for each in offered if each.tool and each.tool.confirm]
        examples += [say("small_wish_change", action=each.description.lower()) for each in changes[-1:]]
        examples += [say("small_wish_follow_up", label=each.label) for each in offered if each.tool][:1]
        listed = "\n".join(f"- {each.label}: {each.description}" for each in offered)
        return self._request(
            say("small_wish", name=self.config.definition.name, actions=listed),
            say("small_wish_examples", actions="\n\n".join(examples)),
            clip(text, TEXT_TOKENS),
            {"gist": GIST_CHARACTERS, "wants": only or [*(each.label for each in offered), *WISHES]},
        )

    def about(self, topic: str, form: Form, **blanks: str) -> Request:
        """Any other question, by the name that its three wordings share."""
        say, name = self.config.say, f"small_{topic}"
        asked = say(f"{name}_asked", **{key: clip(text, TEXT_TOKENS) for key, text in blanks.items()})
        return self._request(say(name), say(f"{name}_examples"), asked, form)

    def prefixes(self, replying: Sequence[Line]) -> list[Request]:
        """A request for each prompt that this bot is going to use, the most needed first, to be read ahead.

        `replying` is what the prompt for a reply begins with.
        """
        config, form = self.config, {"ready": [True, False]}
        tools, rules = list(config.tools.values()), config.definition.rules
        typed = any(name not in config.definition.facts for tool in tools for name in tool.fields)
        asks = config.definition.handoff or any(tool.confirm for tool in tools)
        used = {"text": True, "values": typed, "choice": tools, "rule": rules}
        used |= {"answer": asks, "condition": asks, "meaning": typed}
        used |= {"situation": rules}
        found = [Request((*replying, Line("user", "…")), VALUE_TOKENS, schema=_schema(form))]
        with suppress(Unusable):
            if config.is_business or asks or fixed_replies(config):
                found.insert(0, self.wish("…", actions(config, tools)))
            for name in (f"small_{topic}" for topic, needed in used.items() if needed):
                found.append(self._request(config.say(name), config.say(f"{name}_examples"), "…", form))
        return found

    def _request(self, instructions: str, examples: str, asked: str, form: Form) -> Request:
        """Examples are left out, from the last, where the budget has no room for them."""
        shown = [line for block in examples.split("\n\n") if "\n=> " in block for line in _example(block)]
        schema = _schema(form)
        for kept in range(len(shown), -1, -2):
            lines = (Line("system", instructions), *shown[:kept], Line("user", asked))
            request = Request(lines, VALUE_TOKENS * len(form), stable=kept + 1, purpose="intent", schema=schema)
            if count_request(request) <= self.budget:
                return request
        raise Unusable


def _schema(form: Form) -> dict[str, Any]:
    fields = {name: _field(choices) for name, choices in form.items()}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _field(choices: Sequence[Any] | int | None) -> dict[str, Any]:
    if choices is None or isinstance(choices, int):
        return {"type": ["string", "null"]} | ({"maxLength": choices} if choices else {})
    return {"type": "boolean" if isinstance(choices[0], bool) else "string", "enum": list(choices)}


def _example(block: str) -> tuple[Line, Line]:
    asked, _, answer = block.strip().rpartition("\n=> ")
    pairs = (pair.partition(": ") for pair in answer.split(" | "))
    values = {name: {"null": None, "true": True, "false": False}.get(value, value) for name, _, value in pairs}
    return Line("user", asked), Line("assistant", json.dumps(values, ensure_ascii=False))


Ask = Callable[[Request], Awaitable[Answer]]


def answer_to(request: Request, text: str) -> Answer:
    """A server that cannot hold a model to a schema may wrap the object in other text. Raises Unusable."""
    try:
        given, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        raise Unusable from None
    values: dict[str, Any] = {}
    for name, field in (request.schema or {})["properties"].items():
        value = given.get(name)
        if "enum" not in field:
            words = str(value).strip() if isinstance(value, str | int | float) else ""
            values[name] = None if words.lower() in ("", "null") else words
        elif chosen := [each for each in field["enum"] if str(each).lower() == str(value).strip().lower()]:
            values[name] = chosen[0]
        else:
            raise Unusable
    if not given.keys() & values.keys():
        raise Unusable
    confidence, odds = given.get(CONFIDENCE), given.get(ODDS)
    return Answer(values, confidence if isinstance(confidence, float) else None, odds if isinstance(odds, dict) else {})
