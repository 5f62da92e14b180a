"""A Chatwoot with one conversation in one inbox: its API for agent bots, and the events that it delivers to them."""

import hashlib
import hmac
import itertools
import json
import re
import time

from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from tests.support.serving import body_of

TOKEN, SECRET = "the-bots-access-token", "the-bots-signing-secret"
BASE = "/api/v1/accounts/3/conversations/17"


def rendered(content):
    """Liquid, as far as it matters: tags are carried out, except in raw blocks, which backticks are put in."""
    template = re.sub(r"(?s)`.*?`", lambda code: f"{{% raw %}}{code[0]}{{% endraw %}}", content)
    tags = r"(?s)\{% raw %\}(.*?)\{%-?\s*endraw\s*-?%\}|\{\{.*?\}\}|\{%.*?%\}"
    return re.sub(tags, lambda tag: tag[1] or "RENDERED", template)


class FakeChatwoot:
    """`bot` is a client of the bot's app. With `old`, it behaves as 4.3 does: no signature, no reading a status, and no
    content attributes of a bot's own. Otherwise a message that the bot fails to take opens the conversation.

    Each of `failures` is used up by one post: a status to refuse it with, or "lost" to store it and answer 504.
    """

    def __init__(self):
        self.bot, self.old, self.status, self.channel, self.verified = (
            None,
            False,
            "pending",
            "Channel::WebWidget",
            False,
        )
        self.messages, self.calls, self.failures, self._ids = [], [], [], itertools.count(100)
        routes = [Route(BASE, self._read), Route(BASE + "/{action}", self._act, methods=["POST"])]
        self.files = {}
        routes.append(Route("/rails/active_storage/blobs/redirect/{name}", self._redirect))
        routes.append(Route("/disk/{name}", lambda request: Response(self.files[request.path_params["name"]])))
        self.app = Starlette(routes=routes)

    @property
    def replies(self):
        """What the customer has been sent by the bot."""
        return [each for each in self._bots if not each["private"]]

    @property
    def texts(self):
        return [each["content"] for each in self.replies]

    @property
    def notes(self):
        return [each["content"] for each in self._bots if each["private"]]

    def skip_ids(self):
        """Go on from well past the messages that an earlier run has stored."""
        self._ids = itertools.count(1000)

    def customer(self, content, **more):
        """Store a message, and return its event, which is not yet delivered."""
        self.status = {"resolved": "pending", "snoozed": "open"}.get(self.status, self.status)
        return self._created(content, "incoming", {"id": 5, "name": "Priya", "identifier": "priya"}, **more)

    def agent(self, content, name="Sam", **more):
        return self._created(content, "outgoing", name and {"id": 2, "name": name, "type": "user"}, **more)

    def updated(self, message, **attributes):
        attributes = message["content_attributes"] | attributes
        return message | {"event": "message_updated", "content_attributes": attributes, "conversation": self._state}

    def press(self, message, title):
        item = next(each for each in message["content_attributes"]["items"] if each["title"] == title)
        return self.updated(message, submitted_values=[item])

    def set_status(self, status):
        """Returns its event. There is none for a hand-back."""
        self.status = status
        event = {"open": "conversation_opened", "resolved": "conversation_resolved"}.get(status)
        return event and self._state | {"event": event}

    async def deliver(self, *events, expect=200):
        for event in events:
            body = json.dumps(event).encode()
            path, headers = (f"/v1/chatwoot/{SECRET}", {}) if self.old else ("/v1/chatwoot", signed(body))
            response = await self.bot.post(path, content=body, headers=headers)
            assert response.status_code == expect, response.text
            if not (self.old or response.is_success) and self.status == "pending":
                self.status = "open"

    @property
    def _bots(self):
        return [each for each in self.messages if (each["sender"] or {}).get("type") == "agent_bot"]

    @property
    def _state(self):
        return {
            **{"id": 17, "inbox_id": 9, "status": self.status, "channel": self.channel, "contact_inbox": {"id": 44}},
            "messages": [{"id": each["id"]} for each in self.messages if not each["private"]][-1:],
            "meta": {"sender": {"id": 5, "identifier": "priya"}, "assignee": None, "hmac_verified": self.verified},
        }

    def _created(self, content, kind, sender, **more):
        message = {"event": "message_created", "id": next(self._ids), "content": content, "message_type": kind}
        message |= {"private": False, "content_type": "text", "content_attributes": {}, "sender": sender}
        self.messages.append(message := message | {"account": {"id": 3}, "inbox": {"id": 9}} | more)
        return message | {"conversation": self._state}

    async def _redirect(self, request):
        assert "api_access_token" not in request.headers
        return RedirectResponse(f"/disk/{request.path_params['name']}")

    async def _read(self, request):
        allowed = not self.old and request.headers.get("api_access_token") == TOKEN
        return JSONResponse(self._state) if allowed else JSONResponse({"error": "not for bots"}, 401)

    async def _act(self, request):
        body, action = await body_of(request), request.path_params["action"]
        if request.headers.get("api_access_token") != TOKEN:
            return JSONResponse({"error": "Invalid Access Token"}, 401)
        if (failure := self.failures.pop(0) if self.failures else None) not in (None, "lost"):
            return JSONResponse({"error": "no"}, failure, {"Retry-After": "600"} if failure == 429 else {})
        if action == "toggle_status":
            self.calls.append(body["status"])
            if event := self.set_status(body["status"]):
                await self.deliver(event)
            return JSONResponse({"payload": {"success": None, "current_status": self.status}})
        if "attachments[]" in body:
            self.files.update([body.pop("attachments[]")])
            body |= {"content": "", "private": False, "content_attributes": json.loads(body["content_attributes"])}
        self.calls.append("note" if body["private"] else "reply")
        sender = {"id": 1, "type": "agent_bot"}
        if self.old:
            body["content_attributes"] = {key: it for key, it in body["content_attributes"].items() if key == "items"}
        event = self._created(rendered(body.pop("content")), body.pop("message_type"), sender, **body)
        await self.deliver(event)
        return JSONResponse({"id": event["id"]}, 504 if failure else 200)


def signed(body, secret=SECRET, age=0):
    timestamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()
    return {"X-Chatwoot-Timestamp": timestamp, "X-Chatwoot-Signature": f"sha256={digest}"}
