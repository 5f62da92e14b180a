"""Holding each sentence of a reply to the rules."""

import re
from datetime import timedelta
from functools import cached_property

from threadkeep.bot.definition import FactRule
from threadkeep.checks.guard import actions
from threadkeep.checks.guard.grounds import Grounds
from threadkeep.checks.guard.phrases import asserted, phrase, spelt_out
from threadkeep.checks.guard.recital import Recital
from threadkeep.checks.guard.status import Statuses
from threadkeep.checks.identifiers import Sources, plain, unsupported, unsupported_in_code
from threadkeep.core.conversation import Violation
from threadkeep.memory.asking import asks_for
from threadkeep.search.cutting import Sentences

_TICKS = re.compile(r"(`+|~~~+)")
_MATHS = re.compile(r"\\\(.{1,400}?\\\)|\\\[.{1,400}?\\\]|\$\$?(?=\S)[^$]{1,400}(?<=\S)\$")
_QUOTED = re.compile(r'"[^"]{0,400}(?:"|$)')
_BULLET = re.compile(r"\s*(?:[-•+]|\d{1,2}[.)])?\s*")
_KEY = re.compile(r"""(?:^|[{,])\s{0,20}["']([^"'\n]{1,60})["'] ?:""")
_A_WORD = re.compile(r"[^\W\d_]{2}")
MAX_SCRAP = 6
MAX_LEAD = 200
DAYS_AHEAD = 14


class Stopped(Exception):
    """A sentence broke a rule. Nothing from it onward may be shown."""

    def __init__(self, violation: Violation) -> None:
        super().__init__(violation.rule)  # The words are a model's, and must stay out of logs.
        self.violation = violation
        self.text = ""
        """The whole reply, where the model got to finish it."""


class Guard:
    """Checks one reply. `feed` and `finish` raise Stopped at the first sentence that breaks a rule."""

    def __init__(self, grounds: Grounds) -> None:
        self._grounds, self._patterns = grounds, grounds.patterns
        self._sentences = Sentences()
        self._statuses = Statuses(grounds)
        self._recital = Recital(grounds.instructions)
        self._fence = ""
        self._lead = ""
        self._held: list[str] = []
        self._promise: str | None = None
        """A promise that nothing backs is held back, with all after it, until the reply asks for a go-ahead."""
        self._asks = False
        self._scraps: set[tuple[str, str]] = set()
        """Passed sentences too short to state a status, so they would pass again. A reply can hold thousands."""

    def feed(self, chunk: str) -> str:
        """The text that is now safe to show: whole sentences, the same wherever the chunks split."""
        return "".join([self._checked(sentence) for sentence in self._sentences.feed(chunk)])

    def finish(self) -> str:
        """The rest of the reply."""
        rest = self._checked(self._sentences.rest())
        _stop("action", None if self._asks else self._promise)
        return rest

    @cached_property
    def _sources(self) -> Sources:
        grounds = self._grounds
        values = (value for values in grounds.known.values() for value in values)
        results = (f"{run.content}\n{run.arguments if run.outcome == 'ok' else ''}" for run in grounds.runs)
        return Sources((*grounds.sources, *grounds.articles, *values, *results, self._days_named()))

    def _checked(self, sentence: str) -> str:
        if sentence.strip():
            self._check(sentence)
        self._held.append(sentence)
        if self._promise and not self._asks:
            return ""
        passed, self._held = "".join(self._held), []
        return passed

    def _check(self, sentence: str) -> None:
        grounds = self._grounds
        # A business has no code to show, so backticks earn it no freedom.
        prose, code = (sentence, "") if grounds.prices_and_dates else self._without_code(sentence)
        prose = self._with_lead(plain(prose))
        _stop("raw_data", next((key for key in _KEY.findall(sentence) if self._is_a_key(key)), None))
        _stop("instructions", self._recital.heard_in(spelt_out(plain(sentence))))
        if (prose, code) in self._scraps:
            return
        self._check_identifiers(prose, code)
        words = spelt_out(prose if grounds.business else _QUOTED.sub("…", prose))
        if _A_WORD.search(words):
            self._check_claims(prose, words)
        else:
            self._asks = self._asks or "?" in words
        if len(prose) + len(code) <= MAX_SCRAP:
            self._scraps.add((prose, code))

    def _check_identifiers(self, prose: str, code: str) -> None:
        grounds = self._grounds
        lesson = not (grounds.business or grounds.runs)
        invented = unsupported(
            prose, self._sources, self._patterns, prices_and_dates=grounds.prices_and_dates, lesson=lesson
        )
        invented += (
            unsupported_in_code(code, self._sources, self._patterns, lesson=not grounds.patterns) if code else ()
        )
        _stop("identifier", invented[0] if invented else None)

    def _check_claims(self, prose: str, words: str) -> None:
        _stop("status", self._statuses.false_claim(words))
        if claim := actions.false_claim(self._statuses.other_words(words), self._grounds):
            _stop("action", None if claim.promised else claim.words)
            self._promise = self._promise or claim.words
        self._asks = self._asks or (
            ("?" in words or bool(phrase("request").search(words))) and not phrase("pleasantry").search(words)
        )
        _stop("known_fact", prose.strip() if self._asks_again(words) else None)
        _stop("human", next((claim[0] for claim in asserted("human", words)), None))

    def _is_a_key(self, name: str) -> bool:
        return any(f'"{name}":' in run.data for run in self._grounds.runs if run.data)

    def _asks_again(self, words: str) -> bool:
        """Whether `words` ask for a known fact, or deny having it. Stating the value, to confirm it, is neither."""
        if not self._grounds.known or phrase("another").search(words):
            return False
        request = phrase("forgets").sub("i need", words)
        return any(
            asks_for(name, self._grounds.rules.get(name, FactRule()), request)
            and not any(re.search(rf"(?<!\w){re.escape(spelt_out(value))}(?!\w)", words) for value in values)
            for name, values in self._grounds.known.items()
        )

    def _days_named(self) -> str:
        """The dates that "Friday" or "tomorrow" in the conversation can stand for."""
        today = self._grounds.today
        named = set(phrase("day").findall(" ".join(self._grounds.sources[-6:]).lower())) if today else set()
        ahead = [(days, today + timedelta(days)) for days in range(-1, DAYS_AHEAD)] if today else []
        return " ".join(str(day) for days, day in ahead if f"{day:%A}".lower() in named or days <= 1)

    def _without_code(self, sentence: str) -> tuple[str, str]:
        """The sentence's prose, and its code and mathematics. Inline code ends with its line at the latest."""
        prose: list[str] = []
        code: list[str] = []
        for at, piece in enumerate(_TICKS.split(sentence)):
            if at % 2 == 0:
                (code if self._fence else prose).append(piece)
            elif self._fence in ("", piece):
                self._fence = "" if self._fence else piece
        if len(self._fence) < 3 and sentence.endswith("\n"):
            self._fence = ""
        return _MATHS.sub("…", " ".join(prose)), "\n".join([*code, *_MATHS.findall(" ".join(prose))])

    def _with_lead(self, prose: str) -> str:
        """An item is read after the line that introduced it, such as "Please give me:" or "Sources:"."""
        bullet = _BULLET.findall(prose[:20])[0]
        if prose.rstrip().endswith(":"):
            self._lead = prose.strip()[-MAX_LEAD:] + " "
            return prose
        lead = self._lead
        if not bullet.strip():
            self._lead = ""
        return lead + prose[len(bullet) :]


def _stop(rule: str, words: str | None) -> None:
    if words:
        raise Stopped(Violation(rule, words))
