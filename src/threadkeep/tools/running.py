"""Running a bot's tools for one conversation, whatever they do."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.bot.hooks import HandOver
from threadkeep.bot.tools import (
    CONTEXT,
    USER,
    AnotherCustomer,
    Denied,
    Failed,
    Missing,
    NotSignedIn,
    Pending,
    Refused,
    Tool,
    ToolContext,
    ToolResult,
)
from threadkeep.core import telemetry
from threadkeep.core.conversation import Approval, Attachment, Conversation, Terms, ToolRun, User, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import with_data
from threadkeep.tools import questions
from threadkeep.tools.arguments import typed
from threadkeep.tools.calling import Call, without_private
from threadkeep.tools.claims import Claims
from threadkeep.tools.lockouts import Locked, limited
from threadkeep.tools.results import Returned, returned
from threadkeep.tools.things import Things

APPROVAL_LASTS = timedelta(days=7)
MAX_REFUSAL_CHARACTERS = 2000
_REASON_CHARACTERS = 100
_REFUSALS = {Locked: "locked", NotSignedIn: "sign_in_first", AnotherCustomer: "one_customer"}

Reading = Callable[[ToolRun, object], ToolRun]
"""Gives the run its outcome, from what a function has returned."""


@dataclass
class Runner:
    """Each method returns the run with its outcome, or raises the tool's `Missing`. A tool may verify the `user`."""

    config: BotConfig
    store: Store
    conversation: Conversation
    user: User

    async def look_up(self, run: ToolRun) -> ToolRun:
        return await self._attempt(self.config.tools[run.tool].function, run, self._with_result)

    async def propose(self, run: ToolRun, from_model: Sequence[str], things: Things) -> ToolRun:
        """If the tool's own conditions hold, the outcome is ok, and the run has the terms to show."""
        tool = self.config.tools[run.tool]
        run = await self._by_its_conditions(tool, run)
        if not (run.outcome == "ok" and run.terms):
            return run
        values = typed(tool, run.arguments)
        text = questions.question(self.config, tool, values, from_model, run.terms.text, things)
        zone = questions.zone_note(self.config, values, self.conversation.customer.timezone)
        return replace(run, terms=replace(run.terms, text=f"{text}\n\n{zone}".strip()))

    async def recheck(self, run: ToolRun) -> ToolRun:
        """If they still hold, the run has the digest of today's terms, and an approval if staff must give one."""
        tool = self.config.tools[run.tool]
        run = replace(await self._by_its_conditions(tool, run), approval=None)
        if run.outcome != "ok":
            return run
        if callable(tool.approve):
            return await self._attempt(tool.approve, run, self._with_approval)
        return self._with_approval(run, tool.approve)

    async def begun(self, run: ToolRun) -> ToolRun:
        """The change as it is recorded before it starts, so that no crash or retry can run it twice."""
        key = await self._claims.key_for(run) if self.config.tools[run.tool].key else ""
        return replace(run, changes=True, outcome="unknown", result=self.config.say("outcome_unknown"), key=key)

    async def change(self, run: ToolRun, on_overdue: Callable[[], None]) -> ToolRun:
        """Make a change that is recorded as `begun`. This returns only once the tool has really ended."""
        if not await self._claims.claim(run):
            return replace(run, outcome="refused", result=self.config.say("made_elsewhere"))
        return await self._attempt(self.config.tools[run.tool].function, run, self._with_result, on_overdue)

    @property
    def _claims(self) -> Claims:
        return Claims(self.config.tools, self.store, self.conversation, self.user)

    async def _by_its_conditions(self, tool: Tool, run: ToolRun) -> ToolRun:
        """The text of the terms that this gives is the author's own question, if a function has written one."""
        await self._attachments(tool, run)
        own = ""
        for function in filter(callable, (tool.check, tool.confirm)):
            checked = await self._attempt(function, run, self._with_result)
            if checked.outcome != "ok":
                return checked
            own = checked.result if function is tool.confirm and not checked.needs_words else ""
        if await self._claims.is_taken(run):
            return replace(run, outcome="refused", result=self.config.say("made_elsewhere"))
        return replace(run, outcome="ok", terms=Terms(own, questions.digest(self.config, run, self.user.id, own)))

    async def _attempt(
        self, function: Callable[..., Any], run: ToolRun, read: Reading, on_overdue: Callable[[], None] | None = None
    ) -> ToolRun:
        tool = self.config.tools[run.tool]
        say = self.config.say
        started = False
        subject = str(run.arguments.get(next(iter(tool.fields), ""))).casefold()
        where = {"conversation": self.conversation.id, "turn": run.message_id}
        context = self._context()
        try:
            files = await self._attachments(tool, run)
            given = partial(function, **_arguments_for(function, tool, run, context, files))
            guesses = limited(self.store, self.user, subject, tool.timeout)
            async with guesses if tool.takes_user or tool.may_deny else contextlib.nullcontext():
                with telemetry.span("tool", tool=run.tool):
                    started = True
                    call = Call(f"tool {run.tool}", given, partial(read, run))
                    ended: ToolRun = await call.result(tool.timeout, on_overdue)
                    return ended
        except (Locked, NotSignedIn, AnotherCustomer) as error:
            return replace(run, outcome="refused", result=say(_REFUSALS[type(error)]))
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
        finally:
            self.user = context.user

    def _context(self) -> ToolContext:
        state = self.conversation
        facts = {name: fact.value for name, fact in state.facts.items() if not fact.picked}
        return ToolContext(self.user, facts, state.id, self.config.language.code, state.customer.timezone)

    def _with_result(self, run: ToolRun, value: object) -> ToolRun:
        match value:
            case Exception():  # It was returned where it should have been raised, and is no success.
                raise value
            case HandOver(text, reason):
                reason = " ".join(self._clean(reason).split())[:_REASON_CHARACTERS] or "rule"
                return replace(run, outcome="refused", result=self._sentence(text), hand_over=reason)
            case Pending(text) if run.changes:
                return replace(run, outcome="pending", result=self._sentence(text) or self.config.say("pending"))
            case Pending():
                raise TypeError("only a tool that changes something can return Pending")
        return self._succeeded(run, self._returned(value))

    def _with_approval(self, run: ToolRun, needed: object) -> ToolRun:
        if isinstance(needed, Exception | HandOver):
            return self._with_result(run, needed)
        reason = self._sentence(needed) if isinstance(needed, str) else ""
        return replace(run, approval=Approval(reason, now(), now() + APPROVAL_LASTS)) if needed else run

    def _sentence(self, text: str) -> str:
        return self._clean(text)[:MAX_REFUSAL_CHARACTERS].strip()

    async def _attachments(self, tool: Tool, run: ToolRun) -> dict[str, Attachment | list[Attachment]]:
        """The files that the arguments name. Raises `Missing` for one that the customer has not sent."""
        sent = {it.attachment.name: it.attachment.id for it in self.conversation.uploads if it.message_id}
        found: dict[str, Attachment | list[Attachment]] = {}
        for parameter, takes_several in tool.attachments.items():
            given = run.arguments.get(parameter)
            if given is None:
                continue
            names = given if takes_several else [given]
            if not sent.keys() >= set(names):
                raise Missing(parameter)
            files = [await with_data(self.store, self.conversation, sent[name]) for name in names]
            found[parameter] = files if takes_several else files[0]
        return found

    def _succeeded(self, run: ToolRun, result: Returned) -> ToolRun:
        say, sentence, data = self.config.say, result.sentence, result.data
        run = replace(run, outcome="ok", result=sentence, data=data, worded=result.worded, options=result.options)
        if sentence:
            return run
        if run.changes:
            return replace(run, result=say("done"))
        if data in (None, "[]", "{}"):
            sought = questions.spelled(self.config, {name: value for name, value in run.arguments.items() if value})
            return replace(run, outcome="not_found", result=say("not_found", arguments=sought))
        return replace(run, result=say("no_words"))

    def _refused(self, run: ToolRun, refusal: Refused) -> ToolRun:
        failed = self.config.say("tool_failed")
        if not (refusal.args and isinstance(refusal.args[0], ToolResult)):
            return replace(run, result=self._sentence(str(refusal)) or failed)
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


def _arguments_for(
    function: Callable[..., Any], tool: Tool, run: ToolRun, context: ToolContext, files: dict[str, Any]
) -> dict[str, Any]:
    """A function for `confirm` or `approve` takes what it names. Any other is given all that the tool is."""
    arguments = typed(tool, run.arguments) | files
    whole = dict(arguments)
    whole |= {USER: context.user} if tool.takes_user else {}
    whole |= {CONTEXT: context} if tool.takes_context else {}
    if function in (tool.function, tool.check):
        return whole | ({tool.key: run.key} if tool.key and run.key else {})
    parameters = inspect.signature(function).parameters
    offered = {USER: context.user, CONTEXT: context} | arguments
    named = {name: value for name, value in offered.items() if name in parameters}
    return whole | named if any(each.kind is each.VAR_KEYWORD for each in parameters.values()) else named
