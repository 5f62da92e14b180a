import pytest

from tests.support.cancelling import ASK, QUESTION, cancelled
from tests.support.messengers import FakeWhatsApp
from threadkeep import ThreadkeepError
from threadkeep.chatbot import runtime_of

TWO_DAYS = 2 * 86400


@pytest.fixture
async def phone(open_phone):
    return await open_phone(FakeWhatsApp)


async def test_metas_verification_gets_its_challenge_only_with_the_token(phone):
    asked = {"hub.mode": "subscribe", "hub.challenge": "1158"}
    assert (await phone.bot.get("/v1/whatsapp", params=asked | {"hub.verify_token": "open-sesame"})).text == "1158"
    assert (await phone.bot.get("/v1/whatsapp", params=asked | {"hub.verify_token": "a-guess"})).status_code == 403


async def test_one_delivery_may_hold_much_that_is_not_for_the_bot(phone):
    def messages(event):
        return event["entry"][0]["changes"][0]["value"]["messages"]

    reaction = phone.says(type="reaction", reaction={"emoji": "👍"})
    mixed = phone.event(messages=[{"id": 1}, *messages(reaction), *messages(phone.says("Hello"))], more="x" * 3_000_000)
    await phone.send(phone.event("another-number", messages=messages(phone.says("Not ours"))), mixed)
    assert (phone.texts, phone.calls) == (["You said: Hello"], ["read"])


async def test_a_customer_who_hides_their_number_is_answered_and_stays_the_same_user(phone):
    await phone.send("Hello")
    await phone.send(phone.says("Still me", **{"from": None}))
    assert await phone.written() == ["Hello", "Still me"]
    await phone.send(phone.says("I am new", **{"from": None, "from_user_id": "GB.777"}))
    await phone.send(phone.says("Here is my number", **{"from": "447700900999", "from_user_id": "GB.777"}))
    assert (phone.posts[-1]["body"]["recipient"], len(await phone.written())) == ("GB.777", 2)


async def test_markup_becomes_whatsapps(phone):
    await phone.send("Hello")
    await (await phone.chat()).announce("## **Hi**\n\n**a** *b* ~~c~~ [d](https://shop.test)\n\n|x|y|\n|-|-|\n|1|2|")
    await phone.settled()
    assert phone.texts[-1] == "*Hi*\n\n*a* _b_ ~c~ d (https://shop.test)\n\nx | y\n1 | 2"


async def test_a_question_that_fails_later_is_shown_to_the_team_and_takes_no_yes(phone):
    await phone.send(ASK)
    await phone.send(phone.fails(phone.posts[0], 131026, "Message undeliverable"))
    assert (await phone.state()).delivery.undelivered[0].reason == "WhatsApp 131026: Message undeliverable"
    await phone.send("yes")
    assert (phone.texts, cancelled()) == ([QUESTION] * 2, [])


async def test_a_failure_that_is_reported_before_the_posts_own_answer_stays_in_view(phone, monkeypatch):
    channel = runtime_of(phone.worker).channels["whatsapp"]

    async def overtaken(*arguments, send=channel.send):
        sent = await send(*arguments)
        await phone.deliver(phone.fails(phone.posts[-1], 131026, "Message undeliverable"))
        return sent

    with monkeypatch.context() as patch:
        patch.setattr(channel, "send", overtaken)
        await phone.send("Hello")
        await phone.worker.settle()
    assert (await phone.state()).delivery.undelivered
    await phone.send("Hello?")
    assert not (await phone.state()).delivery.undelivered


async def test_after_a_day_with_no_template_the_owner_and_the_team_are_told_why_nothing_can_be_sent(phone):
    with pytest.raises(ThreadkeepError, match="THREADKEEP_WHATSAPP_TEMPLATE"):
        await phone.worker.announce(phone.user, "Your lamp is late.")
    assert [each async for each in phone.worker.find()] == []
    await phone.send(phone.says("Hello", age=TWO_DAYS))
    [failure] = (await phone.state()).delivery.undelivered
    assert ("THREADKEEP_WHATSAPP_TEMPLATE" in failure.reason, failure.retrying, phone.texts) == (True, False, [])


async def test_with_a_template_the_owner_writes_first_and_the_answer_goes_on_from_there(open_phone, model):
    phone = await open_phone(FakeWhatsApp, whatsapp_template="order_update:en_US")
    await phone.worker.announce(phone.user, "Your lamp is late.\n\n" + "We are sorry. " * 80)
    await phone.settled()
    template = phone.posts[0]["body"]["template"]
    assert (template["name"], template["language"], len(phone.posts)) == ("order_update", {"code": "en_US"}, 2)
    await phone.send("How late?")
    assert (phone.posts[-1]["body"]["type"], "Your lamp is late." in model.prompt, phone.faults) == ("text", True, [])
