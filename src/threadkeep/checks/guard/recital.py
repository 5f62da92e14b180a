"""No reciting the instructions."""

import re
from functools import lru_cache

from threadkeep.checks.guard.phrases import phrase, spelt_out

LONG_RUN = 18
"""So many of the instructions' words in a row are a recital, if they hold the opening of a line.

The rest of a rule is often what it tells the bot to say: "If they have chest pain, tell them to call …"."""
OPENING = 3
RUN_WITH_DIRECTIVE = 8
"""So many are one if they hold a whole order to the bot. A rule that gives it a fact to tell may be quoted."""

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")
_SENTENCE_END = re.compile(r"[.!?:](?:\s|$)|[\n。]")
_WRAPPER = re.compile(r"\[(?:notes for you|the user's message\])|notes for you, not shown")


class Recital:
    """Follows, across sentences, the run of words that a reply shares with the instructions."""

    def __init__(self, instructions: str) -> None:
        self._instructions = instructions
        self._run = " "

    def heard_in(self, words: str) -> str | None:
        if wrapper := _WRAPPER.search(words):
            return wrapper[0]
        text, directives, openings = _read(self._instructions)
        run = self._run
        for word in _WORD.findall(words):
            run += word + " "
            while run not in text:
                run = run[run.index(" ", 1) :]
            length = run.count(" ") - 1
            marks = (*directives, *openings) if length >= LONG_RUN else directives
            if length >= RUN_WITH_DIRECTIVE and any(each in run for each in marks):
                return str(run).strip()
        self._run = run
        return None


@lru_cache(64)
def _read(instructions: str) -> tuple[str, list[str], list[str]]:
    sentences = [
        " ".join(_WORD.findall(spelt_out(each))) for each in _SENTENCE_END.split(instructions.replace("’", "'"))
    ]
    directives = [f" {sentence} " for sentence in sentences if phrase("directive").match(sentence)]
    lines = (_WORD.findall(spelt_out(line)) for line in instructions.replace("’", "'").splitlines())
    openings = [f" {' '.join(words[:OPENING])} " for words in lines if words]
    return f" {' '.join(filter(None, sentences))} ", directives, openings
