"""The rules that a bot's folder has in Markdown: `rules.md`, and one procedure in each file of `procedures/`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from threadkeep.bot.validation import did_you_mean
from threadkeep.core.errors import ThreadkeepError

MAX_RULES_CHARACTERS = 200_000
MAX_PROCEDURE_CHARACTERS = 20_000
MAX_WHEN_CHARACTERS = 500
MAX_PROCEDURES = 500
_SUFFIXES = (".md", ".markdown", ".txt")
_LABELLED = r"(?im)^[ \t>*_#-]*{label}[ \t*_]*:[*_]*(.*(?:\n+(?=[ \t]*[-*] ){items})?)"
_WHEN = re.compile(_LABELLED.format(label="when", items="(?!)"))
_TOOLS = re.compile(_LABELLED.format(label="tools?", items=r"(?:[ \t]*[-*] `?[\w-]+`?[ \t]*(?:\n|$))+"))


@dataclass(frozen=True)
class Procedure:
    """Steps in plain words. A model always sees `when`, and reads `text` once it has opened the procedure."""

    when: str
    text: str
    tools: tuple[str, ...] = ()
    """Those that a model may call only while this procedure, or another that names them, is open."""


def read_rules(folder: Path) -> tuple[str, ...]:
    """The text of `rules.md`, if it has any."""
    files = [file for file in sorted(folder.iterdir()) if file.name.lower() == "rules.md"]
    return tuple(filter(None, (_read(file, MAX_RULES_CHARACTERS) for file in files)))


def read_procedures(folder: Path, tools: Collection[str]) -> Mapping[str, Procedure]:
    """Each procedure, by its file's name."""
    directories = [each for each in folder.iterdir() if each.name.lower() == "procedures"]
    files = sorted(file for each in directories for file in each.rglob("[!.]*") if file.is_file())
    if len(files) > MAX_PROCEDURES:
        raise ThreadkeepError("invalid_setup", f"{directories[0]}: a bot may have {MAX_PROCEDURES} procedures at most")
    procedures = {}
    for file in files:
        try:
            if file.suffix.lower() not in _SUFFIXES:
                raise ValueError("a procedure must be Markdown or plain text, so save it as a .md file")
            if file.stem in procedures:
                raise ValueError("another procedure's file has the same name")
            procedures[file.stem] = parse_procedure(_read(file, MAX_PROCEDURE_CHARACTERS), tools)
        except ValueError as error:
            raise ThreadkeepError("invalid_setup", f"{file}: {error}") from None
    return procedures


def parse_procedure(text: str, tools: Collection[str]) -> Procedure:
    """Raises ValueError. With no line that begins with "When:", the first line says when it applies."""
    stated = _WHEN.search(text)
    lines = stated[1].splitlines() if stated else text.splitlines()
    when = next(filter(None, (line.strip(" \t#*_\"'-") for line in lines)), "")
    if not 0 < len(when) <= MAX_WHEN_CHARACTERS:
        raise ValueError(f'say when it applies in one line of up to {MAX_WHEN_CHARACTERS} characters, after "When:"')
    listed = _TOOLS.search(text)
    names = (
        [name for name in re.findall(r"\w[\w-]*", listed[1]) if name.lower() not in ("and", "none")] if listed else []
    )
    for name in names:
        if name not in tools:
            raise ValueError(f"Tools: the bot has no tool '{name}'{did_you_mean(name, tools)}")
    return Procedure(when, text, tuple(names))


def _read(file: Path, limit: int) -> str:
    try:
        text = file.read_text("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ThreadkeepError("invalid_setup", f"{file}: save it as UTF-8") from None
    if len(text) > limit:
        raise ThreadkeepError("invalid_setup", f"{file}: it has {len(text):,} characters, and the limit is {limit:,}")
    return text
