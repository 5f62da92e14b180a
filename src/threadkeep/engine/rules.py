"""The rules check: a separate call that judges a change by the business's rules, before the customer is asked."""

from collections.abc import Sequence
from datetime import datetime

from threadkeep.bot.config import BotConfig
from threadkeep.checks.judging import Entry, check_request
from threadkeep.core.conversation import Conversation, ToolRun, User, is_private
from threadkeep.engine import evidence
from threadkeep.engine.built_in import built_in_name
from threadkeep.models.protocol import Request


def has_rules(config: BotConfig, state: Conversation) -> bool:
    bot = config.definition
    return bot.guard.check_rules and bool(bot.rules or state.dialogue.procedure in config.procedures)


def rules_request(
    config: BotConfig,
    state: Conversation,
    user: User,
    moment: datetime,
    record: Sequence[Entry],
    change: ToolRun,
    *,
    earlier: Sequence[ToolRun] = (),
    tokens: int,
) -> Request:
    """The request that judges `change`. `earlier` are the changes that would be made first, after the same yes."""
    attributes = {name: value for name, value in user.attributes.items() if not is_private(name)}
    who = "a guest who has not signed in" if user.guest else {"id": user.id, **attributes}
    case: list[Entry] = [{"now": f"{moment:%A %Y-%m-%d %H:%M %Z}", "customer_is": who}]
    case += [{"change_made_first": run.tool, "arguments": run.arguments} for run in earlier]
    description = config.tools[change.tool].schema.description
    case.append({"proposed_change": change.tool, "does": description, "arguments": change.arguments})
    return check_request(
        "check_rules",
        config.say("prompt_check_rules"),
        evidence.background(config, state),
        [entry for entry in record if not _is_for_the_assistant(config, entry)],
        case,
        tokens,
    )


def _is_for_the_assistant(config: BotConfig, entry: Entry) -> bool:
    """Our own notes to the leading model say nothing about the case, and the open procedure is among the rules."""
    return "notes" in entry or built_in_name(config, str(entry.get("tool"))) == "open_procedure"
