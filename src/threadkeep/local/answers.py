"""Having the small model write an answer, and showing no more of it than the evidence supports."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from threadkeep.core.conversation import Passage, Usage, Violation, Wording
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import evidence
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.draft import Draft
from threadkeep.engine.model_calls import Listener
from threadkeep.engine.moves import Speak
from threadkeep.engine.notes import article
from threadkeep.language import cues
from threadkeep.local.evidence import Text, remembered
from threadkeep.local.questions import Ask, Questions
from threadkeep.local.support import SURE_OF_AN_ANSWER, Support, keeps_to, without_verdict
from threadkeep.memory.log import Note, Round
from threadkeep.memory.notes import NO_TIME, stub
from threadkeep.memory.prompt import Prompt
from threadkeep.models.protocol import Completion, Line
from threadkeep.search.cutting import sentences
from threadkeep.search.terms import subject_words

MAX_SENTENCES = 2
"""Of a business's answer. Each takes seconds to write and to test."""
_FIRST_CLAUSE = re.compile(r"([^,.!]{1,30})[,.!]")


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
        if self._agrees_at_once(draft):
            draft, answer = await self._write((), opening=say("small_opening"))
        if draft.stopped and draft.stopped.violation.rule != "instructions":
            attempt.reply.show()
            attempt.context.add(Round("…", fault=say("prompt_retry")))
            draft, answer = await self._write(())
        if draft.stopped or not draft.text:
            attempt.reply.show()
            return self._refusal(draft)
        return [Speak(draft.text, "model", "talk"), *[Speak(say("cut_short"), kind="talk")] * answer.truncated]

    async def answer(self, question: str, texts: Sequence[Text], remarks: Sequence[str], *, asked: bool) -> list[Speak]:
        """Answer from the first text that can, in the model's words if they hold and else in the text's own.

        Unless the customer `asked` for information, a text must surely bear on the message, and is never quoted whole.
        """
        found = await self._support.find(question, texts)
        if not found or not (asked or found.is_sure):
            return []
        text = found.text
        verdict = [self._config.say("small_answer_is_no")] if found.says == "no" and found.is_firm else []
        draft, _ = await self._write([*self._evidence_notes([text]), *self._notes([*remarks, *verdict])])
        names = " ".join((self._config.definition.name, *(fact.value for fact in self._attempt.state.facts.values())))
        guess = "" if found.says == "details" and found.is_sure else question
        used: list[Text] = []

        async def holds(sentence: str) -> bool:
            """The model sees the whole chat, so it may have answered from another of the texts."""
            close = [each for each in (text, *texts) if each.quotable and keeps_to(sentence, each, names, guess)]
            used.extend(close[:1] or [text])
            if close and sentence.strip() in map(str.strip, sentences(close[0].words)):
                return True
            return bool(close or not text.quotable) and await self._support.follows(sentence, used[-1:])

        if kept := await self._kept(draft, holds):
            is_verdict = found.says in ("yes", "no") and found.is_firm
            return [_from(used[0], kept if is_verdict else without_verdict(kept), "model")]
        if not text.quotable:
            return self._refusal(draft)
        answers = asked and found.is_sure and bool(used or found.is_firm)  # A draft that states nothing is a doubt.
        point = f"{question} {draft.text}" if answers else draft.text
        if original := await self._support.original(point, text, answers=answers):
            return [_from(text, original, "authored")]
        return [self._quoted(text)] if answers else self._refusal(draft)

    async def quote(self, question: str, texts: Sequence[Text]) -> list[Speak]:
        """The words that answer the question, as they stand."""
        found = await self._support.find(question, texts)
        if not (found and found.is_sure):
            return []
        original = await self._support.original(question, found.text, answers=True)
        return [_from(found.text, original, "authored") if original else self._quoted(found.text)]

    async def says_no(self, question: str, texts: Sequence[Text]) -> bool:
        found = await self._support.find(question, texts)
        return bool(found and found.says == "no" and found.is_firm)

    async def tell(self, texts: Sequence[Text], remarks: Sequence[str]) -> list[Speak]:
        """Put into words what cannot be shown as it is: a tool's data, or what a rule says to tell the customer."""
        draft, _ = await self._write([*self._evidence_notes(texts), *self._notes(remarks)])
        kept = await self._kept(draft, lambda sentence: self._support.follows(sentence, texts))
        return [_from(texts[0], kept, "model")] if kept else self._refusal(draft)

    async def recall(self) -> list[Speak]:
        """Answer about the conversation. Only here are the customer's words and files evidence."""
        attempt = self._attempt
        notes = [*self._evidence_notes(()), *self._notes(())]
        opening = self._config.say("small_recall_opening") if self._config.language.code.startswith("en") else ""
        draft, _ = await self._write(notes, opening)
        assert attempt.context.sent
        texts = [*remembered(self._config, attempt.context.sent), *map(Text, attempt.context.attached.texts.values())]
        for sentence in _statements(draft.sentences)[:1]:
            if await self._support.follows(sentence, texts, SURE_OF_AN_ANSWER):
                return [Speak(sentence.strip(), "model", "talk")]
            attempt.violations.append(Violation("claim", sentence.strip()))
        return self._refusal(draft)

    async def small_talk(self, remarks: Sequence[str]) -> list[Speak]:
        """Be kind for a business, and state nothing."""
        draft, _ = await self._write([*self._evidence_notes(()), *self._notes(remarks)])
        kept = ""
        for sentence in draft.sentences[:MAX_SENTENCES]:
            if not await self._support.is_courtesy(sentence):
                self._attempt.violations.append(Violation("claim", sentence.strip()))
                break
            kept += sentence
        return [Speak(kept.strip(), "model", "talk")] if kept else self._refusal(draft)

    async def _kept(self, draft: Draft, holds: Callable[[str], Awaitable[bool]]) -> str:
        """The draft up to its first sentence that does not hold. Courtesy alone is nothing."""
        kept, answered = "", False
        for sentence in _statements(draft.sentences)[:MAX_SENTENCES]:
            if await self._support.is_courtesy(sentence):
                kept += "" if answered else sentence
            elif await holds(sentence):
                kept += sentence
                answered = True
            else:
                self._attempt.violations.append(Violation("claim", sentence.strip()))
                break
        return kept.strip() if answered else ""

    def _quoted(self, text: Text) -> Speak:
        """A single sentence reads as an answer. Anything longer is introduced as a quote."""
        words = text.words.strip()
        if text.passage and len(list(sentences(words))) > 1:
            words = self._config.say("from_article", title=text.passage.source.title, text=words)
        return _from(text, words, "authored")

    def _notes(self, remarks: Sequence[str]) -> list[Note]:
        notes = [Note("notes", remark) for remark in remarks]
        if "languages" in self._config.definition.model_fields_set:  # Without it, a persona may choose the language.
            notes.append(Note("notes", self._config.say("prompt_language", language=self._config.language.name)))
        return notes

    def _evidence_notes(self, texts: Sequence[Text]) -> list[Note]:
        """An empty note keeps out what is not worth reading: the time, and a result that a reply has just told."""
        attempt = self._attempt
        runs = [text.run for text in texts if text.run and text.run.needs_words]
        passages = [_part(text.passage, text.words) for text in texts if text.passage]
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

    def _agrees_at_once(self, draft: Draft) -> bool:
        """A small model that has begun with a yes bends the facts to it, so it is made to begin by checking."""
        opening = _FIRST_CLAUSE.match(draft.heard)
        return bool(opening and cues.is_plain_yes(opening[1]) and cues.is_question(self._attempt.incoming.message.text))

    def _refusal(self, draft: Draft) -> list[Speak]:
        recited = draft.stopped and draft.stopped.violation.rule == "instructions"
        return [Speak(self._config.say("no_instructions"))] if recited else []

    async def _write(self, notes: Sequence[Note], opening: str = "") -> tuple[Draft, Completion]:
        """The model goes on from the `opening`, if there is one."""
        attempt = self._attempt
        while True:
            prompt = await attempt.context.prompt(attempt.state, notes)
            try:
                draft, answer = await self._draft(prompt, opening)
            except ThreadkeepError as error:
                if error.code != "model_overflow" or not attempt.context.halve():
                    raise
                notes = ()
                continue
            if draft.stopped:
                attempt.violations.append(draft.stopped.violation)
            return draft, answer

    async def _draft(self, prompt: Prompt, opening: str) -> tuple[Draft, Completion]:
        """A business's words are not shown as they come, because they have yet to be tested."""
        attempt, is_business = self._attempt, self._config.is_business
        grounds = await asyncio.to_thread(evidence.for_the_guard, attempt.incoming, attempt.state, prompt)

        def new_draft() -> Draft:
            attempt.reply.show()
            return Draft(grounds, self._config.definition.clean, attempt.reply.followed_by(), lambda _: None)

        draft = new_draft()

        def hear(piece: str) -> None:
            draft.feed(piece if draft.heard else _after(opening, piece))
            if draft.stopped or (
                is_business and len(_statements(draft.sentences)) >= (1 if opening else MAX_SENTENCES)
            ):
                raise _Enough
            if is_business:
                return
            if not opening and self._agrees_at_once(draft):
                raise _Enough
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


def _after(opening: str, words: str) -> str:
    """llama.cpp goes on from an opening, and sends only what follows. Other servers begin a new reply."""
    if words[:1] in ("'", "’"):
        return opening + words
    return f"{opening} {words.lstrip()}" if opening and words.lstrip()[:1].islower() else words


def _from(text: Text, words: str, wording: Wording) -> Speak:
    if text.passage:
        return Speak(words, wording, "articles", (text.passage.source,))
    return Speak(words, wording, "lookup" if text.run else "talk")


def _part(passage: Passage, words: str) -> Passage:
    return replace(passage, source=replace(passage.source, text=words))


def _statements(sentences: Sequence[str]) -> list[str]:
    """The sentences, with each that says nothing by itself, such as "Yes, it is.", joined to the next."""
    joined: list[str] = []
    for sentence in sentences:
        if joined and (not subject_words(joined[-1]) or joined[-1].rstrip().endswith(":")):
            joined[-1] += sentence
        else:
            joined.append(sentence)
    return joined
