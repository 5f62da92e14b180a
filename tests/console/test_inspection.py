from tests.console.test_overview import INTENTS, TOOLS
from tests.support.events import begin, say
from threadkeep import ToolCall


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
    assert seen["moves"] == ["Call: track(order_id='ORD-1111')", "Speak: model wording"]
    assert [call["answer"] for call in seen["calls"]] == ['track({"order_id": "ORD-1111"})', ""]
    assert sum(call["usage"]["input"] for call in seen["calls"]) == seen["usage"]["input"]

    await api.delete(f"{path}/facts/customer_name")
    (folder / "bot.toml").write_text((folder / "bot.toml").read_text().replace("Plain", "Renamed"))
    later = await open_api(folder)
    newest = f"{path}/messages/{(await say(later, path, 'And the plates?'))['reply']['id']}/inspection"
    again = (await later.get(at)).json()
    assert (again["forgotten"], list(again["facts"]), again["rules"]) == (
        ["customer_name"],
        ["order_id"],
        seen["rules"],
    )
    assert "Renamed" in (await later.get(newest)).json()["rules"]
