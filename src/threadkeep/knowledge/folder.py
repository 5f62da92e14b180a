"""The articles in a bot's `knowledge/` folder, read again as they change."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from threadkeep.bot.definition import KnowledgeRules
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge import formats
from threadkeep.knowledge.articles import Article
from threadkeep.knowledge.site.manifest import address_of

Stamp = tuple[int, int, int]


class ArticleFolder:
    """Keeps the last good version of each file's article. Blocking, and for one thread at a time."""

    def __init__(self, path: Path, rules: KnowledgeRules) -> None:
        self._path = path
        self._rules = rules
        self._stamps: dict[str, Stamp] = {}
        self._articles: dict[str, Article] = {}

    @property
    def articles(self) -> list[Article]:
        return [article for _, article in sorted(self._articles.items()) if article.sections]

    def refresh(self, *, strict: bool = False) -> tuple[bool, list[str]]:
        """Read what has changed. Returns whether any article did, and a line for each new problem.

        A file that cannot be read keeps its last good version. With `strict`, one that its author can mend in an editor
        raises `ThreadkeepError` instead.
        """
        stamps = dict(self._files())
        problems = []
        articles = {file: article for file, article in self._articles.items() if file in stamps}
        for file in (file for file, stamp in stamps.items() if stamp != self._stamps.get(file)):
            try:
                article = articles[file] = self._read(file)
            except (OSError, ValueError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                if strict and PurePosixPath(file).suffix.lower() in formats.TEXT:
                    raise ThreadkeepError("invalid_setup", f"{file}: {cause}") from None
                problems.append(
                    f"{file}: {'its last version stays in use' if file in articles else 'skipped'}; {cause}"
                )
                continue
            if article.sections:
                problems += [f"{file}: {problem}" for problem in article.problems]
            else:
                problems.append(f"{file}: skipped; {next(iter(article.problems), 'it holds no text beyond headings')}")
        changed = articles != self._articles
        self._stamps = stamps
        self._articles = articles
        return changed, problems

    def _files(self) -> Iterator[tuple[str, Stamp]]:
        for folder, folders, names in os.walk(self._path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            within = Path(folder).relative_to(self._path)
            for name in sorted(name for name in names if not name.startswith((".", "~$"))):
                file = (within / name).as_posix()
                if _matches(file, self._rules.exclude):
                    continue
                try:
                    status = Path(folder, name).stat()
                    yield file, (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
                except OSError:
                    yield file, (0, 0, 0)  # Reading it will name the cause.

    def _read(self, file: str) -> Article:
        path = self._path / file
        suffix = path.suffix.lower()
        if suffix not in formats.SUFFIXES:
            raise ValueError("save it as Markdown, MDX, text, HTML, CSV, PDF or Word (.docx)")
        if path.stat().st_size > formats.most_bytes(suffix):
            raise ValueError(f"it is larger than {formats.most_bytes(suffix) // 1_000_000} MB")
        article = formats.read(path.read_bytes(), file, address_of(self._path, file) or self._published_at(file))
        return replace(article, file=file, rank_last=article.rank_last or _matches(file, self._rules.rank_last))

    def _published_at(self, file: str) -> str:
        """Site generators publish guide/returns.md as guide/returns, and an index as its folder."""
        path = PurePosixPath(file)
        if not self._rules.url or path.suffix.lower() in (".csv", ".tsv"):
            return ""
        if path.suffix.lower() in (".md", ".markdown", ".mdx"):
            is_index = path.stem.lower() in ("index", "_index", "readme")
            file = file.removesuffix(path.name if is_index else path.suffix)
        return f"{self._rules.url.rstrip('/')}/{quote(file)}"


def _matches(file: str, patterns: Sequence[str]) -> bool:
    """A pattern may name a file, or a folder above it."""
    bare = (pattern.lower().removeprefix("./").removeprefix("**/").strip("/") for pattern in patterns)
    return any(fnmatchcase(f"/{file.lower()}/", f"*/{pattern}/*") for pattern in bare)
