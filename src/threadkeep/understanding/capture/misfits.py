"""A code that was given for a fact, but does not have its pattern."""

import re

from threadkeep.bot.definition import FactRule

_CODE = r"(?<![\w@.$-])#?(?=[A-Za-z-]{0,6}\d{3})[A-Za-z\d][A-Za-z\d-]{3,29}(?![\w@-]|[.,]\d)"
_READ_CHARACTERS = 2000


def other_code(name: str, rule: FactRule, text: str, *, asked: bool) -> str | None:
    """It must follow the fact's name, or be all but the whole answer to our question."""
    if not rule.pattern:
        return None
    label, text = re.escape(rule.label(name).split()[0]), text[:_READ_CHARACTERS]
    labelled = rf"\b{label}(?:[ :]+(?:number|no\.?|id|code|is|was))*[ :]*({_CODE})"
    bare = rf"^\W*(?:(?:it['’]?s|it is|sure|ok|yes|that['’]?s)[ ,:]+)*({_CODE})\W*$"
    found = re.search(labelled, text, re.IGNORECASE) or (re.search(bare, text, re.IGNORECASE) if asked else None)
    return found[1] if found else None
