"""A tool's JSON schema as the typed parameters that a Python tool gets from its signature."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import partial, reduce
from operator import or_
from types import NoneType
from typing import Annotated, Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model
from pydantic_core import to_jsonable_python
from referencing import Registry

from threadkeep.tools.schemas import Schema, forms_of

_TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "null": NoneType}
_FORMATS = {"date": date, "date-time": datetime, "time": time}
_PATTERN_SECONDS = 0.1
_CONFIG = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


def parameters_of(name: str, schema: Schema) -> type[BaseModel]:
    """pydantic turns "4" into 4, and the schema has the last word. Raises ValueError if it cannot be used."""
    kind = validators.extend(Draft202012Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    whole = kind(schema, registry=Registry(), format_checker=FormatChecker(["email", "uuid"]))
    try:
        Draft202012Validator.check_schema(dict(schema), format_checker=FormatChecker(()))
    except SchemaError as error:
        raise ValueError(f"its schema cannot be read: {error.message[:200]}") from None
    fields: dict[str, Any] = {}
    for number, (argument, each) in enumerate(schema["properties"].items()):
        annotation = _type(each, schema.get("$defs", {}))
        default = ... if argument in schema["required"] else each.get("default")
        # The name is an alias, since a field cannot be called "_id" or "model_config".
        fields[f"argument{number}"] = (
            Annotated[annotation, AfterValidator(partial(_checked, whole.evolve(schema=each)))],
            Field(default, alias=argument, description=each.get("description")),
        )
    return create_model(name, __config__=_CONFIG, **fields)


def for_a_model(node: Any) -> Any:
    r"""The schema without patterns that providers refuse, such as those with \p{L}. They are checked all the same."""
    if isinstance(node, list):
        return list(map(for_a_model, node))
    if not isinstance(node, dict):
        return node
    copy = {key: for_a_model(value) for key, value in node.items()}
    if isinstance(copy.get("pattern"), str):
        try:
            re.compile(copy["pattern"])
        except re.error:
            del copy["pattern"]
    return copy


def _pattern(validator: Validator, pattern: str, value: object, schema: Schema) -> Iterator[ValidationError]:
    """Patterns are JavaScript's, more of which `regex` knows than `re`. The service checks any that it does not."""
    with suppress(regex.error, TimeoutError):
        if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
            yield ValidationError("it does not match")


def _type(schema: object, definitions: Schema, *, is_item: bool = False) -> Any:
    kinds: list[Any] = []
    for form in forms_of([schema], definitions):
        kind = str(form.get("type"))
        if kind == "array" and not is_item:
            kinds.append(list[_type(form.get("items"), definitions, is_item=True)])  # type: ignore[misc]
        else:
            format = form.get("format") or (schema.get("format") if isinstance(schema, dict) else None)
            kinds.append((kind == "string" and _FORMATS.get(format or "")) or _TYPES.get(kind, Any))
    return reduce(or_, kinds) if kinds else Any


def _checked(validator: Validator, value: object) -> object:
    """The cause names the rule and never the value, as with a Python tool."""
    if error := best_match(validator.iter_errors(to_jsonable_python(value))):
        where = "".join(f"{step}: " for step in error.absolute_path)
        raise ValueError(f"{where}it should meet the rule {error.validator} = {str(error.validator_value)[:200]}")
    return value
