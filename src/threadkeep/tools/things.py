"""What the identifiers in a change's arguments stand for, as far as the conversation's lookups show."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

_NAMING = ("name", "title", "label", "brand", "last4", "last_four")
"""The only fields of a result that a question may show. The others can be for the model alone."""
_LEAST_IDENTIFIER = 5
"""A shorter one, such as 12, is likely to be the id of several things."""
_LEAST_MENTION = 3
_NAME_CHARACTERS = 80


@dataclass(frozen=True)
class Thing:
    """A record in a result, with the others in its list or table. `key` is the one that it stands under, if any."""

    key: str
    record: Mapping[str, Any]
    siblings: Sequence[tuple[str, Mapping[str, Any]]]


class Things:
    """`results` are the data of lookups, as JSON."""

    def __init__(self, results: Sequence[str] = ()) -> None:
        self._results = results

    def name_of(self, kind: str, id: object) -> str | None:
        """What a person would call it. `kind` is the argument's name without its "id", such as "new item"."""
        names = {
            " ".join(str(value) for field, value in thing.record.items() if field in _NAMING and _is_plain(value))
            for thing in self._with_id(kind, id)
        } - {""}
        return names.pop()[:_NAME_CHARACTERS] if len(names) == 1 else None

    def is_described(self, kind: str, id: object, text: str, chosen: Collection[object]) -> bool:
        """Whether the text says enough of it to tell it from the others in its list, apart from those `chosen` too."""
        text, taken = _folded(text), {_folded(each) for each in chosen}
        for thing in self._with_id(kind, id):
            said = {it for it in _values(thing.key, thing.record) if re.search(rf"(?<!\w){re.escape(it)}(?!\w)", text)}
            others = (_values(key, record) for key, record in thing.siblings)
            if said and thing.siblings and not any(said <= values for values in others if not values & taken):
                return True
        return False

    def _with_id(self, kind: str, id: object) -> Iterator[Thing]:
        for result in self._results if len(str(id)) >= _LEAST_IDENTIFIER else ():
            try:
                data = from_json(result) if str(id) in result else None
            except ValueError:
                continue
            for thing in _things_in(data, "", ()):
                own = (value for field, value in thing.record.items() if _is_id_of(kind, field))
                if str(id) in (thing.key, *map(str, own)):
                    yield thing


def spaced(name: str) -> str:
    """A name from code, in words: "address 1" for `address1`, and "order id" for `orderId`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z\d])|[_.]", " ", name).lower().split())


def kind_of(name: str) -> str | None:
    """What an argument identifies, such as "items" for `item_ids`. None if it is no identifier."""
    found = re.fullmatch(r"(.+) id(s?)", spaced(name))
    return found[1] + found[2] if found else None


def _is_id_of(kind: str, field: str) -> bool:
    own = kind_of(field)
    return spaced(field) == "id" or bool(own and kind.removesuffix("s").endswith(own.removesuffix("s")))


def _things_in(data: object, key: str, siblings: Sequence[tuple[str, Mapping[str, Any]]]) -> Iterator[Thing]:
    if isinstance(data, dict):
        yield Thing(key, data, siblings)
    parts = (
        list(data.items()) if isinstance(data, dict) else [("", it) for it in data] if isinstance(data, list) else []
    )
    records = [(name, part) for name, part in parts if isinstance(part, dict)]
    for name, part in parts:
        if name != "not_for_the_user":
            yield from _things_in(part, name, records if len(records) == len(parts) else ())


def _values(key: str, data: object) -> set[str]:
    """The words and numbers in a record, at any depth, and its key."""
    if isinstance(data, dict | list):
        inner = (_values("", each) for each in (data.values() if isinstance(data, dict) else data))
        return _values("", key).union(*inner)
    return {_folded(data)} if _is_plain(data) and len(str(data)) >= _LEAST_MENTION else set()


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _folded(value: object) -> str:
    return str(value).replace("_", " ").casefold()
