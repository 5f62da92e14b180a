from tests.support.leading import LEADS, call

TOOLS = """
def show(user) -> str:
    return f"As {user.attributes['_role']}, with {user.attributes['_pin']}, for order 148219."
"""


async def test_a_short_private_attribute_is_hidden_unless_it_is_an_ordinary_word(open_bot, write_bot, model):
    chat = await (await open_bot(write_bot(LEADS, TOOLS))).start("ada", attributes={"_pin": "4821", "_role": "admin"})
    model.script(call("show"))
    await chat.send("Show me")
    assert "As admin, with [hidden], for order 148219." in model.prompt
