"""No claim of something that nobody did. What can be done at all is known from the bot's own tools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from threadkeep.checks.guard.grounds import Grounds
from threadkeep.checks.guard.phrases import affirmed, asserted, clause_of, listed, phrase, spelt_out
from threadkeep.core.conversation import ToolRun
from threadkeep.search.terms import stem, terms

_IRREGULAR = {"sent": "send", "made": "make", "taken": "take", "took": "take", "given": "give", "gave": "give"}
_IRREGULAR |= {"frozen": "freeze", "froze": "freeze", "paid": "pay", "held": "hold", "sold": "sell", "bought": "buy"}
_WORD = re.compile(r"[a-z]+")
_CODE = re.compile(r"(?<![\w$.,:/-])(?=[\w-]*[a-z])(?=[\w-]*\d\d)[a-z][\w-]{4,}")
_YOU = re.compile(r"\byour?\b")
_TALK = frozenset(map(stem, listed("talk")))
_PARTICLE = re.compile(r" (?:\w+ ){0,3}?(?:off|out of|the change|care of)\b")


@dataclass(frozen=True)
class Claim:
    words: str
    verb: str
    own: bool
    """The bot says that it did this itself, so only a change can bear it out. A lookup can show a state."""
    promised: bool = False


def false_claim(words: str, grounds: Grounds) -> Claim | None:
    """`words` are one sentence, spelt out. A claim comes before a promise, which the caller may yet excuse."""
    for match in asserted("transfer", words):
        # A tool of the bot's own may really have opened a ticket.
        if not any(phrase("transfer").search(spelt_out(run.content)) for run in grounds.runs if run.outcome == "ok"):
            return Claim(match[0], "", own=True)
    if not grounds.people and (offer := phrase("offer_of_person").search(words)):
        return Claim(offer[0], "", own=True)
    if not any(run.outcome != "failed" for run in grounds.runs) and (looked := next(asserted("checked", words), None)):
        return Claim(looked[0], "", own=True)
    claims = (claim for claim in _claims(words, grounds) if not _is_backed(claim, grounds))
    return min(claims, key=lambda claim: claim.promised, default=None)


def _claims(words: str, grounds: Grounds) -> Iterator[Claim]:
    """Where the bot says that it acted, or that something has ended, any verb counts that talk cannot make true.

    In a plain statement only the verbs of its own tools do. A bot that is no business acts on nothing but an order.
    """
    own = ["deed", *(["and_deed"] if phrase("deed").search(words) else []), "promise", "doing"]
    for frame in (*own, "finished", "stated", "all_done"):
        for match in asserted(frame, words):
            verb, clause = _root(match["verb"] or "done"), clause_of(match).strip()
            claim = Claim(clause, verb, own=frame in own, promised=frame == "promise")
            acts = verb not in _TALK or bool(_PARTICLE.match(words, match.end()))
            if frame == "all_done":
                counts = bool(grounds.changes)
            elif frame == "stated":
                counts = bool(_tools_for(claim, grounds)) and not _describes(match, clause, grounds)
            else:
                on_an_order = claim.own and phrase("your_order").match(words, match.end() + 1)
                counts = bool(_tools_for(claim, grounds) or (acts and (grounds.business or on_an_order)))
            if counts:
                yield claim


def _describes(match: re.Match[str], clause: str, grounds: Grounds) -> bool:
    """Whether it says how things go in general, or gives the history of something that was looked up."""
    general = (match[0].startswith("are ") and not _YOU.search(clause)) or "fully " in match[0]
    looked_up = any(run.outcome == "ok" and not run.changes for run in grounds.runs)
    return general or (looked_up and bool(phrase("history").search(match[0])))


def _is_backed(claim: Claim, grounds: Grounds) -> bool:
    made = [run for run in grounds.runs if run.changes and run.outcome == "ok" and run.tool not in grounds.unfinished]
    tools, codes = _tools_for(claim, grounds), _CODE.findall(claim.words)
    # With no tool of that verb, it is another word for whichever change was made, or a part of it.
    fitting = [run for run in made if not tools or run.tool in tools or _tells_of(run, claim)]
    if any(not codes or any(code in spelt_out(f"{run.arguments} {run.content}") for code in codes) for run in fitting):
        return True
    shown = (run for run in grounds.runs if run.outcome in ("ok", "refused") and not run.changes)
    if not claim.own and any(_tells_of(run, claim) for run in shown):
        return True
    told = spelt_out(" ".join(grounds.articles))
    # "We will refund you within 5 days" can retell a policy. "I will refund you" cannot.
    general = not (claim.own or " been " in claim.words or _YOU.search(claim.words))
    if general or (claim.promised and claim.words.startswith("we ")):
        return claim.verb in map(_root, _WORD.findall(told))
    by_a_colleague = (match for frame in ("deed", "promise", "finished") for match in asserted(frame, told))
    return any(_root(match["verb"]) == claim.verb for match in by_a_colleague)


def _tools_for(claim: Claim, grounds: Grounds) -> list[str]:
    """The changing tools that have this verb. Of several, those whose noun the clause names, if it names any."""
    named = [name for name, about in grounds.changes.items() if claim.verb in _verbs(name, about)]
    said = set(terms(claim.words))
    return [name for name in named if _nouns(name) & said - {claim.verb}] or named


def _tells_of(run: ToolRun, claim: Claim) -> bool:
    """Whether the result has the verb as something that holds. "Can be cancelled" and "cancelled: false" do not."""
    report = spelt_out(run.content)
    return any(
        _root(word[0]) == claim.verb and affirmed(report, word)
        for word in _WORD.finditer(report)
        if word[0][0] == claim.verb[0]
    )


@lru_cache(1024)
def _verbs(name: str, description: str) -> set[str]:
    """A tool's name and its description each open with its verb."""
    return {_root(words[0]) for words in (_words(name), _words(description)) if words}


@lru_cache(1024)
def _nouns(name: str) -> set[str]:
    return set(terms(" ".join(_words(name)[1:])))


def _words(text: str) -> list[str]:
    return _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _root(verb: str) -> str:
    return stem(_IRREGULAR.get(verb, verb))
