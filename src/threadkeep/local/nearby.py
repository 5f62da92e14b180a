"""What the embedder finds near a text. It is quick, so it narrows what the model is asked. Every method blocks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from threadkeep.bot.tools import Tool
from threadkeep.core.conversation import Passage, Source
from threadkeep.knowledge.indexes import Indexes
from threadkeep.language import cues
from threadkeep.models.protocol import ToolSchema
from threadkeep.models.tokens import count_tool
from threadkeep.search.embedder import Embedder, Vectors
from threadkeep.search.index import Index
from threadkeep.search.terms import subject_words, terms

# The least scores at which a text is taken to be about a passage or a tool.
FAINT = 0.25
NEAR = 0.4
NEAR_A_GIST = 0.5
PLAIN = 0.65

CLEARLY_NEARER = 0.1
FOUND_TOKENS = 300
MAX_PASSAGES = 2
MAX_CLAUSES, MAX_REQUESTS = 12, 3
CODE = re.compile(r"\b[^\W\d]+-?\d{3,}\w*")
_CLAUSE_START = re.compile(r"(?<=[.!?;\n])\s+(?=\D)|(?<=[。！？])|,?\s+(?=(?:and|also|plus)\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Nearby:
    indexes: Indexes
    tools: Sequence[Tool]

    def passages(self, queries: Iterable[str], least: float = NEAR) -> list[Passage]:
        """Those that score `least` for any of the queries, the best first."""
        found = [each for query in queries for each in self.indexes.passages(query, (), FOUND_TOKENS)]
        best: dict[str, Passage] = {}
        for passage in sorted(found, key=lambda each: -each.score):
            if passage.score >= least or not self.indexes.embedder:
                best.setdefault(passage.heading, passage)
        return list(best.values())

    def still_on(self, topic: Source, query: str) -> list[Passage]:
        """The passage that the last answer came from, unless the query has plainly left it behind.

        Its score is mostly for being the topic, and says little of the query.
        """
        found = self.indexes.passages(query, (topic.title,), FOUND_TOKENS)
        return [replace(passage, score=NEAR) for passage in found[:1] if passage.source == topic]

    def score(self, gist: str, tool: Tool) -> float:
        """How near the two are. Without an embedder it is 1, so that nothing is ruled out."""
        return self.scores(gist).get(tool.name, 1)

    def is_outdone(self, text: str, lookup: Tool) -> bool:
        """Whether another lookup is clearly nearer to the text. The model favours the first of two that are alike."""
        scores = self.scores(text)
        least = scores.get(lookup.name, 0) + CLEARLY_NEARER
        return any(scores.get(tool.name, 0) >= least for tool in self.tools if not tool.confirm)

    def suggests_a_lookup(self, gist: str) -> bool:
        """Whether one is near the gist, and nearer than the articles."""
        scores = self.scores(gist)
        least = max([NEAR_A_GIST, *(each.score for each in self.passages([gist]))])
        return any(scores.get(tool.name, 0) >= least for tool in self.tools if not tool.confirm)

    def rival_passages(self, gist: str, query: str, chosen: Tool) -> list[Passage]:
        """The best passages for the message, if one of them is clearly nearer to its gist than the tool is."""
        found = self.passages((query, gist))[:MAX_PASSAGES]
        if not (found and self.indexes.embedder):
            return []
        scores = likeness(gist, [f"{each.source.title}: {each.text}" for each in found], self.indexes.embedder)
        return found if max(scores) >= self.scores(gist)[chosen.name] + CLEARLY_NEARER else []

    def requests(self, text: str, in_hand: str | None) -> list[str]:
        """The message, cut where it turns to another tool or passage. It may open with a word on the tool `in_hand`."""
        clauses = [each for each in _CLAUSE_START.split(text) if each.strip()]
        if not (self.indexes.embedder and 1 < len(clauses) <= MAX_CLAUSES):
            return [text]
        parts: dict[str | None, list[str]] = {}
        subject = in_hand if subject_words(clauses[0]) else None
        for clause in clauses:
            subject = self._subject(clause) or subject
            parts.setdefault(subject, []).append(clause)
        opening = parts.pop(None, [])
        if not 1 < len(parts) <= MAX_REQUESTS:
            return [text]
        first, *others = parts.values()
        return [" ".join(each) for each in ([*opening, *first], *others)]

    def _subject(self, clause: str) -> str | None:
        """A question that names little but a code, as "Where is ORD-4471?" does, is about that code."""
        words, code = CODE.sub("", clause), CODE.search(clause)
        near = {name: score for name, score in self.scores(words).items() if score >= NEAR}
        if asks := cues.is_question(clause):
            near |= {each.heading: each.score for each in self.passages([words])}
        if near and subject_words(words):
            return max(near, key=near.__getitem__)
        return code[0] if asks and code else None

    def scores(self, text: str) -> dict[str, float]:
        """How near the text is to each tool, by name."""
        if not (embedder := self.indexes.embedder):
            return {}
        vector = embedder.embed([text])[0]
        return {
            tool.name: float(_vector(embedder, f"{tool.name.replace('_', ' ')}: {tool.title}") @ vector)
            for tool in self.tools
        }


def likeness(query: str, texts: Sequence[str], embedder: Embedder | None) -> list[float]:
    """How like the query each text is, up to 1: by meaning, or with no embedder by its share of the query's words."""
    if embedder:
        return [float(score) for score in embedder.embed(texts) @ embedder.embed([query])[0]]
    words = set(terms(query))
    return [len(words.intersection(terms(text))) / max(len(words), 1) for text in texts]


@lru_cache(maxsize=1024)
def _vector(embedder: Embedder, text: str) -> Vectors:
    vector: Vectors = embedder.embed([text])[0]
    return vector


def shortlist(
    tools: Sequence[Tool], text: str, embedder: Embedder | None, *, first: Sequence[str], tokens: int
) -> tuple[ToolSchema, ...]:
    """Those named `first` and then those nearest to the text, as many as fit, in the bot's own order. Blocking."""
    index, about = Index(), [f"{tool.name.replace('_', ' ')}: {tool.schema.description}" for tool in tools]
    for each in about:
        index.add(each)
    scores = index.by_words(text)
    if embedder:
        scores = scores / (scores.max() + 2) + embedder.embed(about) @ embedder.embed([text])[0]
    chosen = []
    for row in sorted(range(len(tools)), key=lambda row: (tools[row].name not in first, -scores[row])):
        if (size := count_tool(tools[row].schema)) <= tokens:
            tokens -= size
            chosen.append(row)
    return tuple(tools[row].schema for row in sorted(chosen))
