"""Which question the small model is asked next, and what move its answer makes."""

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
from threadkeep.engine.topic import is_about_the_business
from threadkeep.engine.verdict import MAX_YES_CHARACTERS
from threadkeep.language import cues
from threadkeep.local.answers import Answers
from threadkeep.local.arguments import Arguments
from threadkeep.local.nearby import Nearby
from threadkeep.local.questions import ANSWERS, Action, Answer, Questions, Unusable, actions, answer_to
from threadkeep.local.remembered import about_the_conversation, was_discussed
from threadkeep.local.requests import Requests, Wanted
from threadkeep.local.situations import Situations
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

MESSAGES_TO_RESUME = 6
"""A task that was interrupted is in hand for only so many messages."""

Decision = Sequence[Move] | None
"""None leaves the model to talk."""


class NarrowReader:
    """Code leads, by narrow questions. The model words only free talk and a tool's data.

    `part` is one request of a message that makes several, to read in place of the whole.
    """

    def __init__(self, situations: Situations, attempt: Attempt, part: Incoming | None = None) -> None:
        incoming = self._incoming = part or attempt.incoming
        self._situations = situations
        self._attempt = attempt
        self._indexes = attempt.indexes
        self._config = incoming.config
        self._say = incoming.config.say
        self._text = incoming.message.text
        self._answers = Answers(attempt)
        self._questions = Questions(incoming.config, attempt.context.prefix.budget.total)
        self._nearby = Nearby(attempt.indexes, list(incoming.config.tools.values()))
        self._task = next(iter(incoming.conversation.dialogue.tasks), None)
        if self._task and incoming.message.id - self._task.message_id > MESSAGES_TO_RESUME:
            self._task = None
        self._requests = Requests(incoming, self._task, self._questions, self._ask, self._nearby)

    async def read(self) -> None:
        try:
            made = [HandOver("upset")] if await self._is_angry() else await self._decide()
        except Unusable:
            made = sure_lookup(self._incoming) or self._back_to_the_task()
            made = made or ([NoAnswer()] if self._is_a_business() else None)
        made = await self._talk() if made is None else made
        await self.go_on(await self._attempt.make(*await self._by_the_rules(made)))

    async def go_on(self, results: Sequence[Result]) -> None:
        """Only data from lookups that all succeeded is put into the model's words."""
        attempt, runs = self._attempt, authored.untold(results)
        said: Sequence[Move] = ()
        found = len(runs) == len(results) and all(run.outcome == "ok" and not run.changes for run in runs)
        if found and any(run.needs_words for run in runs):
            said = await self._answers.retell(runs, self._instructions())
        await attempt.make(*(said or authored.told(self._incoming, attempt.state, results, lists=True)))

    async def _is_angry(self) -> bool:
        """The cues for anger only prompt the question."""
        rules = self._config.definition.handoff
        if not (rules and offers.is_angry(rules, self._incoming.conversation.dialogue.triggers)):
            return False
        return bool(
            (await self._ask(self._questions.about("anger", {"angry": [True, False]}, text=self._text)))["angry"]
        )

    async def _talk(self) -> Sequence[Move]:
        said = await self._answers.talk(self._instructions(), may_repeat=cues.refers_back(self._text))
        return said or [NoAnswer() if cues.is_question(self._text) else Speak(self._say("noted"))]

    async def _by_the_rules(self, made: Sequence[Move]) -> Sequence[Move]:
        """The bot's rules have their say before a message is turned away or passed on, as an emergency might be."""
        bot = self._config.definition
        handed_over = [move for move in made if isinstance(move, HandOver)]
        if not (handed_over or any(map(self._turns_away, made))):
            return made
        try:
            embedder = self._indexes.embedder
            rule = await self._situations.rule_for(self._text, bot.rules, self._questions, self._ask, embedder)
            said = await self._answers.follow(rule) if rule else []
        except Unusable:
            return made
        return [*said, *(handed_over if bot.handoff else ())] if said else made

    def _turns_away(self, move: Move) -> bool:
        noted = isinstance(move, Speak) and move.text == self._say("noted")
        return noted or (isinstance(move, NoAnswer) and not move.text)

    def _instructions(self) -> list[str]:
        intent = self._config.definition.intents.get(self._attempt.state.intent or "")
        return [intent.instructions] if intent and intent.instructions else []

    async def _decide(self) -> Decision:
        question, task, says = self._incoming.question, self._task, None
        if task and (attached := self._attached_for(task)) and not self._text:
            return [Call(task.tool, attached | self._arguments(task).captured(), task.intent)]
        if not self._text:
            return None if self._has_a_file_to_read() else self._back_to_the_task()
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
        if known := about_the_conversation(self._incoming):
            return known
        if not (self._is_a_business() or self._config.definition.handoff or actions(self._config, ())):
            return None
        return await self._one_request(says)

    async def _several_requests(self, says: str | None) -> list[Move]:
        """Each is read as if it were the whole message. Only that may drop a task, or agree to one."""
        in_hand = self._task.tool if self._task and says in (None, "change") else None
        parts = await asyncio.to_thread(self._nearby.requests, self._text, in_hand)
        moves: list[Move] = []
        for part in parts if len(parts) > 1 else ():
            reader = NarrowReader(self._situations, self._attempt, _with_only(self._incoming, part))
            moves += await reader._one_request("other") or ()
        if any(isinstance(move, Decline | HandOver | Agree) for move in moves):
            return []
        answers = list(dict.fromkeys(move for move in moves if isinstance(move, Speak) and move.sources))
        if calls := [move for move in moves if isinstance(move, Call)]:
            return [*answers, *calls]
        return [*answers, *self._back_to_the_task()] if answers else []

    async def _one_request(self, says: str | None) -> Decision:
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
        if cues.refers_back(self._text) and not self._incoming.captured:
            return None
        return await self._with_nothing_to_do(wish)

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
            return None
        if wish.label == "stop" and incoming.conversation.waiting_changes:
            return [Speak(self._say("still_waiting", withdraw=self._say("withdraw")))]
        if wish.label in _REMARKS:
            leaving = wish.label == "thanks" and not (question and question.run)
            return ([] if leaving else self._back_to_the_task()) or [
                Speak(self._say(_REMARKS[wish.label]), kind="talk")
            ]
        return None if self._has_a_file_to_read() or await self._was_discussed() else [NoAnswer()]

    async def _was_discussed(self) -> bool:
        if not cues.is_question(self._text) or is_about_the_business(self._text) or cues.is_follow_up(self._text):
            return False
        prompt = await self._attempt.context.prompt(self._attempt.state)
        recalled = (note.text for log in prompt.logs for note in log.every_note() if note.kind == "recalled")
        return was_discussed(self._incoming, "\n".join(recalled))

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
        return Call(
            task.tool, found | arguments.captured() | self._attached_for(task), task.intent, from_model=bool(found)
        )

    def _attached_for(self, task: Task) -> dict[str, object]:
        """The message's attachments, as the argument that takes them."""
        names = [attachment.name for attachment in self._incoming.message.attachments]
        takers = self._config.tools[task.tool].attachments if task.tool and names else {}
        return {name: names if takes_several else names[0] for name, takes_several in list(takers.items())[:1]}

    def _has_a_file_to_read(self) -> bool:
        return any(each.name in self._attempt.context.attached.texts for each in self._incoming.message.attachments)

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
        return answer_to(request, (await self._attempt.calls.complete(request)).text)


def _with_only(incoming: Incoming, part: str) -> Incoming:
    """As if the message were only this part. A fact's value may have been respelled, but it keeps its digits."""

    def is_in_part(value: str) -> bool:
        return max(re.findall(r"\d+", value), key=len, default=value).casefold() in part.casefold()

    captured = {name: kept for name, found in incoming.captured.items() if (kept := tuple(filter(is_in_part, found)))}
    guess = replace(incoming.guess, sure=False)
    return replace(incoming, message=replace(incoming.message, text=part), captured=captured, guess=guess)
