"""From any format comes what a reader would call the text, or else a message with the cause."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.articles import sections
from threadkeep.bot.definition import KnowledgeRules
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge import formats
from threadkeep.knowledge.folder import ArticleFolder

HTML = [
    ("<p>It costs $19<sup>99</sup>.</p>", "It costs $19.99."),
    ('<p>$<span>5</span><span class="price__cents">99</span> for 1<span>0</span></p>', "$5.99 for 10"),
    ('<p>$19<span style="vertical-align: super">99</span></p>', "$19.99"),
    (
        '<table><tr><th>A</th><th>B</th><th>C</th></tr><tr><td><svg aria-label="No"></svg></td>'
        '<td><i title="Yes"></i></td><td><svg></svg><span class="sr-only">Soon</span></td></tr></table>',
        "| A | B | C |\n|---|---|---|\n| No | Yes | Soon |",
    ),
    (
        '<table><tr><th>A</th></tr><tr><td><a href="tel:555" title="Call">Call</a></td></tr></table>',
        "| A |\n|---|\n| Call (555) |",
    ),
    ("<p><sup>$</sup>1,299<sup>00</sup> or 19<sup>90</sup> €</p>", "$1,299.00 or 19.90 €"),
    ("<p>10<sup>3</sup> m<sup>2</sup> of H<sub>2</sub>O by the 1<sup>st</sup></p>", "10³ m² of H₂O by the 1st"),
    ('<p>Up to $50<sup><a href="#n">12</a></sup></p>', "Up to $50[12]"),
    ("<p>Within <del>60</del><ins>30</ins> days, <s>not</s> free</p>", "Within 30 days, free"),
    ('<p>Now <span style="text-decoration: line-through">$9</span>$7</p>', "Now $7"),
    ('<p><a href="mailto:help@shop.test?subject=Hi">Write to us</a></p>', "Write to us (help@shop.test)"),
    ('<p><a href="tel:+15550100">+1 555 0100</a></p>', "+1 555 0100"),
    ('<p>Use <a href="https://shop.test/form">the form</a>.</p>', "Use the form (https://shop.test/form)."),
    ("<p>Free<!-- staff only\n\nnot really --></p>", "Free"),
    ('<p>Free</p><p hidden>a</p><div style="display: none">b</div><i class="sr-only">c</i>', "Free"),
    ('<style>.staff { display: none }</style><p>Free</p><p class="staff">a</p>', "Free"),
    ('<p>Free</p><div class="share-buttons">Share</div><a href="https://x.test/intent/tweet?u=1">Tweet</a>', "Free"),
    (
        "<nav>Home</nav><p>Press <button>Save</button> now.</p><button>Copy</button><footer>©</footer>",
        "Press Save now.",
    ),
    ('<ol start="3"><li>Open<ul><li>gently</li></ul></li><li>Pour</li></ol>', "3. Open\n   - gently\n4. Pour"),
    ("<pre>def f():\n    return 1 &lt; 2\n\n\nf()</pre>", "```\ndef f():\n    return 1 < 2\n\n\nf()\n```"),
    (
        "<table><tr><th></th><th>Basic</th><th>Pro</th></tr><tr><th>Seats</th><td></td><td>9</td></tr></table>",
        "|  | Basic | Pro |\n|---|---|---|\n| Seats |  | 9 |",
    ),
    (
        '<table><tr><th rowspan="2">To</th><th colspan="2">Price</th></tr><tr><th>Slow</th><th>Fast</th></tr>'
        '<tr><td>EU</td><td rowspan="2">$5</td><td>$9</td></tr><tr><td>UK</td><td><img alt="No"></td></tr></table>',
        "| To | Price Slow | Price Fast |\n|---|---|---|\n| EU | $5 | $9 |\n| UK | $5 | No |",
    ),
    (
        '<table><tr><th>Items</th><th>Price</th></tr><tr><td colspan="2">Bulk</td></tr>'
        "<tr><td>10</td><td>10</td></table>",
        "| Items | Price |\n|---|---|\n| Bulk |\n| 10 | 10 |",
    ),
]
MARKDOWN = [
    ("---\nlast-updated: 2024-05-01\nauthor: Ann\n---\nFree", "Free"),
    ("+++\nweight = 3\n+++\nFree", "Free"),
    ('{% hint style="info" %}\nFree\n{% endhint %}', "Free"),
    ("{{< note >}}Free{{< /note >}} {% comment %}staff only{% endcomment %}", "Free"),
    (":::tip[Good to know]\nFree\n:::", "Good to know:\n\nFree"),
    ('!!! note "Mind"\n\n    Free', "Mind\n\nFree"),
    ("> [!WARNING]\n> Hot", "Warning\n\nHot"),
    ('[Buy](/a){.wide} [it](/b){ .md-button #b } [now](/c){:target="_blank"} `x`{lang=c}', "Buy it now `x`"),
    ('![Photo](a.png){ width=50% }\n\n**Free**{.red} too {title="A b" .c}\n{: .note }\n\n{.wide}', "Free too"),
    ("Sum a_{i=1} over {.5}, {:name} or up{job='a'}", "Sum a_{i=1} over {.5}, {:name} or up{job='a'}"),
    ("It is ~~$9~~ **$7** ![A photo of it](a.png)\n\n![Photo](b.png)", "It is $7"),
    ("Type <order number> or {name}, then `<b>`.", "Type <order number> or {name}, then `<b>`."),
    ("<div>\n    <p>Free</p>\n    <p>Fast</p>\n</div>", "Free\n\nFast"),
    ("Run:\n\n    pip install x", "Run:\n\n```\npip install x\n```"),
    ("import A from 'a'\n\n<>Free if weight < 5 and total > 30</>", "Free if weight < 5 and total > 30"),
    ("import taxes are yours to pay", "import taxes are yours to pay"),
    ("```js\nimport a from 'a';\n// <!-- {% b %} -->\n```", "```js\nimport a from 'a';\n// <!-- {% b %} -->\n```"),
    ("import A from './a';\nimport {\n  B\n} from 'b'\n\n<A\n  x={() => 1 > 0}\n/>\n\nFree{/* no */}{price}", "Free"),
    ("import A from 'a'\nexport const b = {\n  c: 1,\n\n  d: 2,\n};\n\n<A>\n\n    **Free**\n\n</A>", "Free"),
]


@pytest.mark.parametrize("suffix", ["html", "md", "mdx"])
@pytest.mark.parametrize(("source", "text"), HTML)
def test_html_is_read_as_it_looks_also_inside_markdown(suffix, source, text):
    assert sections(f"help.{suffix}", source) == [("Help", text)]


@pytest.mark.parametrize(("source", "text"), MARKDOWN)
def test_a_site_generators_markup_is_no_part_of_the_text(source, text):
    assert sections("help.md", source) == [("Help", text)]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.html", "<h1>FAQ</h1><details><summary>Abroad?</summary>Yes.</details><p>Ask us.</p>"),
        ("a.md", "# FAQ\n<details>\n<summary><b>Abroad?</b></summary>\n\nYes.\n\n</details>\n\nAsk us."),
        ("a.mdx", '# FAQ\n<All>\n  <Accordion title="Abroad?">\n      Yes.\n  </Accordion>\n</All>\nAsk us.'),
        ("a.md", '# FAQ\n{% tabs %}\n{% tab title="Abroad?" %}\nYes.\n{% endtab %}\n{% endtabs %}\nAsk us.'),
        ("a.md", '# FAQ\n=== "Abroad?"\n\n    Yes.\n\nAsk us.'),
        ("a.html", '<h1>FAQ</h1><div><button aria-controls="a">Abroad?</button><p id="a" hidden>Yes.</div>Ask us.'),
        (
            "a.html",
            '<h1>FAQ</h1><ul role="tablist"><li role="tab">Abroad?</ul><div role="tabpanel" hidden>Yes.</div>Ask us.',
        ),
    ],
)
def test_what_a_click_opens_stands_under_the_words_that_are_clicked(name, source):
    assert sections(name, source) == [("FAQ/Abroad?", "Yes."), ("FAQ", "Ask us.")]


def test_a_comment_that_is_never_closed_is_named_with_its_line():
    article = formats.read(b"---\ntitle: A\n---\nType `<!--`. <!-- a -->\n\n<!-- staff\n\nNo", "a.md")
    assert article.problems == ("line 6 opens a comment that is never closed, which hides text",)


def test_a_help_centres_page_gives_its_article_alone():
    page = """<html><head><title>Returns – Shop</title></head><body class="has-sidebar">
    <header><a href="/">Shop</a></header><div id="cookie-banner">We use cookies</div>
    <main><ol class="breadcrumbs"><li>Help</ol><div class="layout with-sidebar">
    <aside class="article-sidebar">More</aside>
    <article><header><h1>Returns</h1></header><ul><li><a href="#sharing">Sharing</a></ul>
    <section id="sharing"><h2>Sharing<a href="#sharing">¶</a></h2><p>Send the label to a friend.
    <pre><span class="token comment"># keep</span></pre></section>
    <div class="articleVotes">Was this helpful?</div><section class="comments"><p>It never works</section>
    </article></div></main><footer>© Shop</footer>"""
    assert sections("a.html", page) == [("Returns/Sharing", "Send the label to a friend.\n\n```\n# keep\n```")]


@pytest.mark.parametrize(
    "front", ["title: 'Returns: a guide'", "title: Returns: a guide", "title: >\n  Returns: a guide"]
)
def test_the_title_is_that_of_the_front_matter_and_an_anchor_is_no_part_of_a_heading(front):
    [section] = formats.read(
        f"---\nlast-updated: 1\n{front}\n---\n## Cost {{ .wide #fee }}\nFree".encode(), "a.md"
    ).sections
    assert (section.headings, section.link) == (("Returns: a guide", "Cost"), "#fee")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "---\ntitle: Parking\n---\nIt is free."),
        ("sub/a.MD", "\ufeff# Gym\r\n\r\nParking\r\n---\r\nIt is free.\r\n"),
        ("parking.txt", "It is free.\n"),
        ("a.html", "<title>Gym</title><nav>Home</nav><h2>Parking</h2><p>It is\n<b>free</b>.</p><script>x</script>"),
        ("a.csv", "Our FAQ\r\n\r\nID;Question;Response\r\n;;\r\n1;Parking;It is free.\r\n"),
        ("a.CSV", "A\tQ\nIt is free.\tParking\n"),
        ("a.csv", "Topic,Customer question,Answer type,Our answer\nCars,Parking,Short,It is free.\n"),
        ("a.csv", "Question ID, Question (EN), Answer text, Tags\n7, Parking, It is free., cars\n"),
        ("a.csv", "title,body\nParking,<p>It is <b>free</b>.</p>"),
    ],
)
def test_articles_are_read_as_people_save_them(library_of, name, content):
    [found] = library_of({name: content}).search("parking?", [], None, 800)
    assert (found.source.title, found.source.file, found.text) == ("Parking", name, "It is free.")


ACCENTED = "The café’s crème costs £5 – or €4."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_utf_8_and_marked_unicode_are_read(encoding):
    assert sections("a.csv", f"question,answer\r\nPrice?,{ACCENTED}\r\n".encode(encoding)) == [("Price?", ACCENTED)]


@pytest.mark.parametrize("name", ["a.csv", "a.md", "a.txt", "a.html"])
@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_a_file_in_another_encoding_is_refused_with_its_line_and_the_way_to_save_it(library_of, name, encoding):
    with pytest.raises(ThreadkeepError, match=f"{name}: line 2 is not UTF-8 text; save it as UTF-8"):
        library_of({name: f"question,answer\rPrice?,{ACCENTED}".encode(encoding)})


def test_a_page_is_read_in_the_encoding_that_it_names():
    assert sections("a.html", f'<meta charset="iso-8859-1"><p>{ACCENTED}'.encode("cp1252")) == [("A", ACCENTED)]


@pytest.mark.parametrize(
    ("column", "shown", "withheld"),
    [
        ("status", "published", "draft"),
        ("Article Status", "", " Internal "),
        ("Status", "Live", "Needs legal review"),
        ("Status", "Veröffentlicht", "Entwurf"),
        ("visibility", "public", "agents_only"),
        ("audience", "students", "Staff"),
        ("state", "Ohio", "archived"),
        ("Order status", "shipped", "draft"),
        ("draft", "FALSE", "TRUE"),
        ("Internal?", "", "x"),
        ("is_private", "0", "1"),
        ("Internal only", "no", "yes"),
        ("published", "2026-01-01", "no"),
        ("isPublic", "x", ""),
        ("tags", "internal drives", '"billing, internal"'),
        ("category", "Private lessons", "Staff only"),
        ("", "", "DRAFT"),
    ],
)
def test_a_row_that_is_marked_as_not_for_customers_is_left_out_and_named(column, shown, withheld):
    article = formats.read(f"{column},question,answer\n{shown},Open?,Yes\n{withheld},Code?,1234".encode(), "a.csv")
    assert [section.headings[-1] for section in article.sections] == ["Open?"]
    [problem] = article.problems
    assert problem.startswith("left out for") and problem.endswith("line 3")


@pytest.mark.parametrize("row", ["[Draft] Code?,1234", "Code?,INTERNAL: 1234", "(staff only) Code?,1234"])
def test_a_mark_may_be_typed_before_the_question_or_the_answer(row):
    assert sections("a.csv", f"question,answer\nWhich beer?,Draft\n{row}") == [("Which beer?", "Draft")]


@pytest.mark.parametrize("front", ["draft: yes", "published: false", "status: Draft", "visibility: internal"])
def test_a_page_whose_front_matter_marks_it_is_left_out(front):
    assert sections("a.md", f"---\n{front}\n---\nSecret") == []
    assert sections("a.md", "---\ntitle: Draft\nstatus: new\ndraft: false\n---\nBeer") == [("Draft", "Beer")]


@pytest.mark.parametrize(
    "content",
    [
        'SKU,Name,Price,Internal notes\nKT-2,Kettle,"4,50",Poor seller\nTS-1,Toaster,,\n',
        "Prices, spring\r\n\r\nSKU;Name;Price;Cost per item\r\n;;;\r\nKT-2;Kettle;4,50;1,10\r\nTS-1;Toaster;;\r\n",
    ],
)
def test_each_row_of_a_catalogue_is_an_article_without_what_is_for_the_staff(content):
    assert sections("shop.csv", content) == [("Shop/Kettle", "SKU: KT-2\nPrice: 4,50"), ("Shop/Toaster", "SKU: TS-1")]


def test_a_shops_variants_have_their_products_name_and_status():
    export = """Handle,Title,Body (HTML),Type,Variant Price,Status
disk,Disk,<p>Fast</p>,Internal,40,sold out\ndisk,,,,70,\nmug,Mug,,,9,draft\nmug,,,,12,"""
    assert sections("shop.csv", export) == [
        ("Shop/Disk", "Handle: disk\nBody (HTML): Fast\nType: Internal\nVariant Price: 40\nStatus: sold out"),
        ("Shop/Disk", "Handle: disk\nVariant Price: 70\nStatus: sold out"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n1,2", "it needs a header row"),
        (b"\x89PNG\0\0\0\r\x01\x02", "line 1 is not UTF-8 text"),
        ("question,answer".encode("utf-16-le"), "it is not text"),
        ("question,answer\nWhy?,Yes, it is", "line 2 has more cells"),
        ("Kettle,49\nToaster,35", "it needs a header row"),
        ("Can I park here?,Yes\nIs it free?,No", "it needs a header row"),
        ("question,solution,notes\nWhy?,Because,Ask Ann", "line 1: name one column 'question' and another 'answer'"),
        ("name,price\nKettle,1,200", "line 2 has more cells"),
        ("question,answer,tags\nHere?,Yes,a\nAbroad?,Yes, but not to the UK.", "line 3: 'Yes, but not to the UK.'"),
        ("question,answer,tags\nPrice?,It is $1,200 a year", "line 2: 'It is $1,200 a year'"),
        ('question,answer\nA?,"Yes\nB?,No\nC?,Maybe\n', "line 2 has a quote that is never closed"),
        ('question,answer\nA?,"Yes\nB?,No\nC?,"Maybe"\n', "line 2 has a quote that is never closed"),
        ("FAQ\nquestion,old answer,new answer\nA?,Yes,No", "line 2: the answer could be 'old answer' or 'new answer'"),
    ],
)
def test_a_spreadsheet_that_could_be_misread_is_refused_with_its_file_and_line(library_of, content, cause):
    with pytest.raises(ThreadkeepError) as error:
        library_of({"faq.csv": content})
    assert str(error.value).startswith(f"faq.csv: {cause}")


def test_a_row_keeps_its_product_and_link_and_one_with_no_answer_is_named():
    article = formats.read(b"product,question,answer,url\nKettle,Cover?,2 years,https://a.test/k\nMug,Cover?", "a.csv")
    assert [(each.headings, each.link) for each in article.sections] == [(("Kettle", "Cover?"), "https://a.test/k")]
    assert article.problems == ("line 3 has no answer",)


@given(st.lists(st.from_regex(r'[a-z][a-z0-9 ,;"\n]{0,20}[a-z]', fullmatch=True), min_size=1), st.sampled_from(",;\t"))
@settings(max_examples=40)
def test_what_a_spreadsheet_program_wrote_is_read_back(answers, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(
        [("question", "answer", "tags"), *(("Q?", a, "x") for a in answers)]
    )
    assert [text.split() for _, text in sections("a.csv", file.getvalue())] == [each.split() for each in answers]


MARKUP = "<a <B> </B> <pre> </pre> <table> <td> <li> <ul> <summary> <h2> { } {% %} <!-- ``` ::: # - | > ' \" x \n \n\n"


@given(st.lists(st.sampled_from([*MARKUP.split(" "), "    ", '=== "a"', "export const a = ", "!!! note"]), max_size=25))
@settings(max_examples=150)
def test_any_markup_gives_sections_with_text(parts):
    for name in ("a.md", "a.mdx", "a.html"):
        assert all(text.strip() for _, text in sections(name, "".join(parts)))


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.csv", "question,answer,\nPets?,Yes,\nAbroad?,Yes,not the UK\n", 3),
        ("a.md", "---\ntitle: Plans\n---\n| | Price |\n|---|---|\n| a \\| b | 4 | |\n| Pro | 9 | 12 |\n", 7),
    ],
)
def test_a_cell_that_is_left_out_is_named(tmp_path, name, text, line):
    (tmp_path / name).write_text(text)
    _, [problem] = ArticleFolder(tmp_path, KnowledgeRules()).refresh(strict=True)
    assert problem.startswith(f"{name}: line {line} has") and "left out" in problem
