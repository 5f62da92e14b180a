"""A prompt as a plain value: how it is set out for a model, and how it is made smaller."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from threadkeep.memory.budget import OLD_NOTES, OLD_NOTES_WHEN_COLD, TURNS_WITH_RESULTS
from threadkeep.memory.log import Log, Note
from threadkeep.memory.prefix import Prefix
from threadkeep.memory.window import Exchange, latest, size
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count, count_line, count_photo

_LEAST_RESULT = 60
_STILL_USEFUL = ("results", "attachments")
"""The kinds of note that later turns go on using."""

Cut = Callable[[Note, int], Note]
"""Shortens a result to so many tokens."""


@dataclass(frozen=True)
class Prompt:
    """The prefix, the earlier turns with their logs, and then this turn's message and log."""

    prefix: Prefix
    window: Sequence[Exchange]
    message: str
    log: Log = Log()

    @cached_property
    def request(self) -> Request:
        lines = list(self.prefix.lines)
        for line in self._conversation():
            if line.role == lines[-1].role and line.role != "tool" and not (line.calls or lines[-1].calls):
                last = lines.pop()  # Providers want the roles to alternate.
                line = Line(line.role, f"{last.text}\n\n{line.text}", photos=(*last.photos, *line.photos))
            lines.append(line)
        return Request(tuple(lines), self.prefix.reply_tokens, self.prefix.tools, stable=len(lines))

    @cached_property
    def tokens(self) -> int:
        return self.prefix.budget.fixed + sum(map(count_line, self.request.lines[len(self.prefix.lines) :]))

    @cached_property
    def parts(self) -> Mapping[str, int]:
        """The tokens of each part that it has. Tool calls count as results, and headings as notes."""
        parts = Counter[str]()
        parts["rules"] = sum(map(count_line, self.prefix.lines))
        parts["tools"] = self.prefix.budget.fixed - parts["rules"]
        parts["window"] = size(self.window)
        parts["message"] = count_line(Line("user", self.log.message or self.message))
        for log in self.logs:
            for note in log.every_note():
                parts[note.kind] += _size(note)
            for round in log.rounds:
                said = Line("assistant", round.said, tuple(answer.call for answer in round.answers))
                parts["notes" if round.fault else "results"] += count_line(said) + count(round.fault)
                parts["results"] += LINE_OVERHEAD * len(round.answers)
        parts["notes"] += self.tokens - parts.total()
        return +parts

    @property
    def logs(self) -> list[Log]:
        return [*(turn.log for turn in self.window), self.log]

    def every_note(self) -> Iterator[Note]:
        return (note for log in self.logs for note in log.every_note())

    @cached_property
    def earlier_notes(self) -> list[Note]:
        return [note for turn in self.window for note in turn.log.every_note()]

    def is_worth_compacting(self, cold: bool) -> bool:
        """Whether old notes cost more to read than a compaction would. Once the cache is `cold`, that costs nothing."""
        old = [note for note in self.earlier_notes if note.kind not in _STILL_USEFUL]
        if cold:
            turns = self.window[:-TURNS_WITH_RESULTS]
            old += [note for turn in turns for note in turn.log.every_note() if note.kind in _STILL_USEFUL]
        return sum(map(_size, old)) > (OLD_NOTES_WHEN_COLD if cold else OLD_NOTES)

    def compacted(self, turns_with_results: int = TURNS_WITH_RESULTS) -> "Prompt":
        """Without the earlier turns' notes, and with the tool calls of only the last few."""
        first = len(self.window) - turns_with_results
        window = [
            turn._replace(log=turn.log.only_calls() if at >= first else Log()) for at, turn in enumerate(self.window)
        ]
        return replace(self, window=window)

    def squeezed(self, excess: int, cut: Cut) -> "Prompt | None":
        """A smaller prompt, for when compacting was not enough: the least needed goes first. None if nothing can."""
        log = self.log
        if spare := _last(log.notes, "recalled") or _last(log.notes, "articles", keep=1):
            return self._with(spare, None)
        answers = [it for it in log.every_note() if it not in log.notes or it.kind in _STILL_USEFUL]
        if pictured := next((note for note in reversed(log.notes) if note.photo), None):
            return self._with(pictured, replace(pictured, photo=None))
        longest = max(answers, key=lambda note: count(note.text), default=None)
        if longest and (tokens := count(longest.text)) > _LEAST_RESULT:
            shorter = cut(longest, max(tokens - excess, tokens // 2))
            if len(shorter.text) < len(longest.text):
                return self._with(longest, shorter)
        if self.window:
            return replace(self, window=latest(self.window, size(self.window) - excess))
        if len(log.rounds) > 1:
            return replace(self, log=replace(log, rounds=log.rounds[1:]))
        tokens = count(log.message or self.message)
        dispensable = [note for note in log.notes if note.kind != "facts"] or log.notes
        largest = max(dispensable, key=lambda note: count(note.text), default=None)
        if largest and 2 * tokens <= self.prefix.budget.room:
            return self._with(largest, None)
        if tokens > 1:
            return replace(self, log=replace(log, message=clip(self.message, max(tokens - excess, tokens // 2))))
        return None

    def _with(self, old: Note, new: Note | None) -> "Prompt":
        return replace(self, log=self.log.with_notes(lambda note: new if note is old else note))

    def _conversation(self) -> Iterator[Line]:
        for turn in self.window:
            yield from self._turn(turn.asked, turn.log)
            if turn.answered:
                yield Line("assistant", turn.answered)
        yield from self._turn(self.message, self.log)

    def _turn(self, message: str, log: Log) -> Iterator[Line]:
        say = self.prefix.config.say
        text = log.message or message
        text = say("prompt_notes", notes=_joined(log.notes), text=text) if log.notes else text
        yield Line("user", text, photos=tuple(note.photo for note in log.notes if note.photo))
        for round in log.rounds:
            yield Line("assistant", round.said, tuple(each.call for each in round.answers), reasoning=round.reasoning)
            for answer in round.answers:
                yield Line("tool", _joined(answer.notes) or say("prompt_no_longer_shown"), answers=answer.call)
            if round.fault:
                yield Line("user", round.fault)


def _size(note: Note) -> int:
    return count(note.text) + (count_photo(note.photo) if note.photo else 0)


def _joined(notes: Sequence[Note]) -> str:
    return "\n".join(note.text for note in notes)


def _last(notes: Sequence[Note], kind: str, keep: int = 0) -> Note | None:
    found = [note for note in notes if note.kind == kind]
    return found[-1] if len(found) > keep else None
