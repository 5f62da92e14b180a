"""Checking the environment and `.env` files, so that no setting is lost to a slip. No error quotes a value."""

import difflib
import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables
from pydantic_settings import BaseSettings

from threadkeep.core.errors import ThreadkeepError

PREFIX = "THREADKEEP_"
ENV_FILE = Path(".env")
MAX_ENV_BYTES = 1_000_000

_NOT_SETTINGS = re.compile(
    rf"""{PREFIX}(
        TEST_DIR | INTERNAL_\w+
        # Kubernetes and Docker's links describe each service by such variables, which begin with its name.
        | (\w+_)? (SERVICE_HOST | SERVICE_PORT(_\w+)? | PORT(_\d+_\w+)? | ENV_\w+)
    )=.* | {PREFIX}(\w+_)?NAME=/.+/.+""",
    re.VERBOSE | re.DOTALL,
)
_ALIKE_AFTER_PREFIX = 0.66
_ALIKE_WITHOUT_PREFIX = 0.92
"""Far stricter, since such a variable may well be another program's."""


class CheckedSettings(BaseSettings):
    """Settings that refuse a misspelt name, and a `.env` that cannot be read whole."""

    def __init__(self, _env_file: Path | str | Sequence[Path] | None = ENV_FILE, **values: Any) -> None:
        fields = type(self).model_fields
        aliases = [field.validation_alias for field in fields.values() if isinstance(field.validation_alias, str)]
        ours = [*aliases, *(PREFIX + name.upper() for name in fields)]
        for name in values:
            if name not in (*fields, *aliases) and not name.startswith("_"):
                likely = "".join(f"; did you mean '{each}'?" for each in difflib.get_close_matches(name, fields, 1))
                raise _refusal(f"Settings has no '{name}'{likely}")
        files = [Path(_env_file)] if isinstance(_env_file, str | Path) else list(_env_file or ())
        _check_names(os.environ, ours, "")
        _check_files(files, ours)
        super().__init__(_env_file=files, **values)


def _check_files(files: Sequence[Path], ours: Collection[str]) -> None:
    earlier: dict[str, str] = {}
    for file in files:
        variables = dict(_read(file, ours))
        _check_names(variables, ours, f"{file}: ")
        settings = {name.upper(): value for name, value in variables.items() if value and name.upper() in ours}
        for name, value in settings.items():
            if earlier.setdefault(name, value) != value:
                raise _refusal(f"{name} has one value in {files[0]} and another in {file}; keep one of them")


def _read(file: Path, ours: Collection[str]) -> Iterator[tuple[str, str]]:
    """The file's variables. python-dotenv by itself would skip a line that it cannot read."""
    swallowed = re.compile(rf"({'|'.join(ours)})\s*=", re.IGNORECASE)
    known = set(os.environ)
    for name, value, (text, line), unreadable in parse_stream(StringIO(_text_of(file))):
        blank_lines = text.removesuffix(text.lstrip()).count("\n")
        where = f"{file}, line {line + blank_lines}"
        if unreadable or (name and value is None and name.upper().startswith(PREFIX)):
            raise _refusal(f"{where}: should be NAME=value, with any quote closed")
        if name is None or value is None:
            continue
        lost = swallowed.search(value)
        if lost:
            raise _refusal(f"{where}: this value runs on into {lost[1]}; close its quote, or begin a new line")
        for part in parse_variables(value) if name.upper() in ours else ():
            if isinstance(part, Variable) and part.default is None and part.name not in known:
                raise _refusal(f"{where}: {name} uses ${{{part.name}}}, which is not set")
        known.add(name)
        yield name, value


def _text_of(file: Path) -> str:
    try:
        if not file.is_file() and (file.exists() or not file.is_symlink()):
            return ""  # It is absent, or a virtual environment of that name, or a pipe that can be read only once.
        if file.stat().st_size > MAX_ENV_BYTES:
            raise _refusal(f"{file}: larger than the limit of {MAX_ENV_BYTES:,} bytes")
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise _refusal(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise _refusal(f"{file}: {error.strerror}") from None


def _check_names(variables: Mapping[str, str], ours: Collection[str], where: str) -> None:
    for name, value in variables.items():
        if not value or name.upper() in ours or _NOT_SETTINGS.fullmatch(f"{name.upper()}={value}"):
            continue
        likely = _likely_spelling(name.upper(), tuple(ours))
        if likely:
            raise _refusal(f"{where}there is no setting {name!a}; did you mean {likely}?")
        if name.upper().startswith(PREFIX):
            logging.getLogger("threadkeep").warning("%s%a is not a setting, and has no effect.", where, name)


@cache
def _likely_spelling(name: str, ours: tuple[str, ...]) -> str | None:
    if name.startswith(PREFIX):
        endings = {_letters(each.removeprefix(PREFIX)): each for each in reversed(ours)}
        return _closest(name.removeprefix(PREFIX), endings, _ALIKE_AFTER_PREFIX)
    others = {_letters(each): each for each in ours if not re.search(rf"\w{each}|{each}\w", name, re.ASCII)}
    return _closest(name, others, _ALIKE_WITHOUT_PREFIX)


def _closest(name: str, choices: Mapping[str, str], cutoff: float) -> str | None:
    return next((choices[each] for each in difflib.get_close_matches(_letters(name), choices, 1, cutoff)), None)


def _letters(name: str) -> str:
    return re.sub(r"[^A-Z0-9]", "", name)


def _refusal(cause: str) -> ThreadkeepError:
    return ThreadkeepError("invalid_setup", cause)
