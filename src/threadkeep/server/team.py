"""The routes of the team: signing in and out, and who is on it."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from threadkeep.core.errors import ThreadkeepError
from threadkeep.server import shapes
from threadkeep.server.access import Owner, Team, TheGate, TheLimits, TheRuntime
from threadkeep.server.accounts import Expectation, Member, Role

Secret = Annotated[str, Field(max_length=2000)]

router = APIRouter(prefix="/v1")


class SignIn(shapes.Body):
    name: str = Field(max_length=255)
    password: Secret
    invitation: Secret | None = Field(None, description="The code of an invitation. `password` is then a new one.")


class NewPassword(shapes.Body):
    old: Secret
    new: Secret


class NewMember(shapes.Body):
    name: str = Field(max_length=255)
    role: Role | None = Field(None, description="If unset, the role that they have, or else operator.")
    expect: Expectation | None = Field(None, description="Do nothing unless the name is new, or is a member's.")


class DeclaredFact(BaseModel):
    label: str
    remember: bool


class SignedIn(BaseModel):
    name: str | None = Field(description="None with the owner's key.")
    role: Role
    facts: dict[str, DeclaredFact] = Field(description="The facts that the bot declares.")


class Invitation(BaseModel):
    member: Member
    link: str


@router.post("/sessions")
async def begin_session(request: Request, body: SignIn, gate: TheGate, limits: TheLimits) -> shapes.Token:
    """Sign in with a name and a password, or accept an invitation, for a token that lasts 12 hours."""
    if body.invitation is not None:  # Its code is too long to guess, so it works while the password is locked.
        token = await gate.accounts.accept(body.name, body.invitation, body.password)
        if not token:
            raise ThreadkeepError("unauthorized", "That link has expired or been used. Ask the owner for a new one.")
        return shapes.Token(token=token)
    async with limits.guess(request, await gate.accounts.password_id(body.name)):
        token = await gate.accounts.sign_in(body.name, body.password)
        if not token:
            raise ThreadkeepError("unauthorized", "That name or password is wrong.")
    return shapes.Token(token=token)


@router.get("/session")
async def read_session(caller: Team, runtime: TheRuntime) -> SignedIn:
    """Learn who is signed in."""
    rules = runtime.bot.facts
    facts = {name: DeclaredFact(label=rule.label(name), remember=rule.remember) for name, rule in rules.items()}
    return SignedIn(name=caller.name, role=caller.session.role if caller.session else "owner", facts=facts)


@router.delete("/session", status_code=204)
async def end_session(caller: Team, gate: TheGate, runtime: TheRuntime) -> None:
    """Sign out. The token stops working, and the conversations that were held go back to the queue."""
    if caller.session:
        await gate.accounts.sign_out(caller.session)
        await runtime.attendance.leave(gate.accounts.session_by_id, caller.session.id, caller.name)


@router.put("/session/password")
async def change_password(
    request: Request, caller: Team, body: NewPassword, gate: TheGate, limits: TheLimits
) -> shapes.Token:
    """Change your password. This ends all your sessions, and gives the token of a new one."""
    if not caller.name:
        raise ThreadkeepError("conflict", "The owner's key has no password.")
    async with limits.guess(request, await gate.accounts.password_id(caller.name)):
        token = await gate.accounts.change_password(caller.name, body.old, body.new)
        if not token:
            raise ThreadkeepError("forbidden", "That is not your present password.")
    return shapes.Token(token=token)


@router.get("/team")
async def list_members(_: Owner, gate: TheGate) -> list[Member]:
    """List those who have an account or an invitation."""
    return await gate.accounts.members()


@router.post("/team")
async def invite_member(request: Request, _: Owner, body: NewMember, gate: TheGate, runtime: TheRuntime) -> Invitation:
    """Get a one-time link with which someone sets their password, whether they are new or have lost it."""
    member, code = await gate.accounts.invite(body.name, body.role, body.expect)
    base = runtime.settings.public_url or str(request.url).partition("/v1/team")[0]
    return Invitation(
        member=member, link=f"{base.rstrip('/')}/console#{urlencode({'invite': code, 'name': member.name})}"
    )


@router.delete("/team/{name:path}", status_code=204)
async def remove_member(_: Owner, name: str, gate: TheGate, runtime: TheRuntime) -> None:
    """Remove an account. Its sessions end at once, and its conversations go back to the queue."""
    member = await gate.accounts.remove(name)
    await runtime.attendance.leave(gate.accounts.session_by_id, None, member.name)
