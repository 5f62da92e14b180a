"""What a model that reads the messages is given, and what comes of it."""

import pytest

from tests.support.provider import Reply
from threadkeep import Bot, Settings
from threadkeep.chatbot import runtime_of

COVER = {"Kettle": "two years, for parts", "Toaster": "three years, with labour", "Blender": "five years, motor only"}
ARTICLES = {
    "warranty.md": "# Warranty\n" + "".join(f"## {k}\n### Length of cover\nIt lasts {v}.\n" for k, v in COVER.items()),
    "shipping.md": "# Shipping\nWe ship to the United States and Canada.",
    "hooks.md": "".join(f"# Webhook {n}\n```js\n" + f"    send({n});\n" * 25 + "```\n" for n in range(30)),
}


@pytest.fixture
async def chat(provider, write_bot):
    folder = write_bot('[knowledge]\nurl = "https://help.test"', articles=ARTICLES)
    settings = Settings(store="sqlite://", model="compatible:fake", model_url=provider.url)
    async with Bot(folder, settings=settings) as bot:
        chat = await bot.start("ada")

        async def inspection(turn):
            runtime = runtime_of(bot)
            return await runtime.inspect(await runtime.conversations.read("ada", chat.id), turn.reply.id)

        yield chat, inspection


async def test_the_prompt_has_the_headings_the_reply_its_source_and_the_inspector_the_scores(chat, provider):
    chat, inspection = chat
    provider.script("It lasts three years, with labour.")
    turn = await chat.send("How long is the toaster's warranty?")
    assert "“Warranty > Toaster > Length of cover”:\nIt lasts three years" in provider.requests[0].text
    [source] = turn.reply.sources
    assert (source.title, source.url) == ("Toaster: Length of cover", "https://help.test/warranty#length-of-cover-1")
    best, *others = (await inspection(turn)).passages
    assert (best.source, best.text) == (source, source.text)
    assert best.score > max(other.score for other in others)


async def test_the_model_judges_an_article_that_code_would_withhold_and_can_search_again(chat, provider):
    chat, _ = chat
    provider.script(Reply(calls=[("search_articles", {"query": "blender warranty"})]), "Five years, motor only.")
    turn = await chat.send("Do you ship to Iceland?")
    assert "United States and Canada" in provider.requests[0].text
    assert "motor only" not in provider.requests[0].text
    assert "motor only" in provider.requests[1].text
    assert [source.title for source in turn.reply.sources] == ["Blender: Length of cover"]


async def test_passages_are_whole_and_are_not_sent_twice(chat, provider):
    chat, inspection = chat
    await chat.send("How do I send a webhook?")
    await chat.send("My name is unusual. " + "We talked about the weather for a long while. " * 70)
    turn = await chat.send("How do I send a webhook?")
    first, last = provider.requests[0].text, provider.requests[-1].text
    assert "the weather" in last
    assert 0 < first.count("```js") <= last.count("```js")
    assert max(last.count(f"    send({n});") for n in range(30)) == 25
    assert last.count("    send(") == 25 * last.count("```js")
    passages = (await inspection(turn)).passages
    assert passages and all(passage.text in last for passage in passages)


async def test_a_source_is_shown_only_if_the_reply_rests_on_it(shop, model):
    for asked, said, article, cited in [
        ("Can you gift wrap things?", "Gift wrapping costs $4 an item.", "Do you offer gift wrapping?", True),
        ("Can you gift wrap things?", "Of course.", "Do you offer gift wrapping?", False),
        ("My mug arrived damaged", "What is your order number?", "Damaged, faulty or wrong items", False),
        ("My mug arrived damaged", "Please tell me your order number.", "Damaged, faulty or wrong items", False),
        ("Do you sell gift cards?", "I'm not sure about gift cards.", "Do you offer gift wrapping?", False),
    ]:
        model.script(said)
        reply = (await (await shop.start("ada")).send(asked)).reply
        assert (reply.text, article in model.prompt) == (said, True)
        assert [source.title for source in reply.sources] == [article] * cited, said
