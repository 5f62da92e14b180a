"""Publishing guidance, and putting what is published in use on this worker."""

import asyncio
import secrets
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from threadkeep.bot.config import BotConfig
from threadkeep.bot.guidance import Guidance, procedure_of, with_guidance
from threadkeep.console.draft import Draft, drop_published, read_draft
from threadkeep.console.versions import Piece, add_version, as_guidance, changed, check_counts, is_change, read_history
from threadkeep.conversations.jobs import every
from threadkeep.core import telemetry
from threadkeep.core.conversation import now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge.articles import Article
from threadkeep.knowledge.indexes import LOOK_SECONDS, Indexes
from threadkeep.memory.prefix import Prefixes, context_tokens
from threadkeep.models.choose import Models
from threadkeep.models.tokens import count
from threadkeep.stores.protocol import Store
from threadkeep.stores.records import GUIDANCE_CHANGED, mark_guidance_changed

ANSWERS_FILE = "answers.md"
RETRY_SECONDS = 0.05


class Publisher:
    """Keeps `prefixes` and `indexes` at the bot's `folder` with the published guidance added."""

    def __init__(self, store: Store, prefixes: Prefixes, indexes: Indexes, models: Models) -> None:
        self.folder = prefixes.config
        self.in_use = Guidance()
        self._store = store
        self._prefixes = prefixes
        self._indexes = indexes
        self._models = models
        self._embedded_context = context_tokens(self.folder)
        self._version = 0
        self._mark: str | None = None
        self._loading = asyncio.Lock()

    async def publish_draft(self, by: str, revision: str | None) -> int:
        def edits(draft: Draft) -> list[Piece]:
            draft.check_revision(revision)
            outdated = [edit.piece for edit in draft.edits if draft.is_outdated(edit)]
            if outdated:
                cause = f"someone has published a change to {outdated[0].label} since it was edited in the draft"
                raise ThreadkeepError(
                    "conflict", f"Nothing was published, as {cause}. Save it again, or undo the edit."
                )
            return [edit.piece for edit in draft.edits]

        number = await self.publish(edits, by)
        await drop_published(self._store)
        return number

    async def restore(self, number: int, by: str) -> int:
        """Publish an earlier version again. The draft keeps its edits."""

        def differences(draft: Draft) -> list[Piece]:
            if number > draft.history.number:
                raise ThreadkeepError("not_found", f"There is no version {number}.")
            removed = {key: replace(piece, text="") for key, piece in draft.published.items()}
            return [replace(it, by=by, at=now()) for it in {**removed, **draft.history.pieces(number)}.values()]

        return await self.publish(differences, by, number)

    async def publish(self, decide: Callable[[Draft], Sequence[Piece]], by: str, restored: int | None = None) -> int:
        """Publish the pieces that `decide` gives, and return the version in use. No change makes no version."""
        while True:
            draft = await read_draft(self._store)
            published = draft.published
            number = draft.history.number
            changes = [piece for piece in decide(draft) if is_change(published, piece)]
            if not changes:
                await mark_guidance_changed(self._store)  # An earlier attempt may have ended before it could.
                break
            check_counts(changed(published, changes))
            if any(piece.part != "answers" for piece in changes):
                self.checked(as_guidance(changed(published, changes)))
            changes = [replace(it, id=it.id or published.get(it.key, it).id or secrets.token_hex(8)) for it in changes]
            if await add_version(self._store, draft.history, changes, by, restored):
                number += 1
                break
            await asyncio.sleep(RETRY_SECONDS)
        await self.put_in_use()
        return number

    def checked(self, guidance: Guidance, version: int = 0) -> BotConfig:
        """The bot with this guidance. Raises if the guidance cannot be used, or would crowd out a conversation."""
        config = with_guidance(self.folder, guidance, version)
        if not (guidance.instructions or guidance.procedures):
            return config
        for model in filter(None, (self._models.main, self._models.fallback)):
            plain = self._prefixes_of(self.folder).of(leads=model.capable)
            spare = plain.budget.room // 2
            if self._models.local and model.name.startswith("local:") and not plain.budget.rules.budget:
                spare = self._embedded_context - plain.budget.total - plain.reply_tokens
            rules = config.definition.rules[len(self.folder.definition.rules) :]
            taken = sum(count(rule) + 2 for rule in rules)
            if model.capable:  # It is always shown what each procedure is for, and one is open at a time.
                taken += sum(count(name + config.procedures[name].when) + 4 for name in guidance.procedures)
                taken += max(map(count, guidance.procedures.values()), default=0)
            if taken > spare:
                raise _too_long(f"they take about {taken:,} tokens, and the model has room for {max(spare, 0):,}")
        try:
            self._prefixes_of(config)
        except ThreadkeepError:
            raise _too_long("they leave a conversation no room within the bot's memory.budget") from None
        return config

    async def put_in_use(self) -> None:
        """Take up whatever has been published since this was last called."""
        async with self._loading:
            mark = await self._store.read_record(GUIDANCE_CHANGED, "")
            if mark and mark.revision != self._mark:
                history = await read_history(self._store)
                await self.use(as_guidance(history.pieces()), history.number)
                self._mark = mark.revision

    async def follow(self) -> None:
        """Put what other workers publish in use, until cancelled."""
        await every(LOOK_SECONDS, "guidance", self.put_in_use, quiet_in_outage=True)

    async def use(self, guidance: Guidance, version: int = 0) -> None:
        if guidance.answers != self.in_use.answers:
            await asyncio.to_thread(lambda: self._indexes.use_written(as_articles(guidance.answers)))
        self.in_use = guidance
        self._version = version
        self.use_folder(self.folder)

    def use_folder(self, config: BotConfig) -> None:
        """Add the guidance to this bot. What no longer suits the folder is left out, so that no turn fails for it."""
        self._prefixes.use(config)
        self.folder = config
        procedures = {name: text for name, text in self.in_use.procedures.items() if _is_usable(config, name, text)}
        usable = self.in_use.model_copy(update={"procedures": procedures})
        try:
            guided = self.checked(usable, self._version)
        except ThreadkeepError as error:
            telemetry.log.error("Part of the published guidance is not in use. %s", error.message)
            opening = Guidance(greeting=usable.greeting, suggestions=usable.suggestions)
            guided = with_guidance(config, opening, self._version)
        self._prefixes.use(guided)

    def _prefixes_of(self, config: BotConfig) -> Prefixes:
        prefixes = copy(self._prefixes)
        prefixes.use(config)
        return prefixes


def as_articles(answers: Mapping[str, str]) -> list[Article]:
    """Each answer is an article, whose title is the question."""
    from threadkeep.knowledge.formats import markdown

    articles = (markdown.read(f"# {title}\n\n{text}", title, "", mdx=False, depth=0) for title, text in answers.items())
    return [replace(article, file=ANSWERS_FILE) for article in articles]


def _is_usable(config: BotConfig, name: str, text: str) -> bool:
    try:
        procedure_of(config, name, text)
    except ThreadkeepError as error:
        telemetry.log.error("Part of the published guidance is not in use. %s", error.message)
        return False
    return True


def _too_long(cause: str) -> ThreadkeepError:
    advice = "Shorten them, or move facts into answers, which take room only when they are needed."
    return ThreadkeepError("invalid_request", f"The instructions and procedures do not fit: {cause}. {advice}")
