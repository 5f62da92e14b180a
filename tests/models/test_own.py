import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.events import begin
from tests.support.server import Server
from threadkeep import Bot, ScriptedModel, Settings, ThreadkeepError
from threadkeep.models.convert import gguf_file
from threadkeep.models.tokens import clip, count, split

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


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


def test_an_interrupted_conversion_leaves_nothing_broken(tmp_path):
    def interrupt(step, fraction):
        if step.startswith("Convert") and fraction and fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gguf_file(TINY, tmp_path, interrupt)
    assert not list(tmp_path.rglob("*.gguf"))
    assert gguf_file(TINY, tmp_path, lambda *_: None).read_bytes()[:4] == b"GGUF"


async def test_two_workers_answer_from_one_embedded_model_given_as_a_file(tmp_path, write_bot):
    file = await asyncio.to_thread(gguf_file, TINY, Settings().cache_dir, lambda *_: None)
    folder = write_bot("[memory]\nreply_tokens = 16")
    with Server(tmp_path, bot=folder, workers=2, model=f"local:{file}") as server:
        async with server.client("ada", timeout=150) as client:
            path = await begin(client)
            for text in ("Hello", "Name a colour."):
                reply = (await client.post(f"{path}/messages", json={"text": text})).json()["reply"]
            seen = (await client.get(f"{path}/messages/{reply['id']}/inspection")).json()
    assert seen["model"] == f"local:{file}"
    assert 0 < seen["usage"]["cached"] < seen["usage"]["input"]


async def test_a_file_that_is_no_model_is_named(open_bot, tmp_path):
    (tmp_path / "x.gguf").write_text("hello")
    chat = await (await open_bot(model="local:x.gguf")).start("ada")
    with pytest.raises(ThreadkeepError, match=r"x\.gguf is not a GGUF file"):
        await chat.send("Hello")
