"""A business's answers: no more of the small model's draft is shown than the evidence supports."""

from collections.abc import Awaitable, Callable, Sequence

from threadkeep.core.conversation import Violation, Wording
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.draft import Draft
from threadkeep.engine.moves import Speak
from threadkeep.local.drafting import MAX_SENTENCES, Drafts, statements
from threadkeep.local.evidence import Text, remembered
from threadkeep.local.questions import Ask, Questions
from threadkeep.local.support import SURE_OF_AN_ANSWER, Support, keeps_to, without_verdict
from threadkeep.search.cutting import sentences


class Answers:
    """`remarks` are instructions that the model is given beside the message."""

    def __init__(self, attempt: Attempt, questions: Questions, ask: Ask) -> None:
        self._attempt = attempt
        self._config = attempt.incoming.config
        self._drafts = Drafts(attempt)
        self._support = Support(attempt.indexes, questions, ask)

    async def answer(self, question: str, texts: Sequence[Text], remarks: Sequence[str], *, asked: bool) -> list[Speak]:
        """Answer from the first text that can, in the model's words if they hold and else in the text's own.

        Unless the customer `asked` for information, a text must surely bear on the message, and is never quoted whole.
        """
        found = await self._support.find(question, texts)
        if not found or not (asked or found.is_sure):
            return []
        text = found.text
        verdict = [self._config.say("small_answer_is_no")] if found.says == "no" and found.is_firm else []
        draft = await self._drafts.from_evidence([text], [*remarks, *verdict])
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
        if not text.quotable or found.says == "unknown":
            return self._drafts.refusal(draft)
        answers = asked and found.is_sure and bool(used or found.is_firm)  # A draft that states nothing is a doubt.
        text = await self._support.meant(question, draft.text, text, texts) if answers else text
        point = f"{question} {draft.text}" if answers else draft.text
        if original := await self._support.original(point, text, answers=answers):
            return [_from(text, original, "authored")]
        return [self._quoted(text)] if answers else self._drafts.refusal(draft)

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
        draft = await self._drafts.from_evidence(texts, remarks)
        kept = await self._kept(draft, lambda sentence: self._support.follows(sentence, texts))
        return [_from(texts[0], kept, "model")] if kept else self._drafts.refusal(draft)

    async def recall(self) -> list[Speak]:
        """Answer about the conversation. Only here are the customer's words and files evidence."""
        attempt = self._attempt
        files = attempt.context.attached.texts.values()
        is_begun = self._config.language.code.startswith("en") and not files
        opening = self._config.say("small_recall_opening") if is_begun else ""
        draft = await self._drafts.from_evidence((), (), opening, most=1)
        assert attempt.context.sent
        texts = [*remembered(self._config, attempt.context.sent), *map(Text, files)]
        for sentence in statements(draft)[:1]:
            if await self._support.follows(sentence, texts, SURE_OF_AN_ANSWER):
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

    async def _kept(self, draft: Draft, holds: Callable[[str], Awaitable[bool]]) -> str:
        """The draft up to its first sentence that does not hold. Courtesy alone is nothing."""
        kept, answered = "", False
        for sentence in statements(draft)[:MAX_SENTENCES]:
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


def _from(text: Text, words: str, wording: Wording) -> Speak:
    if text.passage:
        return Speak(words, wording, "articles", (text.passage.source,))
    return Speak(words, wording, "lookup" if text.run else "talk")
