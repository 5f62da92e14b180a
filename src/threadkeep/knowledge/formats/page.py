"""Cutting a web page down to what a reader would call its text."""

import re
from collections.abc import Callable, Iterator

import tinycss2
from bs4 import BeautifulSoup, Tag

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_NEVER_TEXT = set(
    "title script style template noscript nav dialog svg canvas iframe object video audio select textarea input "
    "del s strike rt".split()
)
_ROLES = set("navigation banner contentinfo search dialog alertdialog menu menubar toolbar tooltip".split())
_READ_ALOUD = {"sr-only", "visually-hidden", "screen-reader-text"}
_HIDING_CLASSES = {"hidden", "d-none", "is-hidden", "hide", "invisible", *_READ_ALOUD}
_RAISING = re.compile(r"vertical-align\s*:\s*super|(?<![a-z])(?:cents?|fraction|decimals?|sup|superscript)(?![a-z])")
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:font-size|opacity)\s*:\s*0(?![.\d])|line-through"
    r"|(?:left|text-indent)\s*:\s*-\d{4}",
    re.IGNORECASE,
)
# What site builders call the parts around an article, as words of a class or as a whole id.
_FURNITURE = re.compile(
    r"(?<![a-z])(?<!has-)(?<!with-)(?<!no-)(?:shar(?:e|ing)|social|breadcrumbs?|sidebar|nav|navbar|navigation|toc"
    r"|table-of-contents|pagination|footer|related|comments?|votes?|feedback|newsletter|subscribe|skip|headerlink"
    r"|linenos?|cookies?[-_](?:banner|bar|consent|notice))(?![a-z])"
)
_SHARE_LINK = re.compile(r"/(?:sharer?(?:\.php)?|shareArticle|share-offsite|intent/\w+)/?\?|^mailto:\?")
_MOST_OF_A_PAGE = 0.8
_ICON_TAGS = 12


def content(page: BeautifulSoup) -> Tag:
    """The element that holds the page's text, with all else taken out of it."""
    hidden = set(_hidden_by_styles(page))
    _label_tabs(page)
    _name_icons(page)
    _mark_raised_digits(page)
    controls = page.find_all(True, {"aria-controls": True})
    openable = {name for control in controls for name in str(control["aria-controls"]).split()}
    _remove(page, lambda tag: tag.name in _NEVER_TEXT or _is_hidden(tag, hidden, openable))
    articles = [tag for tag in page("article") if tag.h1]
    root = page.main or page.find(True, {"role": "main"}) or (articles[0] if len(articles) == 1 else page)
    if root.h1 is None and page.h1 and not page.h1.find_parent("header"):
        root.insert(0, page.h1)
    most = _MOST_OF_A_PAGE * len(root.get_text(strip=True))
    _remove(root, lambda tag: _is_furniture(tag, root is page, most))
    for button in root("button"):
        if _opens_something(button):
            button.name = "span" if button.find_parent(HEADINGS) else "summary"
    return root


def _remove(parent: Tag, unwanted: Callable[[Tag], bool]) -> None:
    for child in [child for child in parent.contents if isinstance(child, Tag)]:
        if unwanted(child):
            child.clear()
            child.name, child.attrs = "td" if child.name in ("td", "th") else "span", {}  # A table keeps its shape.
        else:
            _remove(child, unwanted)


def _hidden_by_styles(page: BeautifulSoup) -> Iterator[str]:
    """The selectors, such as ".internal", that the page's own styles hide and never show again."""
    rules = [
        (selector.strip(), tinycss2.serialize(rule.content))
        for style in page("style")
        for rule in tinycss2.parse_stylesheet(style.get_text())
        if rule.type == "qualified-rule"
        for selector in tinycss2.serialize(rule.prelude).split(",")
    ]
    showing = (selector for selector, style in rules if re.search(r"display\s*:\s*(?!\s|none)", style))
    shown = {name for selector in showing for name in re.findall(r"[.#][\w-]+", selector)}
    return (selector for selector, style in rules if _HIDING_STYLE.search(style) and selector not in shown)


def _label_tabs(page: BeautifulSoup) -> None:
    """A panel means little without its tab's label, which stands elsewhere."""
    for strip in page.find_all(True, {"role": "tablist"}):
        if strip.find(True, {"role": "tabpanel"}) or not (tabs := strip.find_all(True, {"role": "tab"})):
            continue
        for tab, panel in zip(tabs, strip.find_all_next(True, {"role": "tabpanel"}, limit=len(tabs)), strict=False):
            panel.insert(0, page.new_tag("summary", string=tab.extract().get_text()))


def _name_icons(page: BeautifulSoup) -> None:
    """A tick or a cross that fills a table's cell means what a screen reader would say for it."""
    for cell in page("td"):
        if not cell.img and len(inside := cell(True, limit=_ICON_TAGS + 1)) <= _ICON_TAGS:
            spoken = "".join(tag.get_text(strip=True) for tag in inside if _is_only_spoken(tag))
            labels = (tag.get("aria-label") or tag.get("title") for tag in inside if not tag.has_attr("hidden"))
            if cell.get_text(strip=True) == spoken and (name := spoken or next(filter(None, labels), "")):
                cell.string = str(name)


def _is_only_spoken(tag: Tag) -> bool:
    return tag.name == "title" or not _READ_ALOUD.isdisjoint(tag.get_attribute_list("class"))


def _mark_raised_digits(page: BeautifulSoup) -> None:
    """Shops raise a price's cents with a style as often as with <sup>."""
    for tag in page(("span", "small"), string=re.compile(r"^\d\d?$")):
        before = tag.find_previous(string=True) or ""
        looks = " ".join([*tag.get_attribute_list("class"), str(tag.get("style", ""))])
        if before[-1:].isdigit() and _RAISING.search(looks.lower()):
            tag.name = "sup"


def _is_hidden(tag: Tag, selectors: set[str], openable: set[str]) -> bool:
    """Whether no reader sees it. What a click would show is not hidden."""
    if not tag.attrs or tag.name in ("html", "body"):
        return False
    if tag.get("id") in openable or tag.get("role") == "tabpanel" or tag.get("hidden") == "until-found":
        return False
    own = tag.get_attribute_list("class")
    on_wide_screens = any(re.search(r"(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)", name) for name in own)
    names = {f"#{tag.get('id')}", *(f"{prefix}.{name}" for name in own for prefix in ("", tag.name))}
    return (
        tag.has_attr("hidden")
        or tag.get("aria-hidden") == "true"
        or bool(_HIDING_STYLE.search(str(tag.get("style", ""))))
        or not (_HIDING_CLASSES.isdisjoint(own) or on_wide_screens)
        or not selectors.isdisjoint(names)
    )


def _is_furniture(tag: Tag, whole_page: bool, most: float) -> bool:
    if tag.name == "button":
        return not (_opens_something(tag) or _in_a_sentence(tag))
    if tag.name == "a" and (href := str(tag.get("href", ""))):
        is_mark = "#" in href and not tag.img and not re.search(r"\w", tag.get_text())
        if is_mark or _SHARE_LINK.search(href):
            return True
    if tag.name == "footer" or tag.get("role") in _ROLES:
        return not tag.find_parent("blockquote")
    if tag.name in ("header", "aside") and whole_page and not tag.find_parent(("article", "section")):
        others = tag.name == "header" and tag.h1 and tag.h1.find_next("h1")
        return bool(others or not tag.h1) and tag.get("role") != "note"
    if tag.name in ("ul", "ol") and (links := tag("a", href=re.compile("^#"))):
        return "".join(link.get_text(strip=True) for link in links) == tag.get_text(strip=True)
    classes = " ".join(tag.get_attribute_list("class"))
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", classes).lower()
    # An id is also what a heading's words become: a section may be called "Sharing".
    named = _FURNITURE.search(words) or (tag.name == "div" and _FURNITURE.fullmatch(str(tag.get("id", ""))))
    if not named or tag.name in HEADINGS or ("lineno" not in words and tag.find_parent(("pre", "code"))):
        return False
    return not tag.h1 and len(tag.get_text(strip=True)) < most


def _opens_something(button: Tag) -> bool:
    folds = button.has_attr("aria-expanded") or button.has_attr("aria-controls")
    return bool(button.find_parent(HEADINGS) or folds or button.get_text().strip().endswith("?"))


def _in_a_sentence(tag: Tag) -> bool:
    beside = (tag.previous_sibling, tag.next_sibling)
    return all(isinstance(each, str) and each.strip() for each in beside)
