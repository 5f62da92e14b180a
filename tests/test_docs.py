"""The manual's examples run, and its reference tables agree with the code."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import threadkeep
from tests.support import leading
from tests.support.command import threadkeep as command
from tests.support.leading import LEADS
from tests.support.provider import Reply
from tests.support.server import API_KEY, Server, environment
from tests.support.shopkeeper import shopkeeper
from threadkeep import Bot, ScriptedModel, Settings
from threadkeep.bot.definition import (
    Definition,
    FactRule,
    GuardRules,
    HandoffRules,
    Intent,
    KnowledgeRules,
    MemoryRules,
)
from threadkeep.core import telemetry
from threadkeep.core.errors import CODES
from threadkeep.evals.scripts import Customer, Script, StandIn, Step

ROOT = Path(__file__).parent.parent
FILES = {file.stem: file for file in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))}
PAGES = {name: file.read_text("utf-8") for name, file in FILES.items()}


def blocks(language, page):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def examples(language, opening=""):
    found = [(page, text) for page in PAGES for text in blocks(language, page) if re.match(opening, text)]
    assert found
    return pytest.mark.parametrize("text", [text for _, text in found], ids=[page for page, _ in found])


def first_column(page, pattern):
    return {
        name for cell in re.findall(r"^\| (.*?) \|", PAGES[page], re.MULTILINE) for name in re.findall(pattern, cell)
    }


def run(provider, *arguments):
    settings = environment(model="compatible:fake", model_url=provider.url)
    settings["PATH"] = f"{Path(sys.executable).parent}:{settings['PATH']}"
    done = subprocess.run(arguments, env=settings, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def knows_the_order(request):
    if "playing a customer" in request.text:
        return "yes [END]" if "Shall I" in request.text else "Please refund ORD-4417."
    answer = shopkeeper(request)
    return "That is about ORD-4471." if isinstance(answer, str) and "ORD-4471" in request.text else answer


@examples("python", r"(?!# \S+\.py)")
def test_a_python_example_runs(text, provider):
    provider.respond = lambda _: "It has shipped."
    assert ("It has shipped." in run(provider, sys.executable, "-c", text)) == ("print(" in text)


@examples("sh", "threadkeep (?!serve)")
def test_a_command_runs(text, provider):
    provider.respond = knows_the_order
    Path("chats.jsonl").write_text(blocks("json", "before-launch")[0])
    if "threadkeep export" in text:
        command("import", ROOT / "tests/stores/released/1.0/export.jsonl")
    assert run(provider, "bash", "-ec", text)


def test_the_curl_examples_get_a_reply_and_an_invitation(provider, tmp_path):
    with Server(tmp_path, provider) as server:
        printed = run(provider, "bash", "-ec", blocks("sh", "http-api")[0].replace("http://127.0.0.1:8000", server.url))
        invite = blocks("sh", "console")[0].replace("http://127.0.0.1:8000", server.url)
        assert "/console#invite=" in run(provider, "bash", "-ec", f"THREADKEEP_API_KEY={API_KEY}\n{invite}")
    assert json.loads(printed)["conversation"]["facts"]["order_id"]["value"] == "ORD-4471"


@examples("toml", "# bot.toml")
async def test_a_bot_example_answers(text, open_bot, tmp_path):
    (tmp_path / "bot.toml").write_text(text)
    assert (await (await (await open_bot(tmp_path)).start("ada")).send("Hello")).reply.text == "Of course."


@examples("python", "# tools.py")
async def test_a_tools_example_is_offered_to_the_model(text, open_bot, write_bot, model):
    await (await (await open_bot(write_bot(LEADS, text))).start("ada", attributes={"plan": "gold"})).send("Help me")
    assert {tool.name for tool in model.requests[0].tools} >= set(re.findall(r"^def (\w+)", text, re.MULTILINE))


async def test_the_hooks_example_has_the_first_and_the_last_word(open_bot, write_bot, model):
    (folder := write_bot(LEADS)).joinpath("hooks.py").write_text(blocks("python", "hooks")[0])
    say = leading.Customer(await (await open_bot(folder)).start("ada"), model)
    assert "pharmacist" in await say("How much can I take?", "Take 500 mg.")
    assert (await say("I can't breathe")).startswith("Call 999")


def test_the_tutorials_bot_passes_its_own_tests(provider, monkeypatch):
    for text, name in re.findall(
        r"^```\w+\n((?:#|<!--) (spokes/\S+).*?)^```", PAGES["tutorial"], re.DOTALL | re.MULTILINE
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")
    provider.script(
        Reply(calls=[("check_repair", {"ticket": "R-1042"})]),
        "It is ready to collect.",
        Reply(calls=[("book_service", {"day": "2030-03-06"})]),
        "See you then.",
    )
    monkeypatch.setenv("THREADKEEP_MODEL", "compatible:fake")
    monkeypatch.setenv("THREADKEEP_MODEL_URL", provider.url)
    assert command("test", "spokes").code == 0


async def test_the_tools_example_cancels_after_a_yes(open_bot, write_bot, model):
    bot = await open_bot(write_bot(LEADS, blocks("python", "tools")[0]))
    say = leading.Customer(await bot.start("priya"), model)
    await say("Cancel my order ORD-4471", leading.call("cancel_order", order_id="ORD-4471"))
    assert await say("yes", "Anything else?") == "I've cancelled ORD-4471.\n\nAnything else?"


@examples("toml", "# tests/")
def test_the_scripted_example_passes(text, provider, monkeypatch):
    provider.respond = knows_the_order
    monkeypatch.setenv("THREADKEEP_MODEL", "compatible:fake")
    monkeypatch.setenv("THREADKEEP_MODEL_URL", provider.url)
    command("new", "mine")
    Path("mine/tests/example.toml").write_text(text)
    assert command("test", "mine", "--only", "example").code == 0


@examples("ini")
def test_the_settings_example_is_valid(text):
    Path(".env").write_text(text)
    assert len(Settings().model_fields_set - {"cache_dir"}) == text.count("=")


def test_the_reference_tables_are_complete():
    names = {field.validation_alias or f"THREADKEEP_{name.upper()}" for name, field in Settings.model_fields.items()}
    assert first_column("settings", r"`(\w+)`") == names
    paths = threadkeep.create_app(Bot("study-buddy", model=ScriptedModel())).openapi()["paths"]
    assert first_column("http-api", r"`(\w+ /\S*)`") == {f"{verb.upper()} {at}" for at in paths for verb in paths[at]}
    assert first_column("python-api", r"`(\w+)`") == set(threadkeep.__all__)
    assert first_column("testing", r"`(\w+)`") == {
        key for it in (Script, Step, Customer, StandIn) for key in it.model_fields
    }
    metrics = {name.removesuffix("_total") for name in first_column("deployment", r"`(threadkeep_\w+)`")}
    assert metrics == {metric.name for metric in telemetry.registry.collect()}
    tables = {"memory": MemoryRules, "facts.NAME": FactRule, "intents.NAME": Intent}
    tables |= {"guard": GuardRules, "handoff": HandoffRules, "knowledge": KnowledgeRules}
    keys = {f"{table}.{key}" for table, shape in tables.items() for key in shape.model_fields}
    keys |= Definition.model_fields.keys() - {table.split(".")[0] for table in tables}
    files = {"bot.toml", "tools.py", "hooks.py", "rules.md", "guidance.toml", ".env"}
    assert first_column("bots", r"`([\w.]+)`") - files == keys


def test_each_error_is_listed_under_its_status():
    rows = re.findall(r"^\| ([\d, ]+) \|(.*)\|(.*)\|$", PAGES["http-api"], re.MULTILINE)
    listed = {
        code: (statuses, retryable)
        for statuses, *cells in rows
        for cell, retryable in zip(cells, (True, False), strict=True)
        for code in re.findall(r"`(\w+)`", cell)
    }
    assert listed.keys() == CODES.keys()
    assert all(str(it.status) in listed[code][0] and it.retryable == listed[code][1] for code, it in CODES.items())


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (FILES[page].parent / path).exists()
        headings = re.findall(r"^#+ (.*)", PAGES[Path(path).stem or page], re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
