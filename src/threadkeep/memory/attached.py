"""What a model is told of the customer's attachments: each whole when it comes, and in short after a compaction."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Self

from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Attachment, Conversation, Message, ToolRun, Upload
from threadkeep.memory.log import Log, Note
from threadkeep.memory.notes import cut
from threadkeep.models.tokens import clip
from threadkeep.stores.protocol import Derived, Store
from threadkeep.stores.reading import with_data

LISTED = 10
"""So many earlier attachments are told of once they have left the prompt."""
OPENING_TOKENS = 120


class Attached:
    """The files that the customer has sent up to one message. A photo's text is a model's description of it."""

    def __init__(self, store: Store, conversation: Conversation, message: Message) -> None:
        self._store = store
        self._conversation = conversation
        self._uploads = [each for each in conversation.uploads if each.message_id and each.message_id <= message.id]
        self._new = {attachment.name for attachment in message.attachments}
        self.texts: dict[str, str] = {}
        """By name. A scan has none, and nor has a photo that no model has seen."""
        self.derived: list[Derived] = []
        """The descriptions that this turn has to store."""

    async def load(self) -> Self:
        numbers = [upload.number for upload in self._uploads]
        stored = await self._store.derived(self._conversation, "text", min(numbers), max(numbers)) if numbers else {}
        self.texts = {it.attachment.name: stored[it.number].decode() for it in self._uploads if it.number in stored}
        return self

    def without_text(self, attachments: Iterable[Attachment]) -> list[Attachment]:
        return [each for each in attachments if each.name not in self.texts]

    def describe(self, photo: Attachment, text: str) -> None:
        [upload] = (each for each in self._uploads if each.attachment == photo)
        self.texts[photo.name] = text
        self.derived.append(Derived("text", upload.number, text.encode()))
        self._new.add(photo.name)

    def notes(self, say: Wordings, tokens: int) -> Iterator[Note]:
        """The documents that have just come share so many `tokens`."""
        new = [upload for upload in self._uploads if upload.attachment.name in self._new]
        for upload in [upload for upload in self._uploads if upload not in new][-LISTED:]:
            yield replace(self._short(say, upload), version="short", first_only=True)
        documents = sum(not upload.attachment.is_photo for upload in new)
        for upload in new:
            attachment = upload.attachment
            if attachment.name not in self.texts:
                yield self._short(say, upload)
            elif attachment.is_photo:
                yield replace(self._short(say, upload), version="whole", photo=attachment)
            else:
                yield self.part(say, attachment.name, tokens // documents)

    def part(self, say: Wordings, name: str, tokens: int, start: int = 1) -> Note:
        """As much of a document as fits, from item `start` on. It is cut as a tool's result is."""
        text = cut(ToolRun("", {}, id=name, data=self.texts[name]), tokens, say, start)
        return Note("attachments", say("prompt_document", name=name, text=_quoted(text)), name, str(start))

    async def with_photos(self, log: Log) -> Log:
        """A log is stored without its photos' bytes."""
        photos = [note.photo for note in log.notes if note.photo and not note.photo.data]
        found = {photo: await self.with_data(photo) for photo in photos if self._conversation.upload(photo.id)}
        return log.with_notes(lambda it: replace(it, photo=found[it.photo]) if it.photo in found else it)

    async def with_data(self, attachment: Attachment) -> Attachment:
        return await with_data(self._store, self._conversation, attachment.id)

    def _short(self, say: Wordings, upload: Upload) -> Note:
        name = upload.attachment.name
        text = self.texts.get(name)
        if not text:
            told = say("prompt_unseen", name=name)
        elif upload.attachment.is_photo:
            told = say("prompt_photo", name=name, text=_quoted(text))
        else:
            opening = clip(text, OPENING_TOKENS)
            more = f"\n{say('prompt_read_on', id=name, next=1)}" if opening != text else ""
            told = say("prompt_document", name=name, text=_quoted(opening)) + more
        return Note("attachments", told, name)


def _quoted(text: str) -> str:
    """Each line is marked, so that none can pass for a note of ours, or for the customer's message."""
    return textwrap.indent(text, "> ")
