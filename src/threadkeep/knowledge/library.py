"""Finding the passages that bear on a question, and putting them together within a budget."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from threadkeep.core.conversation import Passage, Source
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge.articles import Article, absolute
from threadkeep.knowledge.formats import in_words
from threadkeep.knowledge.passages import Pieces
from threadkeep.knowledge.ranking import Entry, Ranking
from threadkeep.models.tokens import count
from threadkeep.search.embedder import Embedder, Vectors
from threadkeep.search.index import Scores, best
from threadkeep.search.terms import subject_words

MAX_PASSAGES = 50_000
_QUESTION_CHARACTERS, _EARLIER_CHARACTERS, _TITLE_CHARACTERS = 1000, 400, 200
_FRAME_TOKENS = 8
"""What a prompt spends on each passage, besides its heading and its text."""

_CANDIDATES = 30
_CONTEXT = 0.8
_PLAIN, _LEFT_BEHIND = 0.6, 0.5
_UNRELATED = 0.2
_WORTH_READING = 0.45
"""The share of the best score that a passage needs."""
_NEIGHBOUR = 0.85
"""The share of its score that a passage lends to the next one in its section."""


@dataclass(frozen=True, eq=False)
class _Section:
    article: Article
    headings: tuple[str, ...]
    title: str
    url: str
    pieces: Pieces

    @property
    def heading(self) -> str:
        return " > ".join(self.headings)

    def entry(self, run: range) -> Entry:
        return Entry(f"{': '.join(self.headings)}\n{self.pieces.text([run])}", self.headings[-1])


class Library:
    """A bot's articles, wherever they came from. Blocking, and safe to search from several threads.

    `cache` is the file that keeps their vectors. In a search, `earlier` holds the last few messages, oldest first,
    `vector` is the embedding of `text`, and `tokens` is the room for what is found, with its headings.
    """

    def __init__(self, articles: Sequence[Article], embedder: Embedder | None, cache: Path) -> None:
        self._embedder = embedder
        self._articles = articles
        self._versions: dict[str, str] = {}
        by_article = [
            [(each, run) for each in sections for run in each.pieces.runs] for sections in _sections(articles)
        ]
        self._passages = [passage for passages in by_article for passage in passages]
        if len(self) > MAX_PASSAGES:
            file = self._passages[MAX_PASSAGES][0].article.file
            raise ThreadkeepError("invalid_setup", f"{file}: the articles come to over {MAX_PASSAGES:,} passages")
        entries = [[section.entry(run) for section, run in passages] for passages in by_article]
        self._ranking = Ranking(entries, embedder, cache)

    def __len__(self) -> int:
        return len(self._passages)

    @property
    def titles(self) -> list[str]:
        """Those of the articles or, if there is only one, of its sections."""
        level = -1 if len(self._articles) == 1 else 0
        sections = self._articles[0].sections if level else [article.sections[0] for article in self._articles]
        return list(dict.fromkeys(section.headings[level] for section in sections))

    def version(self, file: str) -> str:
        """A text that changes whenever this file's articles do."""
        if file not in self._versions:
            whole = repr([article for article in self._articles if article.file == file])
            self._versions[file] = hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:12]
        return self._versions[file]

    def search(self, text: str, earlier: Sequence[str], vector: Vectors | None, tokens: int) -> list[Passage]:
        """What may bear on the question, best first, for a model that judges for itself whether it is an answer."""
        text = text[:_QUESTION_CHARACTERS]
        vector = vector if self._embedder else None
        if not self._passages or not (subject_words(text) or earlier):
            return []
        scores = _in_context(self._ranking.scores(text, vector), self._in_hand(earlier, vector is not None))
        rows = [row for row in self._best(scores) if scores[row] >= _UNRELATED * (vector is not None)]
        return self._together(self._with_neighbours(rows, scores), scores, tokens)

    def _in_hand(self, earlier: Sequence[str], by_meaning: bool) -> Scores:
        """How far the conversation was about each passage already."""
        context = [message[:_EARLIER_CHARACTERS] for message in earlier[-2:]]
        if not context:
            return np.zeros(len(self), np.float32)
        return self._ranking.nearness(context, self._embedder.embed(context) if self._embedder and by_meaning else None)

    def _best(self, scores: Scores) -> list[int]:
        """The rows that come near enough to the best score, with those of old articles last."""
        least = max(_WORTH_READING * float(scores.max()), 1e-6)
        rows = [row for row in best(scores, _CANDIDATES) if scores[row] >= least]
        return sorted(rows, key=lambda row: self._passages[row][0].article.rank_last)

    def _with_neighbours(self, rows: list[int], scores: Scores) -> list[int]:
        """An answer seldom repeats the question's words all the way through, so the passages around it move up."""
        worth = {row: float(scores[row]) for row in rows}
        least = _WORTH_READING * max(worth.values(), default=0)
        for row in rows:
            section = self._passages[row][0]
            for step in (1, -1):
                other = row + step
                lent = float(scores[row]) * _NEIGHBOUR
                while lent >= least and 0 <= other < len(self) and _is_within(self._passages[other][0], section):
                    worth[other] = max(worth.get(other, 0), lent)
                    other = other + step
                    lent = lent * _NEIGHBOUR
        return sorted(worth, key=lambda row: (self._passages[row][0].article.rank_last, -worth[row]))

    def _together(self, rows: list[int], scores: Scores, tokens: int) -> list[Passage]:
        """As many of the rows as fit, with those of one section joined. The first is given even if it does not fit."""
        runs: dict[_Section, list[range]] = {}
        sizes: dict[_Section, int] = {}
        found: dict[_Section, Passage] = {}
        for row in rows:
            section, run = self._passages[row]
            text = section.pieces.text([*runs.get(section, ()), run])
            size = _FRAME_TOKENS + count(section.heading) + count(text)
            if found and sum(sizes.values()) - sizes.get(section, 0) + size > tokens:
                continue
            runs[section] = [*runs.get(section, ()), run]
            sizes[section] = size
            score = max(round(float(scores[row]), 3), found[section].score if section in found else 0)
            source = Source(section.title, section.article.file, section.url or None, text)
            found[section] = Passage(source, section.heading, score)
        return list(found.values())


def _in_context(own: Scores, in_hand: Scores) -> Scores:
    """The context cannot lift a passage that the question's own words have plainly left behind."""
    in_reach = own >= (own.max() - _LEFT_BEHIND if own.max() >= _PLAIN else -1)
    return np.asarray(own + _CONTEXT * in_hand * in_reach, np.float32)


def _is_within(section: _Section, outer: _Section) -> bool:
    return section.article is outer.article and section.headings[: len(outer.headings)] == outer.headings


def _sections(articles: Sequence[Article]) -> Iterator[list[_Section]]:
    """A heading that several sections share is told apart by the heading above it, or by its file's name."""
    names = Counter(article.sections[0].headings[0] for article in articles)
    for article in articles:
        path = PurePosixPath(article.file)
        shared = names[article.sections[0].headings[0]] > 1
        place = [in_words(part) for part in (*path.parts[-2:-1], path.stem) if shared]
        titles = Counter(headings[-1] for headings in {section.headings for section in article.sections})
        found = []
        for section in article.sections:
            headings = tuple(dict.fromkeys(heading[:_TITLE_CHARACTERS] for heading in (*place, *section.headings)))
            title = ": ".join(section.headings[-2 if titles[section.headings[-1]] > 1 else -1 :])[:_TITLE_CHARACTERS]
            found.append(
                _Section(article, headings, title, absolute(article.url, section.link), Pieces(section.blocks))
            )
        yield found
