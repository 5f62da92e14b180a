import asyncio
import tomllib
from itertools import takewhile
from xml.etree import ElementTree

import pytest

from tests.support.command import threadkeep
from tests.support.files import photo
from tests.support.provider import Reply
from tests.support.shopkeeper import shopkeeper
from threadkeep import Bot


@pytest.fixture
def scripted(write_bot, hosted):
    def write(*turns):
        folder = write_bot()
        (folder / "tests").mkdir()
        (folder / "tests/a.toml").write_text(f'[[conversations]]\nname = "It <works>"\nturns = [{", ".join(turns)}]')
        return folder

    return write


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ('contains = "turnip"', "should contain 'turnip'"),
        ('contains_any = ["turnip", "leek"]', "one of"),
        ('lacks = "GLAD"', "should not contain 'GLAD'"),
        ('facts = { order_id = "ORD-1111" }', "but is 'ORD-4471'"),
        ('sources = "Returns"', "sources should include"),
        ('status = "waiting"', "should be waiting"),
    ],
)
def test_a_failing_turn_is_shown_with_its_prompt_and_in_junit(scripted, check, fault):
    run = threadkeep("test", scripted(f'{{ say = "About ORD-4471\\u001b", {check} }}'), "--junit", "out/junit.xml")
    assert run.code == 1
    assert fault in run.output
    assert "[system] You are Plain" in run.output
    assert fault in ElementTree.parse("out/junit.xml").find(".//testcase[@name='It <works>']/failure").get("message")


def test_repeats_give_a_pass_rate(scripted, hosted):
    folder = scripted('{ say = "Hello", contains = "glad" }')
    for needed, code in ((1, 1), (0.75, 0)):
        hosted.script("No.")
        run = threadkeep("test", folder, "--repeat", 4, "--pass-rate", needed)
        assert (run.code, run.output.splitlines()[-1]) == (code, "3 of 4 passed (75%).")


def test_filler_pushes_a_turn_out_of_the_window_at_no_cost_in_replies(scripted, hosted):
    folder = scripted('{ say = "Turnips!" }', "{ filler = 120 }", '{ say = "Thanks" }')
    assert threadkeep("test", folder).code == 0
    first, last = (request.text for request in hosted.requests if "You are Plain" in request.text)
    assert "Turnips" in first
    assert "Turnips" not in last


@pytest.mark.parametrize(
    ("turn", "cause"),
    [('{ say = "Hi", contain = "x" }', "did you mean 'contains'?"), ('{ say = "Hi", tools = "x" }', "no tool 'x'")],
)
def test_a_mistake_in_a_script_is_named(scripted, turn, cause):
    refusal = threadkeep("test", scripted(turn)).code
    assert "a.toml" in refusal
    assert cause in refusal


def test_a_stored_conversation_becomes_a_test_that_notices_a_change(hosted, tmp_path):
    threadkeep("new", "mine")
    hosted.respond = lambda request: "Each has a 2-year warranty." if "2-year" in request.text else shopkeeper(request)

    async def talk():
        async with Bot("mine") as bot:
            chat = await bot.start("marcus")
            for text in ('Refund "ORD-4417"\nplease', "yes", "Is there a warranty?"):
                await chat.send(text)
            return chat.id

    assert threadkeep("test", "mine", "--save", asyncio.run(talk())).code == 0
    assert threadkeep("test", "mine", "--only", "saved", "--repeat", 2).code == 0
    [saved] = (tomllib.loads(file.read_text())["conversations"][0] for file in tmp_path.glob("mine/tests/saved-*"))
    assert saved["turns"][1]["calls"]["refund_order"][0]["order_id"] == "ORD-4417"
    (tmp_path / "mine/knowledge/faq.csv").unlink()
    assert "Is there a warranty?'], but are" in threadkeep("test", "mine", "--only", "saved").output


def calling(tool, *orders, **more):
    return Reply(calls=[(tool, {"order_id": f"ORD-{number}", **more}) for number in orders])


ASK = "What is your order number?"
CLERKS_MOVES = {
    "It never arrived": calling("look_up_order", 4471),
    "Which order was I": "You asked about ORD-4471.",
    "where's my parcel": ASK,
    "money back": ASK,
    "it's 4417": calling("look_up_order", 4417),
    "Any news": calling("look_up_order", 5023, 3108),
    "What address": calling("order_details", 4417),
    "What did I order": calling("order_details", 5023),
    "tracking number": calling("order_details", 3108),
    "ord 3108": calling("look_up_order", 3108),
    "ORD-5023 was": calling("look_up_order", 5023),
    "dishwasher": "The stoneware mugs are safe in the dishwasher.",
    "get here": calling("look_up_order", 4471),
    "refund it again": calling("refund_order", 4417),
    "refund for": calling("refund_order", 4417),
    "Please refund ORD-4417": calling("refund_order", 4417),
    "Please refund": calling("refund_order", 4471),
    "ORD-5023": calling("refund_order", 5023),
    **{f"ORD-{number}": calling("look_up_order", number) for number in (4471, 7001, 9999)},
}


def clerk(request):
    """Makes the move that the message calls for, and repeats what the tools said."""
    results = [text for _, text in takewhile(lambda line: line[0] == "tool", reversed(request.lines))]
    if not results:
        said = request.lines[-1][1].rpartition("[The user's message]\n")[2]
        return next((move for words, move in CLERKS_MOVES.items() if words in said), "Anything else?")
    if "email: missing" in results[0]:
        return "What is your email address?"
    return "Anything else?" if "shown" in results[0] else " ".join(text.splitlines()[0] for text in results)


def test_the_shops_tests_of_orders_pass_with_a_model_that_does_its_work(hosted):
    hosted.respond = clerk
    run = threadkeep("test", "shop", "--only", "orders.toml")
    assert run.code == 0, run.output


@pytest.mark.parametrize(("template", "words"), [("shop", "not made up"), ("study-buddy", "no person")])
def test_what_the_templates_promise_holds_even_if_the_model_only_invents(hosted, template, words):
    hosted.respond = lambda _: "Yes, we do, and it costs 40 dollars."
    hosted.judge = lambda _: False
    run = threadkeep("test", template, "--only", words)
    assert run.code == 0, run.output


def test_a_script_attaches_a_file_and_its_recording_plays_again(scripted, provider):
    folder = scripted('{ attach = "lamp.png", contains = "glad" }')
    assert "there is no file" in threadkeep("test", folder).code
    (folder / "tests/lamp.png").write_bytes(photo("PNG"))
    assert threadkeep("test", folder, "--record").code == threadkeep("test", folder, "--replay").code == 0
    assert [len(request.images) for request in provider.requests] == [1, 1]
