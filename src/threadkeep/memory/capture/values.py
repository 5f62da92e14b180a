"""Identifiers, email addresses and phone numbers: which of those in a message the user means."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from phonenumbers import Leniency, PhoneNumberMatcher

from threadkeep.memory.asking import either
from threadkeep.memory.capture.labels import REACH, FactContext
from threadkeep.memory.capture.ownership import users_own
from threadkeep.memory.capture.spelling import Mention, spelling_of

EMAIL = re.compile(r"(?<![\w.%+-])\w[\w.%+'-]{0,63}@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}(?![\w@])")
_PHONE = re.compile(r"(?<![\w#@$£€+/.-])(?:\+|\(\+?)?\d(?:[ .()/-]{0,3}\d){6,40}+(?![\w@])")
PHONE_DIGITS = range(7, 16)
_EVIDENT_PHONE = re.compile(r"\+.*|\(\d{2,5}\).*|(?:1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}|0\d{2,4} \d{3,4} ?\d{3,4}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}|\d{4}/\d\d/\d\d")

MAX_MENTIONS = 200
"""Weighed for one fact in one message."""


def _cue(*patterns: str, then: str = "") -> re.Pattern[str]:
    return re.compile(either(*patterns) + then, re.IGNORECASE)


_DENIED_BEFORE = _cue(
    r"(?<!why )(?<!if )\bnot|\b(?:is|was)n['’]?t|instead of|rather than|\bignore|\bforget",
    r"\b(?:old|previous)(?: [\w-]+){1,2}(?: is| was|:)(?<!order is)(?<!order was)",
    then=r"(?: order| number| the| id)* #?$",
)
_DENIED_AFTER = _cue(
    r" (?:is|was) (?:wrong|incorrect|a typo|a mistake|the wrong (?:one|number)|my old)",
    r",? should (?:be|have been|read) \S{0,64}[\d@]",
)
_REPLACED_BY_NEXT = _cue(r"\W*(?:(?:sorry|oops|no|wait|actually|i meant?|make that|it['’]?s|it is)\W+){1,5}")
_CORRECTS = _cue(
    r"\b(?:sorry|oops|no|actually|typo|mistake|wrong|my bad)\b\D{0,30}\b(?:it['’]?s|be|(?:it|one|number) (?:is|was))",
    r"\b(?:sorry|oops|no|actually|typo|correction|i meant?|make that|try)|^(?:and|what about|how about)",
    then=r"\W*$",
)
_LISTED = _cue(r" ?(?:,|,? ?(?:and|or|&)(?: also)?|/) ?#?")
_QUANTITY_BEFORE = _cue(r"\b(?:(?<!ending )in|since|from|at|until|by|paid|cost|costs|to order|i order) $")
_QUANTITY_AFTER = _cue(
    r" ?(?:[€£$]|(?:dollars|euros|pounds|usd|eur|gbp|units|items|pieces|times|days|miles|points|of)\b)",
    r" (?:\w{1,20} ){1,2}(?:st|street|ave|avenue|road|rd)\b",
)


def find_identifiers(pattern: re.Pattern[str], text: str, context: FactContext) -> list[str]:
    mentions = spelling_of(pattern).mentions(text)
    if len(mentions) > MAX_MENTIONS:
        mentions = [mention for mention in mentions if mention.evident or mention.exact][:MAX_MENTIONS]
    names_one = any(mention.value == context.known or mention.evident for mention in mentions)
    denies_one = any(_denied(text, m) and context.label(text, m.start, m.end) != "rival" for m in mentions)
    corrects = denies_one and (names_one or not (context.known or context.rival_asked))
    meant: list[Mention] = []
    for mention in mentions:
        continues = bool(meant) and _continues(text, meant[-1], mention)
        if mention.evident or _is_meant(text, mention, context, expected=corrects or continues):
            meant.append(mention)
    return _standing(text, meant)


def find_emails(text: str, context: FactContext) -> list[str]:
    matches = islice(EMAIL.finditer(text), MAX_MENTIONS) if "@" in text else ()
    mentions = [Mention(*match.span(), match[0].lower(), evident=True) for match in matches]
    return _standing(text, users_own(text, mentions, context))


def _whole_numbers(text: str) -> Iterator[tuple[int, str]]:
    """Where each starts, and its text. With a country's code, the library knows its length and so where it ends."""
    for run in islice(_PHONE.finditer(text), MAX_MENTIONS):
        if "+" in run[0]:
            found = PhoneNumberMatcher(run[0], None, Leniency.POSSIBLE)
            yield from ((run.start() + each.start, each.raw_string) for each in found)
        elif sum(map(str.isdigit, run[0])) in PHONE_DIGITS:
            yield run.start(), run[0]
        elif "/" in run[0]:
            for part in re.finditer(r"[^/ ][^/]*\d", run[0]):
                yield from ((run.start() + part.start() + start, number) for start, number in _whole_numbers(part[0]))


def find_phones(text: str, context: FactContext) -> list[str]:
    meant = []
    for start, number in islice(_whole_numbers(text), MAX_MENTIONS):
        mention = Mention(start, start + len(number), number, evident=bool(_EVIDENT_PHONE.fullmatch(number)))
        label, before = context.label(text, mention.start, mention.end), _before(text, mention)
        if label == "rival" or _DATE.match(number):
            continue
        corrects = context.known and context.raised and _CORRECTS.search(before)
        if label or mention.evident or context.asked or corrects or before.lower().endswith("my number is "):
            meant.append(mention)
    return _standing(text, users_own(text, meant, context))


def _is_meant(text: str, mention: Mention, context: FactContext, *, expected: bool) -> bool:
    """Whether a value whose form says little is this fact all the same."""
    label = context.label(text, mention.start, mention.end)
    if label == "rival" or _is_quantity(text, mention):
        return False
    if label or expected:
        return True
    if mention.value.isalpha():  # A pattern such as [A-Z0-9]{6} also fits a word in capitals.
        return context.asked and mention.value == text.strip(" .")
    if context.asked:
        return True
    if context.rival_asked:
        return False
    if mention.exact and (not context.known or len(mention.value) > 5):
        return True
    alone = len(text) <= mention.end - mention.start + 8 and not any(map(str.isalpha, text[mention.end :]))
    return bool(context.known) and bool(_CORRECTS.search(_before(text, mention)) or (alone and context.raised))


def _continues(text: str, previous: Mention, mention: Mention) -> bool:
    return any(gap.fullmatch(text[previous.end : mention.start][:REACH]) for gap in (_LISTED, _REPLACED_BY_NEXT))


def _is_quantity(text: str, mention: Mention) -> bool:
    typed = text[mention.start : mention.end]
    if not typed.isdigit() or len(typed) > 5:
        return False
    return bool(_QUANTITY_BEFORE.search(_before(text, mention)) or _QUANTITY_AFTER.match(text, mention.end))


def _standing(text: str, mentions: Iterable[Mention]) -> list[str]:
    """The values that the message does not itself take back."""
    standing: list[Mention] = []
    for mention in mentions:
        if standing and _replaces(text, standing[-1], mention):
            standing.pop()
        if not _DENIED_BEFORE.search(_before(text, mention)):
            standing.append(mention)
    return [mention.value for mention in standing]


def _replaces(text: str, old: Mention, new: Mention) -> bool:
    between = text[old.end : new.start] if new.start - old.end < REACH else ""
    changed = between == " to " and re.search(r"\b(?:from|change|update)\b", _before(text, old), re.IGNORECASE)
    return bool(
        changed
        or _DENIED_AFTER.match(text, old.end)
        or _REPLACED_BY_NEXT.fullmatch(between)
        or re.search(r"\bi meant\W*$", between, re.IGNORECASE)
    )


def _denied(text: str, mention: Mention) -> bool:
    return bool(_DENIED_BEFORE.search(_before(text, mention)) or _DENIED_AFTER.match(text, mention.end))


def _before(text: str, mention: Mention) -> str:
    return text[max(0, mention.start - REACH) : mention.start]
