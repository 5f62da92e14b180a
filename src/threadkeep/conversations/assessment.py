"""What a model is asked about a conversation that has gone quiet, what is kept of its answer, and the topics in use.

No list of topics is stored: each is named by its latest conversation.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import get_args

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Assessment, Conversation, ConversationOutcome, Message, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.protocol import Line, Request, object_in
from threadkeep.models.tokens import LINE_OVERHEAD, clip, count
from threadkeep.stores.outcomes import figure_label, topic_id
from threadkeep.stores.protocol import Store
from threadkeep.stores.tallies import endings, slot_at

ANSWER_TOKENS = 400
TOPIC_CHARACTERS = 40
REASON_CHARACTERS = 200
_SPEAKERS = {"user": "customer", "assistant": "bot", "operator": "person"}
_GAP = '{"left_out": "some messages"}'
_LEAST_ROOM = 100

IN_USE_FOR = timedelta(days=30)
MOST_TOPICS = 100


def assessment_request(
    config: BotConfig, conversation: Conversation, messages: Sequence[Message], topics: Sequence[str], tokens: int
) -> Request:
    """The topics in use and then the conversation, as lines of JSON, within so many `tokens`.

    The most common topics come first in `topics`. Of a conversation that does not fit, the middle is left out.
    """
    instructions = config.say("prompt_assess", name=config.definition.name)
    room = tokens - 2 * LINE_OVERHEAD - count(instructions) - count(_GAP)
    if room < _LEAST_ROOM:
        raise ThreadkeepError("model_overflow", hint="memory.budget leaves no room to assess a conversation")
    in_use = _line(topics_in_use=_fitting(topics, room // 4, each=2))
    room -= count(in_use) + 2
    lines = list(_record(conversation, messages, longest=room // 8))
    opening = _fitting(lines, room // 3)
    end = _fitting(lines[len(opening) :][::-1], room - sum(count(line) + 1 for line in opening))[::-1]
    gap = [_GAP] if len(opening) + len(end) < len(lines) else []
    schema = {
        "title": "assess_conversation",
        "type": "object",
        "properties": {
            "reason": {"type": "string"},
            "outcome": {"type": "string", "enum": _possible(conversation)},
            "topic": {"type": "string"},
        },
        "required": ["reason", "outcome", "topic"],
        "additionalProperties": False,
    }
    prompt = (Line("system", instructions), Line("user", "\n".join((in_use, *opening, *gap, *end))))
    return Request(prompt, ANSWER_TOKENS, stable=1, purpose="assessment", schema=schema)


def read_assessment(config: BotConfig, conversation: Conversation, answer: str, topics: Sequence[str]) -> Assessment:
    """What the model answered, with its topic spelled as it is among the `topics`. Raises if it gave no outcome."""
    given = object_in(answer)
    outcome = given.get("outcome", "")
    possible = _possible(conversation)
    if outcome not in (possible if len(possible) > 1 else get_args(ConversationOutcome)):
        raise ThreadkeepError("model_unavailable", hint="the model assessed a conversation with no outcome")
    topic = _one_line(config, given.get("topic"), TOPIC_CHARACTERS)
    reason = _one_line(config, given.get("reason"), REASON_CHARACTERS)
    outcome = outcome if len(possible) > 1 else possible[0]
    return Assessment(outcome, as_in_use(topic, topics), reason, conversation.updated_at)


def as_in_use(topic: str, topics: Sequence[str]) -> str:
    """The topic, spelled as it already is among the `topics`."""
    id = topic_id(topic)
    return next((each for each in topics if topic_id(each) == id), topic) if id else ""


def _possible(conversation: Conversation) -> list[ConversationOutcome]:
    """A model is not asked what code knows: that it went to a person, was closed as solved, or ended in an error."""
    review = conversation.review
    if review.handoffs:
        return ["handed_over"]
    if review.feedback and review.feedback.helped and conversation.status == "resolved":
        return ["resolved"]
    if conversation.last_id in conversation.inbox.failures:
        return ["unresolved"]
    return ["resolved", "abandoned", "unresolved"]


def _record(conversation: Conversation, messages: Sequence[Message], longest: int) -> Iterator[str]:
    for message in messages:
        yield _line(**{_SPEAKERS[message.role]: clip(message.text_with_attachments, longest)})
        runs = (run for run in conversation.dialogue.runs if run.message_id == message.id)
        yield from (_line(tool=run.tool, outcome=run.outcome) for run in runs)
        if message.id in conversation.inbox.failures:
            yield _line(error="The bot failed to answer.")
    if conversation.review.feedback:
        yield _line(customer_said_it_helped=conversation.review.feedback.helped)


def _fitting(texts: Sequence[str], tokens: int, each: int = 1) -> list[str]:
    """As many of the first texts as fit, if `each` tokens stand between them."""
    kept = []
    for text in texts:
        tokens -= count(text) + each
        if tokens < 0:
            break
        kept.append(text)
    return kept


def _line(**entry: object) -> str:
    return json.dumps(entry, ensure_ascii=False)


def _one_line(config: BotConfig, text: object, characters: int) -> str:
    return " ".join(config.definition.clean(text).split())[:characters].strip() if isinstance(text, str) else ""


async def topics_in_use(store: Store) -> list[str]:
    """The names of the recent topics, the most common first."""
    totals = await store.totals(slot_at(now() - IN_USE_FOR), slot_at(now()))
    return list((await topic_names(store, totals)).values())


async def topic_names(store: Store, totals: Mapping[str, int]) -> dict[str, str]:
    """By their ids, the most common topics in these sums of tallies that a stored conversation still has."""
    counts = Counter[str]()
    for ending, total in endings(totals):
        counts[ending.topic] += total
    del counts[""]
    names = {}
    for id, _ in counts.most_common(MOST_TOPICS):
        for latest in await store.labelled(figure_label("assessed", id), None, 1):
            if latest.review.assessment:
                names[id] = latest.review.assessment.topic
    return names
