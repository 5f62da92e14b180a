"""The texts that identifiers may come from, indexed only when one is looked for."""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from threadkeep.core.cleaning import normalized

_EMPHASIS = re.compile(r"[*`\\]|(?<![^\W_])_|_(?![^\W_])")
_RESPELT = str.maketrans(
    dict.fromkeys("‐‑‒–−", "-") | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff") | {"’": "'", "“": '"', "”": '"'}
)
_SEPARATORS = re.compile(r"[\W_]+")
# The words of a source, and the marks that no identifier reaches across. Digits hold on to what is hyphenated to them.
_PIECE = re.compile(r"(?<=\+)\d{1,3}(?=-)|\b1(?=-)|[a-z0-9]+(?:(?<=\d)-[a-z0-9]+)*|[^\W_]|[,;!?\n|$]|\. ")
_GOES_ON = re.compile(r"[a-z0-9]|(?<=\d)-[a-z0-9]")


class Mention(NamedTuple):
    start: int
    end: int
    supported: bool


def plain(text: str) -> str:
    """The text without Markdown emphasis, invisible characters and typographic variants."""
    if not text.isascii():
        text = normalized(text).translate(_RESPELT)
    return _EMPHASIS.sub("", text) if "*" in text or "`" in text or "_" in text or "\\" in text else text


class Sources(tuple[str, ...]):
    """Source texts that keep their indexes from one check to the next."""

    @cached_property
    def text(self) -> str:
        return "\n".join(map(plain, self)).lower()

    def has(self, identifier: str) -> bool:
        """Whether some source has exactly these letters and digits, however they are separated."""
        identifier = identifier.lower()
        at = self.text.find(identifier)
        if at >= 0 and not self.text[at - 1 : at].isalnum() and not _GOES_ON.match(self.text, at + len(identifier)):
            return True
        key, (joined, edges) = _SEPARATORS.sub("", identifier), self._words
        at = -1
        while (at := joined.find(key, at + 1)) >= 0:
            if at in edges and at + len(key) in edges:
                return True
        return False

    def all(self, read: Callable[[str], Iterable[Hashable]]) -> frozenset[Hashable]:
        """Everything that `read` finds in the sources. It reads them once."""
        if read not in self._indexes:
            self._indexes[read] = frozenset(read(self.text))
        found: frozenset[Hashable] = self._indexes[read]
        return found

    @cached_property
    def _indexes(self) -> dict[object, Any]:
        return {}

    @cached_property
    def _words(self) -> tuple[str, set[int]]:
        pieces = [piece.replace("-", "") for piece in _PIECE.findall(self.text)]
        return "".join(pieces), set(accumulate(map(len, pieces), initial=0))
