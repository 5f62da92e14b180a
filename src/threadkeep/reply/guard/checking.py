"""Holding each sentence of a reply to the rules."""

import re
from functools import cached_property

from threadkeep.conversation import Violation
from threadkeep.memory.identifiers import Sources, plain, unsupported, unsupported_in_code
from threadkeep.reply.guard import actions
from threadkeep.reply.guard.grounds import Grounds
from threadkeep.reply.guard.known import asks_again
from threadkeep.reply.guard.phrases import asserted, spelt_out
from threadkeep.reply.guard.recital import Recital
from threadkeep.reply.guard.status import Statuses
from threadkeep.search.sentences import Sentences

_TICKS = re.compile(r"(`+|~~~+)")
_BULLET = re.compile(r"\s*(?:[-•+]|\d{1,2}[.)])?\s*")
_KEY = re.compile(r"""(?:^|[{,])\s{0,20}["']([^"'\n]{1,60})["'] ?:""")
MAX_LEAD = 200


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
        # Where there are orders, "it has shipped" is about one. From a tutor it could be about anything.
        self._commercial = bool(grounds.prices_and_dates or self._patterns or grounds.runs)
        self._sentences = Sentences()
        self._statuses = Statuses(grounds, commercial=self._commercial)
        self._recital = Recital(grounds.instructions)
        self._fence = ""
        self._lead = ""

    def feed(self, chunk: str) -> str:
        """The text that is now safe to show: whole sentences, the same wherever the chunks split."""
        return "".join([self._checked(sentence) for sentence in self._sentences.feed(chunk)])

    def finish(self) -> str:
        """The rest of the reply."""
        return self._checked(self._sentences.rest())

    @cached_property
    def _sources(self) -> Sources:
        grounds = self._grounds
        values = (value for values in grounds.known.values() for value in values)
        return Sources((*grounds.sources, *grounds.articles, *values, *(run.content for run in grounds.runs)))

    def _checked(self, sentence: str) -> str:
        if not sentence.strip():
            return sentence
        # A business has no code to show, so backticks earn it no freedom.
        prose, code = (sentence, "") if self._grounds.prices_and_dates else self._without_code(sentence)
        prose = self._with_lead(plain(prose))
        words = spelt_out(prose)
        grounds = self._grounds
        _stop("raw_data", next((key for key in _KEY.findall(sentence) if self._is_a_key(key)), None))
        _stop("instructions", self._recital.heard_in(spelt_out(plain(sentence)) if code or self._lead else words))
        invented = unsupported(prose, self._sources, self._patterns, prices_and_dates=grounds.prices_and_dates)
        invented += unsupported_in_code(code, self._sources, self._patterns) if code else ()
        _stop("identifier", invented[0] if invented else None)
        _stop("action", actions.false_claim(words, grounds, commercial=self._commercial))
        _stop("status", self._statuses.false_claim(words))
        _stop("known_fact", prose.strip() if asks_again(words, grounds) else None)
        _stop("human", next((claim[0] for claim in asserted("human", words)), None))
        return sentence

    def _is_a_key(self, name: str) -> bool:
        return any(f'"{name}":' in run.data for run in self._grounds.runs if run.data)

    def _without_code(self, sentence: str) -> tuple[str, str]:
        """The sentence's prose and its code. Inline code ends with its line at the latest."""
        prose: list[str] = []
        code: list[str] = []
        for at, piece in enumerate(_TICKS.split(sentence)):
            if at % 2 == 0:
                (code if self._fence else prose).append(piece)
            elif self._fence in ("", piece):
                self._fence = "" if self._fence else piece
        if len(self._fence) < 3 and sentence.endswith("\n"):
            self._fence = ""
        return " ".join(prose), " ".join(code)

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
