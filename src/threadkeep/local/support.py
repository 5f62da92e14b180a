"""Testing a sentence that the small model wrote for a business: it must follow from the evidence, or state nothing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from threadkeep.core.conversation import Conversation, Passage, Source, ToolRun
from threadkeep.engine.incoming import Incoming
from threadkeep.knowledge.indexes import Indexes
from threadkeep.local.nearby import FOUND_TOKENS, NEAR_A_GIST, likeness
from threadkeep.local.questions import Ask, Questions
from threadkeep.memory.prompt import Prompt
from threadkeep.models.tokens import split
from threadkeep.search.cutting import sentences
from threadkeep.search.terms import subject_words

# The probabilities that the model must give its choice.
SURE_OF_A_CLAIM = 0.75
SURE_OF_WHAT_WAS_SAID = 0.5
SURE_OF_A_COURTESY = 0.8
SURE_OF_A_PASSAGE = 0.8

READ_TOKENS = 150
"""A longer text is put to the model in parts."""
MAX_PARTS = 40
RELATED = 0.25
"""The least likeness at which a text is worth putting to the model."""
ALMOST_AS_NEAR = 0.05
RUNS_KEPT = 8
_WORDS_OF_A_WHOLE_CLAIM = 4
"""A sentence with fewer, such as "Yes, it's free", is true or false only of what was asked."""

Purpose = Literal["answer", "recall", "talk"]
"""What the model writes: an answer about the business, one about the conversation, or small talk."""


@dataclass(frozen=True)
class Text:
    """A piece of evidence. That of an article has a `source`."""

    words: str
    source: Source | None = None


def texts_for(incoming: Incoming, state: Conversation, prompt: Prompt, purpose: Purpose) -> list[Text]:
    """What an answer may rest on besides articles and rules. Never the message: a guess must not support its yes."""
    config = incoming.config
    latest = {(run.tool, str(run.arguments)): run for run in state.dialogue.runs[-RUNS_KEPT:] if run.outcome == "ok"}
    said = [run.content if run.needs_words else run.result for run in latest.values() if _is_current(run, state)]
    said += state.memory.promises
    said += [note.text for note in prompt.every_note() if note.kind == "facts"]
    if purpose == "recall":
        said += [note.text for note in prompt.every_note() if note.kind in ("summary", "recalled")]
        said += [config.say("small_support_said", text=turn.asked, reply=turn.answered) for turn in prompt.window]
    return [Text(words) for words in said if words]


def articles_for(draft: str, prompt: Prompt, passages: Sequence[Passage], indexes: Indexes) -> list[Text]:
    """The passages for this message, and those of earlier turns that the draft is near. Blocking."""
    shown = [note.text for note in prompt.earlier_notes if note.kind == "articles"]
    near = indexes.passages(draft, (), FOUND_TOKENS) if shown else []
    earlier = [passage for passage in near if any(passage.text in text for text in shown)]
    return [_of_passage(passage) for passage in (*passages, *earlier)]


def rules_for(gist: str, rules: Sequence[str], indexes: Indexes) -> list[Text]:
    """Those that bear on the question. One about the bot's job would vouch for any vague sentence. Blocking."""
    scores = likeness(gist, rules, indexes.embedder) if gist else [0.0] * len(rules)
    return [Text(rule) for rule, score in zip(rules, scores, strict=True) if score >= NEAR_A_GIST]


@dataclass(frozen=True)
class Support:
    indexes: Indexes
    questions: Questions
    ask: Ask

    async def of(self, sentence: str, texts: Sequence[Text], gist: str, purpose: Purpose) -> list[Text] | None:
        """The texts that the sentence follows from. They are none for a courtesy, and None means that it fails."""
        sentence = sentence.strip()
        if copied := [
            text for text in texts if text.source and sentence in map(str.strip, sentences(text.source.text))
        ]:
            return copied[:1]
        if await self._states_nothing(sentence, purpose):
            return []
        claim = sentence
        if gist and purpose != "recall" and len(subject_words(sentence)) < _WORDS_OF_A_WHOLE_CLAIM:
            claim = self.questions.config.say("small_support_bare", gist=gist, claim=sentence)
        nearest = await asyncio.to_thread(self._nearest, claim, texts)
        if not nearest:
            return None
        text = "\n".join(each.words for each in nearest)
        answer = await self.ask(self.questions.about("support", {"follows": [True, False]}, text=text, claim=claim))
        sure = answer.is_sure(SURE_OF_WHAT_WAS_SAID if purpose == "recall" else SURE_OF_A_CLAIM)
        return nearest if answer["follows"] and sure else None

    async def tells_of(self, passage: Passage, gist: str) -> bool:
        [(_, part), *_] = await asyncio.to_thread(self._ranked, gist, [_of_passage(passage)])
        answer = await self.ask(self.questions.about("passage", {"tells": [True, False]}, text=part.words, gist=gist))
        return bool(answer["tells"]) and answer.is_sure(SURE_OF_A_PASSAGE)

    async def _states_nothing(self, sentence: str, purpose: Purpose) -> bool:
        """The model takes a kindly put promise for a courtesy, so the classifier must see no fact in it either."""
        harmless = self.indexes.harmless
        if not harmless:
            return False
        if await asyncio.to_thread(harmless.clears, sentence):
            return True
        if purpose != "talk" or await asyncio.to_thread(harmless.states_a_fact, sentence):
            return False
        answer = await self.ask(self.questions.about("courtesy", {"is": ["courtesy", "claim"]}, text=sentence))
        return answer["is"] == "courtesy" and answer.is_sure(SURE_OF_A_COURTESY)

    def _nearest(self, sentence: str, texts: Sequence[Text]) -> list[Text]:
        """The one or two parts that are most like it. Blocking."""
        ranked = self._ranked(sentence, texts)
        return [part for score, part in ranked[:2] if score >= max(RELATED, ranked[0][0] - ALMOST_AS_NEAR)]

    def _ranked(self, query: str, texts: Sequence[Text]) -> list[tuple[float, Text]]:
        parts = [replace(text, words=words) for text in texts for words in split(text.words, READ_TOKENS)[:MAX_PARTS]]
        parts = list(dict.fromkeys(parts))
        scores = likeness(query, [part.words for part in parts], self.indexes.embedder)
        return sorted(zip(scores, parts, strict=True), key=lambda pair: -pair[0])


def _is_current(run: ToolRun, state: Conversation) -> bool:
    """What was found for one order is no evidence once the customer has turned to another."""
    return all(
        str(value) in state.facts[name].values for name, value in run.arguments.items() if value and name in state.facts
    )


def _of_passage(passage: Passage) -> Text:
    return Text(f"{passage.source.title}: {passage.text}", passage.source)
