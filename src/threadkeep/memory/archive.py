"""An archive: the index in which recall finds the old messages that bear on a new one."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from threadkeep.core.conversation import Conversation, Message, Quote
from threadkeep.memory import questions
from threadkeep.memory.dates import periods
from threadkeep.memory.quoting import pack
from threadkeep.models.tokens import is_english
from threadkeep.search.cutting import QUESTION_MARKS, sentences, spans
from threadkeep.search.embedder import DIMENSIONS, Embedder, unit
from threadkeep.search.index import Index, Scores, best, blend, standardised
from threadkeep.search.terms import subject_words

Rows = NDArray[np.int64]

_EMBEDDED_CHARACTERS = 400
_QUERY_CHARACTERS, _QUERY_SENTENCES = 2000, 8
_WHOLE, _PASSAGE = 800, 420
_CANDIDATES = 240
_PASSAGE_BYTES = 400
_FEW = 50

_RELATED = 0.25  # The cosine that makes a passage a match though it shares no word.
_ASKING = 3.0  # How steeply a sentence's weight rises with how surely it asks.
_WHOLE_MESSAGE = 0.6  # The weight of the whole message's meaning, beside that of its sentences.
_MARK = 0.4  # What a question mark stands for, where the embedder cannot be trusted to judge.
_SPREAD = 0.75  # The standard deviation that a passage's own score is given.

# A message's need of recall is how surely it asks, and a little for how far its best few matches stand out.
_USUAL_MATCH, _BEST, _FOR_MATCH = 3.5, 5, 0.1
_NEED = (0.0, 0.2)  # Across this range, what is quoted grows from `_LEAST_TOKENS` to all the room.
_LEAST_TOKENS = 700

# What is added to a passage's own score.
_FROM_PREVIOUS, _FROM_NEXT, _FROM_SECOND = 0.45, 0.35, 0.25
_DAY, _MOST_FOR_DAY = 0.3, 1.5
_SPEAKER = 1.5
_TERSE = 1.5  # The side that writes less says more in each passage.
_NAMED_DATE = 3.0
_LENGTH = 0.7  # A short message seldom says much.
_WORDY = 2.0  # One passage of a long text is seldom what a person remembers.
_CLEAR, _FLOOR = 10.0, 0.4  # The further the best score passes `_CLEAR`, the more the others need.
_DAYS_TO_TELL = 7  # People speak of a day's events for a while afterwards.


def embed_message(embedder: Embedder, message: Message) -> bytes:
    """The vector of the message's opening, as it is stored: the embedder's number, and a signed byte a dimension."""
    vector = embedder.embed([message.text[:_EMBEDDED_CHARACTERS]])[0]
    return bytes([embedder.kind.number]) + bytes(np.round(vector * 127 / np.abs(vector).max()).astype(np.int8))


def embedded_through(conversation: Conversation, embedder: Embedder | None) -> int:
    """The last message that has a vector from this embedder."""
    return conversation.memory.indexed if embedder and conversation.memory.embedder == embedder.kind.number else 0


class _Match(NamedTuple):
    scores: Scores
    """Each row's standard score."""
    need: float


@dataclass
class _Transcript:
    messages: list[Message] = field(default_factory=list)
    rows: "array[int]" = field(default_factory=lambda: array("q"))


class Archive:
    """The messages of one or more conversations, cut into passages and indexed. For one thread at a time."""

    def __init__(self, embedder: Embedder | None) -> None:
        self.embedder = embedder
        self._transcripts: dict[str, _Transcript] = {}
        self._passages: list[Quote] = []
        self._index = Index()
        self._days, self._by_user, self._lengths, self._shares = array("q"), array("b"), array("f"), array("f")
        self._text_bytes = self._removed = 0

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return self._index.size + self._text_bytes + _PASSAGE_BYTES * len(self._passages)

    @property
    def is_mostly_removed(self) -> bool:
        return 2 * self._removed > len(self._passages)

    def messages(self, conversation: str) -> Sequence[Message]:
        return self._transcripts.get(conversation, _Transcript()).messages

    def add(self, conversation: str, message: Message) -> None:
        """Append a conversation's next message. It can be found by its words at once."""
        transcript = self._transcripts.setdefault(conversation, _Transcript())
        if message.id != len(transcript.messages) + 1:
            raise ValueError(f"Expected message {len(transcript.messages) + 1}, not {message.id}.")
        transcript.messages.append(message)
        self._text_bytes += message.text.__sizeof__()
        for start, end in spans(message.text, _PASSAGE, _WHOLE):
            start = max(0, min(start, end - _PASSAGE))  # A short tail makes no sense without its lead-in.
            transcript.rows.append(len(self._passages))
            self._passages.append(Quote(message.id, start, end, conversation))
            self._index.add(message.text[start:end])
            self._days.append(message.at.toordinal())
            self._by_user.append(message.role == "user")
            self._lengths.append(end - start)
            self._shares.append((end - start + 1) / (len(message.text) + 1))

    def remove(self, conversation: str) -> None:
        """Drop its messages. Their rows stay in the index, where no search reaches them."""
        self._removed += len(self._transcripts.pop(conversation, _Transcript()).rows)

    def set_vector(self, conversation: str, message_id: int, data: bytes) -> None:
        """Take what `embed_message` gave. Another embedder's, or one for a message not yet added, is ignored."""
        ours = self.embedder and len(data) == 1 + DIMENSIONS and data[0] == self.embedder.kind.number
        if ours and (rows := self._rows(conversation, message_id, message_id + 1)):
            self._index.set_vector(rows[0], unit(np.frombuffer(data, np.int8, offset=1).astype(np.float32)))

    def recall(self, text: str, before: Mapping[str, int], tokens: int, *, thrifty: bool = True) -> tuple[Quote, ...]:
        """The quotes that bear on the text, within so many `tokens`.

        `before` has the conversations to search, oldest first, each with the first id that is not to be quoted.
        If `thrifty`, a remark gets nothing, and a message that may be one gets only a part of the `tokens`.
        """
        rows = np.concatenate([np.array(self._rows(id, 1, end)) for id, end in before.items()])
        if len(text) > _QUERY_CHARACTERS:  # The point of a long message is usually at one of its ends.
            text = f"{text[: _QUERY_CHARACTERS // 2]}\n{text[-_QUERY_CHARACTERS // 2 :]}"
        least = _NEED[0] if thrifty else -math.inf
        match = self._match(text, rows, least) if tokens > 0 and len(rows) else None
        if not match:
            return ()
        if thrifty:
            tokens = int(np.interp(match.need, _NEED, (min(tokens, _LEAST_TOKENS), tokens), left=0))
        if not tokens:
            return ()
        ranked = (self._passages[rows[at]] for at in self._rank(text, _SPREAD * match.scores, rows))
        return pack(ranked, {id: self.messages(id) for id in before}, tokens)

    def _rows(self, conversation: str, first: int, before: int) -> "array[int]":
        rows = self._transcripts.get(conversation, _Transcript()).rows
        start, end = (bisect_left(rows, id, key=lambda row: self._passages[row].message_id) for id in (first, before))
        return rows[start:end]

    def _match(self, text: str, rows: Rows, least: float) -> _Match | None:
        """None if nothing matches, or if its need could not reach the `least`.

        A sentence counts for more if it asks something, and if it shares rare words with a passage. So small talk
        around a question does not drown it.
        """
        found = {each: self._index.by_words(each)[rows] for each in sentences(text) if subject_words(each)}
        parts = sorted(found, key=lambda part: -found[part].max())[:_QUERY_SENTENCES]
        if not parts:
            return None
        vectors = None
        asks = marks = np.array([_MARK * part.rstrip().endswith(QUESTION_MARKS) for part in parts])
        if self.embedder and self.embedder.reads(text):
            read = [questions.read(self.embedder, part) for part in parts]
            vectors = np.array([each.vector for each in read])
            asks = np.array([each.asks for each in read])
            if not is_english(text):  # It has learned from English examples, and misses more in another language.
                asks = np.where(marks, np.maximum(marks, asks), asks)
        if asks.max() + _FOR_MATCH < least:
            return None
        weights = np.array([1 + found[part].max() for part in parts]) ** 2 * np.exp(_ASKING * asks)
        weights /= weights.sum()
        by_words = weights @ np.array([standardised(found[part]) for part in parts])
        meaning = None
        if self.embedder and vectors is not None:  # What a question is about is often in the sentence before it.
            meaning = unit(weights @ vectors + _WHOLE_MESSAGE * self.embedder.embed([text])[0])
        by_meaning = self._index.by_meaning(meaning)[rows]
        if not (found[parts[0]].any() or (by_meaning >= _RELATED).any()):
            return None
        scores = standardised(blend(by_words, by_meaning))
        # In a few passages none can stand out, and that says nothing against them.
        standing_out = scores[best(scores, _BEST)].mean() - _USUAL_MATCH if len(rows) > _FEW else 0
        return _Match(scores, float(asks.max() + _FOR_MATCH * min(standing_out, 1)))

    def _rank(self, text: str, own: Scores, rows: Rows) -> list[int]:
        days, by_user = np.array(self._days)[rows], np.array(self._by_user, bool)[rows]
        scores = _with_neighbours(own) + np.minimum(_DAY * _best_of_day(own, days), _MOST_FOR_DAY)
        for first, last in periods(text, date.fromordinal(max(self._days))):
            scores += _NAMED_DATE * ((days >= first) & (days <= last + _DAYS_TO_TELL))
        relevant = scores >= _FLOOR * (scores.max() - _CLEAR)
        scores += _SPEAKER * (2 * by_user[best(own, 10)].mean() - 1) * by_user
        others, users = np.bincount(by_user, minlength=2) + 1
        scores += _TERSE * np.log(others / users) * by_user
        scores += _WORDY * np.log(np.array(self._shares)[rows]) + _LENGTH * np.array(self._lengths)[rows] / _PASSAGE
        scores[~relevant] = -np.inf
        return [at for at in best(scores, _CANDIDATES) if relevant[at]]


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
