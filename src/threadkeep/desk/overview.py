"""How the bot has been doing."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from threadkeep.conversation import Usage, now
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_conversation

UNMATCHED_SHOWN = 50


@dataclass(frozen=True)
class Unmatched:
    conversation: str
    at: datetime
    text: str


@dataclass
class Overview:
    """Of the conversations that began in the period, and have neither expired nor been erased."""

    conversations: int = 0
    turns: int = 0
    handoff_rate: float = 0
    resolution_rate: float = 0
    usage: Usage = Usage()
    by_day: dict[date, int] = field(default_factory=dict)
    by_intent: dict[str, int] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)


async def overview(store: Store, days: int) -> Overview:
    today = now().date()
    found = Overview(by_day={today - timedelta(back): 0 for back in reversed(range(days))})
    intents: Counter[str] = Counter()
    handed_over = resolved = 0
    async for conversation in each_conversation(store):
        if (day := min(conversation.created_at.date(), today)) not in found.by_day:
            break
        found.by_day[day] += 1
        found.conversations += 1
        found.turns += conversation.turns
        found.usage += conversation.usage
        intents.update(conversation.intents)
        handed_over += conversation.handoffs > 0
        resolved += conversation.status == "resolved"
        for id in conversation.unmatched[::-1][: UNMATCHED_SHOWN - len(found.unmatched)]:
            messages = await store.messages(conversation, id - 1, 1)
            found.unmatched += [Unmatched(conversation.id, message.at, message.text[:300]) for message in messages]
    found.by_intent = dict(intents.most_common())
    found.handoff_rate, found.resolution_rate = (n / max(found.conversations, 1) for n in (handed_over, resolved))
    return found
