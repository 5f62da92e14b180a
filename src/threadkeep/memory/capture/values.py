"""Identifiers, email addresses and phone numbers: which of those in a message the user means."""

import re
from collections.abc import Iterable

from threadkeep.memory.capture.labels import REACH, Topic
from threadkeep.memory.capture.spelling import Mention, spelling_of

EMAIL = re.compile(r"(?<![\w.%+-])\w[\w.%+'-]{0,63}@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}(?![\w@])")
_PHONE = re.compile(r"(?<![\w#@$£€+/.-])(?:\+|\(\+?)?\d(?:[ .()-]{0,2}\d){6,14}(?![\w@]|[.-]\d)")
_EVIDENT_PHONE = re.compile(r"\+.*|\(\d{2,5}\).*|(?:1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}|0\d{2,4} \d{3,4} ?\d{3,4}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[.-]\d\d?[.-]\d{4}")

_DENIED_BEFORE = re.compile(
    r"(?:(?<!why )(?<!if )\bnot|\b(?:is|was)n['’]?t|instead of|rather than|\bignore|\bforget"
    r"|\b(?:old|previous|wrong)(?: [\w-]+){1,2}(?: is| was|:))(?: order| number| the| id)* #?$",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r" (?:is|was) (?:wrong|incorrect|a typo|a mistake|the wrong (?:one|number)|my old)|,? (?:should (?:be|have been|read)) \S*[\d@]",
    re.IGNORECASE,
)
_REPLACED_BY_NEXT = re.compile(
    r"\W*(?:(?:sorry|oops|no|wait|actually|i meant?|make that|it['’]?s|it is)\W+)+", re.IGNORECASE
)
_CORRECTS = re.compile(
    r"(?:\b(?:sorry|oops|no|actually|typo|correction|mistake|wrong|my bad)\b[^\d]{0,30}\b(?:it['’]?s|it is|it was|be|one is|number is)"
    r"|\b(?:sorry|oops|no|actually|typo|correction|i meant?|make that|try)|^(?:and|what about|how about))\W*$",
    re.IGNORECASE,
)
_LISTED = re.compile(r"\s*(?:,|,? ?(?:and|or|&)(?: also)?|/)\s*#?", re.IGNORECASE)
_QUANTITY_BEFORE = re.compile(
    r"\b(?:(?<!ending )in|since|from|at|until|by|paid|cost|costs|to order|i order) $", re.IGNORECASE
)
_QUANTITY_AFTER = re.compile(
    r" ?(?:dollars|euros|pounds|usd|eur|gbp|units|items|pieces|times|days|miles|[€£$]|of\b|(?:\w+ ){1,2}(?:st|street|ave|avenue|road|rd)\b)",
    re.IGNORECASE,
)
_SOMEONE_ELSES = re.compile(
    r"(?:\b(?:his|her|their|your|\w+(?<!\bit)(?<!here)(?<!that)['’]s) (?:e-?mail|phone|number|address)(?: \w+)?(?: is|:)?"
    r"|\b(?:emailed|wrote to|written to|contacted|called|(?:e-?mail|message|call|text) from)(?: you at| you on)?) $",
    re.IGNORECASE,
)


def find_identifiers(pattern: re.Pattern[str], text: str, topic: Topic) -> list[str]:
    mentions = spelling_of(pattern).mentions(text)
    names_known = any(mention.value == topic.known or mention.evident for mention in mentions)
    corrects = names_known and any(_denied(text, mention) for mention in mentions)
    meant: list[Mention] = []
    for mention in mentions:
        label = None if mention.evident else topic.label(text, mention.start, mention.end)
        if mention.evident or label == "own":
            if mention.evident or not _QUANTITY_AFTER.match(text, mention.end):
                meant.append(mention)
        elif not label and not _is_quantity(text, mention):
            continues = bool(meant) and _continues(text, meant[-1], mention)
            if corrects or continues or _is_expected(text, mention, topic):
                meant.append(mention)
    # A pattern such as [A-Z0-9]{6} also fits a word in capitals.
    numbered = [mention for mention in meant if not mention.value.isalpha()]
    return _standing(text, numbered or [m for m in meant if topic.asked or topic.label(text, m.start, m.end) == "own"])


def find_emails(text: str, topic: Topic) -> list[str]:
    matches = EMAIL.finditer(text) if "@" in text else ()
    mentions = (Mention(*match.span(), match[0].lower(), evident=True) for match in matches)
    return _standing(text, (m for m in mentions if topic.asked or not _SOMEONE_ELSES.search(_before(text, m))))


def find_phones(text: str, topic: Topic) -> list[str]:
    meant = []
    for match in _PHONE.finditer(text):
        mention = Mention(*match.span(), match[0], evident=bool(_EVIDENT_PHONE.fullmatch(match[0])))
        label, before = topic.label(text, *match.span()), _before(text, mention)
        if label == "rival" or _DATE.match(match[0]) or _SOMEONE_ELSES.search(before):
            continue
        corrects = topic.known and topic.raised and _CORRECTS.search(before)
        if label or mention.evident or topic.asked or corrects or before.lower().endswith("my number is "):
            meant.append(mention)
    return _standing(text, meant)


def _is_expected(text: str, mention: Mention, topic: Topic) -> bool:
    """Whether a value that has no label, and whose form says little, is this fact all the same."""
    if topic.asked:
        return True
    if topic.rival_asked:
        return False
    if mention.exact and (not topic.known or len(mention.value) > 5):
        return True
    alone = len(text) <= mention.end - mention.start + 8 and not any(map(str.isalpha, text[mention.end :]))
    return bool(topic.known) and bool(_CORRECTS.search(_before(text, mention)) or (alone and topic.raised))


def _continues(text: str, previous: Mention, mention: Mention) -> bool:
    return any(gap.fullmatch(text, previous.end, mention.start) for gap in (_LISTED, _REPLACED_BY_NEXT))


def _is_quantity(text: str, mention: Mention) -> bool:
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
