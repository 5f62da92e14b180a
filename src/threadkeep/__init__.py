"""Threadkeep: a chatbot that remembers. Only the names here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadkeep.bot.hooks import HandOver
    from threadkeep.bot.tools import Denied, Missing, Pending, Refused, ToolContext, ToolResult, tool
    from threadkeep.chat import Chat
    from threadkeep.chatbot import Bot
    from threadkeep.conversations.events import Event
    from threadkeep.core.conversation import Attachment, Conversation, Fact, Message, Turn, Usage, User
    from threadkeep.core.errors import ThreadkeepError
    from threadkeep.core.settings import Settings
    from threadkeep.models.protocol import Completion, Model, Request, ToolCall
    from threadkeep.models.scripted import ScriptedModel
    from threadkeep.server.app import create_app

__all__ = [
    "Attachment", "Bot", "Chat", "Completion", "Conversation", "Denied", "Event", "Fact", "HandOver", "Message",
    "Missing", "Model", "Pending", "Refused", "Request", "ScriptedModel", "Settings", "ThreadkeepError", "ToolCall",
    "ToolContext", "ToolResult", "Turn", "Usage", "User", "create_app", "tool",
]  # fmt: skip

# Names load on first use, lightest module first, so that the command line starts without the numeric libraries.
_MODULES = (
    "core.errors", "core.conversation", "models.protocol", "core.settings", "bot.tools", "bot.hooks",
    "conversations.events", "models.scripted", "chatbot", "server.app",
)  # fmt: skip


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
