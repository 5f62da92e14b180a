import pytest

from threadkeep import Bot, ScriptedModel, ThreadkeepError


def refusal(folder):
    with pytest.raises(ThreadkeepError) as caught:
        Bot(folder, model=ScriptedModel())
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[memory]\nbuget = 5", "memory.buget: there is no such key; did you mean 'budget'?"),
        ('[memory]\nstrategy = "all"', "memory.strategy: Input should be 'window', 'summary' or 'recall'"),
        ('[facts.code]\npattern = "\\d+"', "put a pattern in 'single quotes'"),
        ("[facts.code]\npattern = '(a'", "facts.code.pattern"),
        ('[intents.a]\nexamples = "hi"', "intents.a.examples: should be a list"),
        ('[intents.a]\nexamples = ["hi"]\nneeds = ["order"]', "did you mean 'order_id'?"),
        ('[intents.a]\nexamples = ["hi"]\ntool = "find"', "'find' is not a public function in tools.py"),
        ('[intents.a]\nexamples = ["hi"]\nreply = "Hi {who}"', "{who} cannot be filled in"),
        ('[routing]\nby = "examples"', "routing: there is no such key"),
        ('[handoff]\nhours = "whenever"', "whenever"),
        ('[wordings]\nunsur = "Hm."', "did you mean 'unsure'?"),
        ('name = "A"\npersona = "suport"\n[personas]\nsupport = "Be kind."', "did you mean 'support'?"),
        ('name = "A"\nname = "B"\n', "line 2"),
    ],
)
def test_a_mistake_in_bot_toml_is_named_with_its_file(write_bot, toml, cause):
    folder = write_bot(toml)
    assert str(folder / "bot.toml") in refusal(folder)
    assert cause in refusal(folder)


def test_a_broken_tool_file_is_named_with_its_line(write_bot):
    folder = write_bot()
    (folder / "tools.py").write_text("\nimport no_such_module")
    assert "tools.py, line 2: ModuleNotFoundError" in refusal(folder)


@pytest.mark.parametrize("mark", ["", "@tool()\n", "@tool(timeout=3)\n"])
def test_a_function_that_does_not_say_whether_it_needs_a_yes_stops_the_start(write_bot, mark):
    folder = write_bot()
    (folder / "tools.py").write_text(f"from threadkeep import tool\n{mark}def refund(order_id: str): ...")
    for part in ("tools.py", "refund does not say", "@tool(confirm=True)", "@tool(confirm=False)", "_refund"):
        assert part in refusal(folder)


async def test_a_helper_and_an_imported_function_need_no_mark_and_are_no_tools(open_bot, write_bot, model):
    folder = write_bot()
    (folder / "tools.py").write_text(
        "from json import dumps\nfrom threadkeep import tool\ndef _helper(): ...\n@tool(confirm=False)\ndef find(): ..."
    )
    await (await (await open_bot(folder)).start("ada")).send("Hello")
    assert {"dumps", "tool", "_helper", "find"} & {tool.name for tool in model.requests[0].tools} == {"find"}


def test_a_misspelt_template_is_suggested():
    assert "did you mean 'study-buddy'?" in refusal("studybuddy")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("TTL", "soon", "such as 90d"),
        ("MODEL", "gpt-6", "openai:NAME"),
        ("MODEL", "compatible:llama", "needs THREADKEEP_MODEL_URL"),
        ("STORE", "mysql://user:hunter2@host", "should start with sqlite://"),
        ("RATE_LIMIT", "30", "such as 30/minute"),
        ("JWT_SECRET", "hunter2", "needs THREADKEEP_JWT_ISSUER"),
        ("WEBHOOK_SECRET", "hunter2", "base64"),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"THREADKEEP_{name}", value)
    assert cause in refusal("study-buddy")
    assert "THREADKEEP_" in refusal("study-buddy")
    assert "hunter2" not in refusal("study-buddy")


async def test_files_saved_on_windows_read_the_same(tmp_path, model):
    (tmp_path / "bot.toml").write_bytes('\ufeffname = "Café"\r\n[memory]\r\nbudget = 500\r\n'.encode())
    (tmp_path / ".env").write_bytes('\ufeffthreadkeep_ttl = "7D"\r\n'.encode())
    async with Bot(tmp_path, model=model) as bot:
        state = (await (await bot.start("ada")).send("Hello")).conversation
    assert "You are Café" in model.prompt
    assert (state.retention.expires_at - state.updated_at).days == 7
