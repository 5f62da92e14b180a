"""How the prompt's budget is shared out."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.bot.definition import MemoryRules
from threadkeep.core.settings import Strategy
from threadkeep.memory.window import Exchange, latest

LEAST_ROOM = 80
"""A bot whose rules and tools leave less than this for the conversation is refused."""

# As shares of the room: the window is cut back to the first, folded past the second, and never outgrows the third.
# Recall keeps it smallest, to leave room for the old turns that a question calls for.
_WINDOW: dict[Strategy, tuple[float, float, float]] = {
    "window": (0.5, 0.8, 0.8),
    "summary": (0.25, 0.55, 0.68),
    "recall": (0.1, 0.48, 0.62),
}


@dataclass(frozen=True)
class Budget:
    """`room` is what the rules, the persona and the tools leave of the total."""

    rules: MemoryRules
    room: int

    @property
    def fixed(self) -> int:
        """What the rules, the persona and the tools take."""
        return self.rules.budget - self.room

    @property
    def summary(self) -> int:
        return min(self.room // 10, 600)

    @property
    def articles(self) -> int:
        return min(self.room // 3, 2000)

    @property
    def window(self) -> int:
        return int(self.room * _WINDOW[self.rules.strategy][2])

    def stepped(self, window: Sequence[Exchange]) -> Sequence[Exchange]:
        """The window to send. It grows, then is cut back in one step, so that its front stays cacheable between."""
        if len(latest(window, self.window)) < len(window):
            window = self._cut_back(window, None)
        return latest(window, self.window, self.rules.messages)

    def fold_before(self, window: Sequence[Exchange]) -> int | None:
        """Once the window is full, the id that it should start at when the older turns have been summarised."""
        most = self.rules.messages
        if len(latest(window, int(self.room * _WINDOW[self.rules.strategy][1]), most)) == len(window):
            return None
        return self._cut_back(window, most and most // 2)[0].start

    def _cut_back(self, window: Sequence[Exchange], messages: int | None) -> Sequence[Exchange]:
        return latest(window, int(self.room * _WINDOW[self.rules.strategy][0]), messages) or window[-1:]
