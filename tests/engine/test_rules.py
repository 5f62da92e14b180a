"""A change is judged by the business's rules before it is offered, and procedures are opened when they apply."""

import json

import pytest

from tests.support.leading import LEADS, TOOLS, Customer, call, made
from threadkeep import Bot, ScriptedModel, ThreadkeepError
from threadkeep.bot.config import load_config

RULES = "# Cancelling\n\nNo booking is cancelled on its own day."
NO_SHOW = "# No-shows\n\nWhen: a guest did not come.\nTools: pay\n\n1. Ask why.\n2. Pay out half."
REFUSAL = json.dumps({"reason": "No booking is cancelled on its own day.", "ok": False})
OFFER = "Would you like me to get a person for you?"


@pytest.fixture
def write_rules(write_bot):
    def write(files, toml=""):
        folder = write_bot(LEADS + toml, TOOLS)
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder

    return write


@pytest.fixture
async def api(open_api, write_rules):
    return await open_api(write_rules({"rules.md": RULES, "procedures/no-show.md": NO_SHOW}))


@pytest.fixture
async def say(api, model):
    return Customer(await api.bot.start("ada", attributes={"plan": "gold", "_token": "secret-token"}), model)


def rules_checks(model):
    return [each for each in model.checks if each.schema_name == "check_rules"]


def refusing(request):
    return REFUSAL if request.schema_name == "check_rules" else True


async def test_the_check_sees_the_rules_first_and_then_the_conversation_the_customer_and_the_change(say, model):
    await say("What is free?", call("free_slots", day="2031-05-02"), "One table.")
    calls = [call("free_slots", day="2031-05-03"), call("cancel", reference="TB-1111")]
    assert (await say("Cancel TB-1111", calls, "")).endswith("Cancel TB-1111?")
    [check] = rules_checks(model)
    rules, record = check.lines
    *conversation, who, change = map(json.loads, record.text.splitlines())
    assert RULES in rules.text and check.stable == 1
    assert [each["arguments"]["day"] for each in conversation if "tool" in each] == ["2031-05-02", "2031-05-03"]
    assert who["customer_is"] == {"id": "ada", "plan": "gold"} and "NZ" in who["now"]
    assert (change["proposed_change"], change["arguments"]) == ("cancel", {"reference": "TB-1111"})


async def test_a_refusal_goes_back_to_the_model_is_no_dead_end_and_is_shown_to_the_team(say, api, model):
    model.judge = refusing
    reply = await say("Cancel TB-1111", call("cancel", reference="TB-1111"), "It is too late for that.")
    assert reply == f"It is too late for that. {OFFER}" and "on its own day" in say.told
    inspection = (await api.get(f"/v1/conversations/{say.chat.id}/messages/2/inspection")).json()
    assert [(run["outcome"], run["data"]) for run in inspection["tool_runs"]] == [
        ("forbidden", "No booking is cancelled on its own day.")
    ]
    [case] = (await api.get("/v1/review")).json()["cases"]["forbidden"]
    assert case["detail"] == "cancel: No booking is cancelled on its own day."
    await say("yes")
    assert (say.turn.conversation.status, made()) == ("waiting", [])


async def test_the_model_can_look_up_what_was_missing_and_try_again(say, model):
    model.judge = lambda request: "2031-05-02" in request.lines[1].text or REFUSAL
    cancel = call("cancel", reference="TB-1111")
    assert await say("Cancel TB-1111", cancel, call("free_slots", day="2031-05-02"), cancel) == "Cancel TB-1111?"


async def test_a_model_that_insists_gets_two_checks(say, model):
    model.judge, model.respond = refusing, lambda _: call("cancel", reference="TB-1111")
    assert await say("Cancel TB-1111") == f"Sorry, our rules don't let me do that here. {OFFER}"
    assert len(rules_checks(model)) == 2


@pytest.mark.parametrize("answer", [ThreadkeepError("model_unavailable", retry_after=600), "Looks fine to me."])
async def test_a_change_that_cannot_be_checked_is_not_offered(say, model, answer):
    model.judge = lambda _: answer
    with pytest.raises(ThreadkeepError) as failure:
        await say("Cancel TB-1111", call("cancel", reference="TB-1111"))
    assert failure.value.retryable and (await say.chat.state()).dialogue.question.kind == "person"


@pytest.mark.parametrize(("files", "toml"), [({}, ""), ({"rules.md": RULES}, "[guard]\ncheck_rules = false")])
async def test_no_check_is_paid_for_without_rules_or_when_it_is_off(open_bot, write_rules, model, files, toml):
    say = Customer(await (await open_bot(write_rules(files, toml))).start("ada"), model)
    assert (await say("Cancel TB-1111", call("cancel", reference="TB-1111")), model.checks) == ("Cancel TB-1111?", [])


async def test_a_procedure_is_listed_then_opened_and_holds_its_tool(say, model):
    pay = call("pay", reference="TB-1111", amount=20)
    reply = await say("I missed TB-1111", pay, call("open_procedure", name="no-show"), pay)
    first, refused, opened = model.requests[:3]
    assert "- no-show: a guest did not come." in first.lines[0].text and "Pay out half" not in first.lines[0].text
    assert "only within the procedure no-show" in refused.lines[-1].text
    assert "Pay out half" in opened.lines[-1].text and reply.startswith("Pay out on TB-1111?")
    [check] = rules_checks(model)
    assert ["Pay out half" in line.text for line in check.lines] == [True, False]
    await say("Why half?", "That is our way.")
    last = model.requests[-1]
    assert (last.tools, last.lines[: len(opened.lines)]) == (first.tools, opened.lines)
    assert model.prompt.count("Pay out half") == 1


@pytest.mark.parametrize(
    "text",
    [
        NO_SHOW,
        b"\xef\xbb\xbf" + NO_SHOW.replace("\n", "\r\n").encode(),
        '---\nwhen: "a guest did not come."\ntools: [pay]\n---\n- Ask why.',
        "---\nwhen: a guest did not come.\ntools:\n  - pay\n---\n1. Ask why.",
        "**WHEN:** a guest did not come.\n\n**Tools**: `pay`\n\n- Ask why.\n- Pay out half.",
        "# a guest did not come.\n\nTool: pay",
    ],
)
def test_a_procedure_is_read_however_it_is_typed(write_rules, text):
    procedure = load_config(write_rules({"Procedures/No-show.MD": text})).procedures["No-show"]
    assert (procedure.when, procedure.tools) == ("a guest did not come.", ("pay",))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("procedures/a.md", "When: always\nTools: cancle", "a.md: Tools: the bot has no tool 'cancle'.*cancel"),
        ("procedures/a.md", " \n", "a.md: say when it applies"),
        ("procedures/a.docx", "When: always", "a.docx: a procedure must be Markdown"),
        ("RULES.md", "Café".encode("utf-16"), "RULES.md: save it as UTF-8"),
        ("rules.md", "x" * 200_001, "the limit is 200,000"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_used_stops_the_start(write_rules, name, text, cause):
    with pytest.raises(ThreadkeepError, match=cause):
        Bot(write_rules({name: text}), model=ScriptedModel())
