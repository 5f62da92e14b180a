"""Asking whether a prompt still holds what a question needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

from threadkeep.chat import Chat
from threadkeep.search.terms import folded

_WHOLE, _PASSAGE = 800, 400


@dataclass(frozen=True)
class Question:
    text: str
    evidence: Sequence[str]
    """The texts that the prompt should hold: whole messages, or a few words."""


def mentions(texts: Iterable[str], words: str) -> int:
    """How many of the texts have these words whole, in any letter case: "Ed" is in "Ed's", and not in "asked".

    Unicode's rules for the edges of words keep "I'm" and "4.5" in one piece, and serve scripts that have no spaces.
    """
    sought = _spelling(words)
    pattern = regex.compile(rf"\b{regex.escape(sought)}(?:'s)?\b", regex.WORD)
    return sum(sought in text and bool(pattern.search(text)) for text in map(_spelling, texts))


def _spelling(text: str) -> str:
    return " ".join(folded(text).replace("’", "'").replace(":", " : ").split())


async def held(chat: Chat, question: Question) -> list[bool]:
    """For evidence that is whole messages, whether this question's prompt has each. Its own words never count."""
    prompt = "\n".join(line.text for line in (await chat.preview(question.text)).prompt)
    prompt = plain(prompt).removesuffix(plain(question.text))
    return [_holds(prompt, plain(text)) for text in question.evidence]


def _holds(prompt: str, text: str) -> bool:
    """All of the text or, if it is long, a passage of it."""
    if len(text) <= _WHOLE:
        return text in prompt
    return any(text[at : at + _PASSAGE] in prompt for at in range(len(text) - _PASSAGE + 1))


def plain(text: str) -> str:
    return " ".join(text.casefold().split())
