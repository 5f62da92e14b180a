import pytest

from threadkeep.language import classifier
from threadkeep.language.intents import Router
from threadkeep.search.embedder import load_embedder

SHOP = {
    "order_status": ["where is my parcel", "track my order", "has my order shipped", "my delivery is late"],
    "refund": ["I want a refund", "give me my money back", "I'd like to return this", "please refund my order"],
    "product_question": ["is this jacket waterproof", "what sizes do you have", "is it in stock", "what is it made of"],
}


class CountingEmbedder:
    def __init__(self):
        self.texts, self.kind = [], load_embedder().kind

    def embed(self, texts):
        self.texts += texts
        return load_embedder().embed(texts)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Router(SHOP, load_embedder(), tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("Hi, I'm Priya. Has my package been sent?", "order_status"),
        ("where is ORD-4471", "order_status"),
        ("refund ORD-4471 please, I'm jo@x.org", "refund"),
        ("are the boots waterproof?", "product_question"),
    ],
)
def test_a_message_finds_its_intent_despite_names_and_identifiers(shop, text, intent):
    guess = shop.classify(text)
    assert (guess.intent, guess.fits, guess.sure) == (intent, True, True)


@pytest.mark.parametrize(
    "text", ["thank you so much", "Hi, I'm Priya.", "what is the capital of Peru", "ORD-4471", "", "a" * 5000]
)
def test_small_talk_and_other_matters_fit_no_intent(shop, text):
    guess = shop.classify(text)
    assert not guess.fits
    assert not guess.sure


def test_one_intent_with_two_examples_is_enough(tmp_path):
    router = Router({"hours": ["when are you open", "what are your opening hours"]}, load_embedder(), tmp_path)
    assert router.classify("are you open on Sunday?").fits
    assert not router.classify("I want a refund").fits


def test_an_intent_may_claim_small_talk(tmp_path):
    guess = Router(SHOP | {"greet": ["hello", "hi there"]}, load_embedder(), tmp_path).classify("Hello!")
    assert (guess.intent, guess.fits) == ("greet", True)


def test_an_example_shared_by_two_intents_is_not_sure(tmp_path):
    guess = Router({"a": ["lost parcel"] * 2, "b": ["lost parcel"] * 2}, None, tmp_path).classify("lost parcel")
    assert (guess.fits, guess.sure) == (True, False)


def test_without_intents_nothing_fits(tmp_path):
    guess = Router({}, None, tmp_path).classify("hello")
    assert (guess.intent, guess.fits) == ("other", False)


def test_without_an_embedder_words_decide(tmp_path):
    router = Router(SHOP, None, tmp_path)
    guess = router.classify("refunds please")
    assert (guess.intent, guess.fits) == ("refund", True)
    assert not router.classify("photosynthesis").fits


def test_examples_beyond_the_anchors_are_still_learnt(tmp_path, monkeypatch):
    monkeypatch.setattr(classifier, "MAX_ANCHORS", 40)
    repeated = {intent: texts * 20 for intent, texts in SHOP.items()}
    router = Router(repeated, load_embedder(), tmp_path)
    assert all(router.classify(text).intent == intent for intent, texts in SHOP.items() for text in texts)


def test_a_restart_does_not_retrain_but_a_change_does(tmp_path):
    before = Router(SHOP, load_embedder(), tmp_path).classify("my money back")
    embedder = CountingEmbedder()
    assert Router(SHOP, embedder, tmp_path).classify("my money back") == before
    assert embedder.texts == ["my money back"]
    Router(SHOP | {"hours": ["when are you open"]}, embedder, tmp_path)
    assert "when are you open" in embedder.texts


def test_a_damaged_or_unwritable_cache_only_costs_a_training(tmp_path):
    before = Router(SHOP, None, tmp_path).classify("refund")
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert Router(SHOP, None, tmp_path).classify("refund") == before
    assert Router(SHOP, None, file / "not a folder").classify("refund") == before
