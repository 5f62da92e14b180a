"""What the evidence says to a customer's question, and to a sentence that the small model wrote.

Both are one question to the model, with the answers yes, no, details and unknown. Offered only true and false, it
cannot tell "the text says no" from "the text does not say".
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.knowledge.indexes import Indexes
from threadkeep.local.evidence import Text, nearest
from threadkeep.local.nearby import CLEARLY_NEARER, NEAR, PLAIN, likeness
from threadkeep.local.questions import LIKELY, Answer, Ask, Questions
from threadkeep.search.cutting import sentences
from threadkeep.search.terms import stem, subject_words

# The probabilities that the model must give its choice.
SURE_OF_AN_ANSWER = 0.9
SURE_OF_A_CLAIM = 0.75
SLIGHT_DOUBT = 0.1

# Likenesses, by the embedder.
SAME_POINT = 0.7
ALMOST_AS_NEAR = 0.05

NEW_WORDS = 1
"""How many words of a sentence may be missing from its evidence. The model's own test overlooks a plausible aside."""
_INTERJECTION = re.compile(r"^\w+[,.!] ")


@dataclass(frozen=True)
class Finding:
    """A text that may bear on a question, and what the model said that its answer is.

    It `is_firm` if the model had one answer in mind. A model that wavers between yes and no may still have no `doubt`
    that the text tells, which is the probability that it gave to "unknown".
    """

    text: Text
    says: str
    is_firm: bool
    doubt: float

    @property
    def is_sure(self) -> bool:
        return self.tells(self.score)

    def tells(self, score: float) -> bool:
        """Whether the text has the answer. The more the model doubts it, the nearer the text must have been found."""
        return self.doubt < LIKELY and score >= NEAR + max(self.doubt - SLIGHT_DOUBT, 0) / 2

    @property
    def is_a_verdict(self) -> bool:
        """Whether its yes or no may be shown. The model also says no if a text that is only near lacks the thing."""
        return self.says in ("yes", "no") and self.is_firm and (not self.text.passage or self.score >= PLAIN)

    @property
    def score(self) -> float:
        return self.text.passage.score if self.text.passage else NEAR


@dataclass(frozen=True)
class Support:
    indexes: Indexes
    questions: Questions
    ask: Ask

    async def find(self, question: str, texts: Sequence[Text]) -> Finding | None:
        """The first text that answers the question, or else one that may."""
        doubtful = []
        for text in texts:
            answer = await self._answer(text.titled, question)
            doubt = answer.odds.get("unknown", float(answer["answer"] == "unknown"))
            # It is the likeliest choice, but unlikely, when the model would rather just give the answer.
            says = "details" if answer["answer"] == "unknown" and doubt < LIKELY else answer["answer"]
            found = Finding(text, says, answer.is_sure(SURE_OF_AN_ANSWER), doubt)
            if found.is_sure or says in ("yes", "no"):
                return found
            if says == "details" or not found.is_firm:
                doubtful.append(found)
        return min(doubtful, key=lambda found: found.doubt, default=None)

    async def meant(self, question: str, draft: str, found: Finding, texts: Sequence[Text]) -> Text | None:
        """The text to quote in place of a rejected draft, whose likeness to it is a second sign that it has the answer.

        It is the one that was found, unless the draft is more like another passage that answers too.
        """
        ranked = await asyncio.to_thread(nearest, draft, [found.text, *texts], self.indexes.embedder)
        best = ranked[0][1]
        other = await self.find(question, [best]) if best.passage and best != found.text else None
        found = other if other and other.is_sure else found
        alike = max((score for score, text in ranked if text == found.text), default=0)
        return found.text if found.tells((found.score + alike) / 2) else None

    async def follows(self, sentence: str, texts: Sequence[Text]) -> bool:
        """An opening "No," is left out, since the model would take it for the answer."""
        claim = _INTERJECTION.sub("", sentence.strip())
        ranked = await asyncio.to_thread(nearest, claim, texts, self.indexes.embedder)
        near = [text.titled for score, text in ranked[:2] if score >= ranked[0][0] - ALMOST_AS_NEAR]
        if not near:
            return False
        answer = await self._answer("\n".join(near), self.questions.config.say("small_claim", claim=claim))
        return answer["answer"] == "yes" and answer.is_sure(SURE_OF_A_CLAIM)

    async def is_courtesy(self, sentence: str) -> bool:
        """By the classifier, since the model takes a kindly put promise for a courtesy."""
        harmless = self.indexes.harmless
        return bool(harmless and await asyncio.to_thread(harmless.clears, sentence))

    async def original(self, draft: str, text: Text, *, answers: bool) -> str | None:
        """The text's own sentence that makes the draft's point. If the text `answers`, it need only stand out.

        The title's words are then left out, since they would favour whichever sentence repeats them.
        """
        titled = _stems(text.passage.source.title) if text.passage else set()
        point = " ".join(word for word in draft.split() if not (answers and _stems(word) & titled))
        own = [each.strip() for each in sentences(text.words) if subject_words(each)]
        scores = await asyncio.to_thread(likeness, point, own, self.indexes.embedder) if own else []
        (score, best), (next_score, _), *_ = [*sorted(zip(scores, own, strict=True), reverse=True), (0, ""), (0, "")]
        stands_out = score >= SAME_POINT or (answers and score >= next_score + CLEARLY_NEARER)
        return best if stands_out and not best.startswith("|") else None  # A table's row needs its header.

    async def _answer(self, text: str, question: str) -> Answer:
        form = {"answer": ["yes", "no", "details", "unknown"]}
        return await self.ask(self.questions.about("text", form, text=text, question=question))


def keeps_to(sentence: str, text: Text, names: str, question: str) -> bool:
    """Whether it is in the words of one line of the text, since the model mixes up the rows of a table.

    The text's title, its first line and the `names` may be used too. No word may come from the question alone, as an
    agreed guess would, and most must be the text's.
    """
    said = _stems(sentence)
    beyond = said - _stems(names) - _stems(text.titled.strip().partition("\n")[0])
    new = min((beyond - _stems(line) for line in text.words.splitlines()), key=len, default=beyond)
    return len(new) <= NEW_WORDS and len(new) < len(said) / 2 and new.isdisjoint(_stems(question))


def without_verdict(answer: str) -> str:
    """The answer without an opening word such as "Yes,"."""
    rest = _INTERJECTION.sub("", answer)
    return rest[:1].upper() + rest[1:]


def _stems(text: str) -> set[str]:
    return {stem(word) for word in subject_words(text)}
