"""Making each change only once among all of a user's conversations, and giving each attempt at it the same key."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from threadkeep.bot.tools import Tool
from threadkeep.core.conversation import Conversation, ToolRun, User, now
from threadkeep.stores import orphans
from threadkeep.stores.protocol import LONG_AGO, Record, Search, Store
from threadkeep.stores.records import OPEN_CHANGE, PAGE, label
from threadkeep.tools.arguments import comparable
from threadkeep.tools.repeats import is_blocked, key_to_reuse, made_before

CLAIM_LASTS = timedelta(days=1)
CONVERSATIONS_SEARCHED_FOR_A_KEY = 20


@dataclass(frozen=True)
class Claims:
    """A claim only points to the conversation that last made a change, whose own record says how that went."""

    tools: Mapping[str, Tool]
    store: Store
    conversation: Conversation
    user: User

    async def is_taken(self, run: ToolRun) -> bool:
        """Whether another conversation has made the change lately, or has it open since however long ago."""
        runs = [each.run for each in await orphans.every(self.store, self.conversation.user)]
        for name in self._labels:
            runs += self._runs_of(await self.store.search(Search([name, OPEN_CHANGE]), None, PAGE))
        # Of two that were sent for approval at the same moment, the first to be approved must be able to run.
        still_open = [each for each in runs if each.is_open and not (run.approval and each.outcome == "waiting")]
        if made_before(self.tools[run.tool], run, still_open):
            return True
        return await self._is_held(run, await self._held(run))

    async def claim(self, run: ToolRun) -> bool:
        """Claim the change for this conversation, unless another has."""
        claim = Record(
            "change",
            self._name(run),
            {"conversation": self.conversation.id},
            self.conversation.user,
            now() + CLAIM_LASTS,
        )
        while True:
            held = await self._held(run)
            if await self._is_held(run, held):
                return False
            if await self.store.write_record(held, claim):
                return True

    async def key_for(self, run: ToolRun) -> str:
        """A new key begins with the conversation's id, so that the change can be found by it."""
        runs = [each.run for each in await orphans.every(self.store, self.conversation.user)]
        for name in self._labels:
            runs += self._runs_of(await self.store.labelled(name, None, CONVERSATIONS_SEARCHED_FOR_A_KEY))
        return key_to_reuse(self.tools[run.tool], run, self._with_ours(runs)) or f"{self.conversation.id}-{run.id}"

    @property
    def _labels(self) -> set[str]:
        """Those of the user's conversations, and of the ones in which a guest has proved to be that user."""
        own = {label("user", self.conversation.user)}
        return own if self.user.guest else own | {label("user", self.user.id), label("verified", self.user.id)}

    def _runs_of(self, conversations: list[Conversation]) -> list[ToolRun]:
        return [run for each in conversations if each.id != self.conversation.id for run in each.dialogue.runs]

    def _with_ours(self, runs: list[ToolRun]) -> list[ToolRun]:
        return sorted((*runs, *self.conversation.dialogue.runs), key=lambda each: each.at or LONG_AGO)

    async def _held(self, run: ToolRun) -> Record | None:
        return await self.store.read_record("change", self._name(run))

    async def _is_held(self, run: ToolRun, claim: Record | None) -> bool:
        if not claim or claim.value["conversation"] == self.conversation.id:
            return False
        tool = self.tools[run.tool]
        if holder := await self.store.read(None, claim.value["conversation"]):
            runs = [each for each in self._with_ours(list(holder.dialogue.runs)) if each.outcome != "waiting"]
            return is_blocked(tool, made_before(tool, run, runs))
        left = (each for each in await orphans.every(self.store, claim.user) if each.run.tool == run.tool)
        ours = (each.run for each in left if each.conversation == claim.value["conversation"])
        return not any(each.outcome in ("failed", "refused") and self._name(each) == claim.name for each in ours)

    def _name(self, run: ToolRun) -> str:
        tool = self.tools[run.tool]
        values = comparable(tool, run.arguments)
        return label(run.tool, repr([self.user.id, *(values.get(each) for each in tool.required)]))
