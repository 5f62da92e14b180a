"""What the team is told of a conversation that was handed over.

Code writes it, so it waits for no model and invents nothing. It holds only what the customer could be shown, since a
help desk may quote it back to them.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from threadkeep.bot.definition import Definition
from threadkeep.bot.wordings import Wordings
from threadkeep.conversations.hand_back import asks_something
from threadkeep.core.conversation import Conversation, Message, Outcome, Role, ToolRun, now
from threadkeep.search.terms import mentions
from threadkeep.stores.protocol import Store

MESSAGES = 200
CHARACTERS = 200_000
"""The transcript is the latest messages, up to both of these."""
_QUOTE_CHARACTERS = 240
_SHORTEST_REQUEST = 15
"""In characters. A shorter message is seldom more than a yes, or a value that the bot asked for."""
_RUNS_LISTED = 6


@dataclass(frozen=True)
class TranscriptLine:
    id: int
    role: Role
    author: str | None
    text: str
    at: datetime


@dataclass(frozen=True)
class ChangeMade:
    """`arguments` are those whose values stand in the transcript."""

    tool: str
    arguments: Mapping[str, Any]
    outcome: Outcome


@dataclass(frozen=True)
class HandoffNote:
    """`note` says in a few lines what the customer wants and what the bot tried. `link` leads to the console."""

    note: str
    changes: list[ChangeMade]
    transcript: list[TranscriptLine]
    link: str | None


@dataclass(frozen=True)
class HandoffNotes:
    store: Store
    bot: Definition
    say: Wordings
    public_url: str | None

    async def of(self, conversation: Conversation) -> HandoffNote:
        messages = await self._latest(conversation)
        texts = [message.text_with_attachments for message in messages]
        changes = (run for run in conversation.dialogue.runs if run.changes)
        return HandoffNote(
            note=self._note(conversation, messages),
            changes=[ChangeMade(run.tool, _mentioned(run, texts), run.outcome) for run in changes],
            transcript=[TranscriptLine(it.id, it.role, it.author, it.text_with_options, it.at) for it in messages],
            link=f"{self.public_url.rstrip('/')}/console#{conversation.id}" if self.public_url else None,
        )

    async def as_text(self, conversation: Conversation, reason: str, *, with_transcript: bool) -> str:
        """The note with the facts, the changes and the link, for an email or another product's private note."""
        say, found = self.say, await self.of(conversation)
        facts = "\n".join(
            f"- {self.bot.label(name)}: {', '.join(it.values)}" for name, it in conversation.facts.items()
        )
        changes = "\n".join(_listed(it.tool, it.arguments, it.outcome) for it in found.changes)
        parts = [
            say("note_handoff", reason=reason, summary=found.note),
            facts and say("note_facts", facts=facts),
            changes and say("note_changes", changes=changes),
            found.link and say("note_link", link=found.link),
            with_transcript and say("note_transcript", messages="\n\n".join(map(self._written, found.transcript))),
        ]
        return "\n\n".join(part for part in parts if isinstance(part, str) and part)

    async def _latest(self, conversation: Conversation) -> list[Message]:
        count = min(MESSAGES, conversation.last_id)
        messages = await self.store.messages(conversation, conversation.last_id - count, count) if count else []
        fitting = sum(total <= CHARACTERS for total in accumulate(len(it.text) for it in reversed(messages)))
        return messages[len(messages) - fitting :]

    def _note(self, conversation: Conversation, messages: Sequence[Message]) -> str:
        """What was said before the conversation was last resolved is about another matter, unless nothing follows."""
        resolved = conversation.review.last.get("resolved")
        current = [it for it in messages if not resolved or it.at > resolved]
        current = current if _requests(current) else list(messages)
        wants = "\n".join(f"- “{_clipped(it.text_with_attachments)}”" for it in _requests(current))
        tried = "\n".join(self._tried(conversation, current))
        parts = [self.say("note_wants", messages=wants) if wants else self.say("note_nothing_asked")]
        return "\n".join([*parts, self.say("note_tried", steps=tried)] if tried else parts)

    def _tried(self, conversation: Conversation, messages: Sequence[Message]) -> list[str]:
        ids, texts = {it.id for it in messages}, [it.text for it in messages]
        runs = [run for run in conversation.dialogue.runs if run.message_id in ids][-_RUNS_LISTED:]
        steps = [_listed(run.tool, _mentioned(run, texts), run.outcome) for run in runs]
        if titles := dict.fromkeys(f"“{source.title}”" for it in messages for source in it.sources):
            steps.append("- " + self.say("note_articles", titles=", ".join(list(titles)[-_RUNS_LISTED:])))
        kinds = {problem.kind for problem in conversation.review.problems if problem.message_id in ids}
        steps += ["- " + self.say(f"note_{kind}") for kind in ("unanswered", "not_helped", "outage") if kind in kinds]
        # The notice of the handoff says nothing of the matter, unless a model's own words lead up to it.
        since = conversation.handoff.since if conversation.handoff else now()
        for last in [it for it in messages if it.reply_to and (it.at < since or it.wording == "model")][-1:]:
            steps.append("- " + self.say("note_last_reply", text=_clipped(last.text)))
        return list(dict.fromkeys(steps))

    def _written(self, line: TranscriptLine) -> str:
        """Further lines are indented, so that nobody's text can pass for someone else's message."""
        who = line.author or (self.say("note_customer") if line.role == "user" else self.bot.name)
        return f"{who} ({line.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC):\n{textwrap.indent(line.text, '  ')}"


def _requests(messages: Sequence[Message]) -> list[Message]:
    """The customer's first request, and their last two."""
    asked = [it for it in messages if it.role == "user" and asks_something(it)]
    asked = [it for it in asked if len(it.text) >= _SHORTEST_REQUEST or it.attachments] or asked
    return [*asked[:1], *asked[1:][-2:]]


def _mentioned(run: ToolRun, texts: Sequence[str]) -> dict[str, Any]:
    """Any other argument may have come from data that was for the model."""
    plain = {name: value for name, value in run.arguments.items() if isinstance(value, str | int | float)}
    return {name: value for name, value in plain.items() if str(value).strip() and mentions(texts, str(value))}


def _listed(tool: str, arguments: Mapping[str, Any], outcome: Outcome) -> str:
    given = ", ".join(_clipped(f"{name}: {value}") for name, value in arguments.items())
    return f"- {tool}{f' ({given})' if given else ''}: {outcome.replace('_', ' ')}"


def _clipped(text: str) -> str:
    line = " ".join(text[: 2 * _QUOTE_CHARACTERS].split())
    return line if len(line) <= _QUOTE_CHARACTERS else f"{line[:_QUOTE_CHARACTERS]}…"
