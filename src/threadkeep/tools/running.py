"""Running a bot's tools for one conversation, whatever they do, and making each change only once."""

import contextlib
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from threadkeep import telemetry
from threadkeep.bot.folder import Folder
from threadkeep.bot.tools import USER, Denied, Failed, Missing, NotSignedIn, Refused, Tool
from threadkeep.cleaning import Clean
from threadkeep.conversation import Conversation, ToolRun, User, now
from threadkeep.errors import ThreadkeepError
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import label
from threadkeep.tools.arguments import comparable, typed
from threadkeep.tools.calling import call
from threadkeep.tools.lockouts import Locked, limited
from threadkeep.tools.questions import question, spelled
from threadkeep.tools.repeats import is_blocked, made_before
from threadkeep.tools.results import Returned, returned

CLAIM_LASTS = timedelta(days=1)
MAX_REFUSAL_CHARACTERS = 2000
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Runner:
    """Each method returns the run with its outcome, or raises the tool's `Missing`."""

    folder: Folder
    store: Store
    conversation: Conversation

    async def look_up(self, run: ToolRun) -> ToolRun:
        tool = self.folder.tools[run.tool]
        return await self._attempt(tool, tool.function, run)

    async def word_question(self, run: ToolRun, from_model: Sequence[str]) -> ToolRun:
        """If the outcome is ok, the result is the question to ask. The author's own check may refuse instead."""
        tool = self.folder.tools[run.tool]
        check = tool.confirm if callable(tool.confirm) else tool.check
        run = await self._attempt(tool, check, run) if check else replace(run, outcome="ok")
        if run.outcome != "ok":
            return run
        own = run.result if callable(tool.confirm) and run.data is None else ""
        return replace(run, result=question(self.folder, tool, typed(tool, run.arguments), from_model, own))

    async def change(self, run: ToolRun, record: Callable[[ToolRun], Awaitable[None]]) -> ToolRun:
        """Recorded with an unknown outcome before it starts, so that no crash or retry can run it twice."""
        tool, say = self.folder.tools[run.tool], self.folder.say
        await record(run := replace(run, changes=True, outcome="unknown", result=say("outcome_unknown")))
        try:
            if rival := await self._claim(tool, run):
                run = replace(run, outcome="refused", result=say(rival))
            else:
                run = await self._attempt(tool, tool.function, run)
        except Missing:
            await record(replace(run, outcome="refused", result=""))
            raise
        await record(run)
        return run

    async def _claim(self, tool: Tool, run: ToolRun) -> str | None:
        """Claim the change among the user's conversations, or name the wording that says why not.

        A claim only points to the conversation that last made the change, whose own record says how that went.
        """
        mine, values = self.conversation, comparable(tool, run.arguments)
        name = label(run.tool, repr([mine.user, *(values.get(each) for each in tool.required)]))
        while True:
            held = await self.store.read_record("change", name)
            if held and held.value["conversation"] != mine.id:
                if not (other := await self.store.read(mine.user, held.value["conversation"])):
                    return "made_elsewhere"
                runs = sorted((*other.runs, *mine.runs), key=lambda each: each.at or _LONG_AGO)
                if is_blocked(tool, made_before(tool, run, runs)):
                    return "made_elsewhere"
            claim = Record("change", name, {"conversation": mine.id}, mine.user, now() + CLAIM_LASTS)
            if await self.store.write_record(held, claim):
                return None

    async def _attempt(self, tool: Tool, function: Callable[..., Any], run: ToolRun) -> ToolRun:
        say, user, started = self.folder.say, User(self.conversation.user), False
        clean = self.folder.definition.clean
        subject = str(run.arguments.get(next(iter(tool.fields), ""))).casefold()
        try:
            arguments = typed(tool, run.arguments) | ({USER: user} if tool.takes_user else {})
            async with (
                limited(self.store, user, subject, tool.timeout) if tool.takes_user else contextlib.nullcontext()
            ):
                with telemetry.span("tool", tool=run.tool):
                    started = True
                    sentence, data = await _call(function, tool.timeout, arguments, clean)
        except Locked:
            return replace(run, outcome="refused", result=say("locked"))
        except NotSignedIn:
            return replace(run, outcome="refused", result=say("sign_in_first"))
        except Refused as refusal:
            text = clean(str(refusal)[:MAX_REFUSAL_CHARACTERS]).strip() or say("tool_failed")
            return replace(run, outcome="denied" if isinstance(refusal, Denied) else "refused", result=text)
        except Failed as failure:
            where = {"conversation": self.conversation.id, "turn": run.message_id}
            telemetry.report(ThreadkeepError("internal", hint=failure.hint), f"tool {run.tool}", **where)
            detail = None if run.changes else clean(failure.detail[:MAX_REFUSAL_CHARACTERS]) or None
            return replace(run, outcome="failed", result=say("tool_failed"), data=detail)
        except Exception as error:
            if isinstance(error, Missing) and str(error) in (*tool.fields, *self.folder.definition.facts):
                raise
            telemetry.report(error, f"tool {run.tool}", conversation=self.conversation.id, turn=run.message_id)
            return run if run.changes and started else replace(run, outcome="failed", result=say("tool_failed"))
        if sentence:
            listed = f"{say('done')}\n\n{sentence}" if run.changes else say("found", result=sentence)
            return replace(run, outcome="ok", result=listed if data else sentence, data=data)
        if run.changes:
            return replace(run, outcome="ok", result=say("done"), data=data)
        if data in (None, "[]", "{}"):
            sought = spelled(self.folder, {name: value for name, value in run.arguments.items() if value})
            return replace(run, outcome="not_found", result=say("not_found", arguments=sought), data=data)
        return replace(run, outcome="ok", result=say("no_words"), data=data)


async def _call(function: Callable[..., Any], seconds: float, arguments: dict[str, Any], clean: Clean) -> Returned:
    async def awaited(pending: Awaitable[object]) -> Returned:
        return returned(await pending, clean)

    def called() -> object:
        value = function(**arguments)
        return awaited(value) if inspect.isawaitable(value) else returned(value, clean)

    result: Returned = await call(called, seconds)
    return result
