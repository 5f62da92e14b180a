"""The tools through which a capable model makes the moves that are not a call of one of the bot's own."""

from collections.abc import Sequence
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import Tool
from threadkeep.models.protocol import ToolSchema
from threadkeep.models.tokens import count_tool
from threadkeep.search.embedder import Embedder
from threadkeep.search.index import Index

MAX_LISTED = 20
_PREFIX = "built_in_"
_TEXT = {"type": "string"}


def built_in_tools(config: BotConfig, *, recall: bool) -> list[ToolSchema]:
    """Those that this bot has a use for. A small budget has room for only the first few."""
    bot, tools = config.definition, config.tools.values()
    articles, fixed = config.has_articles, fixed_replies(config)
    needed = {name: _TEXT for intent in fixed[:MAX_LISTED] for name in bot.intents[intent].needs}
    offered: dict[str, tuple[object, dict[str, Any]]] = {
        "find_tools": (tools, {"query": _TEXT}),
        "hand_over": (bot.handoff, {}),
        "no_answer": (bot.handoff or articles or tools, {"reply": _TEXT}),
        "fixed_reply": (fixed, {"name": _one_of(fixed), **needed}),
        "search_articles": (articles, {"query": _TEXT}),
        "drop_task": (any(tool.confirm for tool in tools), {"tool": _TEXT, "value": _TEXT}),
        "read_result": (tools, {"id": _TEXT, "start": {"type": "integer"}}),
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
    """A tool of the bot's own keeps its name, whatever ours are called."""
    return None if called in config.tools else called.removeprefix(_PREFIX)


def fixed_replies(config: BotConfig) -> list[str]:
    return [name for name, intent in config.definition.intents.items() if intent.reply or intent.handoff]


def shortlist(
    tools: Sequence[Tool], text: str, embedder: Embedder | None, *, first: Sequence[str], tokens: int
) -> tuple[ToolSchema, ...]:
    """Those named `first` and then those nearest to the text, as many as fit, in the bot's own order. Blocking."""
    index, about = Index(), [f"{tool.name.replace('_', ' ')}: {tool.schema.description}" for tool in tools]
    for each in about:
        index.add(each)
    scores = index.by_words(text)
    if embedder:
        scores = scores / (scores.max() + 2) + embedder.embed(about) @ embedder.embed([text])[0]
    chosen = []
    for row in sorted(range(len(tools)), key=lambda row: (tools[row].name not in first, -scores[row])):
        if (size := count_tool(tools[row].schema)) <= tokens:
            tokens -= size
            chosen.append(row)
    return tuple(tools[row].schema for row in sorted(chosen))


def _one_of(names: Sequence[str]) -> dict[str, Any]:
    return {**_TEXT, "enum": list(names)} if len(names) <= MAX_LISTED else _TEXT
