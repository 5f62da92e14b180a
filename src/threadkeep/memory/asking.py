"""What people call a declared fact, and whether a text asks for one or asks to forget it.

Every pattern here is English, and for lower-case text.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from threadkeep.bot.definition import FactRule
from threadkeep.search.cutting import sentences

NUMBER = r"(?:numbers?|num|nr|no|ids?|reference|ref|code)"
_BY_KIND = {
    "name": r"(?:(?:full|first|last|given|family) ?)?name|surname",
    "email": r"e-?mail(?: address| id)?",
    "phone": r"(?:(?:tele|cell ?)?phone|mobile|cell|contact|callback) (?:number|no|#)|(?:tele)?phone",
}

_READ_CHARACTERS = 600


def either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_REQUEST = either(
    r"what(?:'?s| is| was| about)",
    r"(?:can|could|may) (?:i|we)(?: \w+)? (?:have|get|ask|take)|start with",
    r"need|require|(?:do|if) you (?:\w+ )?(?:have|know)",
    r"provid\w+|giv\w+|shar\w+|enter|(?<!and )(?<!ll )send|tell|let me",
    r"(?<!can )(?<!to )(?:confirm|verify)|you to confirm",
)
_NO_REQUEST = re.compile(r"(?:n't|\b(?:not|no|for|like me))(?: need| you)?(?: to)? ?$")
# Other things asked for in the same breath: "your username, email and order number".
_NOT_LISTED = r"to|for|about|of|in|on|at|by|that|if|when|how|i|is|my|our|his|her|their|\w+'s"
_LISTED = rf"(?:(?!(?:{_NOT_LISTED})\b)[\w#'()-]{{1,30}}[,:/ ]{{1,3}}|& ){{0,12}}?"
# What may follow the fact's name in a request. Its value may not.
_ENDS = r"(?! (?:is|was) [\w#]| ?:? [\w#.-]*[\d@]| of (?:the|a) (?!order|account))"
_NOT_AFTER = r"(?<!user )(?<!product )(?<!confirmation )(?<! our )(?<!'s )(?!(?<=an )e-?mail(?! add))"


def subjects(name: str, rule: FactRule) -> str:
    """What the fact is of, by its description and by its name: "order" for an order number."""
    described = re.sub(rf"^(?:the|an?|your|their) |\s{NUMBER}\b.*|\s*[(,].*", "", rule.label(name).lower())
    named = re.sub(rf" {NUMBER}$", "", name.lower().replace("_", " "))
    return either(*(re.escape(subject) for subject in dict.fromkeys([described or named, named])))


def terms(name: str, rule: FactRule) -> str:
    """The fact itself: "order number" or "order ID", but not "order"."""
    if rule.kind:
        return either(_BY_KIND[rule.kind])
    subject = subjects(name, rule)
    numbered = either(
        rf"{subject}[ _-]?(?:{NUMBER}(?: number)?|#)", rf"(?:number|id) (?:of|for) (?:the|your|that) {subject}"
    )
    is_number = re.search(rf"\b{NUMBER}\b", f"{rule.label(name)} {name}".lower().replace("_", " "))
    return numbered if is_number else either(numbered, subject)


def asks_for(name: str, rule: FactRule, text: str) -> bool:
    """Whether the assistant's `text` requests the fact, rather than mentioning it or confirming its value."""
    mention, request = _request(name, rule)
    asking = (" ".join(sentence.split()) for sentence in sentences(_lower(text)) if mention.search(sentence))
    return any(
        not _NO_REQUEST.search(sentence, max(0, match.start() - 30), match.start())
        for sentence in asking
        for match in request.finditer(sentence)
    )


def asks_to_forget(rules: Mapping[str, FactRule], text: str) -> tuple[str, ...]:
    """The facts that the user's `text` asks to have forgotten."""
    forget, text = r"(?<!n't )(?<!not )(?<!\bi )\b(?:forget|erase) my ", _lower(text[:_READ_CHARACTERS])
    return tuple(name for name, rule in rules.items() if re.search(forget + terms(name, rule), text))


def _lower(text: str) -> str:
    return text.lower().replace("’", "'").replace("*", "")


@lru_cache(256)
def _request(name: str, rule: FactRule) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A quick test for any mention of the fact, and the full test for a request."""
    term = terms(name, rule)
    which = (
        r"who am i \w+ing"
        if rule.kind == "name"
        else rf"\bwhich {either(term, subjects(name, rule))}(?:\?| (?:do|did|are|is|you)\b)"
    )
    fact = rf"(?<![\w-]){_NOT_AFTER}{term}(?![\w'-]){_ENDS}"
    alone = rf"^(?:(?:and|your|full) )*{fact}(?:(?:,| and| or|/)[\w ,#]{{0,40}}?)?(?:,? please\W*| ?\?+)$"
    return re.compile(either(term, which)), re.compile(either(rf"\b{_REQUEST}[,:]? {_LISTED}{fact}", alone, which))
