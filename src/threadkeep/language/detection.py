"""Which of a bot's languages a conversation is in, and so our own sentences in it."""

import re
from functools import cache
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation

_READ_CHARACTERS = 400
_VALUE_WORDS = 5
_SENTENCE_WORDS = 4
_BREAK = re.compile(r"\n|: ")
_NO_LANGUAGE = "zxx"
# Head starts, in the detector's log-likelihood. A short message says little, and should seldom change the language.
_SERVED, _CURRENT = 12, 5


def after_message(config: BotConfig, conversation: Conversation, text: str) -> Conversation:
    """The first message that shows a language sets it. To change it takes two in a row, since one may be pasted."""
    served, customer = config.definition.language_codes, conversation.customer
    if len(served) == 1:
        return conversation
    if known_in := [code for code in served if config.speaking(code).language.meaning(text)]:
        settled = customer.last_language or config.speaking(customer.language).language.code in known_in
        return conversation if settled else conversation.with_customer(language=known_in[0])
    question = conversation.dialogue.question
    if question and question.fact and len(text[:_READ_CHARACTERS].split()) <= _VALUE_WORDS:
        return conversation  # A name or an address says nothing of the language that its owner writes in.
    if not (found := _language_of(config, conversation, _opening(text))):
        return conversation
    language = found if customer.last_language in (None, found) else customer.language
    return conversation.with_customer(language=language, last_language=found)


def after_answer(config: BotConfig, conversation: Conversation, text: str) -> Conversation:
    """A model that leads has read the whole conversation, so the language of its words holds at once."""
    if len(config.definition.language_codes) == 1 or not _is_sentence(text[:_READ_CHARACTERS]):
        return conversation
    found = _language_of(config, conversation, text)
    return conversation.with_customer(language=found, last_language=found) if found else conversation


def _language_of(config: BotConfig, conversation: Conversation, text: str) -> str | None:
    """None if the text does not show one, and the bot's first if it is in one that the bot does not serve."""
    served = config.definition.language_codes
    current = config.speaking(conversation.customer.language).language.code
    words = text[:_READ_CHARACTERS].split()
    telling = [word for at, word in enumerate(words) if not (_is_code(word) or (at and word.istitle()))]
    if not telling or (len(telling) == 1 and telling[0].isascii()):
        return None
    scores = dict(reversed(detector().rank(" ".join(telling).lower())))
    found: str = max(scores, key=lambda code: scores[code] + _SERVED * (code in served) + _CURRENT * (code == current))
    if found == _NO_LANGUAGE or len(set(scores.values())) == 1 or (found not in served and current not in scores):
        return None
    return found if found in served else served[0]


def _opening(text: str) -> str:
    """The writer's own words come first. What they paste, and a footer, follow a colon or a line's end."""
    openings = (text[: found.start()] for found in _BREAK.finditer(text, 0, _READ_CHARACTERS))
    return next(filter(_is_sentence, openings), text)


def _is_sentence(text: str) -> bool:
    return len(text.split()) >= _SENTENCE_WORDS or sum(not each.isascii() for each in text) > _SENTENCE_WORDS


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
