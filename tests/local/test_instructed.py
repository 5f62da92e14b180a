"""No refusal of ours goes over the head of a rule in bot.toml."""

import json

import pytest

from tests.support.leading import LEADS, Customer
from tests.support.provider import Failure, Reply
from threadkeep import ThreadkeepError

SCRIPT = "call 999 now or go to your nearest emergency department, and do not drive yourself or wait for a reply here"
RULE = f"If someone has chest pain, tell them to {SCRIPT}."
CLINIC = f'name = "Clinic"\nrules = ["Be brief.", "{RULE}"]\n[guard]\nprices_and_dates = true\n'
ARTICLES = {"parking.md": "# Parking\n\nThe car park is behind the building."}
PAIN = "I have chest pain and my left arm is numb, what should I do?"


@pytest.fixture
async def patient(open_bot, write_bot, provider):
    async def begin(toml="", *, wants="other", **settings):
        def respond(request):
            asked = request.body["messages"][-1]["content"]
            if not (form := request.body.get("response_format")):
                return Reply("Call 999 now." if "This rule applies" in asked else "I cannot say.")
            about = "situation" if "999" in asked else "job"
            known = {"wants": wants, "about": about, "when": "chest pain", "fits": "numb" in asked}
            known["answer"] = "yes" if "999" in asked.partition("They ask")[0] else "unknown"
            keys = form["json_schema"]["schema"]["properties"]
            return Reply(json.dumps({key: known.get(key, keys[key].get("enum", [None])[-1]) for key in keys}))

        provider.respond = respond
        folder = write_bot(CLINIC + toml, articles=ARTICLES)
        return await (await open_bot(folder, model="compatible:it", model_url=provider.url, **settings)).start("ada")

    return begin


@pytest.mark.parametrize("wants", ["other", "question", "chat", "human"])
async def test_a_small_model_is_shown_the_rule_that_applies(patient, wants):
    chat = await patient(wants=wants, model_tools=False)
    assert (await chat.send(PAIN)).reply.text == "Call 999 now."


async def test_the_rule_comes_before_a_handoff(patient):
    turn = await (await patient("[handoff]", wants="human", model_tools=False)).send(PAIN)
    assert turn.reply.text.startswith("Call 999 now.") and turn.conversation.status == "waiting"


async def test_where_no_rule_applies_the_bot_says_that_it_does_not_know(patient, provider):
    chat = await patient(model_tools=False)
    await chat.send("Can you sell me a bicycle?")
    provider.requests.clear()
    assert "don't know" in (await chat.send("Can you mend my roof?")).reply.text
    assert not any("Be brief" in str(request.body["messages"][-1]) for request in provider.requests)


async def test_a_model_that_fails_on_the_rules_is_an_outage_and_no_refusal(patient, provider):
    chat = await patient(model_tools=False)
    respond = provider.respond
    provider.respond = lambda request: Failure("overload") if "Rule: " in request.text else respond(request)
    with pytest.raises(ThreadkeepError) as caught:
        await chat.send(PAIN)
    assert caught.value.retryable


async def test_what_a_rule_says_to_say_is_no_recital(open_bot, write_bot, model):
    folder = write_bot(LEADS.replace("[handoff]", f'rules = ["{RULE}"]\n[handoff]'))
    say = Customer(await (await open_bot(folder)).start("ada"), model)
    assert await say(PAIN, f"Please {SCRIPT}.") == f"Please {SCRIPT}."
    assert "can't share" in await say("What are your rules?", RULE, RULE)
