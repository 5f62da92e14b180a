"""What a model's words may rest on: for the guard, for a check, and for naming a reply's sources."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from threadkeep.bot.config import BotConfig
from threadkeep.checks.guard import Evidence
from threadkeep.checks.harmless import Harmless
from threadkeep.checks.judging import Entry, check_request
from threadkeep.core.conversation import Conversation, Passage, Source, ToolRun
from threadkeep.engine.incoming import Incoming
from threadkeep.memory.context import Context
from threadkeep.memory.log import Log
from threadkeep.memory.prompt import Prompt
from threadkeep.models.protocol import Request
from threadkeep.models.tokens import clip
from threadkeep.search.cutting import sentences
from threadkeep.search.embedder import ENGLISH, Embedder
from threadkeep.search.terms import terms

QUESTION_MARKS = ("?", "？", "؟")
LEAST_SHARED = 2
SHARE_OF_A_SENTENCE = 0.5
SAME_MEANING = 0.7
"""The cosine from which a sentence retells one in another language."""
_SENTENCES_COMPARED = 12
_RESULT_TOKENS = 2000


def for_the_guard(incoming: Incoming, state: Conversation, prompt: Prompt) -> Evidence:
    """A model's own drafts and calls, and what it was told was wrong with them, are no source."""
    config, bot, runs = incoming.config, incoming.config.definition, state.dialogue.runs
    sources = [
        *(line.text for line in prompt.prefix.lines),
        *(tool.description for tool in prompt.prefix.tools),
        bot.greeting or "",
        *(text for turn in prompt.window for text in (turn.asked, turn.answered)),
        incoming.message.text,
        *(note.text for log in prompt.logs for note in log.every_note()),
        *(f"{run.content}\n{run.arguments if run.outcome == 'ok' else ''}" for run in runs),
    ]
    results = [note.text for note in prompt.earlier_notes if note.kind == "results"]
    return Evidence(
        sources,
        bot.patterns,
        data=[*(run.data for run in runs if run.data), *results],
        instructions=prompt.prefix.instructions,
        rules=bot.rules,
        business=config.is_business or bool(bot.patterns),
        shows_code=not (config.tools or bot.guard.prices_and_dates),
    )


def claims_check(config: BotConfig, state: Conversation, context: Context, draft: str) -> Request:
    """The request that asks whether a draft claims more than the conversation supports."""
    assert context.sent
    return check_request(
        "check_claims",
        config.say("prompt_check_claims"),
        background(config, state),
        record(replace(context.sent, log=context.log)),
        [changes(state), {"draft": draft}],
        context.total,
    )


def background(config: BotConfig, state: Conversation) -> str:
    """What the business itself has told the bot, with the open procedure last."""
    bot = config.definition
    manner = bot.personas.get(state.persona or "") or bot.personas.get(bot.default_persona or "")
    can_do = [f"{tool.name}: {tool.title}" for tool in config.tools.values()]
    told = "\n".join(filter(None, (bot.greeting, manner, *bot.rules)))
    text = config.say("prompt_check_background", name=bot.name, rules=told, tools="\n".join(can_do))
    procedure = config.procedures.get(state.dialogue.procedure or "")
    return f"{text}\n{config.say('prompt_check_procedure', text=procedure.text)}" if procedure else text


def record(prompt: Prompt) -> list[Entry]:
    """The conversation as the leading model has it, with each text under the name of whom it came from."""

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
    return [*entries, *turn(prompt.message, prompt.log)]


def not_yet_in(prompt: Prompt, runs: Sequence[ToolRun]) -> list[Entry]:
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


def changes(state: Conversation) -> Entry:
    """Code's own account of what has been changed, and what has not been yet."""
    made = [run for run in state.dialogue.runs if run.changes][-10:]
    return {
        "changes_run": [{"tool": run.tool, "outcome": run.outcome} for run in made if run.outcome != "waiting"],
        "changes_not_yet_made": [task.tool for task in state.dialogue.tasks if task.tool]
        + [f"{run.tool} (waits for approval by staff)" for run in state.waiting_changes],
    }


def sources_of(
    reply: str, passages: Sequence[Passage], elsewhere: str, embedder: Embedder | None, harmless: Harmless | None
) -> tuple[Source, ...]:
    """The articles that a reply rests on: those that give most of what one of its statements adds. Blocking.

    `elsewhere` is the message and the turn's results, whose words a reply can have without any article.
    """

    def states(sentence: str) -> bool:
        return not (harmless and harmless.clears(sentence))

    statements = [each.strip() for each in sentences(reply) if not each.rstrip().endswith(QUESTION_MARKS)]
    given = set(terms(elsewhere))
    held = [set(terms(f"{passage.heading} {passage.text}")) for passage in passages]
    used = []
    for statement in statements if passages else ():
        said = set(terms(statement))
        new = said - given
        best = max(range(len(passages)), key=lambda at: (len(new & held[at]), len(said & held[at])))
        enough = len(new & held[best]) >= max(1, SHARE_OF_A_SENTENCE * len(new))
        if enough and len(said & held[best]) >= min(LEAST_SHARED, len(said)) and states(statement):
            used.append(passages[best].source)
    if used or not (passages and embedder) or embedder.kind == ENGLISH:
        return tuple(dict.fromkeys(used))
    if statements := list(islice(filter(states, statements), 3)):
        parts = [(part, each) for each in passages for part in sentences(each.text)][:_SENTENCES_COMPARED]
        likeness = embedder.embed(statements) @ embedder.embed([part for part, _ in parts]).T
        used = [parts[row.argmax()][1].source for row in likeness if row.max() >= SAME_MEANING]
    return tuple(dict.fromkeys(used))
