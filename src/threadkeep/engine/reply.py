"""A reply as it is put together: tools' own sentences, authored wordings and a model's checked words, in order."""

from collections.abc import Callable

from markdown_it import MarkdownIt

from threadkeep.core.conversation import Source, Wording
from threadkeep.engine.moves import Speak

_PRECEDENCE: tuple[Wording, ...] = ("code", "outage", "model")
_BLOCKS = MarkdownIt().disable("inline")


class Reply:
    """`listener` is told the whole of what should be showing, whenever that changes."""

    def __init__(self, listener: Callable[[str], None] | None) -> None:
        self.listener = listener
        self._parts: list[Speak] = []
        self._unfinished: tuple[str, ...] = ()

    def add(self, part: Speak) -> None:
        self._unfinished = ()
        if part.text:
            self._parts.append(part)

    def show(self, *more: str) -> None:
        """Show the reply so far, and after it words that may yet be withdrawn."""
        self._unfinished = more
        if self.listener:
            self.listener(self.followed_by(*more))

    def keep_what_shows(self) -> None:
        """The model will not finish. Its words so far have been checked, so they can stand."""
        self.add(Speak("\n\n".join(filter(None, self._unfinished)).rstrip(), "model"))

    def followed_by(self, *more: str) -> str:
        texts = list(filter(None, (*(part.text for part in self._parts), *more)))
        return "\n\n".join([*map(_with_code_closed, texts[:-1]), *texts[-1:]])

    @property
    def kind(self) -> str | None:
        return self._parts[-1].kind if self._parts else None

    @property
    def wording(self) -> Wording:
        used = {part.wording for part in self._parts}
        return next((each for each in _PRECEDENCE if each in used), "authored")

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(dict.fromkeys(source for part in self._parts for source in part.sources))

    @property
    def missed(self) -> bool:
        return any(part.missed for part in self._parts)


def _with_code_closed(text: str) -> str:
    """Close a block of code that the text leaves open, which would take in whatever is said next."""
    last = _BLOCKS.parse(f"{text}\n\nnext")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text
