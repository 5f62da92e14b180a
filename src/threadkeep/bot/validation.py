"""Turning what is wrong with a file or a setting into one line that names the cause."""

import difflib
import os
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from threadkeep.core.environment import ENV_FILE, PREFIX
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings

Shape = TypeVar("Shape", bound=BaseModel)

MAX_TOML_BYTES = 5_000_000


def did_you_mean(word: str, choices: Collection[str]) -> str:
    by_fold = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_fold, 1)
    if close:
        return f"; did you mean '{by_fold[close[0]]}'?"
    return f"; the choices are {', '.join(sorted(choices))}" if 0 < len(choices) <= 15 else ""


def read_toml(file: Path, shape: type[Shape]) -> Shape:
    try:
        if file.stat().st_size > MAX_TOML_BYTES:
            raise ThreadkeepError("invalid_setup", f"{file}: larger than the limit of {MAX_TOML_BYTES:,} bytes")
        return shape.model_validate(tomllib.loads(file.read_text("utf-8-sig")))
    except ValidationError as error:
        cause = explain(error, shape)
    except UnicodeDecodeError:
        cause = "not UTF-8 text; save it as UTF-8"
    except tomllib.TOMLDecodeError as error:
        cause = f"not valid TOML: {error}"
        if "Unescaped" in cause:
            cause += "; put a pattern in 'single quotes'"
    except OSError as error:
        cause = error.strerror or "cannot be read"
    raise ThreadkeepError("invalid_setup", f"{file}: {cause}")


def read_settings(folder: Path | None = None, given: Settings | None = None) -> Settings:
    """The settings in the environment, in `.env` and in the `.env` of this bot's folder. Those `given` come first."""
    own = [folder / ENV_FILE] if folder and os.path.lexists(folder / ENV_FILE) else []
    if given and not own:
        return given
    chosen = {name: getattr(given, name) for name in given.model_fields_set} if given else {}
    try:
        return Settings(**{"_env_file": [ENV_FILE, *own], **chosen})
    except ValidationError as error:
        first = error.errors()[0]
        names = [PREFIX + name.upper() if name.islower() else name for name in map(str, first["loc"][:1])]
        cause = first["msg"].removeprefix("Value error, ")
        raise ThreadkeepError("invalid_setup", ": ".join([*names, cause])) from None


def explain(error: ValidationError, shape: type[BaseModel]) -> str:
    # A misspelt key also makes the right one missing; the misspelling is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *path, last = first["loc"] or ("",)
    match first["type"]:
        case "extra_forbidden":
            cause = "there is no such key" + did_you_mean(str(last), _keys_at(shape, path))
        case "missing":
            cause = "this key is required"
        case "tuple_type":
            cause = 'should be a list, such as ["one", "two"]'
        case "model_type" | "dict_type":
            cause = f"should be a table, such as [{last}]"
        case _:
            cause = first["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, first['loc']))}: {cause}".removeprefix(": ")


def _keys_at(shape: Any, path: Sequence[str | int]) -> Collection[str]:
    for step in path:
        if get_origin(shape):
            shape = get_args(shape)[1 if get_origin(shape) is dict else 0]
        else:
            shape = shape.model_fields[step].annotation
        if type(None) in get_args(shape) or get_origin(shape) is Annotated:
            shape = get_args(shape)[0]
    return list(shape.model_fields)
