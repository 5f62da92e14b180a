"""What the two checks are shown. Each is a separate call of a model.

The claims check judges a draft by what the conversation supports, and the rules check a change by the business's rules.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from threadkeep.bot.config import BotConfig
from threadkeep.checks.judging import Entry, check_request
from threadkeep.core.conversation import Conversation, ToolRun, User, public_attributes
from threadkeep.engine.built_in import built_in_name
from threadkeep.memory.context import Context
from threadkeep.memory.log import Log
from threadkeep.memory.prompt import Prompt
from threadkeep.models.protocol import Request
from threadkeep.models.tokens import clip

_RESULT_TOKENS = 2000


def claims_request(config: BotConfig, state: Conversation, context: Context, draft: str) -> Request:
    """The request that asks whether a draft claims more than the conversation supports."""
    assert context.sent
    return check_request(
        "check_claims",
        config.say("prompt_check_claims"),
        _background(config, state),
        record_of(replace(context.sent, log=context.log)),
        [_changes(state), {"draft": draft}],
        context.total,
    )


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
    who = "a guest who has not signed in" if user.guest else {"id": user.id, **public_attributes(user.attributes)}
    case: list[Entry] = [{"now": f"{moment:%A %Y-%m-%d %H:%M %Z}", "customer_is": who}]
    case += [{"change_made_first": run.tool, "arguments": run.arguments} for run in earlier]
    description = config.tools[change.tool].schema.description
    case.append({"proposed_change": change.tool, "does": description, "arguments": change.arguments})
    return check_request(
        "check_rules",
        config.say("prompt_check_rules"),
        _background(config, state),
        [entry for entry in record if not _is_for_the_assistant(config, entry)],
        case,
        tokens,
    )


def _background(config: BotConfig, state: Conversation) -> str:
    """What the business itself has told the bot, with the open procedure last."""
    bot = config.definition
    manner = bot.personas.get(state.persona or "") or bot.personas.get(bot.default_persona or "")
    can_do = [f"{tool.name}: {tool.title}" for tool in config.tools.values()]
    told = "\n".join(filter(None, (bot.greeting, manner, *bot.rules)))
    text = config.say("prompt_check_background", name=bot.name, rules=told, tools="\n".join(can_do))
    procedure = config.procedures.get(state.dialogue.procedure or "")
    return f"{text}\n{config.say('prompt_check_procedure', text=procedure.text)}" if procedure else text


def record_of(prompt: Prompt, runs: Sequence[ToolRun] = ()) -> list[Entry]:
    """The conversation as the leading model has it, and this turn's `runs`. Each entry is named for its origin."""

    def turn(message: str, log: Log) -> Iterator[Entry]:
        yield from ({str(note.kind): note.text} for note in log.notes)
        yield {"customer": log.message or message}
        for answer in (answer for round in log.rounds for answer in round.answers):
            told = "\n".join(note.text for note in answer.notes)
            outcome = next((note.version for note in answer.notes if note.kind == "results"), "nothing ran")
            yield {"tool": answer.call.name, "arguments": answer.call.arguments, "outcome": outcome, "result": told}

    entries: list[Entry] = []
    for earlier in prompt.window:
        entries += turn(earlier.asked, earlier.log)
        entries += [{"assistant": earlier.answered}] if earlier.answered else []
    return [*entries, *turn(prompt.message, prompt.log), *_not_yet_in(prompt, runs)]


def _not_yet_in(prompt: Prompt, runs: Sequence[ToolRun]) -> list[Entry]:
    """Those of a turn's runs that its log lacks, because their round of calls is not over."""
    logged = {note.key.partition(" ")[0] for note in prompt.log.every_note() if note.kind == "results"}
    return [
        {
            "tool": run.tool,
            "arguments": run.arguments,
            "outcome": run.outcome,
            "result": clip(run.content, _RESULT_TOKENS),
        }
        for run in runs
        if run.id not in logged
    ]


def _changes(state: Conversation) -> Entry:
    """Code's own account of what has been changed, and what has not been yet."""
    made = [run for run in state.dialogue.runs if run.changes][-10:]
    with_staff = [
        f"{run.tool} ({'approved by staff' if run.is_about_to_run else 'waits for approval by staff'})"
        for run in state.waiting_changes
    ]
    return {
        "changes_run": [{"tool": run.tool, "outcome": run.outcome} for run in made if run.outcome != "waiting"],
        "changes_not_yet_made": [task.tool for task in state.dialogue.tasks if task.tool] + with_staff,
    }


def _is_for_the_assistant(config: BotConfig, entry: Entry) -> bool:
    """Our own notes to the leading model say nothing about the case, and the open procedure is among the rules."""
    return "notes" in entry or built_in_name(config, str(entry.get("tool"))) == "open_procedure"
