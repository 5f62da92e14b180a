"""Guidance: what the support team adds to a bot's folder, without overriding any of it."""

import re
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from threadkeep.bot.config import BotConfig
from threadkeep.bot.definition import Table
from threadkeep.bot.rules import Procedure, parse_procedure
from threadkeep.bot.validation import read_toml
from threadkeep.core.errors import ThreadkeepError

FILE = "guidance.toml"


class Guidance(Table):
    """An empty greeting, or no suggestions, leaves the folder's. Procedures go by name, and answers by question."""

    instructions: str = ""
    greeting: str = ""
    suggestions: tuple[str, ...] = ()
    procedures: dict[str, str] = Field(default_factory=dict)
    answers: dict[str, str] = Field(default_factory=dict)


def read_guidance(folder: Path) -> Guidance:
    """The copy in a bot's folder, if it has one."""
    return read_toml(folder / FILE, Guidance) if (folder / FILE).exists() else Guidance()


def with_guidance(config: BotConfig, guidance: Guidance, version: int = 0) -> BotConfig:
    """The bot with all of this guidance but its answers, which are articles. Raises if a procedure cannot be used.

    Each paragraph of the instructions becomes a rule below the folder's, so all that reads rules reads it too.
    """
    procedures = {name: procedure_of(config, name, text) for name, text in guidance.procedures.items()}
    paragraphs = [each.strip() for each in re.split(r"\n\s*\n", guidance.instructions) if each.strip()]
    rules = (config.say("prompt_guidance"), *paragraphs) if paragraphs else ()
    first = config.speaking(None).definition

    def guided(each: BotConfig) -> BotConfig:
        changes: dict[str, object] = {"rules": (*each.definition.rules, *rules)}
        for name in ("greeting", "suggestions"):
            is_translated = getattr(each.definition, name) != getattr(first, name)
            if getattr(guidance, name) and not is_translated:
                changes[name] = getattr(guidance, name)
        return replace(
            each,
            definition=each.definition.model_copy(update=changes),
            procedures={**each.procedures, **procedures},
            guidance_version=version,
        )

    return config.changed(guided)


def procedure_of(config: BotConfig, name: str, text: str) -> Procedure:
    """Raises if it cannot be read, or would be a way around one of the folder's procedures."""
    try:
        if name.casefold() in map(str.casefold, config.procedures):
            raise ValueError("the bot's folder has a procedure of that name")
        procedure = parse_procedure(text, config.tools)
        for tool in procedure.tools:
            for other in config.procedures_with(tool):
                raise ValueError(f"the tool {tool} is kept for the procedure “{other}” in the bot's folder")
    except ValueError as error:
        raise ThreadkeepError("invalid_request", f"The procedure “{name}” cannot be used: {error}") from None
    return procedure
