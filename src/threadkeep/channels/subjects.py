"""An email's subject, as a part of what the customer has said."""

import re

_PREFIXES = re.compile(r"^(?:\s*(?:[^\W\d]{1,4}(?:\[\d+\])?\s?[:：]|\[[^\]]{1,30}\]))+\s*")
"""Such as "Re:", "AW:", "回复：" and "[External]", which mail programs add to a reply."""


def with_subject(text: str, subject: str, earlier: str | None) -> str:
    """The subject counts when it is new, and not when a reply only repeats the `earlier` one."""
    is_repeated = earlier is not None and _bare(subject) == _bare(earlier)
    if not text.strip():
        return "" if is_repeated else subject
    return text if is_repeated or subject in text else f"{subject}\n\n{text}"


def _bare(subject: str) -> str:
    return _PREFIXES.sub("", " ".join(subject.split())).casefold()
