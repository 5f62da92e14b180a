"""Turning a stored message into posts: its options and sources as text, its buttons, and parts that fit."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from threadkeep.bot.config import BotConfig
from threadkeep.conversations.channels import Abilities
from threadkeep.core.conversation import Attachment, Conversation, Message, Source
from threadkeep.search.cutting import spans

BUTTON_VALUE = re.compile(r"(yes|no|\d{1,3}) \(([a-z]+-\d{1,10})(?: ([0-9a-f]{6}))?\)")
"""The answer, the question or the options that it is for, and how the conversation's id begins."""
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})(.*)$", re.MULTILINE)


class Button(NamedTuple):
    title: str
    value: str
    """What the service sends back when it is pressed."""


@dataclass(frozen=True)
class Post:
    """One thing to send."""

    id: str
    """It stays the same when the post is tried again."""
    text: str
    """In Markdown."""
    buttons: Sequence[Button] = ()
    message: Message | None = None
    """The stored message that it is, or is a part of. None for a notice such as an error."""
    files: Sequence[Attachment] = ()
    """With their bytes. Unless the channel gathers, a post has either text or one file."""


@dataclass(frozen=True)
class Layout:
    """How a conversation's messages look on its channel."""

    conversation: Conversation
    config: BotConfig
    """In the customer's language."""
    abilities: Abilities
    markup: Callable[[str], str]

    def parts(self, message: Message) -> list[tuple[int, int | None]]:
        """Where each post of the message starts and ends. The last has no end."""
        whole = self._whole(message)
        limit = self.abilities.characters
        if self.buttons(message):
            limit = self.abilities.characters_with_buttons or limit
        starts = list(self._starts(message, whole, 0, len(whole), limit)) if limit else [0]
        return list(zip(starts, [*starts[1:], None], strict=True))

    def post(self, id: str, message: Message, start: int, end: int | None) -> Post:
        text = self._part(message, self._whole(message), start, end)
        return Post(id, text, () if end else self.buttons(message), message)

    def buttons(self, message: Message) -> list[Button]:
        """The message's buttons, if they fit. If not, a question's words say what to type, and options are listed."""
        question = self.conversation.dialogue.question
        if question and question.asked_in == message.id and question.kind != "fact":
            answers = {answer: self._title(answer) for answer in ("yes", "no")}
            asked = question.id
        else:
            answers = {str(number): option.label for number, option in enumerate(message.options, 1)}
            asked = f"options-{message.id}"
        too_long = any(_length(title) > self.abilities.button_characters for title in answers.values())
        if too_long or len(answers) > self.abilities.buttons:
            return []
        return [Button(title, f"{answer} ({asked} {self._tag})") for answer, title in answers.items()]

    def pressed(self, value: str, last: Message | None) -> tuple[str, str | None]:
        """The message that a press stands for, and the id of the question that it answers, which may be closed by now.

        `last` is the newest message of the transcript. Only its options can still be picked.
        """
        found = BUTTON_VALUE.fullmatch(value)
        if not found:
            return value, None
        answer, asked, tag = found.groups()
        if tag not in (None, self._tag):  # The chat may still show the buttons of a conversation that was erased.
            return self._title(answer), "gone-0"
        label = _label(last, answer) if last and asked == f"options-{last.id}" else None
        return (label, None) if label else (self._title(answer), asked)

    def typed(self, text: str, last: Message | None) -> str:
        """The option that a bare number picks from a numbered list, or else the text itself."""
        is_numbered = last and self._is_listed(last) and _can_be_numbered(last)
        return (last and is_numbered and _label(last, text.strip(" .)"))) or text

    @property
    def _tag(self) -> str:
        return self.conversation.id[:6]

    def _title(self, answer: str) -> str:
        """The words on the chat page's own buttons, which count as a plain yes or no."""
        return self.config.language.page.get(answer, answer.capitalize())

    def _is_listed(self, message: Message) -> bool:
        """Options that have buttons, or that the text names already, are not listed."""
        return not (all(option.label in message.text for option in message.options) or self.buttons(message))

    def _whole(self, message: Message) -> str:
        paragraphs = [message.text]
        if self._is_listed(message):
            mark = "{})" if _can_be_numbered(message) else "-"
            paragraphs.append("\n".join(f"{mark.format(n)} {it.label}" for n, it in enumerate(message.options, 1)))
        if message.sources:
            links = dict.fromkeys(map(_link, message.sources))
            paragraphs.append(self.config.say("sources", titles=", ".join(links)))
        return "\n\n".join(paragraphs)

    def _part(self, message: Message, whole: str, start: int, end: int | None) -> str:
        """A code block that is cut in two is closed in one part, and opened again in the next."""
        text = whole[start:end].strip("\n")
        opened = _open_fence(whole[:start])
        text = f"{opened}\n{text}" if opened else text.lstrip()
        text = text.rstrip()
        left_open = _open_fence(text)
        if left_open:
            text = f"{text}\n{left_open}"
        if message.role == "operator":
            return self.config.say("from_operator", name=message.author, text=text)
        return text

    def _starts(self, message: Message, whole: str, start: int, end: int, limit: int) -> Iterator[int]:
        """Markup changes a text's length, so a part is measured as it will be sent, and cut again if need be."""
        size = end - start
        if size < 4 or (size <= limit and _length(self.markup(self._part(message, whole, start, end))) <= limit):
            yield start
            return
        longest = min(limit, size * 3 // 4)
        for first, last in spans(whole[start:end], longest * 2 // 3, longest):
            if whole[start + first : start + last].strip():
                yield from self._starts(message, whole, start + first, start + last, limit)


def _length(text: str) -> int:
    """In UTF-16 units, as messengers count."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _can_be_numbered(message: Message) -> bool:
    """If an option is itself a number, "2" could mean two things."""
    return not any(option.label.isdecimal() for option in message.options)


def _label(message: Message, number: str) -> str | None:
    return {str(n): option.label for n, option in enumerate(message.options, 1)}.get(number)


def _link(source: Source) -> str:
    title = re.sub(r"[\\`*_\[\]<]", r"\\\g<0>", source.title)
    return f"[{title}]({quote(source.url, safe=':/?#&=%+@,;')})" if source.url else title


def _open_fence(text: str) -> str:
    """The backticks or tildes of a code block that the text has not closed."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened and "`" not in rest:
            opened = fence
        elif opened and fence.startswith(opened) and not rest.strip():
            opened = ""
    return opened
