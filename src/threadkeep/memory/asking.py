"""Whether a text asks for a fact: the assistant of the user, or the user of the assistant."""

import re
from collections.abc import Mapping
from functools import lru_cache

from threadkeep.bot.definition import FactRule
from threadkeep.memory.naming import either, subjects, terms

_SENTENCE = re.compile(r"(?<=[.?!])\s+|\n+")
_ADVERBS = r"(?:(?:please|kindly|also|just|first|now|still|only|actually|do) ){0,3}"
_COMMAND_STARTS = r"(?:^|[,:] |\b(?:please|kindly|you|you'll|you'd|you can|you could|just|first|to|mind|by|also|and) )"
_COMMAND = either(
    r"provid(?:e|ing)|giv(?:e|ing)|shar(?:e|ing)|(?:re-?)?enter(?:ing)?|(?<!and )send(?:ing)?|tell(?:ing)? (?:me|us)",
    r"type|paste|supply|specify|state|repeat|spell|leave|reply with|remind me(?: of)?|let (?:me|us) (?:know|have)",
    r"(?:(?<!to )|(?<=you to ))(?:confirm|verify)(?:ing)?",
)
_REQUEST = either(
    r"what(?:'?s| is| was| are| would be| about)",
    rf"(?:can|could|may|might) (?:i|we) {_ADVERBS}(?:have|get|ask(?: you)?(?: for)?|take|know|grab|confirm|verify)",
    rf"(?:(?:i|we)(?:'ll|'d| will| would|(?:'m| am) going to)? |^){_ADVERBS}(?:need|require|(?<=d )like)"
    r"(?: to (?:know|have|get|confirm|verify|ask for)| is)?",
    rf"(?:do|would) you {_ADVERBS}(?:happen to )?(?:have|know|remember)|(?:if|have) you (?:have|got)",
    rf"(?:start|begin) (?:off )?(?:with|by getting|by asking for)|(?:let me|let's) {_ADVERBS}(?:get|have|take|grab)",
    rf"{_COMMAND_STARTS}{_COMMAND}(?: me| us)?(?: with| over)?",
)
_NO_REQUEST = re.compile(
    r"(?:n't|\b(?:not|never|no need|no longer|thanks for|thank you for|able|like me|want me"
    r"|(?<!can )(?<!may )(?:i|we)(?: can| will|'ll)?))(?: need| have| you)?(?: to)? ?$"
)
# Other things asked for in the same breath: "your username, email and order number".
_LISTED = (
    r"(?:(?!(?:to|for|about|of|with|in|on|at|by|from|that|if|when|why|how|i|we|is|was|my|our|more)\b)"
    r"[\w#'()-]{1,30}[,:/ ]{1,3}|as well as |along with |of the following\W{1,3}|& ){0,12}?"
)
# What may follow the fact's name in a request. Its value may not.
_ENDS = either(
    r" ?(?:[?.!,;/)&]|:?$|[-–—] |\((?!\S{0,30}[\d@]))",
    r" (?:and|or|please|so|for|to|as|that|which|you|on|in|from|with|along|before|if|when|because|then|should|did|do)\b",
    r" (?:would|can|associated|linked|used|again|though|also|too|first|now|here|below|handy|at hand|available)\b",
    r" (?:real quick|e-?mail|username|phone|\w+ (?:id|number)|of (?:the|your|that|this) (?:order|purchase|account))\b",
    r" (?:is|was)\b(?! [\w#])",
)
_NOT_AFTER = {
    "name": ("user", "product", "item", "brand", "company", "street", "file", "maiden", "'s"),
    "email": ("confirmation", "our", "that", "this"),
}
_OTHER_WAYS = {
    "name": r"who (?:am i|do i have the pleasure of) (?:speak|talk|chatt)ing|what (?:should|can|may|do) i call you",
    "email": r"(?:which|what) address (?:should|can|shall) (?:i|we) (?:e-?mail|write)",
    "phone": r"(?:which|what|best) number (?:\w+ ){1,3}(?:call|reach|text)",
}

_SAID = r"(?:ask\w*|give|gave|given|say|said|tell|told|mention\w*|talk\w*|provided?|discuss\w*|referring)"
_TELL_ME = either(
    r"what(?:'?s| is| was| are| were)|remind me(?: of)?|tell me|repeat|read back",
    r"(?:you|u) (?:still )?(?:remember|recall|know|have|got)",
)
_RECALL_ENDS = either(
    r" ?(?:[?.!,]|$)",
    r" (?:again|and|is|was|please|that i|i (?:gave|told|said|mentioned)|from (?:earlier|before))\b(?! [\w#-]*\d)",
)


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


def asks_to_forget(rules: Mapping[str, FactRule], text: str) -> tuple[str, ...]:
    """The facts that the user's `text` asks to have forgotten."""
    forget = r"(?<!n't )(?<!not )(?<!i )\b(?:forget|erase) my "
    return tuple(name for name, rule in rules.items() if re.search(forget + terms(name, rule), _lower(text[:600])))


def _lower(text: str) -> str:
    return text.lower().replace("’", "'").replace("*", "")


@lru_cache(256)
def _request(name: str, rule: FactRule) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A quick test for any mention of the fact, and the full test for a request."""
    term = terms(name, rule)
    other_ways = _OTHER_WAYS.get(rule.kind or "") or (
        r"(?:^|, |\b(?:me|know|ask|for|about|specify|confirm|clarify|and) )which (?:of (?:your|the|these) )?"
        rf"{subjects(name, rule)}s?(?: ?\?|,| (?:do|did|are|were|would|is|was|should|shall|can|you|it|this)\b)"
    )
    not_after = "".join(rf"(?<!\b{word} )" for word in _NOT_AFTER.get(rule.kind or "", ()))
    fact = rf"(?<![\w-]){not_after}(?!(?<=an )e-?mail(?! add)){term}(?![\w'-])"
    request = either(
        rf"(?:\b|(?=[,:])){_REQUEST}[,:]? {_LISTED}{fact}(?={_ENDS})",
        rf"^(?!(?:thank|thanks|got|have|did|do|does|is|are|has|no|wrong|would|will|can|shall|should)\b){_LISTED}{fact}"
        r"(?:(?:,| and| or|/)[\w ,#]{0,40}?)?(?: is)?(?:,? please\W{0,3}| ?\?{1,3})$",
        rf"{fact} (?:is|will be) (?:required|needed)",
        rf"\b(?:which|what) {term} (?:did|do|should|shall|can|would|is|was)\b",
        other_ways,
    )
    return re.compile(either(term, other_ways)), re.compile(request)


@lru_cache(256)
def _recall(name: str, rule: FactRule) -> re.Pattern[str]:
    term = terms(name, rule)
    loose = either(term, f"{subjects(name, rule)}s?")
    listed = r"(?: \w+,| \w+ (?:\w+ )?and(?: my)?){0,3}"
    ways = [
        rf"{_TELL_ME} (?:what )?(?:my|the(?= {term} (?:again|i |that i))){listed} {term}{_RECALL_ENDS}",
        rf"(?:which|what)(?: was the| is the|'s the)? {loose} (?:(?:was|were|did|am|are|have|had|that|is it) )?"
        rf"(?:i|we)(?:'m|'re| was| were| just){{0,2}} {_SAID}\b",
        rf"(?:which|what) {loose} do you have(?: for me| on file| ?\?|$)",
        rf"(?:which|what) {loose} (?:was|is) (?:it|that|this)(?: again| about)? ?(?:\?|$)",
        rf"what did i (?:say|tell you) my {term}",
    ]
    if rule.kind == "name":
        ways.append(r"(?:who am i|who i am|what am i called)(?: again)? ?(?:[?.!]|$)")
    elif not rule.kind:
        ways.append(rf"(?:remember|recall|remind me of|what was) (?:the|that) {term}{_RECALL_ENDS}")
    return re.compile(rf"\b{either(*ways)}")
