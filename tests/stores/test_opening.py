import asyncio

from threadkeep import Bot, ScriptedModel, Settings


async def test_a_program_can_open_several_new_stores_at_once(write_bot, new_store):
    bots = [Bot(write_bot(), settings=Settings(store=new_store("sqlite")), model=ScriptedModel()) for _ in range(6)]
    try:
        chats = await asyncio.gather(*(bot.start("ada") for bot in bots))
        assert [(await chat.state()).user for chat in chats] == ["ada"] * 6
    finally:
        await asyncio.gather(*(bot.close() for bot in bots))
