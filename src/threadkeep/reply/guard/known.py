"""No asking for what the user has already said."""

import re

from threadkeep.bot.definition import FactRule
from threadkeep.memory.asking import asks_for
from threadkeep.reply.guard.grounds import Grounds
from threadkeep.reply.guard.phrases import phrase

_NO_RULE = FactRule()
_ANOTHER = re.compile(r"\b(?:other|another|different|new|second|correct|right) (?:order|e-?mail|phone|address|number)")


def asks_again(words: str, grounds: Grounds) -> bool:
    """Whether `words` ask for a known fact, or deny having it. Stating the value, to confirm it, is neither."""
    if not grounds.known or _ANOTHER.search(words):
        return False
    # "I don't have your name" asks for it as surely as "I need your name".
    request = phrase("forgets").sub(", i need", words).replace("i need an ", "i need your ")
    return any(
        asks_for(name, grounds.rules.get(name, _NO_RULE), request)
        and not any(re.search(rf"(?<!\w){re.escape(value.lower().replace('_', ' '))}(?!\w)", words) for value in values)
        for name, values in grounds.known.items()
    )
