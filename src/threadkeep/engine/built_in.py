"""The tools through which a capable model makes the moves that are not a call of one of the bot's own."""

from collections.abc import Sequence
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.models.protocol import ToolSchema

MAX_LISTED = 20
ENDS_THE_TURN = ("hand_over", "no_answer", "offer_person", "fixed_reply")
_PREFIX = "built_in_"
_TEXT = {"type": "string"}


def built_in_tools(config: BotConfig, *, recall: bool) -> list[ToolSchema]:
    """The built-in tools that this bot has a use for."""
    bot = config.definition
    tools = config.tools.values()
    articles = config.has_articles
    fixed = fixed_replies(config)
    needed = {name: _TEXT for intent in fixed[:MAX_LISTED] for name in bot.intents[intent].needs}
    offered: dict[str, tuple[object, dict[str, Any]]] = {
        "hand_over": (bot.handoff, {"reason": _one_of(("requested", "upset", "rule"))}),
        "no_answer": (bot.handoff or articles or tools, {"reply": _TEXT}),
        "fixed_reply": (fixed, {"name": _one_of(fixed), **needed}),
        "open_procedure": (config.procedures, {"name": _one_of(list(config.procedures))}),
        "search_articles": (articles, {"query": _TEXT}),
        "drop_task": (any(tool.confirm for tool in tools), {"tool": _TEXT, "value": _TEXT}),
        "read_result": (tools or recall, {"id": _TEXT, "start": {"type": "integer"}}),
        "look_back": (recall, {"query": _TEXT}),
        "offer_person": (bot.handoff, {"reply": _TEXT}),
        "forget": (bot.facts, {"fact": _one_of(list(bot.facts))}),
    }
    return [
        ToolSchema(
            _PREFIX + name if name in config.tools else name,
            config.say(f"tool_{name}"),
            {"type": "object", "properties": properties},
        )
        for name, (useful, properties) in offered.items()
        if useful
    ]


def built_in_name(config: BotConfig, called: str) -> str | None:
    """The built-in tool that was called, or None for one of the bot's own, which keeps its name if the two clash."""
    return None if called in config.tools else called.removeprefix(_PREFIX)


def fixed_replies(config: BotConfig) -> list[str]:
    return [name for name, intent in config.definition.intents.items() if intent.reply or intent.handoff]


def _one_of(names: Sequence[str]) -> dict[str, Any]:
    return {**_TEXT, "enum": list(names)} if len(names) <= MAX_LISTED else _TEXT
