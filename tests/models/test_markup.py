import pytest

from threadkeep.models.markup import VisibleText


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<response>It is 12.</response>", "It is 12."),
        ("Send <response>ok</response> back.", "Send <response>ok</response> back."),
    ],
)
def test_a_tag_around_the_whole_answer_is_left_out_and_xml_within_it_is_kept(written, shown):
    streamed = VisibleText()
    assert "".join([*map(streamed.feed, written), streamed.feed("", last=True)]) == shown
    assert VisibleText.of(written).text == shown
