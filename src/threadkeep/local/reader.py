"""Which question the small model is asked next, and what move its answer makes."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from threadkeep.core.conversation import Conversation, Passage, Task
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import authored
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import (
    Agree,
    Call,
    Decline,
    HandOver,
    Move,
    NoAnswer,
    OfferPerson,
    Ran,
    Result,
    Resume,
    Speak,
)
from threadkeep.engine.outline import Outline
from threadkeep.engine.topic import is_about_the_business
from threadkeep.engine.verdict import MAX_YES_CHARACTERS
from threadkeep.engine.writer import Writer
from threadkeep.knowledge.indexes import Indexes
from threadkeep.language import cues
from threadkeep.local import decide
from threadkeep.local.arguments import Arguments
from threadkeep.local.nearby import Nearby
from threadkeep.local.questions import ANSWERS, Action, Answer, Questions, Unusable, actions, answer_to
from threadkeep.local.requests import Requests, Wanted
from threadkeep.local.rules import RulesReader
from threadkeep.memory.window import last_words
from threadkeep.models.protocol import Request
from threadkeep.tools.arguments import NAMES_AN_IDENTIFIER

# The probabilities that the model must give its choice.
SURE_OF_A_YES, SURE_OF_NO_CONDITION = 0.8, 0.95
SURE_OF_A_PASSAGE = {"question": 0.8, "other": 0.95}
ON_THE_SUBJECT = 0.9
"""The score in a search from which a passage is quoted without asking the model, as when its heading is the gist."""
MAX_PASSAGES = 2
SHORT_WORDS = 4
_REMARKS = {"hello": "hello", "thanks": "welcome", "chat": "noted", "stop": "declined"}
"""The wording that answers each wish that asks for nothing."""

Decision = decide.Decision


class SmallReader:
    """The model words only free talk and a tool's data, through `rules`, which also takes over if it fails."""

    def __init__(self, incoming: Incoming, writer: Writer, rules: RulesReader, indexes: Indexes) -> None:
        self._incoming, self._writer, self._rules, self._indexes = incoming, writer, rules, indexes
        self._config, self._say, self._text = incoming.config, incoming.config.say, incoming.message.text
        self._questions = Questions(incoming.config, writer.context.composer.budget.rules.budget)
        self._nearby = Nearby(indexes, list(incoming.config.tools.values()))
        self._task = next(iter(incoming.conversation.dialogue.tasks), None)
        if self._task and incoming.message.id - self._task.message_id > decide.MESSAGES_TO_RESUME:
            self._task = None
        self._requests = Requests(incoming, self._task, self._questions, self._ask, self._nearby)
        self._using_rules = False

    async def read(self, state: Conversation) -> Sequence[Move]:
        try:
            decision = await self._decide()
        except Unusable:
            if self._could_misplace_a_value():
                return [Resume()]
            return await self._fall_through(state)
        except ThreadkeepError as error:
            self._writer.give_up(error)
            return await self._fall_through(state)
        if not isinstance(decision, Outline):
            return decision
        return [authored.as_written(decision)] if decision.authored else await self._rules.word(state, decision)

    async def go_on(self, state: Conversation, results: Sequence[Sequence[Result]]) -> Sequence[Move]:
        latest = [result for each in results for result in each]
        if self._using_rules or any(isinstance(each, Ran) and each.run.needs_words for each in latest):
            return await self._rules.go_on(state, results)
        return authored.told(self._incoming, state, latest, lists=True)

    async def _fall_through(self, state: Conversation) -> Sequence[Move]:
        self._using_rules = True
        return await self._rules.read(state)

    def _could_misplace_a_value(self) -> bool:
        """The rules take a whole message for the text that was asked for, though it may correct something else."""
        task, words = self._task, self._text.split()
        if not (task and task.awaits) or (len(words) <= 2 and not any(map(str.isdecimal, words))):
            return False
        return decide.decide(self._incoming) == [Call(task.tool, {task.awaits: self._text.strip()}, task.intent)]

    async def _decide(self) -> Decision:
        question, task, says = self._incoming.question, self._task, None
        if task and question and question.kind == "fact" and (bare := await self._arguments(task).bare()):
            return [Call(task.tool, bare, task.intent)]
        if task and not task.refused and cues.is_plain_yes(self._text, task.tool or ""):
            return [Resume()]
        if task and question and question.kind == "confirm":
            says = await self._answer()
        if says not in ("yes", "no") and (several := await self._several_requests(says)):
            return several
        if task and says in ("yes", "if", "change") and (corrected := await self._correction(task)):
            return corrected
        if says == "yes":
            return [Agree()]
        if says == "if" and "?" not in self._text:
            return [NoAnswer(self._say("no_conditions"))]
        known = decide.about_the_conversation(self._incoming)
        if known and not (isinstance(known, Outline) and known.kind == "talk"):
            return known
        if not (self._is_a_business() or self._config.definition.handoff or actions(self._config, ())):
            return decide.talk(self._incoming)
        return await self._one_request(says, known)

    async def _several_requests(self, says: str | None) -> list[Move]:
        """Each is read as if it were the whole message. Only that may drop a task, or agree to one."""
        in_hand = self._task.tool if self._task and says in (None, "change") else None
        parts = await asyncio.to_thread(self._nearby.requests, self._text, in_hand)
        moves: list[Move] = []
        for part in parts if len(parts) > 1 else ():
            reader = SmallReader(_with_only(self._incoming, part), self._writer, self._rules, self._indexes)
            decision = await reader._one_request("other")
            moves += [] if isinstance(decision, Outline) else decision
        if any(isinstance(move, Decline | HandOver | Agree) for move in moves):
            return []
        answers = list(dict.fromkeys(move for move in moves if isinstance(move, Speak) and move.sources))
        if calls := [move for move in moves if isinstance(move, Call)]:
            return [*answers, *calls]
        return [*answers, *self._back_to_the_task()] if answers else []

    async def _one_request(self, says: str | None, known: Decision | None = None) -> Decision:
        """`says` is what the message said to the open confirmation."""
        task, wish = self._task, await self._requests.read()
        if wish.label == "human":
            return [HandOver() if (wish.confidence or 1) >= SURE_OF_A_YES else OfferPerson()]
        if wish.action and not (task and self._is_for(wish.action, task)):
            return await self._another(wish.action, says)
        if wish.label in ("question", "other") and (found := await self._from_articles(wish)):
            return [*found, *self._back_to_the_task()]
        # A question that no article answers may still give the value that was asked for: "Could you try Oakland?"
        asks_aside = wish.label == "question" and "?" in self._text and not (task and task.awaits)
        if task and says != "change" and not asks_aside and (corrected := await self._correction(task, wish)):
            return corrected
        if task and (says == "no" or wish.label == "stop" or (wish.label in _REMARKS and cues.says_no(self._text))):
            return [Decline(task.tool)]
        if task and wish.action:
            return await self._with_nothing_new(task, wish)
        return known or await self._with_nothing_to_do(wish)

    async def _with_nothing_new(self, task: Task, wish: Wanted) -> list[Move]:
        """A message about the task in hand that adds nothing to it may drop it, or ask about it."""
        if await self._requests.would_rather_stop(wish):
            return [Decline(task.tool)]
        asking = await self._from_articles(Wanted("question", wish.gist)) if "?" in self._text else []
        return [*asking, Resume()]

    async def _with_nothing_to_do(self, wish: Wanted) -> Decision:
        incoming, question = self._incoming, self._incoming.question
        short = len(self._text.split()) <= SHORT_WORDS
        if question and question.kind == "person" and (wish.label in _REMARKS or (short and wish.label == "other")):
            says = await self._answer()
            if says in ("yes", "no"):
                return [Agree() if says == "yes" else Decline()]
        intent = self._config.definition.intents.get(incoming.guess.intent) if incoming.guess.sure else None
        instructed = intent and intent.instructions and not (intent.tool or intent.articles)
        if instructed or not self._is_a_business():
            return decide.talk(incoming)
        if wish.label in _REMARKS:
            leaving = wish.label == "thanks" and not (question and question.run)
            return ([] if leaving else self._back_to_the_task()) or [
                Speak(self._say(_REMARKS[wish.label]), kind="talk")
            ]
        return decide.talk(incoming) if await self._was_discussed() else [NoAnswer()]

    async def _was_discussed(self) -> bool:
        if not cues.is_question(self._text) or is_about_the_business(self._text) or cues.is_follow_up(self._text):
            return False
        await self._writer.context.prompt(self._incoming.conversation, decide.talk(self._incoming).beside)
        return decide.was_discussed(self._incoming, self._writer.context.recalled)

    async def _answer(self) -> str:
        """Yes, if, no, change or other. It sees only the question and the answer, so nothing else can supply a yes."""
        question = self._incoming.question
        asked = self._say("offer_person") if question and question.kind == "person" else question and question.text
        asked = asked or last_words(self._incoming.earlier)
        answer = await self._ask(self._questions.about("answer", {"says": ANSWERS}, question=asked, text=self._text))
        says: str = answer["says"]
        if says != "yes":
            return "no" if says == "later" else says
        if await self._sets_a_condition():
            return "if"
        return "yes" if answer.is_sure(SURE_OF_A_YES) and len(self._text) <= MAX_YES_CHARACTERS else "other"

    async def _sets_a_condition(self) -> bool:
        """A doubt counts as one: that costs the customer a second yes, where the other mistake makes a change."""
        request = self._questions.about("condition", {"agrees": ["outright", "conditionally"]}, text=self._text)
        answer = await self._ask(request)
        return not (answer["agrees"] == "outright" and answer.is_sure(SURE_OF_NO_CONDITION))

    async def _correction(self, task: Task, wish: Wanted | None = None) -> list[Move]:
        """A call with what the message adds to the task or changes in it, if anything."""
        call = await self._call(task, answering=bool(wish and wish.action))
        changed = [name for name, value in call.arguments.items() if task.arguments.get(name) != value]
        if wish and wish.label == "stop" and changed == [task.awaits] and isinstance(call.arguments[changed[0]], str):
            return []  # "Leave it" is no name.
        return [call] if changed else []

    async def _another(self, action: Action, says: str | None) -> list[Move]:
        tool = action.tool
        intent = self._config.definition.intent_of(tool.name, self._incoming.guess.intent) if tool else action.intent
        call = await self._call(Task(tool.name if tool else None, intent=intent))
        if task := self._task:
            # "Cancel that" drops the task. It asks for another change only if it says what to change.
            vague = tool and tool.confirm and not call.arguments
            if vague and self._incoming.question and (says or await self._answer()) == "no":
                return [Decline(task.tool)]
            # "Move it instead" is about the same booking.
            named = {name: value for name, value in task.arguments.items() if NAMES_AN_IDENTIFIER.search(name)}
            call = replace(call, arguments={**named, **call.arguments}, from_model=call.from_model or bool(named))
            if says == "no":
                return [Decline(task.tool, quietly=True), call]
        several = next((name for name, value in call.arguments.items() if value is None), None)
        if several and tool and not tool.confirm:
            return [
                Call(tool.name, {**call.arguments, several: each}, intent) for each in self._incoming.captured[several]
            ]
        return [call]

    async def _call(self, task: Task, *, answering: bool = False) -> Call:
        arguments = self._arguments(task)
        found = await arguments.read(answering=answering)
        return Call(task.tool, found | arguments.captured(), task.intent, from_model=bool(found))

    async def _from_articles(self, wish: Wanted) -> list[Move]:
        """The passage is quoted as it stands, so that the model can add nothing to it and agree with no guess."""
        query = f"{wish.gist}: {self._text}"
        earlier = [each.text for each in self._incoming.earlier[-4:]] if cues.is_follow_up(self._text) else []
        found = await asyncio.to_thread(self._nearby.passages, (query, wish.gist), earlier)
        for passage in found[: MAX_PASSAGES if wish.label == "question" else 1]:
            sure = wish.label == "question" and self._indexes.embedder and passage.score >= ON_THE_SUBJECT
            if sure or await self._tells(passage, query, wish):
                quoted = self._say("from_article", title=passage.source.title, text=passage.text)
                return [Speak(quoted, kind="articles", sources=(passage.source,))]
        return []

    async def _tells(self, passage: Passage, query: str, wish: Wanted) -> bool:
        text = f"{passage.source.title}: {await asyncio.to_thread(self._nearby.part_of, passage, query)}"
        request = self._questions.about("passage", {"tells": [True, False]}, passage=text, gist=wish.gist)
        answer = await self._ask(request)
        return bool(answer["tells"]) and answer.is_sure(SURE_OF_A_PASSAGE[wish.label])

    def _back_to_the_task(self) -> list[Move]:
        question = self._incoming.question
        return [Resume()] if self._task and not self._task.refused and question and question.kind != "person" else []

    def _is_a_business(self) -> bool:
        """Such a bot says only what its tools and articles do. Any other, such as a tutor, talks freely."""
        return bool(self._config.tools or self._indexes.library)

    @staticmethod
    def _is_for(action: Action, task: Task) -> bool:
        return action.tool.name == task.tool if action.tool else action.intent == task.intent

    def _arguments(self, task: Task) -> Arguments:
        return Arguments(self._incoming, task, self._questions, self._ask)

    async def _ask(self, request: Request) -> Answer:
        return answer_to(request, await self._writer.unless_down(lambda: self._writer.ask(request)))


def _with_only(incoming: Incoming, part: str) -> Incoming:
    """As if the message were only this part. A fact's value may have been respelled, but it keeps its digits."""

    def is_in_part(value: str) -> bool:
        return max(re.findall(r"\d+", value), key=len, default=value).casefold() in part.casefold()

    captured = {name: kept for name, found in incoming.captured.items() if (kept := tuple(filter(is_in_part, found)))}
    guess = replace(incoming.guess, sure=False)
    return replace(incoming, message=replace(incoming.message, text=part), captured=captured, guess=guess)
