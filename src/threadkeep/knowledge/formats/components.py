"""A markdown-it plugin that turns what site generators add to Markdown into plain HTML.

That is JSX with its imports and expressions, `:::` callouts, and template tags such as `{% hint %}`. None of it is run:
a component gives the text within it, under its title if it has one.
"""

import re
from collections.abc import Mapping
from html import escape, unescape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_STRING = r""""[^"]*+"|'[^'\n]*+'|`[^`]*+`"""
_BRACES = r"\{[^{}]*+\}"
for _ in range(5):
    _BRACES = rf"""\{{(?:[^{{}}"'`]++|{_STRING}|["'`]|{_BRACES})*+\}}"""
_ATTRIBUTE = re.compile(rf"""([\w:@.-]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|{_BRACES}|[^\s"'<>{{}}`]++))?|{_BRACES}""")
_TAG = re.compile(
    rf"<(?P<end>/?)(?P<name>[A-Za-z][\w.-]*+)?(?P<rest>(?:\s++(?:{_ATTRIBUTE.pattern}))*+)\s*+(?P<empty>/?) *>"
)
_TEMPLATE_TAG = re.compile(r"\{(?:%-?|\{[<%])\s*+(?P<end>end|/)?(?P<name>[\w-]++)(?P<rest>[^{}]*?)(?:%|[>%]\})\}")
_COMMENT = re.compile(
    r"<!--.*?(?:-->|\Z)|\{\s*/\*.*?\*/\s*\}|\{%-?\s*comment\s*-?%\}.*?(?:endcomment\s*-?%\}|\Z)",
    re.DOTALL,
)
# An attribute list of kramdown, MkDocs or Pandoc. {n=1} could be prose, so it counts only right after a link or code.
_NAME = r"[.#][^\W\d][\w:-]*+"
_PAIR = r"""[\w-]++=(?:"[^"\n]*+"|'[^'\n]*+'|[^\s{}]++)"""
_ATTRIBUTES = re.compile(
    r"\{:(?:[ .#]|[\w-]++=|toc|no_toc)[^{}\n]*+\}"
    rf"|(?:(?<=[)\]`])|(?=\{{(?: *+{_PAIR})*+ *+(?:{_NAME})))\{{(?: *+(?:{_NAME}|{_PAIR}))++ *+\}}"
)
_CODE = r"(?ms)^[ >]*(```+|~~~+).*?^[ >]*\1|`[^`\n]*`"
_VERBATIM = re.compile(r"<(pre|script|style|textarea)\b(?!.{0,40}\{`).*?</\1>", re.DOTALL)
_EXPRESSION = re.compile(_BRACES)
_IMPORT = r"""import\s+(?:[\w*\s,]*+(?:\{[^{}]*+\}\s*+from\s*+)?)["'][^"'\n]+["'];?[ \t]*$"""
_MODULE_LINE = re.compile(rf"{_IMPORT}|export\s+(?:(?:const|let|var)\s+\w+\s*=|default\s|function\s|\{{)", re.MULTILINE)
_CALLOUT = re.compile(r""":{3,} *\{?\.?(?P<kind>[\w-]*)\}?(?:\[(?P<title>.*)\])?(?:\{.*\})? *(?P<words>.*)""")
_TAB = re.compile(r'===[+!]? +"(.*)"')
_TITLES = ("title", "label", "summary", "question", "header", "heading", "name", "path", "query", "body")
_NEEDS_NO_END = set("a br col dd div dt hr img input li link meta p source td th tr wbr".split())


def is_mdx(text: str) -> bool:
    """Docusaurus reads .md files as MDX. An import or a component at the start of a line gives one away."""
    prose = re.sub(_CODE, "", text)
    return bool(re.search(rf"^(?:{_IMPORT}|</[A-Z][a-z]\w*>)", prose, re.MULTILINE))


def without_long_comments(text: str) -> str:
    """The parser would end a comment that opens within a paragraph at the paragraph's end, and show the rest."""
    return re.sub(
        rf"{_CODE}|(?P<comment><!--.*?(?:-->|\Z)|\{{/\*.*?(?:\*/\}}|\Z))",
        lambda found: "<!---->" if "\n" in (found["comment"] or "") and found[0].endswith(("-->", "*/}")) else found[0],
        text,
    )


def unclosed_comments(text: str) -> tuple[str, ...]:
    """What follows such a comment may be private, so it stays hidden, but its author has to be told."""
    comments = (found for found in re.finditer(rf"{_CODE}|(?P<comment><!--.*?(?:-->|\Z))", text) if found["comment"])
    lines = (text.count("\n", 0, found.start()) + 1 for found in comments if not found[0].endswith("-->"))
    return tuple(f"line {line} opens a comment that is never closed, which hides text" for line in lines)


def notes(text: str, mdx: bool) -> dict[str, Any]:
    """What the rules need to know about the whole text."""
    closed = {*re.findall(r"</([\w.-]+)", text), *re.findall(r"\{(?:%-?|\{[<%])\s*(?:end|/)([\w-]+)", text)}
    return {"mdx": mdx, "closed": closed}


def plugin(parser: MarkdownIt) -> None:
    parser.block.ruler.at("html_block", _block, {"alt": ["paragraph", "reference", "blockquote"]})
    parser.inline.ruler.at("html_inline", _inline)


def _block(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """Lines that hold only markup. What stands between two tags is read as Markdown, as MDX has it."""
    if state.is_code_block(line):
        return False
    source = state.src
    start = state.bMarks[line] + state.tShift[line]
    text = source[start : state.eMarks[line]]
    end = start
    html = ""
    callout = _CALLOUT.fullmatch(text)
    if callout:
        title = callout["title"] or callout["words"] or callout["kind"].capitalize()
        colon = ":" * title[-1:].isalnum()
        end = start + len(text)
        html = title and f"<p>{state.md.renderInline(title, state.env)}{colon}</p>"
    elif (tab := _TAB.fullmatch(text)) and not silent:
        return _tab(state, line, end_line, tab[1])
    elif _MODULE_LINE.match(source, start) and state.env["mdx"] and not silent:
        end = _end_of_code(source, start)
    else:
        while found := _markup(source, end, state.env):
            end = found[0]
            html = html + found[1]
    last = line + source.count("\n", start, end)
    if end == start or last >= end_line:
        return False
    rest = source[end : state.eMarks[last]]
    if rest.strip() and last == line:
        return False
    if not silent:
        state.push("html_block", "", 0).content = html + state.md.renderInline(rest, state.env)
        state.line = last + 1
        _skip_indentation(state, end_line)
    return True


def _skip_indentation(state: StateBlock, end_line: int) -> None:
    """Indented lines straight after a tag are HTML's layout, and no code sample."""
    line = state.line
    if line < end_line and state.is_code_block(line) and not state.isEmpty(line):
        state.sCount[line] = state.blkIndent


def _tab(state: StateBlock, line: int, end_line: int, title: str) -> bool:
    state.push("html_block", "", 0).content = f"<details><summary>{escape(title)}</summary>"
    state.blkIndent += 4
    state.line = line + 1
    state.md.block.tokenize(state, line + 1, end_line)
    state.blkIndent -= 4
    state.push("html_block", "", 0).content = "</details>"
    return True


def _end_of_code(source: str, start: int) -> int:
    """The end of the first line after which every bracket is closed, or the next export begins."""
    depth = 0
    for mark in re.compile(r""""[^"\n]*+"|`[^`]*+`|[\[\](){}\n]""").finditer(source, start):
        depth += (mark[0] in "[({") - (mark[0] in "])}")
        closed = depth <= 0 and not source.endswith(("=", "=>"), start, mark.start())
        if mark[0] == "\n" and (closed or source.startswith("export ", mark.end())):
            return mark.start()
    return start


def _inline(state: StateInline, silent: bool) -> bool:
    found = _markup(state.src, state.pos, state.env, within_a_line=True)
    if not found or found[0] > state.posMax:
        return False
    if not silent:
        state.push("html_inline", "", 0).content = found[1]
    state.pos = found[0]
    return True


def _markup(source: str, at: int, notes: Mapping[str, Any], within_a_line: bool = False) -> tuple[int, str] | None:
    """Where the piece of markup that starts here ends, and the HTML that it stands for."""
    if not source.startswith(("<", "{"), at):
        return None
    unseen = _COMMENT.match(source, at) or _ATTRIBUTES.match(source, at)
    if unseen:
        return unseen.end(), ""
    verbatim = _VERBATIM.match(source, at)
    if verbatim:
        return verbatim.end(), verbatim[0]
    tag = _TEMPLATE_TAG.match(source, at)
    if tag:
        paired = tag["name"] in notes["closed"]
        return tag.end(), _component(tag, inline=within_a_line) if paired else ""
    tag = _TAG.match(source, at)
    if tag:
        name = tag["name"] or ""
        whole = tag["empty"] or name in notes["closed"] or name.lower() in _NEEDS_NO_END
        if not (whole if name else notes["mdx"] and not tag["rest"]):
            return None  # A placeholder, such as <your name>, or a comparison.
        if name.islower() or (name.isupper() and not notes["mdx"]):
            attributes = "".join(f' {key}="{escape(value)}"' for key, value in _attributes(tag["rest"]).items())
            return tag.end(), f"<{tag['end']}{name}{attributes}{tag['empty']}>"
        if tag["empty"]:  # With no text of its own, a badge such as <Required /> means what it is called.
            return tag.end(), f"({name.lower()})" if within_a_line and name.istitle() and not tag["rest"] else ""
        return tag.end(), _component(tag, inline=within_a_line)
    if notes["mdx"] and (expression := _EXPRESSION.match(source, at)):
        text = _literal(expression[0])
        return expression.end(), f"<pre>{escape(text)}</pre>" if "\n" in text else escape(text)
    return None


def _component(tag: re.Match[str], *, inline: bool) -> str:
    name = "x-" + re.sub(r"\W", "", tag["name"] or "").lower()
    if tag["end"]:
        return f"</{name}>"
    attributes = _attributes(tag["rest"])
    title = next((attributes[key] for key in _TITLES if attributes.get(key)), "")
    if title and not (inline and tag.string[: tag.start()].strip()):
        return f"<{name}><summary>{escape(title)}</summary>"
    return f"<{name}>"


def _attributes(source: str) -> dict[str, str]:
    found = {}
    for name, value in _ATTRIBUTE.findall(source):
        if name == "style" and value.startswith("{"):
            found[name] = re.sub(r"""[{}"']""", "", value)
        elif name:
            text = _literal(value) if value.startswith("{") else unescape(value[1:-1] if value[:1] in "\"'" else value)
            found["class" if name == "className" else name] = text
    return found


def _literal(expression: str) -> str:
    """The value of an expression that is just a string or a number. Any other would have to be run."""
    inner = expression[1:-1].strip()
    return inner[1:-1] if re.fullmatch(_STRING, inner) else inner if re.fullmatch(r"[\d.]+", inner) else ""
