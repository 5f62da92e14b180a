"""The values that a message gives for a task. The model points at the customer's words, and code reads them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import time
from typing import Any

from threadkeep.core.conversation import Task
from threadkeep.engine import tasks
from threadkeep.engine.incoming import Incoming
from threadkeep.language import cues
from threadkeep.local import values
from threadkeep.local.nearby import CODE
from threadkeep.local.questions import TEXT_TOKENS, Answer, Ask, Questions
from threadkeep.local.values import Schema, spans
from threadkeep.models.tokens import clip
from threadkeep.search.terms import stem, subject_words, terms
from threadkeep.tools.arguments import NAMES_AN_IDENTIFIER

DESCRIPTION_TOKENS = 25
SURE_OF_A_DIFFERENCE = 0.8
SURE_OF_THE_SAME = 0.95
SURE_OF_A_REPLACEMENT = 0.99
TERSE_WORDS = 4
"""Only of so short a message is the model told what was asked for: it then overlooks the other values."""
_UNCLEAR = "unclear"
_MOMENTS = {"date": "day", "time": "time", "date-time": "day and time"}
_KINDS = {"integer": "number", "number": "number", "boolean": "yes or no", "array": "list"}
_WISHING = set(terms("like want need"))
_CLOCK = re.compile(r"\b\d\d:\d\d\b")
_SUM = re.compile(r"\d{1,4}(?: ?\+ ?\d{1,4})+")


@dataclass(frozen=True)
class Arguments:
    incoming: Incoming
    task: Task
    questions: Questions
    ask: Ask

    async def bare(self) -> dict[str, Any]:
        """A message that is nothing but the day, number or choice that was asked for."""
        name, text = self.task.awaits or "", self.incoming.message.text
        schema = self._fields().get(name, {})
        if schema.get("type") == "boolean" and (cues.is_plain_yes(text) or cues.is_plain_no(text)):
            return {name: cues.is_plain_yes(text)}
        # A number or a code with other words beside it may be meant for another argument.
        alone = schema.get("format") in _MOMENTS or (_is_counted(schema) and " " not in text.strip())
        if not alone or "?" in text or not self._readings(text, schema):
            return {}
        return {name: await self._value(name, text, schema)}

    def captured(self) -> dict[str, Any]:
        """What the bot's own facts find, and the attachments. Several values for one fact leave it to be asked for."""
        taken, found = tasks.takes(self.incoming.config, self.task), self.incoming.captured
        given: dict[str, Any] = {
            name: each[0] if len(each) == 1 else None for name, each in found.items() if name in taken
        }
        files = [attachment.name for attachment in self.incoming.message.attachments]
        takers = self.incoming.config.tools[self.task.tool].attachments if self.task.tool and files else {}
        for name, takes_several in list(takers.items())[:1]:
            given[name] = files if takes_several else files[0]
        return given

    def carried(self, interrupted: Task | None) -> dict[str, Any]:
        """What a new task takes from the conversation, unless the message says otherwise.

        "Seven, please" is for the day that was just looked up, and "move it" is about the booking last spoken of.
        """
        fields, runs = self._fields(), self.incoming.conversation.dialogue.runs
        last = self.incoming.last_from("assistant")
        lookups = [run for run in runs if last and run.message_id == last.reply_to and not run.changes]
        found = {name: value for run in lookups[-1:] if run.outcome == "ok" for name, value in run.arguments.items()}
        identifiers = [name for name in fields if NAMES_AN_IDENTIFIER.search(name)]
        told = [set(CODE.findall(run.result)) for run in runs if run.outcome == "ok" and CODE.search(run.result)]
        if len(identifiers) == 1 and told and len(told[-1]) == 1 and not CODE.search(self.incoming.message.text):
            found[identifiers[0]] = told[-1].pop()
        if interrupted:
            found |= {name: value for name, value in interrupted.arguments.items() if name in identifiers}
        return {name: value for name, value in found.items() if name in fields and value is not None}

    async def read(self, *, answering: bool = False) -> dict[str, Any]:
        """Those that the model finds. If it is `answering` and none is found, the awaited one is looked for alone."""
        fields, awaited = self._fields(), self.task.awaits or ""
        terse = len(self.incoming.message.text.split()) <= TERSE_WORDS
        if not fields or self._only_names_the_task():
            return {}
        given = await self._read(fields, pointed=terse)
        if answering and awaited in fields and not (given or terse or self.captured()):
            return await self._read({awaited: fields[awaited]}, pointed=True)
        return given

    def _only_names_the_task(self) -> bool:
        """As "I'd like to book a table" does, which leaves no words that could be a value."""
        said = {stem(word) for word in subject_words(self.incoming.message.text)} - _WISHING
        return not (self.task.awaits or self.task.arguments) and said <= set(terms(self._title()))

    async def _read(self, fields: Mapping[str, Schema], *, pointed: bool) -> dict[str, Any]:
        """With `pointed`, the model is told what was asked for. A value that is not in the message is left out."""
        say, awaited = self.incoming.config.say, self.task.awaits
        text = clip(self.incoming.message.text, TEXT_TOKENS)
        request = self.questions.about(
            "values",
            dict.fromkeys(fields),
            action=self._title(),
            fields="\n".join(f"- {self._describe(name, schema)}" for name, schema in fields.items()),
            awaited=say("small_values_awaited", name=awaited) if awaited in fields and pointed else "",
            text=text,
        )
        copied = self._by_type((await self.ask(request)).values, fields)
        given: dict[str, Any] = {}
        days: list[str] = []
        # Each stretch of the message serves one argument: the 7 of "at 7" is not also the number of guests.
        order = sorted(fields, key=lambda name: (_precedence(fields[name]), name != awaited))
        for name in (name for name in order if copied[name]):
            schema = fields[name]
            if schema.get("type") == "boolean":
                words: str | None = self.incoming.message.text
            else:
                others = [copied[other] or "" for other in fields if other != name]
                words, text = self._take(copied[name], text, schema, fields, " ".join(others))
                days += spans.WORD.findall(words or "") if _kind(schema) == "day" else []
            if not words or (NAMES_AN_IDENTIFIER.search(name) and name != awaited and not re.search(r"\d", words)):
                continue
            if (value := await self._value(name, words, schema)) is not None:
                given[name] = value
            elif name in self.task.arguments and schema.get("type") != "boolean":
                # The value that it was meant to replace is asked for again. An optional one has to fail the check.
                given[name] = None if name in tasks.needs(self.incoming.config, self.task) else words
        text = spans.WORD.sub(lambda word: spans.TAKEN if word[0] in days else word[0], text)
        unfilled = {name: schema for name, schema in fields.items() if name not in given}
        return given | await self._overlooked(text, unfilled, alone=not given)

    def _by_type(self, copied: Mapping[str, Any], fields: Mapping[str, Schema]) -> dict[str, Any]:
        """Words that were put down as a day or a time, but read only as the other, are the other's.

        Digits that read as both, as "7.30" does, are the time, unless the day was asked for or the time is given too.
        """
        moments = [name for name, schema in fields.items() if schema.get("format") in _MOMENTS]
        moved = dict(copied)
        for name in (name for name in moments if copied[name]):
            fitting = [other for other in moments if self._readings(copied[name], fields[other])]
            times = [it for it in fitting if _kind(fields[it]) == "time" and copied[it] in (None, copied[name])]
            if times and name != self.task.awaits and not any(map(str.isalpha, copied[name])):
                fitting = times
            if len(fitting) == 1 and fitting[0] != name:
                moved |= {name: None, fitting[0]: moved[fitting[0]] or copied[name]}
        return moved

    async def _overlooked(self, rest: str, unfilled: Mapping[str, Schema], *, alone: bool) -> dict[str, Any]:
        """A day or a number that served no argument is put to the model again, if it could be for just one.

        The model seldom turns one down, and many are named in passing. So a day must be needed, and a number asked
        for. A number may correct an earlier one only if it is `alone`, since "the one at 10:40" gives no count.
        """
        task, given = self.task, {}
        wanted = {
            "day": set(tasks.needs(self.incoming.config, task)) - task.arguments.keys(),
            "number": {task.awaits or "", *(task.arguments if alone else ())},
        }
        for kind in wanted:
            names = [name for name, schema in unfilled.items() if _kind(schema) == kind]
            if len(names) != 1 or names[0] not in wanted[kind]:
                continue
            name, schema = names[0], unfilled[names[0]]
            if len(words := self._named(kind, rest, schema)) != 1:
                continue
            taken, left = self._take(words[0], rest, schema, {})
            if len(found := self._readings(taken or "", schema)) != 1:
                continue
            said = words[0] if kind == "day" else str(found[0])
            if await self._meaning(name, self.incoming.message.text, schema, [said, _UNCLEAR]) != _UNCLEAR:
                given[name], rest = found[0], left
        needed = (wanted["day"] & unfilled.keys()) - given.keys()
        return given | await self._unchanged({name: unfilled[name] for name in needed})

    async def _unchanged(self, needed: Mapping[str, Schema]) -> dict[str, Any]:
        """A new task about something that exists may keep the day or the time that the last reply gave it."""
        text = self.incoming.message.text
        kept: dict[str, Any] = {}
        if self.task.awaits or not any(map(NAMES_AN_IDENTIFIER.search, self._fields())):
            return {}
        for name, schema in needed.items():
            if _kind(schema) in ("day", "time") and (before := self._counts_from(name, text, schema)):
                answer = await self._ask_meaning(name, text, schema, [before, _UNCLEAR])
                kept |= {name: before} if answer["means"] == before and answer.is_sure(SURE_OF_THE_SAME) else {}
        return kept

    def _fields(self) -> dict[str, Schema]:
        """Those that only a model can find. A proof is looked for only once it has been asked for."""
        config, task, captured = self.incoming.config, self.task, self.captured()
        tool = config.tools.get(task.tool or "")
        schemas = values.fields(tool.schema.parameters) if tool else {}
        return {
            name: schemas.get(name, {})
            for name in tasks.takes(config, task)
            if name not in captured
            and not ((rule := config.definition.facts.get(name)) and (rule.pattern or rule.kind == "email"))
            and not (tool and name in tool.proofs and name != task.awaits)
        }

    def _take(
        self, copy: str, text: str, schema: Schema, fields: Mapping[str, Schema], claimed: str = ""
    ) -> tuple[str | None, str]:
        """The customer's own words for the model's copy of them, and the text that is left for other arguments.

        A day takes in the numbers beside it, as in "Friday 15 March", unless they are `claimed` for another argument.
        """
        span = spans.find(copy, text)
        if not span and _is_counted(schema) and (meant := self._readings(copy, schema)):
            span = next(
                (word.span() for word in spans.WORD.finditer(text) if self._readings(word[0], schema) == meant), None
            )
        if not span:
            return None, text
        start, end = span
        if (form := schema.get("format")) not in _MOMENTS:
            return text[start:end], text[:start] + spans.TAKEN + text[end:]
        widenings = spans.widenings(text, start, end, barred=claimed if form == "date" else text)
        wider = next((each for each in widenings if len(self._readings(each, schema)) == 1), None)
        # "Tomorrow at 7" may be copied whole for both a day and a time.
        shared = form == "date" and sum(each.get("format") == "date" for each in fields.values()) == 1
        return wider or text[start:end], text if shared else text[:start] + spans.TAKEN + text[end:]

    async def _value(self, name: str, words: str, schema: Schema) -> Any:
        """Where code cannot read the words, or can in two ways, the model says what they mean."""
        boolean = schema.get("type") == "boolean"
        if len(found := self._readings(words, schema)) == 1:
            return await (self._replacing if values.is_text(schema) else self._counted_on)(name, found[0], schema)
        if found and _kind(schema) == "time":
            if before := self.task.arguments.get(name) or self._told(schema):
                return _nearest_time(found, str(before))
            # Given "07:30" and "19:30" to choose from, the model hardly weighs what the time is for.
            spoken = {f"{time.fromisoformat(each):%I:%M %p}".lstrip("0").lower(): each for each in found}
            return spoken[await self._meaning(name, words, schema, list(spoken))]
        choices = ["yes", "no"] if boolean else [str(each) for each in found or schema.get("enum", ())]
        if not (choices or schema.get("format") in _MOMENTS or _kind(schema) == "number"):
            return None
        meant = await self._meaning(name, words, schema, choices + [_UNCLEAR] * bool(choices and not found))
        year = re.match(r"\d{4}(?=-)", meant or "") if not choices else None
        if year and year[0] not in words and self._counts_from(name, words, schema) is None:
            # It does not know today's date, so it has made that one up. It may only pick a day that the words name.
            named = self._named("day", words, schema)
            meant = await self._meaning(name, words, schema, [*named, _UNCLEAR]) if named else None
        if _kind(schema) == "number" and _SUM.fullmatch(meant or ""):  # It can list who is coming, but not count them.
            meant = str(sum(map(int, meant.split("+"))))
        return meant if found else next(iter(self._readings(meant or "", schema)), None)

    async def _replacing(self, name: str, words: str, schema: Schema) -> Any:
        """Any words pass for free text, so an aside would overwrite a name if the model were not asked again."""
        before = self.task.arguments.get(name)
        if before in (None, words) or name == self.task.awaits or NAMES_AN_IDENTIFIER.search(name):
            return words
        answer = await self._ask_meaning(name, self.incoming.message.text, schema, [str(before), words])
        return words if answer["means"] == words and answer.is_sure(SURE_OF_A_REPLACEMENT) else before

    async def _counted_on(self, name: str, value: Any, schema: Schema) -> Any:
        """A number that replaces another may be meant as a difference: "one more", "two can't come"."""
        before, text = str(self.task.arguments.get(name)), self.incoming.message.text
        if not (_kind(schema) == "number" and before.isdecimal() and str(value).isdecimal() and " " in text.strip()):
            return value
        totals = [total for total in (int(before) + int(value), int(before) - int(value)) if total > 0]
        answer = await self._ask_meaning(name, text, schema, list(dict.fromkeys(map(str, (value, *totals)))))
        meant = self._readings(answer["means"], schema)
        return meant[0] if meant and answer.is_sure(SURE_OF_A_DIFFERENCE) else value

    async def _meaning(self, name: str, words: str, schema: Schema, choices: Sequence[str]) -> Any:
        return (await self._ask_meaning(name, words, schema, choices))["means"]

    async def _ask_meaning(self, name: str, words: str, schema: Schema, choices: Sequence[str]) -> Answer:
        say, before = self.incoming.config.say, self._counts_from(name, words, schema)
        request = self.questions.about(
            "meaning",
            {"means": choices or None},
            action=self._title(),
            field=self._describe(name, schema),
            before=say("small_meaning_before", value=before) if before is not None else "",
            words=words,
            choices=say("small_meaning_choices", choices=", ".join(choices)) if choices else "",
        )
        return await self.ask(request)

    def _counts_from(self, name: str, words: str, schema: Schema) -> Any:
        """The argument's last value, if the words may be relative to it, as "an hour earlier" and "same time" are.

        Told of the last answer to a yes or a choice, the model repeats it. Told of the last day, it counts from there
        even to a day that the words name, and it cannot count weekdays.
        """
        kind = _kind(schema)
        if values.is_text(schema):
            return self.task.arguments.get(name)
        relative = kind in ("number", *_MOMENTS.values()) and not (kind == "day" and self._named(kind, words, schema))
        if not relative:
            return None
        if name in self.task.arguments or kind == "number" or self._readings(words, schema):
            return self.task.arguments.get(name)
        earlier = [run.arguments[name] for run in self.incoming.conversation.dialogue.runs if name in run.arguments]
        return self._told(schema) or next(reversed(earlier), None)

    def _told(self, schema: Schema) -> str | None:
        """The one day or time that the bot has just named. An article's, such as an opening hour, is nobody's own."""
        last = self.incoming.last_from("assistant")
        text = last.text if last and not last.sources else ""
        told = set(_CLOCK.findall(text)) if _kind(schema) == "time" else set()
        for word in self._named("day", text, schema) if _kind(schema) == "day" else ():
            told.update(self._readings(self._take(word, text, schema, {})[0] or "", schema))
        return told.pop() if len(told) == 1 else None

    def _named(self, kind: str, text: str, schema: Schema) -> list[str]:
        """The words of the text that are a day, or a number, all by themselves."""
        return [word for word in spans.words_for(kind, text) if self._readings(word, schema)]

    def _readings(self, words: str, schema: Schema) -> list[Any]:
        return values.readings(words, schema, self.incoming.local_time, self.incoming.config.value_languages)

    def _title(self) -> str:
        return self.incoming.config.tools[self.task.tool].title if self.task.tool else self.task.intent or ""

    def _describe(self, name: str, schema: Schema) -> str:
        """A description that is a question costs time, so it is kept only where any words could pass for the value."""
        rule = self.incoming.config.definition.facts.get(name)
        about = schema.get("description") or (rule and rule.description) or ""
        vague = values.is_text(schema) and not NAMES_AN_IDENTIFIER.search(name)
        about = "" if about.endswith("?") and not vague else clip(" ".join(about.split()), DESCRIPTION_TOKENS)
        return name + (f" ({kind})" if (kind := _kind(schema)) else "") + (f": {about}" if about else "")


def _kind(schema: Schema) -> str:
    if choices := [str(each) for each in schema.get("enum", ())]:
        return "number" if all(map(str.isdecimal, choices)) else clip(", ".join(choices), DESCRIPTION_TOKENS)
    return _MOMENTS.get(schema.get("format", "")) or _KINDS.get(schema.get("type", ""), "")


def _nearest_time(times: Sequence[str], anchor: str) -> str:
    return min(times, key=lambda each: abs(int(each[:2]) - int(anchor[:2])))


def _is_counted(schema: Schema) -> bool:
    """Whether it is a number or one of a few choices, which have several spellings."""
    return "enum" in schema or _kind(schema) == "number"


def _precedence(schema: Schema) -> int:
    """A number is often a part of something longer, so it takes what the others have left."""
    order: Sequence[str] = ("day", "day and time", "time")
    return order.index(kind) if (kind := _kind(schema)) in order else 4 if kind == "number" else 3
