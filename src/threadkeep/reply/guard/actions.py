"""No claim of something that nobody did. What can be done at all is known from the bot's own tools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from threadkeep.conversation import ToolRun
from threadkeep.reply.guard.grounds import Grounds
from threadkeep.reply.guard.phrases import affirmed, asserted, clause_of, listed, phrase, spelt_out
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
    clause: str
    own: bool
    """The bot says that it did this itself, so only a change can bear it out. A lookup can show a state."""
    promised: bool = False


def false_claim(words: str, grounds: Grounds) -> Claim | None:
    """`words` are one sentence, spelt out. A claim comes before a promise, which the caller may yet excuse."""
    for match in asserted("transfer", words):
        # A tool of the bot's own may really have opened a ticket.
        if not any(phrase("transfer").search(spelt_out(run.content)) for run in grounds.runs if run.outcome == "ok"):
            return Claim(match[0], "", words, own=True)
    if not grounds.people and (offer := phrase("offer_of_person").search(words)):
        return Claim(offer[0], "", words, own=True)
    if not any(run.outcome != "failed" for run in grounds.runs) and (looked := next(asserted("checked", words), None)):
        return Claim(looked[0], "", words, own=True)
    claims = (claim for claim in _claims(words, grounds) if not _is_backed(claim, grounds))
    return min(claims, key=lambda claim: claim.promised, default=None)


def _claims(words: str, grounds: Grounds) -> Iterator[Claim]:
    """Any verb that talk alone cannot make true counts where the bot says that it acted, or that something has ended.

    In a plain statement, only the verbs of its own tools do.
    """
    frames = ["deed", *(["and_deed"] if phrase("deed").search(words) else []), "promise", "doing"]
    for frame in (*frames, "finished", "stated", "all_done"):
        for match in asserted(frame, words):
            verb, clause = _root(match["verb"] or "done"), clause_of(match)
            claim = Claim(clause.strip(), verb, clause, own=frame in frames, promised=frame == "promise")
            tools, theirs = _tools_for(claim, grounds), bool(_YOU.search(clause))
            acts = verb not in _TALK or bool(_PARTICLE.match(words, match.end()))
            if frame == "all_done":
                counts = bool(grounds.changes)
            elif frame == "stated":
                counts = bool(tools) and not _is_general(match, clause)
            elif frame == "doing" and match.start() == match.start("verb"):
                counts = bool(tools) and words[match.end() :].startswith((" you ", " it ", " that ", " this "))
            elif grounds.prices_and_dates or grounds.patterns:
                counts = bool(tools) or (acts and (claim.own or theirs or frame == "finished"))
            else:
                # With nothing to mark it as a business, "I've added 5 to both sides" has to stay a lesson.
                addressed = theirs or re.match(r" (?:it|that|them)\b", words[match.end() :])
                about_a_tool = any(_nouns(name) & set(terms(clause)) for name in grounds.changes)
                counts = bool(
                    grounds.changes and (tools or acts) and (addressed or about_a_tool or (tools and not claim.own))
                )
                counts = counts or bool(acts and claim.own and phrase("your_order").match(words, match.end() + 1))
            if counts:
                yield claim


def _is_general(match: re.Match[str], clause: str) -> bool:
    """ "Classes are cancelled at short notice" says how things go, and "fully booked" is nobody's booking."""
    plural = match[0].startswith("are ") and not _YOU.search(clause)
    opens_a_phrase = match.start() == match.start("verb") and match.string[match.end() :][:1] == " "
    return plural or opens_a_phrase or "fully " in match[0]


def _is_backed(claim: Claim, grounds: Grounds) -> bool:
    made = [run for run in grounds.runs if run.changes and run.outcome == "ok" and run.tool not in grounds.unfinished]
    tools, codes = _tools_for(claim, grounds), _CODE.findall(claim.clause)
    # With no tool of that verb, it is another word for whichever change was made, or a part of it.
    fitting = [run for run in made if not tools or run.tool in tools or _tells_of(run, claim)]
    if any(not codes or any(code in spelt_out(f"{run.arguments} {run.content}") for code in codes) for run in fitting):
        return True
    if not claim.own or claim.promised:
        shown = (run for run in grounds.runs if run.outcome in ("ok", "refused") and not run.changes)
        if not claim.promised and any(_tells_of(run, claim) for run in shown):
            return True
        # "We will refund you within 5 days" can retell a policy. "I will refund you" cannot.
        policy = claim.clause.lstrip().startswith("we ") if claim.promised else " been " not in claim.clause
        if (
            policy
            and not _YOU.search("" if claim.promised else claim.clause)
            and _has(" ".join(grounds.articles), claim.verb)
        ):
            return True
    return any(
        _root(match["verb"]) == claim.verb
        for frame in ("deed", "promise", "finished")
        for match in asserted(frame, spelt_out(" ".join(grounds.articles)))
    )


def _tools_for(claim: Claim, grounds: Grounds) -> list[str]:
    """The changing tools that have this verb. Of several, those whose noun the clause names, if it names any."""
    named = [name for name, about in grounds.changes.items() if claim.verb in _verbs(name, about)]
    said = set(terms(claim.clause))
    return [name for name in named if _nouns(name) & said - {claim.verb}] or named


def _tells_of(run: ToolRun, claim: Claim) -> bool:
    """Whether the result has the verb as something that holds. "Can be cancelled" and "cancelled: false" do not."""
    report = spelt_out(run.content)
    return any(
        _root(word[0]) == claim.verb and affirmed(report, word)
        for word in _WORD.finditer(report)
        if word[0][0] == claim.verb[0]
    )


def _has(text: str, verb: str) -> bool:
    return verb in map(_root, _WORD.findall(text.lower()))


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
