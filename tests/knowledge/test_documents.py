"""PDF and Word files, made by ReportLab and python-docx."""

import io

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from tests.support.articles import sections
from threadkeep.knowledge import formats

PRICES = [["", "Slow", "Fast"], ["EU", "$5", "$9"], ["UK", "$6", "$11"]]
TABLE = "|  | Slow | Fast |\n|---|---|---|\n| EU | $5 | $9 |\n| UK | $6 | $11 |"
LONG = " ".join(["Descale the kettle once a month with vinegar and rinse it well."] * 5)


def paragraph(text, style="BodyText", **options):
    return platypus.Paragraph(text, getSampleStyleSheet()[style], **options)


def pdf(*story, **options):
    def running_heads(canvas, document):
        canvas.setFont("Helvetica", 9)
        canvas.drawString(72, 810, "Acme Ltd, confidential")
        canvas.drawString(72, 30, f"Manual, page {document.page}")

    file = io.BytesIO()
    platypus.SimpleDocTemplate(file, **options).build(list(story), running_heads, running_heads)
    return file.getvalue()


def scan(text=""):
    canvas = Canvas(file := io.BytesIO())
    if text:
        canvas.drawString(72, 400, text)
        canvas.showPage()
    canvas.drawImage(ImageReader(Image.new("L", (60, 80), 200)), 0, 0, 595, 842)
    canvas.save()
    return file.getvalue()


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def test_a_pdf_gives_its_structure_without_running_heads_or_unseen_text():
    manual = pdf(
        paragraph("Manual", "Title"),
        paragraph("Care", "Heading2"),
        paragraph(LONG),
        paragraph('A filter is <strike>$25</strike> $19<super>99</super>. <font color="white">Staff only.</font>'),
        paragraph("Unplug it", bulletText="•"),
        paragraph("Dry it", bulletText="•"),
        platypus.PageBreak(),
        paragraph("Delivery", "Heading2"),
        paragraph("With borders", "Heading3"),
        platypus.Table(PRICES, style=[("GRID", (0, 0), (-1, -1), 1, "black")]),
        paragraph("Without", "Heading3"),
        platypus.Table(PRICES, colWidths=80),
        paragraph("Code", "Heading2"),
        platypus.Preformatted("if hot:\n    wait(2)", getSampleStyleSheet()["Code"]),
    )
    assert sections("a.pdf", manual) == [
        ("Manual/Care", f"{LONG}\n\nA filter is $19.99.\n\n- Unplug it\n\n- Dry it"),
        ("Manual/Delivery/With borders", TABLE),
        ("Manual/Delivery/Without", TABLE),
        ("Manual/Code", "```\nif hot:\n    wait(2)\n```"),
    ]
    assert [section.link for section in formats.read(manual, "a.pdf").sections] == ["#page=1", *["#page=2"] * 3]


@pytest.mark.parametrize("align", ["LEFT", "RIGHT", "CENTER"])
@pytest.mark.parametrize("width", [None, 80])
def test_a_cell_without_borders_stays_in_its_column_beside_empty_ones(align, width):
    rows = [["", "Basic", "Pro"], ["Years", "1", "3"], ["Parts", "", "Yes"], ["Loan", "No", ""]]
    plain = platypus.Table(rows, colWidths=width, style=[("ALIGN", (1, 0), (-1, -1), align)])
    ruled = platypus.Table(PRICES, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
    table = "|  | Basic | Pro |\n|---|---|---|\n| Years | 1 | 3 |\n| Parts |  | Yes |\n| Loan | No |  |"
    assert sections("a.pdf", pdf(plain, platypus.PageBreak(), ruled)) == [("A", f"{table}\n\n{TABLE}")]


def test_a_pdfs_link_keeps_its_address():
    links = '<a href="mailto:help@shop.test">Write to us</a>, or to <a href="mailto:a@shop.test">a@shop.test</a>.'
    [(_, text)] = sections("a.pdf", pdf(paragraph(links)))
    assert text.endswith("Write to us (help@shop.test), or to a@shop.test.")


def test_a_pdfs_columns_are_read_one_after_the_other():
    columns = platypus.BalancedColumns([paragraph(f"Part {number}. {LONG}") for number in range(4)], nCols=2)
    [(_, text)] = sections("a.pdf", pdf(columns, platypus.PageBreak(), paragraph("The end.")))
    assert text.split() == " ".join([*(f"Part {number}. {LONG}" for number in range(4)), "The end."]).split()


def test_a_file_that_cannot_be_read_is_named_with_the_cause_and_stops_no_other(folder_of):
    files = {
        "broken.docx": b"PK",
        "broken.pdf": b"%PDF-1.4",
        "locked.docx": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "locked.pdf": pdf(paragraph("Secret"), encrypt="password"),
        "mixed.pdf": scan("Parking is free."),
        "scan.pdf": scan(),
        "slides.pptx": b"PK",
        ".git/a.md": "Hidden",
    }
    folder = folder_of(files)
    assert folder.refresh(strict=True)[1] == [
        "broken.docx: skipped; it is damaged, or not a Word document",
        "broken.pdf: skipped; it is damaged, or not a PDF",
        "locked.docx: skipped; it is locked with a password, or in Word's old format; save it as a plain .docx",
        "locked.pdf: skipped; it is locked with a password; save a copy without one",
        "mixed.pdf: these pages are pictures with no text: 2",
        "scan.pdf: skipped; it is a scan, which holds pictures and no text; run it through OCR first",
        "slides.pptx: skipped; save it as Markdown, MDX, text, HTML, CSV, PDF or Word (.docx)",
    ]
    assert [article.file for article in folder.articles] == ["mixed.pdf"]


def test_a_word_file_gives_its_structure_without_comments_deletions_or_hidden_text():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Ltd, confidential"
    document.add_heading("Manual", 0)
    document.add_heading("Returns", 1)
    line = document.add_paragraph("Within ")
    line._p.append(parse_xml(f'<w:del {nsdecls("w")} w:id="1"><w:r><w:delText>60</w:delText></w:r></w:del>'))
    line._p.append(parse_xml(f'<w:ins {nsdecls("w")} w:id="2"><w:r><w:t>30</w:t></w:r></w:ins>'))
    document.add_comment(line.add_run(" days."), "Is this right?")
    line.add_run(" Staff only.").font.hidden = True
    line.add_run(" Or never.").font.strike = True
    for step in ("Pack it", "Post it"):
        document.add_paragraph(step, "List Number")
    document.add_heading("Prices", 2)
    for row, texts in zip(document.add_table(3, 3).rows, PRICES, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.add_picture(io.BytesIO(picture()))
    assert sections("a.docx", saved(document)) == [
        ("Manual/Returns", "Within 30 days.\n\n1. Pack it\n2. Post it"),
        ("Manual/Returns/Prices", TABLE),
    ]


def picture():
    Image.new("L", (2, 2)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("heading", ["Parking", "Can I park?"])
def test_a_bold_line_is_a_heading_in_a_word_file_that_has_no_others(heading):
    document = docx.Document()
    document.add_paragraph().add_run(heading).bold = True
    document.add_paragraph("It is free.")
    assert sections("gym.docx", saved(document)) == [(f"Gym/{heading}", "It is free.")]


def test_a_pdfs_merged_row_is_a_subheading_and_a_row_of_equal_cells_is_not():
    style = [("GRID", (0, 0), (-1, -1), 1, "black"), ("SPAN", (0, 1), (1, 1))]
    table = platypus.Table([["Items", "Price"], ["Bulk", ""], ["10", "10"]], style=style)
    [(_, text)] = sections("a.pdf", pdf(table))
    assert text.endswith("| Items | Price |\n|---|---|\n| Bulk |\n| 10 | 10 |")
