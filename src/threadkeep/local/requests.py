"""What a message asks for: one of the bot's actions, an answer, a person, to stop, or nothing."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from threadkeep.core.conversation import Passage, Source, Task
from threadkeep.engine.incoming import Incoming
from threadkeep.language import cues
from threadkeep.language.escalation import wants_person
from threadkeep.local.evidence import topic
from threadkeep.local.nearby import CODE, FAINT, NEAR, PLAIN, Nearby, shortlist
from threadkeep.local.questions import ARTICLE, LIKELY, WISHES, Action, Answer, Ask, Questions, actions
from threadkeep.models.tokens import clip
from threadkeep.search.terms import subject_words

# The probabilities that the model must give its choice.
SURE_OF_AN_ACTION = 0.995
NEARLY_SURE = 0.98
SURE_ENOUGH_TO_OVERRULE = 0.9
SURE_OF_A_SECOND_CHOICE = 0.7
LIKE_AN_EXAMPLE = 0.7
"""The classifier's score, where an intent's own example has about 1."""
MAX_TOOLS = 30
MAX_OPTIONS = 7
"""For a second choice, besides the first."""
TOPIC_WORDS = 6
TOPIC_TOKENS = 30


@dataclass(frozen=True)
class Wanted:
    """What the message `text` asks for. `answer` has the model's gist of it, and the odds of the model's label."""

    label: str
    text: str
    action: Action | None = None
    answer: Answer = field(default_factory=lambda: Answer.certain({}))

    @property
    def gist(self) -> str:
        return self.answer.values.get("gist") or self.text

    @property
    def query(self) -> str:
        """What to search for. The gist alone may have lost a name, and the message may be in any language."""
        return f"{self.gist}: {self.text}"

    @property
    def changes(self) -> bool:
        return bool(self.action and self.action.tool and self.action.tool.confirm)

    def taken_as(self, label: str, action: Action | None = None) -> "Wanted":
        """With a label that code has chosen, so that the model's odds no longer count."""
        return Wanted(label, self.text, action, Answer.certain(self.answer.values))


@dataclass(frozen=True)
class Requests:
    incoming: Incoming
    task: Task | None
    questions: Questions
    ask: Ask
    nearby: Nearby

    async def read(self) -> Wanted:
        return self._plain_wish() or await self._wish()

    async def lookup_for(self, wish: Wanted) -> Action | None:
        """One that needs no value is about this customer, and may tell what they did before this conversation."""
        lookups = [
            each for each in await self._offered() if each.tool and not (each.tool.confirm or each.tool.required)
        ]
        return (await self._choose(wish, lookups[:MAX_OPTIONS], ())).action if lookups else None

    @property
    def _text(self) -> str:
        return self.incoming.message.text

    def _plain_wish(self) -> Wanted | None:
        """What the cues or the classifier are sure of. A change is always put to the model."""
        incoming, guess = self.incoming, self.incoming.guess
        if wants_person(self._text):
            return Wanted("human", self._text)
        says_nothing = not (subject_words(cues.without_introduction(self._text)) or cues.is_question(self._text))
        if (says_nothing or cues.is_plain_yes(self._text)) and not incoming.question:
            return Wanted("chat", self._text)
        intent = self.incoming.config.definition.intents.get(guess.intent)
        if self.task or not (intent and guess.sure and guess.score >= LIKE_AN_EXAMPLE):
            return None
        if (tool := self.incoming.config.tools.get(intent.tool or "")) and not tool.confirm:
            return Wanted(tool.name, self._text, actions(self.incoming.config, [tool])[0])
        return Wanted("question", self._text) if intent.articles else None

    async def _wish(self) -> Wanted:
        offered = await self._offered()
        by_tool = {each.tool.name: each for each in offered if each.tool}
        in_hand = by_tool.get(self._in_hand())
        # With no task to stop, the customer may want something undone, and "all right" would sound as if it had been.
        can_stop = self.task or self.incoming.conversation.waiting_changes
        labels = [*(each.label for each in offered), *(each for each in WISHES if can_stop or each != "stop")]
        answer = await self.ask(self.questions.wish(await self._in_context(in_hand), offered, labels))
        action = next((each for each in offered if each.label == answer["wants"]), None)
        wish = Wanted(answer["wants"], self._text, action, answer)
        if not (action or wish.label in ("question", "other", "earlier")):
            return wish
        checked = await self._checked(wish, offered, is_in_hand=bool(action) and action is in_hand)
        if action and not checked.action and (again := by_tool.get(self._last_lookup())):
            return wish.taken_as(again.label, again)  # "Sorry, I meant…" has a gist that names no action.
        return checked

    async def _checked(self, wish: Wanted, offered: Sequence[Action], *, is_in_hand: bool) -> Wanted:
        """The model chooses again if it was in doubt, or if its gist is nearer to something else."""
        tool = wish.action.tool if wish.action else None
        in_doubt = not is_in_hand and await asyncio.to_thread(self._is_in_doubt, wish)
        passages = []
        if tool and (in_doubt or cues.is_question(self._text)) and not CODE.search(self._text):
            passages = await asyncio.to_thread(self.nearby.rival_passages, wish.gist, wish.query, tool)
        if not (in_doubt or passages):
            return wish
        options = await asyncio.to_thread(self._nearest, offered, wish)
        return await self._choose(wish, options, passages)

    def _is_in_doubt(self, wish: Wanted) -> bool:
        """A server that gives no odds is taken at its word, except for a change. Blocking."""
        tool = wish.action.tool if wish.action else None
        sure = wish.answer.is_sure(SURE_OF_AN_ACTION) and not (wish.changes and wish.answer.confidence is None)
        if not tool:
            return not sure and (bool(wish.action) or self.nearby.suggests_a_lookup(wish.gist))
        if not tool.confirm:
            return not sure or self.nearby.is_outdone(wish.query, tool)
        score = self.nearby.score(wish.gist, tool)
        agreed = self.nearby.indexes.embedder and score >= PLAIN and wish.answer.is_sure(SURE_OF_A_SECOND_CHOICE)
        is_plain = agreed and not cues.is_question(self._text)
        return not (is_plain or (sure and score >= NEAR))

    def _nearest(self, offered: Sequence[Action], wish: Wanted) -> list[Action]:
        """In the bot's own order, so that the model has read the list before. Blocking."""
        others = [each for each in offered if each is not wish.action]
        scores = self.nearby.scores(wish.gist)
        others.sort(key=lambda each: -scores.get(each.tool.name, 1) if each.tool else 0)
        return [each for each in offered if each is wish.action or each in others[:MAX_OPTIONS]]

    async def _choose(self, wish: Wanted, options: Sequence[Action], passages: Sequence[Passage]) -> Wanted:
        """With the list right beside the message, the model tells like actions apart, though it favours a change."""
        described = {each.label: each.description for each in options}
        described["other"] = self.incoming.config.say("small_choice_other")
        if passages:
            described[ARTICLE] = "; ".join(passage.source.title for passage in passages)
        listed = "\n".join(f"- {label}: {description}" for label, description in described.items())

        async def best_for(text: str) -> Answer:
            return await self.ask(self.questions.about("choice", {"best": [*described]}, options=listed, text=text))

        answer = await best_for(self._text)
        tool = next((each.tool for each in options if each.label == answer["best"]), None)
        if tool and tool.confirm and await asyncio.to_thread(self.nearby.score, wish.gist, tool) < FAINT:
            answer = await best_for(wish.gist)  # A count or a time makes any message look like a change's values.
        best = next((each for each in options if each.label == answer["best"]), None)
        if best and answer.is_sure(await asyncio.to_thread(self._least_odds, wish, best)):
            return replace(wish, label=best.label, action=best)
        may_only_ask = wish.changes and cues.is_question(self._text)  # No change is offered on such a doubt.
        stands = not may_only_ask and (wish.answer.confidence or 0) >= NEARLY_SURE
        if not wish.action or (stands and not answer.is_sure(SURE_ENOUGH_TO_OVERRULE)):
            return wish
        return wish.taken_as("question") if answer["best"] == ARTICLE else replace(wish, label="other", action=None)

    def _least_odds(self, wish: Wanted, second: Action) -> float:
        """What a second choice needs. The less the first choice and the embedder bear it out, the more. Blocking."""
        if not second.tool:
            return SURE_OF_A_SECOND_CHOICE
        if not second.tool.confirm:
            was_a_lookup = wish.action and wish.action.tool and not wish.changes
            is_borne_out = was_a_lookup or self.nearby.score(wish.query, second.tool) >= NEAR
            return LIKELY if is_borne_out else SURE_OF_A_SECOND_CHOICE
        is_near = self.nearby.score(wish.gist, second.tool) >= FAINT
        if second is wish.action:
            return LIKELY if is_near else SURE_ENOUGH_TO_OVERRULE
        return SURE_ENOUGH_TO_OVERRULE if is_near else math.inf

    async def _in_context(self, after: Action | None) -> str:
        """The message, after the task in hand or else the topic that it may lean on."""
        say = self.incoming.config.say
        if after and self.task and self.incoming.answers_a_task:
            return say("small_wish_during", label=after.label, text=self._text)
        told = await asyncio.to_thread(topic, self.incoming, self.nearby) if cues.is_follow_up(self._text) else None
        if not told:  # Told of it needlessly, the model takes it for the gist.
            return self._text
        about = told.title if isinstance(told, Source) else told.tool if told.needs_words else told.result
        return say("small_wish_about", topic=clip(" ".join(about.split()[:TOPIC_WORDS]), TOPIC_TOKENS), text=self._text)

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
