"""A model's words as they arrive, a sentence at a time, each passed by the guard and made safe to store."""

import contextlib
from collections.abc import Callable

from threadkeep.checks.guard import Evidence, Guard, Stopped
from threadkeep.core.cleaning import Clean
from threadkeep.models.protocol import Completion

_LEAST_REPEAT = 20


class Draft:
    """`shown` is what the reply holds already, and is not said again. `take` hears each sentence that has passed, and
    may raise Stopped. The first stop is kept in `stopped`, and nothing after it is read."""

    def __init__(self, evidence: Evidence, clean: Clean, shown: str, take: Callable[[str], None]) -> None:
        self.sentences: list[str] = []
        self.stopped: Stopped | None = None
        self._guard = Guard(evidence)
        self._clean = clean
        self._shown = shown
        self._take = take
        self._heard: list[str] = []
        self._in_code = False

    @property
    def text(self) -> str:
        return "".join(self.sentences).strip()

    @property
    def heard(self) -> str:
        return "".join(self._heard)

    def feed(self, piece: str) -> None:
        self._heard.append(piece)
        try:
            for sentence in () if self.stopped else self._guard.feed(piece):
                self._add(sentence)
        except Stopped as stopped:
            self.stopped = stopped

    def finish(self, answer: Completion) -> None:
        """An answer that ran into the output cap may end in half an identifier, which is left off."""
        if not self._heard:
            self.feed(answer.text)
        try:
            with contextlib.suppress(Stopped) if answer.truncated and self.text else contextlib.nullcontext():
                if not self.stopped:
                    self._add(self._guard.finish())
        except Stopped as stopped:
            self.stopped = stopped

    def _add(self, sentence: str) -> None:
        fence = "```" * self._in_code  # A sentence inside a code sample is cleaned as code.
        sentence = self._clean(fence + sentence).removeprefix(fence)
        self._in_code ^= sentence.count("```") % 2 == 1
        if sentence and (len(sentence) < _LEAST_REPEAT or sentence.strip() not in self._shown):
            self._take(sentence)
            self.sentences.append(sentence)
