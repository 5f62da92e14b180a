"""Markdown and MDX, as site generators extend them."""

import re
from dataclasses import replace
from functools import cache
from itertools import pairwise

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.footnote import footnote_plugin

from threadkeep.knowledge.articles import Article, absolute
from threadkeep.knowledge.formats import components, drafts, html

_FRONT_MATTER = re.compile(
    r"""\A\s*(---|\+\+\+)[ \t]*\n((?:[ \t]*(?:#.*)?\n)*["']?[\w.-]+(?: [\w.-]+){0,2}["']? ?[:=](?s:.*?)\n|)"""
    r"(?:\1|\.\.\.)[ \t]*$",
    re.MULTILINE,
)
_SETTING = re.compile(r"""^([\w-]+) ?[:=] *["']?(.*?)["']? *$""", re.MULTILINE)
_OWN_ID = re.compile(r"\{:? *(?:\.[\w-]+ +)*#([^\s{}]+)[^{}]*\}\s*$")


def read(text: str, name: str, url: str, *, mdx: bool, depth: int) -> Article:
    """The article in a Markdown text. `depth` is the number of folders that its file lies in."""
    settings: dict[str, str] = {}
    whole = text
    problems = components.unclosed_comments(text)
    front = _FRONT_MATTER.match(text)
    if front:
        text = text[front.end() :]
        settings = _settings(front[2])
    mark = drafts.mark(settings.items())
    if mark:
        return Article((), problems=(f"its front matter says '{mark}'",))
    mdx = mdx or components.is_mdx(text)
    parser = _parser(mdx)
    notes = components.notes(text, mdx)
    text = components.without_long_comments(text)
    tokens = parser.parse(text, notes)
    problems += _surplus_cells(tokens, text, whole)
    page = parser.renderer.render(tokens, parser.options, notes)
    # Links between source files say nothing certain about the published site's, so none is resolved.
    article = html.read(page, name, "", title=" ".join(settings.get("title", "").split()))
    own = settings.get("url") or settings.get("permalink") or settings.get("slug") or ""
    # As in Docusaurus, a slug that begins with a slash starts from the documents' root, and not from the site's.
    own = "../" * depth + "." + own if own.startswith("/") and own == settings.get("slug") else own
    rank_last = settings.get("rank_last", "").lower() == "true"
    return replace(article, url=absolute(url, own), rank_last=rank_last, problems=problems)


def _settings(front: str) -> dict[str, str]:
    """TOML, and YAML that is not quite valid (`title: Returns: a guide`), are read a line at a time."""
    try:
        found = yaml.load(front, yaml.BaseLoader)
    except yaml.YAMLError:
        found = None
    pairs = found.items() if isinstance(found, dict) else reversed(_SETTING.findall(front))
    return {key.lower(): value for key, value in pairs if isinstance(value, str)}


@cache
def _parser(mdx: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100, "alerts": True}).enable(["table", "strikethrough"])
    parser.use(admon_plugin).use(footnote_plugin, inline=False).use(components.plugin)
    parser.use(anchors_plugin, max_level=6)
    parser.core.ruler.before("inline", "own_ids", _take_own_ids)
    # A paragraph is marked at its ends and not wrapped, since a tag may open in one and close in another.
    for edge in ("paragraph_open", "paragraph_close"):
        parser.add_render_rule(edge, lambda *_: "<p></p>")
    return parser.disable("code") if mdx else parser  # MDX indents freely.


def _surplus_cells(tokens: list[Token], parsed: str, whole: str) -> tuple[str, ...]:
    """Markdown drops the cells of a row that has more than its header, so the first such row is named."""
    lines = parsed.split("\n")
    width = 0
    for token, following in pairwise(tokens):
        if token.type == "tr_open" and token.map:
            row = lines[token.map[0]]
            cells = len(re.split(r"(?<!\\)\|", row.lstrip("> \t").removeprefix("|").rstrip("| \t")))
            if following.type == "th_open":
                width = row.count("|") + 1 - row.lstrip("> \t").startswith("|") - row.rstrip().endswith("|")
            elif cells > width:
                line = whole.count("\n", 0, max(whole.find(row), 0)) + 1
                return (f"line {line} has more cells than its table's header, and they are left out",)
    return ()


def _take_own_ids(state: StateCore) -> None:
    """Give a heading such as "Cost {#fee}" the id that it names."""
    for heading, words in pairwise(state.tokens):
        own = heading.type == "heading_open" and _OWN_ID.search(words.content)
        if own:
            words.content = words.content[: own.start()].rstrip()
            heading.attrSet("id", own[1])
