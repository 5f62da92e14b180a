"""Email and webhooks: what is sent, when, and what happens when it does not get through."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from pydantic import ValidationError

from tests.support.mail import MailServer, self_signed
from tests.support.webhook import receiver
from threadkeep import Settings, ThreadkeepError
from threadkeep.conversations import notices
from threadkeep.core.conversation import Undelivered


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server


@pytest.fixture
def waiting(open_bot, write_bot, mail):
    """A customer in the queue who has asked for email. The team's own email about it has gone."""

    async def open_(address="ada@home.test", **given):
        bot = await open_bot(write_bot("[handoff]"), **{**mail.settings, "mail_delay": 0, **given})
        chat = await bot.start("ada")
        await chat.set_status("waiting")
        await chat.set_address(address)
        await bot.settle()
        return bot, chat

    return open_


async def failures(chat):
    return (await chat.state()).delivery.undelivered


@pytest.mark.parametrize(("sign_in", "emails"), [("", 1), ("ada:secret@", 0)])
async def test_a_relay_with_a_certificate_of_its_own_gets_mail_but_no_password(
    open_bot, write_bot, tmp_path, caplog, sign_in, emails
):
    with MailServer(tls_context=self_signed(tmp_path), require_starttls=True) as relay:
        settings = relay.settings | {"smtp_url": relay.settings["smtp_url"].replace("//", f"//{sign_in}")}
        bot = await open_bot(write_bot("[handoff]"), **settings)
        await (await bot.start("ada")).set_status("waiting")
        await bot.settle()
    assert (len(relay.emails), "SSL_CERT_FILE" in caplog.text) == (emails, not emails)


async def test_quick_replies_are_one_email_in_order_with_a_link_and_without_what_was_seen(waiting, mail, eventually):
    _, chat = await waiting(mail_delay=2, public_url="https://bot.example/help")
    await chat.mark_seen((await chat.reply_as("Sam", "Seen.")).id)
    for text in ("One.", "Two.", "Three."):
        await chat.reply_as("Sam", text)
    [email] = await eventually(lambda: mail.to("ada@home.test"))
    assert email.get_content().split()[:4] == ["One.", "Two.", "Three.", "Sam,"]
    assert f"https://bot.example/help/#threadkeep={chat.id}" in email.get_content()
    assert all(each["Message-ID"].endswith("@shop.test>") for each in mail.emails)


async def test_a_later_reply_does_not_overtake_one_that_is_being_retried(waiting, mail, eventually):
    bot, chat = await waiting()
    mail.answers.append("451 Try later")
    await chat.reply_as("Sam", "One.")
    await bot.settle()
    await chat.reply_as("Sam", "Two.")
    await eventually(lambda: len(mail.to("ada@home.test")) > 1)
    assert "".join(each.get_content() for each in mail.to("ada@home.test")[1:]).split()[0] == "One."


async def test_a_slow_mail_server_gets_one_copy(waiting, mail, monkeypatch):
    monkeypatch.setattr(notices, "WEBHOOK_SECONDS", 0.1)
    bot, chat = await waiting()
    mail.pause = 0.6
    await chat.reply_as("Sam", "One.")
    await bot.settle()
    assert (len(mail.to("ada@home.test")), (await chat.state()).delivery.outbox) == (1, ())


async def test_a_refused_address_is_given_up_at_once_and_shown_until_it_is_changed(waiting):
    bot, chat = await waiting("nobody@home.test")
    await chat.reply_as("Sam", "One.")
    await bot.settle()
    state = await chat.state()
    assert (state.delivery.outbox, state.delivery.undelivered) == (
        (),
        (Undelivered("customer_mail", "address_refused", False),),
    )
    assert (await chat.set_address("ada@home.test")).delivery.undelivered == ()


async def test_a_refused_sign_in_is_shown_and_retried_under_the_same_message_id(waiting, mail, eventually):
    bot, chat = await waiting()
    mail.answers.append("535 Authentication failed")
    await chat.reply_as("Sam", "One.")
    await bot.settle()
    assert await failures(chat) == (Undelivered("customer_mail", "sign_in_refused", True),)
    await eventually(lambda: len(mail.to("ada@home.test")) == 2)
    await bot.settle()
    assert (len({each["Message-ID"] for each in mail.to("ada@home.test")}), await failures(chat)) == (1, ())


async def test_the_team_hears_once_of_an_answer_to_an_email_but_not_of_live_talk(waiting, mail):
    bot, chat = await waiting()
    await chat.set_status("human", operator="Sam")
    await chat.send("Hello Sam")
    await chat.reply_as("Sam", "Which colour?")
    await bot.settle()
    assert (len(mail.to("desk@shop.test")), (await chat.state()).delivery.outbox) == (1, ())
    for text in ("Blue.", "Or green."):
        await chat.send(text)
    await bot.settle()
    assert [each["Subject"] for each in mail.to("desk@shop.test")[1:]] == ["Plain: a customer has answered"]


async def test_no_fact_becomes_the_address_and_withdrawing_it_stops_what_is_due(open_bot, write_bot, mail):
    bot = await open_bot(write_bot('[facts.email]\nkind = "email"\n[handoff]'), **mail.settings, mail_delay=600)
    chat = await bot.start("ada")
    await chat.send("My email is refused@example.org")
    assert (await chat.set_status("waiting")).customer.address is None
    await chat.set_address("refused@example.org")
    assert (await chat.set_fact("email", "other@example.org")).customer.address == "refused@example.org"
    await chat.reply_as("Sam", "One.")
    assert "customer_mail" not in [each.channel for each in (await chat.set_address(None)).delivery.outbox]
    for wrong in ("", "ada", "a@b.test, c@d.test", "a@b.test\nBcc: c@d.test", "Ada <a@b.test>", "a" * 300 + "@b.test"):
        with pytest.raises(ThreadkeepError, match="one email address"):
            await chat.set_address(wrong)


async def test_an_email_links_only_to_the_owners_own_sites(open_api, mail):
    api = await open_api(**mail.settings, origins="https://shop.example")
    pages = {"https://shop.example/cart?a=1#top": "https://shop.example/cart?a=1", "https://other.example/": None}
    for given, kept in {**pages, "https://shop.example@other.example/": None, "http://[": None}.items():
        id = (await api.post("/v1/conversations", json={"page": given})).json()["id"]
        assert (await (await api.bot.resume("ada", id)).state()).customer.page == kept


@pytest.mark.parametrize(
    "url", ["smtp://", "smtp://mail.test:58x", "smtp://mail.test:99999", "smtp://bot:pa/ss@mail.test", "smtp://a b"]
)
def test_a_mail_server_that_cannot_be_meant_stops_the_start(url):
    with pytest.raises(ValidationError, match="smtp://user:password@host:587"):
        Settings(smtp_url=url, mail_from="bot@shop.test")


@pytest.mark.parametrize("setting", ["webhook_url", "jwks_url", "chatwoot_url"])
@pytest.mark.parametrize("url", ["https://", "https://shop.test:44x/hook", "https://shop test/hook"])
def test_so_does_the_address_of_any_other_service(setting, url):
    with pytest.raises(ValidationError, match="should be an address such as"):
        Settings(**{setting: url})


@pytest.mark.parametrize("retry_after", [None, "7200", "date"])
async def test_a_webhook_that_is_gone_is_dropped_and_one_that_is_busy_is_left_alone(waiting, retry_after):
    later = datetime.now(UTC) + timedelta(hours=2)
    busy = f"429 Busy\r\nRetry-After: {format_datetime(later, usegmt=True) if retry_after == 'date' else retry_after}"
    async with receiver(busy if retry_after else "410 Gone", []) as webhook:
        state = await (await waiting(**webhook))[1].state()
    assert [abs(each.due - later) < timedelta(minutes=5) for each in state.delivery.outbox] == [True] * bool(
        retry_after
    )
    assert state.delivery.undelivered == (Undelivered("webhook", "refused", bool(retry_after)),)


async def test_a_webhook_tells_of_an_answer_to_an_email(waiting):
    async with receiver("204 No Content", received := []) as webhook:
        bot, chat = await waiting(**webhook)
        await chat.reply_as("Sam", "Which colour?")
        await bot.settle()
        await chat.send("Blue.")
        await bot.settle()
    assert [each["type"] for each in received] == ["conversation.handoff", "conversation.message"]


@pytest.mark.parametrize("sent_first", [True, False])
@pytest.mark.parametrize(("ending", "status"), [("resolved", "waiting"), ("bot", "bot")])
async def test_an_answer_to_an_email_reopens_what_the_team_resolved(waiting, mail, sent_first, ending, status):
    bot, chat = await waiting()
    mail.pause = 0 if sent_first else 0.2
    await chat.reply_as("Sam", "It ships today.")
    if sent_first:
        await bot.settle()
    await chat.set_status(ending)
    await bot.settle()
    await chat.send("It never came.")
    await bot.settle()
    assert (await chat.state()).status == status
    assert len(mail.to("desk@shop.test")) == 1 + (status == "waiting")

    await chat.set_status("resolved")
    await chat.send("Good morning")
    assert (await chat.state()).status == "bot"
