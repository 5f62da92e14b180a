"""Asking the bot's own code: its hooks, and whom each tool is for."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from threadkeep.bot.config import BotConfig
from threadkeep.bot.hooks import HandOver
from threadkeep.bot.tools import Tool
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, User
from threadkeep.tools.calling import Call, without_private
from threadkeep.tools.results import MAX_SENTENCE_CHARACTERS

SECONDS = 5.0
_REASON_CHARACTERS = 100


@dataclass(frozen=True)
class Hooks:
    config: BotConfig
    user: User
    failed: list[str] = field(default_factory=list)
    """The names of those that have raised, hung, or returned what they may not."""

    async def ask(self, name: str, text: str, conversation: Conversation) -> str | HandOver | None:
        """None lets the text pass. It is also the answer of a hook that the bot lacks, or that has failed."""
        if not (hook := self.config.hooks.get(name)):
            return None
        offered = {"text": text, "user": self.user, "conversation": conversation}
        try:
            function = partial(hook.function, **{each: offered[each] for each in hook.takes})
            match await Call(f"hook {name}", function).result(SECONDS):
                case None:
                    return None
                case str(said) if said.strip():
                    return said if name == "on_reply" and said == text else self._clean(said)
                case HandOver(str(said), str(reason)):
                    return HandOver(self._clean(said), " ".join(self._clean(reason).split())[:_REASON_CHARACTERS])
            raise TypeError(f"{name} must return some text, a HandOver or None")
        except Exception as error:
            telemetry.report(error, f"hook {name}", partial(without_private, self.user), conversation=conversation.id)
            self.failed.append(name)
            return None

    def _clean(self, text: str) -> str:
        if len(text) > MAX_SENTENCE_CHARACTERS:
            raise ValueError(f"a hook's text may have {MAX_SENTENCE_CHARACTERS:,} characters at most")
        return self.config.definition.clean(without_private(self.user, text)).strip()


async def offered_to(user: User, config: BotConfig) -> BotConfig:
    """The bot with only the tools that are for this user. A check that raises or hangs says no."""

    async def is_for_them(tool: Tool) -> bool:
        assert tool.only_for
        try:
            return bool(await Call(f"only_for of {tool.name}", partial(tool.only_for, user)).result(SECONDS))
        except Exception as error:
            telemetry.report(error, f"only_for of {tool.name}", partial(without_private, user))
            return False

    if not (limited := [tool for tool in config.tools.values() if tool.only_for]):
        return config
    answers = await asyncio.gather(*map(is_for_them, limited))
    return config.without_tools({tool.name for tool, theirs in zip(limited, answers, strict=True) if not theirs})
