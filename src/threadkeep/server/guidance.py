"""The routes with which the team edits the bot's guidance, tries it, publishes it and takes it back."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from threadkeep.bot.guidance import Guidance
from threadkeep.console import draft as drafts
from threadkeep.console.versions import Part, Piece, Pieces, as_pieces, read_history, text_of
from threadkeep.core.errors import ThreadkeepError
from threadkeep.server import shapes
from threadkeep.server.access import Editor, TheRuntime, TheSigner

VERSIONS_SHOWN = 20

router = APIRouter(prefix="/v1/guidance")


class Seen(shapes.Signed):
    revision: str | None = Field(None, description="That of the draft as you saw it. If it has changed, this fails.")


class DraftEdit(Seen):
    instructions: str = ""
    greeting: str = ""
    suggestions: tuple[str, ...] = ()
    procedures: dict[str, str] = Field({}, description="By name. An empty text removes one, and the others stay.")
    answers: dict[str, str] = Field({}, description="By question. An empty text removes one, and the others stay.")


class Publication(Seen):
    restore: int | None = Field(None, ge=0, description="The version to publish again, in place of the draft.")


class Draft(Guidance):
    revision: str

    @classmethod
    def of(cls, draft: drafts.Draft) -> Self:
        return cls(**dict(draft.guidance), revision=draft.revision)


class Change(BaseModel):
    part: Part
    title: str
    before: str
    after: str
    by: str
    outdated: bool = Field(False, description="For an edit: `before` was published after the edit was made.")

    @classmethod
    def of(cls, piece: Piece, pieces: Pieces, *, outdated: bool = False) -> Self:
        before = text_of(pieces, piece.key)
        return cls(part=piece.part, title=piece.title, before=before, after=piece.text, by=piece.by, outdated=outdated)


class Folder(BaseModel):
    rules: list[str]
    procedures: dict[str, str]
    greeting: str | None
    suggestions: list[str]
    tools: list[str]
    has_hooks: bool
    opens_procedures: bool = Field(description="False if the model cannot call tools, and so follows no procedure.")


class Workspace(BaseModel):
    version: int
    draft: Draft
    changes: list[Change]
    problem: str | None = Field(description="Why the draft could not be published as it is.")
    folder: Folder


class Published(BaseModel):
    version: int = Field(description="The one in use.")


class Version(Published):
    at: datetime
    by: str
    restored: int | None
    changes: list[Change]


class Versions(Published):
    versions: list[Version]


@router.get("")
async def read_guidance(_: Editor, runtime: TheRuntime) -> Workspace:
    """Read the draft, how it differs from the published version, and what the bot's folder says."""
    draft = await drafts.read_draft(runtime.store)
    problem = None
    try:
        runtime.guidance.checked(draft.guidance)
    except ThreadkeepError as error:
        problem = error.message
    config = runtime.guidance.folder
    folder = Folder(
        rules=list(config.definition.rules),
        procedures={name: procedure.text for name, procedure in config.procedures.items()},
        greeting=config.definition.greeting,
        suggestions=list(config.definition.suggestions),
        tools=list(config.tools),
        has_hooks=bool(config.hooks),
        opens_procedures=runtime.models.main.capable,
    )
    changes = [Change.of(edit.piece, draft.published, outdated=draft.is_outdated(edit)) for edit in draft.edits]
    return Workspace(
        version=draft.history.number, draft=Draft.of(draft), changes=changes, problem=problem, folder=folder
    )


@router.get("/draft")
async def read_draft(_: Editor, runtime: TheRuntime) -> Draft:
    """Read the guidance as it would be published."""
    return Draft.of(await drafts.read_draft(runtime.store))


@router.put("/draft")
async def edit_draft(_: Editor, body: DraftEdit, signer: TheSigner, runtime: TheRuntime) -> Draft:
    """Edit the draft. What is left out stays as it was, and customers notice nothing."""
    given = Guidance.model_validate(body.model_dump(exclude_unset=True, exclude={"operator", "revision"}))
    pieces = list(as_pieces(given, await signer.name(body.operator)))
    return Draft.of(await drafts.edit_draft(runtime.store, pieces, body.revision))


@router.get("/versions")
async def list_versions(
    _: Editor, runtime: TheRuntime, before: Annotated[int | None, Query(ge=1, description="A version.")] = None
) -> Versions:
    """List who published what, newest first, 20 at a time."""
    history = await read_history(runtime.store)
    versions = []
    for each in reversed(history.versions[: before and before - 1][-VERSIONS_SHOWN:]):
        earlier = history.pieces(each.number - 1)
        changes = [Change.of(piece, earlier) for piece in each.changes]
        versions.append(Version(version=each.number, at=each.at, by=each.by, restored=each.restored, changes=changes))
    return Versions(version=history.number, versions=versions)


@router.post("/versions")
async def publish_guidance(_: Editor, body: Publication, signer: TheSigner, runtime: TheRuntime) -> Published:
    """Publish the draft, or an earlier version again. Every worker has it within seconds."""
    by = await signer.name(body.operator)
    if body.restore is None:
        return Published(version=await runtime.guidance.publish_draft(by, body.revision))
    return Published(version=await runtime.guidance.restore(body.restore, by))
