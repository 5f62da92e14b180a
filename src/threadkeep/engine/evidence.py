"""What a model's words may rest on: for the guard, and for naming a reply's sources."""

from collections.abc import Sequence
from itertools import islice

from threadkeep.checks.guard import Evidence
from threadkeep.checks.harmless import Harmless
from threadkeep.core.conversation import Conversation, Passage, Source
from threadkeep.engine.incoming import Incoming
from threadkeep.memory.prompt import Prompt
from threadkeep.search.cutting import QUESTION_MARKS, sentences
from threadkeep.search.embedder import ENGLISH, Embedder
from threadkeep.search.terms import terms

LEAST_SHARED = 2
SHARE_OF_A_SENTENCE = 0.5
SAME_MEANING = 0.7
"""The cosine from which a sentence retells one in another language."""
_SENTENCES_COMPARED = 12


def for_the_guard(incoming: Incoming, state: Conversation, prompt: Prompt) -> Evidence:
    """All that a draft may draw on. A model's own drafts and calls, and what was wrong with them, are no source."""
    config = incoming.config
    bot = config.definition
    runs = state.dialogue.runs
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
    statements = list(islice(filter(states, statements), 3))
    if statements:
        parts = [(part, each) for each in passages for part in sentences(each.text)][:_SENTENCES_COMPARED]
        likeness = embedder.embed(statements) @ embedder.embed([part for part, _ in parts]).T
        used = [parts[row.argmax()][1].source for row in likeness if row.max() >= SAME_MEANING]
    return tuple(dict.fromkeys(used))
