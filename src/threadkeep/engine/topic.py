"""Whether a message stays with the topic in hand or changes the subject."""

import re
from collections.abc import Mapping, Sequence

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import OTHER, Conversation
from threadkeep.language.cues import is_follow_up, is_plain_yes, is_question, is_small_talk, says_no
from threadkeep.language.intents import Guess

_CLEAR = 0.3
_AROUND_A_VALUE = re.compile(
    r"\b(?:[^\W\d]{1,3}|sorry|sure|okay|yeah|here|that|this|number|address|actually|meant|mean|wrong|right|correct"
    r"|please|thanks|think|should|also|used|oops|typo|wait|full|with|placed|under|\w*\d\w*)\b"
)


def choose_intent(
    config: BotConfig, conversation: Conversation, text: str, guess: Guess, captured: Mapping[str, Sequence[str]]
) -> str:
    topic = conversation.dialogue.topic if conversation.dialogue.topic in config.definition.intents else None
    if topic and _continues(config, conversation, text, guess, captured):
        return topic
    # In mid-conversation most remarks are about nothing new, so a faint likeness to an intent opens no topic.
    clear = guess.sure or guess.score >= _CLEAR or conversation.intent is None or is_question(text)
    if guess.fits and clear and not only_gives(config, text, captured):
        return guess.intent
    return _lookup_for(config, captured) or OTHER


def _continues(
    config: BotConfig, conversation: Conversation, text: str, guess: Guess, captured: Mapping[str, Sequence[str]]
) -> bool:
    intent, question = config.definition.intents[conversation.dialogue.topic or ""], conversation.dialogue.question
    asked_for = question.fact if question else None
    uses = {*intent.needs, *(config.tools[intent.tool].fields if intent.tool else ()), asked_for}
    if (set(intent.needs) if question and question.kind == "person" else uses) & set(captured):
        return not guess.sure or only_gives(config, text, captured)
    no = says_no(text)
    answers = no or is_plain_yes(text, intent.tool or "")
    if question and question.kind == "person" and not answers:
        return False  # We had given up on it.
    if only_gives(config, text, captured):
        return not is_small_talk(text)
    if answers and not guess.sure:
        return not (asked_for and no) and (bool(question) or not is_small_talk(text))
    if is_small_talk(text):
        return False
    if is_follow_up(text):
        # "It never arrived" is a reason for the refund in hand; once that is settled, it opens a topic of its own.
        settled = any(run.tool == intent.tool and run.outcome == "ok" for run in conversation.dialogue.runs[-1:])
        return not guess.sure or not (settled or is_question(text))
    # A question of ours that was passed over is put once more, and then let go.
    return bool(asked_for) and not (guess.sure or is_question(text) or conversation.dialogue.triggers.misses)


def only_gives(config: BotConfig, text: str, captured: Mapping[str, Sequence[str]]) -> bool:
    """Whether the message says nothing beyond the facts in it, as in "sorry, my order number is ORD-4417"."""
    if not captured or len(text) > 300:
        return False
    rest = text.casefold()
    for name, values in captured.items():
        for said in (*values, *config.definition.label(name).split()):
            rest = re.sub(rf"(?<!\w){re.escape(said.casefold())}(?!\w)", " ", rest)
    return not re.search(r"\w", _AROUND_A_VALUE.sub(" ", rest))


def _lookup_for(config: BotConfig, captured: Mapping[str, Sequence[str]]) -> str | None:
    """An identifier given for no stated reason is looked up, by the first intent that can do so harmlessly."""
    identifiers = {name for name in captured if config.definition.facts[name].pattern}
    for name, intent in config.definition.intents.items():
        if intent.tool and not config.tools[intent.tool].confirm and intent.needs and set(intent.needs) <= identifiers:
            return name
    return None
