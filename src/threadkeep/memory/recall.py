"""Finding the old messages that bear on a new one."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from threadkeep.conversation import Message, Quote
from threadkeep.memory.appetite import about_self, appetite, gist
from threadkeep.memory.dates import periods
from threadkeep.memory.quoting import Notes, Recalled, pack
from threadkeep.search.embedder import DIMENSIONS, Embedder, Vectors
from threadkeep.search.index import Index, Scores, best, blend
from threadkeep.search.spans import spans

__all__ = ["Archive", "Recalled", "appetite", "embed_message"]

_FORMAT = b"\x01"  # Followed by one signed byte for each dimension.
_EMBEDDED_CHARACTERS = 400
_WHOLE, _PASSAGE = 800, 420
_CANDIDATES = 100
_PASSAGE_BYTES = 400

_RELATED = 0.25  # The cosine that makes a passage a match though it shares no word.
_STRONG = 0.55  # The cosine that a passing remark needs to bring a passage back.
_SHORT_ROOM = 100

# Weights, in standard deviations of a passage's own score.
_FROM_PREVIOUS, _FROM_NEXT, _FROM_SECOND = 0.35, 0.3, 0.25
_DAY, _MOST_FOR_DAY = 0.3, 1.5
_SPEAKER = 2.5
_SELF = 2.0
_NAMED_DATE = 3.0
_LENGTH = 0.5
_CLEAR, _FLOOR = 10.0, 0.4  # The further the best score passes `_CLEAR`, the more the others need.
_DAYS_TO_TELL = 7  # People speak of a day's events for a while afterwards.


def embed_message(embedder: Embedder, message: Message) -> bytes:
    """The vector of the message's opening, as it is stored. The rest of a long message is found by its words."""
    vector = embedder.embed([message.text[:_EMBEDDED_CHARACTERS]])[0]
    return _FORMAT + bytes(np.round(vector * 127 / np.abs(vector).max()).astype(np.int8))


class Archive:
    """One conversation's messages, cut into passages and indexed. For one thread at a time."""

    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._passages: list[Quote] = []
        self._index = Index()
        self._days, self._by_user, self._lengths = array("q"), array("b"), array("f")
        self._text_bytes = 0

    @property
    def last_id(self) -> int:
        return len(self._messages)

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return self._index.size + self._text_bytes + _PASSAGE_BYTES * len(self._passages)

    def add(self, messages: Sequence[Message]) -> None:
        """Append the messages that follow `last_id`. They can be found by their words at once."""
        for message in messages:
            if message.id != self.last_id + 1:
                raise ValueError(f"Expected message {self.last_id + 1}, not {message.id}.")
            self._messages.append(message)
            self._text_bytes += message.text.__sizeof__()
            for start, end in spans(message.text, _PASSAGE, _WHOLE):
                start = max(0, min(start, end - _PASSAGE))  # A short tail makes no sense without its lead-in.
                self._passages.append(Quote(message.id, start, end))
                self._index.add(message.text[start:end])
                self._days.append(message.at.toordinal())
                self._by_user.append(message.role == "user")
                self._lengths.append(end - start)

    def set_vectors(self, message_id: int, data: bytes) -> None:
        """Take what `embed_message` gave. Data in another format, or for a message not yet added, is ignored."""
        if data[:1] == _FORMAT and len(data) == 1 + DIMENSIONS and message_id <= self.last_id:
            vector = np.frombuffer(data, np.int8, offset=1).astype(np.float32)
            self._index.set_vector(self._first_row(message_id), vector / np.linalg.norm(vector))

    def recall(
        self,
        text: str,
        vector: Vectors | None,
        *,
        before: int,
        tokens: int,
        notes: Notes = lambda message: "",
        share: float | None = None,
    ) -> Recalled:
        """Quote messages with ids under `before`, in a `share` of `tokens`. `notes` ends each line."""
        share, rows, text = share or appetite(text), self._first_row(before), gist(text)
        room = int(tokens * share)
        if room <= 0 or not rows:
            return Recalled()
        by_words, by_meaning = self._index.by_words(text)[:rows], self._index.by_meaning(vector)[:rows]
        if not (by_words.any() or (by_meaning >= _RELATED).any()):
            return Recalled()
        own = blend(by_words, by_meaning)
        if share < 1 and room < _SHORT_ROOM:
            strong = (by_meaning >= _STRONG) | (by_words > by_words.max() / 2)
            ranked = [row for row in best(own, 3) if strong[row]]
        else:
            ranked = self._rank(text, own)
        return pack((self._passages[row] for row in ranked), self._messages, room, notes)

    def _first_row(self, message_id: int) -> int:
        return bisect_left(self._passages, message_id, key=lambda passage: passage.message_id)

    def _rank(self, text: str, own: Scores) -> list[int]:
        rows = len(own)
        days, by_user = np.array(self._days)[:rows], np.array(self._by_user, bool)[:rows]
        scores = _with_neighbours(own) + np.minimum(_DAY * _best_of_day(own, days), _MOST_FOR_DAY)
        for first, last in periods(text, self._messages[-1].at.date()):
            scores += _NAMED_DATE * ((days >= first) & (days <= last + _DAYS_TO_TELL))
        relevant = scores >= _FLOOR * (scores.max() - _CLEAR)
        leaning = _SELF if about_self(text) else _SPEAKER * (2 * by_user[best(own, 10)].mean() - 1)
        scores += leaning * by_user - _LENGTH * np.array(self._lengths)[:rows] / _PASSAGE
        scores[~relevant] = -np.inf
        return [row for row in best(scores, _CANDIDATES) if relevant[row]]


def _with_neighbours(own: Scores) -> Scores:
    """An answer seldom repeats the words of its question, so each passage lends score to those around it."""
    lent = np.pad(np.maximum(own, 0), 2)
    near = np.maximum(_FROM_PREVIOUS * lent[1:-3], _FROM_NEXT * lent[3:-1])
    return np.asarray(own + near + _FROM_SECOND * np.maximum(lent[:-4], lent[4:]), np.float32)


def _best_of_day(own: Scores, days: np.ndarray) -> Scores:
    """How far the best score of each passage's day stands above the usual day's: nothing if there is one day."""
    starts = np.flatnonzero(np.diff(days, prepend=0))
    peaks = np.maximum.reduceat(own, starts)
    return np.repeat(peaks - np.median(peaks), np.diff(starts, append=len(own)))
