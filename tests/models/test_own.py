import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep import Bot, ScriptedModel
from threadkeep.models.tokens import clip, count, split


@given(st.text(max_size=400), st.integers(4, 60))
def test_clipping_and_splitting_keep_to_their_size(text, tokens):
    assert count(text) >= len(text) / 4
    assert count(clip(text, tokens)) <= tokens
    assert "".join(pieces := split(text, tokens)) == text
    assert all(count(piece) <= tokens for piece in pieces)


@pytest.mark.parametrize(("steps", "cause"), [((), "no reply step"), (("One.", "Two."), "unused steps: 1 reply")])
async def test_the_scripted_model_is_strict(write_bot, steps, cause):
    with pytest.raises(AssertionError, match=cause), ScriptedModel(*steps) as model:
        async with Bot(write_bot(), model=model) as bot:
            await (await bot.start("ada")).send("Hello")
