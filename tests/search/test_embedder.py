import pytest

from threadkeep.search.embedder import ENGLISH, MULTILINGUAL, load_embedder

WEATHER, PARCEL = "It rained all day. ", "Where is my parcel?"


@pytest.mark.parametrize("kind", [ENGLISH, MULTILINGUAL])
@pytest.mark.parametrize("times", [1, 60])
def test_each_sentence_of_a_text_has_its_own_meaning_however_long_the_text_is(kind, times):
    embedder, text = load_embedder(kind), WEATHER * times + PARCEL
    parts = embedder.embed_parts(text, [(0, len(WEATHER)), (len(text) - len(PARCEL), len(text))])
    assert (parts @ embedder.embed([WEATHER, PARCEL]).T).argmax(axis=0).tolist() == [0, 1]


def test_the_sentences_of_a_message_that_was_just_embedded_do_not_run_the_model_again(monkeypatch):
    embedder, text = load_embedder(), PARCEL + " " + WEATHER
    embedder.embed([text])
    monkeypatch.setattr(embedder, "_encode", lambda _: pytest.fail("The model ran again."))
    assert len(embedder.embed_parts(text, [(0, len(PARCEL)), (len(PARCEL), len(text))])) == 2
