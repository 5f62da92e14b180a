"""How much of the prompt a message deserves for recalled turns, which no provider can cache."""

import re

from threadkeep.search.terms import subject_words

_STATEMENT = 0.025  # Room for one short message.
_PASSING_QUESTION = 0.04
_MAX_CHARACTERS = 2000

_SENTENCE = re.compile(r"(?:\b(?:[A-Z]|Dr|Mrs?|Ms|St)\.|\.(?=\w)|[^.!?\n。？！])+[.!?。？！]*")
_ASKS = re.compile(
    r"[?？؟]|^\W*(?:(?:so|and|but|ok|hi|hey|please)\W+){0,3}"
    r"(?:(?:what|how|where|when|who|which|why)s?\b(?!.*!)|(?:did|do|does|is|are|was|can|could) (?:i|you|we|my|the)\b"
    r"|(?:tell|list|give|show|suggest|recommend|summari[sz]e)\b)",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"\b(?:remind me|(?:do|can|if) you (?:remember|recall)|i (?:forg[eo]t|can.?t remember|don.?t remember)"
    r"|(?:i|we)(?:.ve| have| had| already)? (?:mentioned|said|told you|gave you|asked for|discussed|agreed)"
    r"|we talked about|you (?:told me|promised|recommended|suggested)|as (?:before|discussed|agreed)"
    r"|(?:previous|earlier|last) (?:chat|conversation))\b|之前|上次|记得",
    re.IGNORECASE,
)
_OWN_AFFAIRS = re.compile(r"\b(?:my|mine|(?:did|do|am|was|have|had) i|did we)\b|我", re.IGNORECASE)
_WANTS_ADVICE = re.compile(r"\b(?:tips|advice|ideas|suggest\w*|recommend\w*|should i)\b", re.IGNORECASE)
_REACTS = re.compile(r"\b(?:wow|cool|nice|awesome|great|amazing|congrats|glad|sounds|looks|yeah)\b|!", re.IGNORECASE)
_OUR_WORDS = re.compile(r"\byou (?:\w+ed|said|told|gave|wrote|sent|made)\b|\bdid you\b|\bour \w+ (?:chat|conversation)")
_FIRST_PERSON = re.compile(r"\b(?:i|my|mine)\b|我", re.IGNORECASE)


def appetite(text: str) -> float:
    """The share of the room, from 0 to 1: all for a question or a look back, little for chat, none for "thanks"."""
    text = gist(text)
    if _LOOKS_BACK.search(text):
        return 1.0
    said = len(subject_words(text))
    if not said:
        return 0.0
    sentences = _SENTENCE.findall(text)
    questions = " ".join(sentence for sentence in sentences if _ASKS.search(sentence))
    if not questions:
        return _STATEMENT
    if _OWN_AFFAIRS.search(questions) or (_WANTS_ADVICE.search(questions) and about_self(text)):
        return 1.0
    if any(_REACTS.search(sentence) and not _ASKS.search(sentence) for sentence in sentences):
        return _PASSING_QUESTION
    # The more of a message is something else, the likelier that its question is only sociable.
    return max(_PASSING_QUESTION, min(1.0, 1.25 * len(subject_words(questions)) / said) ** 4)


def about_self(text: str) -> bool:
    """Whether the answer lies in the user's own words rather than in the bot's."""
    return bool(_FIRST_PERSON.search(text)) and not _OUR_WORDS.search(text)


def gist(text: str) -> str:
    """The two ends of a long message, where its point usually is."""
    half = _MAX_CHARACTERS // 2
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"
