"""The user's own name. The weaker the cue, the more the words themselves must look like a name."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from threadkeep.memory.capture.labels import Topic
from threadkeep.memory.capture.lexicon import NAMES, NEVER, PARTICLES, TITLES, can_be_name, is_mistyped_word, is_word
from threadkeep.memory.capture.values import EMAIL

_EDGE = 1000
"""People give their name at the start or the end of a message, so only that many characters of each are read."""
_MAX_PARTS = 4

_STATED = re.compile(
    r"""(?:\bmy\ (?:(?:full|first|real|legal)\ )?name(?:\ is|'?s\b|\ ?[:=-])?
      | (?:^|[,.;!\n(]\s?|\b(?:the|and|full|first|customer|account|yes|sure|hi|ok)\ )name(?:\ on\ (?:the|my)\ \w+)?(?:\ is|'s|\ ?[:=-])
      | (?:under|by)\ the\ name(?:\ of)?|\bi\ go\ by|\bi(?:'m|\ am)\ called|\bme\ llamo|\bje\ m'appelle|\bich\ hei(?:ß|ss)e
    )[\s:,-]*(?:(?:actually|really|just|spelled|spelt)\ )?(?:not\ [\w ]{1,40}?[,.;]?\ (?:it'?s|it\ is|but)\ )?""",
    re.IGNORECASE | re.VERBOSE,
)
_CALL_ME = re.compile(r"(?<!n't )(?<!not )(?<!dont )\bcall me ", re.IGNORECASE)
_INTRODUCED = re.compile(
    r"(?<!if )\b(?:i'?m|i am|this is)(?: actually)? |^(?:hi|hello|hey)\W+it'?s |\b(?:regards|sincerely),?\s+"
    r"|(?:^|[,.!] )(?=(?:\w+ ){1,2}here(?:[,.!]|$| and))",
    re.IGNORECASE,
)
_CORRECTED = re.compile(r"\b(?:it'?s|it is|i meant?|i'?m|i am) |^(?:sorry\W+)?", re.IGNORECASE)
_ITEM = re.compile(
    r"(?:^|[,;:\n/|.!?]|\s-|\band\b|(?<=\d)\s)[\s\"(]*"
    r"(?:(?:yes|yeah|yep|ya|sure|ok|okay|oh|hi|hello|hey|sorry|of course|thanks|it'?s|it is|that'?s|that is|(?:that|it) would be"
    r"|(?:it )?should be|i'?m|i am|this is|myself|under|just|(?:full )?name)\b[\s,.!-]*)*",
    re.IGNORECASE,
)
_LAST_NAME = re.compile(r"\b(?:(?:last|family) name|surname)(?: is|:)? ", re.IGNORECASE)
_TOKEN = re.compile(r"[^\s,;:!?()\"/|。，、！]+|\S|\n")


def find_names(text: str, topic: Topic) -> list[str]:
    if len(text) > 2 * _EDGE:
        text = f"{text[:_EDGE]} … {text[-_EDGE:]}"
    text = re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFC", text).replace("’", "'")).strip()
    known = (topic.known or "").lower().split()
    name = next(_stated(text, known), None) or _surname(text, topic)
    if not name:
        guesses = [*_answers(text, topic), *_introductions(text)]
        name = max((guess for guess in guesses if _improves(guess, known)), key=len, default=None)
    if not name or {part.lower() for part in name} < set(known):
        return []
    return [" ".join(_capitalise(part, first=index == 0) for index, part in enumerate(name))]


def _stated(text: str, known: list[str]) -> Iterator[list[str]]:
    for cue in _STATED.finditer(text):
        name, following = _read(text, cue.end())
        plain_word = name and name[0].islower() and not can_be_name(name[0])
        if name and not (plain_word and (following.isalpha() or name[0].endswith(("ed", "ing", "ly", "s")))):
            last = _LAST_NAME.search(text, cue.end()) if len(name) == 1 else None
            yield name + (_read(text, last.end())[0] if last else [])
    corrects = known and re.search(rf"\bnot {re.escape(known[0])}\b", text, re.IGNORECASE)
    for cue in (_CORRECTED if corrects else _CALL_ME).finditer(text):
        name, _ = _read(text, cue.end())
        if name and can_be_name(name[0].lower()):
            yield name


def _surname(text: str, topic: Topic) -> list[str]:
    """The known first name with the last name that was given, or asked for, by itself."""
    if not topic.known or " " in topic.known:
        return []
    cue = _LAST_NAME.search(text)
    if cue and text[: cue.start()].lower().endswith("my "):
        last, _ = _read(text, cue.end())
    elif topic.asked and re.search(r"last name|surname|family name", topic.question, re.IGNORECASE):
        last, _ = _read(text, 0)
    else:
        return []
    return [topic.known, *last] if last and last[0].lower() != topic.known.lower() else []


def _answers(text: str, topic: Topic) -> Iterator[list[str]]:
    """Names that stand alone: in answer to the question, or listed beside an email address."""
    if not topic.asked and not ("@" in text and EMAIL.search(text)):
        return
    for item in _ITEM.finditer(text):
        name, following = _read(text, item.end())
        if not name:
            continue
        parts = [part.lower() for part in name]
        ends = not following.isalpha()
        if topic.asked:
            capitals = ends and all(part.istitle() for part in name) and (len(name) > 1 or item.end() == 0)
            named = can_be_name(parts[0]) or (len(parts) == 2 and not is_word(parts[1])) or (capitals and len(name) > 1)
            if named and (ends or not is_word(parts[0]) or len(name) > 1):
                yield name
        elif ends and len(name) > 1 and all(map(can_be_name, parts)):
            yield name


def _introductions(text: str) -> Iterator[list[str]]:
    for cue in _INTRODUCED.finditer(text):
        name, following = _read(text, cue.end())
        if not name or not can_be_name(first := name[0].lower()):
            continue
        ends = not following.isalpha() or following.lower() in ("and", "here", "from", "i", "my", "again")
        if name[0].istitle() or (ends and (first in NAMES or not (is_word(first) or is_mistyped_word(first)))):
            yield name


def _improves(guess: list[str], known: list[str]) -> bool:
    """A guess never replaces a known name, but it may complete one."""
    return set(known) < {part.lower() for part in guess}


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
        if len(name) == _MAX_PARTS or not _belongs(part, name, last=part != token or not upcoming.isalpha()):
            following = token
            break
        name.append(part)
        if part != token and len(part) > 1:
            break
    return ([], "") if len("".join(name)) < 2 else (name, following)


def _belongs(part: str, name: list[str], *, last: bool) -> bool:
    word = part.lower()
    if not _is_spelt_as_name(part) or word.replace("'", "") in NEVER:
        return False
    if not name or word in PARTICLES:
        return True
    if name[-1].istitle() and len(name) > 1 and not part.istitle():
        return False
    return part.istitle() or can_be_name(word) or (last and len(name) == 1 and not word.endswith(("ing", "ed")))


def _is_spelt_as_name(part: str) -> bool:
    # Marks are the vowels of many scripts.
    letters = all(char in "'-" or unicodedata.category(char)[0] in "LM" for char in part)
    return 0 < len(part) <= 30 and letters and part[0].isalpha() and not re.search(r"(?i)(?:n't|'m|'ll|'ve|'re|'d)$", part)


def _capitalise(part: str, *, first: bool) -> str:
    if part in PARTICLES and not first:
        return part
    return part.title() if part.islower() or (part.isupper() and len(part) > 2) else part
