"""Getting words from a model that leads, and letting none through that fail the guard or the claims check."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from threadkeep.checks.guard import Stopped
from threadkeep.core.conversation import Usage, Violation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import evidence
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.check_requests import claims_request
from threadkeep.engine.draft import Draft
from threadkeep.engine.model_calls import Listener
from threadkeep.memory.log import Note, Round
from threadkeep.models.protocol import Completion
from threadkeep.models.tokens import clip

_QUOTED_CHARACTERS = 400
_DRAFT_TOKENS = 600


class Writer:
    """A business's sentences are shown as they come for as long as they are harmless. The rest waits for the check."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._config = attempt.incoming.config
        self._opening = ""
        self._draft: Draft | None = None
        self._cleared = 0
        """How many of the draft's sentences need no check."""
        self._clearing: asyncio.Task[None] | None = None

    async def ask(self, beside: Iterable[Note], opening: str) -> Completion:
        """The model's next answer, whose words are yet to be `checked`. `opening` is shown ahead of them."""
        attempt = self._attempt
        self._opening = opening
        while True:
            prompt = await attempt.context.prompt(attempt.state, beside)
            beside = ()
            try:
                return await attempt.calls.complete(prompt.request, self._listen)
            except ThreadkeepError as error:
                if error.code != "model_overflow" or not attempt.context.halve():
                    raise
            finally:
                if self._clearing:
                    await asyncio.wait([self._clearing])

    async def ask_for_more(self) -> Completion:
        """The model's answer once it has proposed a change. Its words are not shown as they come."""
        attempt = self._attempt
        prompt = await attempt.context.prompt(attempt.state)
        return await attempt.calls.complete(replace(prompt.request, purpose="more"))

    async def checked(self, answer: Completion) -> str:
        """Its words, if they pass. Otherwise the model is told why in its next prompt, and this raises Stopped."""
        draft = self._draft
        if not (draft and draft.heard and draft.heard.strip() == answer.text.strip()):
            draft = self._new_draft()
        draft.finish(answer)
        try:
            if draft.stopped:
                raise draft.stopped
            await self._check_claims(draft)
        except Stopped as stopped:
            self._send_back(answer, stopped.violation)
            raise
        return draft.text

    async def aside(self, text: str) -> str:
        """Words that came with a call. The turn can do without them, so they are dropped if they do not pass."""
        try:
            return await self.checked(Completion(text, Usage())) if text.strip() else ""
        except Stopped:
            return ""

    def _listen(self) -> Listener | None:
        self._attempt.reply.show()
        if not self._attempt.reply.listener:
            return None
        draft = self._new_draft()

        def hear(piece: str) -> None:
            known = len(draft.sentences)
            draft.feed(piece)
            if len(draft.sentences) == known:
                return
            if not self._config.is_business:
                self._attempt.reply.show(self._opening, draft.text)
            elif self._cleared == known and (not self._clearing or self._clearing.done()):
                self._clearing = asyncio.create_task(self._clear(draft))

        return hear

    def _new_draft(self) -> Draft:
        attempt = self._attempt
        assert attempt.context.sent
        allowed = evidence.for_the_guard(attempt.incoming, attempt.state, attempt.context.sent)
        shown = attempt.reply.followed_by(self._opening)
        self._draft = Draft(allowed, self._config.definition.clean, shown, lambda _: None)
        self._cleared = 0
        self._clearing = None
        return self._draft

    async def _clear(self, draft: Draft) -> None:
        """Show the sentences up to the first that is not harmless."""
        while draft is self._draft and self._cleared < len(draft.sentences):
            if not await self._is_harmless(draft.sentences[self._cleared]) or draft is not self._draft:
                return
            self._cleared += 1
            self._attempt.reply.show(self._opening, "".join(draft.sentences[: self._cleared]).strip())

    async def _is_harmless(self, sentence: str) -> bool:
        harmless = self._attempt.indexes.harmless
        if not sentence.strip():
            return True
        return bool(harmless and await asyncio.to_thread(harmless.clears, sentence))

    async def _check_claims(self, draft: Draft) -> None:
        attempt = self._attempt
        if not self._config.is_business:
            return
        await self._clear(draft)
        if self._cleared == len(draft.sentences):
            return
        request = claims_request(self._config, attempt.state, attempt.context, draft.text)
        verdict = await attempt.calls.check(request, fast=True)
        if not verdict.ok:
            raise Stopped(Violation("claim", self._config.definition.clean(verdict.reason)))

    def _send_back(self, answer: Completion, violation: Violation) -> None:
        attempt, say = self._attempt, self._config.say
        attempt.violations.append(violation)
        attempt.reply.show()
        fault = say(f"fault_{violation.rule}", words=violation.words[:_QUOTED_CHARACTERS])
        said = clip(answer.text.strip(), min(_DRAFT_TOKENS, attempt.context.prefix.budget.room // 4))
        attempt.context.add(Round(self._config.definition.clean(said) or "…", fault=say("prompt_repair", fault=fault)))
