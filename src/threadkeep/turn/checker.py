"""Letting a model's words through to the draft, a checked sentence at a time."""

import contextlib
import re

from threadkeep.cleaning import clean
from threadkeep.conversation import Violation
from threadkeep.conversations.events import Draft
from threadkeep.reply.guard import Guard, Stopped
from threadkeep.turn.brief import Brief

_SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[。！？\n])")


class Enough(Exception):
    """The model has said what was decided, and is now adding to it. The reply ends before the addition."""


class Checker:
    def __init__(self, guard: Guard, brief: Brief, draft: Draft) -> None:
        self._guard, self._brief, self._draft = guard, brief, draft
        self._passed = ""
        draft.show("")

    @property
    def text(self) -> str:
        return self._passed.strip()

    def feed(self, piece: str) -> None:
        """Raises Stopped or Enough. Nothing shows until the text could stand as the reply."""
        if safe := self._guard.feed(piece):
            self._take(safe)
            if self._draft.listener and self._brief.is_met_by(self.text):
                self._draft.show(self.text)

    def finish(self, rest: str, *, truncated: bool) -> str:
        """The reply, or Stopped. One that ran into the output cap ends at its last whole sentence."""
        with contextlib.suppress(Enough):
            self._take(self._guard.feed(rest))
            if not (truncated and self.text):
                self._take(self._guard.finish())
        if not self._brief.is_met_by(self.text):
            raise Stopped(Violation("off_plan", self.text))
        return self.text

    def _take(self, safe: str) -> None:
        for sentence in _SENTENCE_END.split(clean(safe)):
            if self._brief.is_left_by(sentence):
                raise Enough if self._brief.is_met_by(self.text) else Stopped(Violation("off_plan", sentence))
            self._passed += sentence
