"""Lists of phrase patterns that refer to each other."""

import re
from collections.abc import Mapping, Sequence

_REFERENCE = re.compile(r"(?<!P)<([a-z_]+)>")


def expand(phrases: Mapping[str, Sequence[str]], name: str) -> str:
    """One pattern for the phrases listed under `name`, in which `<other>` stands for any phrase of that list."""
    listed = "|".join(phrases[name])
    return f"(?:{_REFERENCE.sub(lambda reference: expand(phrases, reference[1]), listed)})"
