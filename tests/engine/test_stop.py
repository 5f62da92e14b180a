"""Stop frees the model, and hides nothing that was done."""

import asyncio

from tests.support.provider import Failure
from tests.support.puppet import Pause
from threadkeep import ToolCall

SLOW_TOOL = """
import asyncio, pathlib
from threadkeep import tool

@tool(confirm=True)
async def cancel(order_id: str):
    pathlib.Path("begun").touch()
    while not pathlib.Path("go on").exists():
        await asyncio.sleep(0.02)
    return {"cancelled": order_id}
"""


async def test_a_stop_on_another_worker_keeps_what_was_shown_and_ends_the_queue(open_bot, model, eventually):
    chat = await (await open_bot()).start("ada")
    elsewhere = await (await open_bot()).resume("ada", chat.id)
    model.script(pause := Pause("Once there was a fox. It lived in a wood. And th"))

    async def streamed():
        return [event async for event in chat.stream("Tell me a story")]

    async def both_wait():
        return len((await chat.state()).inbox.queue) == 2

    first = asyncio.create_task(streamed())
    await pause.reached.wait()
    second = asyncio.create_task(chat.send("And another"))
    await eventually(both_wait)
    await elsewhere.stop()
    events = await first
    assert events[-1].message.text == "Once there was a fox. It lived in a wood.\n\n(Stopped.)"
    assert ((await second).reply.text, len(model.requests)) == ("(Stopped.)", 1)
    assert (await chat.send("Hello")).reply.text == "Of course."


async def test_a_stop_hangs_up_on_the_provider(open_bot, provider, eventually):
    provider.script(Failure("hang"))
    chat = await (await open_bot(model="compatible:fake", model_url=provider.url)).start("ada")
    sending = asyncio.create_task(chat.send("Tell me a story"))
    await eventually(lambda: provider.requests)
    await chat.stop()
    assert (await sending).reply.text == "(Stopped.)"
    await eventually(lambda: provider.requests[0].abandoned)


async def test_a_change_that_is_running_finishes_and_is_told(open_bot, write_bot, model, tmp_path, eventually):
    model.script(ToolCall("1", "cancel", {"order_id": "ORD-4471"}))
    chat = await (await open_bot(write_bot("", SLOW_TOOL))).start("ada")
    await chat.send("cancel my order ORD-4471")
    sending = asyncio.create_task(chat.send("yes"))
    await eventually((tmp_path / "begun").exists)
    await chat.stop()
    (tmp_path / "go on").touch()
    turn = await sending
    assert [run.outcome for run in turn.conversation.dialogue.runs if run.changes] == ["ok"]
    assert turn.reply.text == "That's done.\n\n(Stopped.)"
