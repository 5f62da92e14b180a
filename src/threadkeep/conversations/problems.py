"""What went wrong in a conversation: as the customer is told it, and as it is noted for the team's review."""

from collections.abc import Sequence

from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Conversation, Problem
from threadkeep.core.errors import ThreadkeepError

PROBLEMS_KEPT = 20


def error_for(
    say: Wordings, conversation: Conversation, code: str, cause: ThreadkeepError | None = None
) -> ThreadkeepError:
    """A failure in the bot's own words, with the offer of a person if one is open."""
    say = say.speaking(conversation.customer.language)
    message = say(f"error_{code}")
    if conversation.dialogue.asks("person"):
        message += " " + say("offer_person")
    cause = cause or ThreadkeepError(code)
    return ThreadkeepError(code, message, retry_after=cause.retry_after, hint=cause.hint)


def with_problems(conversation: Conversation, problems: Sequence[Problem]) -> Conversation:
    """A message has each kind once, however often it is tried."""
    if not problems:
        return conversation
    known = {(each.kind, each.message_id) for each in conversation.review.problems}
    new = (each for each in problems if (each.kind, each.message_id) not in known)
    return conversation.with_review(problems=(*conversation.review.problems, *new)[-PROBLEMS_KEPT:])
