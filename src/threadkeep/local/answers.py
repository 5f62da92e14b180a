"""A business's answers: no more of the small model's draft is shown than the evidence supports."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from threadkeep.core.conversation import Violation, Wording
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.draft import Draft
from threadkeep.engine.moves import Speak
from threadkeep.local.drafting import MAX_SENTENCES, Drafts, statements
from threadkeep.local.evidence import Text, remembered, values_given
from threadkeep.local.support import Finding, Support, keeps_to, without_verdict
from threadkeep.search.cutting import sentences


class Answers:
    """`remarks` are instructions that the model is given beside the message."""

    def __init__(self, attempt: Attempt, support: Support) -> None:
        self._attempt = attempt
        self._config = attempt.incoming.config
        self._drafts = Drafts(attempt)
        self._support = support

    async def answer(self, question: str, texts: Sequence[Text], remarks: Sequence[str], *, asked: bool) -> list[Speak]:
        """Answer from the first text that can, in the model's words if they hold and else in the text's own.

        Unless the customer `asked` for information, a text must surely bear on the message, and is never quoted whole.
        """
        found = await self._support.find(question, texts)
        if not found or not (asked or found.is_sure):
            return []
        opening = "small_no_opening" if found.says == "no" else ""
        draft = await self._drafts.from_evidence([found.text], remarks, opening)
        if said := await self._kept(draft, lambda sentence: self._source(sentence, question, found, texts)):
            return [said if found.is_a_verdict else replace(said, text=without_verdict(said.text))]
        if not found.text.quotable or found.says == "unknown":
            return self._drafts.refusal(draft)
        meant = await self._support.meant(question, draft.text, found, texts) if asked else None
        if meant:
            return [await self._own_words(f"{question} {draft.text}", meant)]
        original = await self._support.original(draft.text, found.text, answers=False)
        return [_from(found.text, original, "authored")] if original else self._drafts.refusal(draft)

    async def quote(self, question: str, texts: Sequence[Text]) -> list[Speak]:
        """The words that answer the question, as they stand."""
        found = await self._support.find(question, texts)
        return [await self._own_words(question, found.text)] if found and found.is_sure else []

    async def tell(self, texts: Sequence[Text], remarks: Sequence[str]) -> list[Speak]:
        """Put into words what cannot be shown as it is: a tool's data, or what a rule says to tell the customer."""

        async def source(sentence: str) -> Text | None:
            return texts[0] if await self._support.follows(sentence, texts) else None

        draft = await self._drafts.from_evidence(texts, remarks)
        said = await self._kept(draft, source)
        return [said] if said else self._drafts.refusal(draft)

    async def recall(self) -> list[Speak]:
        """Answer about the conversation. Only here are the customer's words and files evidence."""
        attempt = self._attempt
        files = attempt.context.attached.texts.values()
        given = values_given(attempt.incoming)
        draft = await self._drafts.from_evidence((), given, "" if files else "small_recall_opening", most=1)
        assert attempt.context.sent
        texts = [*remembered(self._config, attempt.context.sent), *map(Text, (*given, *files))]
        for sentence in statements(draft)[:1]:
            if await self._support.follows(sentence, texts):
                return [Speak(sentence.strip(), "model", "talk")]
            attempt.violations.append(Violation("claim", sentence.strip()))
        return self._drafts.refusal(draft)

    async def small_talk(self, remarks: Sequence[str]) -> list[Speak]:
        """Be kind for a business, and state nothing."""
        draft = await self._drafts.from_evidence((), remarks)
        kept = ""
        for sentence in draft.sentences[:MAX_SENTENCES]:
            if not await self._support.is_courtesy(sentence):
                self._attempt.violations.append(Violation("claim", sentence.strip()))
                break
            kept += sentence
        return [Speak(kept.strip(), "model", "talk")] if kept else self._drafts.refusal(draft)

    async def _kept(self, draft: Draft, source_of: Callable[[str], Awaitable[Text | None]]) -> Speak | None:
        """The draft up to its first sentence that has no source. Courtesy alone is nothing."""
        kept, cited = "", None
        for sentence in statements(draft)[:MAX_SENTENCES]:
            if await self._support.is_courtesy(sentence):
                kept += "" if cited else sentence
            elif source := await source_of(sentence):
                kept += sentence
                cited = cited or source
            else:
                self._attempt.violations.append(Violation("claim", sentence.strip()))
                break
        return _from(cited, kept.strip(), "model") if cited else None

    async def _source(self, sentence: str, question: str, found: Finding, texts: Sequence[Text]) -> Text | None:
        """The text that supports it. The model sees the whole chat, so that may not be the one that was found."""
        names = " ".join((self._config.definition.name, *(fact.value for fact in self._attempt.state.facts.values())))
        guess = "" if found.says == "details" and found.is_sure else question
        close = [each for each in (found.text, *texts) if each.quotable and keeps_to(sentence, each, names, guess)]
        if not close and found.text.quotable:
            return None
        text = close[0] if close else found.text
        is_copied = bool(close) and sentence.strip() in map(str.strip, sentences(text.words))
        return text if is_copied or await self._support.follows(sentence, [text]) else None

    async def _own_words(self, point: str, text: Text) -> Speak:
        """The text's sentence on the point, which reads as an answer. Anything longer is introduced as a quote."""
        if original := await self._support.original(point, text, answers=True):
            return _from(text, original, "authored")
        words = text.words.strip()
        if text.passage and len(list(sentences(words))) > 1:
            words = self._config.say("from_article", title=text.passage.source.title, text=words)
        return _from(text, words, "authored")


def _from(text: Text, words: str, wording: Wording) -> Speak:
    if text.passage:
        return Speak(words, wording, "articles", (text.passage.source,))
    return Speak(words, wording, "lookup" if text.run else "talk")
