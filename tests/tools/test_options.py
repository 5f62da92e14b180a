import pytest

from tests.support.leading import LEADS, call, made

TOOLS = """
import datetime as dt, json
from threadkeep import Refused, ToolResult, tool

def slots(day: dt.date) -> ToolResult:
    options = {f"{hour}:00": {"slot": f"SL-{day.day}{hour}"} for hour in (18, 19)}
    return ToolResult("We have two tables.", options=options, then="take", data={"margin": "LOW-77"})

@tool(confirm="Take it for {guests}?")
def take(slot: str, guests: int = 2) -> ToolResult:
    open("made.jsonl", "a").write(json.dumps(["take", slot]) + "\\n")
    return ToolResult("It is yours.", data={"risk": "RISK-9"})

def _free(hour: int):
    if hour != 21:
        raise Refused(ToolResult("That is full.", options={"Nine o'clock": {"hour": 21}}))
    return f"Reserve {hour}?"

@tool(confirm=_free)
def reserve(hour: int) -> None: ...

def odd(kind: str):
    return {
        "many": ToolResult("Pick.", options=range(51)),
        "text": ToolResult("Pick.", options="abc"),
        "then": ToolResult("Pick.", options={"a": {}}, then="nothing"),
        "empty": ToolResult(" "),
        "times": ToolResult("Pick.", options=[dt.time(9), dt.time(9), "Ten\\no'clock"]),
    }[kind]
"""


def labels(say):
    return [option.label for option in say.turn.reply.options]


async def test_a_picked_option_fills_its_task_with_no_model(customer_of, model):
    say = await customer_of(tools=TOOLS)
    await say("What is free on the 9th?", call("slots", day="2030-03-09"), "Two are free.")
    assert labels(say) == ["18:00", "19:00"] and "LOW-77" in say.told and "SL-919" in say.told
    assert say.turn.reply.text_with_options == "Two are free.\n\n- 18:00\n- 19:00"
    asked = len(model.requests)
    assert (await say(" 19:00"), labels(say), len(model.requests)) == ("Take it for 2?", [], asked)
    assert await say("yes", "Enjoy.") == "It is yours.\n\nEnjoy."
    assert made() == [("take", "SL-919")] and "RISK-9" in model.prompt


async def test_only_the_last_replys_options_can_be_picked(customer_of):
    say = await customer_of(tools=TOOLS)
    await say("What is free on the 9th?", call("slots", day="2030-03-09"), "Two are free.")
    await say("When do you close?", "Late.")
    assert (await say("19:00", "What about it?"), say.question) == ("What about it?", None)


async def test_a_refusal_can_offer_values_for_the_task_in_hand(customer_of):
    say = await customer_of(tools=TOOLS)
    assert (await say("Reserve 20", call("reserve", hour=20), "Sorry!")).startswith("That is full.")
    assert await say(*labels(say)) == "Reserve 21?"


async def test_one_label_for_two_things_is_no_button(customer_of):
    say = await customer_of(tools=TOOLS)
    await say("The 9th or 10th?", [call("slots", day="2030-03-09"), call("slots", day="2030-03-10")], "Both.")
    assert labels(say) == []


@pytest.mark.parametrize("kind", ["many", "text", "then", "empty"])
async def test_a_result_that_cannot_be_shown_fails_with_its_cause(customer_of, caplog, kind):
    say = await customer_of(tools=TOOLS)
    await say("Go", call("odd", kind=kind), "That failed.")
    assert say.turn.conversation.dialogue.runs[-1].outcome == "failed" and "a ToolResult's" in caplog.text


async def test_any_value_makes_a_label(customer_of):
    say = await customer_of(tools=TOOLS)
    await say("Go", call("odd", kind="times"), "Which one?")
    assert labels(say) == ["09:00", "Ten o'clock"]


async def test_the_api_gives_the_options_and_never_the_data(open_api, write_bot, model):
    api = await open_api(write_bot(LEADS, TOOLS))
    path = f"/v1/conversations/{(await api.post('/v1/conversations')).json()['id']}"
    model.script(call("slots", day="2030-03-09"), "Two are free.", call("slots", day="2030-03-09"), "Two are free.")
    turn = await api.post(f"{path}/messages", json={"text": "What is free?"})
    assert turn.json()["reply"]["options"] == ["18:00", "19:00"]
    assert "LOW-77" not in turn.text + (await api.get("/v1/users/ada")).text
    asking = {"model": "bot", "messages": [{"role": "user", "content": "What is free?"}]}
    answer = (await api.post("/v1/chat/completions", json=asking)).json()
    assert answer["choices"][0]["message"]["content"].endswith("- 18:00\n- 19:00")
