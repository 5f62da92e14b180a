"""The first look at a message, with no language model: its facts, likely intent and mood, and articles near it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from threadkeep.bot.config import BotConfig
from threadkeep.bot.definition import Definition
from threadkeep.core.conversation import OTHER, Conversation, Message, Passage, Question, Role, now
from threadkeep.engine import offers, tasks
from threadkeep.engine.topic import choose_intent
from threadkeep.knowledge.indexes import Indexes
from threadkeep.language.cues import is_small_talk
from threadkeep.language.escalation import is_upset
from threadkeep.language.intents import Guess
from threadkeep.memory.capture import capture
from threadkeep.memory.facts import Captured, current_values, values_to_apply, with_fact
from threadkeep.memory.window import anchor, in_reading_order, last_words

_NO_GUESS = Guess(OTHER, fits=False, sure=False, score=0)
_QUICK_CHARACTERS = 2000


@dataclass(frozen=True)
class Incoming:
    """`conversation` has the message's facts, intent and mood applied and no question open, and is not yet stored."""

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
    """Blocking."""
    config = config.speaking(conversation.customer.language)
    bot, router, library, text = config.definition, indexes.router, indexes.library, message.text
    queued = {message.id, *(ticket.message_id for ticket in conversation.inbox.queue)}
    earlier = in_reading_order(each for each in recent if anchor(each) not in queued)
    if message.is_news:  # Its words are ours, so they hold no fact, intent or mood.
        state = conversation.with_dialogue(tasks=tasks.waiting(config, conversation, message), question=None)
        return Incoming(config, state, message, earlier, {}, None, _NO_GUESS, tuple)
    searching = library and article_tokens and not conversation.with_person and not is_small_talk(text)
    vector = indexes.embedder.embed([text])[0] if indexes.embedder and router else None
    guess = router.classify(text, vector) if router else _NO_GUESS
    offered = tuple(name for name in guess.ranked if name in bot.intents)  # Not those of other users' tools.
    guess = replace(guess if guess.intent in (OTHER, *bot.intents) else _NO_GUESS, ranked=offered)

    facts, waiting = conversation.facts, tasks.waiting(config, conversation, message)
    # A task goes on waiting for its value through a side question, so a bare one is still an answer to it.
    awaited = [_request_for(bot, task.awaits) for task in waiting[:1] if task.awaits]
    found = capture(bot.facts, text, question="\n".join((last_words(earlier), *awaited)), known=current_values(facts))
    dialogue = conversation.dialogue
    captured = values_to_apply(facts, found, message, dialogue.question.fact if dialogue.question else None)
    for name, values in captured.items():
        facts = with_fact(facts, name, values, message.id)

    intent = choose_intent(config, conversation, text, guess, captured) if router else OTHER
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
    overtaken = any(question.asked_in < id < message.id for id in conversation.inbox.failures)
    return replace(question, run=None) if overtaken else question
