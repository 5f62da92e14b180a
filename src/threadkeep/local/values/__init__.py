"""A customer's own words, as a value of the type that a tool's parameter has.

Words that are not all accounted for are not read: it is better to ask again than to guess.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from difflib import get_close_matches
from typing import Any

from threadkeep.local.values.moments import moments
from threadkeep.local.values.numbers import number

Schema = Mapping[str, Any]

MAX_CHARACTERS = 120
"""Of a value that is not free text."""
_MOMENTS = ("date", "time", "date-time")
_PHONE_NAME = re.compile(r"(?:^|_)(?:(?:tele)?phone|mobile)(?:_number)?$")


def fields(parameters: Schema) -> dict[str, Schema]:
    """Each parameter's own schema, with references followed and None left out."""

    def plain(schema: Schema) -> Schema:
        if "$ref" in schema:
            named = parameters["$defs"][schema["$ref"].rpartition("/")[2]]
            schema = {**named, **schema}
        for option in schema.get("anyOf", ())[:1]:
            schema = {**plain(option), **schema}
        if "const" in schema:
            schema = {**schema, "enum": [schema["const"]]}
        if isinstance(schema.get("items"), dict) and schema["items"] != {"$ref": schema.get("$ref")}:
            schema = {**schema, "items": plain(schema["items"])}
        return {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}

    found = {name: plain(schema) for name, schema in parameters.get("properties", {}).items()}
    phones = [name for name, schema in found.items() if _PHONE_NAME.search(name) and is_text(schema)]
    return found | {name: {**found[name], "format": "phone"} for name in phones}


def is_text(schema: Schema) -> bool:
    """Whether any words at all would do."""
    return schema.get("type", "string") == "string" and not schema.keys() & {"format", "enum", "pattern"}


def read(words: str, schema: Schema, now: datetime, languages: Sequence[str] = ("en",)) -> Any:
    """The likeliest JSON value, or None. `schema` is one of `fields`, and `now` is in the customer's time zone."""
    return next(iter(readings(words, schema, now, languages)), None)


def readings(words: str, schema: Schema, now: datetime, languages: Sequence[str] = ("en",)) -> list[Any]:
    """All that the words can mean, the likeliest first: "at seven" is one of two times."""
    words, kind, form = words.strip(), schema.get("type", "string"), schema.get("format")
    if kind == "array":
        items = [read(each, schema.get("items", {}), now, languages) for each in re.split(r"[,;\n]| and | & ", words)]
        return [] if None in items else [items]
    if is_text(schema):
        return [words] if words else []
    if len(words) > MAX_CHARACTERS:
        return []
    if "enum" in schema:
        return _choice(words, schema["enum"], languages)
    if form in _MOMENTS:
        return moments(words, form, now, languages)
    if form == "phone":
        return _phone(words, languages)
    if kind in ("integer", "number"):
        found = number(words, languages)
        return [found] if isinstance(found, int) or (found is not None and kind == "number") else []
    if kind == "boolean":
        return {"yes": [True], "true": [True], "no": [False], "false": [False]}.get(_folded(words), [])
    spellings = (words, words.rstrip(".!?"), words.rstrip(".!?").upper()) if kind == "string" else ()
    return [each for each in spellings if re.search(schema.get("pattern", ""), each)][:1]


def _choice(words: str, choices: Sequence[Any], languages: Sequence[str]) -> list[Any]:
    named, said = {_folded(str(choice)): choice for choice in choices if choice is not None}, _folded(words)
    if said in named:
        return [named[said]]
    if (counted := number(words, languages)) is not None:
        return [choice for choice in choices if str(choice) == str(counted)]
    misspelt = get_close_matches(said, named, cutoff=0.8)
    # "unpaid" is close to "paid", but a slip of the finger seldom changes how a word begins.
    return [named[misspelt[0]]] if len(misspelt) == 1 and misspelt[0][0] == said[0] else []


def _phone(words: str, languages: Sequence[str]) -> list[str]:
    """In international form where the country is known, from the number or a first language such as "en-GB"."""
    import phonenumbers

    region = languages[0][-2:].upper() if re.search(r"-[A-Za-z]{2}$", languages[0]) else None
    found = phonenumbers.PhoneNumberMatcher(words, region, leniency=phonenumbers.Leniency.POSSIBLE)
    if numbers := [phonenumbers.format_number(each.number, phonenumbers.PhoneNumberFormat.E164) for each in found]:
        return numbers if len(numbers) == 1 else []
    national = re.fullmatch(r"\D*?(\(?\d(?:[ ()./-]{0,2}\d){5,14})\D*", words)
    return [national[1]] if national and not region and "+" not in words else []


def _folded(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+[+#]*", text.casefold()))
