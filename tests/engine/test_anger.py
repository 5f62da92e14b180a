"""A model judges whether an angry customer needs a person. The cues for anger decide only when there is none."""

import pytest

from tests.support.leading import call
from tests.support.narrow import answering
from threadkeep import ThreadkeepError

ANGRY = ["This is ridiculous, you are useless!", "I am absolutely furious with you."]


@pytest.fixture
async def chat(open_bot, write_bot):
    return await (await open_bot(write_bot("[handoff]"))).start("ada")


async def statuses(chat, *texts):
    return [(await chat.send(text)).conversation.status for text in texts]


async def test_no_cue_overrules_a_model_that_leads(chat, model):
    texts = ["My sister is frustrated with her blanket", "She finds scratchy wool annoying", *ANGRY]
    assert (await statuses(chat, *texts), len(model.requests)) == (["bot"] * 4, 4)


async def test_a_model_that_leads_is_told_when_to_hand_over_and_does(chat, model):
    model.script("Lo siento.", call("hand_over", reason="upset"))
    assert await statuses(chat, "Esto es una vergüenza", "Estoy harta de ustedes") == ["bot", "waiting"]
    assert "angry with us in 2 messages" in model.prompt
    assert (await chat.state()).handoff.reason == "upset"


async def test_in_an_outage_the_cues_count_but_not_for_a_retry_or_after_a_hand_back(chat, model):
    async def fails(text, key):
        with pytest.raises(ThreadkeepError, match="cannot be reached"):
            await chat.send(text, key=key)

    model.respond = lambda _: ThreadkeepError("model_unavailable", retry_after=600)
    for _ in range(2):
        await fails(ANGRY[0], "first")
    assert (await chat.send(ANGRY[1])).conversation.handoff.reason == "upset"
    await chat.set_status("bot")
    await fails(ANGRY[0], "later")


@pytest.mark.parametrize(("angry", "status"), [(True, "waiting"), (False, "bot")])
async def test_under_narrow_questions_the_cues_only_prompt_a_question(chat, model, angry, status):
    answering(model, wants="chat", angry=angry)
    assert await statuses(chat, *ANGRY) == ["bot", status]
    [asked] = [request for request in model.side_work if "angry" in request.schema["properties"]]
    assert ANGRY[1] in asked.lines[-1].text
