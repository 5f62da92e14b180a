"""Whether an answer that is no plain yes or no agrees to a change."""

import json

from threadkeep.engine.attempt import Attempt
from threadkeep.memory.window import last_words
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import count_request

MAX_YES_CHARACTERS = 600
"""A longer message says more than yes."""


async def verdict(attempt: Attempt) -> bool | None:
    """True for a yes, False for a no, and None for anything else, or if no confirmation is open.

    The call sees only the question and the answer, so no article, result or attachment can supply a yes.
    """
    incoming, prefix = attempt.incoming, attempt.context.prefix
    question, answer = incoming.question, incoming.message.text
    if not (question and question.run and answer) or len(answer) > MAX_YES_CHARACTERS:
        return None
    asked = question.text or last_words(incoming.earlier)
    shown = json.dumps({"question": asked, "answer": answer}, ensure_ascii=False)
    lines = (Line("system", incoming.config.say("prompt_verdict")), Line("user", shown))
    request = Request(lines, prefix.reply_tokens, purpose="intent")
    if count_request(request) > prefix.budget.total:
        return None
    said = (await attempt.calls.complete(request)).text
    return {"yes": True, "no": False}.get(said.strip(" \n.\"'*`").lower())
