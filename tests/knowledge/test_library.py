import pytest

from threadkeep.errors import ThreadkeepError
from threadkeep.knowledge.library import Library
from threadkeep.search.embedder import load_embedder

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
    ("shop", BLANKET, "do you price match?", None),
    ("shop", BLANKET, "thanks, that is great", None),
    ("shop", [], "Do you ship to Iceland?", None),
    ("shop", [], "do you ship to iceland", None),
    ("shop", [], "do you price match?", None),
    ("shop", [], "what's the capital of France", None),
    ("shop", [], "do you sell gift cards?", None),
    ("shop", [], "thanks", None),
    ("gym", [], "what time do you close", "Opening hours"),
    ("gym", [], "Are you open on Sunday?", "Opening hours"),
    ("gym", [], "i want to quit my membership", "Cancelling a membership"),
    ("gym", [], "where do i leave my car", "Parking"),
    ("gym", [], "do you do yoga", "Classes"),
    ("gym", [], "is there a sauna?", None),
    ("gym", [], "can i bring my dog", None),
    ("gym", [], "do you have lockers", None),
    ("shop", [], "do you sell leather sofas?", None),
]


def library_of(tmp_path, files, embedder=None):
    for name, content in files.items():
        path = tmp_path / "knowledge" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Library(tmp_path / "knowledge", embedder, tmp_path / "cache")


@pytest.mark.parametrize(("business", "earlier", "text", "title"), CASES)
def test_a_question_gets_its_article_alone_or_nothing(tmp_path, business, earlier, text, title):
    embedder = load_embedder()
    library = library_of(tmp_path, {"help.md": ARTICLES[business]}, embedder)
    found = library.find(text, earlier, embedder.embed([text])[0])
    assert [passage.source.title for passage in found] == ([title] if title else [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "---\ntitle: Parking\n---\nIt is free."),
        ("sub/a.MD", "\ufeff# Gym\r\n\r\nParking\r\n---\r\nIt is free.\r\n"),
        ("parking.txt", "It is free.\n"),
        ("a.html", "<title>Gym</title><nav>Home</nav><h2>Parking</h2><p>It is\n<b>free</b>.</p><script>x</script>"),
        ("a.csv", "Our FAQ\r\n\r\nID;Question;Response\r\n;;\r\n1;Parking;It is free.\r\n"),
        ("a.CSV", "A\tQ\nIt is free.\tParking\n"),
    ],
)
def test_articles_are_read_as_people_save_them(tmp_path, name, content):
    [found] = library_of(tmp_path, {name: content}).find("parking?", [], None)
    assert (found.source.title, found.source.file, found.text) == ("Parking", name, "It is free.")


@pytest.mark.parametrize("content", [b"caf\xe9", "x,y\n1,2", "question,answer\nWhy?,Yes, it is"])
def test_a_file_that_cannot_be_read_is_named(tmp_path, content):
    with pytest.raises(ThreadkeepError, match=r"^faq\.csv: "):
        library_of(tmp_path, {"faq.csv": content})


def test_an_unsupported_file_is_named_and_a_hidden_one_is_not(tmp_path):
    library = library_of(tmp_path, {"a.pdf": "x", ".git/a.md": "x"})
    assert len(library) == 0
    assert [problem.split(":")[0] for problem in library.problems] == ["a.pdf"]


def test_only_changed_text_is_embedded_again(tmp_path):
    embedded = []

    class Counting:
        def embed(self, texts):
            embedded.extend(texts)
            return load_embedder().embed(texts)

    library_of(tmp_path, {"a.txt": "Apples", "b.txt": "Pears"}, Counting())
    library_of(tmp_path, {"b.txt": "Plums"}, Counting())
    assert [text.split()[-1] for text in embedded] == ["Apples", "Pears", "Plums"]


def test_chinese_is_found_by_its_words(tmp_path):
    library = library_of(tmp_path, {"a.md": "# 退货政策\n三十天内可以退货。\n# 运费\n运费六元。"})
    assert [passage.source.title for passage in library.find("可以退货吗", [], None)] == ["退货政策"]


def test_a_loose_paraphrase_has_its_article_among_the_sources(tmp_path):
    text, embedder = "how long til my stuff gets here", load_embedder()
    found = library_of(tmp_path, {"help.md": ARTICLES["shop"]}, embedder).find(text, [], embedder.embed([text])[0])
    assert "Shipping times and costs" in [passage.source.title for passage in found]
