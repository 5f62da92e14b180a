"""What a message asks for: one of the bot's actions, an answer, a person, to stop, or nothing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.core.conversation import Task
from threadkeep.engine.incoming import Incoming
from threadkeep.language import cues
from threadkeep.language.escalation import wants_person
from threadkeep.local.nearby import Nearby, shortlist
from threadkeep.local.questions import WISHES, Action, Answer, Ask, Form, Questions, actions

# The probabilities that the model must give its choice.
SURE_OF_AN_ACTION, SURE_OF_A_MATCH, LIKELY_ENOUGH_TO_STOP = 0.995, 0.5, 0.1
LIKE_AN_EXAMPLE = 0.7
"""The classifier's score, where an intent's own example has about 1."""
MAX_TOOLS = 30


@dataclass(frozen=True)
class Wanted:
    label: str
    gist: str
    action: Action | None = None
    confidence: float | None = 1.0
    """None from a server that gives no odds."""


@dataclass(frozen=True)
class Requests:
    incoming: Incoming
    task: Task | None
    questions: Questions
    ask: Ask
    nearby: Nearby

    async def read(self) -> Wanted:
        return self._plain_wish() or await self._wish()

    async def would_rather_stop(self, wish: Wanted) -> bool:
        """The model labels most of what is said during a task with that task, so it is asked again without it."""
        if (wish.confidence or 0) >= SURE_OF_AN_ACTION:
            return False
        answer = await self.ask(self.questions.wish(self._text, await self._offered(), wish.action, only=WISHES))
        return answer["wants"] == "stop" and answer.is_sure(LIKELY_ENOUGH_TO_STOP)

    @property
    def _text(self) -> str:
        return self.incoming.message.text

    def _plain_wish(self) -> Wanted | None:
        """What the cues or the classifier are sure of. A change is always put to the model."""
        incoming, guess = self.incoming, self.incoming.guess
        if wants_person(self._text):
            return Wanted("human", self._text)
        if cues.is_small_talk(self._text) and not any(each.role == "user" for each in incoming.earlier):
            return Wanted("hello", self._text)
        if cues.is_plain_yes(self._text) and not (self.task or incoming.question):
            return Wanted("chat", self._text)
        intent = self.incoming.config.definition.intents.get(guess.intent)
        if self.task or not (intent and guess.sure and guess.score >= LIKE_AN_EXAMPLE):
            return None
        if (tool := self.incoming.config.tools.get(intent.tool or "")) and not tool.confirm:
            return Wanted(tool.name, self._text, actions(self.incoming.config, [tool])[0])
        return Wanted("question", self._text) if intent.articles else None

    async def _wish(self) -> Wanted:
        """The model's gist is better than its choice, so a choice in doubt is checked against the gist."""
        offered, in_hand = await self._offered(), self._in_hand()
        by_tool = {each.tool.name: each for each in offered if each.tool}
        after = by_tool.get(in_hand or "")
        answer = await self.ask(self.questions.wish(self._text, offered, after))
        if answer["wants"] == "stop" and not self.task:
            answer = await self._with_nothing_to_stop(answer, offered, after)
        label, gist = answer["wants"], answer["gist"] or self._text
        action = next((each for each in offered if each.label == label), None)
        wish, tool = Wanted(label, gist, action, answer.confidence), action.tool if action else None
        sure = (answer.confidence or 0) >= SURE_OF_AN_ACTION
        if sure and tool and tool.confirm and action is not after:
            sure = not await asyncio.to_thread(self.nearby.is_far, gist, tool)
        if sure or not (tool or label in ("question", "other")):
            return wish
        if not (tool and tool.confirm):
            better = await asyncio.to_thread(self.nearby.better_lookup, gist, tool)
            if (lookup := better and by_tool.get(better.name)) and (found := await self._match(gist, lookup)).action:
                return found
        taken_at_its_word = answer.confidence is None and not (tool and tool.confirm)
        return wish if not action or action is after or taken_at_its_word else await self._match(gist, action)

    async def _with_nothing_to_stop(self, first: Answer, offered: Sequence[Action], after: Action | None) -> Answer:
        """With no task open, the customer may want something undone, and "all right" would sound as if it had been."""
        labels = [*(each.label for each in offered), "other", "thanks", "chat"]
        again = await self.ask(self.questions.wish(self._text, offered, after, only=labels))
        return first if again["wants"] in ("thanks", "chat") else again

    async def _match(self, gist: str, action: Action) -> Wanted:
        """Asked whether the two are the same, the model says so of anything on the subject."""
        form: Form = {"to": ["know", "do"], "satisfied": ["yes", "no"]}
        answer = await self.ask(self.questions.about("match", form, gist=gist, action=action.description))
        only_asks = answer["to"] == "know" and action.tool and action.tool.confirm
        if answer["satisfied"] == "yes" and answer.is_sure(SURE_OF_A_MATCH) and not only_asks:
            return Wanted(action.label, gist, action)
        return Wanted("question" if answer["to"] == "know" else "other", gist)

    async def _offered(self) -> list[Action]:
        tools, embedder = list(self.incoming.config.tools.values()), self.nearby.indexes.embedder
        if len(tools) > MAX_TOOLS:
            first = [self._in_hand() or ""]
            near = await asyncio.to_thread(shortlist, tools, self._text, embedder, first=first, tokens=1500)
            tools = [self.incoming.config.tools[each.name] for each in near]
        return actions(self.incoming.config, tools)

    def _in_hand(self) -> str | None:
        """The task's tool, or else the lookup that the last reply told of, if this message leans on it."""
        if self.task:
            return self.task.tool
        last = next((each for each in reversed(self.incoming.earlier) if each.role == "assistant"), None)
        runs = [run for run in self.incoming.conversation.dialogue.runs if last and run.message_id == last.reply_to]
        return runs[-1].tool if runs and not runs[-1].changes and cues.is_follow_up(self._text) else None
