"""Scripted conversations: what a file in a bot's `tests/` may say."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from threadkeep.bot.definition import Table, Text
from threadkeep.bot.folder import Folder
from threadkeep.bot.mistakes import did_you_mean, read_toml
from threadkeep.conversation import OTHER, Status
from threadkeep.errors import ThreadkeepError

MAX_FILLER = 2000

Texts = Annotated[tuple[Text, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]


class Step(Table):
    say: Text | None = None
    filler: int = Field(0, ge=0, le=MAX_FILLER)
    contains: Texts = ()
    contains_any: Texts = ()
    lacks: Texts = ()
    facts: dict[str, str] = Field(default_factory=dict)
    intent: str | None = None
    tools: Texts | None = None
    sources: Texts | None = None
    status: Status | None = None

    @model_validator(mode="after")
    def _says_or_fills(self) -> Self:
        if not self.say and self.model_fields_set != {"filler"}:
            raise ValueError("a turn needs 'say', or else only 'filler'")
        return self


class Script(Table):
    name: Text
    user: Text = "guest:test"
    persona: str | None = None
    turns: tuple[Step, ...] = Field(min_length=1)


class _File(Table):
    conversations: tuple[Script, ...] = Field(min_length=1)


def read_scripts(folder: Folder) -> list[tuple[Path, Script]]:
    tests = folder.path / "tests"
    files = sorted(file for file in tests.rglob("[!.]*") if file.suffix.lower() == ".toml")
    if not files:
        raise ThreadkeepError("invalid_setup", f"{tests} has no .toml file of scripted conversations")
    scripts = [(file, script) for file in files for script in read_toml(file, _File).conversations]
    for file, script in scripts:
        for cause in _unknown_names(folder, script):
            raise ThreadkeepError("invalid_setup", f"{file}: '{script.name}': {cause}")
    return scripts


def _unknown_names(folder: Folder, script: Script) -> Iterator[str]:
    bot = folder.definition
    for kind, names, known in (
        ("persona", [script.persona], bot.personas),
        ("intent", [step.intent for step in script.turns], {*bot.intents, OTHER}),
        ("tool", [tool for step in script.turns for tool in step.tools or ()], folder.tools),
    ):
        yield from (f"there is no {kind} '{n}'{did_you_mean(n, known)}" for n in names if n and n not in known)
