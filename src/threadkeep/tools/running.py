"""Running a bot's tools for one conversation, whatever they do, and making each change only once."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import USER, Denied, Failed, Missing, NotSignedIn, Refused, Tool, ToolResult
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, ToolRun, User, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import label
from threadkeep.tools.arguments import comparable, typed
from threadkeep.tools.calling import Call, without_private
from threadkeep.tools.lockouts import Locked, limited
from threadkeep.tools.questions import question, spelled
from threadkeep.tools.repeats import is_blocked, key_to_reuse, made_before
from threadkeep.tools.results import Returned, returned

CLAIM_LASTS = timedelta(days=1)
MAX_REFUSAL_CHARACTERS = 2000
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Runner:
    """Each method returns the run with its outcome, or raises the tool's `Missing`."""

    config: BotConfig
    store: Store
    conversation: Conversation
    user: User

    async def look_up(self, run: ToolRun) -> ToolRun:
        tool = self.config.tools[run.tool]
        return await self._attempt(tool, tool.function, run)

    async def word_question(self, run: ToolRun, from_model: Sequence[str]) -> ToolRun:
        """If the outcome is ok, the result is the question to ask. The author's own check may refuse instead."""
        tool = self.config.tools[run.tool]
        check = tool.confirm if callable(tool.confirm) else tool.check
        run = await self._attempt(tool, check, run) if check else replace(run, outcome="ok")
        if run.outcome != "ok":
            return run
        if await self._made_elsewhere(tool, run, await self._held_claim(tool, run)):
            return replace(run, outcome="refused", result=self.config.say("made_elsewhere"))
        own = run.result if callable(tool.confirm) and not run.needs_words else ""
        return replace(run, result=question(self.config, tool, typed(tool, run.arguments), from_model, own))

    async def change(self, run: ToolRun, record: Callable[[ToolRun], Awaitable[None]]) -> ToolRun:
        """Recorded with an unknown outcome before it starts, so that no crash or retry can run it twice."""
        tool, say = self.config.tools[run.tool], self.config.say
        run = replace(run, changes=True, outcome="unknown", result=say("outcome_unknown"))
        await record(run := replace(run, key=await self._key(tool, run)) if tool.key else run)
        try:
            if await self._claim(tool, run):
                run = await self._attempt(tool, tool.function, run)
            else:
                run = replace(run, outcome="refused", result=say("made_elsewhere"))
        except Missing:
            await record(replace(run, outcome="refused", result=""))
            raise
        await record(run)
        return run

    async def _key(self, tool: Tool, run: ToolRun) -> str:
        """A new one begins with the conversation's id, so that the change can be found by it."""
        held = await self._held_claim(tool, run)
        earlier = key_to_reuse(tool, run, await self._runs_with(held) or self.conversation.dialogue.runs)
        return earlier or f"{self.conversation.id}-{run.message_id}"

    async def _claim(self, tool: Tool, run: ToolRun) -> bool:
        """Claim the change among the user's conversations, unless another has made it.

        A claim only points to the conversation that last made the change, whose own record says how that went.
        """
        mine, name = self.conversation, self._claim_name(tool, run)
        while True:
            if await self._made_elsewhere(tool, run, held := await self._held_claim(tool, run)):
                return False
            claim = Record("change", name, {"conversation": mine.id}, mine.user, now() + CLAIM_LASTS)
            if await self.store.write_record(held, claim):
                return True

    async def _held_claim(self, tool: Tool, run: ToolRun) -> Record | None:
        return await self.store.read_record("change", self._claim_name(tool, run))

    async def _made_elsewhere(self, tool: Tool, run: ToolRun, claim: Record | None) -> bool:
        if not claim or claim.value["conversation"] == self.conversation.id:
            return False
        runs = await self._runs_with(claim)
        return runs is None or is_blocked(tool, made_before(tool, run, runs))

    def _claim_name(self, tool: Tool, run: ToolRun) -> str:
        values = comparable(tool, run.arguments)
        return label(run.tool, repr([self.user.id, *(values.get(each) for each in tool.required)]))

    async def _runs_with(self, claim: Record | None) -> list[ToolRun] | None:
        """This conversation's runs among those of the one that holds the claim, if that is still there."""
        if not (other := claim and await self.store.read(self.user.id, claim.value["conversation"])):
            return None
        return sorted((*other.dialogue.runs, *self.conversation.dialogue.runs), key=lambda each: each.at or _LONG_AGO)

    async def _attempt(self, tool: Tool, function: Callable[..., Any], run: ToolRun) -> ToolRun:
        say, started = self.config.say, False
        subject = str(run.arguments.get(next(iter(tool.fields), ""))).casefold()
        where = {"conversation": self.conversation.id, "turn": run.message_id}
        try:
            arguments = typed(tool, run.arguments) | ({USER: self.user} if tool.takes_user else {})
            arguments |= {tool.key: run.key} if tool.key and run.key else {}
            guesses = limited(self.store, self.user, subject, tool.timeout)
            async with guesses if tool.takes_user else contextlib.nullcontext():
                with telemetry.span("tool", tool=run.tool):
                    started = True
                    call = Call(f"tool {run.tool}", partial(function, **arguments), self._returned)
                    return self._succeeded(run, await call.result(tool.timeout))
        except Locked:
            return replace(run, outcome="refused", result=say("locked"))
        except NotSignedIn:
            return replace(run, outcome="refused", result=say("sign_in_first"))
        except Refused as refusal:
            return self._refused(replace(run, outcome="denied" if isinstance(refusal, Denied) else "refused"), refusal)
        except Failed as failure:
            telemetry.report(ThreadkeepError("internal", hint=failure.hint), f"tool {run.tool}", **where)
            detail = None if run.changes else self._clean(failure.detail[:MAX_REFUSAL_CHARACTERS]) or None
            return replace(run, outcome="failed", result=say("tool_failed"), data=detail)
        except Exception as error:
            if isinstance(error, Missing) and str(error) in (*tool.fields, *self.config.definition.facts):
                raise
            telemetry.report(error, f"tool {run.tool}", partial(without_private, self.user), **where)
            return run if run.changes and started else replace(run, outcome="failed", result=say("tool_failed"))

    def _succeeded(self, run: ToolRun, result: Returned) -> ToolRun:
        say, sentence, data = self.config.say, result.sentence, result.data
        run = replace(run, outcome="ok", result=sentence, data=data, worded=result.worded, options=result.options)
        if sentence and not run.needs_words:
            return run
        if run.changes:
            return replace(run, result=f"{say('done')}\n\n{sentence}".strip())
        if sentence:
            return replace(run, result=say("found", result=sentence))
        if data in (None, "[]", "{}"):
            sought = spelled(self.config, {name: value for name, value in run.arguments.items() if value})
            return replace(run, outcome="not_found", result=say("not_found", arguments=sought))
        return replace(run, result=say("no_words"))

    def _refused(self, run: ToolRun, refusal: Refused) -> ToolRun:
        failed = self.config.say("tool_failed")
        if not (refusal.args and isinstance(refusal.args[0], ToolResult)):
            return replace(run, result=self._clean(str(refusal))[:MAX_REFUSAL_CHARACTERS].strip() or failed)
        try:
            sentence, data, worded, options = self._returned(refusal.args[0])
        except Exception as error:
            telemetry.report(error, f"tool {run.tool}", partial(without_private, self.user))
            return replace(run, result=failed)
        return replace(run, result=sentence, data=data, worded=worded, options=options)

    def _returned(self, value: object) -> Returned:
        if isinstance(value, ToolResult) and value.then and value.then not in self.config.tools:
            raise ValueError(f"a ToolResult's `then` is '{value.then}', which is no tool that this user is offered")
        return returned(value, self._clean)

    def _clean(self, text: str) -> str:
        return self.config.definition.clean(without_private(self.user, text))
