"""Which of a bot's languages a customer is writing in."""

from functools import cache
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation

_READ_CHARACTERS = 400
_VALUE_WORDS = 5
_NO_LANGUAGE = "zxx"
# Head starts, in the detector's log-likelihood. A short message says little, and should seldom change the language.
_SERVED, _CURRENT = 12, 5


def language_after(config: BotConfig, conversation: Conversation, text: str) -> str | None:
    """The conversation's language after this message: the bot's first, if the message is in none that it serves."""
    served, current = config.definition.language_codes, config.speaking(conversation.customer.language).language.code
    if len(served) == 1:
        return None
    if known_in := [code for code in served if config.speaking(code).language.meaning(text)]:
        return current if current in known_in else known_in[0]
    words = text[:_READ_CHARACTERS].split()
    if conversation.dialogue.question and conversation.dialogue.question.fact and len(words) <= _VALUE_WORDS:
        return current  # A name or an address says nothing of the language that its owner writes in.
    telling = [word for at, word in enumerate(words) if not (_is_code(word) or (at and word.istitle()))]
    if not telling or (len(telling) == 1 and telling[0].isascii()):
        return current
    scores = dict(reversed(detector().rank(" ".join(telling).lower())))
    found: str = max(scores, key=lambda code: scores[code] + _SERVED * (code in served) + _CURRENT * (code == current))
    if found == _NO_LANGUAGE or len(set(scores.values())) == 1 or (found not in served and current not in scores):
        return current
    return found if found in served else served[0]


@cache
def detector() -> Any:
    """Blocking for a second, the first time."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _is_code(word: str) -> bool:
    """An identifier, an address or a sum. A script without spaces has whole sentences for words."""
    return word.isascii() and (
        any(each.isdigit() or each in "@/_=" for each in word) or not any(map(str.isalpha, word))
    )
