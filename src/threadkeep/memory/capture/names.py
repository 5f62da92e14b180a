"""The user's own name. The weaker the cue, the more the words themselves must look like a name."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from threadkeep.memory.asking import either
from threadkeep.memory.capture.labels import FactContext
from threadkeep.memory.capture.lexicon import (
    NAMES,
    NEVER,
    PARTICLES,
    SURNAMES,
    TITLES,
    can_be_name,
    can_be_surname,
    is_mistyped_word,
    is_word,
)
from threadkeep.memory.capture.ownership import is_about_another
from threadkeep.memory.capture.values import EMAIL

_EDGE = 1000
"""People give their name at the start or the end of a message, so only that many characters of each are read."""
_MAX_PARTS = 4

_STATES = either(
    r"\bmy ?(?:(?:full|first|real|legal) )?name(?: is|'?s\b| ?[:=-])|\b(?:change|correct|update) my name to",
    r"(?:^|[,.!] |\b(?:hi|hello|yes|sure|ok|and) )my name(?= (?!is\b)\w)",
    r"(?:^|[,.;!\n(]\s?|(?:^|[.!] )the |\bthe (?=name on)|\b(?:and|full|first|customer|account|yes|sure|hi|ok) )name"
    r"(?: on (?:the|my) (?:account|order))?(?: is|'s| ?[:=-])",
    r"(?:under|by) the name(?: of)?|\bi go by|\bi(?:'m| am) called",
    r"\bme llamo|\bje m'appelle|\bich hei(?:ß|ss)e",
)
_STATED = re.compile(
    rf"{_STATES}[\s:,-]*(?:(?:actually|really|just|spelled|spelt|listed as) )?"
    r"(?:not [\w ]{1,40}?[,.;]? (?:it'?s|it is|but) )?",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"\b(?:my|i|me|je|ich)(?:\b|name)", re.IGNORECASE)
_CALL_ME = re.compile(r"(?<!n't )(?<!not )(?<!dont )\bcall me ", re.IGNORECASE)
_INTRODUCED = re.compile(
    r"(?<!if )\b(?:i'?m|i am|this is)(?: actually)? |^(?:hi|hello|hey)\W+it'?s |\b(?:regards|sincerely),?\s+"
    r"|(?:^|[,.!] )(?=(?:\w+ ){1,2}here(?:[,.!]|$| and))",
    re.IGNORECASE,
)
_CORRECTED = re.compile(r"\b(?:it'?s|it is|i meant?|i'?m|i am) |^(?:sorry\W+)?", re.IGNORECASE)
_ITEM = re.compile(
    r"(?:^|[,;:\n/|!?]|\.(?!\w)|\s-|\band\b|(?<=\d)\s|(?=\bit'?s ))[\s\"(]*"
    r"(?:(?:yes|yeah|yep|ya|sure|ok|okay|oh|hi|hello|hey|sorry|of course|thanks|myself|under|just|(?:full )?name"
    r"|the name is"
    r"|(?:it|that)(?:'?s| is| would be)|(?:it )?should be|i'?m|i am|this is)\b[\s,.!-]*){0,6}",
    re.IGNORECASE,
)
_LAST_NAME = re.compile(r"\b(?:(?:last|family) name|surname)(?: is|:)? ", re.IGNORECASE)
_IS_MY_NAME = re.compile(
    r"(?:\S+ ){2,4}is (?:my (?:full )?name|the name on (?:the|my) (?:account|order))", re.IGNORECASE
)
_SLANG = re.compile(r"^[b-df-hj-np-tv-xz]+$|(.)\1\1|^soo$")
_TOKEN = re.compile(r"[^\s,;:!?()\"/\\|。，、！]+|\S|\n")


def find_names(text: str, context: FactContext) -> list[str]:
    if len(text) > 2 * _EDGE:
        text = f"{text[:_EDGE]} … {text[-_EDGE:]}"
    text = re.sub(r"[^\S\n]+", " ", text.replace("’", "'")).strip()
    known = (context.known or "").lower().split()
    name = next(_stated(text, known, context.asked), None) or _surname(text, context)
    if not name:
        guesses = [*_answers(text, context), *_introductions(text)]
        name = max((guess for guess in guesses if _improves(guess, known, context.asked)), key=len, default=[])
    if not name or {part.lower() for part in name} < set(known):
        return []
    return [" ".join(_capitalise(part, first=index == 0) for index, part in enumerate(name))]


def _stated(text: str, known: list[str], asked: bool) -> Iterator[list[str]]:
    for cue in _STATED.finditer(text):
        name, following = _read(text, cue.end())
        claimed = asked or _FIRST_PERSON.search(cue[0])
        if not claimed and (is_about_another(text, cue.end()) or not _improves(name, known, asked)):
            continue  # A bare "Name:" may head anyone's details.
        plain_word = name and name[0].islower() and not can_be_name(name[0])
        if name and not (plain_word and (following.isalpha() or name[0].endswith(("ed", "ing", "ly", "s")))):
            last = _LAST_NAME.search(text, cue.end()) if len(name) == 1 else None
            yield name + (_read(text, last.end())[0] if last else [])
    corrects = known and re.search(rf"\bnot {re.escape(known[0])}\b", text, re.IGNORECASE)
    for cue in (_CORRECTED if corrects else _CALL_ME).finditer(text):
        name, _ = _read(text, cue.end())
        if name and can_be_name(name[0].lower()) and (corrects or len(known) < 2):  # A nickname is not the full name.
            yield name


def _surname(text: str, context: FactContext) -> list[str]:
    """The known first name with the last name that was given, or asked for, by itself."""
    first = (context.known or "").split()
    if len(first) > 1:
        return []
    cue = _LAST_NAME.search(text)
    if cue and text[: cue.start()].lower().endswith("my "):
        last, _ = _read(text, cue.end())
    elif first and context.asked and re.search(r"last name|surname|family name", context.question, re.IGNORECASE):
        last, _ = _read(text, 0)
    else:
        return []
    return [*first, *last] if last and last[0].title() not in first else []


def _answers(text: str, context: FactContext) -> Iterator[list[str]]:
    """Names that stand alone: in answer to the question, or in full and unmistakable."""
    beside_email = "@" in text and EMAIL.search(text)
    for item in _ITEM.finditer(text):
        name, following = _read(text, item.end())
        if not name or (following == "?" and item.start()):
            continue
        first, *rest = (part.lower() for part in name)
        alone = not following.isalpha()
        full = bool(rest) and can_be_name(first) and all(map(can_be_surname, rest))
        if full and (
            _IS_MY_NAME.match(text, item.end()) or (alone and beside_email and not is_about_another(text, item.end()))
        ):
            yield name
        elif context.asked and not (_INTRODUCED.search(item[0]) and _is_no_name(name[0])):
            by_surname = len(rest) == 1 and (not is_word(rest[0]) or (name[0].istitle() and rest[0] in SURNAMES))
            if (can_be_name(first) or by_surname) and (alone or rest or not is_word(first)):
                yield name


def _introductions(text: str) -> Iterator[list[str]]:
    for cue in _INTRODUCED.finditer(text):
        name, following = _read(text, cue.end())
        if not name or not can_be_name(first := name[0].lower()):
            continue
        ends = not following.isalpha() or following.lower() in ("and", "here", "from", "i", "my", "again")
        unmistakable = first in NAMES or not (is_word(first) or _is_no_name(first))
        if name[0].istitle() or (ends and unmistakable and all(can_be_surname(part.lower()) for part in name[1:])):
            yield name


def _is_no_name(part: str) -> bool:
    """Not in the dictionary, yet more likely slang or a typo than a name."""
    return part.islower() and bool(_SLANG.search(part) or is_mistyped_word(part))


def _improves(guess: list[str], known: list[str], asked: bool) -> bool:
    """A guess may complete a known name. Only a full name that was asked for replaces a partial one."""
    return set(known) < {part.lower() for part in guess} or (asked and len(known) == 1 < len(guess))


def _read(text: str, start: int) -> tuple[list[str], str]:
    """The parts of the name that may begin at `start`, and the token after them."""
    tokens = [match[0] for match in islice(_TOKEN.finditer(text, start), _MAX_PARTS + 3)]
    while tokens and (tokens[0].lower().rstrip(".") in TITLES or tokens[0] == '"'):
        del tokens[0]
    name: list[str] = []
    following = ""
    for token, upcoming in zip(tokens, [*tokens[1:], ""], strict=False):
        part = token.rstrip(".")
        if part.lower().endswith("'s") and _is_spelt_as_name(part):
            return ([], "") if not is_word(part[:-2].lower()) or not name or part[:-2].istitle() else (name, "is")
        if len(name) == _MAX_PARTS or not _belongs(part, name, upcoming if part == token else "."):
            following = part or token
            break
        name.append(part)
        if part != token and len(part) > 1:
            break
    return ([], "") if len("".join(name)) < 2 else (name, following)


def _belongs(part: str, name: list[str], upcoming: str) -> bool:
    word = part.lower()
    if not _is_spelt_as_name(part) or word.replace("'", "") in NEVER:
        return False
    if not name or word in PARTICLES:
        return True
    if (name[-1].istitle() and len(name) > 1 and not part.istitle()) or (len(part) > 14 and part.islower()):
        return False
    if upcoming[:1].isdigit() and part.islower() and (len(name) > 1 or not re.search("[aeiouy].|.[aeiouy]", word)):
        return False  # The letters of a code such as "xk 4471".
    closes = len(name) == 1 and not upcoming.isalpha() and not word.endswith(("ing", "ed"))
    return part.istitle() or can_be_surname(word) or closes


def _is_spelt_as_name(part: str) -> bool:
    # Marks are the vowels of many scripts.
    letters = all(char in "'-" or unicodedata.category(char)[0] in "LM" for char in part)
    return (
        0 < len(part) <= 30 and letters and part[0].isalpha() and not re.search(r"(?i)(?:n't|'m|'ll|'ve|'re|'d)$", part)
    )


def _capitalise(part: str, *, first: bool) -> str:
    if part in PARTICLES and not first:
        return part
    return part.title() if part.islower() or (part.isupper() and len(part) > 2) else part
