"""What a message is matched against: the bot's intents and articles, and the embedder that both use."""

import asyncio
import threading
from collections.abc import Sequence
from copy import copy
from pathlib import Path

from threadkeep.bot.config import BotConfig
from threadkeep.checks.harmless import Harmless, load_harmless
from threadkeep.core import telemetry
from threadkeep.core.conversation import Passage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge.articles import Article
from threadkeep.knowledge.folder import ArticleFolder
from threadkeep.knowledge.library import Library
from threadkeep.knowledge.vectors import cache_file
from threadkeep.language.detection import detector
from threadkeep.language.intents import Router
from threadkeep.search.embedder import Embedder, kind_for, load_embedder

LOOK_SECONDS = 1.0
"""How often the articles are looked at. Looking works on mounted and network folders, where notifications do not."""


class Indexes:
    """Each is None until `load`, and stays so if the bot has no use for it. `library` is replaced at each change."""

    def __init__(self, config: BotConfig, cache_dir: Path, *, recall: bool) -> None:
        self._config = config
        self._cache_dir = cache_dir
        self._recall = recall
        self._articles = ArticleFolder(config.path / "knowledge", config.definition.knowledge)
        self._written: Sequence[Article] = ()
        self._changing = threading.Lock()
        self._loaded = self._embedder_tried = False
        self.embedder: Embedder | None = None
        self.router: Router | None = None
        self.harmless: Harmless | None = None
        self.library: Library | None = None
        self.warnings: list[str] = []

    def load(self, *, strict: bool = True) -> None:
        """Load what the bot needs, once. Unless `strict`, a mistake in an article is only a warning. Blocking."""
        if self._loaded:
            return
        intents = self._config.definition.intents
        if intents or self._recall or self._config.is_business:
            self.warnings += self._load_embedder()
        if self._config.is_business:
            self.harmless = load_harmless(self.embedder, self._cache_dir)
        if len(self._config.definition.language_codes) > 1:
            detector()
        if intents:
            examples = {name: each.examples for name, each in intents.items()}
            self.router = Router(examples, self.embedder, self._cache_dir)
        self.warnings += self._read_articles(strict)
        self._loaded = True

    async def follow_articles(self) -> None:
        """Put each change to the articles in use, until cancelled. Searches use the old ones in the meantime."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                for problem in await asyncio.to_thread(self._read_articles, False):
                    telemetry.log.warning("%s", problem)
            except ThreadkeepError as error:
                telemetry.log.warning("The articles stay as they were: %s", error)
            except Exception as error:
                telemetry.report(error, "articles")

    def use_written(self, articles: Sequence[Article]) -> None:
        """Blocking. Search these articles, which are in no file, along with the folder's."""
        with self._changing:
            self._written = [article for article in articles if article.sections]
            for problem in self._rebuild():
                telemetry.log.warning("%s", problem)

    def with_written(self, articles: Sequence[Article]) -> "Indexes":
        """Blocking. A copy that searches these in place of the articles which are in no file."""
        other = copy(self)
        other.use_written(articles)
        return other

    def passages(self, text: str, earlier: Sequence[str], tokens: int) -> list[Passage]:
        """What may bear on the text, best first, within so many tokens. Blocking."""
        library = self.library
        if not (library and tokens):
            return []
        vector = self.embedder.embed([text])[0] if self.embedder and self.embedder.reads(text) else None
        return library.search(text, earlier, vector, tokens)

    def version(self, file: str) -> str:
        """A text that changes whenever this file's articles do."""
        return self.library.version(file) if self.library else ""

    def _read_articles(self, strict: bool) -> list[str]:
        with self._changing:
            changed, problems = self._articles.refresh(strict=strict)
            return problems + self._rebuild() if changed else problems

    def _rebuild(self) -> list[str]:
        articles = [*self._articles.articles, *self._written]
        problems = self._load_embedder()
        cache = cache_file(self._cache_dir, self._config.path / "knowledge")
        self.library = Library(articles, self.embedder, cache) if articles else None
        return problems

    def _load_embedder(self) -> list[str]:
        if not self._embedder_tried:
            self._embedder_tried = True
            try:
                self.embedder = load_embedder(kind_for(self._config.definition.language_codes))
            except Exception as error:
                return [f"The embedder could not be loaded ({type(error).__name__}): searching by words."]
        return []
