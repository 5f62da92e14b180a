"""The bot's questions as buttons, and what a press of one means."""

import re

from threadkeep.bot.languages import Language
from threadkeep.core.conversation import Question

_WITH_BUTTONS = [f"Channel::{name}" for name in ("WebWidget", "Whatsapp", "Telegram", "FacebookPage", "Line")]
VALUE = re.compile(r"(yes|no|\d{1,2}) \(((?:confirm|person|fact)-\d{1,10})\)")


def buttons(language: Language, channel: str, question: Question) -> list[dict[str, str]]:
    """None where the channel has none. The question's own words say what to type."""
    if channel not in _WITH_BUTTONS or question.kind == "fact":
        return []
    return [{"title": _title(language, answer), "value": f"{answer} ({question.id})"} for answer in ("yes", "no")]


def pressed(language: Language, text: str) -> tuple[str, str | None]:
    """The message to store, and the id of the question that it answers, if it names one.

    The widget and Telegram send a button's value. WhatsApp and Messenger send only its title.
    """
    return (_title(language, value[1]), value[2]) if (value := VALUE.fullmatch(text)) else (text, None)


def _title(language: Language, answer: str) -> str:
    """The words on the chat page's own buttons, which count as a plain yes or no."""
    return language.page.get(answer, answer.capitalize())
