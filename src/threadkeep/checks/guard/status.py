"""No order status without a lookup, or against it."""

import re
from collections.abc import Iterator, Sequence

from threadkeep.checks.guard.grounds import Grounds
from threadkeep.checks.guard.phrases import affirmed, asserted, phrase, spelt_out
from threadkeep.core.conversation import ToolRun

_STATES = (
    *("shipped", "moving", "nearly_there", "delivered", "waiting", "processed", "delayed", "on_time"),
    *("cancelled", "refunded", "returned", "lost"),
)
_IMPLIES = {
    "delivered": {"shipped", "processed"},
    "nearly_there": {"shipped", "moving", "processed"},
    "moving": {"shipped", "processed"},
    "shipped": {"moving", "processed"},
}
_ENDED = {"delivered", "cancelled", "refunded", "returned", "lost"}
_NUMBER = re.compile(r"\d{3,}")
_ANSWERED = ("ok", "not_found", "refused")


class Statuses:
    """Follows which order a reply is speaking of."""

    def __init__(self, grounds: Grounds) -> None:
        self._grounds, self._commercial = grounds, grounds.business or bool(grounds.runs)
        self._order: str | None = None

    def false_claim(self, words: str) -> str | None:
        for claim in self._claims(words):
            named = phrase("your_order").search(claim[0]) or phrase("code").match(claim[0])
            if named and (number := _NUMBER.search(named[0])):
                self._order = number[0]
            if not self._holds(claim, words):
                return claim[0]
        return None

    def other_words(self, words: str) -> str:
        """The sentence without what it says of an order's status."""
        for claim in reversed(list(self._claims(words))):
            words = f"{words[: claim.start()]}…{words[claim.end() :]}"
        return words

    def _claims(self, words: str) -> Iterator[re.Match[str]]:
        subject = phrase("the_order" if self._commercial else "your_order")
        for claim in asserted("status_of_any", words):
            if subject.search(words, max(0, claim.start() - 200), claim.end()) or (
                self._commercial and claim[0].startswith("status")
            ):
                yield claim

    def _holds(self, claim: re.Match[str], words: str) -> bool:
        said, report = _named_states(claim[0]), self._report(words[: claim.end()][-200:])
        rest = re.split(r"[,;]| and | but ", words[claim.end() : claim.end() + 60])[0]
        if report is None:
            told = spelt_out(" ".join(self._grounds.articles))
            if _is_forecast(claim[0]):
                return bool(told) and all(day in told for day in phrase("day").findall(rest))
            return any(said & _named_states(each[0]) for each in asserted("status_of_any", told))
        states = states_in(report)
        if any(day not in report for day in phrase("day").findall(rest)) and not re.search(r"\d{4}-\d\d", report):
            return False
        if _is_forecast(claim[0]):
            return not states & _ENDED and bool(states or re.search("arriv|deliver|eta", report))
        if phrase("negation").search(claim[0]):
            return bool(states or _named_states(report)) and not said & states
        return said <= states

    def _report(self, words: str) -> str | None:
        """What the latest lookup said of the order in hand: nothing if it was not found, None if there was none."""
        runs = [run for run in self._grounds.runs if run.outcome in _ANSWERED]
        looked_up = {number for run in runs for number in _NUMBER.findall(str(list(run.arguments.values())))}
        named = [number for number in _NUMBER.findall(words) if number in looked_up]
        order = (named[-1] if named and self._order in (None, *looked_up) else self._order) or self._in_hand(runs)
        self._order = order
        reports = [
            _part_about(order, run) for run in reversed(runs) if not order or order in f"{run.arguments} {run.content}"
        ]
        for report in reports:
            if not report or _named_states(report):
                return report
        return reports[0] if reports else None

    def _in_hand(self, runs: Sequence[ToolRun]) -> str | None:
        """The order that the user last named, if tools take one, or else the one last looked up."""
        rules, known = self._grounds.rules, self._grounds.known
        for run in reversed(runs):
            for name, value in run.arguments.items():
                current = known[name][0] if known.get(name) and name in rules and rules[name].pattern else value
                if "@" not in str(value) and (number := _NUMBER.search(str(current))):
                    return number[0]
        return None


def states_in(report: str) -> set[str]:
    """The states that a tool's result affirms, and those that follow from them."""
    states = {state for state in _STATES if any(affirmed(report, each) for each in phrase(state).finditer(report))}
    states = states.union(*(_IMPLIES.get(state, ()) for state in states))
    return states - {"moving", "nearly_there", "waiting"} if states & _ENDED else states


def _named_states(words: str) -> set[str]:
    return {state for state in _STATES if phrase(state).search(words)}


def _is_forecast(claim: str) -> bool:
    return bool(phrase("will_arrive").search(claim))


def _part_about(order: str | None, run: ToolRun) -> str:
    """A result that lists several orders speaks of each from its number up to the next."""
    report = spelt_out(run.content)
    if run.outcome == "not_found" or (run.outcome == "refused" and not _named_states(report)):
        return ""
    if run.changes and run.outcome == "ok":
        report += " " + " ".join(state for state in ("cancelled", "refunded") if state[:6] in run.tool)
    if not order or order in str(run.arguments):
        return report
    part = report[report.find(order) + len(order) :]
    return re.split(rf"(?<![\d.-])\d{{{len(order)}}}(?![\d-])|(?<=[a-z]-)\d{{{len(order)}}}\b", part)[0]
