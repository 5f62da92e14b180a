"""The routes with which the team sees how the bot is doing, and makes it better."""

from datetime import date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Query, Response
from pydantic import AliasPath, BaseModel, Field

from threadkeep.console.answers import Answers, SavedReplies, Written
from threadkeep.console.overview import Overview, behind, overview, period_start
from threadkeep.console.review import QUESTIONS_GROUPED, Review, mark_reviewed, review
from threadkeep.conversations.assessment import topics_in_use
from threadkeep.conversations.attributes import known_zone
from threadkeep.core.conversation import Assessment, ConversationOutcome, Feedback, ProblemKind, Source
from threadkeep.server import shapes
from threadkeep.server.access import ConversationForTeam, Owner, Team, TheRuntime, TheSigner, TheViewer
from threadkeep.stores.outcomes import Figure

Days = Annotated[int, Query(ge=1, le=366)]
TopicId = Annotated[str | None, Query(pattern=r"^[0-9a-f]{12}$", description="The `id` of one in `by_topic`.")]

Texts = Answers | SavedReplies

router = APIRouter(prefix="/v1")


class Text(shapes.Signed):
    title: str
    text: str
    revision: str | None = Field(None, description="For an edit: the revision that you saw.")


class NamedCase(shapes.Body):
    conversation: str
    kind: ProblemKind
    message_id: int


class Reviewed(shapes.Body):
    cases: list[NamedCase] = Field(max_length=QUESTIONS_GROUPED)


class NewAssessment(shapes.Signed):
    outcome: ConversationOutcome
    topic: str = Field(max_length=1000, description="Its name, or empty for none.")


class Ended(shapes.View):
    id: str
    user: str
    title: str
    assessment: Assessment | None = Field(validation_alias=AliasPath("review", "assessment"))
    feedback: Feedback | None = Field(validation_alias=AliasPath("review", "feedback"))


class EndedPage(BaseModel):
    conversations: list[Ended]
    next: str | None


async def _zone(
    runtime: TheRuntime,
    timezone: Annotated[str | None, Query(max_length=100, description="If unset or unknown, the bot's.")] = None,
) -> ZoneInfo:
    known = known_zone(timezone)
    return ZoneInfo(known) if known else runtime.bot.zone


Zone = Annotated[ZoneInfo, Depends(_zone)]


@router.get("/overview")
async def read_overview(
    caller: Team, runtime: TheRuntime, zone: Zone, days: Days = 30, topic: TopicId = None
) -> Overview:
    """See volume, outcomes, topics, cost, tasks and problems. `topic` narrows `outcomes` and `outcomes_by_day`."""
    return await overview(runtime.conversations, days, zone, topic, with_cost=caller.owner)


@router.get("/overview/conversations")
async def list_behind_figure(
    _: Team,
    runtime: TheRuntime,
    zone: Zone,
    figure: Figure = "assessed",
    topic: TopicId = None,
    days: Days = 30,
    day: Annotated[
        date | None, Query(ge=date(2000, 1, 1), le=date(2999, 1, 1), description="In place of `days`.")
    ] = None,
    after: Annotated[str | None, Query(pattern=r"^[0-9a-f]{52}$")] = None,
) -> EndedPage:
    """List the conversations that count in one figure of the overview's `outcomes`, the latest first."""
    since = datetime.combine(day, time(), zone) if day else period_start(days, zone)
    found, following = await behind(runtime.store, figure, topic, since, since + timedelta(1 if day else days), after)
    return EndedPage.model_validate({"conversations": found, "next": following})


@router.get("/topics")
async def list_topics(_: Team, runtime: TheRuntime) -> list[str]:
    """List the names of the topics in use, the most common first."""
    return await topics_in_use(runtime.store)


@router.put("/conversations/{id}/assessment")
async def correct_assessment(
    conversation: ConversationForTeam, body: NewAssessment, signer: TheSigner, runtime: TheRuntime, view: TheViewer
) -> shapes.Conversation:
    """Set its outcome and its topic, in place of the model's."""
    return view(
        await runtime.assessor.correct(conversation, body.outcome, body.topic, await signer.name(body.operator))
    )


@router.get("/review")
async def read_review(_: Team, runtime: TheRuntime, zone: Zone, days: Days = 30) -> Review:
    """List what went wrong, and has not been marked as reviewed."""
    return await review(runtime.store, runtime.indexes.embedder, period_start(days, zone))


@router.post("/review", status_code=204)
async def mark_cases_reviewed(_: Team, body: Reviewed, runtime: TheRuntime) -> None:
    """Take cases off that list."""
    await mark_reviewed(runtime.conversations, [(it.conversation, it.kind, it.message_id) for it in body.cases])


@router.get("/answers.md", response_class=Response)
async def export_answers(_: Owner, runtime: TheRuntime) -> Response:
    """Get all the written answers as one file for the bot's `knowledge/` folder."""
    return Response(await runtime.answers.export(), media_type="text/markdown")


@router.post("/answers/overlaps")
async def find_overlaps(_: Team, body: Text, runtime: TheRuntime) -> list[Source]:
    """See what the bot already has on the subject of an answer, so as not to contradict it. Nothing is saved."""
    return await runtime.answers.overlaps(body.title, body.text)


async def _answers(runtime: TheRuntime) -> Texts:
    return runtime.answers


async def _saved_replies(runtime: TheRuntime) -> Texts:
    return SavedReplies(runtime.store)


for path, one, find_texts in (("answers", "answer", _answers), ("saved-replies", "saved_reply", _saved_replies)):
    TheTexts = Depends(find_texts)

    @router.get(f"/{path}", name=f"list_{path.replace('-', '_')}")
    async def list_texts(_: Team, texts: Annotated[Texts, TheTexts]) -> list[Written]:
        """List them by title."""
        return await texts.all()

    @router.post(f"/{path}", name=f"add_{one}")
    async def add_text(_: Team, signer: TheSigner, body: Text, texts: Annotated[Texts, TheTexts]) -> Written:
        """Add one."""
        return await texts.add(body.title, body.text, await signer.name(body.operator))

    @router.put(f"/{path}/{{name}}", name=f"edit_{one}")
    async def edit_text(
        _: Team, signer: TheSigner, name: str, body: Text, texts: Annotated[Texts, TheTexts]
    ) -> Written:
        """Edit the one with this id."""
        return await texts.edit(name, body.title, body.text, await signer.name(body.operator), body.revision)

    @router.delete(f"/{path}/{{name}}", name=f"remove_{one}", status_code=204)
    async def remove_text(
        _: Team, signer: TheSigner, name: str, texts: Annotated[Texts, TheTexts], operator: str | None = None
    ) -> None:
        """Remove the one with this id."""
        await texts.remove(name, await signer.name(operator))
