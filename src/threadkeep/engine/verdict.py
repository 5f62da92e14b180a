"""Whether an answer that is no plain yes or no agrees to a change."""

import json

from threadkeep.engine.incoming import Incoming
from threadkeep.engine.writer import Writer
from threadkeep.memory.window import last_words
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import count_request

MAX_YES_CHARACTERS = 600
"""A longer message says more than yes."""


async def verdict(incoming: Incoming, writer: Writer) -> bool | None:
    """The call sees only the question and the answer, so no article or result can supply a yes. None is neither."""
    question, answer, composer = incoming.question, incoming.message.text, writer.context.composer
    if not (question and question.run) or len(answer) > MAX_YES_CHARACTERS:
        return None
    shown = json.dumps(
        {"question": question.text or last_words(incoming.earlier), "answer": answer}, ensure_ascii=False
    )
    lines = (Line("system", incoming.config.say("prompt_verdict")), Line("user", shown))
    request = Request(lines, composer.reply_tokens, purpose="intent")
    if count_request(request) > composer.budget.rules.budget:
        return None
    return {"yes": True, "no": False}.get((await writer.ask(request)).strip(" \n.\"'*`").lower())
