"""The routes with which the team tries the draft of the guidance before it is published."""

from typing import Annotated, Self

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field

from threadkeep.bot.definition import Text
from threadkeep.console.draft import read_draft
from threadkeep.console.inspection import Inspection
from threadkeep.core.conversation import Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.evals import cases
from threadkeep.evals.scripts import MAX_SHOULD_CHARACTERS
from threadkeep.evals.trials import Comparison, Trials
from threadkeep.server import shapes
from threadkeep.server.access import ConversationForTeam, Editor, TheRuntime, TheSigner

Id = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]

router = APIRouter(prefix="/v1")


class TrialMessage(shapes.Body):
    text: str
    trial: Id | None = Field(None, description="The trial to go on with. If unset, a new one begins.")
    user_id: str | None = Field(None, description="For an owner: whom a new trial is with, if not a guest.")


class TrialTurn(BaseModel):
    trial: str
    message: shapes.Message
    reply: shapes.Message | None
    status: Status
    question: str | None
    inspection: Inspection | None


class NewTest(shapes.Signed):
    message_id: int = Field(description="One of the bot's replies.")
    should: Text = Field(max_length=MAX_SHOULD_CHARACTERS, description="What should have happened, in plain words.")


class Expectation(BaseModel):
    say: str
    reply: str
    should: str


class Case(BaseModel):
    id: str = Field(description="That of its conversation.")
    title: str
    saved_by: str | None
    expectations: list[Expectation]
    cost: float | None = Field(description="About what one replay costs, in dollars.")

    @classmethod
    def of(cls, case: cases.Case, cost: float | None) -> Self:
        expected = [
            Expectation(say=turn.message.text, reply=turn.reply.text, should=turn.should)
            for turn in case.turns
            if turn.should
        ]
        return cls(id=case.id, title=case.title, saved_by=case.saved_by, expectations=expected, cost=cost)


class Cases(BaseModel):
    tests: list[Case]
    recent: list[Case]


class NewReplay(shapes.Body):
    id: Id = Field(description="That of a saved test, or else of a conversation.")


async def _trials(request: Request) -> Trials:
    trials: Trials = request.app.state.trials
    return trials


TheTrials = Annotated[Trials, Depends(_trials)]


@router.post("/guidance/trials")
async def chat_with_draft(caller: Editor, body: TrialMessage, runtime: TheRuntime, trials: TheTrials) -> TrialTurn:
    """Send a message to the bot as the draft would make it. No change runs, nobody is told, and nothing is counted."""
    if body.user_id is not None and not caller.owner:
        raise ThreadkeepError("forbidden", "Only an owner may try the bot as a customer.")
    draft = await read_draft(runtime.store)
    id, turn, inspection = await trials.say(draft.guidance, body.trial, body.text, body.user_id)
    question = turn.conversation.dialogue.question
    return TrialTurn(
        trial=id,
        message=shapes.Message.model_validate(turn.message),
        reply=shapes.Message.model_validate(turn.reply) if turn.reply else None,
        status=turn.conversation.status,
        question=question.kind if question else None,
        inspection=inspection.without_costs() if inspection and not caller.owner else inspection,
    )


@router.post("/conversations/{id}/test", status_code=204)
async def keep_as_test(
    conversation: ConversationForTeam, body: NewTest, signer: TheSigner, runtime: TheRuntime
) -> None:
    """Keep it as a test of the guidance, with what should have happened at one reply."""
    by = await signer.name(body.operator)
    await cases.save_test(runtime.store, conversation, body.message_id, runtime.bot.clean(body.should), by)


@router.delete("/guidance/tests/{name}", status_code=204)
async def delete_test(_: Editor, name: str, runtime: TheRuntime) -> None:
    """Delete the saved test with this id."""
    await cases.delete_test(runtime.store, name)


@router.get("/guidance/replays")
async def list_cases(_: Editor, runtime: TheRuntime, trials: TheTrials) -> Cases:
    """List the saved tests and a sample of recent conversations, with what it would cost to replay each."""
    guidance = (await read_draft(runtime.store)).guidance
    tests = await cases.saved_tests(runtime.store)
    saved = {test.id for test in tests}
    recent = [case for case in await cases.recent_cases(runtime.conversations) if case.id not in saved]
    return Cases(
        tests=[Case.of(case, trials.estimate(guidance, case)) for case in tests],
        recent=[Case.of(case, trials.estimate(guidance, case)) for case in recent],
    )


@router.post("/guidance/replays")
async def replay_case(_: Editor, body: NewReplay, runtime: TheRuntime, trials: TheTrials) -> Comparison:
    """Replay one of them against the draft, and get the old and the new replies. No tool runs."""
    case = await cases.saved_test(runtime.store, body.id)
    case = case or await cases.opening_of(runtime.store, await runtime.conversations.read(None, body.id))
    if not case.turns:
        raise ThreadkeepError("invalid_request", "The bot has not replied in that conversation.")
    return await trials.replay((await read_draft(runtime.store)).guidance, case)
