from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadkeep.core.conversation import Fact, Message, now
from threadkeep.memory.archive import Archive, embed_message
from threadkeep.memory.dates import periods
from threadkeep.memory.facts import superseded
from threadkeep.memory.quoting import set_out
from threadkeep.models.tokens import count
from threadkeep.search.embedder import load_embedder

START = datetime(2025, 3, 1, tzinfo=UTC)
WISH = "Please leave the parcel behind the blue bins when you deliver."


def transcript(texts):
    return [
        Message(n + 1, "assistant" if n % 2 else "user", text, START + timedelta(days=n // 50))
        for n, text in enumerate(texts)
    ]


def archive_of(texts, embedder=None):
    archive = Archive(embedder)
    for message in transcript(texts):
        archive.add("chat", message)
        if embedder:
            archive.set_vector("chat", message.id, embed_message(embedder, message))
    return archive


def recalled(archive, text, before, tokens, **options):
    quotes = archive.recall(text, {"chat": before}, tokens, **options)
    return set_out([(quote, archive.messages("chat")[quote.message_id - 1]) for quote in quotes], lambda *_: "")


@pytest.fixture(scope="module", params=["by words", "by meaning too"])
def long_chat(request):
    things = ["lamp", "mug", "blanket", "skillet", "rug", "vase", "clock"]
    texts = [f"The {things[n % 7]} in size {n} comes in green." for n in range(500)]
    texts[10] = WISH
    return archive_of(texts, None if request.param == "by words" else load_embedder())


@pytest.mark.parametrize(
    "text",
    [
        "Hi again, sorry to bother you. Where did I say to leave the parcel?",
        "Wow, that sounds great! Where should the parcel go? Have a lovely weekend!",
        "remind me where the parcel should go",
        "please deliver it to the place I mentioned",
    ],
)
def test_one_turn_is_found_among_500_however_it_is_asked_for(long_chat, text):
    found = recalled(long_chat, text, 490, 2000)
    assert f"User: {WISH}" in found
    assert "[1 Mar 2025]" in found


@pytest.mark.parametrize("mark", ["?", ".", ""])
def test_a_question_needs_no_mark_to_outweigh_small_talk_that_has_one(mark):
    texts = ["The lamp is green.", "The mug is blue."] * 40
    texts[10], texts[50] = WISH, "I hope that you enjoy a sunny weekend at the seaside, with all of the family."
    archive = archive_of(texts, load_embedder())
    text = f"Did you enjoy your sunny weekend? where should the parcel be left{mark}"
    assert WISH in recalled(archive, text, 81, 35)


def test_a_remark_that_matches_nothing_in_particular_recalls_nothing_unless_a_model_searches_for_it():
    things = ["lamp", "mug", "blanket", "skillet", "rug", "vase", "clock"]
    archive = archive_of([f"The {things[n % 7]} in size {n} comes in green." for n in range(200)], load_embedder())
    remark = "Green is such a calm colour."
    assert recalled(archive, remark, 200, 1500) == ""
    assert count(recalled(archive, remark, 200, 1500, thrifty=False)) > 1200
    for question in ("Which things come in green?", "what size was the green rug"):
        assert count(recalled(archive, question, 200, 1500)) > 1200


def test_a_question_in_a_language_that_the_embedder_does_not_know_is_told_by_its_mark():
    archive = archive_of(["Deja el paquete detrás de los cubos.", "De acuerdo.", "Hoy llueve."], load_embedder())
    assert "cubos" in recalled(archive, "¿Dónde te dije que dejaras el paquete?", 4, 200)


def test_thanks_recalls_nothing():
    assert recalled(archive_of(["Thanks"]), "Thanks", 2, 2000) == ""


def test_a_message_that_matches_nothing_recalls_nothing(long_chat):
    assert recalled(long_chat, "Who won the election?", 490, 2000) == ""


def test_a_long_message_gives_its_relevant_passage():
    archive = archive_of(["Filler goes on. " * 300 + "The gate code is 4417. " + "Filler goes on. " * 300])
    found = recalled(archive, "What is the gate code?", 2, 200)
    assert "4417" in found
    assert count(found) <= 200


def test_chinese_is_recalled_by_its_words():
    archive = archive_of(["请把包裹放在门口", "好的", "今天天气很好"])
    assert "门口" in recalled(archive, "包裹放在哪里？", 4, 200)


def test_a_date_with_no_year_is_the_latest_and_an_impossible_one_is_ignored():
    day = date(2024, 6, 3).toordinal()
    assert periods("May I see the 3rd of June, or 31 February?", date(2025, 3, 1)) == [(day, day)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(), max_size=20), st.integers(0, 25), st.integers(-5, 200))
def test_recall_keeps_to_its_room_and_quotes_only_older_messages(texts, before, tokens):
    texts = [f"parcel {text}" for text in texts]
    archive = archive_of(texts)
    found = recalled(archive, "Where is my parcel?", before, tokens)
    assert count(found) <= max(tokens, 0)
    for quote in archive.recall("Where is my parcel?", {"chat": before}, tokens):
        assert quote.message_id < before
        assert texts[quote.message_id - 1][quote.start : quote.end] in found


def test_a_day_with_no_year_is_never_in_the_future():
    day = date(2025, 12, 25).toordinal()
    assert periods("What did I say on 25 December?", date(2026, 12, 10)) == [(day, day)]


@pytest.mark.parametrize(("text", "stale"), [("I cannot come", []), ("Ann's table", ["name"]), ("Ann or Beth", [])])
def test_a_message_is_superseded_only_by_a_whole_value(text, stale):
    facts = {"name": Fact("Beth", 5, now(), history=(Fact("Ann", 1, now()),))}
    assert list(superseded(facts, Message(3, "user", text, now()))) == stale
