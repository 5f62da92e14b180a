"""No claim or promise of something that nobody did."""

import re

from threadkeep.reply.guard.grounds import Grounds
from threadkeep.reply.guard.phrases import asserted, phrase, spelt_out
from threadkeep.reply.guard.status import affirms

_KINDS = ("about_refund", "about_cancel", "about_replace", "about_return", "about_credit")


def false_claim(words: str, grounds: Grounds, *, commercial: bool) -> str | None:
    for claim in asserted("transfer", words):
        # A tool of the bot's own may really have opened a ticket.
        results = (spelt_out(run.content) for run in grounds.runs if run.outcome == "ok")
        if not any(phrase("transfer").search(result) for result in results):
            return claim[0]
    if not grounds.people and (offer := phrase("offer_of_person").search(words)):
        return offer[0]
    for name in ("done", "promised", "done_to_it", "promised_to_it") if commercial else ("done", "promised"):
        for claim in asserted(name, words):
            if not _is_backed(claim, grounds, done=name.startswith("done")):
                return claim[0]
    return None


def _is_backed(claim: re.Match[str], grounds: Grounds, *, done: bool) -> bool:
    kind = _kind(claim[0])
    for run in grounds.runs:
        result = spelt_out(run.content)
        if run.changes and run.outcome == "ok":
            told = f"{spelt_out(run.tool)} {result}"
            if affirms(told, kind) if kind else not _kind(spelt_out(run.tool)):
                return True
        elif run.outcome in ("ok", "refused") and (_tells_of(result, kind, done=done) or _records(result, kind)):
            return True
    told = spelt_out(" ".join(grounds.articles))
    # "You will be refunded within 5 days" can retell a policy. "I will refund you" cannot.
    retells_policy = not done and not phrase("first_person").match(claim[0]) and kind and phrase(kind).search(told)
    return bool(retells_policy) or _tells_of(told, kind, done=done)


def _kind(words: str) -> str | None:
    """None for any other change."""
    return next((kind for kind in _KINDS if phrase(kind).search(words)), None)


def _tells_of(text: str, kind: str | None, *, done: bool) -> bool:
    claims = [*asserted("done", text), *asserted("done_to_it", text)]
    if not done:
        claims += (claim for claim in asserted("promised", text) if phrase("first_person").match(claim[0]))
    return any(_kind(claim[0]) == kind for claim in claims)


def _records(result: str, kind: str | None) -> bool:
    """Whether a lookup shows it as an order's state, or as the value of a field."""
    if kind is None:
        return False
    state = {"about_refund": "refunded", "about_cancel": "cancelled", "about_return": "returned"}.get(kind)
    field = rf": {phrase(kind).pattern}|{phrase(kind).pattern}(?: status)?: {phrase('arranged').pattern}"
    return bool(state and affirms(result, state)) or bool(re.search(field, result))
