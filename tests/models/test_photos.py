"""Photos on each provider's wire."""

import pytest

from tests.support.files import SHOWN, photo
from tests.support.leading import LEADS, TOOLS
from tests.support.provider import Raw, Reply
from threadkeep import ThreadkeepError


@pytest.fixture
def chat_on(open_bot, write_bot, provider):
    async def start(name, **settings):
        keys = {"openai_api_key": "sk-secret", "anthropic_api_key": "sk-secret"}
        urls = {"model_url": provider.url, "openai_base_url": provider.url, "anthropic_base_url": provider.origin}
        chat = await (await open_bot(write_bot(LEADS, TOOLS), model=name, **keys, **urls, **settings)).start("ada")
        chat.lamp = await chat.attach(photo("PNG", (3000, 2000)), "lamp.png")
        return chat

    return start


@pytest.mark.parametrize("name", ["openai:gpt-6.2-sol", "anthropic:claude-sonnet-5-5", "compatible:any"])
async def test_a_photo_goes_in_the_providers_own_form_and_is_billed(chat_on, provider, name):
    chat = await chat_on(name)
    provider.script(SHOWN, Reply(calls=[("free_slots", {"day": "2030-01-01"})], reasoning="Hm."), "Oh dear.", "Yes.")
    turn = await chat.send(attachments=[chat.lamp])
    assert (turn.reply.text, (await chat.send("Is it bad?")).reply.text) == ("Oh dear.", "Yes.")
    data = (await chat.attachment(chat.lamp.id)).data
    assert [request.images for request in provider.requests] == [[("image/jpeg", data)]] * 4
    assert not provider.refused and turn.conversation.usage.input > 3 * 1568 * 1045 / 1024


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "facebook/opt-125m is not a multimodal model"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
    ],
)
async def test_a_server_that_takes_no_photos_gets_an_honest_reply(chat_on, provider, status, message):
    chat = await chat_on("compatible:any")
    provider.script(Raw({"error": {"message": message}}, status))
    assert "can't see" in (await chat.send("Look", attachments=[chat.lamp])).reply.text
    assert [len(request.images) for request in provider.requests] == [1, 0]


async def test_a_server_that_takes_one_photo_at_a_time_answers_from_the_descriptions(chat_on, provider):
    chat = await chat_on("compatible:any")
    provider.most_images = 1
    provider.respond = lambda request: SHOWN if request.images else "Oh dear."
    turn = await chat.send(attachments=[chat.lamp, await chat.attach(photo(), "box.jpg")])
    assert (turn.reply.text, provider.requests[-1].text.count(SHOWN)) == ("Oh dear.", 2)


async def test_a_photo_counts_toward_a_spend_cap(chat_on):
    chat = await chat_on("compatible:any", model_price="1000,0", user_spend_cap=2)
    with pytest.raises(ThreadkeepError, match="limit for today"):
        await chat.send("Look", attachments=[chat.lamp])
