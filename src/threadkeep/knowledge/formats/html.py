"""HTML, read into sections. Markdown, Word and PDF are turned into HTML, and so read alike."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

import webencodings
from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from bs4.element import NavigableString

from threadkeep.knowledge.articles import Article, Block, Section, absolute, joined, outline
from threadkeep.knowledge.formats import tables
from threadkeep.knowledge.formats.page import HEADINGS, content

_BLOCKS = set(
    "address article aside blockquote body caption center dd details div dl fieldset figcaption figure footer form "
    "header hr legend li main p section summary td th tr".split()
)
_LABEL_CHARACTERS = 120
_RAISED, _LOWERED = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_CENTS = re.compile(
    r"([$€£¥] ?\d[\d,.]*?)[.,]?([⁰¹²³⁴-⁹]{2})(?![⁰¹²³⁴-⁹])|(?<![\d,.])(\d[\d,.]*?)[.,]?([⁰¹²³⁴-⁹]{2})(?= ?[$€£])"
)
_LEVEL = {raised: plain for plain, raised in _RAISED.items()}
_BREAK = "\0"


class _Bold(str):
    pass


class _Heading(NamedTuple):
    level: int
    text: str
    link: str


class _Fold(NamedTuple):
    """What a click opens, under the words that are clicked."""

    heading: _Heading
    parts: "list[_Part]"


_Part = list[Block] | _Heading | _Fold


def read(text: str, name: str, url: str, *, title: str = "") -> Article:
    """The article in a page. Its title is `title`, or else the first-level heading, the page's own, or `name`."""
    page = parse(text)
    canonical = page.find("link", rel="canonical", href=re.compile("^https?://"))
    if canonical is not None:
        url = str(canonical["href"])
    name = (page.title and " ".join(page.title.get_text().split())) or name
    parts = _Reader(url).parts(content(page))
    first = next((part.text for part in parts if isinstance(part, _Heading) and part.level == 1), "")
    top = [_Heading(0, title, "")] if title else [_Heading(1, first or name, "")]
    return Article(tuple(_sections(parts, top)), url=url)


def blocks(text: str) -> tuple[Block, ...]:
    """A fragment's text, as one section."""
    return _flat(_Reader("").parts(content(parse(text))))


def encoding_of(data: bytes, sent_as: str = "") -> str:
    """The encoding that a page's server or its own `meta` tag names, and otherwise UTF-8."""
    named = (sent_as, EncodingDetector.find_declared_encoding(data, is_html=True) or "")
    return next(filter(webencodings.lookup, named), "utf-8")


def is_contact(href: str) -> bool:
    return href.lower().startswith(("mailto:", "tel:"))


def contact(href: str, words: str) -> str:
    """The address to put after a link's words, unless they hold it."""
    address = unquote(href.partition(":")[2].partition("?")[0])
    return "" if re.sub(r"\W", "", address) in re.sub(r"\W", "", words) else f" ({address})"


def parse(text: str) -> BeautifulSoup:
    return BeautifulSoup(f"<!doctype html>{text}", "lxml", huge_tree=True)


def _sections(parts: list[_Part], above: list[_Heading]) -> Iterator[Section]:
    for is_text, run in groupby(parts, lambda part: isinstance(part, list)):
        found = list(run)
        if is_text:
            link = next((heading.link for heading in reversed(above) if heading.link), "")
            yield Section(tuple(dict.fromkeys(heading.text for heading in above)), _flat(found), link)
        for part in found:
            if isinstance(part, _Heading):
                above = [*(heading for heading in above if heading.level < part.level), part]
            elif isinstance(part, _Fold):
                yield from _sections(part.parts, [heading._replace(level=0) for heading in (*above, part.heading)])


def _flat(parts: Iterable[_Part]) -> tuple[Block, ...]:
    def groups(part: _Part) -> list[list[Block]]:
        if isinstance(part, _Fold):
            return [*groups(part.heading), list(_flat(part.parts))]
        return [[Block(part.text, "label")] if isinstance(part, _Heading) else part]

    return outline(group for part in parts for group in groups(part))


class _Reader:
    def __init__(self, url: str) -> None:
        self._url = url

    def parts(self, tag: Tag) -> list[_Part]:
        return _paragraphs(self._inside(tag))

    def _text(self, tag: Tag) -> str:
        return " ".join(joined(_flat(self.parts(tag))).split())

    def _inside(self, tag: Tag) -> Iterator[str | _Part]:
        """A summary heads what follows it, up to the next one."""
        runs: list[tuple[_Heading | None, list[str | _Part]]] = [(None, [])]
        for child in tag.children:
            if type(child) is NavigableString:
                runs[-1][1].append(str(child))
            elif isinstance(child, Tag) and child.name == "summary" and not child.find(HEADINGS):
                runs.append((_Heading(0, self._text(child), _link_to(child)), []))
            elif isinstance(child, Tag):
                runs[-1][1].extend(self._element(child))
        for heading, run in runs:
            if not (heading and heading.text):
                yield from run
            elif parts := _paragraphs(run):
                yield _Fold(heading, parts)
            else:
                yield [Block(heading.text, "label")]

    def _element(self, tag: Tag) -> Iterator[str | _Part]:
        match tag.name:
            case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
                for link in tag("a"):
                    link.attrs.pop("href", None)
                text = self._text(tag).replace("`", "")
                if text:
                    yield _Heading(int(tag.name[1]), text, _link_to(tag))
            case "pre":
                yield _code(tag)
            case "code" if not tag.pre:
                text = tag.get_text()
                yield f"`{text}`" if text.strip() else text
            case "ul" | "ol":
                yield from self._list(tag)
            case "table" if not tables.is_layout(tag):
                yield [Block(self._text(caption)) for caption in tag("caption") if caption.get_text(strip=True)]
                yield tables.rows(tag, lambda cell: joined(_flat(self.parts(cell))))
            case "dt":
                yield [Block(self._text(tag), "label")]
            case "br":
                yield _BREAK
            case "img":
                yield f" {tag.get('alt', '')} " if _stands_for_a_word(tag) else ""
            case "sup" | "sub":
                yield _off_the_line(tag)
            case "b" | "strong":
                yield from (_Bold(each) if isinstance(each, str) else each for each in self._inside(tag))
            case "a":
                yield from self._inside(tag)
                yield self._address(tag)
            case name:
                edge: list[_Part] = [[]] if name in _BLOCKS else []
                yield from (*edge, *self._inside(tag), *edge)

    def _list(self, tag: Tag) -> Iterator[_Part]:
        start = str(tag.get("start", ""))
        number = int(start) if start.isdecimal() else 1
        items = [(child, _paragraphs(self._element(child))) for child in tag.children if isinstance(child, Tag)]
        if all(not isinstance(parts[0], list) for _, parts in items if parts):  # A list of sections.
            yield from (part for _, parts in items for part in parts)
            return
        found: list[Block] = []
        for child, parts in items:
            marker = f"{number}. " if tag.name == "ol" else "- "
            number += child.name == "li"
            only_nests = child.contents[:1] == child(("ol", "ul"), recursive=False)[:1]
            is_marked = tag.get("type") != "none" and not only_nests
            for at, block in enumerate(_flat(parts)):
                text = textwrap.indent(block.text, " " * len(marker))
                opens = child.name == "li" and (block.depth == 0 if only_nests else at == 0)
                if opens or only_nests:
                    text = marker * is_marked + text[len(marker) :]
                kind = block.kind if block.kind in ("code", "row") else "item"
                found.append(Block(text, kind, 0 if opens else max(1, block.depth), "\n" if found else "\n\n"))
        yield found

    def _address(self, link: Tag) -> str:
        """Where a link leads, unless its words already say so or it would lead nowhere from a chat."""
        href = str(link.get("href", "")).strip()
        words = link.get_text().strip()
        if is_contact(href):
            return contact(href, words)
        address = absolute(self._url, href) if words and href and not href.startswith("#") else ""
        return f" ({address})" if address and address.rstrip("/") != words.rstrip("/") else ""


def _paragraphs(flow: Iterable[str | _Part]) -> list[_Part]:
    """Each run of words becomes a paragraph."""
    parts: list[_Part] = []
    for _, run in groupby(flow, lambda each: isinstance(each, str)):
        pieces = list(run)
        words = [piece for piece in pieces if isinstance(piece, str)]
        parts += [piece for piece in pieces if piece and not isinstance(piece, str)]
        lines = (" ".join(line.split()) for line in re.sub("[\xad\u200b\ufeff]", "", "".join(words)).split(_BREAK))
        text = _CENTS.sub(_price, "\n".join(filter(None, lines)))
        if text:
            bold = all(isinstance(piece, _Bold) or not piece.strip(" \n:") for piece in words)
            parts.append([Block(text, "label" if bold and len(text) <= _LABEL_CHARACTERS else "prose")])
    return parts


def _price(match: re.Match[str]) -> str:
    return f"{match[1] or match[3]}.{(match[2] or match[4]).translate(_LEVEL)}"


def _off_the_line(tag: Tag) -> str:
    """Raised or lowered digits must not run into the number before them."""
    text = tag.get_text().strip()
    if tag.a or tag.find_parent("a"):
        return f"[{text.strip('[]')}]"
    if re.fullmatch(r"[+-]?\d+", text):
        return text.translate(_RAISED if tag.name == "sup" else _LOWERED)
    return f"^({text})" if text[:1].isdigit() else tag.get_text()


def _stands_for_a_word(image: Tag) -> bool:
    """As a tick in a table does, or an icon in a sentence. A picture's description is not the page's text."""
    beside = (image.previous_sibling, image.next_sibling)
    in_text = any(isinstance(each, str) and each.strip() for each in beside) or image.find_parent(("td", "th"))
    return bool(in_text) and len(str(image.get("alt", "")).split()) <= 3


def _code(tag: Tag) -> list[Block]:
    for line_end in tag("br"):
        line_end.replace_with("\n")
    for line in tag("div"):
        if not line.get_text().endswith("\n"):
            line.append("\n")
    code = tag.get_text().strip("\n").rstrip()
    if not code:
        return []
    classes = " ".join(name for each in (tag, *tag("code", limit=1)) for name in each.get_attribute_list("class"))
    language = re.search(r"\blanguage-([\w+#-]+)", classes)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return [Block(f"{fence}{language[1] if language else ''}\n{code}\n{fence}", "code")]


def _link_to(heading: Tag) -> str:
    """The fragment that leads to a heading: its own id, one within it, or that of the element that it opens."""
    before = next((each for each in heading.previous_siblings if isinstance(each, Tag) or str(each).strip()), None)
    marker = before if isinstance(before, Tag) and not before.get_text().strip() else None
    for tag in (heading, *heading("a"), *heading("span"), marker, None if before else heading.parent):
        if tag is not None and heading.name != "h1" and (name := tag.get("id") or tag.get("name")):
            return f"#{name}"
    return ""
