"""What a message asks for: one of the bot's actions, an answer, a person, to stop, or nothing."""

import asyncio
from dataclasses import dataclass

from threadkeep.core.conversation import Task
from threadkeep.engine.incoming import Incoming
from threadkeep.language import cues
from threadkeep.language.escalation import wants_person
from threadkeep.local.nearby import Nearby, shortlist
from threadkeep.local.questions import WISHES, Action, Ask, Form, Questions, actions
from threadkeep.models.tokens import clip

# The probabilities that the model must give its choice.
SURE_OF_AN_ACTION, SURE_OF_A_MATCH, LIKELY_ENOUGH_TO_STOP = 0.995, 0.5, 0.1
ANY_CHOICE = 0.2
LIKE_AN_EXAMPLE = 0.7
"""The classifier's score, where an intent's own example has about 1."""
MAX_TOOLS = 30
EARLIER_TOKENS = 40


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
        answer = await self.ask(self.questions.wish(self._in_context(wish.action), await self._offered(), WISHES))
        return answer["wants"] == "stop" and answer.is_sure(LIKELY_ENOUGH_TO_STOP)

    @property
    def _text(self) -> str:
        return self.incoming.message.text

    def _plain_wish(self) -> Wanted | None:
        """What the cues or the classifier are sure of. A change is always put to the model."""
        incoming, guess = self.incoming, self.incoming.guess
        if wants_person(self._text):
            return Wanted("human", self._text)
        if not cues.without_introduction(self._text) and not self.task:
            return Wanted("chat", self._text)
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
        offered = await self._offered()
        by_tool = {each.tool.name: each for each in offered if each.tool}
        after = by_tool.get(self._in_hand())
        # With no task to stop, the customer may want something undone, and "all right" would sound as if it had been.
        can_stop = self.task or self.incoming.conversation.waiting_changes
        labels = [*(each.label for each in offered), *(each for each in WISHES if can_stop or each != "stop")]
        answer = await self.ask(self.questions.wish(self._in_context(after), offered, labels))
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
        if not action or action is after or taken_at_its_word:
            return wish
        matched = await self._match(gist, action)
        if matched.label == "question" and tool and not tool.confirm and (again := by_tool.get(self._last_lookup())):
            return Wanted(again.label, gist, again)  # "Sorry, I meant…" has a gist that names no action.
        # No label suited the message, and the one that was forced on it does not hold, so it asks for nothing.
        return Wanted("chat", gist) if matched.label == "other" and not answer.is_sure(ANY_CHOICE) else matched

    def _in_context(self, after: Action | None) -> str:
        """The message, after the task in hand or else after the customer's message that it leans on."""
        say = self.incoming.config.say
        last = self.incoming.last_from("user")
        if after and self.task:
            return say("small_wish_during", label=after.label, text=self._text)
        if last and last.text and cues.is_follow_up(self._text):
            return say("small_wish_after", last=clip(" ".join(last.text.split()), EARLIER_TOKENS), text=self._text)
        return self._text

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
            first = [self._in_hand()]
            near = await asyncio.to_thread(shortlist, tools, self._text, embedder, first=first, tokens=1500)
            tools = [self.incoming.config.tools[each.name] for each in near]
        return actions(self.incoming.config, tools)

    def _last_lookup(self) -> str:
        """The tool that answered the message before, if this one gives another value for one of its arguments."""
        last = self.incoming.last_from("user")
        for run in reversed(self.incoming.conversation.dialogue.runs):
            others = (run.arguments.get(name) not in (None, *found) for name, found in self.incoming.captured.items())
            if run.message_id == (last and last.id) and not run.changes and any(others):
                return run.tool
        return ""

    def _in_hand(self) -> str:
        return (self.task and self.task.tool) or ""
