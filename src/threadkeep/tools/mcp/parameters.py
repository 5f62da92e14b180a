"""A tool's JSON schema as the typed parameters that a Python tool gets from its signature."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from functools import partial, reduce
from operator import or_
from types import NoneType
from typing import Annotated, Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model
from pydantic_core import to_jsonable_python
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

Schema = Mapping[str, Any]

_TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "null": NoneType}
_FORMATS = {"date": date, "date-time": datetime, "time": time}
_VALUES = ("const", "default", "enum", "examples")
_CONFIG = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, protected_namespaces=())


def only(schema: Schema, names: Sequence[str]) -> dict[str, Any]:
    """The schema of these arguments alone, spelt as pydantic would and the readers expect. Raises ValueError."""
    # An empty registry, since the default one would fetch any URL that a server puts in a $ref.
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    named, defs = dict[str, str](), dict[str, Any]()

    def respelt(node: Any) -> Any:
        if not isinstance(node, dict):
            return list(map(respelt, node)) if isinstance(node, list) else node
        node = {key: value if key in _VALUES else respelt(value) for key, value in node.items()}
        if isinstance(node.get("title"), str):
            del node["title"]  # Titles repeat the names, and every prompt would pay for them.
        if isinstance(node.get("type"), list) and "anyOf" not in node:
            node["anyOf"] = [{"type": each} for each in sorted(node.pop("type"), key="null".__eq__)]
        if isinstance(ref := node.get("$ref"), str):
            if ref not in named:
                named[ref] = f"type{len(named) + 1}"
                defs[named[ref]] = respelt(_object(resolver.lookup(ref).contents))
            node["$ref"] = f"#/$defs/{named[ref]}"
        return node

    try:
        properties = {name: respelt(_object(schema["properties"][name])) for name in names}
    except Unresolvable:
        raise ValueError("its schema refers to one that it does not hold") from None
    required = [name for name in schema.get("required", ()) if name in names]
    return {"type": "object", "properties": properties, "required": required, **({"$defs": defs} if defs else {})}


def parameters_of(name: str, schema: Schema, dialect: str | None) -> type[BaseModel]:
    """pydantic turns "4" into 4, and the schema has the last word. Raises ValueError if it cannot be used."""
    kind = validator_for({"$schema": dialect or ""}, Draft202012Validator)
    whole = kind(schema, registry=Registry(), format_checker=FormatChecker(["email", "uuid"]))
    try:
        kind.check_schema(dict(schema))
        fields: dict[str, Any] = {
            key: (
                Annotated[_type(each), AfterValidator(partial(_checked, whole.evolve(schema=each)))],
                Field(... if key in schema["required"] else each.get("default"), description=each.get("description")),
            )
            for key, each in schema["properties"].items()
        }
        with warnings.catch_warnings(action="ignore"):  # An argument may be called "schema" or "json".
            return create_model(name, __config__=_CONFIG, **fields)
    except (SchemaError, NameError, TypeError) as error:
        raise ValueError(f"its schema cannot be read: {str(error).splitlines()[0]}") from None


def _type(schema: Schema) -> Any:
    if options := schema.get("anyOf"):
        return reduce(or_, (_type({**schema, "anyOf": None, **_object(each)}) for each in options))
    if (kind := str(schema.get("type"))) == "array":
        return list[_type(_object(schema.get("items")))]  # type: ignore[misc]
    return (kind == "string" and _FORMATS.get(schema.get("format", ""))) or _TYPES.get(kind, Any)


def _object(schema: object) -> Schema:
    """`true` is a schema too."""
    return schema if isinstance(schema, dict) else {}


def _checked(validator: Validator, value: object) -> object:
    """The cause names the rule and never the value, as with a Python tool."""
    if error := best_match(validator.iter_errors(to_jsonable_python(value))):
        where = "".join(f"{step}: " for step in error.absolute_path)
        raise ValueError(f"{where}it should meet the rule {error.validator} = {str(error.validator_value)[:200]}")
    return value
