"""Having the small model write an answer, and showing no more of it than the evidence supports."""

import asyncio
import contextlib
from collections.abc import Sequence

from threadkeep.core.conversation import Passage, ToolRun, Usage, Violation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import evidence
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.draft import Draft
from threadkeep.engine.model_calls import Listener
from threadkeep.engine.moves import Speak
from threadkeep.engine.notes import article
from threadkeep.local.questions import Ask, Questions
from threadkeep.local.support import Purpose, Support, Text, articles_for, rules_for, texts_for
from threadkeep.memory.log import Note, Round
from threadkeep.memory.notes import NO_TIME, stub
from threadkeep.memory.prompt import Prompt
from threadkeep.models.protocol import Completion

MAX_SENTENCES = 2
"""Of a business's answer. Each takes seconds to write and to test."""
_LEAST_WORDS = 3
"""A shorter sentence, such as "Yes.", is tested together with the next."""


class _Enough(Exception):
    """Ends the call: a slow model is worth stopping as soon as its further words would go unused."""


class Answers:
    """`remarks` are instructions that the model is given beside the message."""

    def __init__(self, attempt: Attempt, questions: Questions, ask: Ask) -> None:
        self._attempt = attempt
        self._config = attempt.incoming.config
        self._support = Support(attempt.indexes, questions, ask)

    async def talk(self, remarks: Sequence[str]) -> list[Speak]:
        """Write freely, for a bot that is no business. Nothing, if the guard stops two drafts."""
        attempt, say = self._attempt, self._config.say
        draft, answer = await self._write(self._notes(remarks))
        if draft.stopped and draft.stopped.violation.rule != "instructions":
            attempt.reply.show()
            attempt.context.add(Round("…", fault=say("prompt_retry")))
            draft, answer = await self._write(())
        if draft.stopped or not draft.text:
            attempt.reply.show()
            return self._refusal(draft)
        return [Speak(draft.text, "model", "talk"), *[Speak(say("cut_short"), kind="talk")] * answer.truncated]

    async def answer(
        self,
        purpose: Purpose,
        remarks: Sequence[str] = (),
        passages: Sequence[Passage] = (),
        runs: Sequence[ToolRun] = (),
        gist: str = "",
        rule: str = "",
    ) -> list[Speak]:
        """Write for a business, and keep the sentences that follow from the evidence or are only courtesy.

        Courtesy alone will do only for small talk, and the customer's words and files are evidence only for recall.
        """
        attempt = self._attempt
        attempt.passages += passages
        draft, _ = await self._write([*self._evidence_notes(passages, runs), *self._notes(remarks)])
        prompt = attempt.context.sent
        assert prompt
        texts = await asyncio.to_thread(articles_for, draft.text, prompt, passages, attempt.indexes)
        texts += await asyncio.to_thread(rules_for, rule or gist, self._config.definition.rules, attempt.indexes)
        texts += texts_for(attempt.incoming, attempt.state, prompt, purpose)
        texts += map(Text, attempt.context.attached.texts.values() if purpose == "recall" else ())
        kept = ""
        used: list[Text] = []
        statements = draft.sentences if purpose == "talk" else _statements(draft.sentences)
        for sentence in statements[:MAX_SENTENCES]:
            rests_on = await self._support.of(sentence, texts, gist, purpose)
            if rests_on is None:
                attempt.violations.append(Violation("claim", sentence.strip()))
            else:
                kept += sentence
                used += rests_on
        if not (kept if purpose == "talk" else used):
            return self._refusal(draft)
        sources = tuple(dict.fromkeys(text.source for text in used if text.source))
        return [Speak(kept.strip(), "model", "lookup" if runs else "articles" if sources else "talk", sources)]

    async def follow(self, rule: str) -> list[Speak]:
        """Say what one of the bot's rules says to."""
        return await self.answer("answer", [self._config.say("prompt_rule", rule=rule)], rule=rule)

    async def quote(self, passages: Sequence[Passage], gist: str) -> list[Speak]:
        """The best passage as it stands, if it tells of what was asked."""
        for passage in passages[:1]:
            if await self._support.tells_of(passage, gist):
                quoted = self._config.say("from_article", title=passage.source.title, text=passage.text)
                return [Speak(quoted, kind="articles", sources=(passage.source,))]
        return []

    def _notes(self, remarks: Sequence[str]) -> list[Note]:
        notes = [Note("notes", remark) for remark in remarks]
        if "languages" in self._config.definition.model_fields_set:  # Without it, a persona may choose the language.
            notes.append(Note("notes", self._config.say("prompt_language", language=self._config.language.name)))
        return notes

    def _evidence_notes(self, passages: Sequence[Passage], runs: Sequence[ToolRun]) -> list[Note]:
        """An empty note keeps out what is not worth reading: the time, and a result that a reply has just told."""
        attempt = self._attempt
        share = attempt.context.prefix.budget.result // max(len(runs), 1)
        replies = "\n".join(message.text for message in attempt.incoming.earlier if message.role == "assistant")
        told = [run for run in attempt.state.dialogue.runs if not run.needs_words and run.result in replies]
        return [
            NO_TIME,
            *(Note("results", key=stub(self._config, run, share).key) for run in told),
            *(article(self._config, passage, attempt.indexes) for passage in passages),
            *(stub(self._config, run, share) for run in runs),
        ]

    def _refusal(self, draft: Draft) -> list[Speak]:
        recited = draft.stopped and draft.stopped.violation.rule == "instructions"
        return [Speak(self._config.say("no_instructions"))] if recited else []

    async def _write(self, notes: Sequence[Note]) -> tuple[Draft, Completion]:
        attempt = self._attempt
        while True:
            prompt = await attempt.context.prompt(attempt.state, notes)
            try:
                draft, answer = await self._draft(prompt)
            except ThreadkeepError as error:
                if error.code != "model_overflow" or not attempt.context.halve():
                    raise
                notes = ()
                continue
            if draft.stopped:
                attempt.violations.append(draft.stopped.violation)
            return draft, answer

    async def _draft(self, prompt: Prompt) -> tuple[Draft, Completion]:
        """A business's words are not shown as they come, because they have yet to be tested."""
        attempt, is_business = self._attempt, self._config.is_business
        grounds = await asyncio.to_thread(evidence.for_the_guard, attempt.incoming, attempt.state, prompt)

        def new_draft() -> Draft:
            attempt.reply.show()
            return Draft(grounds, self._config.definition.clean, attempt.reply.followed_by(), lambda _: None)

        draft = new_draft()

        def hear(piece: str) -> None:
            draft.feed(piece)
            if draft.stopped or (is_business and len(_statements(draft.sentences)) >= MAX_SENTENCES):
                raise _Enough
            if not is_business:
                attempt.reply.show(draft.text)

        def listen() -> Listener:
            nonlocal draft
            draft = new_draft()
            return hear

        answer = Completion("", Usage())
        with contextlib.suppress(_Enough):
            answer = await attempt.calls.complete(prompt.request, listen)
            if draft.heard.strip() != answer.text.strip():
                draft = new_draft()
            draft.finish(answer)
        return draft, answer


def _statements(sentences: Sequence[str]) -> list[str]:
    """The sentences, with each that says nothing by itself joined to the next."""
    joined: list[str] = []
    for sentence in sentences:
        if joined and (len(joined[-1].split()) < _LEAST_WORDS or joined[-1].rstrip().endswith(":")):
            joined[-1] += sentence
        else:
            joined.append(sentence)
    return joined
