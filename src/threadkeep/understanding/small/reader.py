"""Which question the small model is asked next, and what move its answer makes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from threadkeep.conversation import Conversation, Passage, Task
from threadkeep.dialogue.moves import (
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
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.window import last_words
from threadkeep.models.protocol import Request
from threadkeep.models.tokens import count, split
from threadkeep.reply.outline import Outline
from threadkeep.reply.writer import Writer
from threadkeep.tools.arguments import NAMES_AN_IDENTIFIER
from threadkeep.understanding import authored, cues, decide
from threadkeep.understanding.built_in import shortlist
from threadkeep.understanding.escalation import wants_person
from threadkeep.understanding.indexes import Indexes
from threadkeep.understanding.reading import Reading
from threadkeep.understanding.rules import RulesReader
from threadkeep.understanding.small.arguments import Arguments
from threadkeep.understanding.small.questions import (
    ANSWERS,
    Action,
    Answer,
    Form,
    Questions,
    Unusable,
    actions,
    answer_to,
)
from threadkeep.understanding.topic import is_about_the_business
from threadkeep.understanding.verdict import MAX_CHARACTERS

# The probabilities that the model must give its choice.
SURE_OF_A_CHANGE, SURE_OF_A_LOOKUP, SURE_OF_A_YES = 0.995, 0.85, 0.8
SURE_OF_A_PASSAGE = {"question": 0.8, "other": 0.95}
LIKE_AN_EXAMPLE = 0.7
"""The classifier's score, where an intent's own example has about 1."""
NEAR = 0.4
"""The least score of a passage in a search."""
MAX_TOOLS = 30
MAX_PASSAGES, FOUND_TOKENS, READ_TOKENS = 2, 500, 120
SHORT_WORDS = 4
CONDITION_CHARACTERS = 12
"""It matters only whether there is one."""
_REMARKS = {"hello": "hello", "thanks": "welcome", "chat": "noted", "stop": "declined"}
"""The wording that answers each wish that asks for nothing."""

Decision = decide.Decision


@dataclass(frozen=True)
class Wish:
    label: str
    gist: str
    action: Action | None = None
    sure: bool = True


class SmallReader:
    """The model words only free talk and a tool's data, through `rules`, which also takes over if it fails."""

    def __init__(self, reading: Reading, writer: Writer, rules: RulesReader, indexes: Indexes) -> None:
        self._reading, self._writer, self._rules, self._indexes = reading, writer, rules, indexes
        self._folder, self._say, self._text = reading.folder, reading.folder.say, reading.message.text
        self._questions = Questions(reading.folder, writer.context.composer.budget.rules.budget)
        self._task = next(iter(reading.conversation.tasks), None)
        if self._task and reading.message.id - self._task.message_id > decide.MESSAGES_TO_RESUME:
            self._task = None
        self._fallen = False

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
        if self._fallen or any(isinstance(each, Ran) and each.run.needs_words for each in latest):
            return await self._rules.go_on(state, results)
        return authored.told(self._reading, state, latest, lists=True)

    async def _fall_through(self, state: Conversation) -> Sequence[Move]:
        self._fallen = True
        return await self._rules.read(state)

    def _could_misplace_a_value(self) -> bool:
        """The rules take a whole message for the text that was asked for, though it may correct something else."""
        task, words = self._task, self._text.split()
        if not (task and task.awaits) or (len(words) <= 2 and not any(map(str.isdecimal, words))):
            return False
        return decide.decide(self._reading) == [Call(task.tool, {task.awaits: self._text.strip()}, task.intent)]

    async def _decide(self) -> Decision:
        question, task, says = self._reading.question, self._task, None
        if task and question and question.kind == "fact" and (bare := await self._arguments(task).bare()):
            return [Call(task.tool, bare, task.intent)]
        if task and not task.refused and cues.is_plain_yes(self._text, task.tool or ""):
            return [Resume()]
        if task and question and question.kind == "confirm":
            says = await self._answer()
            if says in ("yes", "if", "change") and (corrected := await self._correction(task)):
                return corrected
            if says in ("yes", "if"):
                return [Agree()] if says == "yes" else [NoAnswer(self._say("no_conditions"))]
        known = decide.about_the_conversation(self._reading)
        if known and not (isinstance(known, Outline) and known.kind == "talk"):
            return known
        if not (self._is_a_business() or self._folder.definition.handoff or actions(self._folder, ())):
            return decide.talk(self._reading)

        wish = self._plain_wish() or await self._wish()
        if wish.label == "human":
            return [HandOver() if wish.sure else OfferPerson()]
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
            return await self._with_nothing_new(task, wish, says)
        return known or await self._with_nothing_to_do(wish)

    async def _with_nothing_new(self, task: Task, wish: Wish, says: str | None) -> list[Move]:
        """A message about the task in hand that adds nothing to it may drop it, or ask about it."""
        if not says and self._reading.question and await self._answer() == "no":
            return [Decline(task.tool)]
        asking = await self._from_articles(Wish("question", wish.gist)) if "?" in self._text else []
        return [*asking, Resume()]

    async def _with_nothing_to_do(self, wish: Wish) -> Decision:
        reading, question = self._reading, self._reading.question
        short = len(self._text.split()) <= SHORT_WORDS
        if question and question.kind == "person" and (wish.label in _REMARKS or (short and wish.label == "other")):
            says = await self._answer()
            if says in ("yes", "no"):
                return [Agree() if says == "yes" else Decline()]
        intent = self._folder.definition.intents.get(reading.guess.intent) if reading.guess.sure else None
        instructed = intent and intent.instructions and not (intent.tool or intent.articles)
        if instructed or not self._is_a_business():
            return decide.talk(reading)
        if wish.label in _REMARKS:
            leaving = wish.label == "thanks" and not (question and question.run)
            return ([] if leaving else self._back_to_the_task()) or [
                Speak(self._say(_REMARKS[wish.label]), kind="talk")
            ]
        return decide.talk(reading) if await self._was_discussed() else [NoAnswer()]

    async def _was_discussed(self) -> bool:
        if not cues.is_question(self._text) or is_about_the_business(self._text) or cues.is_follow_up(self._text):
            return False
        await self._writer.context.prompt(self._reading.conversation, decide.talk(self._reading).beside)
        return decide.was_discussed(self._reading, self._writer.context.recalled)

    def _plain_wish(self) -> Wish | None:
        """What the cues or the classifier are sure of. A change is always put to the model."""
        reading, guess = self._reading, self._reading.guess
        if wants_person(self._text):
            return Wish("human", self._text)
        if cues.is_small_talk(self._text) and not any(each.role == "user" for each in reading.earlier):
            return Wish("hello", self._text)
        if cues.is_plain_yes(self._text) and not (self._task or reading.question):
            return Wish("chat", self._text)
        intent = self._folder.definition.intents.get(guess.intent)
        if self._task or not (intent and guess.sure and guess.score >= LIKE_AN_EXAMPLE):
            return None
        if (tool := self._folder.tools.get(intent.tool or "")) and not tool.confirm:
            return Wish(tool.name, self._text, actions(self._folder, [tool])[0])
        return Wish("question", self._text) if intent.articles else None

    async def _wish(self) -> Wish:
        """An action that the model is not sure of is put to it once more, alone."""
        tools, embedder = list(self._folder.tools.values()), self._indexes.embedder
        in_hand = self._task.tool if self._task else self._last_lookup()
        if len(tools) > MAX_TOOLS:
            near = await asyncio.to_thread(shortlist, tools, self._text, embedder, first=[in_hand or ""], tokens=1500)
            tools = [self._folder.tools[each.name] for each in near]
        offered = actions(self._folder, tools)
        after = next((each for each in offered if each.tool and each.tool.name == in_hand), None)
        answer = await self._ask(self._questions.wish(self._text, offered, after))
        label, gist = answer["wants"], answer["gist"] or self._text
        action = next((each for each in offered if each.label == label), None)
        if action and action.tool and action is not after:
            changes = bool(action.tool.confirm)
            sure = answer.is_sure(SURE_OF_A_CHANGE if changes else SURE_OF_A_LOOKUP)
            if not sure or (changes and answer.confidence is None):
                request = self._questions.about("match", {"same": [True, False]}, gist=gist, action=action.description)
                if not (await self._ask(request))["same"]:
                    return Wish("other", gist)
        return Wish(label, gist, action, answer.is_sure(SURE_OF_A_YES))

    async def _answer(self) -> str:
        """Yes, if, no, change or other. It sees only the question and the answer, so nothing else can supply a yes."""
        question = self._reading.question
        asked = self._say("offer_person") if question and question.kind == "person" else question and question.text
        asked = asked or last_words(self._reading.earlier)
        form: Form = {"condition": CONDITION_CHARACTERS, "says": ANSWERS}
        answer = await self._ask(self._questions.about("answer", form, question=asked, text=self._text))
        if answer["says"] == "yes" and answer["condition"]:
            return "if"
        doubtful = not answer.is_sure(SURE_OF_A_YES) or len(self._text) > MAX_CHARACTERS
        says: str = answer["says"]
        return "other" if says == "yes" and doubtful else "no" if says == "later" else says

    async def _correction(self, task: Task, wish: Wish | None = None) -> list[Move]:
        """A call with what the message adds to the task or changes in it, if anything."""
        call = await self._call(task, answering=bool(wish and wish.action))
        changed = [name for name, value in call.arguments.items() if task.arguments.get(name) != value]
        if wish and wish.label == "stop" and changed == [task.awaits] and isinstance(call.arguments[changed[0]], str):
            return []  # "Leave it" is no name.
        return [call] if changed else []

    async def _another(self, action: Action, says: str | None) -> list[Move]:
        tool = action.tool
        intent = self._folder.definition.intent_of(tool.name, self._reading.guess.intent) if tool else action.intent
        call = await self._call(Task(tool.name if tool else None, intent=intent))
        if task := self._task:
            # "Cancel that" drops the task. It asks for another change only if it says what to change.
            vague = tool and tool.confirm and not call.arguments
            if vague and self._reading.question and (says or await self._answer()) == "no":
                return [Decline(task.tool)]
            # "Move it instead" is about the same booking.
            named = {name: value for name, value in task.arguments.items() if NAMES_AN_IDENTIFIER.search(name)}
            call = replace(call, arguments={**named, **call.arguments}, from_model=call.from_model or bool(named))
            if says == "no":
                return [Decline(task.tool, quietly=True), call]
        several = next((name for name, value in call.arguments.items() if value is None), None)
        if several and tool and not tool.confirm:
            return [
                Call(tool.name, {**call.arguments, several: each}, intent) for each in self._reading.captured[several]
            ]
        return [call]

    async def _call(self, task: Task, *, answering: bool = False) -> Call:
        arguments = self._arguments(task)
        found = await arguments.read(answering=answering)
        return Call(task.tool, found | arguments.captured(), task.intent, from_model=bool(found))

    async def _from_articles(self, wish: Wish) -> list[Move]:
        """The passage is quoted as it stands, so that the model can add nothing to it and agree with no guess."""
        query = f"{wish.gist}: {self._text}"
        found = await asyncio.to_thread(self._near, (query, wish.gist))
        for passage in found[: MAX_PASSAGES if wish.label == "question" else 1]:
            text = f"{passage.source.title}: {await asyncio.to_thread(self._nearest_part, passage, query)}"
            answer = await self._ask(
                self._questions.about("passage", {"tells": [True, False]}, passage=text, gist=wish.gist)
            )
            if answer["tells"] and answer.is_sure(SURE_OF_A_PASSAGE[wish.label]):
                quoted = self._say("from_article", title=passage.source.title, text=passage.text)
                return [Speak(quoted, kind="articles", sources=(passage.source,))]
        return []

    def _near(self, queries: Sequence[str]) -> list[Passage]:
        """Blocking. The model says yes to a far-fetched passage too readily, so it is shown none."""
        earlier = [each.text for each in self._reading.earlier[-4:]] if cues.is_follow_up(self._text) else []
        found = [
            each for query in queries for each in self._indexes.passages(query, earlier, FOUND_TOKENS, judged=True)
        ]
        best: dict[str, Passage] = {}
        for passage in sorted(found, key=lambda each: -each.score):
            if passage.score >= NEAR or not self._indexes.embedder:
                best.setdefault(passage.heading, passage)
        return list(best.values())

    def _nearest_part(self, passage: Passage, query: str) -> str:
        """Blocking. Reading costs time, so the model is shown only so much."""
        parts, embedder = split(passage.text, READ_TOKENS), self._indexes.embedder
        if not embedder or count(passage.text) <= READ_TOKENS:
            return parts[0]
        return parts[int((embedder.embed(parts) @ embedder.embed([query])[0]).argmax())]

    def _back_to_the_task(self) -> list[Move]:
        question = self._reading.question
        return [Resume()] if self._task and not self._task.refused and question and question.kind != "person" else []

    def _last_lookup(self) -> str | None:
        """The one that the last reply told of, if this message is short enough to lean on it."""
        last = next((each for each in reversed(self._reading.earlier) if each.role == "assistant"), None)
        runs = [run for run in self._reading.conversation.runs if last and run.message_id == last.reply_to]
        return runs[-1].tool if runs and not runs[-1].changes and cues.is_follow_up(self._text) else None

    def _is_a_business(self) -> bool:
        """Such a bot says only what its tools and articles do. Any other, such as a tutor, talks freely."""
        return bool(self._folder.tools or self._indexes.library)

    @staticmethod
    def _is_for(action: Action, task: Task) -> bool:
        return action.tool.name == task.tool if action.tool else action.intent == task.intent

    def _arguments(self, task: Task) -> Arguments:
        return Arguments(self._reading, task, self._questions, self._ask)

    async def _ask(self, request: Request) -> Answer:
        return answer_to(request, await self._writer.unless_down(lambda: self._writer.ask(request)))
