"""Putting together the parts that one worker shares among all conversations."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from threadkeep.bot.config import BotConfig
from threadkeep.console.answers import Answers
from threadkeep.console.attendance import Attendance
from threadkeep.console.inspection import Inspection, inspect
from threadkeep.console.publishing import Publisher
from threadkeep.conversations.approvals import Approvals
from threadkeep.conversations.assessor import Assessor
from threadkeep.conversations.attributes import Attributes
from threadkeep.conversations.begin import Starter
from threadkeep.conversations.corrections import Corrections
from threadkeep.conversations.customer import CustomerActions
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.hand_back import HandBack
from threadkeep.conversations.handoff import Handoffs
from threadkeep.conversations.handoff_note import HandoffNotes
from threadkeep.conversations.jobs import Jobs
from threadkeep.conversations.news import News
from threadkeep.conversations.notices import Callback, Notices
from threadkeep.conversations.privacy import Privacy
from threadkeep.conversations.queue import Queue, Receipt
from threadkeep.conversations.settling import Settling
from threadkeep.conversations.spend import Spending
from threadkeep.conversations.summaries import Summaries
from threadkeep.conversations.sweep import Sweeper
from threadkeep.conversations.team import TeamActions
from threadkeep.conversations.upkeep import Upkeep
from threadkeep.conversations.uploads import Uploads
from threadkeep.core.conversation import Conversation, Message, Turn
from threadkeep.core.settings import Settings
from threadkeep.engine.built_in import built_in_tools
from threadkeep.engine.incoming import look
from threadkeep.engine.turn import Engine
from threadkeep.knowledge.indexes import Indexes
from threadkeep.local.reader import NarrowReader
from threadkeep.local.situations import Situations
from threadkeep.memory.archives import Archives
from threadkeep.memory.prefix import Prefixes
from threadkeep.models.choose import Models
from threadkeep.stores import store_of
from threadkeep.tools.remote import RemoteTools

CANCEL_AGAIN_SECONDS = 2


class Runtime:
    """Only the edges (the library's classes, the routes, the channels and the commands) hold it whole."""

    def __init__(
        self,
        config: BotConfig,
        settings: Settings,
        models: Models,
        on_handoff: Callback | None = None,
        indexes: Indexes | None = None,
    ) -> None:
        self.bot, self.say = config.definition, config.say
        self.settings, self.models = settings, models
        self.memory = self.bot.memory.model_copy(update={"strategy": settings.memory or self.bot.memory.strategy})
        recall = self.memory.strategy == "recall"
        self.prefixes = Prefixes(
            config,
            self.memory,
            partial(built_in_tools, recall=recall),
            leads=models.main.capable,
            small=models.main.name.startswith("local:"),
        )
        self.remote_tools = RemoteTools(config, self._use_tools)
        self.indexes = indexes or Indexes(config, settings.cache_dir, recall=recall)

        self.store = store_of(settings, self.bot.identity, config.path)
        self.conversations = Conversations(
            self.store,
            settings.ttl,
            ttl_is_chosen="ttl" in settings.model_fields_set,
            assess_after=settings.assess_after,
        )
        self.channels = self.conversations.channels
        self.archives = Archives(self.store, self.conversations.is_over, by_user=self.memory.scope == "user")
        self.attributes = Attributes(self.store, self.bot)
        self.spending = Spending(self.conversations, settings, self.say, models)
        self.handoffs = Handoffs(self.bot, self.say, settings, calls_back=on_handoff is not None)
        self.queue = Queue(self.conversations, self.spending, settings, config, self.handoffs)

        self.uploads = Uploads(self.conversations, self.bot.clean, self.say, settings.rate_limit)

        self.jobs = Jobs()
        summaries = Summaries(self.conversations, self.prefixes, models, self.spending)
        self.upkeep = Upkeep(self.jobs, summaries, self.archives, self.indexes)
        lease = timedelta(seconds=settings.lease)
        self.assessor = Assessor(self.conversations, self.prefixes, models, self.spending, self.jobs, lease)
        self.handoff_notes = HandoffNotes(self.store, self.bot, self.say, settings.public_url)
        self.notices = Notices(self.conversations, self.bot, self.say, settings, self.handoff_notes, on_handoff)
        mail_delay = timedelta(seconds=settings.mail_delay)
        news = News(self.conversations, self.queue, lambda: self.config, mail_delay, self.start_answer)
        self.approvals = Approvals(self.conversations, news, settings, self.bot.clean)
        self.settling = Settling(self.conversations, news, self.bot.clean, settings.lease)
        self.sweeper = Sweeper(
            self.conversations, self.prefixes, self.archives, self.jobs, self.notices, news, self.approvals
        )

        conversations, handoffs = self.conversations, self.handoffs
        self.starter = Starter(conversations, config, self.attributes, self.upkeep, self._first_look)
        self.hand_back = HandBack(conversations, self.queue, self.start_answer)
        self.customer = CustomerActions(
            conversations,
            handoffs,
            self.hand_back,
            self.attributes,
            self.say,
            has_team=self.bot.handoff is not None,
            can_email=settings.smtp_url is not None,
        )
        self.team = TeamActions(conversations, handoffs, self.hand_back, self.bot.clean, self.say, mail_delay)
        self.corrections = Corrections(conversations, self.bot)
        self.privacy = Privacy(self.store, self.sweeper.delete)
        self.attendance = Attendance(conversations, handoffs, self.say, timedelta(seconds=settings.operator_timeout))
        self.guidance = Publisher(self.store, self.prefixes, self.indexes, models)
        self.answers = Answers(self.store, self.indexes, self.guidance)
        self.engine = Engine(
            settings=settings,
            conversations=conversations,
            queue=self.queue,
            attributes=self.attributes,
            handoffs=handoffs,
            hand_back=self.hand_back,
            approvals=self.approvals,
            settling=self.settling,
            spending=self.spending,
            upkeep=self.upkeep,
            models=models,
            prefixes=self.prefixes,
            archives=self.archives,
            indexes=self.indexes,
            remote_tools=self.remote_tools,
            narrow_reader=partial(NarrowReader, Situations()),
        )

    @property
    def config(self) -> BotConfig:
        """The bot as it now is, with its remote tools and the published guidance."""
        return self.prefixes.config

    async def recent(self, conversation: Conversation) -> list[Message]:
        return await self.conversations.recent(conversation, self.prefixes.of(conversation).budget.window)

    async def inspect(self, conversation: Conversation, reply_id: int) -> Inspection:
        prefix = self.prefixes.of(conversation)
        return await inspect(
            conversation, reply_id, prefix, self.conversations.logs, self.archives, self.indexes.embedder
        )

    def start_answer(self, receipt: Receipt) -> asyncio.Task[Turn]:
        """Start a received message's turn, with nobody watching its draft."""
        return self.engine.start(self.engine.answer(receipt))

    async def stop_work(self, *others: asyncio.Task[None]) -> None:
        tasks = [*others, *self.engine.running, *self.settling.running, *self.jobs.running.values()]
        # On Python 3.11, a library's `wait_for` can swallow a cancellation that comes just as its work ends.
        while running := [task for task in tasks if not task.done()]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=CANCEL_AGAIN_SECONDS)
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.remote_tools.close()
        for channel in self.channels.values():
            await channel.close()

    def _first_look(self, conversation: Conversation, earlier: Sequence[Message], message: Message) -> Conversation:
        return look(self.config, self.indexes, conversation, earlier, message).conversation

    def _use_tools(self, config: BotConfig) -> None:
        """An MCP server has described its tools. A turn that has begun keeps the tools that it began with."""
        self.guidance.use_folder(config)
