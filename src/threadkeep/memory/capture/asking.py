"""Whether a text asks for a fact: the assistant of the user, or the user of the assistant."""

import re
from collections.abc import Mapping
from functools import lru_cache

from threadkeep.bot.definition import FactRule

NUMBER_WORDS = r"(?:numbers?|num|nr|no|ids?|reference|ref|code)"
_BY_KIND = {
    "name": r"(?:(?:full|first|last|given|family) ?)?name|surname",
    "email": r"e-?mail(?: address| id)?",
    "phone": r"(?:(?:tele|cell ?)?phone|mobile|cell|contact|callback) (?:number|no|#)|(?:tele)?phone",
}

# Other things asked for in the same breath: "your username, email and order number".
_LISTED = (
    r"(?:(?!(?:to|for|about|of|with|in|on|at|by|from|that|if|when|why|how|i|we|you|is|was|my|our|more)\b)"
    r"[\w#'()-]+[,:/ ]+|as well as |along with |of the following\W+|& ){0,12}?"
)
_REQUEST = r"""
    what(?:'?s|\ is|\ was|\ are|\ would\ be|\ about)?
  | (?:can|could|may|might)\ (?:i|we)\ (?:(?:please|also|just|first|now|kindly)\ )*(?:have|get|ask(?:\ you)?(?:\ for)?|take|know|grab|confirm|verify)
  | (?:(?:i|we)(?:'ll|'d|\ will|\ would|'m\ going\ to|\ am\ going\ to)?|^)\ ?(?:(?:just|also|first|still|now|do|only|actually)\ )*
    (?<!you\ )(?:need|require|(?<=d\ )like)(?:\ to\ (?:know|have|get|confirm|verify|ask\ for)|\ is)?
  | (?:do|would)\ you\ (?:also\ |happen\ to\ )?(?:have|know|remember)|(?:if|have)\ you\ (?:have|got)|(?:start|begin)\ (?:off\ )?(?:with|by\ (?:getting|asking\ for))
  | (?:let\ me|let's)\ (?:just\ |first\ )?(?:get|have|take|grab)
  | (?:^|[,:]\ |\b(?:please|kindly|you|you'll|you'd|just|first|to|mind|by|also|(?<=you\ )c(?:ould|an)|and(?!\ send))\ )
    (?:provid(?:e|ing)|giv(?:e|ing)|shar(?:e|ing)|(?:re-?)?enter(?:ing)?|tell(?:ing)?\ (?:me|us)|send(?:ing)?|type|paste|supply|specify|state
      |(?<!to\ )(?:confirm|verify)(?:ing)?|(?<=you\ to\ )(?:confirm|verify)|repeat|spell|remind\ me(?:\ of)?|let\ (?:me|us)\ (?:know|have)|reply\ with|leave)
    (?:\ me|\ us)?(?:\ with|\ over)?
"""
_NO_REQUEST = re.compile(
    r"(?:\b(?:not|never|no need|no longer|thanks for|thank you for|(?<!can )(?<!may )(?:i|we)(?: can| will|'ll)?|able|like me|want me)|n't)(?: need| have| you)?(?: to)? ?$"
)
# What shows that the fact's name ends here, and that no value follows it.
_ENDS = r"""(?![\w'-])(?=\s*(?:[?.!,;/)&]|:?$|[-–—]\ |\((?!\S*[\d@]))|\ (?:and|or|please|so|for|to|as|that|which|you|associated|linked|used
    |(?:account|order)\ (?:id|number)|e-?mail|username|phone|on|in|from|with|again|though|also|handy|first|too|before|if|when|because|then|here|now|below|real|at\ hand|available|should|did|do|would|can
    |along|of\ (?:the|your|that|this)\ (?:order|purchase|account)|(?:is|was)\b(?!\ \w|\ \#))\b)"""
_OTHER_NAME = (
    r"(?<!user\ )(?<!product\ )(?<!item\ )(?<!brand\ )(?<!company\ )(?<!street\ )(?<!file\ )(?<!'s\ )(?<!maiden\ )"
)
_OTHER_WAYS = {
    "name": r"who (?:am i|do i have the pleasure of) (?:speak|talk|chatt)ing|what (?:should|can|may|shall|do) i call you",
    "email": r"(?:which|what) (?:e-?mail )?address (?:should|can|shall) (?:i|we) (?:e-?mail|write)",
    "phone": r"(?:which|what|best) number (?:\w+ ){1,3}(?:call|reach|text)",
}
_SENTENCE = re.compile(r"(?<=[.?!])\s+|\n+")


def subject(name: str, rule: FactRule) -> str:
    """What the fact is of: "order" for an order number."""
    label = rule.label(name).lower()
    return re.sub(rf"^(?:the|an?|your|their) |\s{NUMBER_WORDS}\b.*|\s*[(,].*", "", label)


def terms(name: str, rule: FactRule) -> str:
    """A regular expression for the ways to name the fact in lower-case text."""
    if rule.kind:
        return f"(?:{_BY_KIND[rule.kind]})"
    declared = re.sub(rf"\s{NUMBER_WORDS}$", "", name.lower().replace("_", " "))
    subjects = "|".join(map(re.escape, dict.fromkeys([subject(name, rule), declared])))
    numbered = rf"(?:{subjects})[ _-]?(?:{NUMBER_WORDS}(?: number)?|#)|(?:number|id) (?:of|for) (?:the|your|that) (?:{subjects})"
    if re.search(rf"\b{NUMBER_WORDS}\b", f"{rule.label(name)} {name}".lower().replace("_", " ")):
        return f"(?:{numbered})"
    return f"(?:{numbered}|{subjects})"


def asks_for(name: str, rule: FactRule, text: str) -> bool:
    """Whether the assistant's `text` requests the fact, rather than mentioning it or confirming its value."""
    mention, request = _request(name, rule)
    sentences = (" ".join(sentence.split()) for sentence in _SENTENCE.split(_lower(text)) if mention.search(sentence))
    return any(
        not _NO_REQUEST.search(sentence, max(0, match.start() - 30), match.start())
        for sentence in sentences
        for match in request.finditer(sentence)
    )


def asked_about(rules: Mapping[str, FactRule], text: str) -> tuple[str, ...]:
    """The facts that the user's `text` asks to have repeated back."""
    text = " ".join(_lower(text).split())
    return tuple(name for name, rule in rules.items() if _recall(name, rule).search(text))


def _lower(text: str) -> str:
    return text.lower().replace("’", "'").replace("*", "")


@lru_cache(256)
def _request(name: str, rule: FactRule) -> tuple[re.Pattern[str], re.Pattern[str]]:
    term, thing = terms(name, rule), re.escape(subject(name, rule))
    other_ways = _OTHER_WAYS.get(rule.kind or "") or (
        rf"(?:^|, |(?:me|know|ask|for|about|specify|confirm|clarify|and) )which (?:of (?:your|the|these) )?{thing}s?"
        r"(?: ?\?|,| (?:do|did|are|were|would|is|was|should|shall|can|you|it|this)\b)"
    )
    which = rf"\b(?:which|what) {term} (?:did|do|should|shall|can|would|is|was)\b"
    fact = rf"{_OTHER_NAME}(?<!an\ )(?<![\w-])" if rule.kind == "name" else r"(?<![\w-])(?!(?<=an\ )email(?!\ add))"
    fact += f"(?-x:{term})"
    listed = f"(?-x:{_LISTED})"
    request = rf"""
        (?:\b|(?=[,:]))(?:{_REQUEST})[,:]?\ {listed}{fact}{_ENDS}
      | ^(?!(?:thank|got|have|did|does|is|are|has|no|wrong)){listed}{fact}(?:(?:,|\ and|\ or|/)[\w\ ,#]{{0,40}}?)?(?:\ is)?(?:,?\ please\W*|\ ?\?+)$
      | {fact}\ (?:is|will\ be)\ (?:required|needed)
      | (?-x:{which}|{other_ways})
    """
    return re.compile(f"{term}|{other_ways}"), re.compile(request, re.VERBOSE)


@lru_cache(256)
def _recall(name: str, rule: FactRule) -> re.Pattern[str]:
    term = terms(name, rule)
    loose = f"(?:{term}|{re.escape(subject(name, rule))}s?)"
    said = r"(?:ask|asked|asking|give|gave|given|say|said|tell|told|mention|mentioned|talk|talking|talked|provide|provided|discuss\w*|referring)"
    ends = r"(?= ?(?:[?.!,]|$)| (?:again|and|is|was|please|i (?:gave|told|said|mentioned)|that i|from (?:earlier|before))\b(?! \w*\d))"
    ask = r"(?:what(?:'?s| is| was| are| were)|(?:you|u) (?:still )?(?:remember|recall|know|have|got)|remind me(?: of)?|tell me|repeat|read back)"
    ways = [
        rf"\b{ask} (?:what )?(?:my|the(?= {term} (?:again|i |that i)))(?: \w+,| \w+ (?:\w+ )?and(?: my)?){{0,3}} {term}{ends}",
        rf"\b(?:remember|recall|remind me of|what was) (?:the|that) {term}{ends}" if not rule.kind else "(?!)",
        rf"\b(?:which|what)(?: was the| is the|'s the)? {loose} (?:(?:was|were|did|am|are|have|had|that|is it) )?(?:i|we)(?:'m|'re| was| were| just)* {said}\b",
        rf"\b(?:which|what) {loose} (?:do you have(?: for me| on file| ?\?|$)|(?:was|is) (?:it|that|this)(?: again| about)? ?(?:\?|$))",
        rf"\bwhat did i (?:say|tell you) my {term}",
    ]
    if rule.kind == "name":
        ways.append(r"\b(?:who am i|who i am|what am i called)(?: again)? ?(?:[?.!]|$)")
    return re.compile("|".join(ways))
