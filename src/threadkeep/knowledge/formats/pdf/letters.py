"""The letters that a reader sees on a PDF's page, each with its text and its place."""

import re
import unicodedata
from typing import Any

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTItem
from pdfminer.pdfinterp import PDFPageInterpreter
from pdfminer.psparser import PSLiteral
from pdfminer.utils import decode_text
from pdfplumber.page import Page

from threadkeep.knowledge.formats import html
from threadkeep.knowledge.formats.pdf.direction import has_right_to_left

Letter = dict[str, Any]
"""As pdfplumber describes a character. Its text is longer if one shape joins several letters."""

_JOINED_SHAPES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")  # Ligatures, and the forms that Arabic letters take.


def visible(page: Page) -> Page:
    """The page without the letters that no reader sees."""
    device = _WithActualText(page.pdf.rsrcmgr, pageno=page.page_number)
    PDFPageInterpreter(page.pdf.rsrcmgr, device).process_page(page.page_obj)
    page._layout = device.get_result()  # pdfplumber has no other way to be given a device.
    backgrounds = [shape for shape in (*page.rects, *page.curves) if shape["fill"] and not _is_white(shape)]
    backgrounds += page.images
    strokes = [edge for edge in (*page.lines, *page.rects) if edge["height"] < 2]
    shown = page.filter(lambda it: it["object_type"] != "char" or _is_seen(it, page, backgrounds, strokes))
    for letter in shown.chars:
        letter["text"] = _JOINED_SHAPES.sub(lambda shape: unicodedata.normalize("NFKC", shape[0]), letter["text"])
    _spell_out_contacts(shown.chars, page.hyperlinks)
    return shown


def within(letter: Letter, left: float, top: float, right: float, bottom: float) -> bool:
    x = (letter["x0"] + letter["x1"]) / 2
    y = (letter["top"] + letter["bottom"]) / 2
    return bool(left <= x <= right and top <= y <= bottom)


class _WithActualText(PDFPageAggregator):
    """Joins shapes that the file gives one `ActualText` into one letter with that text, which pdfminer does not do.

    Browsers write Arabic and Indic scripts so, since their shapes are not one to a letter, or not in its order.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._open: list[tuple[object, list[LTItem], int]] = []

    def begin_tag(self, tag: PSLiteral, props: Any = None) -> None:
        text = props.get("ActualText") if isinstance(props, dict) else None
        items: list[Any] = self.cur_item._objs
        self._open.append((text, items, len(items)))

    def end_tag(self) -> None:
        text, items, start = self._open.pop() if self._open else (None, [], 0)
        if not isinstance(text, bytes):
            return
        shapes = [item for item in items[start:] if isinstance(item, LTChar)]
        if not shapes:
            return
        main = max(shapes, key=lambda shape: shape.width)
        solid = [shape for shape in shapes if shape.width] or shapes  # A dot or an accent takes no room.
        main.set_bbox((min(shape.x0 for shape in solid), main.y0, max(shape.x1 for shape in solid), main.y1))
        main._text = decode_text(text)
        items[start:] = [item for item in items[start:] if item is main or not isinstance(item, LTChar)]


def _is_seen(letter: Letter, page: Page, backgrounds: list[Letter], strokes: list[Letter]) -> bool:
    """Not tiny, off the page, slanted as a watermark is, white on white, or struck out."""
    slanted = min(abs(letter["matrix"][0]), abs(letter["matrix"][1])) > 0.1 * abs(letter["matrix"][0])
    if letter["size"] < 2 or slanted or not within(letter, *page.bbox):
        return False
    if _is_white(letter) and not any(within(letter, it["x0"], it["top"], it["x1"], it["bottom"]) for it in backgrounds):
        return False
    reach = letter["size"] * 0.15
    return not any(within(letter, it["x0"], it["top"] - reach, it["x1"], it["bottom"] + reach) for it in strokes)


def _is_white(shape: Letter) -> bool:
    return shape["non_stroking_color"] in (1, (1,), (1, 1, 1), (0, 0, 0, 0))


def _spell_out_contacts(letters: list[Letter], links: list[Letter]) -> None:
    """Put an address to write to or call after the last letter of its link."""
    for link in links:
        address = str(link["uri"])
        if not html.is_contact(address):
            continue
        box = link["x0"], link["top"], link["x1"], link["bottom"]
        linked = [letter for letter in letters if letter["text"].strip() and within(letter, *box)]
        words = "".join(letter["text"] for letter in linked)
        if linked:
            last = min(linked, key=lambda letter: letter["x0"]) if has_right_to_left(words) else linked[-1]
            last["text"] += html.contact(address, words)
