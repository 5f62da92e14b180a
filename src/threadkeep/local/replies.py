"""What to say to a message that starts no task: the model's answer if it holds, else a quote, else an admission."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from threadkeep.core.conversation import Passage, Source
from threadkeep.engine import authored
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Forget, Move, NoAnswer, Result, Speak
from threadkeep.language import cues
from threadkeep.local.answers import Answers
from threadkeep.local.evidence import Text, known, nearest, of_passages, of_runs, topic, worth_reading
from threadkeep.local.nearby import FAINT, MAX_PASSAGES, NEAR_A_GIST, PLAIN, Nearby, likeness
from threadkeep.local.questions import Ask, Questions, Unusable
from threadkeep.local.requests import SURE_OF_AN_ACTION, Wanted
from threadkeep.local.situations import Situations
from threadkeep.local.support import Finding, Support
from threadkeep.local.talk import talk
from threadkeep.memory.asking import asks_to_forget
from threadkeep.memory.window import last_words

SURE_OF_ASKING = 0.9
"""The probability that the model must give a label that asks, if the message does not look like a question."""
ALMOST_AS_GOOD = 0.75
MAX_LISTED = 8
"""Of the tools, and of the articles, when the bot says what it can do."""


class Replies:
    """`incoming` is the attempt's message, or one part of it."""

    def __init__(
        self, attempt: Attempt, incoming: Incoming, situations: Situations, questions: Questions, ask: Ask
    ) -> None:
        self._attempt = attempt
        self._incoming = incoming
        self._situations = situations
        self._questions = questions
        self._ask = ask
        self._config = incoming.config
        self._say = incoming.config.say
        self._text = incoming.message.text
        self._last_reply = last_words(incoming.earlier)
        self._nearby = Nearby(attempt.indexes, ())
        self._support = Support(attempt.indexes, questions, ask)
        self._answers = Answers(attempt, self._support)

    async def passages(self, wish: Wanted) -> list[Passage]:
        """Those that are worth the model's time. A remark needs a closer one than a question does."""
        if wish.label == "stop" or cues.is_small_talk(self._text):
            return []
        least = FAINT if self._asks(wish) else NEAR_A_GIST
        queries = (wish.query, wish.gist, self._text)
        found = await asyncio.to_thread(self._nearby.passages, queries, least)
        return [each for each in found[:MAX_PASSAGES] if each.score >= ALMOST_AS_GOOD * found[0].score]

    async def to(self, wish: Wanted, passages: Sequence[Passage]) -> list[Move]:
        if not self._config.is_business:
            return await self.freely()
        waiting = self._incoming.conversation.waiting_changes
        if wish.label == "stop" and waiting:
            wording = "still_pending" if waiting[-1].is_about_to_run else "still_waiting"
            return [Speak(self._say(wording, withdraw=self._say("withdraw")))]
        asks = self._asks(wish)
        if wish.label == "assistant" and asks and self._is_about_the_bot(wish, passages):
            return [self._abilities()]
        if wish.label == "chat" and not cues.without_introduction(self._text) and not self._last_reply:
            return [Speak(self._say("hello"), kind="talk")]
        if by_a_rule := await self.by_a_rule():
            return by_a_rule
        recalls = asks and (wish.label == "earlier" or self._incoming.message.attachments)
        if recalls and (recalled := await self._answers.recall()):
            return [*recalled]
        texts = await (self._may_answer(wish, passages) if asks else self._worth_reading(wish, of_passages(passages)))
        asked = wish.label not in ("chat", "earlier")
        said = await self._answers.answer(self._text, texts, self._instructions(), asked=asked)
        if asks:
            return self._unrepeated(said) or [self._admission()]
        said = said or await self._answers.small_talk(self._instructions())
        if said and not self._repeats(said):
            return [*said]
        return [self._admission() if wish.label == "other" else self._acknowledgement()]  # "All right" may sound done.

    async def finding(self, wish: Wanted) -> Finding | None:
        """What the texts say to the message, were it a question."""
        question = wish.taken_as("question")
        return await self._support.find(self._text, await self._may_answer(question, await self.passages(question)))

    async def to_a_part(self, wish: Wanted) -> list[Speak]:
        """The model would answer the whole message, tasks and all, so a question among other requests gets a quote."""
        texts = await self._worth_reading(wish, of_passages(await self.passages(wish)))
        return await self._answers.quote(self._text, texts) or [Speak(self._say("unsure"))]

    async def to_lookups(self, results: Sequence[Result]) -> list[Move]:
        """The model's words for data, or for a result that was told before. Nothing leaves it to the tools' own."""
        runs = authored.untold(results)
        if not runs or len(runs) < len(results) or any(run.outcome != "ok" or run.changes for run in runs):
            return []
        with suppress(Unusable):
            if any(run.needs_words for run in runs):
                remarks = [*self._instructions(runs[0].tool), self._say("prompt_lookup")]
                return [*await self._answers.tell(of_runs(runs), remarks)]
            replies = "\n".join(each.text for each in self._incoming.earlier if each.role == "assistant")
            if not all(run.result in replies for run in runs):
                return []
            remark = Wanted("chat", self._text)
            passages = await self.passages(remark)
            if not cues.is_question(self._text) and all(run.result in self._last_reply for run in runs):
                found = await self._support.find(self._text, of_runs(runs))
                if not (found and found.says == "no" and found.is_sure):  # Only a wrong remark needs the result again.
                    return await self.to(remark, passages)
            texts = await self._worth_reading(remark, [*of_runs(runs), *of_passages(passages)]) or of_runs(runs)
            if said := await self._answers.answer(self._text, texts, (), asked=True):
                return self._unrepeated(said)
        return [NoAnswer(self._say("nothing_more"))] if all(run.result in self._last_reply for run in runs) else []

    async def by_a_rule(self) -> list[Move]:
        """What one of the bot's rules says to tell a customer in this situation, if any does."""
        rules, embedder = self._config.definition.rules, self._attempt.indexes.embedder
        with suppress(Unusable):
            if rule := await self._situations.rule_for(self._text, rules, self._questions, self._ask, embedder):
                return [*await self._answers.tell([Text(rule)], [self._say("prompt_rule", rule=rule)])]
        return []

    async def freely(self) -> list[Move]:
        return [*await talk(self._attempt, self._support, self._instructions())] or [self._admission()]

    async def at_a_loss(self) -> list[Move]:
        """For when the model's answer to a narrow question could not be read."""
        return [self._admission()] if self._config.is_business else await self.freely()

    def _is_about_the_bot(self, wish: Wanted, passages: Sequence[Passage]) -> bool:
        """The model also gives this label to questions about the business that have a "you" in them."""
        has_another_subject = any(passage.score >= NEAR_A_GIST for passage in passages)
        least = SURE_OF_AN_ACTION if has_another_subject else SURE_OF_ASKING
        return cues.is_small_talk(self._text) or wish.answer.is_sure(least)

    def _abilities(self) -> Speak:
        library = self._attempt.indexes.library
        lines = [tool.title.rstrip(".") for tool in self._config.tools.values()][:MAX_LISTED]
        if library:
            lines.append(self._say("can_answer", titles="; ".join(library.titles[:MAX_LISTED])))
        listed = "\n".join(f"- {line}" for line in lines)
        if not listed or listed in self._last_reply:
            return Speak(self._say("my_name", name=self._config.definition.name), kind="talk")
        introduction = self._say("my_name", name=self._config.definition.name)
        return Speak(f"{introduction} {self._say('can_help', list=listed)}", kind="talk")

    def _admission(self) -> NoAnswer:
        return NoAnswer(self._say("unsure_again") if self._say("unsure") in self._last_reply else "")

    def _acknowledgement(self) -> Speak:
        """It says that something was noted only if a fact was, since the customer would rely on that."""
        fitting = ["noted"] * bool(self._incoming.captured) + ["offer_declined", "anything_else"]
        first, second = map(self._say, fitting[:2])
        return Speak(second if first in self._last_reply else first, kind="talk")

    def _unrepeated(self, said: Sequence[Speak]) -> list[Move]:
        again = [replace(each, text=self._say("as_i_said", text=each.text)) for each in said]
        return [*(again if self._repeats(said) else said)]

    def _repeats(self, said: Sequence[Speak]) -> bool:
        return bool(said) and said[0].text == self._last_reply

    async def _may_answer(self, wish: Wanted, passages: Sequence[Passage]) -> list[Text]:
        """The texts to try, in order. A follow-up names no subject, so the topic leads unless a passage is plain."""
        results = known(self._attempt.state)
        near = await self._worth_reading(wish, [*of_passages(passages), *results, *await self._rules(wish)])
        on_the_topic = await self._on_the_topic(wish, results)
        is_plain = any(passage.score >= PLAIN for passage in passages)
        ordered = [*near, *on_the_topic] if is_plain else [*on_the_topic, *near]
        latest = [text for text in results if text.run][-1:]
        return list(dict.fromkeys([*ordered, *await self._best_part(wish, latest)]))

    async def _best_part(self, wish: Wanted, texts: Sequence[Text]) -> list[Text]:
        ranked = await asyncio.to_thread(nearest, wish.query, texts, self._attempt.indexes.embedder)
        return [part for _, part in ranked[:1]]

    async def _worth_reading(self, wish: Wanted, texts: Sequence[Text]) -> list[Text]:
        return await asyncio.to_thread(worth_reading, wish.query, texts, self._attempt.indexes.embedder)

    async def _on_the_topic(self, wish: Wanted, results: Sequence[Text]) -> list[Text]:
        """The passage or the data that the last answer came from. A tool's sentence has been told whole."""
        told = await asyncio.to_thread(topic, self._incoming, self._nearby)
        if not isinstance(told, Source):
            data = [text for text in results if told and text.run == told and not text.quotable]
            return await self._best_part(wish, data)
        passages = await asyncio.to_thread(self._nearby.still_on, told, wish.query)
        return await self._best_part(wish, of_passages(passages))

    async def _rules(self, wish: Wanted) -> list[Text]:
        """Those that bear on the question. One about the bot's job would vouch for any vague sentence."""
        rules = self._config.definition.rules
        scores = await asyncio.to_thread(likeness, wish.gist, rules, self._attempt.indexes.embedder) if rules else []
        return [Text(rule) for rule, score in zip(rules, scores, strict=True) if score >= NEAR_A_GIST]

    def _instructions(self, tool: str | None = None) -> list[str]:
        """Those of the message's intent, unless they are for a tool other than the one that is being told of."""
        intent = self._config.definition.intents.get(self._attempt.state.intent or "")
        return [intent.instructions] if intent and intent.instructions and intent.tool in (None, tool) else []

    def _asks(self, wish: Wanted) -> bool:
        """Whether to admit it if there is no answer. A remark that has none is answered as small talk."""
        guess = self._incoming.guess
        intent = self._config.definition.intents.get(guess.intent)
        instructed = guess.sure and intent and intent.instructions and not (intent.tool or intent.articles)
        if wish.label in ("chat", "stop") or (wish.label == "other" and instructed):
            return False
        return cues.is_question(self._text) or wish.answer.is_sure(SURE_OF_ASKING)


def about_the_conversation(incoming: Incoming) -> list[Move]:
    """The moves for a request to forget a fact, or to name the last reply's source. Only code can do either."""
    say, text, facts = incoming.config.say, incoming.message.text, incoming.conversation.facts
    if forgotten := [name for name in asks_to_forget(incoming.config.definition.facts, text) if name in facts]:
        return [Forget(name) for name in forgotten]
    last = incoming.last_from("assistant")
    if not (last and cues.asks_for_source(text)):
        return []
    if last.sources:
        titles = ", ".join(f"“{source.title}”" for source in last.sources)
        return [Speak(say("source_articles", titles=titles), sources=last.sources)]
    looked_up = any(run.message_id == last.reply_to for run in incoming.conversation.dialogue.runs)
    return [Speak(say("source_lookup" if looked_up else "source_none"))]
