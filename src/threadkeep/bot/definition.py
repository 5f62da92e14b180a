"""What `bot.toml` may say."""

import re
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from babel.localedata import exists
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

from threadkeep.bot.hours import Hours
from threadkeep.bot.remote import McpServer, OpenApi, Service
from threadkeep.core.cleaning import clean
from threadkeep.core.conversation import OTHER
from threadkeep.core.settings import Strategy

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def language_of(tag: str) -> str:
    return re.split(r"[-_;]", tag.strip().lower())[0]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Example(Table):
    user: Text
    assistant: Text


class MemoryRules(Table):
    strategy: Strategy = "recall"
    scope: Literal["conversation", "user"] = "conversation"
    budget: int | None = Field(None, ge=100, le=1_000_000)
    messages: int | None = Field(None, ge=1)
    reply_tokens: int = Field(1024, ge=16)

    @model_validator(mode="after")
    def _scope_is_recalls(self) -> Self:
        if self.scope == "user" and self.strategy != "recall":
            raise ValueError('scope = "user" needs strategy = "recall"')
        return self


class FactRule(Table):
    """A fact with neither `kind` nor `pattern` is set by code, by the summariser, or by answering the bot."""

    kind: Literal["name", "email", "phone"] | None = None
    pattern: re.Pattern[str] | None = None
    description: Text | None = None
    ask: Text | None = None
    remember: bool = False

    @model_validator(mode="after")
    def _one_way_to_catch_it(self) -> Self:
        if self.kind and self.pattern:
            raise ValueError("give a kind or a pattern, not both")
        if self.pattern and self.pattern.fullmatch(""):
            raise ValueError("the pattern matches an empty text")
        return self

    def label(self, name: str) -> str:
        """What a person would call the fact declared under `name`."""
        by_kind = {"name": "name", "email": "email address", "phone": "phone number"}
        return self.description or by_kind.get(self.kind or "") or name.replace("_", " ")


class Intent(Table):
    examples: tuple[Text, ...] = Field(min_length=1)
    instructions: Text | None = None
    needs: tuple[str, ...] = ()
    tool: str | None = None
    articles: bool = False
    reply: Text | None = None
    handoff: bool = False

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        actions = [key for key in ("tool", "articles", "reply", "handoff") if getattr(self, key)]
        if len(actions) > 1:
            raise ValueError(f"an intent does one thing, but this sets {' and '.join(actions)}")
        return self


class KnowledgeRules(Table):
    url: str | None = Field(None, pattern=r"^https?://\S+$")
    exclude: tuple[Text, ...] = ()
    rank_last: tuple[Text, ...] = ()


class GuardRules(Table):
    prices_and_dates: bool = False
    check_rules: bool = True


class HandoffRules(Table):
    on_request: bool = True
    upset_messages: int = Field(2, ge=0, le=5)
    missed_turns: int = Field(2, ge=0)
    turn_cap: int = Field(40, ge=0)
    hours: tuple[str, ...] = ()
    timezone: str = "UTC"

    @field_validator("hours", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _hours_are_readable(self) -> Self:
        Hours(self.hours, self.timezone)
        return self


class Definition(Table):
    name: Text
    id: Text | None = None
    greeting: Text | None = None
    suggestions: tuple[Text, ...] = ()
    color: str = Field("#3d5a99", pattern=r"^#[0-9a-fA-F]{6}$")
    languages: tuple[str, ...] = Field(("en",), min_length=1)
    timezone: str | None = None
    persona: str | None = None
    personas: dict[str, Text] = {}
    rules: tuple[Text, ...] = ()
    examples: tuple[Example, ...] = ()
    mask_cards: bool = True
    memory: MemoryRules = MemoryRules()
    facts: dict[str, FactRule] = {}
    intents: dict[str, Intent] = {}
    knowledge: KnowledgeRules = KnowledgeRules()
    guard: GuardRules = GuardRules()
    handoff: HandoffRules | None = None
    mcp: dict[str, McpServer] = {}
    openapi: dict[str, OpenApi] = {}
    wordings: dict[str, Text] = {}

    @field_validator("intents")
    @classmethod
    def _other_is_reserved(cls, intents: dict[str, Intent]) -> dict[str, Intent]:
        if OTHER in intents:
            raise ValueError(f"'{OTHER}' is where messages go that fit no intent; choose another name")
        return intents

    @field_validator("languages")
    @classmethod
    def _are_languages(cls, languages: tuple[str, ...]) -> tuple[str, ...]:
        unknown = [code for code in map(language_of, languages) if not (code.isalpha() and exists(code))]
        if unknown:
            raise ValueError(f"'{unknown[0]}' is not a language's code, such as en or es")
        return tuple(tag.strip().replace("_", "-") for tag in languages)

    @field_validator("timezone")
    @classmethod
    def _is_a_timezone(cls, timezone: str) -> str:
        Hours((), timezone)
        return timezone

    @property
    def identity(self) -> str:
        """What its store knows it by."""
        return self.id or self.name

    @property
    def language_codes(self) -> tuple[str, ...]:
        """Without the region of a tag such as pt-BR, since a message does not show it."""
        return tuple(dict.fromkeys(map(language_of, self.languages)))

    @property
    def services(self) -> dict[str, Service]:
        """Its MCP servers and REST APIs, by their tables, such as "mcp.orders"."""
        servers: dict[str, Service] = {f"mcp.{name}": each for name, each in self.mcp.items()}
        return servers | {f"openapi.{name}": each for name, each in self.openapi.items()}

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or (self.handoff.timezone if self.handoff else "UTC"))

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [rule.pattern for rule in self.facts.values() if rule.pattern]

    def clean(self, text: str) -> str:
        """The text as this bot may store it."""
        return clean(text, mask_cards=self.mask_cards, patterns=self.patterns)

    def intent_of(self, tool: str, likely: str | None = None) -> str | None:
        """The intent that runs this tool: the `likely` one, if several do."""
        names = [name for name, intent in self.intents.items() if intent.tool == tool]
        return likely if likely in names else next(iter(names), None)

    @property
    def default_persona(self) -> str | None:
        return self.persona or next(iter(self.personas), None)

    def label(self, fact: str) -> str:
        return self.facts.get(fact, FactRule()).label(fact)
