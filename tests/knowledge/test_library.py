import pytest

from threadkeep.models.tokens import count
from threadkeep.search.embedder import MULTILINGUAL, load_embedder

ARTICLES = {
    "shop": """# Help
## Shipping times and costs
Standard delivery takes 3 to 5 business days and costs $6. Express shipping arrives in 2 days and costs $15.
## Returns
You can return any unused item within 30 days for a full refund. A prepaid label comes in the box.
## Wool blanket
The blanket costs $89 and comes in oat, slate and plum. Machine wash it cold.
## Desk lamp
The lamp costs $64. It is made of brass and has a dimmable bulb.
""",
    "gym": """# Gym
## Opening hours
We open from 6am to 10pm on weekdays, and from 8am to 6pm at weekends.
## Cancelling a membership
Cancel at the front desk with one month's notice. There is no fee.
## Parking
Members park free for two hours in the garage behind the building.
## Classes
Yoga, spinning and boxing classes are included. Book in the app.
""",
}
BLANKET = ["Tell me about the blanket", "The blanket costs $89 and comes in oat, slate and plum."]
CASES = [
    ("shop", [], "how much is shiping", "Shipping times and costs"),
    ("shop", [], "can i send it back", "Returns"),
    ("shop", [], "I want my money back", "Returns"),
    ("shop", BLANKET, "can I wash it?", "Wool blanket"),
    ("shop", BLANKET, "how much is it?", "Wool blanket"),
    ("shop", BLANKET, "how long does delivery take?", "Shipping times and costs"),
    ("gym", [], "what time do you close", "Opening hours"),
    ("gym", [], "Are you open on Sunday?", "Opening hours"),
    ("gym", [], "i want to quit my membership", "Cancelling a membership"),
    ("gym", [], "where do i leave my car", "Parking"),
    ("gym", [], "do you do yoga", "Classes"),
]


def search(library, text, tokens=1000, earlier=()):
    return library.search(text, earlier, load_embedder().embed([text])[0], tokens)


@pytest.mark.parametrize(("business", "earlier", "text", "title"), CASES)
def test_a_question_gets_its_article_first(library_of, business, earlier, text, title):
    library = library_of({"help.md": ARTICLES[business]}, load_embedder())
    assert search(library, text, earlier=earlier)[0].source.title == title


def test_a_model_is_given_the_nearest_passage_to_judge_for_itself(library_of):
    library = library_of({"help.md": ARTICLES["shop"]}, load_embedder())
    assert search(library, "Do you ship to Iceland?")[0].source.title == "Shipping times and costs"
    assert search(library, "thanks") == search(library, "Who painted the Mona Lisa?") == []


def test_a_loose_paraphrase_has_its_article_among_the_sources(library_of):
    found = search(library_of({"help.md": ARTICLES["shop"]}, load_embedder()), "how long til my stuff gets here")
    assert "Shipping times and costs" in [passage.source.title for passage in found]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Wie hoch sind die Kosten für den Versand?", "Shipping times and costs"),
        ("Kann ich die Decke in der Maschine waschen?", "Wool blanket"),
        ("Was ist die Hauptstadt von Frankreich?", None),
    ],
)
def test_a_german_question_finds_an_english_article(library_of, text, title):
    embedder = load_embedder(MULTILINGUAL)
    found = library_of({"help.md": ARTICLES["shop"]}, embedder).search(text, [], embedder.embed([text])[0], 1000)
    assert [passage.source.title for passage in found[:1]] == ([title] if title else [])


TERMS = """# Terms
## 1. Orders
### 1.2 Changes\nYou may change an order for 2 hours, as section 2.2 says.
### 1.3 Weight\nA parcel may weigh up to 20 kg.
## 2. Payment
### 2.1 Cards\nWe take 2 kinds of card, for a fee of $2.2.
### 2.2 Delay\nInterest runs from the due date.
## 7. Privacy\nWe keep no data.
## 8. Returns\nReturn it within 14 days.\n\n8.4 Gifts need a receipt.
"""


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("What does Section 2.2 say?", "2.2 Delay"),
        ("explain 2.1", "2.1 Cards"),
        ("what is in clause 7", "7. Privacy"),
        ("§8.4?", "8. Returns"),
        ("can I return it after 7 days?", "8. Returns"),
        ("can my parcel weigh 2.2 kg?", "1.3 Weight"),
    ],
)
def test_a_section_is_found_by_its_number_and_not_by_an_amount(library_of, text, title):
    library = library_of({"terms.md": TERMS}, load_embedder())
    assert search(library, text)[0].source.title == title


def test_chinese_is_found_by_its_words(library_of):
    library = library_of({"a.md": "# 退货政策\n三十天内可以退货。\n# 运费\n运费六元。"})
    assert [passage.source.title for passage in library.search("可以退货吗", [], None, 800)] == ["退货政策"]


PRODUCTS = {"Kettle": 2, "Toaster": 3, "Blender": 5, "Mixer": 7, "Iron": 1}


def test_a_passage_keeps_the_headings_that_say_what_it_is_about(library_of):
    parts = (f"## {name}\n### Length of cover\n{years} years." for name, years in PRODUCTS.items())
    library = library_of({"a.md": "# Warranty\n" + "\n".join(parts)}, load_embedder())
    for name, years in PRODUCTS.items():
        found = search(library, f"How long is the warranty on the {name.lower()}?")[0]
        assert (found.heading, found.text) == (f"Warranty > {name} > Length of cover", f"{years} years.")
        assert found.source.title == f"{name}: Length of cover"


def test_articles_of_one_title_are_told_apart_by_their_files(library_of):
    library = library_of(
        {f"{name.lower()}/cover.md": f"# Warranty\n{years} years." for name, years in PRODUCTS.items()}
    )
    found = library.search("blender warranty", [], None, 800)[0]
    assert (found.heading, found.text) == ("Blender > Cover > Warranty", "5 years.")


def test_a_row_of_a_long_table_comes_with_its_header_and_an_item_with_its_lead(library_of):
    rows = "".join(f"| Zone {number} | ${number} | {number} days |\n" for number in range(150))
    items = "".join(f"- Thing number {number}\n" for number in range(150))
    table = f"# Rates\nBy air:\n\n| To | Price | Time |\n|-|-|-|\n{rows}| Tuvalu | $99 | 9 days |"
    library = library_of({"a.md": f"{table}\n# Bans\nWe never carry:\n{items}- Fireworks\n  - even sparklers"})
    [row], [item] = library.search("Tuvalu", [], None, 100), library.search("sparklers", [], None, 100)
    assert row.text.startswith("By air:\n\n| To | Price | Time |\n|---|---|---|\n…\n")
    assert row.text.endswith("| Tuvalu | $99 | 9 days |")
    assert item.text.startswith("We never carry:\n…\n")
    assert item.text.endswith("- Fireworks\n  - even sparklers")


def test_a_code_sample_stays_whole_with_its_indentation_and_its_lead(library_of):
    code = (
        "```python\n"
        + "\n\n".join(f"def step_{n}():\n    # not a heading\n    return {n}" for n in range(30))
        + "\n```"
    )
    [found] = library_of({"a.md": f"# Hooks\n{'Some talk. ' * 80}\n\nAdd this:\n\n{code}"}).search(
        "step_17", [], None, 700
    )
    assert found.text.endswith(f"Add this:\n\n{code}")


def test_a_sample_too_long_for_any_prompt_is_cut_between_lines(library_of):
    code = "".join(f"    call_{number}()\n" for number in range(1000))
    [found] = library_of({"a.md": f"```py\n{code}```"}).search("call_500", [], None, 600)
    opening, *lines, closing = found.text.split("\n")
    assert (opening, closing) == ("```py", "```")
    assert "    call_500()" in lines
    assert "\n".join(lines) in code


@pytest.mark.parametrize("tokens", [250, 400, 2000])
def test_an_answer_that_runs_over_several_passages_comes_together_within_the_budget(library_of, tokens):
    steps = [f"{n}. Turn the screw marked {n} to the left, and wait for the light to go out." for n in range(1, 21)]
    article = "# Care\n## Descaling\nTo descale:\n\n" + "\n".join(steps) + "\n## Colours\nRed or blue."
    [found] = search(library_of({"a.md": article}, load_embedder()), "How do I descale it?", tokens)
    assert count(found.heading + found.text) <= tokens
    assert found.text.count("To descale:") == 1
    assert all(step in found.text for step in steps) == (tokens == 2000)


def test_an_faq_entry_is_found_by_its_question_whatever_its_answer_says(library_of):
    answer = "Trustees meet each quarter in Leeds to review the ledger, the minutes and the accounts of the fund. " * 6
    rows = f'question,answer\nCan I bring my dog?,"{answer}"\nWhat is in the shop?,Toys and treats to take home.'
    assert (
        search(library_of({"faq.csv": rows}, load_embedder()), "are pets allowed")[0].heading == "Can I bring my dog?"
    )


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("does the KT-200 have a filter?", "Classic"),
        ("kt200b filter", "Black"),
        ("is the KT 2000 filter washable", "Large"),
        ("It says the lid is not on the base", "Second"),
        ('What does "the base is not on the lid" mean?', "First"),
    ],
)
def test_a_code_or_an_error_message_is_found_exactly(library_of, text, title):
    article = """# Classic\nKT-200. Holds a litre.\n# Black\nKT-200B. Holds a litre.\n# Large\nKT-2000. Holds two.
# Filter\nDoes the KT range have a filter? Some 200 kettles have a washable filter.
# First\n"The base is not on the lid": turn it over.
# Second\n"The lid is not on the base": press down, and try again."""
    assert search(library_of({"a.md": article}, load_embedder()), text)[0].source.title == title


def test_an_author_leaves_pages_out_or_ranks_them_last(library_of):
    old = "# Returns\nReturns are taken for 60 days. Returns are free."
    files = {"new.md": "# Sending back\nReturns are taken for 30 days.", "v1/a.md": old, "staff/a.md": old}
    files |= {"b.md": f"---\nrank_last: true\n---\n{old}", "c.md": f"---\ndraft: true\n---\n{old}", "d.tmp.md": old}
    found = search(library_of(files, load_embedder(), exclude=["staff", "*.tmp.md"], rank_last=["v1/*"]), "returns")
    assert found[0].source.file == "new.md"
    assert {passage.source.file for passage in found[1:]} == {"v1/a.md", "b.md"}


@pytest.mark.parametrize(
    ("name", "content", "url"),
    [
        ("a b/cars.md", "# Gym\n## Parking & fees\nFree", "https://gym.test/help/a%20b/cars#parking--fees"),
        ("cars/index.md", "# Parking\nFree", "https://gym.test/help/cars/"),
        ("a.md", "---\nslug: /cars\n---\n## Parking {#p}\nFree", "https://gym.test/help/cars#p"),
        ("a.md", "---\nurl: https://b.test/cars\n---\n# Parking\nFree", "https://b.test/cars"),
        ("a.html", '<link rel="canonical" href="https://b.test/a"><h2 id="p">Parking</h2>Free', "https://b.test/a#p"),
        ("a.csv", "question,answer,url\nParking,Free,javascript:alert(1)", None),
    ],
)
def test_a_source_leads_to_its_page_and_heading(library_of, name, content, url):
    [found] = library_of({name: content}, url="https://gym.test/help").search("parking", [], None, 800)
    assert found.source.url == url


def test_only_changed_text_is_embedded_again(library_of):
    embedded = []

    class Counting:
        kind = load_embedder().kind

        def embed(self, texts):
            embedded.extend(texts)
            return load_embedder().embed(texts)

    library_of({"a.txt": "Apples", "b.txt": "Pears"}, Counting())
    embedded.clear()
    library_of({}, Counting())
    library_of({"b.txt": "Plums"}, Counting())
    assert embedded == ["B\nPlums"]
