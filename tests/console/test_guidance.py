"""Editing the guidance in a draft, publishing it, and taking it back."""

import asyncio

import pytest

from tests.support.leading import LEADS, TOOLS, call
from tests.support.puppet import text_of
from threadkeep import Bot, ThreadkeepError
from threadkeep.bot.guidance import Guidance
from threadkeep.chatbot import runtime_of
from threadkeep.stores.protocol import Record
from threadkeep.stores.records import mark_guidance_changed
from threadkeep.stores.transfer import export_lines, import_lines

DRAFT, VERSIONS = "/v1/guidance/draft", "/v1/guidance/versions"
RULED = 'rules = ["Never seat more than eight."]\n'


async def publish(client, **edits):
    assert (await client.put(DRAFT, json=edits)).status_code == 200
    return await client.post(VERSIONS, json={})


async def draft_of(client):
    return (await client.get(DRAFT)).json()


@pytest.fixture
def pot(write_bot):
    return write_bot(LEADS.replace("[handoff]", f"{RULED}[handoff]"), TOOLS)


async def test_a_draft_reaches_nobody_until_it_is_published_and_then_every_worker(
    open_api, pot, model, eventually, store_url
):
    api, other = await open_api(pot, store=store_url), await open_api(pot, store=store_url)
    chat = await other.bot.start("ada")
    edits = {"instructions": "Mention the terrace.", "greeting": "Kia ora!", "suggestions": ["Book a table"]}
    await api.put(DRAFT, json=edits)
    await api.put(DRAFT, json={"procedures": {"birthdays": "When: it is a birthday\nOffer cake."}})
    await chat.send("Where can we sit?")
    assert "terrace" not in model.prompt

    async def greeted():
        return (await other.get("/v1/bot")).json()["greeting"] == "Kia ora!"

    assert (await api.post(VERSIONS, json={})).json() == {"version": 1}
    await eventually(greeted)
    reply = (await chat.send("And in summer?")).reply
    assert model.prompt.index("more than eight") < model.prompt.index("terrace") < model.prompt.index("a birthday")
    inspected = await other.get(f"/v1/conversations/{chat.id}/messages/{reply.id}/inspection")
    assert inspected.json()["guidance_version"] == 1
    assert (await api.post(VERSIONS, json={})).json() == {"version": 1}


async def test_both_checks_see_the_instructions_below_the_folders_rules(open_api, pot, model):
    api = await open_api(pot)
    await publish(api, instructions="No bookings on Mondays.")
    chat = await api.bot.start("ada")
    model.script("Your table is booked and costs 40 dollars.", call("book", day="2031-03-03", guests=2))
    await chat.send("What does it cost?")
    await chat.send("Book 3 March 2031 for 2")
    seen = {request.schema["title"]: text_of(request) for request in model.checks}
    assert seen.keys() == {"check_claims", "check_rules"}
    assert all(text.index("more than eight") < text.index("on Mondays") for text in seen.values())


async def test_the_history_says_who_changed_what_and_any_version_can_be_restored(open_api, hire):
    api = await open_api()
    dana, sam = await hire(api, "Dana", "editor"), await hire(api, "Sam", "editor")
    await publish(dana, instructions="Be brief.", answers={"Dogs?": "Yes."})
    await dana.put(DRAFT, json={"instructions": "Be rude."})
    await publish(sam, answers={"dogs?": "", "Cats?": "No."})
    await sam.put(DRAFT, json={"greeting": "Unfinished"})
    assert (await dana.post(VERSIONS, json={"restore": 1})).json() == {"version": 3}

    restored, second, _ = (await api.get(VERSIONS)).json()["versions"]
    assert (restored["by"], restored["restored"], second["by"]) == ("Dana", 1, "Sam")
    told = [(it["by"], it["before"], it["after"]) for it in second["changes"]]
    assert told == [("Dana", "Be brief.", "Be rude."), ("Sam", "Yes.", ""), ("Sam", "", "No.")]
    draft = await draft_of(api)
    assert (draft["instructions"], draft["answers"]) == ("Be brief.", {"Dogs?": "Yes."})
    assert draft["greeting"] == "Unfinished"
    assert runtime_of(api.bot).config.definition.greeting is None
    assert (await dana.post(VERSIONS, json={"restore": 4})).status_code == 404
    assert [it["version"] for it in (await api.get(VERSIONS, params={"before": 3})).json()["versions"]] == [2, 1]


async def test_nobodys_edit_is_overwritten_unseen(open_api, hire):
    api = await open_api()
    dana, sam = await hire(api, "Dana", "editor"), await hire(api, "Sam", "editor")
    seen = await draft_of(sam)
    await dana.put(DRAFT, json={"instructions": "Be brief.", "answers": {"Dogs?": "Yes."}})
    assert (await sam.put(DRAFT, json=seen | {"instructions": "Be kind."})).status_code == 409
    assert "Dana has an edit" in (await sam.put(DRAFT, json={"instructions": "Be kind."})).text
    assert (await sam.post(VERSIONS, json={"revision": seen["revision"]})).status_code == 409
    assert (await sam.put(DRAFT, json=await draft_of(sam) | {"instructions": "Be kind."})).status_code == 200

    await sam.post("/v1/answers", json={"title": "Dogs?", "text": "Only guide dogs."})
    assert runtime_of(api.bot).guidance.in_use.model_dump(exclude_defaults=True) == {
        "answers": {"Dogs?": "Only guide dogs."}
    }
    assert "“Dogs?”" in (await dana.post(VERSIONS, json={})).json()["error"]["message"]
    assert (await publish(dana, answers={"Dogs?": "Yes."})).json() == {"version": 2}


async def test_what_is_published_at_once_on_several_workers_is_all_kept(open_api, store_url):
    apis = [await open_api(store=store_url) for _ in range(2)]
    adding = (apis[n % 2].post("/v1/answers", json={"title": f"Q{n}", "text": "A"}) for n in range(6))
    assert {answer.status_code for answer in await asyncio.gather(*adding)} == {200}
    assert len((await draft_of(apis[0]))["answers"]) == (await apis[1].get(VERSIONS)).json()["version"] == 6


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"instructions": "Mention the terrace. " * 400}, "do not fit"),
        ({"procedures": {"long": "When: asked\n" + "Offer cake. " * 900}}, "do not fit"),
        ({"procedures": {"Refunds": "When: asked\nPay."}}, "has a procedure of that name"),
        ({"procedures": {"quick": "When: asked\nTools: pay"}}, "is kept for the procedure “refunds”"),
        ({"procedures": {"typo": "When: asked\nTools: boook"}}, "did you mean 'book'"),
    ],
)
async def test_guidance_that_cannot_be_used_is_refused_at_publishing(open_api, write_bot, edits, cause):
    folder = write_bot(f"{LEADS}[memory]\nbudget = 4000", TOOLS)
    (folder / "procedures").mkdir()
    (folder / "procedures/refunds.md").write_text("When: a refund is wanted\nTools: pay\nAsk why.")
    api = await open_api(folder)
    assert cause in (await publish(api, **edits)).json()["error"]["message"]
    shown = (await api.get("/v1/guidance")).json()
    assert (shown["version"], cause in shown["problem"], list(shown["folder"]["procedures"])) == (0, True, ["refunds"])


def test_the_embedded_model_takes_only_the_instructions_that_fit_its_context(write_bot):
    publisher = runtime_of(Bot(write_bot())).guidance  # It is never opened, so no model is loaded.
    assert publisher.checked(Guidance(instructions="Mention the terrace. " * 100)).definition.rules
    with pytest.raises(ThreadkeepError, match="do not fit"):
        publisher.checked(Guidance(instructions="Mention the terrace. " * 900))


async def test_guidance_that_no_longer_suits_the_folder_fails_no_turn(
    open_api, open_bot, write_bot, pot, model, caplog
):
    await publish(await open_api(pot), instructions="Be brief.", procedures={"tables": "When: booking\nTools: book"})
    chat = await (await open_bot(write_bot(LEADS))).start("ada")
    await chat.send("Where can we sit?")
    assert "Be brief." in model.prompt
    assert "tables" not in model.prompt
    assert "no tool 'book'" in caplog.text


async def test_the_answers_of_an_older_release_are_the_first_published_state(open_api):
    api = await open_api()
    store = runtime_of(api.bot).store
    value = {"title": "Dogs?", "text": "Yes.", "by": "Dana", "at": "2026-01-05T10:00:00+00:00"}
    await store.write_record(None, Record("answer", "abc", value))
    await mark_guidance_changed(store)
    [before] = (await api.get("/v1/answers")).json()
    assert (before["id"], before["by"], (await draft_of(api))["answers"]) == ("abc", "Dana", {"Dogs?": "Yes."})

    edit = {"title": "Pets?", "text": "No.", "revision": before["revision"]}
    assert [(await api.put("/v1/answers/abc", json=edit)).status_code for _ in range(2)] == [200, 409]
    await api.post(VERSIONS, json={"restore": 0})
    assert [(it["id"], it["text"]) for it in (await api.get("/v1/answers")).json()] == [("abc", "Yes.")]


async def test_a_backup_has_the_versions_and_the_draft(open_api, new_store):
    api, restored = await open_api(), await open_api(store=new_store("sqlite"))
    await publish(api, instructions="Be brief.")
    await api.put(DRAFT, json={"greeting": "Unfinished"})
    await import_lines(runtime_of(restored.bot).store, [it async for it in export_lines(runtime_of(api.bot).store)])
    for at in (DRAFT, VERSIONS):
        assert (await restored.get(at)).json() == (await api.get(at)).json()
