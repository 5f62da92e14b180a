"""Reading a remote operation's arguments from JSON schemas of any dialect, into the one that pydantic writes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from referencing.exceptions import Unresolvable

from threadkeep.tools.schemas import Schema

if TYPE_CHECKING:
    from referencing._core import Resolver

MAX_DESCRIPTION_CHARACTERS = 500
_DEFINITIONS = "#/$defs/"
_ONE_SCHEMA = ("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else")
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
# What is left out, such as titles and examples, checks nothing, and every prompt would pay for it.
_PLAIN = frozenset(
    """type enum const default format pattern description required minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf minLength maxLength minItems maxItems uniqueItems minProperties maxProperties
    dependentRequired""".split()
)


@dataclass
class Arguments:
    """An operation's arguments by the service's names, and the definitions that their schemas refer to."""

    schemas: dict[str, dict[str, Any]] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    definitions: dict[str, dict[str, Any]] = field(default_factory=dict)
    _names: dict[int, str] = field(default_factory=dict)

    def read(self, schema: object, resolver: "Resolver[Any]") -> dict[str, Any]:
        """The schema in our dialect, with what it refers to among the definitions. Raises ValueError."""
        if not isinstance(schema, dict):
            return {}  # `true` is a schema too.
        node = {key: value for key, value in schema.items() if key in _PLAIN and value is not None}
        for key, value in schema.items():
            if key in (*_SCHEMA_LISTS, "items") and isinstance(value, list):
                node["prefixItems" if key == "items" else key] = [self.read(each, resolver) for each in value]
            elif key in _ONE_SCHEMA and not (key == "additionalProperties" and "patternProperties" in schema):
                node[key] = value if isinstance(value, bool) else self.read(value, resolver)
            elif key == "properties" and isinstance(value, dict):
                node[key] = {str(name): self.read(each, resolver) for name, each in value.items()}
        if schema.get("readOnly"):
            node["readOnly"] = True
        if isinstance(schema.get("$ref"), str):
            node["$ref"] = _DEFINITIONS + self._define(schema["$ref"], resolver)
        return _modern(self._writable(node), nullable=schema.get("nullable") is True)

    def members(self, schema: Schema) -> tuple[dict[str, dict[str, Any]], set[str]]:
        """An object's properties and which of them it requires, through any references, `allOf` and alternatives."""
        return self._members(schema, frozenset())

    def schema_of(self, names: Mapping[str, str]) -> dict[str, Any]:
        """The schema of some of the arguments. `names` has the service's name for each, by the one that it gets."""
        properties = {ours: self.schemas[theirs] for ours, theirs in names.items()}
        required = [ours for ours, theirs in names.items() if theirs in self.required]
        used: dict[str, Any] = {}
        waiting = list(_references(properties))
        for name in waiting:
            if name not in used:
                used[name] = self.definitions[name]
                waiting += _references(used[name])
        return {"type": "object", "properties": properties, "required": required, **({"$defs": used} if used else {})}

    def _define(self, reference: str, resolver: "Resolver[Any]") -> str:
        try:
            target = resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f"its schema refers to '{reference}', which cannot be read") from None
        if id(target.contents) not in self._names:
            name = self._names[id(target.contents)] = f"type{len(self._names) + 1}"
            self.definitions[name] = self.read(target.contents, target.resolver)
        return self._names[id(target.contents)]

    def _target(self, schema: Schema) -> Schema:
        return self.definitions.get(schema.get("$ref", "").removeprefix(_DEFINITIONS), {})

    def _writable(self, node: dict[str, Any]) -> dict[str, Any]:
        """Without the properties that only the service may set."""
        properties = node.get("properties", {})
        theirs = [
            name for name, each in properties.items() if each.get("readOnly") or self._target(each).get("readOnly")
        ]
        for name in theirs:
            del properties[name]
        if isinstance(required := node.pop("required", None), list):
            node["required"] = [name for name in required if name not in theirs]
        return node

    def _members(self, schema: Schema, within: frozenset[int]) -> tuple[dict[str, dict[str, Any]], set[str]]:
        if not schema or id(schema) in within:
            return {}, set()
        within |= {id(schema)}
        properties, required = dict(schema.get("properties", {})), set(schema.get("required", ()))
        parts = [self._members(part, within) for part in (self._target(schema), *schema.get("allOf", ()))]
        for key in ("anyOf", "oneOf"):
            options = [self._members(each, within) for each in schema.get(key, ()) if each.get("type") != "null"]
            if options:
                always = set.intersection(*(needed for _, needed in options))
                parts.append((_joined("anyOf", [found for found, _ in options]), always))
        properties = _joined("allOf", [properties, *(found for found, _ in parts)])
        return properties, required.union(*(needed for _, needed in parts))


def _joined(keyword: str, groups: list[dict[str, dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    """All the groups' properties. One that has several schemas gets them under `keyword`."""
    schemas: dict[str, list[dict[str, Any]]] = {}
    for group in groups:
        for name, schema in group.items():
            if schema not in schemas.setdefault(name, []):
                schemas[name].append(schema)
    return {name: each[0] if len(each) == 1 else {keyword: each} for name, each in schemas.items()}


def _modern(node: dict[str, Any], *, nullable: bool) -> dict[str, Any]:
    """The keywords of OpenAPI 3.0 and the older drafts, as they are written now."""
    for bound in ("minimum", "maximum"):
        exclusive = f"exclusive{bound.title()}"
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if "description" in node:
        node["description"] = str(node["description"])[:MAX_DESCRIPTION_CHARACTERS]
    if "oneOf" in node and "anyOf" not in node:  # Alternatives often overlap, and the service tells them apart.
        node["anyOf"] = node.pop("oneOf")
    if len(node.get("allOf", ())) == 1 and not node.keys() & node["allOf"][0].keys():
        node |= node.pop("allOf")[0]
    if isinstance(node.get("type"), list) and "anyOf" not in node:
        node["anyOf"] = [{"type": each} for each in sorted(map(str, node.pop("type")), key="null".__eq__)]
    if nullable:
        notes: dict[str, Any] = {key: node.pop(key) for key in ("description", "default", "readOnly") if key in node}
        return {"anyOf": [node, {"type": "null"}], **notes}
    return node


def _references(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str) and node["$ref"].startswith(_DEFINITIONS):
            yield node["$ref"].removeprefix(_DEFINITIONS)
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from _references(each)
