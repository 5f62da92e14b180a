"""A bot's hooks: the functions in its `hooks.py` that see each message first, and each reply before it is shown."""

import difflib
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from threadkeep.bot.code import Code
from threadkeep.bot.validation import did_you_mean

NAMES = ("on_message", "on_reply")
PARAMETERS = ("text", "user", "conversation")


@dataclass(frozen=True)
class HandOver:
    """Return it from a hook or a tool to say `text` and fetch a person. The team sees `reason`."""

    text: str = ""
    reason: str = "rule"


@dataclass(frozen=True)
class Hook:
    function: Callable[..., Any]
    takes: tuple[str, ...]


def load_hooks(code: Code) -> Mapping[str, Hook]:
    """A `hooks.py` that names no hook, even in a misspelling, serves some other purpose and is not imported."""
    file = code.folder / "hooks.py"
    words = set(re.findall(r"\w+", file.read_text("utf-8", "replace"))) if file.exists() else set()
    if not any(map(_is_like_a_hook, words)):
        return {}
    with code.reading("hooks") as module:
        found = {name: value for name, value in vars(module).items() if callable(value) and _is_like_a_hook(name)}
        return {name: _hook(name, function) for name, function in found.items()}


def _is_like_a_hook(name: str) -> bool:
    return name.startswith("on") and bool(difflib.get_close_matches(name.lower(), NAMES, cutoff=0.85))


def _hook(name: str, function: Callable[..., Any]) -> Hook:
    if name not in NAMES:
        raise ValueError(f"there is no hook called {name}{did_you_mean(name, NAMES)}")
    takes = tuple(inspect.signature(function).parameters)
    unknown = [each for each in takes if each not in PARAMETERS]
    if unknown:
        raise ValueError(f"{name} cannot be given '{unknown[0]}'{did_you_mean(unknown[0], PARAMETERS)}")
    return Hook(function, takes)
