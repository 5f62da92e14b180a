"""A language's file: what a bot says in that language, and the few phrases that it knows without a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from babel import Locale
from pydantic import Field

from threadkeep.bot.definition import Table, Text
from threadkeep.bot.tools import Tool
from threadkeep.bot.validation import read_toml
from threadkeep.search.terms import folded

BUILT_IN = Path(__file__).parent

Meaning = Literal["yes", "no", "person", "back", "hello", "polite"]

_PHRASE_CHARACTERS = 80
_BUTTONS: dict[Meaning, str] = {"yes": "yes", "no": "no", "person": "talkToPerson", "back": "backToBot"}
_BETWEEN_WORDS = re.compile(r"(?:[\s,!¡'’،。、।-]|\.(?!\.))+")
"""A question mark, dots or an emoji are left in a word, which then is no phrase: they may be a doubt."""


class FactWords(Table):
    description: Text | None = None
    ask: Text | None = None


class IntentWords(Table):
    reply: Text


class ToolWords(Table):
    title: Text | None = None
    confirm: Text | None = None


class Translation(Table):
    """What a language's file may say."""

    greeting: Text | None = None
    suggestions: tuple[Text, ...] = ()
    phrases: dict[Meaning, tuple[Text, ...]] = Field(default_factory=dict)
    wordings: dict[str, Text] = Field(default_factory=dict)
    page: dict[str, Text] = Field(default_factory=dict)
    facts: dict[str, FactWords] = Field(default_factory=dict)
    intents: dict[str, IntentWords] = Field(default_factory=dict)
    tools: dict[str, ToolWords] = Field(default_factory=dict)

    def over(self, other: "Translation") -> "Translation":
        """The other, with what this one says in its place, entry by entry."""
        said: dict[str, Any] = {name: getattr(self, name) for name in self.model_fields_set}
        tables = {name: getattr(other, name) | value for name, value in said.items() if isinstance(value, dict)}
        return other.model_copy(update=said | tables)


def read_translation(file: Path) -> Translation:
    return read_toml(file, Translation) if file.exists() else Translation()


@dataclass(frozen=True)
class Language:
    code: str
    page: Mapping[str, str]
    """The chat page's sentences, where they are not its English ones."""
    phrases: Mapping[Meaning, Sequence[str]]
    tools: Mapping[str, ToolWords]

    @property
    def name(self) -> str:
        """In English, for a model."""
        return str(Locale.parse(self.code).english_name)

    @property
    def right_to_left(self) -> bool:
        return Locale.parse(self.code).text_direction == "rtl"

    def translated(self, tools: Mapping[str, Tool]) -> Mapping[str, Tool]:
        def in_words(tool: Tool, words: ToolWords) -> Tool:
            confirm = tool.confirm if callable(tool.confirm) else words.confirm or tool.confirm
            return replace(tool, translated_title=words.title, confirm=confirm)

        return dict(tools) | {name: in_words(tools[name], each) for name, each in self.tools.items() if name in tools}

    def meaning(self, text: str) -> Meaning | None:
        """What a message means if it holds only phrases of one meaning, and perhaps a please or a thank-you."""
        if len(text) > _PHRASE_CHARACTERS:
            return None
        left = _spaced(text)
        found = set[Meaning]()
        for phrase, meaning in self._longest_first:
            if phrase in left:
                left = left.replace(phrase, "")
                found.add(meaning)
        said = found - {"polite"} or found
        return said.pop() if len(said) == 1 and not left else None

    @cached_property
    def _longest_first(self) -> list[tuple[str, Meaning]]:
        """A button sends its own label, so that is always a phrase."""
        known = [(phrase, meaning) for meaning in get_args(Meaning) for phrase in self.phrases.get(meaning, ())]
        known += [(self.page[button], meaning) for meaning, button in _BUTTONS.items() if button in self.page]
        return sorted(((_spaced(phrase), meaning) for phrase, meaning in known), key=lambda it: -len(it[0]))


def _spaced(text: str) -> str:
    return "".join(f" {word} " for word in _BETWEEN_WORDS.split(folded(text)) if word)
