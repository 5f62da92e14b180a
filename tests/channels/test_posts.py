"""Whatever a reply holds, its parts fit the channel, and have markup that the service can read."""

from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from threadkeep.bot.config import load_config
from threadkeep.channels import markup
from threadkeep.channels.posts import Layout
from threadkeep.conversations.channels import MESSENGER
from threadkeep.core.conversation import Conversation, Message, now

PIECES = [
    "word",
    " ",
    ". ",
    "\n",
    "\n\n",
    "**",
    "*",
    "_",
    "`",
    "\n```\n",
    "<",
    "&",
    "🙂",
    "\n- ",
    "\n> ",
    "\n# ",
    "[",
    "]",
]
PIECES += ["](https://shop.test/a?b&c)", "![", "~~", "\n|a|b|\n|-|-|\n", "|"]
LAYOUT = Layout(
    Conversation("0" * 32, "ada", now(), now()),
    load_config("study-buddy"),
    replace(MESSENGER, characters=120),
    partial(markup.render, style=markup.HTML),
)


def posts_of(text):
    message = Message(1, "assistant", text, now())
    return [LAYOUT.post("id", message, *part).text for part in LAYOUT.parts(message)]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), min_size=20, max_size=200).map("".join))
def test_every_part_fits_and_is_well_formed(text):
    posts = posts_of(f"Hi {text}")
    assert "".join(posts).count("🙂") == text.count("🙂")
    for sent in map(LAYOUT.markup, posts):
        ElementTree.fromstring(f"<p>{sent}</p>")
        assert 0 < len(sent.encode("utf-16-le")) // 2 <= 120


def test_code_that_is_cut_in_two_stays_code_and_keeps_its_indentation():
    lines = [f"    print({number} * x * y)" for number in range(12)]
    posts = [LAYOUT.markup(post) for post in posts_of("\n".join(["```python", *lines, "```"]))]
    assert len(posts) > 1 and all(post.startswith("<pre>") and post.endswith("</pre>") for post in posts)
    assert [line for post in posts for line in post[5:-6].split("\n")] == lines
