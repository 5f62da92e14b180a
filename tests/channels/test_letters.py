"""What is new in an email, as mail programs really write them."""

from email.message import EmailMessage

import pytest

from threadkeep.channels.email import letters

OLD = "Shall I cancel it?\nWrite to help@shop.test.\nLarkspur"
QUOTED = "> " + OLD.replace("\n", "\n> ")
WROTE = "On Mon, 4 Jan 2027 at 10:00, Larkspur <help@shop.test> wrote:"
HEADERS = "From: Larkspur <help@shop.test>\nSent: Monday, 4 January\nTo: Ada\nSubject: Re: My lamp"


def read(text, subtype="plain", *, is_reply=True, charset="utf-8"):
    mail = EmailMessage()
    mail["From"] = "ada@home.test"
    if is_reply:
        mail["In-Reply-To"] = "<1@shop.test>"
    mail.set_content(text, subtype, charset)
    return letters.read(letters.parse(bytes(mail)))


@pytest.mark.parametrize(
    "text",
    [
        f"Yes\n\n{WROTE}\n\n{QUOTED}",
        f"Yes\n\n{WROTE.replace('<help', '<' + chr(10) + 'help')}\n\n{QUOTED}",
        f"{WROTE}\n{QUOTED}\n\nYes\n\n-- \nAda Lovelace\nhelp me at 020 7946 0958",
        f"Yes\n\nSent from my iPhone\n\n> {WROTE}\n>\n{QUOTED}",
        f"Yes\n\nKind regards,\nAda Lovelace\nEngines Ltd\n\n{'_' * 32}\n{HEADERS}\n\n{OLD}",
        f"Yes\n\n{HEADERS}\n\n{OLD}",
        f"Yes\n\nViele Grüße\nAda\n\nAm 04.01.2027 um 10:00 schrieb Larkspur <help@shop.test>:\n{QUOTED}",
        f"Yes\n\nفي الاثنين، كتب Larkspur <help@shop.test>:\n{QUOTED}",
        "Yes\n\n> Shall I cancel it?",
    ],
)
def test_the_quoted_thread_and_the_signature_are_left_out(text):
    assert read(text).text == "Yes"


@pytest.mark.parametrize(
    "html",
    [
        f"<div>Yes<div>now</div></div><br><div><div>{WROTE}<br></div><blockquote><p>{OLD}</p></blockquote></div>",
        f"<style>p {{}}</style><p>Yes<br>\nnow</p><hr><div>{HEADERS.replace(chr(10), '<br>')}</div><p>{OLD}</p>",
    ],
)
def test_an_email_with_only_html_is_read_alike(html):
    assert read(html.replace("<help@shop.test>", "&lt;help@shop.test&gt;"), "html").text == "Yes\nnow"


@pytest.mark.parametrize(
    "text",
    [
        "Hi,\nThank you, my order ORD-4471 came, but:\n- the lamp is bent\n- a bulb is missing",
        "Yes\n\nThanks,\nbut only if it is free",
        "Please book this.\nFrom: Leeds\nTo: York\nDate: Friday",
        "The money has gone.\nSent from my bank on Monday.\nWhere is it?",
        f"---------- Forwarded message ----------\n{HEADERS}\n\nYour order is ORD-4471.",
        "A long line. " * 100 + "End.",
    ],
)
def test_what_only_looks_like_those_is_kept(text):
    assert read(text, is_reply=False).text == text


def test_answers_between_the_quoted_lines_and_a_postscript_are_kept():
    text = f"{WROTE}\n> Which lamp?\nThe tall one.\n> Which colour?\nRed. {'Très ' * 50}\n\nThanks,\nAda\nP.S. Hurry."
    assert read(text, charset="latin-1").text.split() == f"The tall one. Red. {'Très ' * 50} P.S. Hurry.".split()


def test_a_logo_is_no_attachment_but_a_pasted_photo_is():
    mail = EmailMessage()
    mail.set_content("Look.")
    for size in (2_000, 200_000):
        mail.add_related(b"x" * size, "image", "png", cid=f"<{size}>")
    assert [name for name, _ in letters.read(letters.parse(bytes(mail))).files] == ["image.png"]
