"""The guard: what code can prove wrong in a model's words. It reads a sentence at a time, before anyone sees it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from threadkeep.checks.identifiers import Sources, plain, unsupported, unsupported_in_code
from threadkeep.core.conversation import Violation
from threadkeep.search.cutting import Sentences

_TICKS = re.compile(r"(`+|~~~+)")
_MATHS = re.compile(r"\\\(.{1,400}?\\\)|\\\[.{1,400}?\\\]|\$\$?(?=\S)[^$]{1,400}(?<=\S)\$")
_BULLET = re.compile(r"\s*(?:[-•+]|\d{1,2}[.)])?\s*")
_KEY = re.compile(r"""(?:^|[{,])\s{0,20}["']([^"'\n]{1,60})["'] ?:""")
MAX_SCRAP = 6
MAX_LEAD = 200

LONG_RUN = 18
"""So many of the instructions' words in a row are a recital, if they hold the opening of a line.

The rest of a rule is often what it tells the bot to say: "If they have chest pain, tell them to call …"."""
OPENING = 3
SHORT_RUN = 8
"""So many are one if they hold a whole line that is none of the bot's rules, such as its persona."""

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")
_HEADING = re.compile(r"\[(?:notes for you|the user's message\])|notes for you, not shown")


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
        self._recital = _Recital(evidence.instructions, evidence.rules)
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


class _Recital:
    """Follows, across sentences, the run of words that a reply shares with the instructions."""

    def __init__(self, instructions: str, rules: Sequence[str]) -> None:
        self._text, self._lines, self._openings = _words_of(instructions, tuple(rules))
        self._run = " "

    def heard_in(self, sentence: str) -> str | None:
        sentence = sentence.lower()
        if heading := _HEADING.search(sentence):
            return heading[0]
        run = self._run
        for word in _WORD.findall(sentence):
            run += word + " "
            while run not in self._text:
                run = run[run.index(" ", 1) :]
            length = run.count(" ") - 1
            marks = (*self._lines, *self._openings) if length >= LONG_RUN else self._lines
            if length >= SHORT_RUN and any(each in run for each in marks):
                return str(run).strip()
        self._run = run
        return None


@lru_cache(64)
def _words_of(instructions: str, rules: tuple[str, ...]) -> tuple[str, list[str], list[str]]:
    """All the words, the lines that are no rule's, and each line's opening."""

    def spaced(words: Sequence[str]) -> str:
        return f" {' '.join(words)} "

    lines = [words for line in instructions.lower().splitlines() if (words := _WORD.findall(line))]
    in_rules = spaced(_WORD.findall(" ".join(rules).lower()))
    others = [spaced(words) for words in lines if len(words) >= OPENING and spaced(words) not in in_rules]
    return spaced([word for words in lines for word in words]), others, [spaced(words[:OPENING]) for words in lines]
