"""Going through a value beside its JSON schema."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

Schema = Mapping[str, Any]
Change = Callable[[Any, Sequence[Schema]], Any]

DROP = object()
"""What a change returns to take a key out of its object."""


def rewritten(arguments: Mapping[str, Any], schema: Schema, change: Change) -> dict[str, Any]:
    """The arguments with `change` applied to each value at any depth. It is given the forms that the value may take."""

    def inside(value: Any, forms: Sequence[Schema]) -> Any:
        if isinstance(value, list):
            items = [visit(each, [form.get("items") for form in forms]) for each in value]
            return [None if each is DROP else each for each in items]
        if isinstance(value, dict):
            fields = {key: visit(each, [_field(form, key) for form in forms]) for key, each in value.items()}
            return {key: each for key, each in fields.items() if each is not DROP}
        return value

    def visit(value: Any, schemas: Sequence[object]) -> Any:
        forms = forms_of(schemas, schema.get("$defs", {}))
        return inside(change(value, forms), forms) if forms else value

    return dict(inside(dict(arguments), [schema]))


def allows(forms: Sequence[Schema], kind: str) -> bool:
    """Whether a value of this JSON type might fit one of the forms."""
    return any(form.get("type", "object" if "properties" in form else kind) == kind for form in forms)


def _field(form: Schema, key: str) -> object:
    return form.get("properties", {}).get(key, form.get("additionalProperties"))


def forms_of(schemas: Sequence[object], definitions: Schema) -> list[Schema]:
    """The plain schemas that these are, refer to, or are made of."""
    waiting = list(schemas)
    seen: set[int] = set()
    found: list[Schema] = []
    while waiting:
        schema = waiting.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            parts = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
            if "$ref" in schema:
                parts.append(definitions.get(schema["$ref"].removeprefix("#/$defs/")))
            if not parts or "type" in schema or "properties" in schema:
                found.append(schema)
            waiting += parts
    return found
