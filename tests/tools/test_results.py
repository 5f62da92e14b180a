"""Whatever a tool returns, the model is told it truly and the customer never sees it raw."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.leading import call
from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import ToolRun
from threadkeep.memory.notes import cut
from threadkeep.models.tokens import count

HEAD = "import collections, datetime, decimal, json, sqlite3\ndef find():\n    "
ROWS = "db = sqlite3.connect(':memory:'); db.row_factory = sqlite3.Row; return db.execute('select 1 as n')"
MANY = "return {'shop': 'Leeds', 'items': [{'code': f'IT-{n:05}', 'name': 'mug'} for n in range(3000)]}"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (ROWS, '[{"n":1}]'),
        ("return [decimal.Decimal('19.90'), datetime.date(2031, 5, 2)]", '["19.90","2031-05-02"]'),
        ("return collections.namedtuple('Row', 'a b')(1, None)", '{"a":1,"b":null}'),
        ("return json.dumps({'secret': {'cost': 3}}, indent=2)", '{"secret":{"cost":3}}'),
        ("return str([{'cost': decimal.Decimal(3)}])", "[{'cost': Decimal('3')}]"),
        ("return str([(1, 'Ada')])", "[(1, 'Ada')]"),
        ("return 'Found: ' + json.dumps({'cost': 3})", 'Found: {"cost": 3}'),
        ("return []", "[]"),
        ("return 0", "0"),
    ],
)
async def test_data_is_told_truly_and_is_never_the_reply(customer_of, model, body, told):
    say = await customer_of(tools=HEAD + body)
    model.respond = lambda _: "It is ZX-99812."
    reply = await say("Find it", call("find"))
    assert [line.text for line in model.requests[-1].lines if line.answers] == [told]
    assert not set(reply) & set('{}[]"0123456789')


async def test_a_model_that_pastes_data_is_stopped(customer_of):
    say = await customer_of(tools=HEAD + "return {'cost': 3}")
    assert await say("Find it", call("find"), 'Here: {"cost": 3}', "It costs three.") == "It costs three."


async def test_a_long_result_is_cut_at_whole_items_and_can_be_read_on_in_a_later_turn(customer_of):
    say = await customer_of(tools=HEAD + MANY)
    await say("List them", call("find"), "There are many.")
    shown, mark = say.told.split("\n")
    items = json.loads(shown)["items"]
    assert f"items 1 to {len(items)} of 3000 are shown, and {3000 - len(items)} are left out" in mark
    assert len(say.turn.conversation.dialogue.runs[0].data) < 3000
    reply = await say("And the last?", call("read_result", id="1.1", start=3000), "IT-02999, after IT-00500.")
    assert (reply, "IT-02999" in say.told) == ("IT-02999, after IT-00500.", True)


ITEMS = st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 999) | st.text("xy ", max_size=9)), min_size=1)


@given(ITEMS, st.integers(130, 300))
def test_reading_on_gives_every_item_once_within_the_room(items, tokens):
    run, read = ToolRun("find", {}, "ok", id="1.1", data=json.dumps(items, separators=(",", ":"))), []
    while len(read) < len(items):
        text = cut(run, tokens, Wordings({}), len(read) + 1)
        assert count(text) <= tokens
        read += json.loads(text.partition("\n")[0])
    assert read == items
