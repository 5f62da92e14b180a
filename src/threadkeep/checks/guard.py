"""The guard: what code can prove wrong in a model's words. It reads a sentence at a time, before anyone sees it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from threadkeep.checks.identifiers import Sources, plain, unsupported, unsupported_in_code
from threadkeep.checks.recital import Recital
from threadkeep.core.conversation import Violation
from threadkeep.search.cutting import Sentences

_TICKS = re.compile(r"(`+|~~~+)")
_MATHS = re.compile(r"\\\(.{1,400}?\\\)|\\\[.{1,400}?\\\]|\$\$?(?=\S)[^$]{1,400}(?<=\S)\$")
_BULLET = re.compile(r"\s*(?:[-•+]|\d{1,2}[.)])?\s*")
_KEY = re.compile(r"""(?:^|[{,])\s{0,20}["']([^"'\n]{1,60})["'] ?:""")
MAX_SCRAP = 6
MAX_LEAD = 200


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a reply may rest on."""

    sources: Sequence[str]
    """Every text that an identifier may come from."""
    patterns: Collection[re.Pattern[str]] = ()
    """Those of the bot's own identifiers."""
    data: Sequence[str] = ()
    """What tools have returned for the model alone."""
    instructions: str = ""
    rules: Sequence[str] = ()
    """The part of the instructions that may be there to be told."""
    business: bool = False
    """Whether the bot deals in real codes and addresses. Any other, such as a tutor, makes them up as examples."""
    shows_code: bool = True
    """Whether the bot has reason to show program text, which is held to less."""


class Stopped(Exception):
    """A draft broke a rule. Nothing from that sentence onward may be shown."""

    def __init__(self, violation: Violation) -> None:
        super().__init__(violation.rule)  # The words are a model's, and must stay out of logs.
        self.violation = violation


class Guard:
    """Reads one draft. `feed` and `finish` raise Stopped at the first sentence that breaks a rule."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._sentences = Sentences()
        self._recital = Recital(evidence.instructions, evidence.rules)
        self._fence = ""
        self._lead = ""
        self._scraps: set[tuple[str, str]] = set()
        """Very short sentences that have passed, and so would again. A reply can hold thousands."""

    def feed(self, chunk: str) -> Iterator[str]:
        """The sentences that the chunk completes, which are the same wherever the chunks split."""
        return map(self._checked, self._sentences.feed(chunk))

    def finish(self) -> str:
        """The rest of the draft."""
        return self._checked(self._sentences.rest())

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self._evidence.sources)

    def _checked(self, sentence: str) -> str:
        if not sentence.strip():
            return sentence
        evidence = self._evidence
        prose, code = self._without_code(sentence) if evidence.shows_code else (sentence, "")
        prose = self._with_lead(plain(prose))
        _stop("raw_data", [key for key in _KEY.findall(sentence) if any(f'"{key}":' in it for it in evidence.data)])
        _stop("instructions", [self._recital.heard_in(plain(sentence))])
        if (prose, code) not in self._scraps:
            lesson = not evidence.business
            _stop("identifier", unsupported(prose, self._sources, evidence.patterns, strict=not lesson, lesson=lesson))
            _stop("identifier", unsupported_in_code(code, self._sources, evidence.patterns, lesson=lesson))
        if len(prose) + len(code) <= MAX_SCRAP:
            self._scraps.add((prose, code))
        return sentence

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
        """An item is read after the line that introduced it, such as "Sources:"."""
        bullet = _BULLET.findall(prose[:20])[0]
        if prose.rstrip().endswith(":"):
            self._lead = prose.strip()[-MAX_LEAD:] + " "
            return prose
        lead = self._lead
        if not bullet.strip():
            self._lead = ""
        return lead + prose[len(bullet) :]


def _stop(rule: str, found: Sequence[str | None]) -> None:
    if found and found[0]:
        raise Stopped(Violation(rule, found[0]))
