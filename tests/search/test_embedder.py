import pytest

from threadkeep.search.embedder import ENGLISH, MULTILINGUAL, load_embedder

WEATHER, PARCEL = "It rained all day. ", "Where is my parcel?"


@pytest.mark.parametrize("kind", [ENGLISH, MULTILINGUAL])
def test_texts_of_one_meaning_are_nearest_each_other(kind):
    embedder = load_embedder(kind)
    likeness = embedder.embed(["The weather was wet.", "Has the package come?"]) @ embedder.embed([WEATHER, PARCEL]).T
    assert likeness.argmax(axis=0).tolist() == [0, 1]


def test_a_message_that_was_just_embedded_does_not_run_the_model_again(monkeypatch):
    embedder = load_embedder()
    embedder.embed([PARCEL])
    monkeypatch.setattr(embedder, "_encode", lambda _: pytest.fail("The model ran again."))
    assert len(embedder.embed([PARCEL])) == 1
