"""The first look at a message, with no language model: its facts, likely intent and mood, and articles near it."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from threadkeep.bot.config import BotConfig
from threadkeep.bot.definition import Definition
from threadkeep.core.conversation import OTHER, Conversation, Message, Passage, Question, Role, now
from threadkeep.engine import offers, tasks
from threadkeep.knowledge.indexes import Indexes
from threadkeep.language.cues import is_follow_up, is_plain_yes, is_question, is_small_talk, says_no
from threadkeep.language.escalation import is_upset
from threadkeep.language.intents import Guess
from threadkeep.memory.capture import capture
from threadkeep.memory.facts import Captured, current_values, values_to_apply, with_fact
from threadkeep.memory.window import anchor, in_reading_order, last_words

_NO_GUESS = Guess(OTHER, fits=False, sure=False, score=0)
_QUICK_CHARACTERS = 2000
_CLEAR = 0.3
"""The score from which a remark in mid-conversation opens a topic."""
_AROUND_A_VALUE = re.compile(
    r"\b(?:[^\W\d]{1,3}|sorry|sure|okay|yeah|here|that|this|number|address|actually|meant|mean|wrong|right|correct"
    r"|please|thanks|think|should|also|used|oops|typo|wait|full|with|placed|under|\w*\d\w*)\b"
)


@dataclass(frozen=True)
class Incoming:
    """A message, with all that code can tell of it.

    `conversation` has the message's facts, intent and mood applied and no question open, and is not yet stored.
    """

    config: BotConfig
    conversation: Conversation
    message: Message
    earlier: Sequence[Message]
    """The recent transcript in reading order, without the messages that still wait."""
    captured: Captured
    question: Question | None
    """The bot's open question, if this message can be its answer."""
    guess: Guess
    passages: Callable[[], Sequence[Passage]]
    """Finds those that may bear on the message. Blocking."""
    at: datetime = field(default_factory=now)

    @property
    def local_time(self) -> datetime:
        """When the message was sent: in the bot's time zone or, if it sets none, in the customer's."""
        bot, theirs = self.config.definition, self.conversation.customer.timezone
        return self.message.at.astimezone(ZoneInfo(theirs) if theirs and not bot.timezone else bot.zone)

    @property
    def answers_a_task(self) -> bool:
        """Whether the bot's open question is about a task, and not the offer of a person."""
        return bool(self.question and self.question.kind != "person")

    def last_from(self, role: Role) -> Message | None:
        return next((each for each in reversed(self.earlier) if each.role == role), None)


async def first_look(
    config: BotConfig,
    indexes: Indexes,
    conversation: Conversation,
    recent: Sequence[Message],
    message: Message,
    article_tokens: int,
) -> Incoming:
    """Call `look`, on another thread unless it will be quick."""
    if indexes.router or indexes.library or len(message.text) > _QUICK_CHARACTERS:
        return await asyncio.to_thread(look, config, indexes, conversation, recent, message, article_tokens)
    return look(config, indexes, conversation, recent, message, article_tokens)


def look(
    config: BotConfig,
    indexes: Indexes,
    conversation: Conversation,
    recent: Sequence[Message],
    message: Message,
    article_tokens: int = 0,
) -> Incoming:
    """Pick out the message's facts, intent and mood. Blocking."""
    config = config.speaking(conversation.customer.language)
    bot = config.definition
    router = indexes.router
    text = message.text
    queued = {message.id, *(ticket.message_id for ticket in conversation.inbox.queue)}
    earlier = in_reading_order(each for each in recent if anchor(each) not in queued)
    waiting = tasks.waiting(config, conversation, message)
    if message.is_news:  # Its words are ours, so they hold no fact, intent or mood.
        state = conversation.with_dialogue(tasks=waiting, question=None)
        return Incoming(config, state, message, earlier, {}, None, _NO_GUESS, tuple)
    searching = not conversation.with_person and not is_small_talk(text)
    guess = router.classify(text) if router else _NO_GUESS
    offered = tuple(name for name in guess.ranked if name in bot.intents)  # Not those of other users' tools.
    guess = replace(guess if guess.intent in (OTHER, *bot.intents) else _NO_GUESS, ranked=offered)

    facts = conversation.facts
    # A task goes on waiting for its value through a side question, so a bare one is still an answer to it.
    awaited = [_request_for(bot, task.awaits) for task in waiting[:1] if task.awaits]
    found = capture(bot.facts, text, question="\n".join((last_words(earlier), *awaited)), known=current_values(facts))
    dialogue = conversation.dialogue
    captured = values_to_apply(facts, found, message, dialogue.question.fact if dialogue.question else None)
    for name, values in captured.items():
        facts = with_fact(facts, name, values, message.id)

    intent = _choose_intent(config, conversation, text, guess, captured) if router else OTHER
    topic = intent if intent != OTHER else dialogue.topic if dialogue.topic and is_small_talk(text) else None
    triggers = dialogue.triggers
    if bot.handoff and not conversation.with_person:
        triggers = offers.counted(triggers, message, upset=is_upset(text))
    search = partial(indexes.passages, text, [each.text for each in earlier[-4:]], article_tokens if searching else 0)
    state = replace(conversation, facts=facts, intent=intent).with_dialogue(
        topic=topic, triggers=triggers, tasks=waiting, question=None
    )
    return Incoming(config, state, message, earlier, captured, _open_question(conversation, message), guess, search)


def _request_for(bot: Definition, name: str) -> str:
    """Capture knows a request only in English, so the fact's kind or name is given beside its label."""
    rule = bot.facts.get(name)
    return f"What is your {bot.label(name)}? What is your {(rule and rule.kind) or name.replace('_', ' ')}?"


def _open_question(conversation: Conversation, message: Message) -> Question | None:
    question = conversation.dialogue.question
    if not question or question.asked_in >= message.id:
        return None
    # A message whose turn failed may have been the no, and the "ok" after it may be meant for the error.
    follows_a_failure = any(question.asked_in < id < message.id for id in conversation.inbox.failures)
    return question.lapsed() if follows_a_failure else question


def _choose_intent(config: BotConfig, conversation: Conversation, text: str, guess: Guess, captured: Captured) -> str:
    """The topic in hand if the message stays with it, and otherwise the intent that it opens, if any."""
    topic = conversation.dialogue.topic if conversation.dialogue.topic in config.definition.intents else None
    if topic and _continues(config, conversation, text, guess, captured):
        return topic
    # In mid-conversation most remarks are about nothing new, so a faint likeness to an intent opens no topic.
    clear = guess.sure or guess.score >= _CLEAR or conversation.intent is None or is_question(text)
    if guess.fits and clear and not only_gives(config, text, captured):
        return guess.intent
    return _lookup_for(config, captured) or OTHER


def _continues(config: BotConfig, conversation: Conversation, text: str, guess: Guess, captured: Captured) -> bool:
    """Whether the message stays with the topic in hand."""
    intent = config.definition.intents[conversation.dialogue.topic or ""]
    question = conversation.dialogue.question
    offered_person = conversation.dialogue.asks("person")
    asked_for = question.fact if question else None
    uses = {*intent.needs, *(config.tools[intent.tool].fields if intent.tool else ()), asked_for}
    if (set(intent.needs) if offered_person else uses) & set(captured):
        return not guess.sure or only_gives(config, text, captured)
    no = says_no(text)
    answers = no or is_plain_yes(text, intent.tool or "")
    if offered_person and not answers:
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


def only_gives(config: BotConfig, text: str, captured: Captured) -> bool:
    """Whether the message says nothing beyond the facts in it, as in "sorry, my order number is ORD-4417"."""
    if not captured or len(text) > 300:
        return False
    rest = text.casefold()
    for name, values in captured.items():
        for said in (*values, *config.definition.label(name).split()):
            rest = re.sub(rf"(?<!\w){re.escape(said.casefold())}(?!\w)", " ", rest)
    return not re.search(r"\w", _AROUND_A_VALUE.sub(" ", rest))


def _lookup_for(config: BotConfig, captured: Captured) -> str | None:
    """An identifier given for no stated reason is looked up, by the first intent that can do so harmlessly."""
    identifiers = {name for name in captured if config.definition.facts[name].pattern}
    for name, intent in config.definition.intents.items():
        if intent.tool and not config.tools[intent.tool].confirm and intent.needs and set(intent.needs) <= identifiers:
            return name
    return None
