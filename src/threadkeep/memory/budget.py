"""How many tokens each part of a prompt may take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from threadkeep.bot.definition import MemoryRules
from threadkeep.core.settings import Strategy
from threadkeep.memory.window import Exchange, latest, size

ROOM = 40_000
"""What a conversation has beside the rules and tools, if no budget is set. Tools' results and articles can fill it."""
TALK_ROOM = 15_000
"""The part of that for messages and recall. While the whole conversation fits its window, that is the cheapest."""
SHORT_TALK_ROOM = 5000
"""The same once turns have left the window, so that recall is paid for anyway, or when the cache keeps going cold."""
RECALL = 2700
OLD_NOTES, OLD_NOTES_WHEN_COLD = 8000, 2000
"""So many tokens of earlier turns' articles and other notes set off a compaction."""
TURNS_WITH_RESULTS = 4
"""A compaction keeps so many turns with their tool calls whole, if there is room."""
SMALL_ROOM = 2700
"""What a small model gets in place of both. On a CPU, each hundred tokens that are not cached cost a second or two."""
LEAST_ROOM = 80
"""A budget that leaves less than this for the conversation is refused."""

# As shares of the room for talk: the window is cut back to the first, summarised past the second, and never outgrows
# the third. Recall keeps it smallest, to leave room for the old turns that a question calls for.
_WINDOW: dict[Strategy, tuple[float, float, float]] = {
    "window": (0.5, 0.8, 0.8),
    "summary": (0.25, 0.55, 0.68),
    "recall": (0.1, 0.48, 0.62),
}


@dataclass(frozen=True)
class Budget:
    rules: MemoryRules
    fixed: int
    """What the rules, the persona and the tools take."""
    room: int
    """What is left for the conversation."""
    talk: int
    """The part of the room for messages and recall."""
    recall: int

    @classmethod
    def of(cls, rules: MemoryRules, fixed: int, *, small: bool) -> Self:
        if rules.budget:
            room = talk = rules.budget - fixed
        else:
            room, talk = (SMALL_ROOM, SMALL_ROOM) if small else (ROOM, TALK_ROOM)
        return cls(rules, fixed, room, talk, recall=400 if small else max(RECALL, talk // 3 if rules.budget else 0))

    def beside(self, fixed: int) -> Self:
        """The same, if the rules, the persona and the tools took so many tokens."""
        more = self.fixed - fixed if self.rules.budget else 0
        return replace(self, fixed=fixed, room=self.room + more, talk=self.talk + more)

    @property
    def total(self) -> int:
        """The most tokens in any request."""
        return self.fixed + self.room

    @property
    def summary(self) -> int:
        return min(self.talk // 10, 400)

    @property
    def summarising(self) -> int:
        """For one request to the model that writes the summary."""
        return self.fixed + self.talk

    @property
    def articles(self) -> int:
        """For the passages that one search finds."""
        return min(self.room // 3, 1500)

    @property
    def result(self) -> int:
        """For what one tool returns."""
        return self.room * 3 // 5

    @property
    def longest_turn(self) -> int:
        return int(self.room * self._shares[2])

    @property
    def window(self) -> int:
        return int(self.talk * self._shares[2])

    def stepped(self, window: Sequence[Exchange]) -> Sequence[Exchange]:
        """The window to send. It grows, and is then cut back in one step."""
        if len(latest(window, self.window)) < len(window):
            window = self.cut_back(window)
        return latest(window, self.room, self.rules.messages)

    def fold_before(self, window: Sequence[Exchange], *, short: bool) -> int | None:
        """Once the window is nearly full, the id that it should start at when the older turns have been summarised.

        A `short` window is full sooner, unless its turns are so long that it would be cut at nearly every one.
        """
        most = self.rules.messages
        talk = self._short_talk if short and len(window) >= 3 * TURNS_WITH_RESULTS else self.talk
        if len(latest(window, int(talk * self._shares[1]), most)) == len(window):
            return None
        return self.cut_back(window, most and most // 2)[0].start

    def cut_back(self, window: Sequence[Exchange], messages: int | None = None) -> Sequence[Exchange]:
        talk = self.talk if self.rules.strategy == "window" else self._short_talk
        last_turns = min(size(window[-TURNS_WITH_RESULTS:]), self.window // 2)
        return latest(window, max(int(talk * self._shares[0]), last_turns), messages) or window[-1:]

    @property
    def _short_talk(self) -> int:
        return self.talk if self.rules.budget else min(self.talk, SHORT_TALK_ROOM)

    @property
    def _shares(self) -> tuple[float, float, float]:
        return _WINDOW[self.rules.strategy]
