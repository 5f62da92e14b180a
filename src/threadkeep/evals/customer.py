"""A customer who is played by a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from threadkeep.core.conversation import Turn
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import clip, count

END = "[END]"
_INSTRUCTIONS = Path(__file__).with_suffix(".txt").read_text("utf-8").strip()
_LABEL = re.compile(r"^\W*(?:customer|user)\W*:[*\s]*", re.IGNORECASE)
_THE_BOTS_PART = re.compile(r"^\W*assistant\W*:.*", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_LEAST_CHAT_TOKENS = 200


@dataclass(frozen=True)
class Said:
    text: str
    leaving: bool


def request_for(goal: str, greeting: str | None, turns: Sequence[Turn], *, budget: int, reply_tokens: int) -> Request:
    """The request for the customer's next message. It shows what a customer would see, and never the checks.

    The chat is given as one text. Given as turns with the roles swapped, a model slips back into being the assistant.
    """
    chat = [f"Assistant: {greeting}"] if greeting else []
    for turn in turns:
        chat += [
            f"Customer: {turn.message.text}",
            f"Assistant: {turn.reply.text_with_options if turn.reply else '(no reply)'}",
        ]
    instructions = _INSTRUCTIONS.format(goal=goal, end=END)
    shown = clip("\n".join(chat), max(budget - count(instructions), _LEAST_CHAT_TOKENS))
    task = f"Write the customer's next message, or {END}." if turns else "Write the customer's first message."
    return Request((Line("system", instructions), Line("user", f"{shown}\n\n{task}".strip())), reply_tokens)


def read_answer(answer: str) -> Said:
    own = _THE_BOTS_PART.sub("", _LABEL.sub("", answer.strip()))
    text, end, _ = own.partition(END)
    text = text.strip().strip('"“”').strip()
    return Said("", True) if text.strip("[]*. ").upper() in ("", "END") else Said(text, bool(end))
