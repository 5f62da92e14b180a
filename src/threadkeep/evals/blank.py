"""Text that has a size and no meaning, for when only the size matters."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from threadkeep.core.conversation import Usage
from threadkeep.models.protocol import Completion, Request

# Three letters and a space make one token by any count. The nouns give recall something to match.
_NOUNS = "bag bed box bus car cat cup dog fan hat jar key map mug net oak pan pen pot rug sun tea tin toy van web"


def blank(tokens: int, seed: int = 0) -> str:
    chance = random.Random(seed)
    nouns = _NOUNS.split()
    return " ".join("the" if at % 4 == 0 else chance.choice(nouns) for at in range(max(tokens, 1)))


@dataclass
class BlankSummariser:
    """Its summaries have so many `tokens`, or else the `most` that they may."""

    tokens: int | None
    capable: bool = True
    most: int = 0
    name: str = "blank"
    _written: int = 0

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        self._written += 1
        return Completion(blank(self.tokens or self.most, self._written), Usage())
