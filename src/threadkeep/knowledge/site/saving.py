"""A fetched page as it is saved: its text alone, under a safe name."""

import hashlib
import re
from collections.abc import Collection
from html import escape
from typing import NamedTuple
from urllib.parse import unquote

from bs4 import BeautifulSoup, Comment, Doctype

from threadkeep.knowledge.articles import absolute
from threadkeep.knowledge.formats import html
from threadkeep.knowledge.formats.page import content

_KEPT_ATTRIBUTES = {"href", "id", "name", "alt", "start", "colspan", "rowspan"}
_NAME_CHARACTERS = 60
_REFRESH = re.compile(r"""[\s\d.]*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)


class WebPage(NamedTuple):
    text: bytes
    """Empty if the page asks not to be indexed."""
    links: list[str]
    canonical: str


def web_page(source: str, address: str, robots: str) -> WebPage:
    """What to save of a page, and where it leads. `robots` is the X-Robots-Tag header."""
    page = html.parse(source)
    base = absolute(address, str(page.base.get("href", ""))) if page.base else address
    named = page("meta", attrs={"name": re.compile("^(robots|threadkeep)$", re.IGNORECASE)})
    directives = set(re.findall(r"\w+", " ".join([robots, *(str(meta.get("content")) for meta in named)]).lower()))
    for link in page("a", href=re.compile("^(?!#|mailto:|tel:)")):
        link["href"] = absolute(base, str(link["href"]))
    links = [str(link["href"]) for link in page("a", href=True) if "nofollow" not in link.get_attribute_list("rel")]
    for refresh in page("meta", attrs={"http-equiv": re.compile("^refresh$", re.IGNORECASE)}):
        target = _REFRESH.match(str(refresh.get("content")))
        if target:  # How a static site redirects.
            links.append(absolute(base, target[1].strip()))
    canonical = page.find("link", rel="canonical")
    title = escape(page.title.get_text().strip()) if page.title else ""
    own = absolute(base, str(canonical.get("href"))) if canonical else address
    head = f'<!doctype html>\n<title>{title}</title>\n<link rel="canonical" href="{escape(address)}">\n'
    text = b"" if directives & {"noindex", "none"} else f"{head}<main>{_text_of(page)}</main>\n".encode()
    return WebPage(text, [] if directives & {"nofollow", "none"} else links, own)


def _text_of(page: BeautifulSoup) -> str:
    root = content(page)
    for comment in root(string=lambda text: isinstance(text, Comment | Doctype)):
        comment.extract()
    for tag in root(True):
        language = [name for name in tag.get_attribute_list("class") if name.startswith("language-")]
        tag.attrs = {key: value for key, value in tag.attrs.items() if key in _KEPT_ATTRIBUTES}
        if language:
            tag["class"] = language[0]
        if tag.name in ("html", "head", "body", "meta", "link") or (
            tag.name == "span" and not (tag.attrs or tag.summary)
        ):
            tag.unwrap()
    return root.decode_contents()


def file_name(address: str, suffix: str, taken: Collection[str]) -> str:
    """The address's path, in characters that are safe on any system."""
    path = address.split("/", 3)[3]
    parts = [re.sub(r"[\W_]+", "-", unquote(part)).strip("-").lower() for part in path.removesuffix(suffix).split("/")]
    name = "/".join(part[:_NAME_CHARACTERS] for part in parts[-6:] if part) or "index"
    if name + suffix in taken:
        name += "-" + hashlib.sha256(address.encode()).hexdigest()[:8]
    return name + suffix
