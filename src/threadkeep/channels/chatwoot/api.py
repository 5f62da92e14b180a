"""The calls that an agent bot's token may make about one conversation."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from threadkeep.channels.chatwoot.events import MARK, Numbered, TheirConversation
from threadkeep.conversations.sending import NotSent
from threadkeep.core.conversation import Thread
from threadkeep.core.retry_after import retry_after
from threadkeep.core.settings import Settings

SECONDS = 10
ECHO_SECONDS = 5
"""After a lost answer, how long Chatwoot is given to send the message back to us, which shows that it has it."""
_BREAK = "\N{ZERO WIDTH SPACE}"
_CODE = re.compile(r"(`.*?`)", re.DOTALL)


class Rejected(Exception):
    def __init__(self, response: httpx2.Response) -> None:
        self.status, self.pause = response.status_code, retry_after(response.headers) or 0


@dataclass(frozen=True)
class Api:
    client: httpx2.AsyncClient
    url: str

    async def status(self) -> str | None:
        """None from a Chatwoot that is too old to tell a bot."""
        with suppress(Rejected, ValueError):
            return TheirConversation.model_validate_json(await self._call("GET", "")).status
        return None

    async def post(self, text: str, mark: str, buttons: Sequence[dict[str, str]] = (), *, private: bool = False) -> int:
        """Returns Chatwoot's id for the message."""
        body = {"content": as_text(text), "message_type": "outgoing", "private": private}
        body["content_attributes"] = {MARK: mark, **({"items": buttons} if buttons else {})}
        if buttons:
            body["content_type"] = "input_select"
        with suppress(ValueError):
            return Numbered.model_validate_json(await self._call("POST", "/messages", body)).id
        return 0  # It was accepted, and must not be posted again.

    async def set_status(self, status: str) -> None:
        await self._call("POST", "/toggle_status", {"status": status})

    async def _call(self, method: str, path: str, body: Any = None) -> bytes:
        try:
            response = await self.client.request(method, self.url + path, json=body)
        except httpx2.TransportError as error:
            pause = 0 if isinstance(error, httpx2.ConnectError) else ECHO_SECONDS
            raise NotSent("unreachable", type(error).__name__, pause=pause) from None
        if not response.is_success:
            raise Rejected(response)
        return response.content


@asynccontextmanager
async def api_for(settings: Settings, thread: Thread, seconds: float = SECONDS) -> AsyncIterator[Api]:
    if not (settings.chatwoot_url and settings.chatwoot_token):
        raise NotSent("unreachable", "this worker is not set up for it")
    headers = {"api_access_token": settings.chatwoot_token.get_secret_value()}
    url = f"{settings.chatwoot_url.rstrip('/')}/api/v1/accounts/{thread.account}/conversations/{thread.id}"
    async with httpx2.AsyncClient(headers=headers, timeout=seconds) as client:
        yield Api(client, url)


def as_text(text: str) -> str:
    """Chatwoot renders a message as a Liquid template, and a link to mention:// summons an agent.

    It leaves alone what stands between backticks, by putting that in a raw block, which `endraw` could leave.
    """
    parts = _CODE.split(text.replace("mention://", f"mention:{_BREAK}//"))
    return "".join(
        re.sub(r"\{(?=%[\s-]*endraw)" if is_code % 2 else r"\{(?=[{%])", "{" + _BREAK, part)
        for is_code, part in enumerate(parts)
    )
