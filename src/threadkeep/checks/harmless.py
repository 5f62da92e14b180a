"""Telling, with no language model, that a sentence states nothing, so that it need not wait for the claims check."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path

from threadkeep.language.intents import Router
from threadkeep.search.embedder import Embedder

MAX_WORDS = 28
SURE, CLAUSE = 0.5, 0.35
"""The scores that a sentence and each of its clauses need, where one of the examples has about 1."""

_FIGURE = re.compile(r"[\d$€£¥₹%@]")
_CLAUSE_END = re.compile(r"[,;:(—–]| - ")
_LETTER = re.compile(r"[^\W\d_]")


class Harmless:
    """It only ever clears a sentence that is much like its examples of courtesy and of asking. Blocking."""

    def __init__(self, embedder: Embedder | None, cache_dir: Path) -> None:
        examples = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
        self._embedder = embedder
        self._router = Router(examples, embedder, cache_dir)

    def clears(self, sentence: str) -> bool:
        text = sentence.strip()
        if _FIGURE.search(text) or len(text.split()) > MAX_WORDS:
            return False
        if not any(map(str.isalnum, text)):
            return text.isascii()  # A tick or a thumb can say that something is done.
        if self._embedder and not self._embedder.reads(text):
            return False
        clauses = [clause.strip() for clause in _CLAUSE_END.split(text) if _LETTER.search(clause)]
        return self._is_like_one(text, SURE) and (
            len(clauses) == 1 or all(self._is_like_one(clause, CLAUSE) for clause in clauses)
        )

    def _is_like_one(self, text: str, least: float) -> bool:
        guess = self._router.classify(text)
        return guess.intent == "harmless" and guess.score >= least


load_harmless = lru_cache(maxsize=4)(Harmless)
"""Its examples are the same for every bot, so the bots of a process share one."""
