"""Guidance in a bot's folder, and expectations in plain words."""

import asyncio
import json

from tests.support.command import threadkeep
from tests.support.provider import Reply
from threadkeep import Bot
from threadkeep.chatbot import runtime_of
from threadkeep.console.draft import edit_draft, read_draft
from threadkeep.console.versions import new_piece

GUIDANCE = '''instructions = """
Be brief.

Say "kia ora"."""

[answers]
"Can I bring a dog?" = "Dogs are welcome on the terrace."
'''


def on_the_bot(folder, act):
    async def run():
        async with Bot(folder) as bot:
            return await act(runtime_of(bot))

    return asyncio.run(run())


def test_guidance_goes_from_the_folder_to_the_draft_and_back(write_bot, hosted):
    folder = write_bot()
    file = folder / "guidance.toml"
    file.write_bytes(GUIDANCE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "Changes in the draft: 2." in threadkeep("guidance", "load", folder).output
    assert (threadkeep("guidance", "save", folder).code, file.read_text()) == (0, "")
    on_the_bot(folder, lambda runtime: runtime.guidance.publish_draft("Dana", None))
    assert "version 1" in threadkeep("guidance", "save", folder).output
    assert "Changes in the draft: 0." in threadkeep("guidance", "load", folder).output

    file.write_text('greeting = "Hello"')
    threadkeep("guidance", "load", folder)
    draft = on_the_bot(folder, lambda runtime: read_draft(runtime.store))
    assert draft.guidance.model_dump(exclude_defaults=True) == {"greeting": "Hello"}
    edit = new_piece("greeting", "", "Hi", "Dana")
    on_the_bot(folder, lambda runtime: edit_draft(runtime.store, [edit], draft.revision))
    assert "Dana has an edit of the greeting" in threadkeep("guidance", "load", folder).code


def test_a_script_sees_the_folders_guidance_and_a_model_judges_what_should_happen(write_bot, hosted):
    folder = write_bot()
    (folder / "guidance.toml").write_text(GUIDANCE)
    (folder / "tests").mkdir()
    turn = '{ say = "Can I bring my dog?", should = "Welcome the dog" }'
    (folder / "tests/a.toml").write_text(f'[[conversations]]\nname = "Dogs"\nturns = [{turn}]')
    assert threadkeep("test", folder, "--record").code == 0
    assert threadkeep("test", folder, "--replay").code == 0

    hosted.judge = lambda request: Reply(json.dumps({"reason": "It says nothing of dogs.", "ok": False}))
    run = threadkeep("test", folder)
    assert run.code == 1
    for words in ("the judge says: It says nothing of dogs.", "Be brief.", "on the terrace"):
        assert words in run.output
