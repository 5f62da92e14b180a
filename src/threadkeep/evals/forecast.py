"""The monthly bill for a kind of traffic, under each strategy and the full history, ready for JSON."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from threadkeep.evals.advice import advice, cheapest, missing_price
from threadkeep.evals.bill import Bill, Tariff, largest_prompt
from threadkeep.evals.traffic import DAYS_A_MONTH, Traffic

_OWN = ("reply", "more", "intent", "photo")
"""The purposes of the leading model's calls."""


def forecast(bills: Mapping[str, Bill], traffic: Traffic, tariff: Tariff, current: str) -> dict[str, Any]:
    """What `threadkeep cost --json` prints. `current` is the bot's strategy."""
    return {
        "model": tariff.model,
        "fast_model": tariff.fast_model,
        "traffic": vars(traffic) | {"system_tokens": bills[current].chats[0].fixed},
        "strategies": {name: _row(bill, traffic, tariff) for name, bill in bills.items()},
        "cheapest": cheapest(bills, tariff, caching=True),
        "cheapest_without_caching": cheapest(bills, tariff, caching=False),
        "missing_price": missing_price(bills, tariff),
        "missing_cache_price": tariff.lacks_cache_price,
        "advice": list(advice(bills, tariff, current)),
    }


def _row(bill: Bill, traffic: Traffic, tariff: Tariff) -> dict[str, Any]:
    def tokens(kind: str, *purposes: str) -> int:
        return round(bill.mean(lambda calls: sum(getattr(it, kind) for it in calls if it.purpose in purposes)) or 0)

    def costs(suffix: str, *, caching: bool) -> dict[str, Any]:
        each = bill.cost(tariff, caching=caching)
        return {
            f"cost_by_turn{suffix}": bill.by_turn(partial(tariff.cost, caching=caching)),
            f"monthly_cost{suffix}": each and round(each * traffic.conversations_per_day * DAYS_A_MONTH, 6),
        }

    inputs = bill.by_turn(lambda calls: sum(call.input for call in calls if call.purpose in _OWN))
    return {
        **{f"{kind}_tokens": tokens(kind, *_OWN) for kind in ("input", "cached", "written", "output")},
        **{f"side_{kind}_tokens": tokens(kind, "summary") for kind in ("input", "output")},
        **{f"check_{kind}_tokens": tokens(kind, "check") for kind in ("input", "output")},
        "largest_prompt": largest_prompt(bill.calls),
        "input_tokens_by_turn": [round(each or 0) for each in inputs],
        **costs("", caching=False),
        **costs("_with_caching", caching=True),
    }
