"""What a leading model is told beside the new message."""

import json
from collections.abc import Sequence

from threadkeep.core.conversation import Conversation
from threadkeep.engine.built_in import fixed_replies
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Ran, Result
from threadkeep.memory.prompt import Beside
from threadkeep.memory.results import recent

FIXED_REPLIES_SHOWN = 3
_REPLY_CHARACTERS = 200


def beside_the_message(incoming: Incoming, state: Conversation, results: Sequence[Result]) -> Beside:
    """`results` are of the moves that were made before the model was asked."""
    say, intents = incoming.config.say, incoming.config.definition.intents
    articles = [say("prompt_article", title=each.heading, text=each.text) for each in incoming.candidates]
    notes = [say("prompt_articles_beside")] if articles else []
    if incoming.earlier and (sources := incoming.earlier[-1].sources):
        notes.append(say("prompt_last_sources", titles="; ".join(source.title for source in sources)))
    fixed = fixed_replies(incoming.config)
    for name in [name for name in incoming.guess.ranked if name in fixed][:FIXED_REPLIES_SHOWN]:
        reply = (intents[name].reply or say("tool_hand_over"))[:_REPLY_CHARACTERS]
        notes.append(say("prompt_fixed_reply", name=name, example=intents[name].examples[0], reply=reply))
    if (intent := intents.get(state.intent or "")) and intent.instructions:
        notes.append(intent.instructions)

    for task in state.dialogue.tasks:
        arguments = json.dumps(task.arguments, ensure_ascii=False, separators=(",", ":"))
        needs = say("prompt_task_needs", name=task.awaits) if task.awaits else ""
        notes.append(f"{say('prompt_task', tool=task.tool or task.intent, arguments=arguments)} {needs}".strip())
    if state.dialogue.question and state.dialogue.question.run:
        notes.append(say("prompt_waiting"))
    elif state.dialogue.tasks:
        notes.append(say("prompt_tasks"))
    for run in (each.run for each in results if isinstance(each, Ran)):
        if run.changes:
            notes.append(say("prompt_changed" if run.needs_words else "prompt_changed_and_shown", tool=run.tool))
        elif run.outcome in ("refused", "denied"):
            notes.append(f"{run.tool}: {say('prompt_refused')}")
    return Beside(notes, recent(state.dialogue.runs, incoming.message), dated=True, articles=articles)
