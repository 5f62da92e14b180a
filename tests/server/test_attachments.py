"""Who can store, send and fetch a file, and how long it is kept."""

import base64
from datetime import timedelta

import pytest
import time_machine

from tests.support.databases import contents
from tests.support.events import begin
from tests.support.files import photo
from threadkeep.chatbot import runtime_of
from threadkeep.conversations import uploads
from threadkeep.core.conversation import now
from threadkeep.stores.transfer import export_lines, import_lines


async def upload(client, path, data=b"A secret turnip.", name="note.txt"):
    return await client.post(f"{path}/attachments", params={"name": name}, content=data)


async def test_a_file_is_sent_once_with_no_text_and_only_its_owner_and_the_team_can_fetch_it(api, visitor, stranger):
    ada, bob = await visitor(api), await visitor(api)
    path, bobs = await begin(ada), await begin(bob)
    file = (await upload(ada, path, photo("PNG") + bytes(2_000_000), "lamp.png")).json()
    for _ in range(2):
        turn = await ada.post(f"{path}/messages", json={"attachments": [file["id"]]}, headers={"Idempotency-Key": "1"})
        assert (turn.json()["message"]["attachments"], turn.json()["conversation"]["turns"]) == ([file], 1)
    del api.headers["Threadkeep-User"]
    at = f"{path}/attachments/{file['id']}"
    assert [(await client.get(at)).status_code for client in (ada, api, bob, stranger(api))] == [200, 200, 404, 401]
    assert (await bob.get(f"{bobs}/attachments/{file['id']}")).status_code == 404
    assert (await bob.post(f"{bobs}/messages", json={"attachments": [file["id"]]})).status_code == 400
    assert (await upload(bob, path)).status_code == 404


async def test_no_browser_runs_a_file_whatever_it_is_called(api):
    path = await begin(api)
    file = (await upload(api, path, b"<script>alert(1)</script><p>Hi", 'é";.html')).json()
    headers = (await api.get(f"{path}/attachments/{file['id']}")).headers
    assert (headers["content-type"], headers["x-content-type-options"]) == ("text/plain; charset=utf-8", "nosniff")
    assert headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A9%20%3B.txt"
    assert "sandbox" in headers["content-security-policy"]


async def test_an_operator_sends_a_file(api, model):
    path = await begin(api)
    await api.post(f"{path}/messages", json={"text": "Hello"})
    file = (await upload(api, path, name="label.txt")).json()
    reply = await api.post(f"{path}/replies", json={"attachments": [file["id"]], "operator": "Dana"})
    assert reply.json()["attachments"] == [file]
    await api.post(f"{path}/status", json={"status": "bot"})
    await api.post(f"{path}/messages", json={"text": "What did she send?"})
    assert "label.txt" in model.prompt and "turnip" not in model.prompt


async def test_each_limit_is_refused_with_its_cause(open_api, visitor, monkeypatch):
    ada = await visitor(api := await open_api(rate_limit="3/minute"))
    first, second = await begin(ada), await begin(ada)
    id = (await upload(ada, first, b"x" * 60)).json()["id"]
    assert "25,000,000" in (await upload(ada, first, bytes(25_000_001))).text
    assert "at most 10" in (await ada.post(f"{first}/messages", json={"attachments": [id] * 11})).text
    for limit, most in (("MAX_USER_BYTES", 100), ("MAX_NETWORK_BYTES_A_DAY", 100), ("MAX_IN_A_CONVERSATION", 0)):
        with monkeypatch.context() as patch:
            patch.setattr(uploads, limit, most)
            assert "limit for attachments" in (await upload(ada, second, b"y" * 60)).text
    assert [(await upload(ada, second, b"")).status_code for _ in range(3)] == [400, 400, 429]
    assert (await upload(api, await begin(api))).status_code == 200


async def test_a_file_that_is_never_sent_is_swept_and_the_rest_go_with_their_conversation(open_bot, store_url):
    bot = await open_bot(store=store_url, ttl="3d")
    chat = await bot.start("ada")
    sent, unsent = await chat.attach(b"A turnip", "sent.txt"), await chat.attach(b"A parsnip", "unsent.txt")
    await chat.send(attachments=[sent])
    assert b"parsnip" in contents(store_url)
    with time_machine.travel(now() + timedelta(days=2)):
        await bot.settle()
        assert b"parsnip" not in contents(store_url) and (await chat.attachment(sent.id)).data == b"A turnip"
        with pytest.raises(Exception, match="attach it again"):
            await chat.send(attachments=[unsent])
    with time_machine.travel(now() + timedelta(days=4)):
        await bot.settle()
        assert not contents(store_url)


async def test_a_file_is_exported_imported_and_erased_with_its_conversation(open_bot, store_url):
    chat = await (bot := await open_bot()).start("ada")
    files = [await chat.attach(photo(colour=colour), "lamp.jpg") for colour in ("red", "green", "white")]
    await chat.send(attachments=files)
    last = await chat.attachment(files[-1].id)
    [handed_over] = (await bot.export_user("ada"))["conversations"]
    assert base64.b64decode(handed_over["attachments"][-1]["data"]) == last.data
    other = await open_bot(store=store_url)
    await import_lines(runtime_of(other).store, [line async for line in export_lines(runtime_of(bot).store)])
    assert (await (await other.resume("ada", chat.id)).attachment(last.id)).data == last.data
    await other.erase_user("ada")
    assert not contents(store_url)
