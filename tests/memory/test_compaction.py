"""The prompt only grows, apart from compactions, and nothing that is gone is sent again."""

import asyncio
import json
import random
from datetime import timedelta
from functools import partial
from itertools import pairwise

import pytest

from tests.models.test_growing import sent
from tests.support import leading
from tests.support.leading import call
from tests.support.provider import Reply
from tests.support.puppet import text_of
from threadkeep.chatbot import runtime_of
from threadkeep.conversations import transcript
from threadkeep.core.conversation import now
from threadkeep.models.tokens import count_request

WIRES = ["openai:gpt-6.2-sol", "anthropic:claude-sonnet-5-5", "compatible:any"]
ARTICLES = {
    "dogs.md": "# Dogs\n\nDogs are welcome on the terrace.",
    "parking.md": "# Parking\n\nThere is free parking behind the church.",
}
FACTS = "[facts.reference]\npattern = 'TB-\\d{4}'\n"
LONG = '''
def menu(page: int) -> list:
    """Read the menu."""
    return [{"dish": f"Dish {page}.{n}", "about": "slow cooked with herbs " * 4} for n in range(30)]
'''
CHATTER = "We spent the whole of day {} in the garden, and it was lovely. " * 8


@pytest.fixture
def on_wire(open_bot, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.origin)
    keys = {"openai_api_key": "sk-secret", "anthropic_api_key": "sk-secret"}

    async def open_(folder, name):
        url = {"model_url": provider.url} if name.startswith("compatible") else {}
        return await open_bot(folder, model=name, **keys, **url)

    return open_


def extends(before, after):
    return after.lines[: len(before.lines)] == before.lines and after.tools == before.tools


@pytest.mark.parametrize(("seed", "name"), list(enumerate(WIRES)))
async def test_each_request_begins_with_the_whole_of_the_one_before(on_wire, write_bot, provider, seed, name):
    folder, chance = write_bot(leading.LEADS + FACTS, leading.TOOLS, ARTICLES), random.Random(seed)
    workers = [await on_wire(folder, name), await on_wire(folder, name)]
    id = (await workers[0].start("ada")).id

    def calls(tool, **arguments):
        return Reply(chance.choice(["", "One moment."]), calls=[(tool, arguments)], reasoning=f"Try {tool}.")

    async def say(chat, text, *steps):
        provider.script(*steps)
        await chat.send(text)

    async def lookup(chat, n):
        await say(chat, "Have you a table?", calls("free_slots", day=f"2031-05-{n + 1:02}"), "There is one at 19:00.")

    async def article(chat, n):
        searches = [calls("search_articles", query="parking")] * chance.randrange(2)
        await say(chat, chance.choice(["Are dogs welcome?", "Where is the parking?"]), *searches, "Yes, it is so.")

    async def correction(chat, n):
        await say(chat, f"Sorry, my booking is TB-{2000 + n}.")
        await chat.set_fact("allergy", f"nut {n}")

    async def confirmation(chat, n):
        await say(chat, f"Book a table for {n + 1}.", calls("book", day="2031-05-01", guests=n + 1))
        await say(chat, chance.choice(["yes", "no"]))

    async def repair(chat, n):
        await say(chat, "Which booking is mine?", f"It is TB-{9000 + n}.", "I cannot tell.")

    async def burst(chat, n):
        await asyncio.gather(*(chat.send(text, settle=0.05) for text in ("Hello again.", f"It is guest {n}.")))

    async def hand_back(chat, n):
        await chat.reply_as("Noor", f"I will see to number {n}.")
        await chat.set_status("bot")

    steps = [lookup, article, correction, confirmation, repair, burst, hand_back] * 2
    chance.shuffle(steps)
    for n, step in enumerate([*steps, lookup]):
        await step(await chance.choice(workers).resume("ada", id), n)

    requests = [request for request in provider.requests if request.body.get("tools")]
    assert len(requests) >= 19
    assert not provider.refused
    for before, after in pairwise(requests):
        assert sent(after)[: len(sent(before))] == sent(before)
        assert all(after.body.get(key) == before.body.get(key) for key in ("tools", "system", "instructions"))
    assert requests[-1].text.count("behind the church") <= 1
    assert "Try free_slots." in json.dumps(requests[-1].body) or not name.startswith("anthropic")


async def test_thinking_from_before_a_compaction_is_not_sent_after_it(on_wire, write_bot, provider):
    bot = await on_wire(write_bot("[memory]\nbudget = 3000", LONG), WIRES[1])
    chat = await bot.start("ada")
    for page in range(3):
        reads = [Reply(calls=[("menu", {"page": 2 * page + n})], reasoning=f"Thought {page}.{n}.") for n in range(2)]
        provider.script(*reads, "It is a long menu.")
        assert (await chat.send("What else is there to eat?")).reply.text == "It is a long menu."
    assert "Thought 0.0." in json.dumps(provider.requests[1].body)
    assert "Thought 0.0." not in json.dumps(provider.requests[-1].body)
    assert not provider.refused


@pytest.mark.parametrize("memory", ["", "[memory]\nbudget = 12000"])
async def test_a_lookup_from_three_turns_ago_is_whole_however_long_the_turns_are(open_bot, write_bot, model, memory):
    bot = await open_bot(write_bot(memory, LONG))
    chat = await bot.start("ada")
    for page in range(24):
        model.script(call("menu", page=page), "Here it is.")
        await chat.send(CHATTER.format(*[page] * 8) * 3)
        await bot.settle()
        results = [json.loads(line.text) for line in model.requests[-1].lines if line.role == "tool"]
        assert [len(result) for result in results[-4:]] == [30] * min(page + 1, 4)
        assert results[-4:][0][0]["dish"] == f"Dish {max(0, page - 3)}.0"
    assert (await chat.state()).summary.text


async def test_a_forgotten_fact_is_not_sent_again_nor_the_lookup_that_was_made_with_it(customer_of, model):
    say = await customer_of("[facts.card]\n", 'def balance(card: str) -> dict:\n    return {"card": card, "left": 9}')
    for forget in ("by the team", "by the model"):
        await say.chat.set_fact("card", "GIFT-7781")
        await say("How much is left?", call("balance", card="GIFT-7781"), "There is some.")
        assert "GIFT-7781" in model.prompt
        if forget == "by the team":
            await say.chat.set_fact("card", None)
        else:
            await say("I want you to lose my card.", call("forget", fact="card"), "As you wish.")
            assert "GIFT-7781" not in repr(model.requests[-1])
        await say("And how are things?", "There are 9 things.")
        assert "GIFT-7781" not in repr((model.requests[-1], model.checks[-1]))


@pytest.mark.parametrize("change", ["edited", "removed"])
async def test_an_article_is_not_sent_again_once_it_has_changed(open_bot, write_bot, model, change):
    folder = write_bot("", LONG, ARTICLES)
    chat = await (await open_bot(folder)).start("ada")
    model.script(call("menu", page=1))
    await chat.send("Are dogs welcome?")
    await chat.send("That is good to know.")
    assert model.prompt.count("on the terrace") == 1
    file = folder / "knowledge" / "dogs.md"
    file.write_text("# Dogs\n\nDogs must stay outside.") if change == "edited" else file.unlink()
    later = await (await open_bot(folder)).resume("ada", chat.id)
    await later.send("That is good to know.")
    assert "on the terrace" not in model.prompt
    assert "Dish 1.29" in model.prompt


async def test_the_results_of_a_withdrawn_tool_are_not_sent_again(open_bot, write_bot, model):
    folder = write_bot("", LONG)
    chat = await (await open_bot(folder)).start("ada")
    model.script(call("menu", page=1))
    await chat.send("What is there to eat?")
    (folder / "tools.py").unlink()
    await (await (await open_bot(folder)).resume("ada", chat.id)).send("That is good to know.")
    assert "Dish" not in model.prompt


async def test_what_an_erased_conversation_said_is_not_sent_again(open_bot, write_bot, model):
    bot = await open_bot(write_bot('[memory]\nscope = "user"'))
    first = await bot.start("ada", messages=[{"role": "user", "text": "The spare key is under the gnome."}])
    chat = await bot.start("ada")
    model.script(call("look_back", query="spare key"))
    await chat.send("Where is the spare key?")
    await chat.send("That is good to know.")
    assert model.prompt.count("gnome") == 2  # As how it ended, and as what the model looked back for.
    await first.erase()
    await chat.send("That is good to know.")
    assert "gnome" not in model.prompt


async def test_what_was_recalled_stands_for_its_own_turn_and_all_before_it_stays(open_bot, write_bot, model):
    bot = await open_bot(write_bot("[memory]\nbudget = 3000"))
    texts = ["The spare key is under the gnome.", *(CHATTER.format(*[n] * 8) for n in range(30))]
    chat = await bot.start("ada", messages=[{"role": "user", "text": text} for text in texts])
    for text in ("Hello again.", "It is a fine day.", "Where is the spare key?", "We had soup for lunch."):
        await chat.send(text)
        await bot.settle()
    before, question, after = model.requests[-3:]
    assert ["gnome" in text_of(each) for each in (before, question, after)] == [False, True, False]
    assert extends(before, question)
    assert extends(before, after)


@pytest.mark.parametrize(("pause", "compacted"), [(1, False), (6, True)])
async def test_old_results_go_once_the_cache_is_cold(open_bot, write_bot, model, monkeypatch, pause, compacted):
    chat = await (await open_bot(write_bot("", LONG))).start("ada")
    for page in range(7):
        model.script(call("menu", page=page))
        await chat.send("What else is there to eat?")
    monkeypatch.setattr(transcript, "now", lambda: now() + timedelta(minutes=pause))
    await chat.send("That is good to know.")
    assert extends(*model.requests[-2:]) != compacted
    assert ("Dish 0.29" in model.prompt, "Dish 3.29" in model.prompt) == (not compacted, True)


@pytest.mark.parametrize("budget", [1400, 2500])
async def test_a_budget_holds_for_every_request_checks_included(open_bot, write_bot, model, budget):
    bot = await open_bot(write_bot(f"[memory]\nbudget = {budget}", LONG, ARTICLES))
    chat, chance = await bot.start("ada"), random.Random(budget)
    model.judge = lambda _: chance.random() < 0.7
    model.respond = lambda _: "We have 30 dishes on the menu. " * chance.choice([1, 200])
    for n in range(16):
        model.script(*([call("menu", page=n), call("menu", page=n + 50)] for _ in range(chance.randrange(3))))
        await chat.send(CHATTER.format(*[n] * 8) * chance.choice([0, 1, 20]) + "Where did I park with the dogs?")
        await bot.settle()
    assert model.checks
    assert model.side_work
    assert max(map(count_request, model.requests + model.checks + model.side_work)) <= budget


async def test_a_turn_reads_no_more_as_the_conversation_grows(open_bot, model, monkeypatch):
    bot, read = await open_bot(memory="summary"), []
    store = runtime_of(bot).store

    async def counted(original, *arguments):
        found = await original(*arguments)
        read.append(len(found))
        return found

    for name in ("messages", "derived"):
        monkeypatch.setattr(store, name, partial(counted, getattr(store, name)))
    work = []
    for size in (120, 800):
        history = [{"role": ("user", "assistant")[n % 2], "text": CHATTER.format(*[n] * 8)} for n in range(size)]
        id = (await bot.start("ada", messages=history)).id
        for _ in range(3):
            read.clear()
            await (await bot.resume("ada", id)).send("It is a fine day.")
            await bot.settle()
        work.append((sum(read), count_request(model.requests[-1])))
    assert all(b <= 1.1 * a for a, b in zip(*work, strict=True))
