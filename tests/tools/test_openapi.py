"""A bot with the operations of a real FastAPI service, and of descriptions as people write them."""

import asyncio
import contextlib
import json
import tomllib
from pathlib import Path
from typing import Annotated

import pytest
import yaml
from fastapi import FastAPI, Header, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from pydantic import BaseModel, Field

from tests.support.command import threadkeep as command
from tests.support.server import free_port
from tests.support.serving import serving
from tests.test_docs import blocks
from tests.tools.test_mcp import told
from threadkeep import Bot, ThreadkeepError, ToolCall

TOOLS = """
[openapi.shop.tools]
get_order = { read_only = true, bind = { customer_id = "user.id" } }
cancel_order = { bind = { customer_id = "user.id" } }
"""


class Cancellation(BaseModel):
    customer_id: int
    reason: str = "none given"
    boxes: int | None = Field(None, le=8)


class Item(BaseModel):
    name: str
    cost: int


class Order(BaseModel):
    status: str
    items: list[Item]


class Shop:
    """It notes each request. `answer`, if set, is its response to every one but that for its description."""

    def __init__(self):
        self.port, self.stack = free_port(), contextlib.AsyncExitStack()
        self.url = f"http://127.0.0.1:{self.port}"
        self.toml = f'[openapi.shop]\nspec = "{self.url}/openapi.json"\nurl = "{self.url}"\n'
        self.requests, self.bodies, self.answer = [], [], None
        self.app = app = FastAPI(generate_unique_id_function=lambda route: route.name)

        @app.middleware("http")
        async def note(request: Request, onward):
            if request.url.path == "/openapi.json":
                return await onward(request)
            self.requests.append(request)
            self.bodies.append((await request.body()).decode())
            if self.answer == "silence":
                await asyncio.sleep(60)
            return self.answer or await onward(request)

        @app.get("/orders/{order_id}")
        def get_order(
            order_id: str,
            customer_id: int,
            parts: Annotated[list[str] | None, Query()] = None,
            x_note: Annotated[str | None, Header()] = None,
        ) -> Order:
            """Look up an order."""
            if order_id == "ORD-0000":
                raise HTTPException(404)
            return Order(status="packed", items=[Item(name="Lamp", cost=31337)])

        @app.post("/orders/{order_id}/cancel")
        def cancel_order(order_id: str, cancellation: Cancellation):
            return {"cancelled": order_id}

    async def start(self):
        await self.stack.enter_async_context(serving(self.app, self.port))


@pytest.fixture
async def shop():
    Path(".env").write_text("SHOP_TOKEN=open-sesame")
    shop = Shop()
    await shop.start()
    yield shop
    await shop.stack.aclose()


@pytest.fixture
def open_chat(open_bot, write_bot, model):
    async def open_(toml, user="42", files=None, **options):
        model.respond = lambda request: "All right."
        folder = write_bot(toml)
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        return await (await open_bot(folder)).start(user, **options)

    return open_


@pytest.fixture
def call(model):
    async def send(chat, tool, **arguments):
        model.script(ToolCall("1", tool, arguments))
        return told(await chat.send(f"Please {tool} {arguments.get('order_id', '')}"))

    return send


async def test_the_manuals_example_looks_up_and_cancels_once(shop, open_chat, call, model):
    toml = blocks("toml", "remote-tools")[0].replace("https://api.example.com/v1", shop.url)
    chat = await open_chat(toml, files={"openapi.yaml": yaml.safe_dump(shop.app.openapi())})
    await call(chat, "get_order", order_id="ORD-4471", customer_id=7, parts=["a&b=c", "d"], **{"x-note": "hi"})
    assert str(shop.requests[0].url) == f"{shop.url}/orders/ORD-4471?customer_id=42&parts=a%26b%3Dc&parts=d"
    assert (shop.requests[0].headers["authorization"], shop.requests[0].headers["x-note"]) == (
        "Bearer open-sesame",
        "hi",
    )
    assert '{"status":"packed","items":[{"name":"Lamp"}]}' in model.prompt
    assert "customer_id" not in str(model.requests[-1].tools)
    assert (await call(chat, "get_order", order_id="ORD-0000"))[1] == "not_found"

    await call(chat, "cancel_order", order_id="ORD-4471", boxes=9)
    assert "maximum = 8" in model.prompt
    assert (await call(chat, "cancel_order", order_id="ORD-4471", boxes="2"))[0].startswith(
        "Shall I cancel order ORD-4471?"
    )
    assert len(shop.requests) == 2
    assert told(await chat.send("yes"))[1] == "ok"
    await call(chat, "cancel_order", order_id="ORD-4471", boxes=2)
    await chat.send("yes")
    assert [json.loads(each) for each in shop.bodies[2:]] == [{"boxes": 2, "customer_id": 42}]
    assert ["idempotency-key" in each.headers for each in shop.requests] == [False, False, True]


async def test_a_header_carries_the_users_own_credential_and_no_secret_or_cookie_is_kept(shop, open_chat, call, model):
    toml = shop.toml + 'headers = { X-User = "${user._token}", X-Key = "${SHOP_TOKEN}" }\n'
    toml += 'tools = { get_order = { read_only = true, bind = { customer_id = "user.account" } } }'
    chat = await open_chat(toml, attributes={"_token": "tok-93f1c2d7", "account": "77"})
    shop.answer = JSONResponse({"echo": "tok-93f1c2d7 open-sesame"}, headers={"set-cookie": "session=ada"})
    for order in ("ORD-1111", "ORD-2222"):
        await call(chat, "get_order", order_id=order)
    last = shop.requests[-1]
    assert (last.headers["x-user"], last.query_params["customer_id"], last.cookies) == ("tok-93f1c2d7", "77", {})
    assert '{"echo":"[hidden] [hidden]"}' in model.prompt
    assert "signed in" in (await call(await open_chat(toml, "guest:1"), "get_order", order_id="ORD-1111"))[0]
    assert (await call(await open_chat(toml), "get_order", order_id="ORD-1111"))[1] == "failed"
    assert len(shop.requests) == 2


async def test_a_value_stays_in_its_own_part_of_the_request(shop, open_chat, call):
    chat = await open_chat(shop.toml + TOOLS)
    for order in ("..", "1/cancel", "a\\b"):
        assert (await call(chat, "get_order", order_id=order))[1] == "failed"
    assert (await call(chat, "get_order", order_id="1", **{"x-note": "a\r\nX-Admin: 1"}))[1] == "failed"
    assert not shop.requests
    await call(chat, "get_order", order_id="1?customer_id=7#é%2F")
    assert shop.requests[0].scope["path"] == "/orders/1?customer_id=7#é%2F"
    assert shop.requests[0].scope["query_string"] == b"customer_id=42"


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (JSONResponse({"detail": "It has shipped."}, 409), "failed"),
        (JSONResponse({}, 429), "failed"),
        (JSONResponse({}, 502), "unknown"),
        (HTMLResponse("<h1>Sign in</h1>"), "unknown"),
        ("silence", "unknown"),
        ("down", "failed"),
    ],
)
async def test_only_a_change_that_surely_did_not_run_can_be_asked_for_again(shop, open_chat, call, answer, outcome):
    chat = await open_chat(shop.toml + 'timeout = 1\nidempotency_header = "Key"\n' + TOOLS)
    await call(chat, "cancel_order", order_id="ORD-4471")
    shop.answer = answer
    if answer == "down":
        await shop.stack.aclose()
    reply, first = told(await chat.send("yes"))
    assert (first, "shipped" in reply) == (outcome, False)
    if answer == "down":
        await shop.start()
    shop.answer, before = None, len(shop.requests)
    await call(chat, "cancel_order", order_id="ORD-4471")
    await chat.send("yes")
    assert len(shop.requests) - before == (outcome == "failed")


async def test_the_reason_for_a_refusal_is_shown_if_the_author_says_so(shop, open_chat, call):
    chat = await open_chat(shop.toml + TOOLS.replace("{ bind", "{ show_errors = true, bind"))
    shop.answer = JSONResponse({"error": {"message": "It has shipped.", "trace": "orders_v2"}}, 409)
    await call(chat, "cancel_order", order_id="ORD-4471")
    reply, outcome = told(await chat.send("yes"))
    assert (reply.splitlines()[0], outcome) == ("It has shipped.", "refused")


async def test_neither_a_redirect_nor_a_reference_leads_to_another_host(shop, open_chat, call):
    other = Shop()
    async with other.stack:
        await other.start()
        chat = await open_chat(shop.toml + TOOLS)
        shop.answer = RedirectResponse(f"{other.url}/orders/1?customer_id=1")
        assert (await call(chat, "get_order", order_id="ORD-4471"))[1] == "failed"
        with pytest.raises(ThreadkeepError, match="a redirect to another host"):
            await open_chat(shop.toml.replace("openapi.json", "moved.json") + TOOLS)
        shop.app.openapi()["paths"]["/orders/{order_id}"]["get"]["parameters"] = [{"$ref": f"{other.url}/p.json"}]
        with pytest.raises(ThreadkeepError, match="leads away"):
            await open_chat(shop.toml + TOOLS)
    assert not other.requests


async def test_a_description_that_is_down_at_the_start_is_read_later(shop, open_chat, call, caplog):
    await shop.stack.aclose()
    chat = await open_chat(shop.toml + TOOLS)
    assert "openapi.shop.spec: its server cannot be reached" in caplog.text
    await shop.start()
    assert (await call(chat, "get_order", order_id="ORD-4471"))[1] == "ok"


HANDWRITTEN = """
openapi: 3.0.3
servers: [{url: "https://{region}.example.com/v1/", variables: {region: {default: eu}}}]
components: {securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}}
paths:
  /users/{user}:
    parameters: [{$ref: "parts/more.yaml#/User"}]
    patch:
      operationId: users/update
      parameters:
        - {name: "filter[country]", in: query, schema: {type: string, enum: [NO, SE]}}
        - {name: sizes, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: Authorization, in: header, required: true, schema: {type: string}}
      requestBody: {$ref: "parts/more.yaml#/Body"}
    put:
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {address: {type: object}, news: {type: boolean}}}
    post:
      operationId: upload
      requestBody: {content: {image/png: {}}}
"""
MORE = """
User: {name: user, in: path, required: true, schema: {type: string}}
Body: {content: {application/merge-patch+json: {schema: {$ref: "#/Person"}}}}
Person:
  allOf:
    - required: [id]
      properties:
        id: {type: integer, readOnly: true}
        user: {type: string}
        news: {type: boolean, default: true}
    - properties:
        age: {type: integer, nullable: true, minimum: 0, exclusiveMinimum: true}
        friend: {$ref: "#/Person"}
"""
FILES = {"api.yaml": HANDWRITTEN, "parts/more.yaml": MORE}


async def test_a_handwritten_description_in_several_files_is_followed(shop, open_chat, call, model):
    toml = f'[openapi.crm]\nspec = "api.yaml"\nurl = "{shop.url}/v1/?key=k"\n[openapi.crm.tools]\n'
    toml += '"users/update" = { bind = { user = "user.id" } }\nput_users_user = { read_only = true }'
    shop.answer = JSONResponse(None)
    chat = await open_chat(toml, files=FILES)
    await call(chat, "users_update", age=0)
    assert "age: " in model.prompt
    offered = next(tool for tool in model.requests[-1].tools if tool.name == "users_update")
    assert list(offered.parameters["properties"]) == ["filter_country", "sizes", "news", "age", "friend"]
    await call(chat, "users_update", filter_country="NO", sizes=[1, 2], friend='{"age": 3, "news": null}')
    assert told(await chat.send("yes"))[1] == "ok"
    assert str(shop.requests[0].url) == f"{shop.url}/v1/users/42?key=k&filter%5Bcountry%5D=NO&sizes=1%2C2"
    assert shop.requests[0].headers["content-type"] == "application/merge-patch+json"
    assert json.loads(shop.bodies[0]) == {"user": "42", "friend": {"age": 3}}
    await call(chat, "put_users_user", user="ada", address={"city": "Leeds"}, news=False)
    assert shop.bodies[1] == "address%5Bcity%5D=Leeds&news=false"


async def test_a_question_can_be_translated(shop, open_chat, call):
    words = '[tools.cancel_order]\nconfirm = "¿Cancelo {order_id}?"'
    toml = shop.toml + TOOLS
    chat = await open_chat(toml, files={"languages/en.toml": words})
    assert (await call(chat, "cancel_order", order_id="ORD-4471"))[0] == "¿Cancelo ORD-4471?"
    with pytest.raises(ThreadkeepError, match="did you mean 'order_id'"):
        await open_chat(toml, files={"languages/en.toml": words.replace("order_id", "order")})


@pytest.mark.parametrize(
    ("spec", "tools", "cause"),
    [
        (None, '["getorder"]', "tools.getorder: the description has no operation 'getorder'; did you mean 'get_order'"),
        (None, '{ get_order = { bind = { customer = "user.id" } } }', "get_order: .*did you mean 'customer_id'"),
        (None, '{ cancel_order = { confirm = "{order}?" } }', "cancel_order: .*did you mean 'order_id'"),
        (None, '{ get_order = { fields = ["items.nmae"] } }', "get_order: .*did you mean 'name'"),
        (HANDWRITTEN.replace('"parts/more.yaml#/User"', "'#/none'"), '["upload"]', "'#/none' cannot be followed"),
        (HANDWRITTEN.replace("parts/", "../"), '["upload"]', "leads away"),
        (HANDWRITTEN.replace("parameters: [{", "x: [{"), '["upload"]', "its body is image/png"),
        ('{"swagger": "2.0"}', '["a"]', "Swagger 2.0"),
        ("a: [", '["a"]', "neither JSON nor YAML"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_mistake_stops_the_start_and_names_its_cause(write_bot, model, spec, tools, cause):
    folder = write_bot(f'[openapi.shop]\nspec = "api"\nurl = "http://127.0.0.1:1"\ntools = {tools}')
    (folder / "api").write_text(spec or json.dumps(Shop().app.openapi()))
    with pytest.raises(ThreadkeepError, match=cause):
        Bot(folder, model=model)


def test_the_command_lists_the_operations_and_writes_a_table_that_starts(write_bot, model, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "k")
    folder = write_bot("")
    monkeypatch.chdir(folder)
    Path("parts").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    assert "# put_users_user = {}  # PUT /users/{user}\n" in command("openapi", "api.yaml").output
    table = command("openapi", "api.yaml", "users/update", "--name", "crm").output
    assert tomllib.loads(table)["openapi"]["crm"] == {
        "spec": "api.yaml",
        "url": "https://eu.example.com/v1",
        "headers": {"X-Key": "${CRM_TOKEN}"},
        "tools": {"users/update": {}},
    }
    Path("bot.toml").write_text(Path("bot.toml").read_text() + table)
    Bot(folder, model=model)
