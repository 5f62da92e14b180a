"""What Threadkeep asks of a channel, which is a service through which customers reach the bot.

A channel receives the service's events, delivers from the outbox, and says what it can do. A conversation that is held
on one has a `Link` to it. The web chat and Chat Completions need none: their clients come and fetch each reply.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, Protocol

from threadkeep.conversations import outbox
from threadkeep.conversations.log import logged
from threadkeep.core.conversation import Conversation, Notice, Undelivered
from threadkeep.stores.protocol import Change


@dataclass(frozen=True)
class Abilities:
    """What a channel can do in one conversation."""

    yes_lasts: timedelta
    """How long after a confirmation was asked a yes still counts."""
    characters: int | None = None
    """The longest text of one post. None is no limit."""
    characters_with_buttons: int | None = None
    """The same for a post that has buttons, if that is less."""
    buttons: int = 0
    """How many buttons a post can have."""
    button_characters: int = 0
    gathers: bool = False
    """Whether all that is owed goes out as one post, as in a letter."""
    answers_a_day: int | None = None
    """How often one sender is answered, where a machine may be answering the bot in turn."""


LIVE_CHAT = Abilities(yes_lasts=timedelta(hours=1))
MESSENGER = Abilities(yes_lasts=timedelta(days=1))
MAIL = Abilities(yes_lasts=timedelta(days=3), answers_a_day=20)


class Webhook(NamedTuple):
    """A route that the service calls. `take` is a FastAPI endpoint, and must itself refuse what is forged."""

    method: str
    path: str
    take: Callable[..., Awaitable[object]]


class Channel(Protocol):
    name: str
    seconds: float
    """How long one delivery may take."""

    @property
    def is_set_up(self) -> bool:
        """Whether this worker has its settings."""

    async def check(self) -> str:
        """Try the settings on the service, and say where customers reach the bot. Raises `NotSent`."""

    def abilities(self, conversation: Conversation) -> Abilities: ...

    def webhooks(self) -> Sequence[Webhook]: ...

    async def listen(self) -> None:
        """Do what it takes to be sent the service's events, or keep fetching them. One worker at a time calls it."""

    async def conversation_for(self, user: str) -> Conversation | None:
        """The conversation in which to write to this user first, if they are a user of this channel."""

    def with_notices(self, before: Conversation, change: Change) -> Conversation:
        """The changed conversation, with what the service must be told in its outbox. One write then stores both."""

    async def deliver(self, conversation: Conversation, batch: Sequence[Notice]) -> None:
        """Send the first notice that is owed, or all of them if the channel gathers. Raises `NotSent`."""

    async def close(self) -> None: ...


class Channels(dict[str, Channel]):
    """Every channel by its name, whether or not this worker has its settings."""

    def of(self, conversation: Conversation) -> Channel | None:
        link = conversation.delivery.link
        return self.get(link.channel) if link else None

    def abilities(self, conversation: Conversation) -> Abilities:
        channel = self.of(conversation)
        return channel.abilities(conversation) if channel else LIVE_CHAT


def with_question_unseen(conversation: Conversation) -> Conversation:
    """The customer does not have the open confirmation in view, so a yes can only have it asked again."""
    question = conversation.dialogue.question
    return conversation.with_dialogue(question=question and question.lapsed())


def not_delivered(conversation: Conversation, failure: Undelivered) -> Change:
    """Show the team that a message will never reach the customer. The log keeps that after others have got through."""
    state = outbox.with_outcome(with_question_unseen(conversation), failure.channel, failure)
    return logged(Change(state), "undelivered", None, failure.reason)
