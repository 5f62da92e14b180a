import asyncio
import json
import re
from pathlib import Path

import pytest

from tests.support.command import threadkeep
from tests.support.provider import Failure
from threadkeep import Bot
from threadkeep.search.terms import mentions

CHATTER = [
    {"role": ("user", "assistant")[n % 2], "content": f"The weather on day {n} was mild, with a breeze. " * 4}
    for n in range(60)
]
SMALL = "[memory]\nbudget = 2000"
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


def test_the_report_shows_what_each_strategy_kept(hosted, write_bot):
    asked = {"question": "Where do my parcels go? <script>", "answer": "Blue Gate"}
    file = write("chats.jsonl", {"id": "<img src=x>", "messages": WISH + CHATTER, "questions": [asked]})
    run = threadkeep("compare", write_bot(SMALL), file, "--price", "2,10")
    assert kept(run.output) == {"full": "1 of 1", "window": "0 of 1", "summary": "0 of 1", "recall": "1 of 1"}
    assert all("running summary" in request.text for request in hosted.requests)
    assert 'Keep strategy = "recall".' in run.output.splitlines()[-1]
    report = Path("compare.html").read_text()
    assert (report.count("<svg"), report.count("✗ lost")) == (2, 2)
    assert not re.search("<script|<img|https?:", report)


def test_our_export_is_read_and_no_questions_measure_nothing(hosted, model):
    async def talk():
        async with Bot("study-buddy", model=model) as bot:
            await (await bot.start("ada")).send("I'm Noor and I like otters.")

    asyncio.run(talk())
    threadkeep("export", "all.jsonl")
    shown = threadkeep("compare", "study-buddy", "all.jsonl", "--no-summaries").output
    assert (kept(shown), shown.count("not asked")) == ({}, 4)
    assert "was not measured" in shown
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
        ('{"messages": [], "question": []}', "did you mean 'questions'?"),
        ('{"messages": [{"role": "user", "contents": "Hi"}]}', "did you mean 'content'?"),
        ('{"messages": [], "questions": [{"question": "Who?", "answer": "Ed"}]}', "no message from a user"),
    ],
)
def test_a_line_that_cannot_be_read_is_named(line, cause):
    Path("chats.jsonl").write_text(f"{json.dumps({'messages': WISH})}\n\n{line}\n")
    refusal = threadkeep("compare", "chats.jsonl").code
    assert "chats.jsonl, line 3" in refusal
    assert cause in refusal


def said(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def input_tokens(output):
    """Each strategy's, in all and in its largest prompt."""
    rows = re.findall(r"^ ?(\w+) .*% +(\d+) +(\d+)", output.replace(",", ""), re.MULTILINE)
    return {name: (int(total), int(largest)) for name, total, largest in rows}


@pytest.mark.parametrize(
    ("words", "has", "lacks"),
    [
        ("Ed", "That is ED’s coat", "I asked"),
        ("M", "size M, please", "I'm here"),
        ("4", "a table for 4.", "4.5 or 1,400 or 44"),
        ("$72.00", "it was $72.00!", "$72.001"),
        ("4471", "ORD-4471", "44710"),
        ("19:00", "Time:19:00", "119:00"),
        ("東京", "私は東京に住んでいます", "京都"),
    ],
)
def test_an_answer_counts_only_as_whole_words(words, has, lacks):
    assert (mentions([has], words), mentions([lacks], words)) == (1, 0)


def test_the_rules_and_the_articles_keep_no_answer(hosted, write_bot):
    bot = write_bot(
        f'name = "Plain"\nrules = ["Ask for Zed."]\n{SMALL}', articles={"a.md": "# Parcels\nParcels go to the shed."}
    )
    asked = [{"question": "Where do parcels go?", "answer": words} for words in ("Zed", "shed", "no")]
    file = write("chats.jsonl", {"messages": said("Zed has a shed.", "Fine.") + CHATTER, "questions": asked})
    shown = threadkeep("compare", bot, file, "--no-summaries").output
    assert (kept(shown)["full"], kept(shown)["window"]) == ("2 of 3", "0 of 3")
    assert "its conversation never has" in shown


def test_the_full_history_pays_for_the_same_articles_and_lookups(hosted, write_bot):
    bot = write_bot(articles={"a.md": "# Parcels\n" + "Parcels are left in the shed by the gate. " * 20})
    asked, answer = said("Where are parcels left?", "In the shed.")
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find", "arguments": "{}"}}]}
    found = {"role": "tool", "tool_call_id": "1", "content": "Shed."}
    plain, looked_up = (
        input_tokens(threadkeep("compare", bot, write("chats.jsonl", messages), "--no-summaries").output)
        for messages in ([asked, answer], [asked, call, found, answer])
    )
    assert plain["full"] == pytest.approx(plain["window"], rel=0.02)
    for name in ("full", "recall"):
        assert looked_up[name][0] == pytest.approx(sum(plain[name]), rel=0.06)


@pytest.mark.parametrize(
    ("stray", "cause"),
    [
        ({"conversation": "chat-l"}, "the id 'chat-l'; did you mean 'chat-1'?"),
        ({"conversation_id": "chat-2"}, "did you mean 'conversation'?"),
        ({"answer": "Ed"}, "none has its answer"),
    ],
)
def test_no_question_is_dropped_in_silence(stray, cause):
    asked = {"question": "What did I say?", "answer": "asked"}
    file = write("chats.jsonl", {"id": "chat-1", "messages": said("I asked")})
    refusal = threadkeep("compare", file, "--questions", write("asked.jsonl", asked, asked | stray)).code
    assert "asked.jsonl, line 3" in refusal
    assert cause in refusal


@pytest.mark.parametrize(("failure", "calls"), [("bad_key", 1), ("server", 3)])
def test_a_model_that_cannot_summarise_stops_the_comparison(hosted, write_bot, failure, calls):
    hosted.respond = lambda _: Failure(failure)
    bot = write_bot("[memory]\nbudget = 1000")
    assert "--no-summaries" in threadkeep("compare", bot, write("chats.jsonl", CHATTER)).code
    assert (len(hosted.requests), Path("compare.html").exists()) == (calls, False)
