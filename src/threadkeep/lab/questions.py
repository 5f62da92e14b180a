"""Asking whether a prompt still holds what a question needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.chat import Chat

_WHOLE, _PASSAGE = 800, 400


@dataclass(frozen=True)
class Question:
    text: str
    evidence: Sequence[str]
    """The texts that the prompt should hold: whole messages, or a few words."""


async def held(chat: Chat, question: Question) -> list[bool]:
    """For each piece of evidence, whether the prompt for this question has it. The question's own words never count."""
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
