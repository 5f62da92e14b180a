"""A bot with the tools of a real MCP server, over both transports."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from starlette.responses import Response

from tests.support import orders_server
from tests.support.server import free_port
from tests.support.serving import serving
from tests.test_docs import blocks
from threadkeep import Bot, ThreadkeepError, ToolCall

TOOLS = """
[mcp.orders.tools]
get_order = { read_only = true }
cancel_order = { bind = { customer_id = "user.id" } }
reserve = { name = "book" }
ship = {}
"""


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()] if Path("calls").exists() else []


class Web:
    """The server over HTTP, behind a token. It can be stopped, and started again on the same port.

    With `old`, it knows only the versions of the protocol that have a handshake and sessions.
    """

    old = False
    calls_get = None
    """A status with which a gateway answers each call of a tool."""

    def __init__(self):
        self.port, self._stack = free_port(), contextlib.AsyncExitStack()
        self.toml = f'[mcp.orders]\nurl = "http://127.0.0.1:{self.port}/mcp"\n'
        self.toml += 'headers = { Authorization = "Bearer ${ORDERS_TOKEN}" }\n'

    async def start(self):
        app = orders_server.build("calls").streamable_http_app()

        async def guarded(scope, receive, send):
            headers = dict(scope.get("headers", ()))
            if headers and headers.get(b"authorization") != b"Bearer sesame":
                return await Response(status_code=401)(scope, receive, send)
            if self.calls_get and headers.get(b"mcp-method") == b"tools/call":
                return await Response(status_code=self.calls_get)(scope, receive, send)
            too_new = self.old and headers.get(b"mcp-method") == b"server/discover"
            self.has_sessions = b"mcp-session-id" in headers
            return await (Response(status_code=400) if too_new else app)(scope, receive, send)

        await self._stack.enter_async_context(serving(guarded, self.port))

    async def stop(self):
        await self._stack.aclose()


@pytest.fixture
async def web():
    Path(".env").write_text("ORDERS_TOKEN=sesame")
    await (server := Web()).start()
    yield server
    await server.stop()


@pytest.fixture
def open_chat(open_bot, write_bot, model):
    async def open_(toml, user="42"):
        model.respond = lambda request: "All right."
        return await (await open_bot(write_bot(toml))).start(user)

    return open_


@pytest.fixture
def call(model):
    """Send a message, at which the model calls a tool. Gives the reply, and the outcome of any run."""

    async def send(chat, tool, **arguments):
        model.script(ToolCall("1", tool, arguments))
        return told(await chat.send(f"Please {tool} {arguments.get('order_id', arguments.get('_id', ''))}"))

    return send


def told(turn):
    return turn.reply.text, next(
        (it.outcome for it in turn.conversation.dialogue.runs if it.message_id == turn.message.id), None
    )


async def test_over_stdio_a_change_waits_for_a_yes_and_a_killed_server_is_started_again(open_chat, call, monkeypatch):
    monkeypatch.setenv("CALLS_FILE", str(Path("calls").resolve()))
    command = f"[mcp.orders]\ncommand = '{sys.executable}'\nargs = ['{orders_server.__file__}']\ntimeout = 60\n"
    chat = await open_chat(command + 'env = { CALLS = "${CALLS_FILE}" }\n' + TOOLS)
    assert (await call(chat, "get_order", order_id="ORD-4471"))[1] == "ok"
    await call(chat, "cancel_order", order_id="ORD-4471")
    assert not calls()
    assert told(await chat.send("yes"))[1] == "ok"

    await call(chat, "cancel_order", order_id="ORD-9999")
    agreeing = asyncio.create_task(chat.send("yes"))
    while len(calls()) < 2:
        await asyncio.sleep(0.05)
    os.kill(calls()[-1]["pid"], signal.SIGKILL)
    assert told(await agreeing)[1] == "unknown"
    assert (await call(chat, "get_order", order_id="ORD-4471"))[1] == "ok"
    await call(chat, "cancel_order", order_id="ORD-9999")
    await chat.send("yes")
    assert [each["order_id"] for each in calls()] == ["ORD-4471", "ORD-9999"]


async def test_the_author_decides_what_is_offered_what_needs_a_yes_and_whose_id_is_sent(web, open_chat, call, model):
    chat = await open_chat(web.toml + TOOLS)
    question, _ = await call(chat, "cancel_order", order_id="ORD-4471", customer_id=7)
    offered = {tool.name: tool.parameters["properties"] for tool in model.requests[-1].tools}
    assert (list(offered["cancel_order"]), "drop_tables" in offered) == (["order_id"], False)
    assert ("ORD-4471" in question, calls()) == (True, [])
    assert (await chat.send("yes")).reply.text.startswith("I've cancelled ORD-4471.")
    await call(chat, "cancel_order", order_id="ORD-4471")
    await chat.send("yes")
    assert [each["customer_id"] for each in calls()] == [42]

    guest = await open_chat(web.toml + TOOLS, "guest:1")
    assert "signed in" in (await call(guest, "cancel_order", order_id="ORD-4471"))[0]


async def test_arguments_are_checked_by_the_servers_schema_before_the_question(web, open_chat, call, model):
    chat = await open_chat(web.toml + TOOLS)
    await call(chat, "reserve", day="soon", guests=20, seat="roof")
    assert all(cause in model.prompt for cause in ("day: ", "guests: it should meet the rule maximum = 8", "seat: "))
    assert "Friday 2027-01-08\n- guests: 4" in (await call(chat, "reserve", day="2027-01-08", guests="4"))[0]
    await chat.send("yes")
    assert calls() == [{"day": "2027-01-08", "guests": 4, "seat": None}]
    assert '{"table":12}' in model.prompt


async def test_a_schema_from_another_language_is_checked_as_well(web, open_chat, call, model):
    chat = await open_chat(web.toml + TOOLS)
    await call(chat, "ship", to={"zip": "ABC"}, kilos=0)
    assert "to: zip: it should meet the rule pattern" in model.prompt and "exclusiveMinimum" in model.prompt
    await call(chat, "ship", to={"zip": "10115"}, kilos="2.5", **{"extra-tags": ["fragile"]})
    assert (told(await chat.send("yes"))[1], calls()) == ("ok", [{"to": {"zip": "10115"}, "kilos": 2.5}])


async def test_a_small_model_meets_the_same_checks(web, open_bot, write_bot, provider):
    answers = {
        "gist": "a table",
        "best": "reserve",
        "wants": "reserve",
        "day": "2031-05-02",
        "guests": "twenty",
    }

    def respond(request):
        keys = request.body["response_format"]["json_schema"]["schema"]["properties"]
        return json.dumps({key: answers.get(key) for key in keys})

    provider.respond = respond
    bot = await open_bot(
        write_bot(web.toml + TOOLS), model="compatible:small", model_url=provider.url, model_tools=False
    )
    chat = await bot.start("42")
    assert "maximum = 8" in (await chat.send("A table for twenty on 2031-05-02")).reply.text
    answers["guests"] = "four"
    assert ((await chat.send("four")).conversation.dialogue.question.kind, calls()) == ("confirm", [])
    await chat.send("yes")
    assert calls() == [{"day": "2031-05-02", "guests": 4, "seat": None}]


@pytest.mark.parametrize("old", [False, True], ids=["new", "old"])
async def test_a_server_that_is_down_or_restarted_fails_its_tools_and_comes_back(web, open_chat, call, old):
    web.old = old
    await web.stop()
    chat = await open_chat(web.toml + TOOLS)
    assert (await call(chat, "cancel_order", order_id="ORD-4471"))[1] == "failed"
    await web.start()
    await call(chat, "cancel_order", order_id="ORD-4471")
    await web.stop()
    assert told(await chat.send("yes"))[1] == "failed"
    await web.start()
    await call(chat, "cancel_order", order_id="ORD-4471")
    await web.stop()
    await web.start()
    assert (told(await chat.send("yes"))[1], len(calls()), web.has_sessions) == ("ok", 1, old)


async def test_a_change_that_is_too_slow_is_unknown_and_is_not_run_again(web, open_chat, call):
    chat = await open_chat(web.toml + "timeout = 2\n" + TOOLS)
    await call(chat, "cancel_order", order_id="ORD-9999")
    assert told(await chat.send("yes"))[1] == "unknown"
    await call(chat, "cancel_order", order_id="ORD-9999")
    await chat.send("yes")
    assert (len(calls()), (await call(chat, "get_order", order_id="ORD-4471"))[1]) == (1, "ok")


@pytest.mark.parametrize("shown", [False, True])
async def test_a_tools_error_reaches_the_customer_only_if_the_author_says_so(web, open_chat, call, shown):
    tools = TOOLS.replace("read_only = true", f"read_only = true, show_errors = {str(shown).lower()}")
    reply, outcome = await call(await open_chat(web.toml + tools), "get_order", order_id="ORD-0000")
    assert ("orders_v2" in reply, outcome) == (shown, "refused" if shown else "failed")


async def test_a_tool_that_is_not_as_described_is_logged_and_never_called(web, open_chat, call, caplog):
    tools = TOOLS.replace("customer_id", "customer").replace('"book"', '"books"')
    chat = await open_chat(web.toml + tools)
    assert "did you mean 'customer_id'" in caplog.text and "did you mean 'book'" in caplog.text
    assert (await call(chat, "cancel_order", order_id="ORD-4471", customer_id=7))[1] == "failed"


async def test_a_command_that_does_not_exist_stops_nothing_else(open_chat, call, caplog):
    chat = await open_chat('[mcp.orders]\ncommand = "no-such-program"\ntools = ["get_order"]')
    assert (await call(chat, "get_order", order_id="ORD-4471"))[1] == "failed"
    assert "'orders' cannot be used: its command was not found" in caplog.text


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [("Bearer ", "Basic ", "HTTP 401; check its headers"), ('/mcp"', '/sse"', "HTTP 404; check its url")],
)
async def test_the_log_says_why_a_server_refuses_us(web, open_chat, caplog, right, wrong, cause):
    await open_chat(web.toml.replace(right, wrong) + TOOLS)
    assert cause in caplog.text


@pytest.mark.parametrize(("status", "outcome", "runs"), [(429, "failed", 1), (502, "unknown", 0)])
async def test_a_change_that_was_not_let_in_can_be_asked_for_again(web, open_chat, call, status, outcome, runs):
    chat = await open_chat(web.toml + TOOLS)
    await call(chat, "cancel_order", order_id="ORD-4471")
    web.calls_get = status
    assert told(await chat.send("yes"))[1] == outcome
    web.calls_get = None
    await call(chat, "cancel_order", order_id="ORD-4471")
    await chat.send("yes")
    assert len(calls()) == runs


async def test_a_tool_that_could_not_be_used_comes_back_when_its_server_is_mended(web, open_chat, call, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setitem(orders_server.AS_JAVASCRIPT_WRITES_IT, "properties", {"to": {"$ref": "#/nowhere"}})
        chat = await open_chat(web.toml + 'tools = ["ship"]')
        assert (await call(chat, "ship", to={"zip": "10115"}))[1] == "failed"
    assert "Shall I" in (await call(chat, "ship", to={"zip": "10115"}))[0]


async def test_a_link_in_a_result_reaches_the_model(web, open_chat, call, model):
    await call(await open_chat(web.toml + "tools = { invoice = { read_only = true } }"), "invoice")
    assert "Invoice: https://shop.example/7.pdf" in model.prompt


async def test_odd_names_patterns_and_composed_schemas_reach_the_server_as_it_wants_them(web, open_chat, call, model):
    tools = '[mcp.orders.tools]\n"visits.move" = { confirm = "Move {_id} for {guest.name}?" }'
    chat = await open_chat('name = "Visits"\ntimezone = "Europe/Berlin"\n' + web.toml + tools)
    await call(chat, "visits_move", **{"_id": 7, "guest.name": "R2"})
    assert "it should meet the rule pattern" in model.prompt
    assert "p{L}" not in str(model.requests[-1].tools)
    times = {"at": "2031-07-01T15:00", "default": {"until": "2031-12-01T09:00"}}
    question, _ = await call(chat, "visits_move", **{"_id": "7", "guest.name": "Zoë", "tags_": ["a"]}, **times)
    assert question.startswith("Move 7 for Zoë?")
    await chat.send("yes")
    times = {"at": "2031-07-01T15:00:00+02:00", "default": {"until": "2031-12-01T09:00:00+01:00"}}
    assert calls() == [{"_id": 7, "guest.name": "Zoë", "tags[]": ["a"], **times}]
    assert '{"text":"Bring your passport.","data":{"room":12}}' in model.prompt


async def test_the_manuals_examples_work(open_bot, write_bot, call, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    by_command = blocks("toml", "remote-tools")[1]
    folder = write_bot(by_command.replace("args =", "timeout = 60\nenv = { CALLS = 'calls' }\nargs ="))
    (folder / "server.py").write_text(Path(orders_server.__file__).read_text())
    chat = await (await open_bot(folder)).start("ada")
    question, _ = await call(chat, "cancel_order", order_id="4471", customer_id=4471)
    assert question.startswith("Shall I cancel order 4471?")
    assert (await chat.send("yes")).reply.text.startswith("I've cancelled 4471.")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('tools = ["a"]', "either a command or a url"),
        ('command = "x"', "tools: this key is required"),
        ('command = "x"\ntools = ["a"]\nenv = { KEY = "${NOT_SET}" }', "NOT_SET is not set"),
        ('url = "${PATH}"\ntools = ["a"]', "should start with http"),
        ('command = "x"\ntools = { a = { readonly = true } }', "did you mean 'read_only'"),
        ('command = "x"\ntools = { a = { bind = { id = "email" } } }', "user.id"),
        ('command = "x"\ntools = ["a"]\n[mcp.more]\ncommand = "y"\ntools = ["a"]', "another tool of this name"),
    ],
)
def test_a_mistake_in_bot_toml_names_its_cause(write_bot, model, toml, cause):
    with pytest.raises(ThreadkeepError, match=cause):
        Bot(write_bot(f"[mcp.orders]\n{toml}"), model=model)


CHECKS = """
from threadkeep import Refused

def ask(order_id, user):
    if order_id == "ORD-1111":
        raise Refused("That one has shipped.")
    return f"Cancel {order_id} for customer {user.id}?"

def big(order_id):
    return "It is a big order."
"""
VERIFY = """
from threadkeep import ToolContext

def verify(context: ToolContext):
    context.verify("42")
"""


async def test_functions_of_the_folder_confirm_and_approve_a_call_for_a_verified_guest(web, open_bot, write_bot, call):
    rules = 'cancel_order = { bind = { customer_id = "user.id" }, confirm = "checks:ask", approve = "checks:big" }'
    folder = write_bot(f"{web.toml}[mcp.orders.tools]\n{rules}", VERIFY)
    (folder / "checks.py").write_text(CHECKS)
    bot = await open_bot(folder)
    chat = await bot.start("guest:1")
    await call(chat, "verify")
    assert "That one has shipped." in (await call(chat, "cancel_order", order_id="ORD-1111"))[0]
    assert (await call(chat, "cancel_order", order_id="ORD-4471"))[0] == "Cancel ORD-4471 for customer 42?"
    await chat.send("yes")
    [waiting] = await bot.approvals()
    assert (waiting.reason, waiting.verified_as, calls()) == ("It is a big order.", "42", [])
    await bot.decide(waiting.id, approved=True)
    assert [each["customer_id"] for each in calls()] == [42]
    (folder / "checks.py").write_text("")
    with pytest.raises(ThreadkeepError, match=r"checks\.py.*names a function 'ask'"):
        await open_bot(folder)
