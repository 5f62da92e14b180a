"""Holding what models cost to the daily caps.

Each cap has two counters in the store: what was spent, and what is reserved for calls in flight. A call starts only
while the two together are below the cap, so however many start at once, the cap is passed by one call at most.
Anonymous web visitors have caps by default: one for them all, and one for each network address.
"""

import asyncio
import hashlib
import json
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from time import monotonic
from typing import Any, Literal, NamedTuple

from threadkeep.bot.wordings import Wordings
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.outbox import with_notice
from threadkeep.core import telemetry
from threadkeep.core.cleaning import clean
from threadkeep.core.conversation import Conversation, ModelCall, Usage, User, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.models import tokens
from threadkeep.models.choose import Models
from threadkeep.models.failures import FailedCall
from threadkeep.models.protocol import Completion, Model, Request
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import label

WAIT_SECONDS = 10
"""How long a call waits for others to give back what they reserved and did not use."""
ADDRESS_SHARE = 0.1
"""How much of the guests' cap one network address may use."""
NEAR = 0.8
NEAR_CAP, CAP_REACHED = "spend.near_cap", "spend.cap_reached"
_SETTINGS = {
    "everyone": "THREADKEEP_SPEND_CAP",
    "guests": "THREADKEEP_GUEST_SPEND_CAP",
    "address": "THREADKEEP_GUEST_SPEND_CAP",
}
_ANSWER_KEPT = 300
_UNITS_PER_DOLLAR = 1e9
_BILLED_FAILURES = ("model_timeout", "model_cut_off", "model_refused")


_Kind = Literal["user", "everyone", "guests", "address"]


def network_of(address: str) -> str:
    """One of a million groups. Thousands of addresses share each, so it cannot be turned back into one."""
    return hashlib.sha256(address.encode()).hexdigest()[:5]


class _Cap(NamedTuple):
    kind: _Kind
    spent: str
    reserved: str
    units: float
    seconds_left: float


@dataclass(frozen=True)
class Spending:
    conversations: Conversations
    settings: Settings
    say: Wordings
    models: Models
    _dearest: dict[str, float] = field(default_factory=dict, init=False)
    """Each model's dearest call so far, to reserve by when a model object reports costs and has no price."""

    def meter(self, conversation: Conversation) -> "Meter":
        return Meter(self, conversation)

    def is_capped(self, conversation: Conversation) -> bool:
        return bool(self._caps(conversation, self.models.main))

    async def check(self, conversation: Conversation) -> None:
        for cap in self._caps(conversation, self.models.main):
            if await self._add(cap.spent, 0, cap) >= cap.units:
                raise self._refusal(cap, conversation.customer.language)

    @asynccontextmanager
    async def reserve(
        self, conversation: Conversation, model: Model, request: Request
    ) -> AsyncIterator[list[Usage | None]]:
        """Set aside the most that the call can cost. Append what it used, or None if that is unknown, to settle."""
        used: list[Usage | None] = []
        caps = self._caps(conversation, model)
        most = self._most(model, request) if caps else 0
        async with AsyncExitStack() as reservations:
            for cap in caps:
                await reservations.enter_async_context(self._room_under(cap, round(most * _UNITS_PER_DOLLAR)))
            try:
                yield used
            finally:
                dollars = sum(self._dollars(model, usage) if usage else most for usage in used)
                self._dearest[model.name] = max(dollars, self._dearest.get(model.name, 0))
                caps = caps or self._caps(conversation, model)  # This call may be the first to show that it costs.
                if caps and dollars:
                    await _shielded(self._charge(conversation, caps, round(dollars * _UNITS_PER_DOLLAR)))

    def _most(self, model: Model, request: Request) -> float:
        rounds = sum(bool(line.calls) for line in request.lines)  # Each goes back with its reasoning.
        most = Usage(tokens.count_request(request) + rounds * request.max_tokens, 0, request.max_tokens, None)
        return self._dollars(model, most) or self._dearest.get(model.name, 0)

    def _dollars(self, model: Model, usage: Usage) -> float:
        """A model with no price is counted at the main model's."""
        if usage.cost is not None:
            return usage.cost
        costs = (self.models.estimate(each, usage.input, usage.output).cost for each in (model, self.models.main))
        return next((cost for cost in costs if cost is not None), 0)

    @asynccontextmanager
    async def _room_under(self, cap: _Cap, units: int) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + WAIT_SECONDS
        while True:
            async with self._reserved(cap, units) as by_others:
                # A call is charged before its reservation ends, so read in this order it is never missed.
                spent = await self._add(cap.spent, 0, cap)
                if spent + by_others < cap.units:
                    yield
                    return
            if spent >= cap.units or loop.time() > deadline:
                raise self._refusal(cap)
            await asyncio.sleep(random.uniform(0.05, 0.5))

    @asynccontextmanager
    async def _reserved(self, cap: _Cap, units: int) -> AsyncIterator[int]:
        adding = asyncio.create_task(self._add(cap.reserved, units, cap))

        async def give_back() -> None:
            await asyncio.wait([adding])
            if not adding.exception():
                await self._add(cap.reserved, -units, cap)

        try:
            yield await asyncio.shield(adding) - units
        finally:
            await _shielded(give_back())

    async def _charge(self, conversation: Conversation, caps: list[_Cap], units: int) -> None:
        """Only one call, on one worker, takes a counter past a mark, and so the team is told once."""
        totals = {cap: await self._add(cap.spent, units, cap) for cap in caps}
        for cap, total in totals.items():
            if total - units < cap.units <= total and await self._is_news(cap):
                await self._tell_the_team(conversation, CAP_REACHED, cap, total)
            elif total - units < NEAR * cap.units <= total and cap.kind in ("everyone", "guests"):
                await self._tell_the_team(conversation, NEAR_CAP, cap, total)

    async def _is_news(self, cap: _Cap) -> bool:
        """The day's first address counts, since it may be a proxy that all visitors come through."""
        if cap.kind == "address":
            return await self._add(f"addresses_capped:{now().date()}", 1, cap) == 1
        return cap.kind != "user"

    async def _tell_the_team(self, conversation: Conversation, event: str, cap: _Cap, total: int) -> None:
        """The notices go through the outbox of the conversation whose call it was."""
        dollars = round(cap.units / _UNITS_PER_DOLLAR, 6)
        data = {"cap": cap.kind, "dollars": dollars, "spent": round(total / _UNITS_PER_DOLLAR, 6)}
        body = {"type": event, "timestamp": now().isoformat(), "data": data}
        telemetry.log.warning("%s", in_words(self.say, body))

        def with_notices(current: Conversation) -> Change:
            if self.settings.webhook_url:
                current = with_notice(current, "webhook", body)
            if self.settings.operator_emails:
                current = with_notice(current, "operator_mail", body)
            return Change(current)

        await self.conversations.update(conversation, with_notices, renew=False)

    async def _add(self, counter: str, units: int, cap: _Cap) -> int:
        return (await self.conversations.store.count(counter, units, cap.seconds_left)).total

    def _refusal(self, cap: _Cap, language: str | None = None) -> ThreadkeepError:
        return ThreadkeepError(
            "spend_cap", self.say.speaking(language)("error_spend_cap"), retry_after=cap.seconds_left
        )

    def _caps(self, conversation: Conversation, model: Model) -> list[_Cap]:
        """The caps that apply, the narrowest first, so that a call which must wait holds up nobody else."""
        settings, network = self.settings, conversation.customer.network
        caps = [_cap("user", conversation.user, settings.user_spend_cap)] if settings.user_spend_cap else []
        if settings.guest_spend_cap and network and User(conversation.user).guest and self._costs(model):
            # No user's id has a line break, so these share a counter with nobody.
            caps.append(_cap("address", f"\n{network}", settings.guest_spend_cap * ADDRESS_SHARE))
            caps.append(_cap("guests", "\n", settings.guest_spend_cap))
        if settings.spend_cap:
            caps.append(_cap("everyone", "", settings.spend_cap))
        return caps

    def _costs(self, model: Model) -> bool:
        return bool(self._dearest.get(model.name) or self._dollars(model, Usage(1, 0, 1, None)))


def _cap(kind: _Kind, whose: str, dollars: float) -> _Cap:
    moment = now()
    midnight = datetime.combine(moment.date() + timedelta(days=1), time(), moment.tzinfo)
    spent, reserved = (label(f"{counter}:{moment.date()}", whose) for counter in ("spend", "reserved"))
    return _Cap(kind, spent, reserved, dollars * _UNITS_PER_DOLLAR, (midnight - moment).total_seconds())


def in_words(say: Wordings, event: Mapping[str, Any]) -> str:
    """A notice about a cap, for the log or an email."""
    data = event["data"]
    wording = "mail_spend_address" if data["cap"] == "address" else "mail_spend"
    return say(wording, spent=f"${data['spent']:,.2f}", cap=f"${data['dollars']:,.2f}", setting=_SETTINGS[data["cap"]])


@dataclass
class Meter:
    """Calls models for one conversation, within the caps. `usage` sums every call, also those that failed."""

    spending: Spending
    conversation: Conversation
    usage: Usage = Usage()
    calls: list[ModelCall] = field(default_factory=list)

    async def complete(
        self, model: Model, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        heard: list[str] = []

        def hear(piece: str) -> None:
            heard.append(piece)
            if on_text:
                on_text(piece)

        def count(usage: Usage, answer: str = "", error: str | None = None) -> None:
            self.usage += usage
            telemetry.count_usage(usage)
            milliseconds = round(1000 * (monotonic() - started))
            self.calls.append(ModelCall(request.purpose, model.name, usage, milliseconds, answer[:_ANSWER_KEPT], error))

        async with self.spending.reserve(self.conversation, model, request) as used:
            started = monotonic()
            try:
                answer = await model.complete(request, hear if on_text else None)
            except BaseException as cause:
                usage = _usage_of(cause, began=bool(heard))
                used.append(usage)
                sizes = tokens.count_request(request), tokens.count("".join(heard))
                error = cause.code if isinstance(cause, ThreadkeepError) else "ended_early"
                count(usage or self.spending.models.estimate(model, *sizes), error=error)
                raise
            used.append(answer.usage)
            called = ", ".join(f"{call.name}({json.dumps(call.arguments, default=str)})" for call in answer.calls)
            count(answer.usage, clean(called or ("" if request.purpose == "reply" else answer.text)))
        return answer


def _usage_of(failure: BaseException, *, began: bool) -> Usage | None:
    """What a failed call used. None if it may be billed, and the provider never said for how much."""
    if isinstance(failure, FailedCall):
        return failure.usage
    turned_away = isinstance(failure, ThreadkeepError) and failure.code not in _BILLED_FAILURES and not began
    return Usage() if turned_away else None


async def _shielded(bookkeeping: Awaitable[None]) -> None:
    """Neither a cancelled turn stops the counting, nor does a failure to count cost a reply that was paid for."""

    async def reported() -> None:
        try:
            await bookkeeping
        except ThreadkeepError as error:
            telemetry.report(error, "spend")

    await asyncio.shield(reported())
