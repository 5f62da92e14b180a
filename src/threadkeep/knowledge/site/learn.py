"""Bringing a folder up to date with a site. Nothing in it changes until the whole site has been gone through."""

import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from filelock import FileLock, Timeout

from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge import formats
from threadkeep.knowledge.articles import absolute
from threadkeep.knowledge.formats import html
from threadkeep.knowledge.site import saving, sitemaps
from threadkeep.knowledge.site.client import FetchError, Response, Site, normal
from threadkeep.knowledge.site.manifest import NAME, Manifest, Page, read_manifest

MAX_SITE_BYTES = 1_000_000_000
_FAILURES_IN_A_ROW = 10
_SUFFIXES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
}
_LIMITS = {kind: formats.most_bytes(suffix) for kind, suffix in _SUFFIXES.items()}
_NO_ARTICLE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|ico|css|js|json|xml|zip|gz|mp[34]|woff2?)$", re.IGNORECASE)

Progress = Callable[[int, int, str], None]
"""Told the pages done, the pages known, and the address in hand."""


@dataclass
class Report:
    folder: Path
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: list[str] = field(default_factory=list)
    """Pages that can be no article, each with the cause."""
    failed: list[str] = field(default_factory=list)
    """Pages that could not be fetched this time."""
    cut_short: bool = False


def learn(address: str, knowledge: Path, *, max_pages: int, rate: float, progress: Progress) -> Report:
    start = normal(address)
    if not start or urlsplit(start).username:
        cause = "give the address of a public site, such as https://help.example.com"
        raise ThreadkeepError("invalid_setup", f"'{address}' cannot be learned: {cause}")
    folder = knowledge / re.sub(r"[^\w.-]", "-", urlsplit(start).netloc).strip(".")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (
            FileLock(folder / ".lock", timeout=0),
            tempfile.TemporaryDirectory(prefix=".", dir=folder) as drafts,
            httpx2.Client() as client,
        ):
            run = _Run(Site(start, client, rate), folder, Path(drafts))
            run.crawl(max_pages, progress)
            return run.save()
    except Timeout:
        raise ThreadkeepError("invalid_setup", f"another run is already writing to {folder}") from None
    except (FetchError, ValueError) as error:
        raise ThreadkeepError("invalid_setup", f"{start} cannot be learned: {error}. Nothing was changed.") from None


class _Run:
    def __init__(self, site: Site, folder: Path, drafts: Path) -> None:
        self._site = site
        self._folder = folder
        self._drafts = drafts
        self._before = read_manifest(folder).pages
        self._now: dict[str, Page] = {}
        self._taken = {path.relative_to(folder).as_posix().lower() for path in folder.rglob("*")}
        self._written: dict[str, Path] = {}
        self._report = Report(folder)
        self._bytes = 0

    def crawl(self, max_pages: int, progress: Progress) -> None:
        site = self._site
        listing = sitemaps.listed(site, site.read_robots(), max_pages)
        self._report.skipped += listing.skipped
        self._report.failed += listing.failed
        # A sitemap that was not read may list pages that were saved, so each of them is asked for.
        saved = [address for address, page in self._before.items() if page.file and site.holds(address)]
        starts = [site.start, *listing.dates, *(saved if listing.skipped else ())]
        queue = list(filter(site.allows, dict.fromkeys(starts)))
        if not queue:
            raise FetchError("its robots.txt forbids that")
        seen = set(queue)
        failures = 0
        for done, address in enumerate(queue):
            if done == max_pages or self._bytes > MAX_SITE_BYTES:
                self._report.cut_short = True
                break
            progress(done, len(queue), address)
            try:
                self._now[address] = self._visit(address, listing.dates.get(address, ""))
                failures = 0
            except ValueError as error:
                self._report.skipped.append(f"{address}: {error}")
                self._now[address] = self._before.get(address, Page())
            except FetchError as error:
                self._report.failed.append(f"{address}: {error}")
                self._now[address] = self._before.get(address, Page())
                failures += 1
                if failures == _FAILURES_IN_A_ROW:
                    raise FetchError(f"{failures} pages in a row failed; at the last, {error}") from None
            queue += [link for link in self._now[address].links if link not in seen and self._is_wanted(link)]
            seen.update(self._now[address].links)
        if not any(page.file for page in self._now.values()):
            problems = [*self._report.failed, *self._report.skipped]
            causes = [line for line in problems if line not in listing.skipped] or ["it has no pages with text"]
            raise FetchError(causes[0].removeprefix(f"{site.start}: "))
        if not (self._report.failed or self._report.cut_short):
            self._refuse_if_most_pages_vanished()

    def _refuse_if_most_pages_vanished(self) -> None:
        """A maintenance page has no links, and so makes a whole site seem gone."""
        saved = [address for address, page in self._before.items() if page.file and self._is_wanted(address)]
        lost = [address for address in saved if address not in self._now]
        for address in lost if len(lost) > max(1, len(saved) / 2) else ():
            if self._site.get(address, {}, {}).status not in (301, 308, 404, 410):
                advice = f"if that is right, delete {self._folder} first"
                raise FetchError(f"{len(lost)} of its {len(saved)} pages are no longer linked or listed; {advice}")

    def save(self) -> Report:
        """What was not reached has gone, unless a failure or a limit may be why."""
        report = self._report
        unsure = report.failed or report.cut_short
        kept = {address: page for address, page in self._before.items() if unsure or not self._site.holds(address)}
        pages = kept | self._now
        files = {page.file for page in pages.values()}
        before = {page.file for page in self._before.values()}
        # The manifest comes first, so that it lists every file. It vouches for no text until that is there.
        pending = {address: Page(file=page.file) for address, page in pages.items() if page.file in self._written}
        self._write_manifest(self._before | pending)
        for file, draft in self._written.items():
            (self._folder / file).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(self._folder / file)
        for file in before - files - {""}:
            path = self._folder / file
            if path.resolve().is_relative_to(self._folder.resolve()):
                path.unlink(missing_ok=True)
                report.removed += 1
        self._write_manifest(pages)
        report.added = len(self._written.keys() - before)
        report.changed = len(self._written.keys() & before)
        report.unchanged = len({page.file for page in self._now.values()} - {"", *self._written})
        return report

    def _write_manifest(self, pages: dict[str, Page]) -> None:
        if pages != read_manifest(self._folder).pages:
            (self._drafts / NAME).write_text(Manifest(pages=pages).model_dump_json(exclude_defaults=True), "utf-8")
            (self._drafts / NAME).replace(self._folder / NAME)

    def _is_wanted(self, address: str) -> bool:
        return self._site.holds(address) and self._site.allows(address)

    def _visit(self, address: str, date: str) -> Page:
        before = self._before.get(address, Page())
        known = before if not before.file or (self._folder / before.file).exists() else Page()
        if date and date == known.listed:
            return known
        conditions = {"If-None-Match": known.etag, "If-Modified-Since": known.modified}
        response = self._site.get(address, {name: value for name, value in conditions.items() if value}, _LIMITS)
        if response.status == 304:
            return known.model_copy(update={"listed": date})
        if response.location:
            target = normal(absolute(address, response.location))
            if self._site.holds(target):
                return Page(links=(target,))
            # It may be a sign-in or a maintenance page, so what was saved stays.
            raise ValueError(f"it leads to {target or response.location}, which is outside {self._site.root}")
        if response.status in (404, 410):
            self._report.skipped += [f"{address}: the site answered {response.status}"] * (not before.file)
            return Page()
        if response.status != 200:
            raise (FetchError if before.file else ValueError)(f"the site answered {response.status}")
        file, links = self._read(address, response, before.file)
        etag, modified = (response.headers.get(name, "") for name in ("etag", "last-modified"))
        return Page(file=file, etag=etag, modified=modified, listed=date, links=links)

    def _read(self, address: str, response: Response, file: str) -> tuple[str, tuple[str, ...]]:
        """The file that the page is saved as, if any, and its links."""
        suffix = _SUFFIXES.get(response.kind)
        if not suffix:
            return "", ()
        data = response.body
        links = tuple[str, ...]()
        if suffix == ".html":
            charset = re.search(r"charset=\"?([\w-]+)", response.headers["content-type"])
            robots = response.headers.get("x-robots-tag", "")
            source = formats.decode(data, html.encoding_of(data, charset[1] if charset else ""))
            with formats.refusing_deep_nesting():
                page = saving.web_page(source, address, robots)
            data = page.text
            links = tuple(dict.fromkeys(self._within([*page.links, page.canonical])))
            if not data or self._is_a_copy(address, normal(page.canonical)):
                return "", links
        if not formats.read(data, f"page{suffix}").sections:
            if file:
                raise ValueError("it has lost its text, so what was saved of it stays")
            self._report.skipped.append(f"{address}: it has no text, or draws it with JavaScript")
            return "", links
        file = file if file.endswith(suffix) else saving.file_name(address, suffix, self._taken)
        if not self._is_saved(data, file):
            self._taken.add(file)
            self._written[file] = self._drafts / str(len(self._written))
            self._bytes += self._written[file].write_bytes(data)
        return file, links

    def _is_saved(self, data: bytes, file: str) -> bool:
        """A page's markup may differ at each visit, so it is the articles that are compared."""
        try:
            saved = (self._folder / file).read_bytes()
            return saved == data or formats.read(saved, file) == formats.read(data, file)
        except (OSError, ValueError):
            return False

    def _is_a_copy(self, address: str, canonical: str) -> bool:
        """Whether it is another spelling of a page's address. Some sites wrongly call one page the original of all."""

        def bare(whole: str) -> str:
            return whole.removesuffix("index.html").rstrip("/")

        twins = [bare(address), f"{bare(address)}/", f"{bare(address)}/index.html"]
        if canonical == address.partition("?")[0]:
            twins.append(canonical)
        return any(twin != address and self._now.get(twin, Page()).file for twin in twins)

    def _within(self, links: list[str]) -> Iterator[str]:
        addresses = filter(self._site.holds, map(normal, links))
        return (address for address in addresses if not _NO_ARTICLE.search(urlsplit(address).path))
