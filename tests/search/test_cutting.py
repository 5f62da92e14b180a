import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadkeep.search.cutting import sentences, spans


@settings(derandomize=True, deadline=None)
@given(st.text("ab .\n。", max_size=200))
def test_spans_cover_the_text_within_their_bounds(text):
    pieces = [text[start:end] for start, end in spans(text, 5, 12)]
    assert "".join(pieces) == text
    assert all(5 <= len(piece) <= 12 for piece in pieces[:-1])
    assert len(pieces[-1]) <= 12


@pytest.mark.parametrize("parts", [["كيف حالك؟ ", "أين طلبي؟"], ["नमस्ते। ", "ऑर्डर कहाँ है?"], ["你好。", "订单呢？"]])
def test_a_sentence_ends_at_its_own_scripts_mark(parts):
    assert sentences("".join(parts)) == parts
