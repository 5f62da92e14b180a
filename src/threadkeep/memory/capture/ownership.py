"""Whose an email address or a phone number is, by the words that lead up to it.

Another's can be mentioned in endless ways, so a value is the user's only if the words say so, or say nothing.
"""

import re
from typing import Literal

from threadkeep.memory.capture.labels import REACH, FactContext
from threadkeep.memory.capture.lexicon import is_word
from threadkeep.memory.capture.spelling import Mention

_NOUN = r"e-?mail|mail|address|(?:tele|cell)?phone|mobile|cell|tel|whatsapp|number|contact"
_FILLER = (
    rf"{_NOUN}|it|that|this|here|s|is|its|was|be|should|would|the|new|now|one|not|id|try|use|actually|just|also|or"
    "|yes|no|ok|okay|sure|oh|oops|sorry|please|hi|hello|thanks|correct|right|meant?"
)
_CLAIMED_BEFORE = re.compile(
    rf"\b(?:my|our) (?:[\w-]+ ){{0,2}}(?:{_NOUN})\b(?! (?:for|of) (?!the (?:order|account)))"
    r"|\b(?:me|us|i'?m|i am)(?: \w+)? (?:on|at|via)\W*$|\b(?:i'?m|i am)\W*$|\bmine\b"
)
_CLAIMED_AFTER = re.compile(rf" ?(?:is|\() ?(?:mine\b|my (?:[\w-]+ ){{0,2}}(?:{_NOUN})\b)")
_ANOTHERS = re.compile(r"\b(?:your|his|her|their|(?:you|him|them) (?:on|at)|(?!(?:it|t?here|that|what|let)')\w+'s)\b")
_MEANS = re.compile(r"\b(?:with|using|under)\W*$")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_CLAUSE_END = re.compile(r"[,;|\t]|  |\s[-–—]\s|\b(?:and|but|so)\b")
_VALUE = re.compile(r"\S*[\d@]\S*")

Owner = Literal["user", "unsaid", "doubtful", "another"]


def users_own(text: str, mentions: list[Mention], context: FactContext) -> list[Mention]:
    """Those that the user gives as theirs. One that they do not plainly claim never replaces a known value."""
    owners = [_owner(text, mention) for mention in mentions]
    taken = {"user"}
    if not context.known or context.asked or "user" in owners:
        taken.add("unsaid")
    if context.asked and "user" not in owners:
        taken.add("doubtful")
    return [mention for mention, owner in zip(mentions, owners, strict=True) if owner in taken]


def is_about_another(text: str, at: int) -> bool:
    """Whether the sentence has pointed to someone else by this place."""
    return bool(_ANOTHERS.search(_sentence_before(text, at)))


def _owner(text: str, mention: Mention) -> Owner:
    sentence = _sentence_before(text, mention.start)
    clause = _CLAUSE_END.split(sentence)[-1]
    after = text[mention.end : mention.end + REACH].lower()
    claim = max((found.end() for found in _CLAIMED_BEFORE.finditer(clause)), default=0)
    if _ANOTHERS.search(clause, claim) or _ANOTHERS.match(after.removeprefix(" is").lstrip()):
        return "another"
    if claim or _CLAIMED_AFTER.match(after) or not _content(sentence):
        return "user"
    tells_more = any(is_word(word) and (len(word) > 3 or word in ("i", "my")) for word in _content(clause))
    return "doubtful" if _ANOTHERS.search(sentence) or (tells_more and not _MEANS.search(clause)) else "unsaid"


def _sentence_before(text: str, at: int) -> str:
    before = text[max(0, at - 2 * REACH) : at].lower().replace("’", "'")
    return _SENTENCE_END.split(before)[-1]


def _content(text: str) -> list[str]:
    """Its words, apart from other values and those that only present one."""
    words = re.findall(r"[^\W\d_]+", _VALUE.sub(" ", text).replace("e-mail", "email").replace("i mean", "mean"))
    return [word for word in words if not re.fullmatch(_FILLER, word)]
