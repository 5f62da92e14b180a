import pytest

from threadkeep.bot.definition import KnowledgeRules
from threadkeep.knowledge.folder import ArticleFolder
from threadkeep.knowledge.library import Library


@pytest.fixture
def folder_of(tmp_path):
    def folder_of(files, **rules):
        for name, content in files.items():
            path = tmp_path / "knowledge" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ArticleFolder(tmp_path / "knowledge", KnowledgeRules(**rules))

    return folder_of


@pytest.fixture
def library_of(folder_of, tmp_path):
    def library_of(files, embedder=None, **rules):
        folder = folder_of(files, **rules)
        folder.refresh(strict=True)
        return Library(folder.articles, embedder, tmp_path / "cache" / "vectors")

    return library_of
