"""Letting the rules in `bot.toml` have their say before the bot turns a message away, or passes it on."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.core.conversation import Conversation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine.incoming import Incoming, Reader
from threadkeep.engine.moves import HandOver, Move, NoAnswer, Result, Speak
from threadkeep.engine.outline import Outline
from threadkeep.engine.writer import Writer
from threadkeep.local.questions import Answer, Form, Questions, Unusable, answer_to
from threadkeep.local.rules import RulesReader
from threadkeep.memory.prompt import Beside
from threadkeep.search.embedder import Embedder

RULES_TRIED = 3
_SITUATION_CHARACTERS = 120


@dataclass(frozen=True)
class InstructedReader:
    """Wraps a reader whose model does not see the rules when it reads a message. `words` has the model write a reply.

    `situations` lasts as long as the worker. It holds, for each rule, the situation that it is for: None for one
    about tone or the like, which need not be asked about again.
    """

    reader: Reader
    incoming: Incoming
    writer: Writer
    words: RulesReader
    embedder: Embedder | None
    situations: dict[str, str | None]

    async def read(self, state: Conversation) -> Sequence[Move]:
        made = await self.reader.read(state)
        handed_over = [move for move in made if isinstance(move, HandOver)]
        if self.writer.failure or not (handed_over or any(map(self._turns_away, made))):
            return made
        try:
            if rule := await self._rule():
                note = self.incoming.config.say("prompt_rule", rule=rule)
                said = await self.words.word(state, Outline("talk", Beside([note]), rule=rule))
                if not any(map(self._turns_away, said)):
                    return [*said, *handed_over] if self.incoming.config.definition.handoff else said
        except ThreadkeepError as error:
            self.writer.give_up(error)
        except Unusable:
            pass
        return made

    async def go_on(self, state: Conversation, results: Sequence[Sequence[Result]]) -> Sequence[Move]:
        return await self.reader.go_on(state, results)

    def _turns_away(self, move: Move) -> bool:
        noted = isinstance(move, Speak) and move.text == self.incoming.config.say("noted")
        return noted or (isinstance(move, NoAnswer) and not move.text)

    async def _rule(self) -> str | None:
        rules = [rule for rule in self.incoming.config.definition.rules if self.situations.get(rule, True)]
        for rule in await asyncio.to_thread(self._nearest, rules):
            if rule not in self.situations:
                kind = await self._ask(
                    "rule", {"about": ["job", "situation"], "when": _SITUATION_CHARACTERS}, rule=rule
                )
                self.situations[rule] = kind["when"] if kind["about"] == "situation" else None
            if situation := self.situations[rule]:
                blanks = {"situation": situation, "text": self.incoming.message.text}
                if (await self._ask("situation", {"fits": [True, False]}, **blanks))["fits"]:
                    return rule
        return None

    def _nearest(self, rules: list[str]) -> list[str]:
        """Blocking."""
        if not self.embedder or len(rules) <= 1:
            return rules
        scores = self.embedder.embed(rules) @ self.embedder.embed([self.incoming.message.text])[0]
        return [rules[row] for row in (-scores).argsort()[:RULES_TRIED]]

    async def _ask(self, name: str, form: Form, **blanks: str) -> Answer:
        questions = Questions(self.incoming.config, self.writer.context.composer.budget.rules.budget)
        request = questions.about(name, form, **blanks)
        return answer_to(request, await self.writer.ask(request))
