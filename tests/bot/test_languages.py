"""A bot that serves several languages."""

import re
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest

import threadkeep
from tests.support.leading import call
from tests.support.mail import MailServer
from tests.support.narrow import answering
from threadkeep import ThreadkeepError
from threadkeep.bot.config import load_config
from threadkeep.bot.languages import BUILT_IN as FILES
from threadkeep.bot.wordings import BUILT_IN, blanks, is_for_a_model
from threadkeep.chatbot import runtime_of
from threadkeep.evals.scripts import StandIn
from threadkeep.evals.stand_ins import StandIns
from threadkeep.search.embedder import ENGLISH, MULTILINGUAL

TRANSLATED = ["es", "fr", "de", "pt", "ar"]
FOR_PROGRAMS = "invalid_request unauthorized forbidden not_found method_not_allowed conflict too_large undelivered"
SHOP = """
name = "Tienda"
languages = ["en", "es", "fr", "de", "pt-BR", "ar"]
[facts.order_id]
description = "order number"
pattern = 'ORD-\\d{4}'
[intents.cancel]
examples = ["cancel my order", "I want to cancel my order", "please cancel the order"]
tool = "cancel"
[intents.hours]
examples = ["when are you open", "what are your opening hours"]
reply = "From nine to five."
[handoff]
"""
TOOLS = '''
from threadkeep import tool

@tool(confirm="Cancel {order_id}?")
def cancel(order_id: str) -> str:
    """Cancel an order."""
    return "OK"
'''
SPANISH = """
greeting = "¡Hola!"
[facts.order_id]
description = "número de pedido"
[intents.hours]
reply = "De nueve a cinco."
[tools.cancel]
confirm = "¿Cancelo {order_id}?"
"""


def with_language(folder, code, text):
    (folder / "languages").mkdir(exist_ok=True)
    (folder / "languages" / f"{code}.toml").write_text(text)
    return folder


@pytest.fixture
def folder(write_bot):
    return with_language(write_bot(SHOP, TOOLS), "es", SPANISH)


@pytest.mark.parametrize("code", TRANSLATED)
def test_each_translation_has_every_sentence_with_its_blanks(code):
    words = tomllib.loads((FILES / f"{code}.toml").read_text("utf-8"))
    notes_to_the_team = (name for name in BUILT_IN if name.startswith("note_"))
    untranslated = {
        "confirm_details",
        "from_operator",
        *notes_to_the_team,
        *(f"error_{each}" for each in FOR_PROGRAMS.split()),
    }
    wanted = {
        name: blanks(text) for name, text in BUILT_IN.items() if not (is_for_a_model(name) or name in untranslated)
    }
    assert {name: blanks(text) for name, text in words["wordings"].items()} == wanted
    script = (Path(threadkeep.__file__).parent / "server/static/shared/text.js").read_text("utf-8")
    page = {name: start == "(" for name, start in re.findall(r'(?m)^  (\w+): (["(])', script)}
    assert {name: bool(blanks(text)) for name, text in words["page"].items()} == page


async def test_a_model_that_leads_is_told_which_languages_to_serve(open_bot, write_bot, model):
    await (await (await open_bot(write_bot('name = "A"\nlanguages = ["es", "de"]'))).start("ada")).send("Hallo")
    assert "Spanish, German. If the user's is not among them, answer in Spanish." in model.prompt


async def test_a_small_model_is_told_the_customers_language_or_else_the_first(open_bot, write_bot, model):
    answering(model)
    chat = await (await open_bot(write_bot(SHOP.partition("[facts")[0]))).start("ada")
    for text, language in [
        ("Mi gato se ha subido a la mesa otra vez", "Spanish"),
        ("ok", "Spanish"),
        ("ada.lovelace@example.org", "Spanish"),
        ("Mein Hund hat heute den ganzen Tag geschlafen", "German"),
        ("قطتي نائمة على الطاولة منذ الصباح", "Arabic"),
        ("Моя кошка весь день спит на столе", "English"),
        ("Bonjour, mon chat dort sur la table", "French"),
        ("My dog is called José Fernández García", "English"),
    ]:
        for _ in range(2):  # It takes two messages in a row to change the language.
            await chat.send(text)
        assert f"Reply in {language}." in model.requests[-1].lines[-1].text, text


async def test_a_change_is_confirmed_and_made_in_spanish_even_once_the_model_is_down(open_bot, folder, model):
    model.respond = lambda _: ThreadkeepError("model_unavailable")
    chat = await (await open_bot(folder)).start("ada")
    model.script(call("fixed_reply", name="hours"))
    assert (await chat.send("¿Hasta qué hora puedo pasar por la tienda?")).reply.text == "De nueve a cinco."
    model.script(call("cancel"), "¿Cuál es su número de pedido?")
    assert "número de pedido" in (await chat.send("Quiero cancelar mi pedido")).reply.text
    assert (await chat.send("٤٤٧١")).reply.text == "¿Cancelo ORD-4471?"
    assert [run.outcome for run in (await chat.send("Si, por favor")).conversation.dialogue.runs if run.changes] == [
        "ok"
    ]
    with pytest.raises(ThreadkeepError, match="El modelo no responde"):
        await chat.send("Mi gato se ha subido a la mesa otra vez")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *((text, "yes") for text in ["SÍ", "¡Claro que sí!", "Oui, s’il vous plaît.", "Ja bitte", "sim", "نَعَم"]),
        *((text, "no") for text in ["Non merci", "nao", "claro que no", "لا، شكرا", "Nein, danke"]),
        *((text, None) for text in ["¿sí?", "sí...", "sí 🤔", "sí, pero mañana", "ja nein", "si es gratis", "!"]),
    ],
)
def test_only_a_plain_yes_or_no_is_certain(folder, text, meaning):
    assert load_config(folder).meaning(text) == meaning


async def test_the_way_to_a_person_and_back_and_their_email_are_in_the_customers_language(open_bot, folder, eventually):
    with MailServer() as mail:
        bot = await open_bot(folder, mail_delay=0, **mail.settings)
        chat = await bot.start("ada")
        assert "notre équipe" in (await chat.send("Je veux parler à un conseiller")).reply.text
        assert "nous enverrons" in (await chat.send("ada@home.test")).reply.text
        assert (await chat.send("retour au bot")).conversation.status == "bot"
        await chat.send("Un conseiller, svp")
        await chat.reply_as("Dana", "Voilà.")
        [sent] = await eventually(lambda: mail.to("ada@home.test"))
    assert sent["Subject"] == "Tienda : une réponse de Dana"


async def test_articles_and_recall_match_across_languages(open_bot, write_bot):
    articles = {"a.md": "# Returns\nYou can return an item within 30 days.", "b.md": "# Delivery\nWe ship on Mondays."}
    bot = await open_bot(write_bot('name = "A"\nlanguages = ["en", "es"]\n[memory]\nscope = "user"', articles=articles))
    for text in ("My dog is afraid of thunder.", "We did fractions today."):
        await bot.start("ada", messages=[{"role": "user", "text": text}])
    chat = await bot.start("ada")
    assert (await chat.preview("¿Puedo devolver un artículo?")).sources[0].title == "Returns"
    assert "thunder" in (await chat.preview("¿A qué le tiene miedo mi perro?")).prompt[-1].text


async def test_changing_the_embedder_rebuilds_the_vectors_and_never_mixes_them(open_bot, write_bot):
    english = await open_bot(write_bot('name = "A"\n[memory]\nscope = "user"'))
    old = await english.start("ada", messages=[{"role": "user", "text": "My dog is afraid of thunder."}])
    await english.start("ada", messages=[{"role": "user", "text": "We did fractions today."}])
    assert runtime_of(english).indexes.embedder.kind == ENGLISH
    bot = await open_bot(write_bot('name = "A"\nlanguages = ["en", "es"]\n[memory]\nscope = "user"'))
    chat = await bot.start("ada")
    assert "thunder" not in (await chat.preview("¿Qué asusta a mi perro?")).prompt[-1].text
    await chat.send("Hola")
    await bot.settle()
    stored = await runtime_of(bot).store.derived(await old.state(), "vectors", 1, 1)
    assert stored[1][0] == MULTILINGUAL.number
    assert "thunder" in (await chat.preview("¿Qué asusta a mi perro?")).prompt[-1].text


def test_one_file_adds_a_language_and_what_it_lacks_comes_from_the_first(write_bot):
    folder = write_bot('name = "A"\nlanguages = ["de", "it", "en"]\n[wordings]\nprompt_retry = "Nochmal."')
    bot = load_config(with_language(folder, "it", '[wordings]\ndone = "Fatto."\n[page]\nyes = "Certo"'))
    italian, english = bot.speaking("it"), bot.speaking("en")
    assert (italian.say("done"), italian.say("stopped"), italian.meaning("certo")) == ("Fatto.", "(Angehalten.)", "yes")
    assert (english.say("stopped"), english.say("prompt_retry")) == ("(Stopped.)", "Nochmal.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[wordings]\ndonne = "x"', "es.toml: wordings.donne.*done"),
        ('[page]\nwriting = "{who}"', "es.toml: page.writing"),
        ('[facts.order]\nask = "x"', "es.toml: facts: 'order'"),
        ('[tools.cancel]\nconfirm = "{order}"', "es.toml: tools.cancel.confirm"),
    ],
)
def test_a_mistake_in_a_languages_file_is_named(folder, text, cause):
    with pytest.raises(ThreadkeepError, match=cause):
        load_config(with_language(folder, "es", text))


def test_a_language_is_named_by_its_code(write_bot):
    with pytest.raises(ThreadkeepError, match="'spanish' is not a language's code"):
        load_config(write_bot('name = "A"\nlanguages = ["Spanish"]'))


async def test_the_rate_limit_is_explained_in_the_customers_language(open_api, folder):
    api = await open_api(folder, rate_limit="1/minute")
    path = f"/v1/conversations/{(await api.bot.start('ada')).id}/messages"
    for _ in range(2):
        answer = await api.post(path, json={"text": "Mi gato se ha subido a la mesa otra vez"})
    assert answer.json()["error"]["message"] == load_config(folder).speaking("es").say("error_rate_limited")


def test_replacing_a_tool_keeps_each_languages_words(write_bot):
    spanish_first = SHOP.replace('"en", "es"', '"es", "en"')
    folder = load_config(with_language(write_bot(spanish_first, TOOLS), "es", SPANISH))
    folder = StandIns({"cancel": [StandIn(returns="Done.")]}).put_in(folder)
    confirmations = [folder.speaking(code).tools["cancel"].confirm for code in ("es", "en")]
    assert confirmations == ["¿Cancelo {order_id}?", "Cancel {order_id}?"]


@pytest.mark.parametrize(
    ("languages", "zone", "text", "day"),
    [
        ('["en"]', "UTC", "03/04", "2031-03-04"),
        ('["en-GB"]', "UTC", "03/04", "2031-04-03"),
        ('["en"]', "America/Los_Angeles", "tomorrow", "2030-12-11"),
    ],
)
async def test_a_day_is_read_by_the_bots_region_and_the_customers_clock(
    open_api, write_bot, model, time_machine, languages, zone, text, day
):
    answering(model)
    time_machine.move_to(datetime(2030, 12, 11, 2, tzinfo=UTC))
    toml = f'name = "Inn"\nlanguages = {languages}\n[intents.book]\nexamples = ["book a room"]\ntool = "book"'
    tools = 'from datetime import date\ndef book(day: date) -> str:\n    """Book a room."""\n    return f"For {day}."'
    api = await open_api(write_bot(toml, tools))
    chat = await api.bot.resume("ada", (await api.post("/v1/conversations", json={"timezone": zone})).json()["id"])
    await chat.send("book a room")
    assert [str(run.arguments["day"]) for run in (await chat.send(text)).conversation.dialogue.runs] == [day]
