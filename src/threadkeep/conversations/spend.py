"""Counting what models cost against the daily caps."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from threadkeep import telemetry
from threadkeep.bot.wordings import Wordings
from threadkeep.conversation import Usage, now
from threadkeep.errors import ThreadkeepError
from threadkeep.settings import Settings
from threadkeep.stores.protocol import Counters
from threadkeep.stores.records import label

_UNITS_PER_DOLLAR = 1e9


@dataclass(frozen=True)
class Spending:
    counters: Counters
    settings: Settings
    say: Wordings

    async def check(self, user: str) -> None:
        for counter, cap, seconds_left in self._caps(user):
            if (await self.counters.count(counter, 0, seconds_left)).total >= cap * _UNITS_PER_DOLLAR:
                raise ThreadkeepError("spend_cap", self.say("error_spend_cap"), retry_after=seconds_left)

    async def record(self, user: str, usage: Usage) -> None:
        telemetry.count_usage(usage)
        try:
            for counter, _, seconds_left in self._caps(user) if usage.cost else ():
                await self.counters.count(counter, round((usage.cost or 0) * _UNITS_PER_DOLLAR), seconds_left)
        except ThreadkeepError as error:
            telemetry.report(error, "spend")

    def _caps(self, user: str) -> Iterator[tuple[str, float, float]]:
        for whose, cap in ((user, self.settings.user_spend_cap), ("", self.settings.spend_cap)):
            if cap:
                moment = now()
                midnight = datetime.combine(moment.date() + timedelta(days=1), time(), moment.tzinfo)
                yield label(f"spend:{moment.date()}", whose), cap, (midnight - moment).total_seconds()
