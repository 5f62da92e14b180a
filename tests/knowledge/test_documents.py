"""PDF and Word files, made by Chromium, ReportLab and python-docx."""

import io
import re

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from playwright.sync_api import sync_playwright
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from tests.pages.driving import installed_browser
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


def test_a_pdfs_numbered_clauses_are_no_table():
    clauses = [("2.1", "Pay in 30 days."), ("2.2", "If you are late:"), ("(a)", "we remind you")]
    [(_, text)] = sections("a.pdf", pdf(platypus.Table(clauses, colWidths=[50, 200])))
    assert "\n\n".join(map(" ".join, clauses)) in text


RIGHT_TO_LEFT = [
    "يمكنك إرجاع المنتج خلال 30 يومًا (من تاريخ الاستلام).",
    "الرسوم 12.50 دولار أو 15% من السعر، والتوصيل خلال 3-5 أيام.",
    "لا نقبل جهاز Acme KT-200 (UK) بعد ١٤ يوما أو بعد 2026/03/15.",
    'اتصل على 020-7946-0958 أو <span dir="ltr">+20 100 123 4567</span> أو اكتب إلى help@shop.test الآن.',
    "ניתן להחזיר תוך 3-5 ימים (ללא עלות), עם 15% הנחה.",
    '<span dir="ltr">Our shop is called متجر النور in Cairo (since 1999).</span>',
]


def printed(page):
    if not installed_browser():
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=installed_browser()).new_page()
        tab.set_content(page)
        return tab.pdf(margin={"top": "4cm"})


def test_a_right_to_left_pdf_is_read_in_the_order_in_which_it_was_written():
    rows = "<tr><th>البلد<th>السعر<tr><td>مصر<td>25 جنيه<tr><td>UK<td>7.5"
    page = '<body dir="rtl"><h1>سياسة الإرجاع</h1>' + "".join(f"<p>{line}</p>" for line in RIGHT_TO_LEFT)
    page += f'<table border="1" style="border-collapse: collapse">{rows}</table><ol><li>غلّف المنتج</ol>'
    page += f'<table cellpadding="14">{rows}</table>'
    table = "| البلد | السعر |\n|---|---|\n| مصر | 25 جنيه |\n| UK | 7.5 |"
    [(heading, text)] = sections("a.pdf", printed(page))
    assert heading == "سياسة الإرجاع"
    assert text.split("\n\n") == [*(re.sub("<.*?>", "", line) for line in RIGHT_TO_LEFT), table, "1. غلّف المنتج", table]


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


def with_lists(*levels, uses=("",)):
    """A document with one list definition, whose uses have the ids 91, 92 and so on."""
    document = docx.Document()
    rules = document.part.numbering_part.element
    written = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>{"".join(more)}'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (form, text, *more) in enumerate(levels)
    )
    rules.insert(0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90">{written}</w:abstractNum>'))
    for use, more in enumerate(uses, 91):
        rules.append(parse_xml(f'<w:num {nsdecls("w")} w:numId="{use}"><w:abstractNumId w:val="90"/>{more}</w:num>'))
    return document


def add_item(document, text, level=0, use=91):
    item = document.add_paragraph(text)
    rule = item._p.get_or_add_pPr().get_or_add_numPr()
    rule.get_or_add_ilvl().val = level
    rule.get_or_add_numId().val = use
    return item


def terms_of_sale():
    document = with_lists(("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)"), ("bullet", "o"))
    for level, text in [(0, "Orders"), (1, "We confirm each."), (0, "Payment"), (1, "Pay in 30 days.")]:
        add_item(document, text, level)
    document.add_paragraph("Note: weekends count.")
    for level, text in [(1, "If you are late:"), (2, "we remind you"), (3, "twice"), (2, "we stop"), (1, "No cash.")]:
        add_item(document, text, level)
    return saved(document)


def test_words_clauses_have_the_numbers_that_word_shows_also_after_a_note():
    [(_, text)] = sections("terms.docx", terms_of_sale())
    assert text.split("\n\n") == [
        "1. Orders\n   1.1 We confirm each.\n2. Payment\n   2.1 Pay in 30 days.",
        "Note: weekends count.",
        "2.2 If you are late:\n   (a) we remind you\n      - twice\n   (b) we stop\n2.3 No cash.",
    ]


def test_a_word_list_begins_again_only_where_its_author_said_so():
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    document = with_lists(("decimal", "Step %1:"), uses=("", "", again))
    add_item(document, "Unplug")
    deleted = add_item(document, "")
    deleted._p.pPr.append(parse_xml(f'<w:rPr {nsdecls("w")}><w:del w:id="1"/></w:rPr>'))
    for use, text in [(92, "Empty"), (93, "Fill"), (93, "Boil"), (0, "Enjoy")]:
        add_item(document, text, use=use)
    [(_, text)] = sections("a.docx", saved(document))
    assert text.split() == "Step 1: Unplug Step 2: Empty Step 1: Fill Step 2: Boil Enjoy".split()


def test_a_heading_has_the_number_that_its_style_gives_it():
    document = with_lists(
        ("upperRoman", "Article %1", '<w:pStyle w:val="Heading1"/>'),
        ("decimalZero", "Section %1.%2", '<w:pStyle w:val="Heading2"/>', "<w:isLgl/>"),
    )
    for name in ("Heading 1", "Heading 2"):
        document.styles[name].element.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = 91
    document.add_heading("Terms", 0)
    for name in ("Scope", "Orders", "Prices", "Payment"):
        document.add_heading(name, 1)
    document.add_heading("Cards", 2)
    document.add_paragraph("We take them.")
    assert sections("a.docx", saved(document)) == [("Terms/Article IV Payment/Section 4.01 Cards", "We take them.")]
