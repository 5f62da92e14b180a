"""Markdown, as the little markup that a messenger has. What it lacks, such as a table, becomes plain lines."""

import html
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


def _spelled_out(text: str, url: str) -> str:
    return text if url.removeprefix("mailto:") in (text, "") else f"{text} ({url})".lstrip()


def _anchor(text: str, url: str) -> str:
    if not url.startswith(("http://", "https://")):
        return _spelled_out(text, html.escape(url))
    return f'<a href="{html.escape(url)}">{text or html.escape(url)}</a>'


@dataclass(frozen=True)
class Style:
    marks: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """What opens and closes "strong", "em", "s", "code" and "pre"."""
    escape: Callable[[str], str] = str
    link: Callable[[str, str], str] = _spelled_out

    def marked(self, kind: str, text: str) -> str:
        opening, closing = self.marks.get(kind, ("", ""))
        return f"{opening}{text}{closing}" if text else ""


PLAIN = Style()
HTML = Style(
    {kind: (f"<{kind}>", f"</{kind}>") for kind in ("strong", "em", "s", "code", "pre")},
    lambda text: html.escape(text, quote=False),
    _anchor,
)


def render(markdown: str, style: Style) -> str:
    """The text in that style. One that is all markup is left as it is, since no service takes an empty message."""
    pieces: list[str] = []
    gap = ""
    lists = quotes = 0
    is_heading = False
    for token in PARSER.parse(markdown):
        text = ""
        match token.type:
            case "inline":
                text = _inline(token.children or (), style, is_heading)
                text = style.escape("> " * quotes) + (style.marked("strong", text) if is_heading else text)
            case "fence" | "code_block":
                text = style.marked("pre", style.escape(token.content.rstrip("\n")))
            case "list_item_open":
                text = "  " * (lists - 1) + (f"{token.info}{token.markup} " if token.info else "• ")
            case "bullet_list_open" | "bullet_list_close" | "ordered_list_open" | "ordered_list_close":
                lists += token.nesting
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "heading_open" | "heading_close":
                is_heading = token.nesting > 0
        if text:
            pieces += (gap, text)
            gap = ""
        if token.type in ("th_close", "td_close"):
            gap += " | "
        elif token.nesting < 0 or token.type in ("fence", "code_block"):
            gap = "\n" if token.hidden or (token.level and token.tag != "p") else "\n\n"
    return "".join(pieces).strip() or style.escape(markdown)


def _inline(tokens: Sequence[Token], style: Style, is_strong: bool) -> str:
    """A mark within one of its own kind is left out, since it would end the outer one."""
    pieces: list[str] = []
    depth = Counter({"strong": int(is_strong)})
    link_start = 0
    url = ""
    for token in tokens:
        if token.type == "link_open":
            link_start = len(pieces)
            url = str(token.attrs["href"])
        elif token.type == "link_close":
            pieces[link_start:] = [style.link("".join(pieces[link_start:]), url)]
            url = ""
        elif token.type == "image":
            alt = style.escape(token.content)
            pieces.append(alt if url else style.link(alt, str(token.attrs["src"])))
        elif token.type == "code_inline":
            pieces.append(style.marked("code", style.escape(token.content)))
        elif token.nesting:
            closes = token.nesting < 0
            depth[token.tag] += token.nesting
            if depth[token.tag] == (0 if closes else 1):
                pieces.append(style.marks.get(token.tag, ("", ""))[closes])
        else:
            pieces.append("\n" if token.tag == "br" else style.escape(token.content))
    return "".join(pieces)
