"""The words that a conversation is found by.

They are kept as plain text for the store to scan. That finds any part of a number, costs a turn one small row, and
leaves nothing behind when a conversation is erased, none of which holds for the databases' full-text indexes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from threadkeep.core.cleaning import normalized
from threadkeep.core.conversation import GUEST_PREFIX, Conversation, LogEntry
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import decode

ABOUT = 0
"""The part that holds the user, the intents and the facts. It is written anew when they change."""
MESSAGES_A_PART = 100
"""The transcript's words are kept in parts, so that a turn's write does not grow with the conversation."""

_FIELDS_ABOUT = attrgetter("user", "review.intents", "facts")
_WORD = re.compile(r"[^\W_]+")
_JOINED = re.compile(r"(?<![^\W_])[^\W_]+(?:[-./][^\W_]+)+")
_UNSHOWN = re.compile(f"(?<={GUEST_PREFIX}[0-9a-f]{{6}})[0-9a-f]{{18}}")
_ACCENTS = re.compile("[\u0300-\u036f]")


def needles(query: str) -> list[str]:
    """What a conversation's words must all contain. A plain word matches at the start of one, and the rest anywhere."""
    return [
        f" {word}" if word.isascii() and word.isalpha() else word
        for word in dict.fromkeys(_WORD.findall(_folded(_as_shown(query))))
    ]


def new_words(before: Conversation | None, change: Change) -> dict[int, list[str]]:
    """The words that a write brings, for each part that it touches."""
    after = change.conversation
    texts = defaultdict[int, list[str]](list)
    if not before or _FIELDS_ABOUT(before) != _FIELDS_ABOUT(after):
        texts[ABOUT] = _about(after)
    for message in change.messages:
        texts[_part(message.id)] += (message.text_with_attachments, message.author or "")
    if not before or before.dialogue.runs != after.dialogue.runs:
        for run in (run for run in after.dialogue.runs if not (before and run in before.dialogue.runs)):
            texts[_part(after.last_id)] += (*map(str, run.arguments.values()), run.result, run.data or "")
    for entry in (decode(LogEntry, each.data) for each in change.derived if each.kind == "log"):
        if entry.kind in ("note", "settled"):
            texts[_part(after.last_id)].append(entry.text)
    return {part: _words(each) for part, each in texts.items()}


def merged(part: int, stored: str, words: Iterable[str]) -> str:
    """Each word once, with a space before it."""
    kept = () if part == ABOUT else stored.split()
    return " ".join(("", *dict.fromkeys((*kept, *words))))


def _part(message_id: int) -> int:
    return 1 + message_id // MESSAGES_A_PART


def _about(conversation: Conversation) -> list[str]:
    facts = conversation.facts.values()
    values = [value for fact in facts for value in fact.all_values]
    unspaced = ("".join(filter(str.isalnum, value)) for value in values if any(map(str.isdigit, value)))
    user = _as_shown(conversation.user).replace(GUEST_PREFIX, "visitor guest ")
    return [user, *conversation.review.intents, *values, *unspaced]


def _as_shown(text: str) -> str:
    """Cut a visitor's random id to the part that the console shows. The rest would match order numbers by chance."""
    return _UNSHOWN.sub("", text)


def _words(texts: Iterable[str]) -> list[str]:
    """A code such as ORD-5023 is also kept as one word, since people type it both ways."""
    text = _folded(" ".join(texts))
    return [*_WORD.findall(text), *("".join(_WORD.findall(code)) for code in _JOINED.findall(text))]


def _folded(text: str) -> str:
    return _ACCENTS.sub("", normalized(text.casefold(), "NFKD").casefold())
