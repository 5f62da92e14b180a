"""Our own sentences follow the conversation's language, and no stray text in it."""

import pytest

from threadkeep import Completion, ToolCall, Usage
from threadkeep.bot.config import load_config
from threadkeep.core.conversation import Conversation, now
from threadkeep.language.detection import after_message

BOT = 'name = "Desk"\nlanguages = ["en", "es", "fr", "de"]\n[memory]\nstrategy = "window"\n[handoff]'
ENGLISH = "I would like to change where my parcel is going"
SPANISH = "Quiero cambiar la dirección de entrega de mi pedido"
ERROR = "The payment could not be completed because the card was declined by the issuing bank."
FOOTER = "This message is confidential and intended only for the person to whom it is addressed. " * 3


@pytest.mark.parametrize(
    ("messages", "language"),
    [
        ([ENGLISH, "calle de la fuente del berro 12, bajo derecha"], "en"),
        ([ENGLISH, "Avenida de la Constitución 3, Sevilla", "ok", ENGLISH], "en"),
        ([ENGLISH, "oui"], "en"),
        ([SPANISH, ERROR], "es"),
        ([f"Me sale este error al pagar: {ERROR}"], "es"),
        ([f"Hola,\n{SPANISH}\n\n{FOOTER}"] * 2, "es"),
        (["Hello", SPANISH], "es"),
        (["Bonjour !"], "fr"),
        ([ENGLISH, SPANISH, "ada@example.org", SPANISH], "es"),
        ([SPANISH, *["Моя кошка весь день спит на столе"] * 2], "en"),
    ],
)
def test_the_language_is_that_of_the_conversation(write_bot, messages, language):
    config, conversation = load_config(write_bot(BOT)), Conversation("", "", now(), now())
    for text in messages:
        conversation = after_message(config, conversation, text)
    assert conversation.customer.language == language


async def test_our_sentences_follow_the_language_that_the_model_answers_in(open_bot, write_bot, model):
    tools = "@tool(confirm=True)\ndef renew() -> None: ..."
    chat = await (await open_bot(write_bot(BOT.replace(', "es", "fr", "de"', ', "es"'), tools))).start("ada")
    complete = model.complete

    async def with_words(request, on_text=None):
        answer = await complete(request, on_text)
        return Completion("I will gladly do that for you.", Usage(), answer.calls) if answer.calls else answer

    model.complete = with_words
    model.script(ToolCall("1", "renew", {}))
    asked = await chat.send("Quiero renovar mi suscripción, pero respóndeme en inglés por favor")
    assert "Shall I renew?" in asked.reply.text
    assert (await chat.send("no")).reply.text == "All right, I haven't changed anything."
    assert "Reply in" not in model.prompt
