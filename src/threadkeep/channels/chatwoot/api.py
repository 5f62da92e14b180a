"""The calls that an agent bot's token may make about one conversation."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from threadkeep.channels.chatwoot.events import MARK, Numbered, TheirConversation
from threadkeep.channels.messenger import REQUEST_SECONDS, Sent
from threadkeep.channels.posts import Button
from threadkeep.conversations.sending import NotSent
from threadkeep.core.conversation import Attachment
from threadkeep.core.retry_after import retry_after

ECHO_SECONDS = 5
"""After a lost answer, how long Chatwoot is given to send the message back to us, which shows that it has it."""
_BREAK = "\N{ZERO WIDTH SPACE}"
_CODE = re.compile(r"(`.*?`)", re.DOTALL)


class Rejected(NotSent):
    """Chatwoot has answered with an error."""

    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        pause = ECHO_SECONDS if self.status in (502, 504) else retry_after(response.headers) or 0
        if self.status == 401:
            super().__init__("sign_in_refused", "HTTP 401: check THREADKEEP_CHATWOOT_TOKEN")
        else:
            super().__init__("refused", f"HTTP {self.status}", pause=pause)


@dataclass(frozen=True)
class Api:
    client: httpx2.AsyncClient
    url: str
    token: str
    seconds: float = REQUEST_SECONDS

    async def status(self) -> str | None:
        """The conversation's status, or None from a Chatwoot that is too old to tell a bot."""
        with suppress(Rejected, ValueError):
            return TheirConversation.model_validate_json(await self._call("GET", "")).status
        return None

    async def post(self, text: str, mark: str, buttons: Sequence[Button] = (), *, private: bool = False) -> Sent | None:
        body = {"content": as_text(text), "message_type": "outgoing", "private": private}
        body["content_attributes"] = {MARK: mark, **({"items": [it._asdict() for it in buttons]} if buttons else {})}
        if buttons:
            body["content_type"] = "input_select"
        return await self._post(json=body)

    async def post_file(self, file: Attachment, mark: str) -> Sent | None:
        form = {"message_type": "outgoing", "content_attributes": json.dumps({MARK: mark})}
        return await self._post(data=form, files={"attachments[]": (file.name, file.data, file.media_type)})

    async def _post(self, **content: Any) -> Sent | None:
        with suppress(ValueError):
            id = Numbered.model_validate_json(await self._call("POST", "/messages", **content)).id
            return Sent(str(id), id)
        return None  # It was accepted, and must not be posted again.

    async def set_status(self, status: str) -> None:
        await self._call("POST", "/toggle_status", json={"status": status})

    async def _call(self, method: str, path: str, **content: Any) -> bytes:
        headers = {"api_access_token": self.token}
        try:
            response = await self.client.request(
                method, self.url + path, headers=headers, timeout=self.seconds, **content
            )
        except httpx2.TransportError as error:
            pause = 0 if isinstance(error, httpx2.ConnectError) else ECHO_SECONDS
            raise NotSent("unreachable", type(error).__name__, pause=pause) from None
        if not response.is_success:
            raise Rejected(response)
        return response.content


def as_text(text: str) -> str:
    """Chatwoot renders a message as a Liquid template, and a link to mention:// summons an agent.

    It leaves alone what stands between backticks, by putting that in a raw block, which `endraw` could leave.
    """
    parts = _CODE.split(text.replace("mention://", f"mention:{_BREAK}//"))
    return "".join(
        re.sub(r"\{(?=%[\s-]*endraw)" if is_code % 2 else r"\{(?=[{%])", "{" + _BREAK, part)
        for is_code, part in enumerate(parts)
    )
