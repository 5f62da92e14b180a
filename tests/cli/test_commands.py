import asyncio
import socket
import subprocess
import sys

from tests.support.command import threadkeep
from tests.support.provider import Failure
from tests.support.server import COMMAND, environment
from threadkeep import Bot, Settings


def test_help_loads_no_model_or_numeric_library():
    run = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "onnxruntime", "xllamacpp", "pydantic_ai", "sqlalchemy", "fastapi"}
    assert "serve" in run.stdout


def test_a_new_bot_is_a_whole_copy_and_replaces_nothing(tmp_path):
    assert threadkeep("new", "mine").code == 0
    assert {path.name for path in (tmp_path / "mine").iterdir()} >= {"bot.toml", "tools.py", "knowledge", "tests"}
    assert "not empty" in threadkeep("new", "mine", "--template", "study-buddy").code
    assert "did you mean 'shop'" in threadkeep("new", "other", "--template", "shops").code


def test_a_busy_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = threadkeep("serve", "--port", taken.getsockname()[1]).code
    assert "address already in use" in refusal
    assert "\n" not in refusal


def test_the_terminal_chat_retries_and_shows_no_control_character(provider):
    provider.script(Failure("rate_limit", retry_after=600), "Hello \x1b[2Jthere.")
    settings = environment(model="compatible:fake", model_url=provider.url)
    run = subprocess.run(
        [*COMMAND, "chat", "study-buddy"], input="Hi\n/retry\n", env=settings, capture_output=True, text=True
    )
    assert "You: Hi\nCompass: " in run.stdout and "Type /retry" in run.stdout
    assert "Compass: Hello [2Jthere." in run.stdout
    assert run.returncode == 0


def test_export_and_import_move_a_store(monkeypatch, model, tmp_path):
    async def talk(text, **settings):
        async with Bot("study-buddy", model=model, settings=Settings(**settings)) as bot:
            await (await bot.start("ada")).send(text)

    asyncio.run(talk("I'm Noor."))
    assert threadkeep("export", "all.jsonl").code == 0
    assert (tmp_path / "all.jsonl").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("THREADKEEP_STORE", "sqlite:///other.db")
    assert "Imported 1 " in threadkeep("import", "all.jsonl").output
    asyncio.run(talk("Hello again"))
    assert "Noor" in model.prompt
    assert "No such file" in threadkeep("import", "missing.jsonl").code
