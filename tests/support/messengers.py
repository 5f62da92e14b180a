"""Telegram's Bot API and WhatsApp's Cloud API, with their documented limits, and one customer's phone on each.

`bot` is a client of the bot's app. Each of `failures` is used up by one post, as a status and a body to refuse it with.
A post that breaks a limit is refused too, and noted in `faults`.
"""

import asyncio
import hashlib
import hmac
import itertools
import json
import re
import time
from xml.etree import ElementTree

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.serving import body_of


class Phone:
    def __init__(self):
        self.bot, self.posts, self.calls, self.failures, self.faults = None, [], [], [], []
        self._ids = itertools.count(100)
        self.files, self.received = {}, []
        """The bytes that the customer has sent, by id, and the kind, name and bytes of each file sent to them."""

    @property
    def texts(self):
        return [post["shown"] for post in self.posts]

    def _keep(self, data):
        self.files[id := str(next(self._ids))] = data
        return id

    async def _download(self, request):
        data = self.files[request.path_params["id"]]
        return Response(data, 200 if data else 404)

    def _refusal(self, fault):
        if fault:
            self.faults.append(fault)
            return self.error(400, fault)
        return self.failures.pop(0) if self.failures else None


class FakeTelegram(Phone):
    """`gap` is the least time between two messages to one chat."""

    TOKEN, address, user = "4242:the-bots-token", "7001", "guest:telegram-7001"

    def __init__(self):
        super().__init__()
        self.webhook, self.pending, self.polling, self.gap = None, [], 0, 0
        self.app = Starlette(routes=[Route("/bot{token}/{method}", self._call, methods=["POST"])])
        self.app.add_route(f"/file/bot{self.TOKEN}/files/{{id}}", self._download)

    def settings(self, url):
        return {"telegram_token": self.TOKEN, "telegram_url": url, "public_url": "https://bot.example"}

    def error(self, status, description, **parameters):
        return status, {"ok": False, "error_code": status, "description": description, "parameters": parameters}

    def says(self, text=None, *, chat=None, **content):
        """The update for a message, which is not yet delivered."""
        chat = chat or {"id": int(self.address), "type": "private"}
        message = {"message_id": next(self._ids), "date": int(time.time()), "chat": chat, **content}
        return {"update_id": next(self._ids), "message": message | ({"text": text} if text else {})}

    def says_in_group(self, text):
        return self.says(text, chat={"id": -500, "type": "supergroup"})

    def sends_file(self, data, name=None, caption=None):
        """With no name, it is a photo."""
        file = {"file_id": self._keep(data), "file_size": len(data)}
        content = {"document": file | {"file_name": name}} if name else {"photo": [{"file_id": "thumbnail"}, file]}
        return self.says(caption=caption, **content)

    def voice_note(self):
        return self.says(voice={"file_id": "a", "duration": 3})

    def shares_place(self):
        return self.says(location={"latitude": 51.5, "longitude": -0.1}, venue={"title": "Mill", "address": "1 Lane"})

    def presses(self, post, title):
        message = {"message_id": post["id"], "chat": {"id": post["to"], "type": "private"}}
        press = {"id": str(next(self._ids)), "data": post["buttons"][title], "message": message}
        return {"update_id": next(self._ids), "callback_query": press}

    async def deliver(self, *updates, forged=False):
        """Returns the status of the last."""
        headers = {"X-Telegram-Bot-Api-Secret-Token": "a-guess" if forged else self.webhook["secret_token"]}
        return [(await self.bot.post("/v1/telegram", json=each, headers=headers)).status_code for each in updates][-1]

    async def _call(self, request):
        method, body = request.path_params["method"], await body_of(request)
        self.calls.append(method)
        if request.path_params["token"] != self.TOKEN:
            result = self.error(401, "Unauthorized")
        else:
            result = await getattr(self, f"_{method}")(body) if hasattr(self, f"_{method}") else True
        status, answer = result if isinstance(result, tuple) else (200, {"ok": True, "result": result})
        return JSONResponse(answer, status)

    async def _getMe(self, _):
        return {"id": 4242, "is_bot": True, "username": "plain_bot"}

    async def _setWebhook(self, body):
        if not re.fullmatch(r"https://[^:/]+(:(443|80|88|8443))?/.*", body["url"]):
            return self.error(400, "Bad Request: bad webhook: An HTTPS URL must be provided for webhook")
        assert re.fullmatch(r"[\w-]{1,256}", body["secret_token"])
        self.webhook = body
        return True

    async def _deleteWebhook(self, _):
        self.webhook = None
        return True

    async def _getUpdates(self, body):
        if self.webhook or self.polling:
            self.faults.append("conflict")
            return self.error(409, "Conflict")
        self.pending = [each for each in self.pending if each["update_id"] >= body["offset"]]
        self.polling += 1
        await asyncio.sleep(0 if self.pending else 0.05)
        self.polling -= 1
        return self.pending[:100]

    async def _getFile(self, body):
        return {"file_path": f"files/{body['file_id']}"}

    async def _sendPhoto(self, body, kind="photo"):
        assert body["chat_id"] == self.address
        self.received.append((kind, *body[kind]))
        return {"message_id": next(self._ids)}

    async def _sendDocument(self, body):
        return await self._sendPhoto(body, "document")

    async def _sendMessage(self, body):
        shown, fault = body["text"], None
        if body.get("parse_mode") == "HTML":
            try:
                tree = ElementTree.fromstring(f"<p>{shown}</p>")
                shown = "".join(tree.itertext())
                if {each.tag for each in tree.iterfind(".//*")} - {"strong", "em", "s", "code", "pre", "a"}:
                    fault = "Bad Request: can't parse entities: Unsupported start tag"
            except ElementTree.ParseError:
                fault = "Bad Request: can't parse entities"
        keys = [key for row in body.get("reply_markup", {}).get("inline_keyboard", ()) for key in row]
        if not 0 < len(shown.strip().encode("utf-16-le")) <= 2 * 4096:
            fault = "Bad Request: message is too long, or empty"
        if any(len(key["callback_data"].encode()) > 64 for key in keys):
            fault = "Bad Request: BUTTON_DATA_INVALID"
        if any(time.monotonic() - post["at"] < self.gap for post in self.posts if post["to"] == body["chat_id"]):
            fault = "Too Many Requests"
        if refusal := self._refusal(fault):
            return refusal
        buttons = {key["text"]: key["callback_data"] for key in keys}
        post = {"id": next(self._ids), "to": body["chat_id"], "shown": shown, "buttons": buttons, "body": body}
        self.posts.append(post | {"at": time.monotonic()})
        return {"message_id": post["id"]}


class FakeWhatsApp(Phone):
    TOKEN, SECRET, PHONE_ID = "the-apps-token", "the-apps-secret", "106540"
    address, user = "447700900123", "guest:whatsapp-447700900123"

    def __init__(self):
        super().__init__()
        self.wrote_at = 0
        self.app = Starlette(routes=[Route("/{path:path}", self._call, methods=["GET", "POST"])])

    def settings(self, url):
        given = {"token": self.TOKEN, "secret": self.SECRET, "phone_id": self.PHONE_ID, "verify_token": "open-sesame"}
        return {f"whatsapp_{name}": value for name, value in (given | {"url": url}).items()}

    def error(self, status, message, code=100):
        return status, {"error": {"message": message, "type": "OAuthException", "code": code}}

    def says(self, text=None, *, age=0, **content):
        """The delivery of a message, which is not yet made."""
        self.wrote_at = int(time.time() - age)
        content = {"type": "text", "text": {"body": text}} | content if text else content
        message = {"from": self.address, "from_user_id": "GB.555", "id": f"wamid.{next(self._ids)}"}
        message |= {"timestamp": str(self.wrote_at)} | content
        return self.event(messages=[{name: value for name, value in message.items() if value is not None}])

    def says_in_group(self, text):
        return self.says(text, group_id="a-group")

    def sends_file(self, data, name=None, caption=None):
        """With no name, it is a photo."""
        kind = "document" if name else "image"
        return self.says(type=kind, **{kind: {"id": self._keep(data), "filename": name, "caption": caption}})

    def voice_note(self):
        return self.says(type="audio", audio={"id": "1", "voice": True})

    def shares_place(self):
        place = {"latitude": 51.5, "longitude": -0.1, "name": "Mill", "address": "1 Lane"}
        return self.says(type="location", location=place)

    def presses(self, post, title):
        kind = f"{post['body']['interactive']['type']}_reply"
        choice = {"type": kind, kind: {"id": post["buttons"][title], "title": title}}
        return self.says(type="interactive", interactive=choice, context={"id": post["id"]})

    def fails(self, post, code, title):
        status = {"id": post["id"], "status": "failed", "recipient_id": post["to"]}
        return self.event(statuses=[status | {"errors": [{"code": code, "title": title}]}])

    def event(self, phone_id=PHONE_ID, **value):
        value |= {"messaging_product": "whatsapp", "metadata": {"phone_number_id": phone_id}}
        return {"object": "whatsapp_business_account", "entry": [{"changes": [{"field": "messages", "value": value}]}]}

    async def deliver(self, *events, forged=False):
        """Returns the status of the last."""
        for event in events:
            body = json.dumps(event).encode()
            digest = hmac.new(b"a-guess" if forged else self.SECRET.encode(), body, hashlib.sha256).hexdigest()
            headers = {"X-Hub-Signature-256": f"sha256={digest}"}
            response = await self.bot.post("/v1/whatsapp", content=body, headers=headers)
        return response.status_code

    async def _call(self, request):
        if request.headers.get("authorization") != f"Bearer {self.TOKEN}":
            status, answer = self.error(401, "Invalid OAuth access token", 190)
        elif (path := request.path_params["path"]) in self.files:
            status, answer = 200, {"url": f"{request.base_url}download/{path}"}
        elif path.startswith("download/"):
            request.path_params["id"] = path.removeprefix("download/")
            return await self._download(request)
        elif path == f"{self.PHONE_ID}/media":
            form = await body_of(request)
            assert form["messaging_product"] == "whatsapp" and form["type"]
            status, answer = 200, {"id": self._keep(form["file"])}
        elif path not in (self.PHONE_ID, f"{self.PHONE_ID}/messages"):
            status, answer = self.error(400, "Unsupported get request")
        elif request.method == "GET":
            status, answer = 200, {"display_phone_number": "+44 20 7946 0000"}
        else:
            status, answer = self._send(await request.json())
        return JSONResponse(answer, status)

    def _send(self, body):
        assert body["messaging_product"] == "whatsapp"
        if body.get("status") == "read":
            self.calls.append("read")
            return 200, {"success": True}
        if body["type"] in ("image", "document"):
            self.received.append((body["type"].replace("image", "photo"), *self.files[body[body["type"]]["id"]]))
            return 200, {"messages": [{"id": f"wamid.{next(self._ids)}"}]}
        content, choices, limits = body[body["type"]], [], (4096, 0, 0)
        if body["type"] == "template":
            shown, limits = content["components"][0]["parameters"][0]["text"], (900, 0, 0)
        elif body["type"] == "text":
            shown = content["body"]
        elif content["type"] == "button":
            shown, limits = content["body"]["text"], (1024, 3, 20)
            choices = [button["reply"] for button in content["action"]["buttons"]]
        else:
            shown, limits = content["body"]["text"], (4096, 10, 24)
            choices = content["action"]["sections"][0]["rows"]
        sizes = (len(shown), len(choices), max((len(choice["title"]) for choice in choices), default=0))
        fault = "Invalid parameter" if not shown or any(map(int.__gt__, sizes, limits)) else None
        if body["type"] == "template" and re.search(r"[\n\t]| {5}", shown):
            fault = "Param text cannot have new-line/tab characters"
        if refusal := self._refusal(fault):
            return refusal
        if body["type"] != "template" and time.time() - self.wrote_at > 86400:
            return self.error(400, "Re-engagement message", 131047)
        buttons = {choice["title"]: choice["id"] for choice in choices}
        post = {"id": f"wamid.{next(self._ids)}", "to": body.get("to") or body["recipient"], "body": body}
        self.posts.append(post | {"shown": shown, "buttons": buttons})
        return 200, {"messaging_product": "whatsapp", "messages": [{"id": post["id"]}]}
