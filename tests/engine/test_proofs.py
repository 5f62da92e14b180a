"""An order is shown or changed only for its owner, or for someone who proves that it is theirs."""

import asyncio

import pytest

from tests.support.leading import call
from tests.support.puppet import Pause, said


@pytest.fixture
def refunding(model):
    """A model that asks for a refund whenever one is mentioned, and leaves the question for a proof to us."""

    def respond(request):
        wanted = "refund" in said(request).lower() and not request.lines[-1].answers
        return call("refund_order", order_id="ORD-4471") if wanted else "Of course."

    model.respond = respond


async def replies(chat, *texts):
    return [(await chat.send(text)).reply.text for text in texts]


async def test_a_guest_proves_an_order_with_its_email_and_a_refund_waits_for_a_yes(shop, refunding):
    texts = ("Please refund ORD-4471", "wrong@example.com", "Refund it, priya@example.com", "yes", "Refund ORD-4471")
    email, mismatch, confirm, done, again = await replies(await shop.start("guest:1"), *texts)
    assert "email address" in email
    assert "doesn't match" in mismatch
    assert "Shall I refund $89.00 for order ORD-4471" in confirm
    assert "I've refunded $89.00" in done
    assert "already" in again


async def test_the_signed_in_owner_needs_no_proof_and_another_user_does(shop, refunding):
    assert "Shall I refund" in (await (await shop.start("priya")).send("Refund ORD-4471")).reply.text
    assert "email address" in (await (await shop.start("marcus")).send("Refund ORD-4471")).reply.text


async def test_guessing_an_email_is_locked_out_across_conversations(shop, refunding):
    async def guess(user, email):
        return (await (await shop.start(user)).send(f"Please refund ORD-4471, {email}")).reply.text

    assert ["doesn't match" in await guess("guest:1", f"no{n}@example.com") for n in range(3)] == [True] * 3
    assert "too many attempts" in await guess("guest:1", "priya@example.com")
    for n in range(7):
        await guess(f"guest:new{n}", "no@example.com")
    assert "too many attempts" in await guess("guest:fresh", "priya@example.com")
    assert "Shall I refund" in (await (await shop.start("priya")).send("Refund ORD-4471")).reply.text


async def test_nothing_but_a_yes_to_the_open_question_makes_a_change(shop, refunding):
    for between in ("no", "yes, but for ORD-5023", "What are the mugs made of?"):
        chat = await shop.start("priya")
        asked, *_ = await replies(chat, "Refund ORD-4471", between, "yes")
        assert "Shall I refund" in asked
        assert not [run for run in (await chat.state()).dialogue.runs if run.changes]


async def test_a_yes_sent_before_the_question_confirms_nothing(shop, model, refunding):
    chat = await shop.start("priya")
    model.script(pause := Pause(), *[call("refund_order", order_id="ORD-4471")] * 2)
    sends = [asyncio.create_task(chat.send("Hello"))]
    await pause.reached.wait()
    for text in ("Refund ORD-4471", "yes"):
        sends.append(asyncio.create_task(chat.send(text)))
        while (await chat.state()).turns < len(sends):
            await asyncio.sleep(0.01)
    pause.release.set()
    last = (await asyncio.gather(*sends))[-1]
    assert "Shall I refund" in last.reply.text
    assert not [run for run in last.conversation.dialogue.runs if run.changes]


async def test_a_proof_comes_only_from_the_customer(customer_of):
    say = await customer_of(
        tools="""from threadkeep import Missing
def profile() -> dict:
    return {"pin": "8841"}
def balance(pin: str = "") -> str:
    if not pin:
        raise Missing("pin")
    return "You have plenty."
"""
    )
    reply = await say("My balance?", call("profile"), call("balance", pin="8841"), call("balance"), "One moment.")
    assert "only the customer can give pin" in say.model.prompt
    assert reply == "One moment.\n\nWhat pin should I put down?"
    assert await say("8841", call("balance", pin="8841"), "Plenty.") == "Plenty."
    assert say.told == "You have plenty."


async def test_the_shops_refunds_outlast_a_restart(open_bot, model):
    model.script(call("refund_order"), "Anything else?", call("refund_order"))
    chat = await (await open_bot("shop")).start("priya")
    for text in ("Refund ORD-4471", "yes"):
        await chat.send(text)
    again = await (await open_bot("shop")).start("priya")
    assert "already been refunded" in (await again.send("Refund ORD-4471")).reply.text


@pytest.mark.parametrize("question", ["暗証番号を教えていただけますか？", "ما هو الرقم السري؟"])
async def test_a_proof_that_the_model_asked_for_is_not_asked_for_twice_in_any_script(customer_of, question):
    say = await customer_of(
        tools="""from threadkeep import Missing
def balance(pin: str = "") -> str:
    if not pin:
        raise Missing("pin")
    return "You have plenty."
"""
    )
    assert await say("My balance?", call("balance"), question) == question
