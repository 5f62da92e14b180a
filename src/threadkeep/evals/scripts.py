"""What a file in a bot's `tests/` may say: scripted conversations, and simulated customers."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from threadkeep.bot.config import BotConfig
from threadkeep.bot.definition import Table, Text
from threadkeep.bot.validation import did_you_mean, read_toml
from threadkeep.conversations.attributes import checked
from threadkeep.core.conversation import OTHER, Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.tools.arguments import check

MAX_FILLER = 2000
MAX_REPEATS = 1000
MAX_CUSTOMER_TURNS = 100
MAX_GOAL_CHARACTERS = 2000
MAX_SHOULD_CHARACTERS = 2000


def _moment(value: object) -> dt.datetime:
    """A bare number is refused, since it would be taken for seconds since 1970. A bare date stands for its noon."""
    try:
        text = value.strip() if isinstance(value, str) else value.isoformat() if isinstance(value, dt.date) else ""
        moment = dt.datetime.fromisoformat(text if len(text) > len("2026-03-02") else f"{text}T12:00")
    except ValueError:
        raise ValueError("should be a date and time, such as 2026-03-02T09:30:00") from None
    if not 1971 <= moment.year <= 2200:
        raise ValueError("should be in the years 1971 to 2200")
    return moment


def _attributes(given: object) -> dict[str, str]:
    try:
        return checked(given)
    except ThreadkeepError as error:
        raise ValueError(error.message.removeprefix("attributes: ")) from None


def _tables(value: object) -> object:
    if not isinstance(value, dict | list | tuple):
        raise ValueError("should be a table in { braces }, or a list of them")
    return (value,) if isinstance(value, dict) else value


Texts = Annotated[tuple[Text, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]
Moment = Annotated[dt.datetime | None, BeforeValidator(_moment)]
Arguments = dict[str, Any]
Decision = Literal["approve", "decline"]
Calls = dict[str, Annotated[tuple[Arguments, ...], BeforeValidator(_tables)]]


class StandIn(Table):
    """What a tool gives in place of running, when it is called with the arguments in `when`."""

    when: Arguments = Field(default_factory=dict)
    returns: Any = None
    refuses: Text | None = None
    fails: bool = False
    options: list[Text] | dict[str, Arguments] = Field(default_factory=list)
    then: Text | None = None
    question: Text | None = None

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.returns is not None) + (self.refuses is not None) + self.fails != 1:
            raise ValueError("a stand-in needs exactly one of 'returns', 'refuses' and 'fails = true'")
        if self.options and not isinstance(self.returns or self.refuses, str):
            raise ValueError("options go with a sentence in 'returns' or 'refuses'")
        if self.then and not isinstance(self.options, dict):
            raise ValueError("'then' needs options as a table, with the arguments for each label")
        return self


StandIns = dict[str, Annotated[tuple[StandIn, ...], BeforeValidator(_tables), Field(min_length=1)]]


class Checks(Table):
    """What must hold after one turn of a script, or after a simulated customer's whole conversation."""

    should: Text | None = Field(None, max_length=MAX_SHOULD_CHARACTERS)
    contains: Texts = ()
    contains_any: Texts = ()
    lacks: Texts = ()
    facts: dict[str, str] = Field(default_factory=dict)
    intent: str | None = None
    tools: Texts | None = None
    sources: Texts | None = None
    status: Status | None = None
    calls: Calls | None = None
    procedure: str | None = None
    waiting: Texts | None = None


class Step(Checks):
    say: Text | None = None
    attach: Texts = ()
    staff: Decision | None = None
    filler: int = Field(0, ge=0, le=MAX_FILLER)
    now: Moment = None

    @model_validator(mode="after")
    def _says_or_fills(self) -> Self:
        if bool(self.say or self.attach) == bool(self.staff) and self.model_fields_set != {"filler"}:
            raise ValueError("a turn needs 'say' or 'staff', or else only 'filler'")
        return self


class Scene(Table):
    """Who talks to the bot, when, and which of its tools do not really run."""

    name: Text
    user: Text = "guest:test"
    attributes: Annotated[dict[str, str], BeforeValidator(_attributes)] = Field(default_factory=dict)
    persona: str | None = None
    now: Moment = None
    stand_ins: StandIns = Field(default_factory=dict)


class Script(Scene):
    turns: tuple[Step, ...] = Field(min_length=1)


class Customer(Scene, Checks):
    goal: Text = Field(max_length=MAX_GOAL_CHARACTERS)
    calls: Calls = Field(default_factory=dict)
    staff: Decision | None = None
    max_turns: int = Field(10, ge=1, le=MAX_CUSTOMER_TURNS)
    repeat: int = Field(1, ge=1, le=MAX_REPEATS)
    pass_rate: float | None = Field(None, ge=0, le=1)

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if not self.model_fields_set & Checks.model_fields.keys():
            raise ValueError("a customer needs something to be judged by, such as 'calls'")
        return self


Test = Script | Customer


class _File(Table):
    now: Moment = None
    stand_ins: StandIns = Field(default_factory=dict)
    conversations: tuple[Script, ...] = ()
    customers: tuple[Customer, ...] = ()

    @model_validator(mode="after")
    def _has_a_test(self) -> Self:
        if not (self.conversations or self.customers):
            raise ValueError("it has no [[conversations]] and no [[customers]]")
        return self

    def tests(self) -> Iterator[Test]:
        """Each takes the file's clock and stand-ins, where it has none of its own."""
        tests: list[Test] = [*self.conversations, *self.customers]
        for test in tests:
            yield test.model_copy(update={"now": test.now or self.now, "stand_ins": self.stand_ins | test.stand_ins})


def read_scripts(config: BotConfig) -> list[tuple[Path, Test]]:
    directory = config.path / "tests"
    files = sorted(file for file in directory.rglob("[!.]*") if file.suffix.lower() == ".toml")
    if not files:
        raise ThreadkeepError("invalid_setup", f"{directory} has no .toml file of scripted conversations")
    tests = [(file, test) for file in files for test in read_toml(file, _File).tests()]
    described_later = {name for server in config.definition.services.values() for name in server.tools}
    for file, test in tests:
        for cause in (
            *_unknown_names(config, test),
            *_missing_files(directory, test),
            *wrong_arguments(config, test, but=described_later),
        ):
            raise ThreadkeepError("invalid_setup", f"{file}: '{test.name}': {cause}")
    return tests


def wrong_arguments(config: BotConfig, test: Test, but: set[str]) -> Iterator[str]:
    """The test's own mistakes, in words: calls and stand-ins that could never fit, for any tool `but` these."""
    for name, choices in test.stand_ins.items():
        asked = [bool(each.question) for each in choices]
        if any(asked) and not all(asked):
            yield f"give a question to every stand-in for {name}, or to none"
        if any(asked) and name in config.tools.keys() - but and not config.tools[name].confirm:
            yield f"{name} asks for no confirmation, so its stand-in can have no question"
    for name, arguments in _named_calls(test):
        if name in but or not (tool := config.tools.get(name)):
            continue
        for argument in arguments.keys() - tool.fields.keys():
            yield f"{name} has no argument '{argument}'{did_you_mean(argument, tool.fields)}"
        for argument, cause in check(tool, arguments, str).errors.items():
            yield f"{name} cannot take {argument} = {arguments[argument]}: {cause}"


def _missing_files(directory: Path, test: Test) -> Iterator[str]:
    names = (name for step in _checks(test) if isinstance(step, Step) for name in step.attach)
    return (f"there is no file {directory / name} to attach" for name in names if not (directory / name).is_file())


def _checks(test: Test) -> tuple[Checks, ...]:
    return test.turns if isinstance(test, Script) else (test,)


def _named_calls(test: Test) -> list[tuple[str, Arguments]]:
    expected = [(name, it) for checks in _checks(test) for name, each in (checks.calls or {}).items() for it in each]
    return expected + [(name, it.when) for name, each in test.stand_ins.items() for it in each]


def _unknown_names(config: BotConfig, test: Test) -> Iterator[str]:
    bot = config.definition
    checks = _checks(test)
    tools = [tool for each in checks for tool in (*(each.tools or ()), *(each.calls or ()), *(each.waiting or ()))]
    for kind, names, known in (
        ("persona", [test.persona], bot.personas),
        ("procedure", [each.procedure for each in checks], config.procedures),
        ("intent", [each.intent for each in checks], {*bot.intents, OTHER}),
        (
            "tool",
            [*tools, *test.stand_ins, *(it.then for each in test.stand_ins.values() for it in each)],
            config.tools,
        ),
    ):
        yield from (f"there is no {kind} '{n}'{did_you_mean(n, known)}" for n in names if n and n not in known)
