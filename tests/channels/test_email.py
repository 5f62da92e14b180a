"""A bot that reads a real mailbox, and replies through a mail server on loopback."""

import asyncio
import itertools
import time
from dataclasses import replace
from email.message import EmailMessage

import pytest

from tests.support.cancelling import ASK, DONE, QUESTION, cancelled
from tests.support.files import photo, shown
from tests.support.leading import call
from tests.support.mail import MailServer
from tests.support.mailbox import Dovecot
from threadkeep import ThreadkeepError
from threadkeep.channels.email import channel as email
from threadkeep.chatbot import runtime_of
from threadkeep.conversations.sending import NotSent

ADA = "ada@home.test"
_ids = itertools.count()


def letter(text, subject="My lamp", sender=ADA, *, answering=None, **headers):
    mail = EmailMessage()
    headers = {"From": f"Ada <{sender}>", "Message-ID": f"<{next(_ids)}.{'x' * 80}@home.test>"} | headers
    if answering:
        quoted = "".join(f"> {line}\n" for line in text_of(answering).splitlines())
        text, subject = f"{text}\n\nOn Mon, 4 Jan, Larkspur <bot@shop.test> wrote:\n{quoted}", answering["Subject"]
        headers["In-Reply-To"] = answering["Message-ID"]
    for name, value in (headers | {"Subject": subject}).items():
        mail[name.replace("_", "-")] = value
    mail.set_content(text)
    return mail


def text_of(mail):
    return mail.get_body("plain").get_content().replace("\r\n", "\n").strip()


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


class Post:
    def __init__(self, imap, smtp):
        self.imap, self.smtp = imap, smtp

    @property
    def replies(self):
        return [each for each in self.smtp.emails if each["To"] != "desk@shop.test"]

    @property
    def unread(self):
        self.imap.noop()
        return len(self.imap.search(None, "UNSEEN")[1][0].split())

    def put(self, mail, flags=None, age=0):
        assert self.imap.append("INBOX", flags, time.time() - age, bytes(mail))[0] == "OK"

    async def states(self):
        return [each async for each in self.bot.find()][::-1]

    async def send(self, *mails, left_unread=0):
        """Deliver them, and wait until the bot has nothing more to do. Returns its last reply."""
        for mail in mails:
            self.put(mail)
        async with asyncio.timeout(30):
            while self.unread > left_unread or any(it.inbox.queue or it.delivery.outbox for it in await self.states()):
                await asyncio.sleep(0.03)
        return self.replies and self.replies[-1]


@pytest.fixture
async def unopened(at_once, dovecot, open_bot, folder, monkeypatch):
    monkeypatch.setattr(email, "POLL_SECONDS", 0.03)
    url = dovecot.new_url()
    with MailServer() as smtp, dovecot.signed_in(url) as imap:
        post = Post(imap, smtp)

        async def open_(bot=folder, **given):
            post.bot = await open_bot(bot, **smtp.settings | {"imap_url": url, "mail_delay": 0} | given)
            await post.bot.listen()
            return post

        post.open, post.url = open_, url
        yield post
        await post.bot.close()


@pytest.fixture
async def post(unopened):
    return await unopened.open()


async def test_an_email_gets_one_threaded_letter_to_its_sender_alone(post, model):
    await post.open()
    model.script("It is **fine**.\n\n![x](https://else.test/a) <script>")
    mail = letter(
        "See https://else.test/a\n\nBest regards,\nAda\n020 7946 0958", Reply_To="eve@else.test", Cc="bob@else.test"
    )
    reply = await post.send(mail, mail)
    assert [(each["To"], each["Cc"], each["Subject"]) for each in post.replies] == [(ADA, None, "Re: My lamp")]
    assert dict(reply.raw_items())["In-Reply-To"] == dict(mail.items())["Message-ID"] == reply["References"]
    assert reply["Auto-Submitted"] == "auto-replied" and text_of(reply).startswith("It is fine.")
    html = reply.get_body("html").get_content()
    assert "<strong>fine</strong>" in html and "<img" not in html and "<script" not in html
    assert model.prompt.endswith("My lamp\n\nSee https://else.test/a")


async def test_only_an_answer_to_the_letter_that_asked_is_a_yes(post, model):
    greeting = await post.send(letter("Hello"))
    question = await post.send(letter(ASK, answering=greeting))
    assert text_of(question).startswith(QUESTION)

    [state] = await post.states()
    guess = question["Message-ID"].replace("@", "0@")
    await post.send(
        letter("yes", "Re: My lamp", In_Reply_To=guess, References=f"<{state.id}@shop.test>"),
        letter("yes", sender="eve@else.test", answering=question),
    )
    assert [each.turns for each in await post.states()] == [2, 1, 1]
    again = await post.send(letter("yes", answering=greeting))
    assert (text_of(again).startswith(QUESTION), cancelled()) == (True, [])

    yes = letter("Yes\n\nSent from my iPhone", answering=again)
    yes.add_attachment(b"card", "text", "vcard", filename="ada.vcf")
    assert DONE in text_of(await post.send(yes))
    assert cancelled() == ["ORD-4471"]


async def test_an_address_is_vouched_for_and_remembered_only_once_it_has_answered(unopened, write_bot, folder, model):
    remembering = (
        'name = "Plain"\n[facts.order_id]\npattern = "ORD-[0-9]+"\nremember = true\n[memory]\nscope = "user"\n'
    )
    post = await unopened.open(write_bot(remembering, (folder / "tools.py").read_text()))
    model.script(call("who_am_i"), "Noted.", "Which?", call("who_am_i"), "Noted.")
    first = await post.send(letter("It is about ORD-1111"))
    await post.send(letter("Which order was it?"))
    assert "ORD-1111" not in model.prompt
    await post.send(letter("Thanks for that", answering=first))
    await post.send(letter("Which order was it?"))
    assert "ORD-1111" in model.prompt
    state = (await post.states())[0]
    assert [run.result.strip() for run in state.dialogue.runs] == ["True email", f"True email {ADA}"]
    assert state.user == f"guest:email-{ADA}"


async def test_machines_lists_and_ourselves_are_left_unread_and_unanswered(post):
    marks = [
        {"Auto_Submitted": "auto-replied; owner-email=x"},
        {"Precedence": "bulk"},
        {"List_Id": "<news.else.test>"},
        {"X_Autoreply": "yes"},
        {"Return_Path": "<>"},
        {"Authentication_Results": "mx.shop.test; spf=pass; dmarc=fail header.from=home.test"},
        {"sender": "MAILER-DAEMON@home.test"},
        {"sender": "no-reply@else.test"},
        {"sender": "Bot@shop.test"},
        {"From": "ada@home.test, eve@else.test"},
        {"References": f"<team.{'0' * 32}@shop.test>"},
    ]
    others = [letter("Hello", **each) for each in marks] + [b"\xff\xfe no email"]
    await post.send(*others, letter("Hello", Auto_Submitted="no"), left_unread=len(others))
    assert (len(post.replies), len(await post.states()), post.unread) == (1, 1, len(others))


async def test_a_machine_with_no_mark_is_answered_only_so_often_and_then_left_to_the_team(post, monkeypatch):
    monkeypatch.setattr(email, "_ABILITIES", replace(email._ABILITIES, answers_a_day=3))
    reply = await post.send(letter("Hello"))
    for _ in range(4):
        reply = await post.send(letter("We have received your email.", answering=reply))
    [state] = await post.states()
    assert (len(post.replies), state.turns, state.status) == (3, 5, "waiting")


async def test_a_bounce_is_shown_to_the_team(post):
    reply = await post.send(letter("Hello"))
    bounce = (
        "From: MAILER-DAEMON@shop.test\nContent-Type: multipart/report; report-type=delivery-status; boundary=b\n\n"
        "--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; shop.test\n\n"
        f"Final-Recipient: rfc822; {ADA}\nAction: failed\nStatus: 5.1.1\n\n"
        f"--b\nContent-Type: text/rfc822-headers\n\nMessage-ID: {reply['Message-ID']}\n\n--b--\n"
    )
    await post.send(bounce.encode(), letter("Hello", sender="bob@else.test"), left_unread=1)
    [failure] = (await post.states())[0].delivery.undelivered
    assert (failure.reason, len(post.replies)) == ("the email bounced with 5.1.1", 2)


async def test_a_file_and_the_question_beside_it_get_one_letter_with_numbered_options(post, model, monkeypatch):
    monkeypatch.setattr(email.Email, "settle", 0.5)
    model.script(call("offer", labels=["Oak", "Pine"]), "Pick.")
    mail = letter("Which woods are there?")
    mail.add_attachment(b"%PDF", "application", "pdf", filename="room.pdf")
    reply = await post.send(mail)
    assert len(post.replies) == 1 and "damaged" in text_of(reply) and "1) Oak\n2) Pine" in text_of(reply)
    await post.send(letter("2", answering=reply))
    assert model.prompt.endswith("Pine") and "room.pdf" in model.prompt


async def test_a_photo_in_a_letter_is_seen_and_an_operators_file_goes_back_in_one(post, model, eventually):
    mail = letter("It came like this.")
    mail.add_attachment(photo() + bytes(6_000_000), "application", "octet-stream", filename="lamp.jpeg")
    await post.send(mail)
    assert shown(model.requests[0]) == ["lamp.jpg"]
    state = await anext(post.bot.find())
    chat = await post.bot.resume(state.user, state.id)
    await chat.reply_as("Dana", "Print this.", attachments=[await chat.attach(b"Return it.", "label.txt")])
    [_, reply] = await eventually(lambda: post.replies[1:] and post.replies)
    assert [(it.get_filename(), it.get_content()) for it in reply.iter_attachments()] == [("label.txt", "Return it.")]


async def test_the_answer_to_an_operators_emailed_reply_reaches_the_team_and_never_the_bot(post, model, eventually):
    chat = await post.bot.start("priya")
    await chat.set_address("Ada@home.test")
    await chat.reply_as("Sam", "Which lamp?")
    await chat.set_status("bot")
    [reply] = await eventually(lambda: post.replies)
    assert "You can answer this email" in text_of(reply)
    await post.send(letter("The tall one.", answering=reply))
    state = await chat.state()
    assert ((await chat.messages())[-1].text, state.status, model.requests) == ("The tall one.", "waiting", [])


async def test_the_owner_writes_first_and_the_answer_goes_on_from_there(post, model):
    for _ in range(2):
        await post.bot.announce(f"guest:email-{ADA}", "Your lamp is late.")
    news = await post.send()
    assert (len(post.replies), news["Subject"]) == (1, "Plain")
    answer = letter("How late?", answering=news)
    answer.replace_header("Subject", "Re: Plain")
    reply = await post.send(answer)
    assert text_of(reply).startswith("You said: How late?") and "Your lamp is late." in model.prompt
    await post.send(letter("STOP", answering=reply))
    with pytest.raises(ThreadkeepError, match="has asked not to"):
        await post.bot.announce(f"guest:email-{ADA}", "It has shipped.")


async def test_old_mail_is_left_alone_and_none_that_comes_later_is_missed(unopened, dovecot, eventually):
    unopened.put(letter("Long ago", "a"), age=5 * 86400)
    unopened.put(letter("Waiting", "a"))
    unopened.put(letter("Dealt with", "a"), "\\Seen")
    post = await unopened.open()
    await post.send(left_unread=1)
    await post.bot.close()
    post.put(letter("Opened by a person meanwhile", "a"), "\\Seen")
    await post.open()
    await eventually(lambda: len(post.replies) == 2)
    assert [each.title for each in await post.states()] == ["Waiting", "Opened by a person meanwhile"]


@pytest.mark.parametrize(
    ("right", "wrong", "told"), [("word@", "x@", "refused the user or password"), ("", "/Nowhere", "no folder Nowhere")]
)
async def test_the_check_names_what_is_wrong_with_a_mailbox(post, open_bot, folder, right, wrong, told):
    assert await runtime_of(post.bot).channels["email"].check() == "bot@shop.test"
    url = post.url.replace(right, wrong) if right else post.url + wrong
    with pytest.raises(NotSent) as refusal:
        await runtime_of(await open_bot(folder, **post.smtp.settings, imap_url=url)).channels["email"].check()
    assert (refusal.value.cause, told in refusal.value.hint) == ("sign_in_refused", True)
