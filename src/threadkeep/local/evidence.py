"""The texts that a small model's answer for a business may rest on, and which of them are nearest to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation, Passage, Source, ToolRun
from threadkeep.engine.incoming import Incoming
from threadkeep.language import cues
from threadkeep.local.nearby import PLAIN, Nearby, likeness
from threadkeep.memory.prompt import Prompt
from threadkeep.models.tokens import clip, split
from threadkeep.search.embedder import Embedder

READ_TOKENS = 150
"""A longer text is put to the model in parts."""
MAX_PARTS = 40
PARTS_READ = 2
RELATED = 0.25
"""The least likeness at which a text is worth putting to the model."""
RUNS_KEPT = 8
MESSAGES_ON_A_TOPIC = 6


@dataclass(frozen=True)
class Text:
    """A piece of evidence. It is `quotable` if it was written for customers, as an article or a tool's sentence is."""

    words: str
    quotable: bool = False
    passage: Passage | None = None
    run: ToolRun | None = field(default=None, hash=False)

    @property
    def as_passage(self) -> Passage | None:
        """Its passage, cut down to these words."""
        return self.passage and replace(self.passage, source=replace(self.passage.source, text=self.words))

    @property
    def titled(self) -> str:
        return f"{self.passage.source.title}: {self.words}" if self.passage else self.words


def of_passages(passages: Iterable[Passage]) -> list[Text]:
    return [Text(passage.text, quotable=True, passage=passage) for passage in passages]


def of_runs(runs: Iterable[ToolRun]) -> list[Text]:
    return [Text(run.content if run.needs_words else run.result, not run.needs_words, run=run) for run in runs]


def known(state: Conversation) -> list[Text]:
    """What tools and colleagues have said. Never the customer's words: a guess must not support its own yes."""
    latest = {(run.tool, str(run.arguments)): run for run in state.dialogue.runs[-RUNS_KEPT:] if run.outcome == "ok"}
    return [*of_runs(run for run in latest.values() if _is_current(run, state)), *map(Text, state.memory.promises)]


def remembered(config: BotConfig, prompt: Prompt) -> list[Text]:
    """The conversation, as far as the prompt holds it."""
    said = [note.text for note in prompt.every_note() if note.kind in ("facts", "summary", "recalled")]
    said += [config.say("small_said", text=turn.asked, reply=turn.answered) for turn in prompt.window]
    return [Text(words) for words in said if words]


def values_given(incoming: Incoming) -> list[str]:
    """A sentence that names what the customer typed for tools, since they may ask for it by that name. Not facts."""
    typed = "\n".join(message.text for message in incoming.earlier if message.role == "user").casefold()
    given = dict.fromkeys(
        f"{name.replace('_', ' ')} {value}"
        for run in incoming.conversation.dialogue.runs[-RUNS_KEPT:]
        for name, value in run.arguments.items()
        if value and name not in incoming.config.definition.facts and str(value).casefold() in typed
    )
    return [incoming.config.say("small_gave", values=clip(", ".join(given), READ_TOKENS))] if given else []


def nearest(query: str, texts: Sequence[Text], embedder: Embedder | None) -> list[tuple[float, Text]]:
    """The texts' parts, each with its likeness to the query, the best first. Blocking."""
    parts = [replace(text, words=words) for text in texts for words in split(text.words, READ_TOKENS)[:MAX_PARTS]]
    parts = list({part.titled: part for part in parts}.values())
    scores = likeness(query, [part.titled for part in parts], embedder) if parts else []
    return sorted(zip(scores, parts, strict=True), key=lambda pair: -pair[0])


def worth_reading(query: str, texts: Sequence[Text], embedder: Embedder | None) -> list[Text]:
    """The nearest parts. One of a passage always counts as related, since a search has found it. Blocking."""
    ranked = nearest(query, texts, embedder)
    return [part for score, part in ranked if part.passage or score >= RELATED][:PARTS_READ]


def topic(incoming: Incoming, nearby: Nearby) -> Source | ToolRun | None:
    """What was last spoken of: an article or a result that the bot told of, or the customer's own subject. Blocking."""
    runs = incoming.conversation.dialogue.runs
    for message in reversed(incoming.earlier[-MESSAGES_ON_A_TOPIC:]):
        if message.sources:
            return message.sources[0]
        if ran := [run for run in runs if message.reply_to and run.message_id == message.reply_to]:
            return ran[-1]
        names_a_subject = message.role == "user" and nearby.indexes.embedder and not cues.is_follow_up(message.text)
        if names_a_subject and (found := nearby.passages([message.text], PLAIN)):
            return found[0].source
    return None


def _is_current(run: ToolRun, state: Conversation) -> bool:
    """What was found for one order is no evidence once the customer has turned to another."""
    return all(
        str(value) in state.facts[name].values for name, value in run.arguments.items() if value and name in state.facts
    )
