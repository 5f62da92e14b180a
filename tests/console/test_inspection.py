import re
from typing import get_args

from tests.console.test_overview import INTENTS, TOOLS
from tests.support.events import begin, say
from threadkeep import ToolCall
from threadkeep.chatbot import runtime_of
from threadkeep.stores.protocol import Kind


def sent(seen):
    return [(line["role"], line["text"], len(line["calls"])) for line in seen["prompt"]]


async def test_the_inspector_shows_all_that_the_model_was_given_and_each_step(open_api, write_bot, model):
    folder = write_bot(f"{INTENTS}\n", TOOLS, {"mugs.md": "# Mugs\n\nOur mugs are stoneware."})
    api = await open_api(folder)
    path = await begin(api)
    await say(api, path, "My name is Priya. Where is my order ORD-1111?")
    await api.post(f"{path}/replies", json={"text": "I will send a voucher."})
    await api.post(f"{path}/status", json={"status": "bot"})
    model.script(ToolCall("1", "track", {"order_id": "ORD-1111"}), "They are stoneware.")
    at = f"{path}/messages/{(await say(api, path, 'What are your mugs made of?'))['reply']['id']}/inspection"
    seen, request = (await api.get(at)).json(), model.requests[-1]

    assert "Never invent" in seen["rules"]
    assert request.lines[0].text.startswith(seen["rules"])
    assert seen["tools"] == [tool.name for tool in request.tools]
    assert seen["promises"] == ["I will send a voucher."]
    assert [each["message_id"] for each in seen["window"]] == [1, 2, 3, 4]
    assert seen["notes"]
    shown = [*seen["notes"], *(each["text"] for each in seen["window"]), seen["passages"][0]["source"]["text"]]
    assert all(text in model.prompt for text in shown)
    assert [run["result"] for run in (*seen["earlier_results"], *seen["tool_runs"])] == ["It has shipped."] * 2
    assert sent(seen) == [(line.role, line.text, len(line.calls)) for line in request.lines]
    assert seen["moves"] == ["Call: track(order_id='ORD-1111')", "Speak: model wording"]
    answers = [call["answer"] for call in seen["calls"] if call["purpose"] == "reply"]
    assert answers == [
        'track({"order_id": "ORD-1111"})',
        "",
    ]
    assert sum(call["usage"]["input"] for call in seen["calls"]) == seen["usage"]["input"]

    await api.delete(f"{path}/facts/customer_name")
    (folder / "bot.toml").write_text((folder / "bot.toml").read_text().replace('"Plain"', '"Renamed"\nid = "Plain"'))
    later = await open_api(folder)
    newest = f"{path}/messages/{(await say(later, path, 'And the plates?'))['reply']['id']}/inspection"
    again = (await later.get(at)).json()
    assert (again["forgotten"], list(again["facts"]), again["rules"]) == (
        ["customer_name"],
        ["order_id"],
        seen["rules"],
    )
    assert "Renamed" in (await later.get(newest)).json()["rules"]


async def test_a_stopped_draft_is_shown_with_what_the_model_was_then_told(open_api, model):
    api = await open_api("shop")
    path = await begin(api)
    model.script("Your order is ORD-9999.", "Then it is ORD-8888.")
    reply = (await say(api, path, "I have lost the number of that thing."))["reply"]
    seen, request = (await api.get(f"{path}/messages/{reply['id']}/inspection")).json(), model.requests[-1]
    assert sent(seen) == [(line.role, line.text, 0) for line in request.lines]
    assert seen["stopped_drafts"] == [
        {"text": "Your order is ORD-9999.", "told": request.lines[-1].text},
        {"text": "Then it is ORD-8888.", "told": ""},
    ]


async def test_every_prompt_of_a_long_chat_is_shown_as_it_was_sent_and_only_its_parts_are_counted(
    open_api, write_bot, model
):
    api = await open_api(write_bot("[memory]\nbudget = 1500", TOOLS, {"mugs.md": "# Mugs\n\nOur mugs are stoneware."}))
    path, prompts = await begin(api), {}
    asked = ("Where is ORD-11{:02}?", "What is mug {} made of?", "My garden has {} roses. " * 9, "How many roses, {}?")
    for turn in range(24):
        model.script(*[ToolCall(f"c{turn}", "track", {"order_id": f"ORD-11{turn:02}"})] * (turn % 4 == 0))
        reply = (await say(api, path, asked[turn % 4].format(*[turn] * 9)))["reply"]
        prompts[reply["id"]] = [(line.role, line.text, len(line.calls)) for line in model.requests[-1].lines]
        await api.bot.settle()
    fields = {"articles": "passages", "results": "earlier_results"}
    counted = set()
    for id, prompt in prompts.items():
        seen = (await api.get(f"{path}/messages/{id}/inspection")).json()
        assert sent(seen) == prompt
        seen["earlier_results"] += seen["tool_runs"]
        assert all(seen[fields.get(part, part)] for part in seen["parts"] if part != "message")
        counted |= seen["parts"].keys()
    assert counted >= {"summary", "recalled", "facts", "results", "articles"}


async def test_what_is_forgotten_or_erased_is_shown_nowhere_and_leaves_no_copy(open_api, write_bot):
    api = await open_api(write_bot('[memory]\nscope = "user"'))
    first = await api.bot.start("ada", messages=[{"role": "user", "text": "The spare key is under the gnome."}])
    chat = await api.bot.start("ada")
    await chat.set_fact("allergy", "walnuts")
    at = f"/v1/conversations/{chat.id}/messages/{(await chat.send('Where is the spare key?')).reply.id}/inspection"
    prompt = str(sent((await api.get(at)).json()))
    assert all(word in prompt for word in ("gnome", "walnuts"))

    await first.erase()
    await chat.set_fact("allergy", None)
    store, state = runtime_of(api.bot).store, await chat.state()
    stored = [state, *[await store.derived(state, kind, 0, 99) for kind in get_args(Kind)]]
    assert not re.search("gnome|walnuts", (await api.get(at)).text + repr(stored))
