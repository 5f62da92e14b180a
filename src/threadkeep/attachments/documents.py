"""PDF, Word and text files, which are kept as they are, and read as articles are."""

import contextlib
import io
import mimetypes
import zipfile

from threadkeep.attachments import MAX_PAGES, Cleaned, Unreadable
from threadkeep.knowledge import formats
from threadkeep.knowledge.articles import joined

MAX_CHARACTERS = 500_000
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"
"""How a locked Word document begins, and one in Word's old format."""
_HARMLESS = (".txt", ".md", ".csv", ".tsv", ".log", ".json")
"""Any other text file is renamed, so that opening it runs nothing."""


def cleaned(data: bytes, suffix: str) -> Cleaned:
    if data[:1024].lstrip().startswith(b"%PDF-") or suffix == ".pdf":
        found = Cleaned(data, "application/pdf", ".pdf", _pdf_text(data))
    elif data.startswith(_OFFICE_CONTAINER):
        raise Unreadable("locked" if suffix == ".docx" else "unknown")
    elif suffix == ".docx" or _is_word(data):
        found = Cleaned(data, _WORD, ".docx", _text_of(data, ".docx"))
    else:
        found = Cleaned(data, "text/plain", suffix if suffix in _HARMLESS else ".txt", _plain_text(data, suffix))
    if len(found.text) > MAX_CHARACTERS:
        raise Unreadable("too_long", MAX_PAGES)
    return found


def _pdf_text(data: bytes) -> str:
    """A scan has none, but the team can still open it."""
    import pdfplumber

    pages = 0
    with contextlib.suppress(Exception), pdfplumber.open(io.BytesIO(data)) as document:
        pages = len(document.pages)
    if pages > MAX_PAGES:
        raise Unreadable("too_long", MAX_PAGES)
    try:
        return _text_of(data, ".pdf")
    except ValueError as error:
        if pages and not error.__cause__:
            return ""
        raise Unreadable("locked" if "locked" in str(error) else "damaged") from None


def _is_word(data: bytes) -> bool:
    return data.startswith(b"PK\3\4") and "word/document.xml" in zipfile.ZipFile(io.BytesIO(data)).namelist()


def _plain_text(data: bytes, suffix: str) -> str:
    if not data or suffix in (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif"):
        raise Unreadable("damaged")
    if mimetypes.types_map.get(suffix, "").startswith(("image/", "audio/", "video/")):
        raise Unreadable("unknown")
    try:
        return _text_of(data, suffix) if suffix in (".html", ".htm") else formats.decode(data)
    except ValueError:
        raise Unreadable("unknown") from None


def _text_of(data: bytes, suffix: str) -> str:
    """Each heading stands once, above the first section that is under it."""
    parts: list[str] = []
    above: tuple[str, ...] = ("File",)
    for section in formats.read(data, f"file{suffix}").sections:
        parts += [*(heading for heading in section.headings if heading not in above), joined(section.blocks)]
        above = section.headings
    return "\n\n".join(parts).strip()
