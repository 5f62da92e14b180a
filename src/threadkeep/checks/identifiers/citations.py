"""References to books, papers and other sources."""

import re
from collections.abc import Iterator

from threadkeep.checks.identifiers.sources import Mention, Sources

_NAME = r"[A-Z][^\W\d_]{1,30}(?:[-'][A-Z][^\W\d_]{1,30})?"
_YEAR = r"(?:1[5-9]|20)\d\d[a-z]?"
_TITLE = r"[A-Z][\w'-]{0,30}(?::? (?:(?:of|the|and|in|to|for|a|an|on) ){0,2}[A-Z][\w'-]{0,30}){0,12}"
_WORK = r"(?:(?:text)?book|paper|article|study|report|journal)"
_HINT = re.compile(r"""[\[("]|\d| et al|ource|eference|itation|ibliography|ournal|ook|aper|rticle|tudy| by [A-Z]""")
_NUMBERED = re.compile(
    r"""\b10\.\d{4,9}/[^\s"<>]{0,200}[^\s"<>.,;)]                              # DOI
    | (?<=ISBN)(?:-1[03])?:?\ ?(?P<isbn>\d[\d -]{7,16}[\dX]) | \b97[89]-[\d-]{9,13}\d
    | (?i:arxiv):?\ ?\d{4}\.\d{4,5}
    """,
    re.VERBOSE,
)
# After a word or a full stop, unlike xs[1]; not after the words that introduce a list of numbers.
_FOOTNOTE = re.compile(
    r"""(?: ^(?=\[\d+\]\ [A-Z]) | (?<=[a-z]{2}[."])\ ? | (?<=[a-z]{3})\ (?=\[\^?\d+\]) | (?=\[\^) )
    (?P<mark>\[\^?[1-9]\d?\])""",
    re.VERBOSE,
)
_ABOUT_LISTS = re.compile(r"\b(?:list|array|index|indices|element|vector|matrix|return|print|output|slice)|\[\d+,|\[\]")
_NAMED = re.compile(
    rf"""\b{_NAME}\ et\ al\b\.?(?:,?\ \(?{_YEAR}\)?)?
    | \((?:see\ )?(?!Jan|Feb|March|April|May|June|July|Aug|Sept|Oct|Nov|Dec)
      {_NAME}(?:,?\ (?:and|&)\ {_NAME})?,\ {_YEAR}(?:,\ pp?\.\ ?[\d-]+)?\)
    | \b{_NAME},\ (?:[A-Z]\.\ ?){{1,3}}\({_YEAR}\)
    | \b{_NAME}\ (?:and|&)\ {_NAME}\ \({_YEAR}\)
    | (?<=ccording\ to\ ){_NAME}\ \({_YEAR}\)
    | \b{_NAME}\ \({_YEAR}\)(?=\ (?:found|show|argue|report|note|state|suggest|wr[io]te))
    | \b(?:Journal|Proceedings|Annals)\ of\ (?:the\ )?{_TITLE}
    | \b{_WORK},?\ (?:(?:called|titled|entitled|named)\ "?|")(?P<title>{_TITLE})
    | \b(?:text)?book,?\ (?P<book>{_TITLE})
    | \b(?:[Ss]ee|[Rr]ead|from|recommend|[Tt]ry|[Cc]heck\ out|ccording\ to)\ (?:the\ )?
      "?(?P<work>{_TITLE}),?"?\ by\ {_NAME}
    | \b{_YEAR}\ (?:{_NAME}\ )?(?:study|paper|article)\ (?:by|from|in|published\ in)\ (?:the\ )?{_TITLE}
    | (?:^\W{{0,6}}|\()(?:Sources?|References?|Citations?|Bibliography):\W{{0,6}}(?P<source>\w[^\n)]{{0,200}})
    """,
    re.VERBOSE,
)
_TELLING = re.compile(r"\b(?:[A-Z][\w'-]+|\d{4})")
_WORD = re.compile(r"\w+")
_FILLERS = {"the", "our", "a", "an", "and", "of", "article", "page", "section", "help", "see", "read", "try", "check"}


def find(text: str, sources: Sources) -> Iterator[Mention]:
    if not _HINT.search(text):
        return
    for match in _NUMBERED.finditer(text):
        yield Mention(*match.span(match.lastgroup or 0), sources.has(match[match.lastgroup or 0]))
    if "[" in text and not _ABOUT_LISTS.search(text):
        for match in _FOOTNOTE.finditer(text):
            yield Mention(*match.span("mark"), match["mark"] in sources.text)
    for match in _NAMED.finditer(text):
        names = _WORD.findall((match["source"] or " ".join(_TELLING.findall(match[0]))).lower())
        yield Mention(*match.span(), set(names) - _FILLERS <= sources.all(_WORD.findall))
