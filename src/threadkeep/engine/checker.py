"""Letting a model's words through to the customer, a checked sentence at a time."""

import contextlib
from collections.abc import Callable

from threadkeep.checks.guard import Guard, Stopped
from threadkeep.core.cleaning import Clean
from threadkeep.core.conversation import Violation
from threadkeep.engine.outline import Fidelity
from threadkeep.search.cutting import sentences

_LEAST_REPEAT = 20


class Enough(Exception):
    """The model has said what was decided, and is now adding to it. The reply ends before the addition."""


class Checker:
    """`said` is what the reply already holds, and `show` is given the model's words whenever more have passed."""

    def __init__(
        self, guard: Guard, fidelity: Fidelity, said: str, show: Callable[[str], None] | None, clean: Clean
    ) -> None:
        self._guard, self._fidelity, self._said, self._show = guard, fidelity, said, show
        self._clean, self._passed = clean, ""

    @property
    def text(self) -> str:
        return self._passed.strip()

    def feed(self, piece: str) -> None:
        """Raises Stopped or Enough. Nothing shows until the text could stand as the reply."""
        if safe := self._guard.feed(piece):
            self._take(safe)
            if self._show and self._fidelity.is_met_by(self.text):
                self._show(self.text)

    def finish(self, rest: str, *, truncated: bool) -> str:
        """The reply, or Stopped. One that ran into the output cap may end in half an identifier, which is left off."""
        with contextlib.suppress(Enough):
            self._take(self._guard.feed(rest))
            with contextlib.suppress(Stopped) if truncated and self.text else contextlib.nullcontext():
                self._take(self._guard.finish())
        if (self.text or not self._said) and not self._fidelity.is_met_by(self.text):
            raise Stopped(Violation("off_plan", self.text))
        return self.text

    def _take(self, safe: str) -> None:
        fence = "```" * (self._passed.count("```") % 2)  # A sentence inside a code sample is cleaned as code.
        for sentence in sentences(self._clean(fence + safe).removeprefix(fence)):
            if self._fidelity.strays(sentence):
                raise Enough if self._fidelity.is_met_by(self.text) else Stopped(Violation("off_plan", sentence))
            if len(sentence) < _LEAST_REPEAT or sentence.strip() not in self._said:
                self._passed += sentence
