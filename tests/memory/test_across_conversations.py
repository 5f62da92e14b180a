"""With `memory.scope = "user"`, and a fact's history."""

import asyncio
from datetime import timedelta

import pytest

from tests.support.provider import Reply
from tests.support.puppet import text_of
from threadkeep import Bot, ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.memory.facts import MAX_HISTORY

BY_USER = '[memory]\nscope = "user"'
SECRET, QUESTION = "The spare key is under the stone gnome.", "Where is the spare key?"


def said(text, at="2025-03-04T10:00:00"):
    return [{"role": "user", "text": text, "at": at}, {"role": "assistant", "text": "I see.", "at": at}]


async def prompt_for(chat, text=QUESTION):
    return "\n".join(line.text for line in (await chat.preview(text)).prompt)


async def test_recall_reaches_the_users_own_conversations_until_any_worker_erases_them(open_bot, write_bot, store_url):
    folder = write_bot(BY_USER)
    one, two = await open_bot(folder, store=store_url), await open_bot(folder, store=store_url)
    first = await one.start("ada", messages=said(SECRET))
    await one.start("ada", messages=said("We did fractions today."))
    chat = await two.start("ada")
    assert f"[4 Mar 2025]\nUser: {SECRET}" in await prompt_for(chat)
    assert "gnome" not in await prompt_for(await two.start("bob"))

    await first.erase()
    assert "gnome" not in await prompt_for(chat)
    assert "fractions" in await prompt_for(chat)
    await one.erase_user("ada")
    assert "today" not in await prompt_for(await two.start("ada"), "Did we do fractions?")


async def test_a_worker_reads_no_other_conversation_again_when_one_is_erased(open_bot, write_bot, monkeypatch):
    folder = write_bot(BY_USER)
    one, two = await open_bot(folder), await open_bot(folder)
    kept, erased, _ = [await one.start("ada", messages=said(text)) for text in (SECRET, "A spare tyre.", "Goodbye.")]
    chat = await two.start("ada")
    assert "tyre" in await prompt_for(chat)
    store, read = runtime_of(two).store, []
    messages = store.messages
    monkeypatch.setattr(store, "messages", lambda it, *range: read.append(it.id) or messages(it, *range))
    await erased.erase()
    assert "gnome" in (prompt := await prompt_for(chat))
    assert "tyre" not in prompt
    assert kept.id not in read


async def test_by_default_a_conversation_knows_nothing_of_the_others(open_bot):
    bot = await open_bot()
    await bot.start("ada", messages=said(SECRET))
    assert "gnome" not in await prompt_for(await bot.start("ada"))


async def test_what_has_expired_is_not_recalled_though_nothing_has_swept_it(open_bot, write_bot, monkeypatch):
    bot = await open_bot(write_bot(BY_USER), ttl="1h")
    first = await bot.start("ada", messages=said(SECRET))
    await asyncio.sleep(0.01)
    chat = await bot.start("ada")
    assert "gnome" in await prompt_for(chat)
    later = (await first.state()).updated_at + timedelta(hours=1)
    monkeypatch.setattr("threadkeep.core.conversation.now", lambda: later)
    assert "gnome" not in await prompt_for(chat)


async def test_the_tutor_knows_how_the_last_lesson_ended_in_a_front_that_stays_the_same(open_bot, model):
    bot = await open_bot("study-buddy")
    await (await bot.start("ada")).send("Next time let us go on with long division.")
    await bot.start("ada")
    chat = await bot.start("ada")
    await chat.send("Hello")
    await chat.send("Ok")
    first, second = model.requests[-2:]
    assert text_of(first).count("long division") == text_of(second).count("long division") == 1
    assert second.lines[: len(first.lines)] == first.lines


async def test_a_live_conversation_is_found_by_meaning_from_the_next(open_bot, write_bot):
    bot = await open_bot(write_bot(BY_USER))
    await (await bot.start("ada")).send("My puppy is called Biscuit.")
    await bot.start("ada", messages=said("We did fractions today."))
    await bot.settle()
    assert "Biscuit" in await prompt_for(await bot.start("ada"), "What is the name of my dog?")


async def test_one_of_500_conversations_is_found_and_shown_to_the_inspector_until_it_is_erased(open_bot, write_bot):
    importer = await open_bot(write_bot('[memory]\nstrategy = "window"'))
    first = await importer.start("ada", messages=said(SECRET))
    for number in range(499):
        await importer.start("ada", messages=said(f"We did exercise {number % 5} today."))
    bot = await open_bot(write_bot(BY_USER))
    turn = await (await bot.start("ada")).send(QUESTION)

    async def shown():
        seen = await runtime_of(bot).inspect(turn.conversation, turn.reply.id)
        return {(excerpt.conversation, excerpt.text) for excerpt in seen.recalled}

    assert (first.id, SECRET) in await shown()
    await first.erase()
    assert first.id not in dict(await shown())


async def test_a_model_can_look_back_into_another_conversation_and_use_the_number_it_finds(
    open_bot, write_bot, provider
):
    tools = 'def track(order_id: str) -> str:\n    """Track an order."""\n    return f"{order_id} has shipped."'
    bot = await open_bot(write_bot(BY_USER, tools), model="compatible:any", model_url=provider.url)
    await bot.start("ada", messages=said("The teapot was ORD-4471."))
    await bot.start("ada", messages=said("We did fractions today."))
    provider.script(
        Reply(calls=[("look_back", {"query": "teapot"})]),
        Reply(calls=[("track", {"order_id": "ORD-4471"})]),
        Reply("It has shipped."),
    )
    turn = await (await bot.start("ada")).send("And that other thing?")
    assert [run.result for run in turn.conversation.dialogue.runs] == ["ORD-4471 has shipped."]


def test_the_scope_needs_recall(write_bot, model):
    with pytest.raises(ThreadkeepError, match="needs strategy"):
        Bot(write_bot(f'{BY_USER}\nstrategy = "window"'), model=model)


async def test_the_first_value_of_a_fact_outlasts_any_number_of_later_ones(open_bot, model):
    history = [each for n in range(MAX_HISTORY + 5) for each in said(f"And then there is ORD-{1000 + n}.")]
    chat = await (await open_bot()).start("ada", messages=history)
    await chat.send("Which came first?")
    assert "from the first on: ORD-1000, ORD-1011, ORD-1012" in text_of(model.requests[-1])
