"""The draft of the guidance, which the whole team shares: its edits, laid over the published version."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import TypeAdapter

from threadkeep.bot.guidance import Guidance
from threadkeep.console.versions import (
    History,
    Piece,
    Pieces,
    as_guidance,
    changed,
    check_counts,
    is_change,
    read_history,
    text_of,
)
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Record, Store

_DRAFT = "guidance_draft"


@dataclass(frozen=True)
class Edit:
    piece: Piece
    replaces: str
    """The text that was published when the edit was made."""


_STORED = TypeAdapter(list[Edit])


@dataclass(frozen=True)
class Draft:
    history: History
    record: Record | None

    @cached_property
    def published(self) -> Pieces:
        return self.history.pieces()

    @cached_property
    def edits(self) -> list[Edit]:
        """Those that differ from what is published."""
        stored = _STORED.validate_python(self.record.value.get("edits", []) if self.record else [])
        return [edit for edit in stored if is_change(self.published, edit.piece)]

    @cached_property
    def pieces(self) -> Pieces:
        return changed(self.published, (edit.piece for edit in self.edits))

    @cached_property
    def guidance(self) -> Guidance:
        return as_guidance(self.pieces)

    @property
    def revision(self) -> str:
        """It differs whenever the draft, or the version under it, does."""
        return hashlib.sha256(f"{self.history.number} {self.guidance!r}".encode()).hexdigest()[:16]

    def is_outdated(self, edit: Edit) -> bool:
        """Whether someone has published another text for the same piece since the edit was made."""
        return edit.replaces != text_of(self.published, edit.piece.key)

    def check_revision(self, revision: str | None) -> None:
        if revision not in (None, self.revision):
            raise ThreadkeepError("conflict", "Nothing was done, as a colleague has changed the guidance meanwhile.")


async def read_draft(store: Store) -> Draft:
    record = await store.read_record(_DRAFT, "")
    return Draft(await read_history(store), record)


async def edit_draft(store: Store, pieces: Sequence[Piece], revision: str | None) -> Draft:
    """Put these pieces in the draft. Only someone who names the `revision` that they saw may replace another's edit."""
    while True:
        draft = await read_draft(store)
        draft.check_revision(revision)
        edits = {edit.piece.key: edit for edit in draft.edits}
        for piece in {piece.key: piece for piece in pieces}.values():
            old = edits.get(piece.key)
            if old and old.piece.text == piece.text and not draft.is_outdated(old):
                piece = replace(old.piece, title=piece.title)
            if old and old.piece.by != piece.by and revision is None:
                cause = f"{old.piece.by} has an edit of {piece.label} in the draft"
                raise ThreadkeepError("conflict", f"Nothing was saved, as {cause}. Read it, and send its `revision`.")
            edits[piece.key] = Edit(piece, text_of(draft.published, piece.key))
        check_counts(changed(draft.published, (edit.piece for edit in edits.values())))
        kept = (edit for edit in edits.values() if is_change(draft.published, edit.piece))
        stored = await _write(store, draft, kept)
        if stored:
            return Draft(draft.history, stored)


async def drop_published(store: Store) -> None:
    """Forget the edits that are now published, so that they do not come back when an older version is restored."""
    while True:
        draft = await read_draft(store)
        if not draft.record or await _write(store, draft, draft.edits):
            return


async def _write(store: Store, draft: Draft, edits: Iterable[Edit]) -> Record | None:
    stored = _STORED.dump_python(list(edits), mode="json")
    return await store.write_record(draft.record, Record(_DRAFT, "", {"edits": stored} if stored else {}))
