import asyncio
import json
import re
from pathlib import Path

import pytest

from tests.support.command import threadkeep
from threadkeep import Bot

CHATTER = [
    {"role": ("user", "assistant")[n % 2], "content": f"The weather on day {n} was mild, with a breeze. " * 4}
    for n in range(100)
]
WISH = [
    {"role": "system", "content": "Be kind."},
    {"role": "User", "content": [{"type": "text", "text": "Refund ORD-4417, and leave parcels by the blue gate."}]},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "user", "content": "yes"},
]


def write(name, *lines):
    Path(name).write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)))
    return name


def kept(output):
    return dict(re.findall(r"(full|window|summary|recall) +(\d+ of \d+)", output))


def test_the_report_shows_what_each_strategy_kept(hosted):
    asked = {"question": "Where do my parcels go? <script>", "answer": "Blue Gate"}
    file = write("chats.jsonl", {"id": "<img src=x>", "messages": WISH + CHATTER, "questions": [asked]})
    run = threadkeep("compare", file, "--price", "2,10")
    assert kept(run.output) == {"full": "1 of 1", "window": "0 of 1", "summary": "0 of 1", "recall": "1 of 1"}
    assert all("running summary" in request.text for request in hosted.requests)
    report = Path("compare.html").read_text()
    assert (report.count("<svg"), report.count("✗ lost")) == (2, 2)
    assert not re.search("<script|<img|https?:", report)


def test_our_export_is_read_and_asked_for_its_facts(hosted, model):
    async def talk():
        async with Bot("study-buddy", model=model) as bot:
            await (await bot.start("ada")).send("I'm Noor and I like otters.")

    asyncio.run(talk())
    threadkeep("export", "all.jsonl")
    assert set(kept(threadkeep("compare", "study-buddy", "all.jsonl", "--no-summaries").output).values()) == {"1 of 1"}
    assert "What is my name? (Noor)" in Path("compare.html").read_text()
    questions = write("asked.jsonl", {"question": "What do I like?", "answer": "otters"})
    assert threadkeep("compare", "study-buddy", "all.jsonl", "--questions", questions).code == 0
    assert "What do I like? (otters)" in Path("compare.html").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [', "not JSON"),
        ('{"messages": [{"role": "bot"}]}', "messages.0.role"),
        ("{}", "messages"),
        ("5", "object"),
    ],
)
def test_a_line_that_cannot_be_read_is_named(line, cause):
    Path("chats.jsonl").write_text(f"{json.dumps({'messages': WISH})}\n\n{line}\n")
    refusal = threadkeep("compare", "chats.jsonl").code
    assert "chats.jsonl, line 3" in refusal
    assert cause in refusal
