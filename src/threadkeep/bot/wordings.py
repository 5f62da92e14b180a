"""Authored replies and prompts, with a bot's own versions laid over the built-in ones."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from string import Formatter

from threadkeep.bot.validation import did_you_mean
from threadkeep.core.errors import CODES

BUILT_IN: dict[str, str] = {
    **{f"error_{code}": meaning.message for code, meaning in CODES.items()},
    **tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")),
    **tomllib.loads(Path(__file__).with_name("questions.toml").read_text("utf-8")),
}


class Wordings:
    """Call it with a wording's name and its blanks. Raises ValueError for an override that could not be filled in."""

    def __init__(
        self, overrides: Mapping[str, str], by_language: Mapping[str | None, "Wordings"] | None = None
    ) -> None:
        for name, text in overrides.items():
            if name not in BUILT_IN:
                raise ValueError(f"wordings.{name}: there is no such wording{did_you_mean(name, BUILT_IN)}")
            check_blanks(f"wordings.{name}", text, blanks(BUILT_IN[name]))
        self._texts = {**BUILT_IN, **overrides}
        self._by_language = by_language

    def speaking(self, language: str | None) -> "Wordings":
        return self._by_language.get(language, self._by_language[None]) if self._by_language else self

    def __call__(self, wording: str, /, **values: object) -> str:
        return self._texts[wording].format_map(values)


def is_for_a_model(wording: str) -> bool:
    return wording.startswith(("prompt_", "fault_", "small_", "tool_")) and wording != "tool_failed"


def blanks(text: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


def check_blanks(where: str, text: str, allowed: set[str]) -> None:
    try:
        unknown = sorted(blanks(text) - allowed)
    except ValueError:
        raise ValueError(f"{where}: a brace is left open; write {{{{ or }}}} for a brace itself") from None
    if unknown:
        raise ValueError(f"{where}: {{{unknown[0]}}} cannot be filled in{did_you_mean(unknown[0], allowed)}")
