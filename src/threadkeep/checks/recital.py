"""Noticing that a reply recites the bot's instructions."""

import re
from collections.abc import Sequence
from functools import lru_cache

LONG_RUN = 18
"""So many of the instructions' words in a row are a recital, if they hold the opening of a line.

The rest of a rule is often what it tells the bot to say: "If they have chest pain, tell them to call …"."""
OPENING = 3
SHORT_RUN = 8
"""So many are one if they hold a whole line that is none of the bot's rules, such as its persona."""

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")
_HEADING = re.compile(r"\[(?:notes for you|the user's message\])|notes for you, not shown")


class Recital:
    """Follows, across sentences, the run of words that a reply shares with the instructions."""

    def __init__(self, instructions: str, rules: Sequence[str]) -> None:
        self._text, self._lines, self._openings = _read(instructions, tuple(rules))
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
def _read(instructions: str, rules: tuple[str, ...]) -> tuple[str, list[str], list[str]]:
    """All the words, the lines that are no rule's, and each line's opening."""

    def spaced(words: Sequence[str]) -> str:
        return f" {' '.join(words)} "

    lines = [words for line in instructions.lower().splitlines() if (words := _WORD.findall(line))]
    in_rules = spaced(_WORD.findall(" ".join(rules).lower()))
    others = [spaced(words) for words in lines if len(words) >= OPENING and spaced(words) not in in_rules]
    return spaced([word for words in lines for word in words]), others, [spaced(words[:OPENING]) for words in lines]
