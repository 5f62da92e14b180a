"""Arguments as models really write them."""

import pytest

from threadkeep.bot.config import load_config
from threadkeep.tools.arguments import check

TOOLS = '''
from pydantic import BaseModel
from threadkeep import tool

class Item(BaseModel):
    sku: str
    count: int = 1
    note: str | None = "none"

@tool(confirm=False)
def quote(item: Item | None = None, items: list[Item] = [], text: str = ""):
    """Quote a price."""
'''


@pytest.fixture
def checked(write_bot):
    folder = write_bot("")
    (folder / "tools.py").write_text(TOOLS)
    tool = load_config(folder).tools["quote"]
    return lambda **arguments: check(tool, arguments, lambda text: text)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"item": '{"sku": "a"}'}, {"item": {"sku": "a"}}),
        ({"items": '[{"sku": "a", "count": null}]'}, {"items": [{"sku": "a"}]}),
        ({"items": ['{"sku": "a"}']}, {"items": [{"sku": "a"}]}),
        ({"item": {"sku": "a", "count": None, "note": None}}, {"item": {"sku": "a", "note": None}}),
        ({"text": '{"sku": "a"}', "items": None}, {"text": '{"sku": "a"}'}),
    ],
)
def test_json_in_a_string_and_a_null_for_an_optional_value_are_understood(checked, given, meant):
    assert (checked(**given).valid, checked(**given).errors) == (meant, {})


@pytest.mark.parametrize("item", ['{"sku": ', {"sku": None}, "[" * 5000])
def test_what_is_still_wrong_is_refused(checked, item):
    assert list(checked(item=item).errors) == ["item"]
