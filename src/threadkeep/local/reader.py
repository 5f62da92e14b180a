"""The reader for a small model. Code leads the tasks by narrow questions, and the model writes the answers."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from threadkeep.core.conversation import Passage, Task
from threadkeep.engine import authored, offers
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.certain import sure_lookup
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Agree, Call, Decline, HandOver, Move, NoAnswer, OfferPerson, Result, Resume, Speak
from threadkeep.language import cues
from threadkeep.local import consent
from threadkeep.local.calls import Calls
from threadkeep.local.nearby import Nearby
from threadkeep.local.questions import Action, Answer, Questions, Unusable, actions, answer_to
from threadkeep.local.replies import Replies, about_the_conversation
from threadkeep.local.requests import NEARLY_SURE, SURE_OF_AN_ACTION, Requests, Wanted
from threadkeep.local.situations import Situations
from threadkeep.models.protocol import Request
from threadkeep.search.cutting import sentences

SURE_OF_A_PERSON = 0.8
LIKELY_ENOUGH_TO_STOP = 0.1
SHORT_WORDS = 4
MESSAGES_TO_RESUME = 6
"""A task that was interrupted is in hand for only so many messages."""


class NarrowReader:
    """`part` is one request of a message that makes several, to read in place of the whole."""

    def __init__(self, situations: Situations, attempt: Attempt, part: Incoming | None = None) -> None:
        incoming = self._incoming = part or attempt.incoming
        self._situations = situations
        self._attempt = attempt
        self._config = incoming.config
        self._text = incoming.message.text
        self._questions = Questions(incoming.config, attempt.context.prefix.budget.total)
        self._nearby = Nearby(attempt.indexes, list(incoming.config.tools.values()))
        self._task = next(iter(incoming.conversation.dialogue.tasks), None)
        if self._task and incoming.message.id - self._task.message_id > MESSAGES_TO_RESUME:
            self._task = None
        self._answers: dict[str, Answer] = {}
        self._requests = Requests(incoming, self._task, self._questions, self._ask, self._nearby)
        self._calls = Calls(incoming, self._task, self._questions, self._ask)
        self._replies = Replies(attempt, incoming, situations, self._questions, self._ask)

    async def read(self) -> None:
        try:
            made = await self._hand_over("upset") if await self._is_angry() else await self._decide()
        except Unusable:
            made = [*sure_lookup(self._incoming)] or self._back_to_the_task() or await self._replies.at_a_loss()
        results = await self._attempt.make(*made)
        await self.go_on(results)
        if self._has_interrupted_a_confirmation(results):
            await self.go_on(await self._attempt.make(Resume()))

    async def go_on(self, results: Sequence[Result]) -> None:
        said = await self._replies.to_lookups(results)
        await self._attempt.make(*(said or authored.told(self._incoming, self._attempt.state, results)))

    def _has_interrupted_a_confirmation(self, results: Sequence[Result]) -> bool:
        """A lookup in between is an aside like any other, so the yes that follows must find its question open."""
        question, dialogue = self._incoming.question, self._attempt.state.dialogue
        is_waiting = self._task and dialogue.tasks[:1] == (self._task,) and not dialogue.question
        return bool(question and question.kind == "confirm" and is_waiting and authored.untold(results))

    async def _is_angry(self) -> bool:
        """The cues for anger only prompt the question."""
        rules = self._config.definition.handoff
        if not (rules and offers.is_angry(rules, self._incoming.conversation.dialogue.triggers)):
            return False
        answer = await self._ask(self._questions.about("anger", {"angry": [True, False]}, text=self._text))
        return bool(answer["angry"])

    async def _hand_over(self, reason: str) -> list[Move]:
        """The bot's rules have their say first, since the message may be an emergency."""
        said = await self._replies.by_a_rule()
        return said if said and not self._config.definition.handoff else [*said, HandOver(reason)]

    async def _decide(self) -> list[Move]:
        question, task = self._incoming.question, self._task
        if not self._text:
            return await self._only_files()
        awaiting = task and task.awaits and (not question or question.kind == "fact")
        if task and awaiting and (bare := await self._calls.arguments(task).bare()):
            return [Call(task.tool, bare, task.intent)]
        if task and cues.is_plain_yes(self._text, task.tool or ""):
            if task.refused and task.tool and self._config.tools[task.tool].confirm:
                return [Decline(task.tool)]  # The customer may think that the yes has made the change.
            if not task.refused and (question or task.terms):
                return [Resume()]
        if question and question.kind == "person" and (rest := _after_a_no(self._text)):
            reader = NarrowReader(self._situations, self._attempt, _with_only(self._incoming, rest))
            return await reader._one_request("other")
        says = await self._answer() if task and question and question.kind == "confirm" else None
        if says not in ("yes", "no") and (several := await self._several_requests(says)):
            return several
        if task and says in ("yes", "if", "change") and (corrected := await self._calls.correcting(task)):
            return corrected
        if says == "yes":
            return [Agree()]
        if says == "if" and "?" not in self._text:
            return [NoAnswer(self._config.say("no_conditions"))]
        if known := about_the_conversation(self._incoming):
            return known
        if not (self._config.is_business or self._config.definition.handoff or actions(self._config, ())):
            return await self._replies.freely()
        return await self._one_request(says)

    async def _only_files(self) -> list[Move]:
        """A message with no words has attachments, which are for the task in hand if it takes any."""
        task = self._task
        if task and task.tool and self._config.tools[task.tool].attachments:
            return [Call(task.tool, self._calls.arguments(task).captured(), task.intent)]
        if self._attempt.context.attached.texts.keys() & {each.name for each in self._incoming.message.attachments}:
            return await self._replies.to(Wanted("earlier", ""), ())
        return self._back_to_the_task()

    async def _several_requests(self, says: str | None) -> list[Move]:
        """Each is read as if it were the whole message. Only that may drop a task, or agree to one."""
        in_hand = self._task.tool if self._task and says in (None, "change") else None
        parts = await asyncio.to_thread(self._nearby.requests, self._text, in_hand)
        if len(parts) == 1:
            return []
        calls: list[Move] = []
        asking: list[tuple[NarrowReader, Wanted]] = []
        for part in parts:
            reader = NarrowReader(self._situations, self._attempt, _with_only(self._incoming, part))
            wish = await reader._requests.read()
            if wish.label in ("human", "stop"):
                return []
            if wish.action and not (self._task and _is_for(wish.action, self._task)):
                calls += [move for move in await reader._calls.starting(wish.action, "other") if isinstance(move, Call)]
            elif wish.label == "question" or (wish.label == "other" and cues.is_question(part)):
                asking.append((reader, wish))
            elif self._task:
                calls += await reader._calls.correcting(self._task, wish)
        answers = [move for reader, wish in asking for move in await reader._replies.to_a_part(wish)]
        return [*dict.fromkeys(answers), *(calls or self._back_to_the_task())] if answers or calls else []

    async def _one_request(self, says: str | None) -> list[Move]:
        """`says` is what the message said to the open confirmation."""
        task, question = self._task, self._incoming.question
        wish = await self._requests.read()
        if wish.label == "human":
            sure = wish.answer.is_sure(SURE_OF_A_PERSON)
            return await self._hand_over("requested") if sure else [*await self._replies.by_a_rule(), OfferPerson()]
        if await self._only_asks(wish, says):
            wish = wish.taken_as("question")
        if picked := await self._calls.for_an_option(wish):
            return picked
        if wish.action and not (task and _is_for(wish.action, task)):
            return await self._calls.awaited_after_all(wish) or await self._calls.starting(wish.action, says)
        passages = await self._replies.passages(wish)
        if task and (made := await self._for_the_task(task, wish, says, passages)):
            return made
        short = len(self._text.split()) <= SHORT_WORDS
        if question and question.kind == "person" and short and wish.label in ("chat", "other", "stop"):
            says = await self._answer()
            if says in ("yes", "no"):
                return [Agree() if says == "yes" else Decline()]
        if wish.action:  # The model labels most of what is said during a task with that task.
            wish = wish.taken_as("question" if "?" in self._text else "chat")
        said = await self._replies.to(wish, passages)
        unanswered = wish.label == "earlier" and not task and isinstance(said[0], NoAnswer)
        if unanswered and (lookup := await self._requests.lookup_for(wish)):
            return await self._calls.starting(lookup, says)
        return [*said, *self._back_to_the_task()]

    async def _only_asks(self, wish: Wanted, says: str | None) -> bool:
        """A question drops no task. Nor does it start one on a doubt, if the texts have its answer.

        For a change that answer must be no. For a lookup it may be any, unless the lookup is ready to be made.
        """
        if wish.label == "stop":
            return "?" in self._text and says != "no" and not cues.says_no(self._text)
        if not (wish.action and wish.action.tool and cues.is_question(self._text)):
            return False
        if wish.changes:
            found = None if wish.answer.is_sure(SURE_OF_AN_ACTION) else await self._replies.finding(wish)
            return bool(found and found.says == "no" and found.is_a_verdict)
        if wish.answer.is_sure(NEARLY_SURE) or await self._calls.is_ready(wish.action):
            return False
        found = await self._replies.finding(wish)
        return bool(found and found.is_sure)

    async def _for_the_task(
        self, task: Task, wish: Wanted, says: str | None, passages: Sequence[Passage]
    ) -> list[Move]:
        """What the message does to the task in hand: it adds to it, drops it, or leaves it as it is."""
        # A question that no article is near may still give the value that was asked for: "Could you try Oakland?"
        aside = wish.label == "question" and (passages or ("?" in self._text and not task.awaits))
        if says != "change" and not aside and (corrected := await self._calls.correcting(task, wish)):
            return corrected
        # The model labels most of what is said during a task with that task, so for a stop small odds are enough.
        may_stop = wish.answer.odds.get("stop", 0) >= LIKELY_ENOUGH_TO_STOP
        leans_to_a_stop = may_stop and (wish.action or wish.label == "other")
        stops = wish.label == "stop" or (leans_to_a_stop and "?" not in self._text)
        if stops and self._incoming.question and (says or await self._answer()) == "pause":
            return [Resume()]
        if says == "no" or stops or (wish.label == "chat" and cues.says_no(self._text)):
            return self._dropping(task)
        if not wish.action:
            return []
        asks = "?" in self._text and (passages or task.awaits)
        return [] if asks or (self._incoming.answers_a_task and self._was_asked_in_vain()) else [Resume()]

    def _dropping(self, task: Task) -> list[Move]:
        """Only of a change that the bot was still asking about is it worth saying that nothing was changed."""
        if task.tool and self._config.tools[task.tool].confirm and self._incoming.answers_a_task:
            return [Decline(task.tool)]
        return [Decline(task.tool, quietly=True), Speak(self._config.say("offer_declined"), kind="talk")]

    async def _answer(self) -> str:
        return await consent.answer(self._incoming, self._questions, self._ask)

    def _back_to_the_task(self) -> list[Move]:
        """A confirmation is always put again. A value that has been asked for twice in vain is not."""
        question = self._incoming.question
        if not (self._task and not self._task.refused and question):
            return []
        still_wanted = not (self._was_asked_in_vain() or cues.says_no(self._text))
        return [Resume()] if question.kind == "confirm" or (question.kind == "fact" and still_wanted) else []

    def _was_asked_in_vain(self) -> bool:
        question = self._incoming.question
        return bool(self._incoming.conversation.dialogue.triggers.misses or (question and question.kind == "person"))

    async def _ask(self, request: Request) -> Answer:
        """Each question is put to the model once."""
        key = repr(request)
        if key not in self._answers:
            self._answers[key] = answer_to(request, (await self._attempt.calls.complete(request)).text)
        return self._answers[key]


def _is_for(action: Action, task: Task) -> bool:
    return action.tool.name == task.tool if action.tool else action.intent == task.intent


def _after_a_no(text: str) -> str:
    """What follows a first sentence that turns an offer down. Left in, it has the model read the rest as a no too."""
    first, *rest = sentences(text)
    return "".join(rest).strip() if cues.says_no(first) and not cues.is_question(first) else ""


def _with_only(incoming: Incoming, part: str) -> Incoming:
    """As if the message were only this part. A fact's value may have been respelled, but it keeps its digits."""

    def is_in_part(value: str) -> bool:
        return max(re.findall(r"\d+", value), key=len, default=value).casefold() in part.casefold()

    captured = {name: kept for name, found in incoming.captured.items() if (kept := tuple(filter(is_in_part, found)))}
    guess = replace(incoming.guess, sure=False)
    return replace(incoming, message=replace(incoming.message, text=part), captured=captured, guess=guess)
