"""One turn's prompt, which begins with the whole of the last one and only grows, unless it has to be compacted.

A compaction drops the earlier turns' notes and old tool calls, and the notes that still hold are then told afresh.
What is recalled for a message stands for its own turn only.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation, Marks, Message, Quote, ToolRun, Trace
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory import notes
from threadkeep.memory.archives import Archives
from threadkeep.memory.attached import Attached
from threadkeep.memory.budget import TURNS_WITH_RESULTS
from threadkeep.memory.log import Answer, Log, Note, Round
from threadkeep.memory.prefix import Prefix
from threadkeep.memory.prompt import Prompt
from threadkeep.memory.recall import ReadLogs, Recall
from threadkeep.memory.window import Exchange, before, pause_before, size
from threadkeep.models.protocol import ToolCall
from threadkeep.models.tokens import clip
from threadkeep.search.embedder import Embedder
from threadkeep.stores.protocol import Derived
from threadkeep.stores.records import decode, encode

LEAST_RECALL_TOKENS = 30
AFTER_COMPACTION = 0.8
"""If a compaction leaves more than this share of the room in use, a long window is cut back too."""
_RECALL_HEADING = 40


class Context:
    """Makes the prompts of one turn.

    `config` is the bot as this user has it. `article_version` says what a file's articles are like now, and
    `cache_seconds` how long the provider keeps a prompt.
    """

    def __init__(
        self,
        prefix: Prefix,
        config: BotConfig,
        conversation: Conversation,
        earlier: Sequence[Message],
        message: Message,
        read_logs: ReadLogs,
        attached: Attached,
        archives: Archives,
        embedder: Embedder | None,
        article_version: Callable[[str], str],
        cache_seconds: float,
    ) -> None:
        self.prefix = prefix
        self.sent: Prompt | None = None
        """The last prompt that was made."""
        self._config = config
        self._conversation = conversation
        self._earlier = earlier
        self._message = message
        self._read_logs = read_logs
        self.attached = attached
        self._archives = archives
        self._embedder = embedder
        self._article_version = article_version
        self._is_cold = pause_before(message, earlier) > cache_seconds
        self.total = prefix.budget.total
        """The most tokens in a request."""
        self.log = Log()
        """What this turn has added to the prompt."""
        self._wanted: list[Note] = []
        """All that should stand beside the message, whether or not the prompt holds it already."""
        self._results: dict[str, tuple[ToolRun, int]] = {}
        self._recall: Recall | None = None
        self.marks = conversation.memory.marks

    @property
    def elsewhere(self) -> Sequence[Message]:
        """The messages of the user's other conversations that the model has been shown."""
        return self._recall.elsewhere if self._recall else ()

    @property
    def quotes(self) -> tuple[Quote, ...]:
        """What was recalled in this turn."""
        quotes = (quote for note in self.log.every_note() if note.kind == "recalled" for quote in note.quotes)
        return tuple(replace(it, conversation="") if it.conversation == self._conversation.id else it for it in quotes)

    def add(self, round: Round) -> None:
        self.log = replace(self.log, rounds=(*self.log.rounds, round))

    def add_runs(self, state: Conversation, advice: Callable[[ToolRun], Iterable[Note]] = lambda _: ()) -> None:
        """Log the tools that code ran in this turn, as if the model had called them."""
        runs = [run for run in state.dialogue.runs if run.message_id == self._message.id]
        answers = [
            Answer(ToolCall(notes.call_id(run), run.tool, run.arguments), (self.result(run), *advice(run)))
            for run in runs
            if self.prefix.leads and f"{run.id} 1" not in self._results
        ]
        if answers:
            self.add(Round(answers=tuple(answers)))

    def result(self, run: ToolRun, start: int = 1) -> Note:
        note = notes.result(self._config, run, self.prefix.budget.result, start)
        self._results[note.key] = run, start
        return note

    def is_held(self, note: Note) -> bool:
        held = self.sent.every_note() if self.sent else ()
        return any((each.kind, each.key, each.version) == (note.kind, note.key, note.version) for each in held)

    async def whole(self, run: ToolRun) -> ToolRun:
        """The run with all of its result, from its reply's trace. The state keeps only a long one's beginning."""
        if not run.whole_in:
            return run
        traces = await self._archives.store.derived(self._conversation, "trace", run.whole_in, run.whole_in)
        stored = (each for data in traces.values() for each in decode(Trace, data).runs if each.id == run.id)
        return next(stored, run)

    async def look_back(self, query: str) -> Note | None:
        """Search all that has left the prompt, in a model's own words."""
        if not (self._recall and self.prefix.budget.rules.strategy == "recall"):
            return None
        tokens = min(self.prefix.budget.recall, self.prefix.budget.room // 3)
        return await self._recall.search(query, self.marks.window_start, tokens, thrifty=False)

    def halve(self) -> bool:
        """Halve the room, since the provider found the last prompt too long. False if no less is worth trying."""
        fixed = self.prefix.budget.fixed
        room = (self.sent.tokens if self.sent else self.total) - fixed
        self.total = fixed + room // 2
        return room > 2 * LEAST_RECALL_TOKENS

    async def prompt(self, state: Conversation, beside: Iterable[Note] = ()) -> Prompt:
        """The next prompt of this turn, with these further notes `beside` the message."""
        if not self.sent:
            prompt = await self._first(state, beside)
        elif any(note.kind == "facts" and note.key not in state.facts for note in self.sent.every_note()):
            self._wanted = [*(note for note in self._wanted if self._survives(note, state)), *beside]
            prompt = self._compacted(replace(self.sent, log=self.log), 0)
        elif more := list(beside):
            self._wanted += more
            prompt = self._with_notes(replace(self.sent, log=self.log))
        else:
            prompt = replace(self.sent, log=self.log)
        self.sent = await self._with_photos(self._fitted(prompt))
        self.log = self.sent.log
        if len(self.sent.window) < len(prompt.window):
            self._start_at(self.sent.window)
        return self.sent

    def stored(self, state: Conversation, reply_id: int) -> tuple[Conversation, list[Derived]]:
        """What to store with the turn's reply, so that the next prompt can begin with this one."""
        state = state.with_memory(marks=self.marks)
        derived = [Derived("prompt", reply_id, encode(self.log.for_storing()))] if self.log != Log() else []
        derived += self.attached.derived
        if self.sent and self.prefix.digest != state.memory.rules_digest:
            state = state.with_memory(rules_digest=self.prefix.digest)
            derived.append(Derived("rules", reply_id, self.prefix.instructions.encode()))
        return state, derived

    async def _first(self, state: Conversation, beside: Iterable[Note]) -> Prompt:
        budget, message = self.prefix.budget, self._message
        recalls = budget.rules.strategy == "recall"
        others = await self._archives.others(state) if recalls else []
        recall = self._recall = Recall(self._config, self._archives, self._embedder, state, others, budget.summary)
        previous = await recall.previous()
        self._wanted = [*filter(None, [previous]), *notes.standing_notes(self._config, state, message), *beside]
        self._wanted += self.attached.notes(self._config.say, budget.result)

        turns = self.prefix.turns(state, before(self._earlier, message))
        turns = await recall.with_logs(turns, self.marks, self._read_logs)
        window = budget.stepped([turn for turn in turns if turn.start > state.summary.through])
        text = message.text_with_attachments
        shortened = clip(text, budget.longest_turn)
        log = replace(self.log, message=shortened if shortened != text else "")
        prompt = Prompt(self.prefix, window, text, log)
        if len(window) < len(turns):
            self._start_at(window)
        if self._calls_are_stale(replace(prompt, window=turns)):
            prompt = self._compacted(prompt, 0)
        elif len(window) < len(turns) or self._notes_are_stale(prompt) or prompt.is_worth_compacting(self._is_cold):
            prompt = self._compacted(prompt, TURNS_WITH_RESULTS)
        else:
            prompt = self._with_notes(prompt)

        tokens = min(budget.recall, self.total - prompt.tokens - _RECALL_HEADING)
        if not (recalls and (others or self.marks.window_start > 1)) or tokens < LEAST_RECALL_TOKENS:
            return prompt
        if found := await recall.search(message.text, self.marks.window_start, tokens, thrifty=True):
            self._wanted.insert(0, found)
            return self._with_notes(prompt)
        return prompt

    async def _with_photos(self, prompt: Prompt) -> Prompt:
        if all(note.photo.data for note in prompt.every_note() if note.photo):
            return prompt
        window = [turn._replace(log=await self.attached.with_photos(turn.log)) for turn in prompt.window]
        return replace(prompt, window=window, log=await self.attached.with_photos(prompt.log))

    @staticmethod
    def _survives(note: Note, state: Conversation) -> bool:
        """Whether the note still holds once a fact is forgotten, and with it the lookups made with its value."""
        if note.kind == "results":
            return any(note.key.startswith(f"{run.id} ") for run in state.dialogue.runs)
        return note.kind != "facts" or note.key in state.facts

    def _calls_are_stale(self, prompt: Prompt) -> bool:
        """Whether a tool may have been withdrawn, or a fact forgotten that a call was made with."""
        if self._conversation.memory.rules_digest not in ("", self.prefix.digest):
            return True
        return any(note.kind == "facts" and not note.text for note in prompt.earlier_notes)

    def _notes_are_stale(self, prompt: Prompt) -> bool:
        """Whether it quotes a conversation that is gone, or an article that has been edited or removed."""
        for note in prompt.earlier_notes:
            if note.quotes and not note.text:
                return True
            if note.kind == "articles" and note.version != self._article_version(note.key.partition("\n")[0]):
                return True
        return False

    def _fitted(self, prompt: Prompt) -> Prompt:
        if prompt.tokens <= self.total:
            return prompt
        budget = self.prefix.budget
        room = self.total - budget.fixed
        prompt = self._compacted(prompt, TURNS_WITH_RESULTS)
        if prompt.tokens - budget.fixed > AFTER_COMPACTION * room and size(prompt.window) > room // 4:
            prompt = replace(prompt, window=budget.cut_back(prompt.window))
        for turns in reversed(range(TURNS_WITH_RESULTS)):
            if prompt.tokens <= self.total:
                return prompt
            prompt = self._compacted(prompt, turns)
        if prompt.tokens > self.total:
            prompt = replace(prompt, window=budget.cut_back(prompt.window))
        while (excess := prompt.tokens - self.total) > 0:
            smaller = prompt.squeezed(excess, self._cut)
            if not smaller:
                raise ThreadkeepError("model_overflow", hint="memory.budget leaves no room for this turn")
            prompt = smaller
        return prompt

    def _compacted(self, prompt: Prompt, turns_with_results: int) -> Prompt:
        kept = prompt.window[max(0, len(prompt.window) - turns_with_results) :]
        first = min((self._message.id, *self._message.burst))
        calls_from = max(self.marks.calls_from, kept[0].start if kept else first)
        self.marks = Marks(self.marks.window_start, calls_from, max(self.marks.notes_from, first))
        return self._with_notes(prompt.compacted(turns_with_results))

    def _start_at(self, window: Sequence[Exchange]) -> None:
        start = window[0].start if window else min((self._message.id, *self._message.burst))
        self.marks = replace(self.marks, window_start=max(start, self.marks.window_start))

    def _with_notes(self, prompt: Prompt) -> Prompt:
        """With each note that is wanted and that the earlier turns do not hold."""
        held = {(note.kind, note.key): note.version for note in prompt.earlier_notes if note.key}
        latest = {(note.kind, note.key or note.text, note.first_only): note for note in self._wanted}
        new = []
        for note in latest.values():
            version = held.get((note.kind, note.key))
            if note.text and (version is None or (version != note.version and not note.first_only)):
                new.append(note)
        return replace(prompt, log=replace(prompt.log, notes=tuple(new)))

    def _cut(self, note: Note, tokens: int) -> Note:
        if note.kind == "results" and note.key in self._results:
            run, start = self._results[note.key]
            return notes.result(self._config, run, tokens, start)
        if note.kind == "attachments" and note.version.isdecimal() and note.key in self.attached.texts:
            return self.attached.part(self._config.say, note.key, tokens * 3 // 4, int(note.version))
        return replace(note, text=clip(note.text, tokens))
