"""Write a new set of stores with this release: `python -m tests.stores.released VERSION`.

With `unsent/VERSION`, they hold one conversation whose emails could not be delivered.
"""

import asyncio
import base64
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import redis

from tests.stores.test_released import shop_with_claims
from tests.support.databases import Postgres, Redis, program
from tests.support.files import photo
from tests.support.leading import Customer, call
from tests.support.puppet import Puppet
from tests.support.server import free_port
from threadkeep import Bot, Settings, ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.console.draft import edit_draft
from threadkeep.console.versions import new_piece
from threadkeep.server.accounts import Accounts
from threadkeep.stores import store_at
from threadkeep.stores.protocol import Record
from threadkeep.stores.transfer import export_lines, import_lines


async def talk(url):
    """Three conversations and a team, which between them use the kinds of data that a store keeps."""
    model = Puppet()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["THREADKEEP_TEST_DIR"] = scratch  # For the shop's own file of refunds.
        async with Bot(shop_with_claims(Path(scratch)), settings=Settings(store=url, ttl=None), model=model) as bot:
            await ask_for_refunds(bot, model)
            await ask_for_a_person(bot, model)
            await set_up_the_team(runtime_of(bot))
            await claim_for_damage(bot, model)
            await bot.settle()
            store = runtime_of(bot).store
            for record in [each async for each in store.records() if each.expires_at]:
                await store.write_record(record, replace(record, expires_at=None))  # The stores are read years later.


async def ask_for_refunds(bot, model):
    model.summarise = lambda _: 'Priya chatted.\nFACT drop_off: "behind the blue gate"'
    history = [{"role": "user", "text": "I'm Priya 🙂. Leave parcels behind the blue gate.", "at": "2020-01-02T03:04Z"}]
    history += [{"role": role, "text": "It is a fine day for a walk. " * 30} for role in ("assistant", "user") * 3]
    chat = await bot.start("priya", messages=history, attributes={"plan": "gold"})
    for text, steps in {
        "Where is ORD-4417?": [call("look_up_order", order_id="ORD-4417")],
        "sorry, it's ORD-4471": [call("look_up_order", order_id="ORD-4471")],
        "Is there a warranty?": [],
        "Refund my order": [call("refund_order", order_id="ORD-4471")],
        "yes": [],
    }.items():
        model.script(*steps)
        await chat.send(text, key=text)
        await bot.settle()
    await chat.reply_as("Dana", "I'll send a voucher.")
    await chat.set_status("bot")
    await Customer(chat, model)("Please refund ORD-5023", call("refund_order", order_id="ORD-5023"))


async def ask_for_a_person(bot, model):
    chat = await bot.start("guest:1", persona="sales")
    model.script(ThreadkeepError("model_refused"))
    await asyncio.gather(chat.send("你好"), return_exceptions=True)
    await chat.send("I want a human")
    await runtime_of(bot).store.write_record(None, Record("thread", "7", {"id": chat.id}, "guest:1"))


async def set_up_the_team(runtime):
    accounts = Accounts(runtime.store, Settings())
    _, code = await accounts.invite("Dana", "operator", "new")
    await accounts.accept("Dana", code, "a long password")
    await runtime.answers.add("Do you engrave lamps?", "We engrave up to twelve letters.", "Dana")
    await edit_draft(runtime.store, [new_piece("instructions", "", "Call a parcel a package.", "Dana")], None)
    await runtime.guidance.publish_draft("Dana", None)
    await edit_draft(runtime.store, [new_piece("greeting", "", "Happy new year!", "Dana")], None)


async def claim_for_damage(bot, model):
    chat = await bot.start("marcus")
    files = [await chat.attach(photo(), "lamp.jpg"), await chat.attach(b"Paid at the Leeds counter", "receipt.txt")]
    model.script(call("claim_for_damage", photo="lamp.jpg"))
    await chat.send("My lamp came broken", attachments=files)
    await chat.send("yes")


async def leave_unsent(url):
    """The mail server is down while a customer asks for a person and is answered."""
    mail = {"smtp_url": f"smtp://127.0.0.1:{free_port()}", "mail_from": "bot@shop.test"}
    settings = Settings(store=url, ttl=None, operator_emails="desk@shop.test", **mail)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bot.toml").write_text('name = "Desk"\n[memory]\nstrategy = "window"\n[handoff]')
        async with Bot(folder, settings=settings, model=Puppet()) as bot:
            chat = await bot.start("ada")
            await chat.send("I want a human")
            await chat.send("ada@home.test")
            await chat.reply_as("Dana", "Your lamp is on its way.")
            await bot.settle()


async def copy(lines, url):
    await (store := store_at(url)).open()
    try:
        return await import_lines(store, lines) if lines else [line async for line in export_lines(store)]
    finally:
        await store.close()


async def main(folder):
    folder.mkdir(parents=True)
    fill = leave_unsent if folder.parent.name == "unsent" else talk
    sqlite = f"sqlite:///{folder}/sqlite.db"
    await fill(sqlite)
    lines = await copy(None, sqlite)
    if fill is talk:
        (folder / "export.jsonl").write_text("\n".join(lines) + "\n")
    with Postgres() as server:
        await copy(lines, url := server.new_url())
        dump = subprocess.check_output([program("pg_dump"), "--inserts", "--no-owner", url], text=True)
        kept = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\", "SET ", "SELECT "))]
        (folder / "postgres.sql").write_text("\n".join(kept) + "\n")
    with Redis() as server:
        await copy(lines, url := server.new_url())
        with redis.Redis.from_url(url) as client:
            keys = {key.decode(): base64.b64encode(client.dump(key)).decode() for key in sorted(client.scan_iter())}
        (folder / "redis.json").write_text(json.dumps(keys, indent=1) + "\n")


asyncio.run(main(Path(__file__).parent / sys.argv[1]))
