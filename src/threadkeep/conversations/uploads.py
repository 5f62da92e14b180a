"""A conversation's files: storing one, sending it with a message, and dropping one that was never sent.

The state lists them, and their bytes are filed beside it, so they are exported, erased and expire along with it.
"""

import asyncio
import hashlib
import itertools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import PurePosixPath

from threadkeep import attachments
from threadkeep.attachments import Cleaned, Unreadable
from threadkeep.bot.wordings import Wordings
from threadkeep.conversations.feed import Conversations
from threadkeep.core.cleaning import Clean
from threadkeep.core.conversation import Attachment, Conversation, Upload, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Rate
from threadkeep.stores.protocol import Change, Derived
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

MAX_IN_A_MESSAGE = 10
MAX_IN_A_CONVERSATION = 100
MAX_USER_BYTES = 200_000_000
MAX_NETWORK_BYTES_A_DAY = 1_000_000_000
"""For anonymous web visitors at one address, since each can become a new user."""
UNSENT_LASTS = timedelta(days=1)
NAME_CHARACTERS = 80
_AT_ONCE = 2
_PHOTOS = ThreadPoolExecutor(_AT_ONCE, "threadkeep-photos")
_DOCUMENTS = ThreadPoolExecutor(_AT_ONCE, "threadkeep-documents")
"""A long document takes seconds, and no photo waits behind one."""


class Uploads:
    """`rate` is the one for messages. A user may upload twice as many files."""

    def __init__(self, conversations: Conversations, clean: Clean, say: Wordings, rate: Rate | None) -> None:
        self._conversations = conversations
        self._store = conversations.store
        self._clean = clean
        self._say = say
        self._rate = rate

    async def add(
        self, known: Conversation, data: bytes, name: str, *, limited: bool = True, network: str = ""
    ) -> Attachment:
        """Clean a file and store it, ready to be sent. The same file under the same name is stored once.

        `limited` holds it to the rate, as a customer's is. `network` is an anonymous web visitor's.
        """
        say = self._say.speaking(known.customer.language)
        path = PurePosixPath(_printable(self._clean(name[-1000:])))
        id = await asyncio.to_thread(_id_of, known, path.name, data)
        if held := known.upload(id):
            return held.attachment
        if self._rate and limited:
            count = await self._store.count(label("uploads", known.user), 1, self._rate.seconds)
            if count.total > 2 * self._rate.limit:
                raise ThreadkeepError("rate_limited", say("error_rate_limited"), retry_after=count.seconds_left)
        file = await self._cleaned(data, path.suffix.lower(), say)
        if not await self._has_room(known.user, network, len(file.data)):
            raise ThreadkeepError("too_large", say("file_no_room"))

        def decide(current: Conversation) -> Change | None:
            if current.upload(id):
                return None
            if len(current.uploads) >= MAX_IN_A_CONVERSATION:
                raise ThreadkeepError("too_large", say("file_no_room"))
            own_name = _unused_name(current, path, file)
            attachment = Attachment(id, own_name, file.media_type, len(file.data), file.width, file.height)
            upload = Upload(attachment, current.last_upload + 1, expires_at=now() + UNSENT_LASTS)
            derived = [Derived("file", upload.number, file.data), Derived("text", upload.number, file.text.encode())]
            return Change(replace(current, uploads=(*current.uploads, upload)), derived=derived)

        stored = (await self._conversations.update(known, decide)).conversation.upload(id)
        assert stored
        return stored.attachment

    async def _cleaned(self, data: bytes, suffix: str, say: Wordings) -> Cleaned:
        readers = _PHOTOS if attachments.is_photo(data) else _DOCUMENTS
        try:
            return await asyncio.get_running_loop().run_in_executor(readers, self._read, data, suffix)
        except Unreadable as refusal:
            code = "too_large" if refusal.limit else "invalid_request"
            raise ThreadkeepError(code, say(f"file_{refusal.reason}", limit=refusal.limit)) from None

    def _read(self, data: bytes, suffix: str) -> Cleaned:
        """What may not be stored in a message, such as a card's number, is not stored in a text file either."""
        file = attachments.read(data, suffix)
        text = self._clean(file.text)
        is_rewritten = file.media_type == "text/plain" and text != file.text
        return replace(file, text=text.strip(), data=text.encode() if is_rewritten else file.data)

    async def _has_room(self, user: str, network: str, size: int) -> bool:
        theirs = each_conversation(self._store, label("user", user))
        held = sum([upload.attachment.size async for each in theirs for upload in each.uploads])
        if held + size > MAX_USER_BYTES:
            return False
        today = await self._store.count(label("uploaded", network), size, 86400) if network else None
        return not today or today.total <= MAX_NETWORK_BYTES_A_DAY


def sent(
    conversation: Conversation, ids: Sequence[str], say: Wordings, *, by_customer: bool
) -> tuple[Conversation, tuple[Attachment, ...]]:
    """The conversation with these files kept for good, and the attachments for its next message."""
    say = say.speaking(conversation.customer.language)
    if len(ids) > MAX_IN_A_MESSAGE:
        raise ThreadkeepError("too_large", say("file_too_many", limit=MAX_IN_A_MESSAGE))
    uploads = {upload.attachment.id: upload for upload in conversation.uploads}
    for id in ids:
        if id not in uploads:
            raise ThreadkeepError("invalid_request", say("file_missing"))
        message_id = uploads[id].message_id or (conversation.last_id + 1 if by_customer else None)
        uploads[id] = replace(uploads[id], expires_at=None, message_id=message_id)
    attached = tuple(uploads[id].attachment for id in dict.fromkeys(ids))
    return replace(conversation, uploads=tuple(uploads.values())), attached


def without_unsent(conversation: Conversation) -> Change | None:
    """Drop the files that have waited too long for a message, if there are any."""
    over = [upload for upload in conversation.uploads if upload.expires_at and upload.expires_at <= now()]
    kept = tuple(upload for upload in conversation.uploads if upload not in over)
    removed = [Derived(kind, upload.number, b"") for upload in over for kind in ("file", "text")]
    return Change(replace(conversation, uploads=kept), derived=removed) if over else None


def _id_of(conversation: Conversation, name: str, data: bytes) -> str:
    digest = hashlib.sha256(f"{conversation.id} {name}\n".encode())
    digest.update(data)
    return digest.hexdigest()[:32]


def _printable(name: str) -> str:
    """A path as any system writes it, without what a file's name cannot hold, or what could disguise its ending."""
    name = re.sub(r'[\s<>:"|?*“”\[\]]+', " ", name.replace("\\", "/"))
    return "".join(filter(str.isprintable, name)).strip()


def _unused_name(conversation: Conversation, path: PurePosixPath, file: Cleaned) -> str:
    """A model, a tool and a confirmation know a file by its name, and a phone calls every photo "image.jpg"."""
    stem = path.stem[:NAME_CHARACTERS].strip(" .") or ("photo" if file.width else "file")
    used = {upload.attachment.name for upload in conversation.uploads}
    numbered = (f"{stem} ({number}){file.suffix}" for number in itertools.count(2))
    return next(name for name in itertools.chain([stem + file.suffix], numbered) if name not in used)
