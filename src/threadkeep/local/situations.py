"""Finding the rule of `bot.toml` that a message calls for, since the other questions do not show the model any."""

import asyncio
from collections.abc import Sequence

from threadkeep.local.questions import Ask, Form, Questions
from threadkeep.search.embedder import Embedder

RULES_TRIED = 3
_SITUATION_CHARACTERS = 120


class Situations:
    """It lasts as long as the worker, and remembers what the model has said that each rule is for."""

    def __init__(self) -> None:
        self._of_rule: dict[str, str | None] = {}
        """None for a rule about tone or the like, which need not be asked about again."""

    async def rule_for(
        self, text: str, rules: Sequence[str], questions: Questions, ask: Ask, embedder: Embedder | None
    ) -> str | None:
        possible = [rule for rule in rules if self._of_rule.get(rule, True)]
        for rule in await asyncio.to_thread(_nearest, text, possible, embedder):
            if rule not in self._of_rule:
                form: Form = {"about": ["job", "situation"], "when": _SITUATION_CHARACTERS}
                kind = await ask(questions.about("rule", form, rule=rule))
                self._of_rule[rule] = kind["when"] if kind["about"] == "situation" else None
            if situation := self._of_rule[rule]:
                answer = await ask(
                    questions.about("situation", {"fits": [True, False]}, situation=situation, text=text)
                )
                if answer["fits"]:
                    return rule
        return None


def _nearest(text: str, rules: list[str], embedder: Embedder | None) -> list[str]:
    if not embedder or len(rules) <= 1:
        return rules
    scores = embedder.embed(rules) @ embedder.embed([text])[0]
    return [rules[row] for row in (-scores).argsort()[:RULES_TRIED]]
