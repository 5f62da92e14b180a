"""Having the small model write, with notes beside the message and the guard reading along."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from threadkeep.core.conversation import Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import evidence
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.draft import Draft
from threadkeep.engine.model_calls import Listener
from threadkeep.engine.moves import Speak
from threadkeep.engine.notes import article
from threadkeep.local.evidence import Text
from threadkeep.memory.log import Note
from threadkeep.memory.notes import NO_TIME, stub
from threadkeep.memory.prompt import Prompt
from threadkeep.models.protocol import Completion, Line
from threadkeep.search.terms import subject_words

MAX_SENTENCES = 2
"""Of a business's answer. Each takes seconds to write and to test."""

IsEnough = Callable[[Draft], bool]


class _Enough(Exception):
    """Ends the call: a slow model is worth stopping as soon as its further words would go unused."""


class Drafts:
    """`remarks` are instructions that the model is given beside the message.

    An `opening` names the wording that an English draft goes on from.
    """

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._config = attempt.incoming.config

    async def from_evidence(
        self, texts: Sequence[Text], remarks: Sequence[str], opening: str = "", most: int = MAX_SENTENCES
    ) -> Draft:
        """Write about `most` sentences for a business. They are not shown, because they have yet to be tested."""
        notes = [*self._evidence_notes(texts), *self.notes(remarks)]
        draft, _ = await self.write(notes, lambda draft: len(statements(draft)) >= most, opening)
        return draft

    def refusal(self, draft: Draft) -> list[Speak]:
        """What to say if the draft recited the instructions. For any other fault, nothing."""
        recited = draft.stopped and draft.stopped.violation.rule == "instructions"
        return [Speak(self._config.say("no_instructions"))] if recited else []

    def notes(self, remarks: Sequence[str]) -> list[Note]:
        notes = [Note("notes", remark) for remark in remarks]
        if "languages" in self._config.definition.model_fields_set:  # Without it, a persona may choose the language.
            notes.append(Note("notes", self._config.say("prompt_language", language=self._config.language.name)))
        return notes

    def _evidence_notes(self, texts: Sequence[Text]) -> list[Note]:
        """An empty note keeps out what is not worth reading: the time, and a result that a reply has just told."""
        attempt = self._attempt
        runs = [text.run for text in texts if text.run and text.run.needs_words]
        passages = [text.as_passage for text in texts if text.as_passage]
        attempt.passages += passages
        share = attempt.context.prefix.budget.result // max(len(runs), 1)
        replies = "\n".join(message.text for message in attempt.incoming.earlier if message.role == "assistant")
        told = [run for run in attempt.state.dialogue.runs if not run.needs_words and run.result in replies]
        return [
            NO_TIME,
            *(Note("results", key=stub(self._config, run, share).key) for run in told),
            *(article(self._config, passage, attempt.indexes) for passage in passages),
            *(stub(self._config, run, share) for run in runs),
        ]

    async def write(
        self, notes: Sequence[Note], is_enough: IsEnough = lambda _: False, opening: str = ""
    ) -> tuple[Draft, Completion]:
        attempt = self._attempt
        opening = self._config.say(opening) if opening and self._config.language.code.startswith("en") else ""
        while True:
            prompt = await attempt.context.prompt(attempt.state, notes)
            try:
                draft, answer = await self._draft(prompt, is_enough, opening)
            except ThreadkeepError as error:
                if error.code == "model_bad_request" and opening:  # Some servers take no reply that has been begun.
                    opening = ""
                elif error.code != "model_overflow" or not attempt.context.halve():
                    raise
                notes = ()
                continue
            if draft.stopped:
                attempt.violations.append(draft.stopped.violation)
            return draft, answer

    async def _draft(self, prompt: Prompt, is_enough: IsEnough, opening: str) -> tuple[Draft, Completion]:
        attempt = self._attempt
        grounds = await asyncio.to_thread(evidence.for_the_guard, attempt.incoming, attempt.state, prompt)

        def new_draft() -> Draft:
            attempt.reply.show()
            return Draft(grounds, self._config.definition.clean, attempt.reply.followed_by(), lambda _: None)

        draft = new_draft()

        def hear(piece: str) -> None:
            draft.feed(piece if draft.heard else _after(opening, piece))
            if draft.stopped or is_enough(draft):
                raise _Enough
            if not self._config.is_business:
                attempt.reply.show(draft.text)

        def listen() -> Listener:
            nonlocal draft
            draft = new_draft()
            return hear

        request = prompt.request
        if opening:
            request = replace(request, lines=(*request.lines, Line("assistant", opening)))
        answer = Completion("", Usage())
        with contextlib.suppress(_Enough):
            answer = await attempt.calls.complete(request, listen)
            answer = replace(answer, text=_after(opening, answer.text))
            if draft.heard.strip() != answer.text.strip():
                draft = new_draft()
            draft.finish(answer)
        return draft, answer


def statements(draft: Draft) -> list[str]:
    """Its sentences, with each that says nothing by itself, such as "Yes, it is.", joined to the next."""
    joined: list[str] = []
    for sentence in draft.sentences:
        if joined and (not subject_words(joined[-1]) or joined[-1].rstrip().endswith(":")):
            joined[-1] += sentence
        else:
            joined.append(sentence)
    return joined


def _after(opening: str, words: str) -> str:
    """llama.cpp goes on from an opening, and sends only what follows. Other servers begin a new reply."""
    if words[:1] in ("'", "’"):
        return opening + words
    return f"{opening} {words.lstrip()}" if opening and words.lstrip()[:1].islower() else words
