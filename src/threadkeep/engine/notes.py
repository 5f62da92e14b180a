"""What a model that leads is told beside the new message, and beside a tool's result."""

import json
from collections.abc import Iterator, Sequence

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation, Passage, ToolRun
from threadkeep.engine.built_in import fixed_replies
from threadkeep.engine.incoming import Incoming
from threadkeep.knowledge.indexes import Indexes
from threadkeep.memory.log import Note
from threadkeep.memory.notes import digest, once

FIXED_REPLIES_SHOWN = 3
_REPLY_CHARACTERS = 200


def for_the_message(
    incoming: Incoming, state: Conversation, passages: Sequence[Passage], indexes: Indexes
) -> Iterator[Note]:
    """The articles and fixed replies that may bear on the message, and what the bot is in the middle of."""
    config = incoming.config
    say = config.say
    intents = config.definition.intents
    yield from (article(config, passage, indexes) for passage in passages)
    fixed = fixed_replies(config)
    for name in [name for name in incoming.guess.ranked if name in fixed][:FIXED_REPLIES_SHOWN]:
        reply = (intents[name].reply or say("tool_hand_over"))[:_REPLY_CHARACTERS]
        yield once(
            f"fixed {name}", say("prompt_fixed_reply", name=name, example=intents[name].examples[0], reply=reply)
        )
    intent = intents.get(state.intent or "")
    if intent and intent.instructions:
        yield Note("notes", intent.instructions)
    if state.dialogue.procedure and state.dialogue.procedure in config.procedures:
        yield procedure(config, state.dialogue.procedure)
    if state.customer.verified:
        yield once("verified", say("prompt_verified", customer=state.customer.verified.id))

    for run in state.waiting_changes:
        arguments = json.dumps(run.arguments, ensure_ascii=False, separators=(",", ":"))
        wording = "prompt_approved" if run.is_about_to_run else "prompt_awaits_staff"
        yield Note("notes", say(wording, tool=run.tool, arguments=arguments))
    for task in state.dialogue.tasks:
        arguments = json.dumps(task.arguments, ensure_ascii=False, separators=(",", ":"))
        needs = say("prompt_task_needs", name=task.awaits) if task.awaits else ""
        yield Note("notes", f"{say('prompt_task', tool=task.tool or task.intent, arguments=arguments)} {needs}".strip())
    if state.dialogue.question and state.dialogue.question.run:
        yield Note("notes", say("prompt_waiting"))
    elif state.dialogue.tasks:
        yield Note("notes", say("prompt_tasks"))


def article(config: BotConfig, passage: Passage, indexes: Indexes) -> Note:
    text = config.say("prompt_article", title=passage.heading, text=passage.text)
    return Note("articles", text, f"{passage.source.file}\n{digest(text)}", indexes.version(passage.source.file))


def procedure(config: BotConfig, name: str) -> Note:
    return once("procedure", config.say("prompt_procedure", name=name, text=config.procedures[name].text))


def advice(config: BotConfig, run: ToolRun, intent: str | None = None) -> Iterator[Note]:
    """What to make of a result."""
    if run.changes and run.outcome != "ok":
        yield Note("notes", config.say("prompt_not_made", tool=run.tool, outcome=run.outcome))
    elif run.changes:
        yield Note(
            "notes", config.say("prompt_changed" if run.needs_words else "prompt_changed_and_shown", tool=run.tool)
        )
    elif run.outcome == "forbidden":
        yield Note("notes", config.say("prompt_forbidden"))
    elif run.outcome in ("refused", "denied"):
        yield Note("notes", config.say("prompt_refused"))
    elif intent and (instructions := config.definition.intents[intent].instructions):
        yield Note("notes", instructions)
