from collections import Counter

import pytest

from tests.console.test_overview import TOOLS
from tests.support.events import begin, say
from tests.support.leading import LEADS, Customer, call
from threadkeep.bot.config import load_config
from threadkeep.console.grouping import by_meaning
from threadkeep.evals.scripts import read_scripts
from threadkeep.search.embedder import load_embedder

WRAPPING = ("Do you offer gift wrapping?", "can I get it gift wrapped", "Is gift wrap available?")


@pytest.fixture
def folder(write_bot):
    return write_bot("[handoff]", TOOLS)


async def talk(api, *texts):
    path = await begin(api)
    for text in texts:
        turn = await say(api, path, text)
    return path, turn["reply"]


def naming(cases):
    return {"cases": [{name: case[name] for name in ("conversation", "kind", "message_id")} for case in cases]}


async def review(client):
    return (await client.get("/v1/review")).json()


async def test_questions_are_grouped_and_one_answer_serves_on_every_worker(open_api, folder, hire, model, eventually):
    api, other = await open_api(folder), await open_api(folder)
    dana = await hire(api, "Dana")
    for text in ("Who painted that ceiling in Rome?", *WRAPPING, WRAPPING[0]):
        model.script(call("no_answer"))
        await talk(api, text)
    await talk(api, "My sister loves the blanket that I bought her")
    wrapping, ceiling = (await review(dana))["unanswered"]
    assert (wrapping["text"] in WRAPPING, len(wrapping["cases"]), len(ceiling["cases"])) == (True, 4, 1)

    written = {"title": WRAPPING[0], "text": "Yes, gift wrapping is free."}
    at = "/v1/answers/" + (await dana.post("/v1/answers", json=written)).json()["id"]
    await dana.post("/v1/review", json=naming(wrapping["cases"]))
    assert (await review(dana))["unanswered"] == [ceiling]
    model.respond = lambda _: "Gift wrapping is free."
    for text in WRAPPING:
        assert [source["title"] for source in (await talk(api, text))[1]["sources"]] == [WRAPPING[0]]

    async def given(words):
        await talk(other, WRAPPING[2])
        return words in model.prompt

    async def withdrawn():
        return not await given("in paper")

    await eventually(lambda: given(written["text"]))
    await dana.put(at, json=written | {"text": "Yes, gift wrapping is in paper."})
    await eventually(lambda: given("in paper"))
    exported = (await api.get("/v1/answers.md")).text
    await dana.delete(at)
    await eventually(withdrawn)
    (folder / "knowledge").mkdir()
    (folder / "knowledge/answers.md").write_text(exported)
    await eventually(lambda: given("in paper"))


async def test_a_question_leaves_when_its_answer_is_published_and_returns_if_that_fails(open_api, folder, hire, model):
    api = await open_api(folder)
    dana = await hire(api, "Dana")

    async def ask(text):
        model.script(call("no_answer"))
        await talk(api, text)

    async def listed():
        return {case["text"] for group in (await review(dana))["unanswered"] for case in group["cases"]}

    await ask("do you offer gift wrapping")
    await ask(WRAPPING[1])
    await dana.post("/v1/answers", json={"title": WRAPPING[0], "text": "Yes, gift wrapping is free."})
    assert await listed() == {WRAPPING[1]}
    await ask(WRAPPING[0])
    assert await listed() == set(WRAPPING[:2])


@pytest.mark.parametrize(
    "questions",
    [
        ("Do you have a student discount?", "is there a discount for students", "Do you have a senior discount?"),
        ("Are you open on Sunday?", "open sundays?", "Are you open on Monday?"),
        ("Does it fit an iPhone 12?", "will it fit my iphone 12", "Does it fit an iPhone 15?"),
    ],
)
async def test_questions_that_differ_in_their_subject_are_kept_apart(questions):
    assert [sorted(rows) for rows in await by_meaning(questions, load_embedder())] == [[0, 1], [2]]


async def test_the_same_complaint_is_one_group(open_api):
    api = await open_api()
    for text in (*["My parcel arrived crushed"] * 3, "Who painted that ceiling in Rome?"):
        await api.post(f"{(await talk(api, text))[0]}/feedback", json={"helped": False})
    groups = Counter(case["group"] for case in (await review(api))["cases"]["not_helped"])
    assert groups == {"My parcel arrived crushed": 3, "Who painted that ceiling in Rome?": 1}


async def test_the_article_that_an_answer_would_contradict_is_found(open_api, write_bot):
    articles = {"returns.md": "# Returns\n\nYou can return an item within 30 days of delivery."}
    api = await open_api(write_bot(articles=articles))

    async def overlaps(title, text):
        found = await api.post("/v1/answers/overlaps", json={"title": title, "text": text})
        return [source["text"] for source in found.json()]

    assert await overlaps("How long do I have to return an item?", "You have 14 days.") == [
        "You can return an item within 30 days of delivery."
    ]
    assert await overlaps("Do you hire out llamas?", "We have no llamas.") == []


async def test_without_an_embedder_the_same_words_are_grouped():
    assert await by_meaning(["Open when?", "Gift wrap?", "do you gift wrap", "?!", "…"], None) == [
        [1, 2],
        [0],
        [3],
        [4],
    ]


async def test_all_else_that_went_wrong_is_listed_and_a_change_in_doubt_is_settled(
    open_api, folder, hire, model, store_url
):
    api = await open_api(folder, store=store_url)
    dana = await hire(api, "Dana")
    model.script(call("track", order_id="ORD-1111"), "Your order ORD-9999 is lost.")
    stopped, _ = await talk(api, "Where is my order ORD-1111?")
    await api.post(f"{stopped}/feedback", json={"helped": False})
    model.script(call("track", order_id="ORD-2222"))
    await talk(api, "Where is my order ORD-2222?")
    refund = call("refund", order_id="ORD-2222")
    model.script(refund)
    doubtful, _ = await talk(api, "I want a refund for ORD-2222", "yes")
    found = await review(dana)
    assert {kind: [(it["text"], it["detail"]) for it in cases] for kind, cases in found["cases"].items() if cases} == {
        "not_helped": [("Where is my order ORD-1111?", "")],
        "stopped": [("Where is my order ORD-1111?", "identifier: ORD-9999")],
        "tool_failed": [("Where is my order ORD-2222?", "track")],
    }
    [doubt] = found["in_doubt"]
    assert (doubt["tool"], doubt["arguments"]) == ("refund", {"order_id": "ORD-2222"})

    model.script(refund)
    assert (await say(api, doubtful, "I want a refund for ORD-2222"))["conversation"]["question"] != "confirm"
    at = f"{doubtful}/messages/{doubt['message_id']}/outcome"
    assert [(await dana.post(at, json={"happened": it})).status_code for it in (False, True)] == [200, 409]
    assert (await review(dana))["in_doubt"] == []
    model.script(refund)
    assert (await say(api, doubtful, "I want a refund for ORD-2222"))["conversation"]["question"] == "confirm"

    (folder / "tests").mkdir()
    (folder / "tests/saved.toml").write_bytes((await dana.get(f"{stopped}/test")).content)
    [(_, script)] = read_scripts(load_config(folder))
    assert (script.turns[0].say, script.turns[0].tools) == ("Where is my order ORD-1111?", ("track",))


async def test_an_edit_cannot_give_two_answers_one_title(open_api):
    api = await open_api()
    await api.post("/v1/answers", json={"title": "Dogs?", "text": "Yes."})
    at = "/v1/answers/" + (await api.post("/v1/answers", json={"title": "Cats?", "text": "No."})).json()["id"]
    assert (await api.put(at, json={"title": "dogs?", "text": "No."})).status_code == 409
    assert (await api.put(at, json={"title": "cats?", "text": "Yes."})).status_code == 200


async def test_a_change_in_doubt_names_the_customer_whom_a_guest_proved_to_be(open_api, write_bot, model):
    tools = """
from threadkeep import Pending, ToolContext

def verify(context: ToolContext) -> str:
    context.verify("ada")
    return "Verified."

@tool(confirm=True)
def refund() -> Pending:
    return Pending()
"""
    api = await open_api(write_bot(LEADS, tools))
    say = Customer(await api.bot.start("guest:1"), model)
    await say("I am Ada", call("verify"))
    await say("Refund me", call("refund"))
    await say("yes")
    [change] = (await api.get("/v1/review")).json()["in_doubt"]
    assert (change["user"], change["verified_as"]) == ("guest:1", "ada")
