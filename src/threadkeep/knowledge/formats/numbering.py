"""Word's automatic numbers. A file holds only the rules for them (ECMA-376, 17.9), so they have to be counted."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

_NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
}
_LEVELS = 9
_LARGEST = 4000
"""Beyond this, a number is written in digits whatever its format."""
_ROMAN = list(
    zip((1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1), "m cm d cd c xc l xl x ix v iv i".split(), strict=True)
)
# A text box is stored twice, and a paragraph that is deleted or hidden takes no number.
_COUNTED = ".//w:p[not(ancestor::mc:Choice or w:pPr/w:rPr[w:del or w:moveFrom or w:vanish[not(@w:val='0')]])]"

Element = Any


def labels(body: Element, styles: Element, numbering: Element) -> Iterator[tuple[Element, str]]:
    """Each numbered paragraph, with the label that Word shows before it, such as "2.2" or "(a)"."""
    by_style = {_value(style, "@w:styleId"): style for style in _all(styles, "w:style")}
    lists = _lists(numbering)
    for paragraph in _all(body, _COUNTED):
        sources = _with_styles(paragraph, by_style)
        numbered = lists.get(_inherited(sources, "w:numId"))
        if not numbered:
            continue
        level = _number(_inherited(sources, "w:ilvl"), numbered.level_of(sources))
        label = numbered.next_label(min(level, _LEVELS - 1))
        if label:
            yield paragraph, label


class _List:
    """One use of a list's definition. Its uses share their `counts`, so one goes on where another stopped."""

    def __init__(self, use: Element, definition: Element, counts: dict[int, int]) -> None:
        self._counts = counts
        levels = [*_all(definition, "w:lvl"), *_all(use, "w:lvlOverride/w:lvl")]
        self._levels = {_number(_value(level, "@w:ilvl"), 0): level for level in levels}
        self._starts = {at: _number(_value(level, "w:start/@w:val"), 0) for at, level in self._levels.items()}
        self._restarts = set[int]()
        for override in _all(use, "w:lvlOverride[w:startOverride]"):
            at = _number(_value(override, "@w:ilvl"), 0)
            self._starts[at] = _number(_value(override, "w:startOverride/@w:val"), 0)
            self._restarts.add(at)

    def level_of(self, styles: list[Element]) -> int:
        """The level that is tied to the nearest of these styles, or else the first."""
        tied = {_value(level, "w:pStyle/@w:val"): at for at, level in self._levels.items()}
        names = (_value(style, "@w:styleId") for style in styles)
        return next((tied[name] for name in names if name and name in tied), 0)

    def next_label(self, at: int) -> str:
        """Count a paragraph at this level. A bullet has no label."""
        if at not in self._levels:
            return ""
        if at in self._restarts:
            self._restarts.remove(at)
            self._counts.pop(at, None)
        for above in range(at):
            self._counts.setdefault(above, self._starts.get(above, 1))
        self._counts[at] = self._counts.get(at, self._starts[at] - 1) + 1
        for below, level in self._levels.items():
            if at < min(below, _number(_value(level, "w:lvlRestart/@w:val"), below)):
                self._counts.pop(below, None)
        if self._format(at) == "bullet":
            return ""
        in_digits = bool(_all(self._levels[at], "w:isLgl[not(@w:val='0')]"))
        pattern = _value(self._levels[at], "w:lvlText/@w:val")
        return re.sub(r"%([1-9])", lambda place: self._count(int(place[1]) - 1, in_digits), pattern).strip()

    def _format(self, at: int) -> str:
        return _value(self._levels[at], ".//w:numFmt/@w:val") if at in self._levels else ""

    def _count(self, at: int, in_digits: bool) -> str:
        form = self._format(at)
        return _written(self._counts.get(at, 0), "decimal" if in_digits and form != "decimalZero" else form)


def _lists(numbering: Element) -> dict[str, _List]:
    """By the id that paragraphs name. A definition may only point to a list style, which another one defines."""
    definitions = {_value(each, "@w:abstractNumId"): each for each in _all(numbering, "w:abstractNum")}
    of_style = {_value(each, "w:styleLink/@w:val"): each for each in _all(numbering, "w:abstractNum[w:styleLink]")}
    counts: dict[Element, dict[int, int]] = {}
    lists = {}
    for use in _all(numbering, "w:num"):
        definition = definitions.get(_value(use, "w:abstractNumId/@w:val"))
        if definition is not None:
            definition = of_style.get(_value(definition, "w:numStyleLink/@w:val"), definition)
            lists[_value(use, "@w:numId")] = _List(use, definition, counts.setdefault(definition, {}))
    return lists


def _with_styles(paragraph: Element, styles: dict[str, Element]) -> list[Element]:
    """The paragraph, its style, and the styles on which that is based."""
    sources = [paragraph]
    style = styles.get(_value(paragraph, "w:pPr/w:pStyle/@w:val"))
    while style is not None and style not in sources:
        sources.append(style)
        style = styles.get(_value(style, "w:basedOn/@w:val"))
    return sources


def _inherited(sources: list[Element], name: str) -> str:
    return next(filter(None, (_value(source, f"w:pPr/w:numPr/{name}/@w:val") for source in sources)), "")


def _written(number: int, form: str) -> str:
    if form == "none":
        return ""
    if form.endswith("Letter") and 0 < number < _LARGEST:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman") and 0 < number < _LARGEST:
        text = ""
        for worth, letters in _ROMAN:
            times, number = divmod(number, worth)
            text += letters * times
    else:
        text = f"{number:02}" if form == "decimalZero" else str(number)
    return text.upper() if form.startswith("upper") else text


def _all(element: Element, path: str) -> list[Any]:
    return list(etree.ElementBase.xpath(element, path, namespaces=_NAMESPACES))


def _value(element: Element, path: str) -> str:
    return str(next(iter(_all(element, path)), ""))


def _number(text: str, default: int) -> int:
    return int(text) if text.isdecimal() else default
