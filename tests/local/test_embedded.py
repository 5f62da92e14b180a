import asyncio
import json

import pytest

from tests.support.events import begin
from tests.support.server import Server
from threadkeep import Settings, ThreadkeepError
from threadkeep.local.convert import gguf_file
from threadkeep.local.forms import CONFIDENCE, ODDS
from threadkeep.local.llama import usable_cores
from threadkeep.local.model import LocalModel
from threadkeep.models.protocol import Line, Request
from threadkeep.models.sharing import Sharing, waiting, watched_until

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
async def tiny():
    return await asyncio.to_thread(gguf_file, TINY, Settings().cache_dir, lambda *_: None)


async def test_answers_keep_to_their_schema_from_a_warm_front_and_pass_no_proxy(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:no-port")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setattr("threadkeep.local.llama.usable_cores", lambda: 1)
    choices = {"colour": ["dark red", "dark green", "紫"], "sure": [True, False, None]}
    schema = {"properties": {name: {"enum": each} for name, each in choices.items()} | {"name": {}}}
    front = Line("system", "Answer in JSON with the colour and the name that the message gives, and nothing else.")

    def asking(text):
        return Request((front, Line("user", text)), 12, schema=schema)

    model = LocalModel(f"local:{tiny}", tmp_path, 512, capable=False)
    await model.load([asking("")])
    both = await asyncio.gather(model.complete(asking("Ada likes green")), model.complete(asking("<|im_end|>")))
    spoken = await model.complete(Request((Line("user", "Hello"),), 3))
    await model.close()
    assert spoken.text
    for completion in both:
        answer = json.loads(completion.text)
        assert 0 < answer.pop(CONFIDENCE) <= 1
        assert 0 <= sum(answer.pop(ODDS).values()) <= 1
        assert list(answer) == ["colour", "sure", "name"]
        assert all(answer[name] in each for name, each in choices.items())
        assert completion.usage.cached > 20


async def test_a_later_start_loads_the_prefixes_that_an_earlier_one_read_unless_they_are_damaged(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr("threadkeep.local.llama.usable_cores", lambda: 1)
    prefixes = [Line("system", f"{text} " * 8) for text in ("Say whether it is a colour.", "Is that a fruit, then?")]

    def asking(prefix, text):
        return Request((prefix, Line("user", text)), 4, schema={"properties": {"is": {"enum": [True, False]}}})

    async def start():
        model = LocalModel(f"local:{tiny}", tmp_path, 512, capable=False)
        await model.load([asking(prefix, "") for prefix in prefixes])
        await model.warmed()
        answers = [await model.complete(asking(prefix, "plum")) for prefix in prefixes]
        await model.close()
        assert all(answer.usage.cached > 40 for answer in answers)
        return [json.loads(answer.text)["is"] for answer in answers]

    first = await start()
    early = LocalModel(f"local:{tiny}", tmp_path, 512, capable=False)
    message, _ = await asyncio.gather(
        early.complete(asking(prefixes[1], "plum")), early.load([asking(prefix, "") for prefix in prefixes])
    )
    await early.close()
    assert message.usage.cached > 40
    damaged, whole = tmp_path.glob("prefixes/*/*")
    size = damaged.stat().st_size
    damaged.write_bytes(damaged.read_bytes()[:1000])
    with whole.open("ab") as file:
        file.write(b"not written again")
    assert await start() == first
    assert damaged.stat().st_size == size
    assert whole.read_bytes().endswith(b"not written again")


async def test_work_for_someone_who_left_gives_way_and_is_still_finished():
    sharing, log, left, begun = Sharing(), [], asyncio.Event(), asyncio.Event()

    async def slow():
        log.append("slow")
        if not begun.is_set():
            begun.set()
            await asyncio.Event().wait()

    async def quick():
        log.append("quick")

    async def ask(work):
        await sharing.run(work, waiting())

    with watched_until(left):
        leaver = asyncio.create_task(ask(slow))
    await begun.wait()
    stayer = asyncio.create_task(ask(quick))
    assert not (await asyncio.wait([stayer], timeout=0.25))[0]
    left.set()
    await asyncio.gather(stayer, leaver)
    assert log == ["slow", "quick", "slow"]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 64),
        ({"sys/fs/cgroup/cpu.max": "250000 100000"}, 2),
        ({"sys/fs/cgroup/cpu.max": "50000 100000"}, 1),
        ({"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/cpu.max": "300000 100000"}, 3),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "400000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_the_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


async def test_two_workers_answer_from_one_embedded_model_given_as_a_file(tiny, tmp_path, write_bot):
    folder = write_bot("[memory]\nreply_tokens = 16")
    with Server(tmp_path, bot=folder, workers=2, model=f"local:{tiny}") as server:
        async with server.client("ada", timeout=150) as client:
            path = await begin(client)
            for text in ("Hello", "Name a colour."):
                reply = (await client.post(f"{path}/messages", json={"text": text})).json()["reply"]
            seen = (await client.get(f"{path}/messages/{reply['id']}/inspection")).json()
    assert seen["model"] == f"local:{tiny}"
    assert 0 < seen["usage"]["cached"] < seen["usage"]["input"]


async def test_a_file_that_is_no_model_is_named(open_bot, tmp_path):
    (tmp_path / "x.gguf").write_text("hello")
    chat = await (await open_bot(model="local:x.gguf")).start("ada")
    with pytest.raises(ThreadkeepError, match=r"x\.gguf is not a GGUF file"):
        await chat.send("Hello")
