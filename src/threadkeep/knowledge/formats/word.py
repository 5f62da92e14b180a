"""Word documents."""

import io
import re
import zipfile
from typing import Any

import docx
import mammoth
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement

from threadkeep.knowledge.articles import Article
from threadkeep.knowledge.formats import html, numbering

MAX_UNPACKED_BYTES = 200_000_000
_LOCKED = b"\xd0\xcf\x11\xe0"
_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1.title:fresh",
        "p[style-name^='toc'] => !",
        *(f"p[style-name^='{name}'] => pre:separator('\\n')" for name in ("Code", "Source Code", "HTML Preformatted")),
    ]
)


def read(data: bytes, name: str, url: str) -> Article:
    if data.startswith(_LOCKED):
        raise ValueError("it is locked with a password, or in Word's old format; save it as a plain .docx")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(part.file_size for part in archive.infolist())
        page = _as_html(data) if size <= MAX_UNPACKED_BYTES else None
    except Exception as error:  # The libraries name no errors of their own.
        raise ValueError("it is damaged, or not a Word document") from error
    if page is None:
        raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 1_000_000} MB")
    if not re.search(r"<h\d>", page):  # Many authors make their headings with the Bold button.
        page = re.sub(r"(?<!<td>)(?<!<th>)<p><strong>([^<]{1,120})</strong></p>", r"<h2>\1</h2>", page)
    titled = re.search(r'<h1 class="title">.*?</h1>', page)
    return html.read(page, name, url, title="".join(block.text for block in html.blocks(titled[0])) if titled else "")


def _as_html(data: bytes) -> str:
    document = docx.Document(io.BytesIO(data))
    _remove_unseen(document)
    _write_numbers(document)
    shown = io.BytesIO()
    document.save(shown)
    page = str(mammoth.convert_to_html(shown, style_map=_STYLES, convert_image=lambda _: []).value)
    # Footnotes are the one list whose numbers are not in its text.
    return re.sub(r'<ol>(?!<li id="(?:foot|end)note-)', '<ol type="none">', page)


def _remove_unseen(document: Any) -> None:
    """Mammoth leaves out comments, running heads and tracked deletions, but not what is hidden or struck twice."""
    on = "[not(@w:val='0' or @w:val='false')]"
    unseen = f"w:rPr/w:vanish{on} or w:rPr/w:dstrike{on}"
    styles = set(document.styles.element.xpath(f"w:style[{unseen}]/@w:styleId"))
    for run in document.element.body.xpath(".//w:r"):
        if run.xpath(unseen) or styles.intersection(run.xpath("w:rPr/w:rStyle/@w:val | ../w:pPr/w:pStyle/@w:val")):
            run.getparent().remove(run)


def _write_numbers(document: Any) -> None:
    """Make each automatic number a part of its paragraph's text, since Mammoth would number every list from 1."""
    if not any(link.reltype == RELATIONSHIP_TYPE.NUMBERING for link in document.part.rels.values()):
        return
    rules = document.part.numbering_part.element
    for paragraph, label in numbering.labels(document.element.body, document.styles.element, rules):
        runs = paragraph.xpath(".//w:r[w:t]")
        if not runs:
            continue
        run: Any = OxmlElement("w:r")
        run.text = f"{label} "
        if runs[0].xpath("w:rPr/w:b[not(@w:val='0')]"):  # A bold line may be a heading.
            run.get_or_add_rPr().get_or_add_b()
        paragraph.get_or_add_pPr().addnext(run)
