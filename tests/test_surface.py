"""What programs may rely on, pinned so that a change to it is deliberate and reaches the changelog."""

import dataclasses
import inspect
import json
import os
from pathlib import Path

import typer

import threadkeep
from threadkeep.bot.definition import Definition
from threadkeep.bot.wordings import BUILT_IN, blanks
from threadkeep.cli import app
from threadkeep.core.errors import CODES
from threadkeep.evals.scripts import Customer, Script, StandIn, Step

PINNED = Path(__file__).with_name("surface.json")
BOOKKEEPING_FROM = {"Conversation": "title"}


def signature(function):
    whole = inspect.signature(function)
    bare = [parameter.replace(annotation=whole.empty) for parameter in whole.parameters.values()]
    return "async " * inspect.iscoroutinefunction(function) + str(inspect.Signature(bare))


def describe(name, thing):
    if dataclasses.is_dataclass(thing):
        fields = [field.name for field in dataclasses.fields(thing)]
        return fields[: fields.index(BOOKKEEPING_FROM[name])] if name in BOOKKEEPING_FROM else fields
    if thing is threadkeep.Settings:
        return {key: repr(field.default) for key, field in thing.model_fields.items()}
    if not inspect.isclass(thing):
        return signature(thing)
    public = {key: it for key, it in vars(thing).items() if not key.startswith("_") or key == "__init__"}
    return {key: signature(it) if inspect.isfunction(it) else "attribute" for key, it in public.items()}


def surface():
    commands = typer.main.get_command(app).commands
    return {
        "python": {name: describe(name, getattr(threadkeep, name)) for name in threadkeep.__all__},
        "commands": {name: {it.opts[0]: str(it.default) for it in each.params} for name, each in commands.items()},
        "bot.toml": Definition.model_json_schema(),
        "scripts": sorted({key for shape in (Script, Step, Customer, StandIn) for key in shape.model_fields}),
        "wordings": {name: " ".join(sorted(blanks(text))) for name, text in BUILT_IN.items()},
        "errors": {code: f"{meaning.status} {meaning.retryable}" for code, meaning in CODES.items()},
        "openapi": threadkeep.create_app(threadkeep.Bot("study-buddy", model=threadkeep.ScriptedModel())).openapi(),
    }


def test_the_public_surface_is_as_pinned():
    if os.environ.get("UPDATE_SURFACE"):
        PINNED.write_text(json.dumps(surface(), indent=1) + "\n")
    assert json.loads(json.dumps(surface())) == json.loads(PINNED.read_text())
    assert len(threadkeep.__all__) <= 26
