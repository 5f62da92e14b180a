"""Counting what models cost against the daily caps."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from threadkeep.conversation import Usage, now
from threadkeep.errors import ThreadkeepError
from threadkeep.stores.records import label
from threadkeep.turn import telemetry
from threadkeep.turn.runtime import Runtime

_UNITS_PER_DOLLAR = 1e9


async def check(runtime: Runtime, user: str) -> None:
    for counter, cap, seconds_left in _caps(runtime, user):
        if (await runtime.store.count(counter, 0, seconds_left)).total >= cap * _UNITS_PER_DOLLAR:
            raise ThreadkeepError("spend_cap", runtime.say("error_spend_cap"), retry_after=seconds_left)


async def record(runtime: Runtime, user: str, usage: Usage) -> None:
    telemetry.count_usage(usage)
    try:
        for counter, _, seconds_left in _caps(runtime, user) if usage.cost else ():
            await runtime.store.count(counter, round((usage.cost or 0) * _UNITS_PER_DOLLAR), seconds_left)
    except ThreadkeepError as error:
        telemetry.report(error, "spend")


def _caps(runtime: Runtime, user: str) -> Iterator[tuple[str, float, float]]:
    for whose, cap in ((user, runtime.settings.user_spend_cap), ("", runtime.settings.spend_cap)):
        if cap:
            moment = now()
            midnight = datetime.combine(moment.date() + timedelta(days=1), time(), moment.tzinfo)
            yield label(f"spend:{moment.date()}", whose), cap, (midnight - moment).total_seconds()
