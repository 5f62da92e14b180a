"""What a message is matched against: the bot's intents and articles, and the embedder that both use."""

from pathlib import Path

from threadkeep.bot.folder import Folder
from threadkeep.knowledge.library import Library
from threadkeep.search.embedder import Embedder, load_embedder
from threadkeep.understanding.intents import Router


class Indexes:
    """Each is None until `load`, and stays so if the bot has no use for it."""

    def __init__(self, folder: Folder, cache_dir: Path, *, recall: bool) -> None:
        self._folder, self._cache_dir, self._recall = folder, cache_dir, recall
        self._loaded = False
        self.embedder: Embedder | None = None
        self.router: Router | None = None
        self.library: Library | None = None
        self.warnings: list[str] = []

    def load(self) -> None:
        """Blocking."""
        intents, articles, cache = self._folder.definition.intents, self._folder.path / "knowledge", self._cache_dir
        if self._loaded:
            return
        if intents or articles.is_dir() or self._recall:
            try:
                self.embedder = load_embedder()
            except Exception as error:
                self.warnings.append(f"The embedder could not be loaded ({type(error).__name__}): searching by words.")
        if intents:
            self.router = Router({name: each.examples for name, each in intents.items()}, self.embedder, cache)
        if articles.is_dir():
            library = Library(articles, self.embedder, cache)
            self.library = library if len(library) else None
            self.warnings += library.problems
        self._loaded = True
