"""What all channels share that post each reply to a service: receiving each message once, and delivering in order."""

import asyncio
import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, NamedTuple

import httpx2

from threadkeep.attachments import MAX_BYTES, MAX_MEGABYTES, Unreadable
from threadkeep.bot.wordings import Wordings
from threadkeep.channels import announcing, threads
from threadkeep.channels.posts import Layout, Post
from threadkeep.conversations import outbox, transcript, uploads
from threadkeep.conversations.channels import Abilities, Webhook, not_delivered, with_question_unseen
from threadkeep.conversations.problems import error_for, with_problems
from threadkeep.conversations.queue import with_new_turn
from threadkeep.conversations.sending import NotSent, NotYet
from threadkeep.core import telemetry
from threadkeep.core.conversation import (
    GUEST_PREFIX,
    Conversation,
    Link,
    Message,
    Notice,
    Problem,
    Undelivered,
    User,
    now,
)
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Rate
from threadkeep.core.tls import authorities
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import with_data
from threadkeep.stores.records import label

REQUEST_SECONDS = 10
FILE_SECONDS = 20
REFUSALS_KEPT = 20
RETRIES_AFTER_AN_OUTAGE = 3
_REFUSED = ("rate_limited", "queue_full", "spend_cap", "too_large")

Update = Callable[[Conversation], Conversation]


class File(NamedTuple):
    """Something in a message that is not text. With no way to `fetch` it, `name` says what it is, such as "voice"."""

    name: str
    fetch: Callable[[], Awaitable[bytes]] | None = None
    """Raises `NotSent`."""


@dataclass(frozen=True)
class Arrival:
    """Something that a customer has sent, in our terms."""

    id: str
    """The same each time that the service delivers it."""
    text: str = ""
    pressed: bool = False
    """True when `text` is a button's value."""
    files: Sequence[File] = ()
    position: int | None = None
    """Its place in the order of the chat, in the terms of `Sent.position`."""
    replies_to: str | None = None
    """The service's id for the message that it quotes."""


class Sent(NamedTuple):
    """The service's receipt for a post."""

    id: str
    position: int


class Messenger(ABC):
    """A subclass turns its service's events into calls of `receive`, and sends one post at a time."""

    name: str
    seconds: float = 2 * REQUEST_SECONDS
    settle: float = 1.5
    """How many seconds the customer must pause before their messages are answered together."""
    has_inbox = False
    """Whether the team reads the chat in the service itself, and so can open what we cannot."""
    address_form: tuple[str, str] | None = None
    """A pattern for the address of a user who can be written to first, and the same in words."""
    chat_rate: Rate | None = None
    """How fast the service takes posts to one chat."""
    total_rate: Rate | None = None

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = runtime.settings

    # What a channel supplies

    @property
    @abstractmethod
    def is_set_up(self) -> bool: ...

    @abstractmethod
    async def check(self) -> str: ...

    @abstractmethod
    def abilities(self, conversation: Conversation) -> Abilities: ...

    @abstractmethod
    async def send(self, conversation: Conversation, post: Post) -> Sent | None:
        """Hand one post to the service. Raises `NotSent`."""

    def markup(self, text: str) -> str:
        """Markdown, in the service's own markup."""
        return text

    def webhooks(self) -> Sequence[Webhook]:
        return ()

    async def listen(self) -> None:
        return

    def link_to(self, address: str) -> Link:
        """The link of a new conversation."""
        return Link(self.name, address)

    async def begin_at(self, address: str) -> Conversation:
        """The conversation in which to write to this address first. It refuses if the service would."""
        return await self.conversation_at(address)

    async def show_typing(self, conversation: Conversation, arrival: Arrival) -> None:
        return

    # Receiving

    async def find(self, address: str) -> Conversation | None:
        return await threads.find(self.runtime.conversations, f"{self.name}/{address}")

    def user_at(self, address: str) -> str:
        """The sender's user id. They are a guest of this channel alone, whatever ids the owner's own users have."""
        return f"{GUEST_PREFIX}{self.name}-{address}"

    async def conversation_at(self, address: str) -> Conversation:
        return await self.find_or_begin(self.link_to(address), self.user_at(address))

    async def conversation_for(self, user: str) -> Conversation | None:
        address = user.removeprefix(self.user_at(""))
        if address == user or not self.address_form:
            return None
        pattern, in_words = self.address_form
        if not re.fullmatch(pattern, address):
            raise ThreadkeepError("invalid_request", f"Such a user's id is {self.user_at('')} and then {in_words}.")
        if not self.is_set_up:
            raise ThreadkeepError("conflict", f"This bot is not set up for {self.name}.")
        return await self.begin_at(address)

    async def find_or_begin(self, link: Link, user: str, thread: str | None = None) -> Conversation:
        """The conversation of this chat, or of one `thread` of it. Only a signed-in user goes on with their own."""

        async def begin() -> Conversation:
            begun = await self.runtime.starter.begin(user, hidden=True)
            return await self.update(begun, lambda it: it.with_delivery(link=link))

        def is_theirs(found: Conversation) -> bool:
            return User(found.user).guest or found.user == user

        name = f"{self.name}/{thread or link.address}"
        return await threads.find_or_begin(self.runtime.conversations, name, begin, is_theirs)

    def key(self, id: object) -> str:
        """The key of a message that the service has already. One that is stored under it is not posted there."""
        return f"{self.name}-{id}"

    async def receive(self, conversation: Conversation, arrival: Arrival, prepare: Update = lambda it: it) -> None:
        """Store it, unless it is stored already, and start its turn. Once this returns, it may be acknowledged.

        `prepare` is the channel's own change to the conversation, and is made in the same write.
        """

        def unseen(current: Conversation) -> Conversation:
            return with_question_unseen(prepare(current))

        def as_they_saw_it(current: Conversation) -> Conversation:
            current = prepare(current)
            seen = arrival.pressed or self.could_see_question(current, arrival)
            return current if seen else with_question_unseen(current)

        runtime = self.runtime
        key = self.key(arrival.id)
        has_text = bool(arrival.text.strip())
        say = self.say_to(conversation)
        if await self._may_be_a_loop(conversation):
            text = arrival.text if has_text else self.named(conversation, arrival.files)
            await self.set_aside(conversation, key, text, None, lambda it: self.with_team("many_emails", prepare(it)))
            return
        if await runtime.store.message_with_key(conversation, key):
            return
        attachments, refused = await self.take_files(conversation, arrival.files)
        is_readable = has_text or attachments
        if refused or not is_readable:
            came = self.named(conversation, refused)
            why = "\n".join(dict.fromkeys(refused.values())) or say("no_attachments")
            conversation = await self.set_aside(
                conversation, f"{key}-attachment", came, why, prepare if is_readable else unseen
            )
        if not is_readable:
            return
        reply = await self._about_announcements(conversation, arrival.text)
        if reply:
            await self.set_aside(conversation, key, arrival.text, reply, unseen)
            return
        layout = self._layout(conversation)
        last = await self._message(conversation, conversation.last_id) if conversation.last_id else None
        text, answers = (
            layout.pressed(arrival.text, last) if arrival.pressed else (layout.typed(arrival.text, last), None)
        )
        try:
            receipt = await runtime.queue.receive(
                conversation,
                text,
                key,
                None if conversation.with_person else runtime.queue.count_message,
                attachments=attachments,
                answers=answers,
                settle=self.settle,
                position=arrival.position,
                prepare=as_they_saw_it,
            )
        except ThreadkeepError as error:
            if error.code in _REFUSED:  # It may have been a no.
                await self.set_aside(conversation, key, text, error.message, unseen, attachments)
            elif error.code != "conflict":  # A conflict is a second copy, which arrived at the same moment.
                raise
        else:
            if receipt.ticket:
                runtime.start_answer(receipt)
            if receipt.ticket and not receipt.conversation.with_person:
                runtime.jobs.start("typing", conversation, partial(self._try_typing, conversation, arrival))

    def pass_over(self, cause: Exception) -> None:
        """Report an event that can never be taken, so that it holds up no other. A passing failure is raised again."""
        if isinstance(cause, ThreadkeepError) and cause.retryable:
            raise cause
        telemetry.report(cause, self.name)

    async def take_files(self, conversation: Conversation, files: Sequence[File]) -> tuple[list[str], dict[File, str]]:
        """Fetch and store them. Returns the ids of those that were taken, and what to say of each of the others."""
        say = self.say_to(conversation)
        most = uploads.MAX_IN_A_MESSAGE
        refused = dict.fromkeys(files[most:], say("file_too_many", limit=most))

        async def take(file: File) -> str | None:
            try:
                if file.fetch:
                    return (await self.runtime.uploads.add(conversation, await file.fetch(), file.name)).id
                refused[file] = say("no_attachments")
            except Unreadable as refusal:
                refused[file] = say(f"file_{refusal.reason}", limit=refusal.limit)
            except NotSent as failure:
                telemetry.log.warning("%s: an attachment could not be fetched: %s", self.name, failure.hint)
                refused[file] = say("file_missing")
            except ThreadkeepError as error:
                if error.code not in (*_REFUSED, "invalid_request"):
                    raise
                refused[file] = error.message
            return None

        return list(filter(None, await asyncio.gather(*map(take, files[:most])))), refused

    def named(self, conversation: Conversation, files: Iterable[File]) -> str:
        """What stands in the transcript for things that were not taken."""
        names = ", ".join(dict.fromkeys(file.name for file in files))
        return self.say_to(conversation)("attachment", kind=names[:100] or "?")

    async def download(self, url: str, **headers: str) -> bytes:
        """A file from the service itself. No address that a customer gave may come here."""
        data = bytearray()
        try:
            async with (
                asyncio.timeout(FILE_SECONDS),
                self.http.stream("GET", url, headers=headers, follow_redirects=True) as response,
            ):
                if not response.is_success:
                    raise NotSent("refused", f"HTTP {response.status_code}")
                async for piece in response.aiter_bytes():
                    data += piece
                    if len(data) > MAX_BYTES:
                        raise Unreadable("too_large", MAX_MEGABYTES)
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            raise NotSent("unreachable", type(error).__name__) from None
        return bytes(data)

    async def _may_be_a_loop(self, conversation: Conversation) -> bool:
        most = self.abilities(conversation).answers_a_day
        if not most:
            return False
        return (await self.runtime.store.count(label("answers", conversation.user), 1, 86400)).total > most

    def with_team(self, reason: str, conversation: Conversation) -> Conversation:
        """Put it in the team's queue, with no word to the customer."""
        return conversation if conversation.with_person else self.runtime.handoffs.hand_over(conversation, reason)[0]

    async def _try_typing(self, conversation: Conversation, arrival: Arrival) -> None:
        with contextlib.suppress(NotSent):
            await self.show_typing(conversation, arrival)

    async def _about_announcements(self, conversation: Conversation, text: str) -> str | None:
        """Obey STOP and START, and return the reply. To an open confirmation, "stop" is only a no."""
        word = text.strip(" \n/.!").casefold()
        store = self.runtime.store
        question = conversation.dialogue.question
        say = self.say_to(conversation)
        if word == "stop" and not (question and question.run):
            await announcing.set_declined(store, conversation.user, declined=True)
            return say("announcements_off")
        if (
            word == "start"
            and conversation.is_surely_theirs
            and await announcing.has_declined(store, conversation.user)
        ):
            await announcing.set_declined(store, conversation.user, declined=False)
            return say("announcements_on")
        return None

    async def set_aside(
        self,
        known: Conversation,
        key: str,
        text: str,
        reply: str | None,
        prepare: Update,
        attachments: Sequence[str] = (),
    ) -> Conversation:
        """Store a customer's message that gets no turn, and tell them `reply`."""
        runtime = self.runtime
        text = runtime.bot.clean(text[: transcript.MAX_CHARACTERS])
        notice = {"type": "text", "text": reply}
        known = await runtime.conversations.read(None, known.id) if attachments else known

        def decide(current: Conversation) -> Change:
            state, attached = uploads.sent(prepare(current), attachments, runtime.say, by_customer=True)
            theirs = transcript.append(with_new_turn(state, text), "user", text, key=key, attachments=attached)
            state = runtime.handoffs.customer_wrote(theirs.conversation)
            if not reply or self.owes(state, notice) or (self.has_inbox and state.with_person):
                return Change(state, theirs.messages)
            # It waits out the settle time, so that five photos or a flood of messages are told once.
            state = self.with_notice(state, notice, now() + timedelta(seconds=self.settle))
            details = {"reply_to": state.last_id, "wording": "authored", "key": f"{key}-reply"}
            ours = transcript.append(state, "assistant", reply, **details)
            return Change(ours.conversation, (*theirs.messages, *ours.messages))

        return await self.append_once(known, key, decide)

    async def append_once(
        self, known: Conversation, key: str, decide: Callable[[Conversation], Change]
    ) -> Conversation:
        """Make the change, unless a message with this key is stored already."""

        async def unless_stored(current: Conversation) -> Change | None:
            # The key is looked up after the state was read, so a copy that is stored in between makes the write fail.
            return None if await self.runtime.store.message_with_key(current, key) else decide(current)

        return await self.runtime.conversations.update_reading(known, unless_stored)

    def could_see_question(self, conversation: Conversation, arrival: Arrival) -> bool:
        """Whether they wrote this after the open question had reached the service, and not to an older message."""
        question = conversation.dialogue.question
        if not question or arrival.position is None:
            return False
        owed = [it for it in outbox.on(conversation, self.name) if it.body.get("message_id") == question.asked_in]
        if owed:  # An answer can come before we have noted the post of the question's last part.
            is_on_its_way = len(owed) == 1 and owed[0].attempts == 1
            return is_on_its_way and all(each.channel != self.name for each in conversation.delivery.undelivered)
        link = link_of(conversation)
        return arrival.position >= link.posted_at and arrival.replies_to in (None, link.posted)

    async def refused_later(self, known: Conversation, id: str, reason: str) -> None:
        """Show, once, that the service has given up on a post that it had accepted."""

        def decide(current: Conversation) -> Change | None:
            refused = link_of(current).details.get("refused", [])
            if id in refused:
                return None
            state = with_details(current, refused=[*refused, id][-REFUSALS_KEPT:])
            state = with_problems(state, [Problem("undelivered", state.last_id, now(), "refused")])
            return not_delivered(state, Undelivered(self.name, "refused", False, self.runtime.bot.clean(reason[:300])))

        await self.runtime.conversations.update(known, decide, renew=False)

    # Delivering

    def with_notices(self, before: Conversation, change: Change) -> Conversation:
        after = change.conversation
        for message in change.messages:
            if message.role != "user" and not (message.key or "").startswith(self.key("")):
                for start, end in self._layout(after).parts(message):
                    part = {"type": "message", "message_id": message.id, "start": start, "end": end}
                    after = self.with_notice(after, part)
                for attachment in message.attachments:
                    after = self.with_notice(after, {"type": "file", "message_id": message.id, "id": attachment.id})
        failed = sorted(after.inbox.failures.keys() - before.inbox.failures.keys())
        return self.with_notice(after, {"type": "failure", "message_ids": failed}) if failed else after

    def with_notice(
        self, conversation: Conversation, body: dict[str, Any], due: datetime | None = None
    ) -> Conversation:
        """Add a notice to the outbox, behind any that are on their way."""
        due = max([due or now(), *(each.due for each in outbox.on(conversation, self.name))])
        return outbox.with_notice(conversation, self.name, body, due)

    def owes(self, conversation: Conversation, body: dict[str, Any]) -> bool:
        return any(each.body == body for each in outbox.on(conversation, self.name))

    async def deliver(self, conversation: Conversation, batch: Sequence[Notice]) -> None:
        if not self.is_set_up:
            raise NotSent("unreachable", "this worker is not set up for it")
        posts = list(filter(None, [await self.post_for(conversation, notice) for notice in batch]))
        if posts:
            await self._keep_to(self.chat_rate, label("posts", f"{self.name}/{link_of(conversation).address}"))
            await self._keep_to(self.total_rate, label("posts", self.name))
        sent = await self.send(conversation, _as_one(posts)) if posts else None
        await self.update(conversation, partial(delivered, ids=[notice.id for notice in batch], sent=sent))

    async def _keep_to(self, rate: Rate | None, counter: str) -> None:
        """Raise `NotYet` if one more post would be too many. All workers count together, in the store."""
        if not rate:
            return
        count = await self.runtime.store.count(counter, 1, rate.seconds)
        if count.total > rate.limit:
            raise NotYet(count.seconds_left)

    async def post_for(self, conversation: Conversation, notice: Notice) -> Post | None:
        match notice.body:
            case {"type": "message", "message_id": id, "start": start, "end": end}:
                return self._layout(conversation).post(notice.id, await self._message(conversation, id), start, end)
            case {"type": "file", "message_id": message_id, "id": id}:
                file = await with_data(self.runtime.store, conversation, id)
                return Post(notice.id, "", message=await self._message(conversation, message_id), files=[file])
            case {"type": "text", "text": text}:
                return Post(notice.id, text)
            case {"type": "failure", "message_ids": ids}:
                text = await self._recover(conversation, ids)
                return Post(notice.id, text) if text else None
        return None

    async def _recover(self, conversation: Conversation, ids: Sequence[int]) -> str | None:
        """Start failed turns again where that can help, since nobody there can press Retry. Returns what to tell."""
        runtime = self.runtime
        text = None
        for id in ids:
            code = conversation.inbox.failures.get(id)
            if await self._is_worth_retrying(conversation, id):
                try:
                    receipt = await runtime.queue.receive_again(conversation, await self._message(conversation, id))
                except ThreadkeepError as error:
                    if error.code != "spend_cap":
                        raise
                    return error.message
                runtime.start_answer(receipt)
            elif code:
                text = error_for(runtime.say, conversation, code).message
        return text

    async def _is_worth_retrying(self, conversation: Conversation, id: int) -> bool:
        """Whether the turn failed because its worker or the store was out. A model has had its retries already."""
        code = conversation.inbox.failures.get(id)
        if code != "store_unavailable":
            return code == "interrupted"
        # A store may keep refusing one of the turn's reads or writes, and every try may cost a model call.
        retries = await self.runtime.store.count(label("retries", f"{conversation.id}/{id}"), 1, 86400)
        return retries.total <= RETRIES_AFTER_AN_OUTAGE

    # For both

    def say_to(self, conversation: Conversation) -> Wordings:
        return self.runtime.say.speaking(conversation.customer.language)

    async def update(self, known: Conversation, change: Update) -> Conversation:
        def decide(current: Conversation) -> Change | None:
            changed = change(current)
            return None if changed == current else Change(changed)

        return (await self.runtime.conversations.update(known, decide)).conversation

    @cached_property
    def http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(verify=authorities(), timeout=REQUEST_SECONDS)

    async def request(self, method: str, url: str, **options: Any) -> tuple[int, dict[str, Any]]:
        """Call the service, and return the status and the JSON object of its answer, which is empty if it has none."""
        try:
            response = await self.http.request(method, url, **options)
        except httpx2.TransportError as error:
            raise NotSent("unreachable", f"{self.name} cannot be reached: {type(error).__name__}") from None
        with contextlib.suppress(ValueError, TypeError):
            return response.status_code, {**response.json()}
        return response.status_code, {}

    async def close(self) -> None:
        with contextlib.suppress(KeyError):
            await vars(self).pop("http").aclose()

    def _layout(self, conversation: Conversation) -> Layout:
        config = self.runtime.config.speaking(conversation.customer.language)
        return Layout(conversation, config, self.abilities(conversation), self.markup)

    async def _message(self, conversation: Conversation, id: int) -> Message:
        return (await self.runtime.store.messages(conversation, id - 1, 1))[0]


def link_of(conversation: Conversation) -> Link:
    assert conversation.delivery.link
    return conversation.delivery.link


def with_details(conversation: Conversation, **details: Any) -> Conversation:
    link = link_of(conversation)
    return conversation.with_delivery(link=replace(link, details={**link.details, **details}))


def delivered(conversation: Conversation, ids: Collection[str], sent: Sent | None) -> Conversation:
    """Strike these notices off, and note where in the chat their post stands."""
    rest = outbox.without(conversation, lambda notice: notice.id in ids)
    if not sent or rest == conversation:
        return rest
    link = replace(link_of(rest), posted=sent.id, posted_at=sent.position)
    return outbox.without_failure(rest.with_delivery(link=link), link.channel, retrying=True)


def location(name: str | None, latitude: float, longitude: float) -> str:
    """A place that the customer has shared, as a message."""
    return " ".join(filter(None, ("📍", name, f"({latitude}, {longitude})")))


def _as_one(posts: Sequence[Post]) -> Post:
    message = next((post.message for post in reversed(posts) if post.message), None)
    text = "\n\n".join(post.text for post in posts if post.text)
    return replace(posts[-1], text=text, message=message, files=[file for post in posts for file in post.files])
