"""One request of a chat client: finding its conversation, storing its new message once, and wording the answer."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from threadkeep.channels import threads
from threadkeep.channels.completions import places
from threadkeep.channels.completions.places import Place
from threadkeep.channels.completions.shapes import Answer, Said
from threadkeep.conversations import transcript
from threadkeep.conversations.attributes import Values
from threadkeep.conversations.begin import PastMessage
from threadkeep.conversations.channels import with_question_unseen
from threadkeep.conversations.queue import Admit, Receipt
from threadkeep.core.conversation import GUEST_PREFIX, Conversation, Message, Trace, Turn, Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import decode, label

OPERATOR_REPLIES_SHOWN = 50
_EXCERPTS = "\n\n<context>\n"


@dataclass(frozen=True)
class Exchange:
    runtime: Runtime
    said: Sequence[Said]
    """The history as the client has it. It ends with the user's new message, or with a reply to be continued."""
    excerpts: str
    user: str | None
    """None when the owner calls for nobody in particular. Each conversation then has a guest of its own."""
    chat: str | None
    """The caller's own id for the chat."""
    key: str | None
    is_retry: bool
    may_import: bool
    attributes: Values | None
    network: str
    admit: Admit
    admit_conversation: Callable[[], Awaitable[None]]
    opening: str = ""
    """What parts the answer from the text that the client will add it to."""

    async def start(self) -> asyncio.Task[Answer]:
        """Store the message, and start its turn, which runs to its end whether or not the client waits."""
        if self.said[-1].role == "assistant":
            return await self._continue()
        transcript.checked(self.said[-1].text, str, self.said[-1].files)  # Before a conversation is begun for it.
        receipt = await (self._in_named_chat() if self.chat else self._by_history())
        return self.runtime.engine.start(self._answer(receipt))

    async def ends_rightly(self) -> bool:
        """Whether it ends with the user's message or a real reply of the bot, as a named chat is trusted to know."""
        if self.said[-1].role == "user" or self.chat:
            return True
        return bool(await places.at(self.runtime, places.fingerprint(self.user, self.said)))

    async def _continue(self) -> asyncio.Task[Answer]:
        """Go on with a reply that ran out of room. After any other, "go on" might be taken for a yes."""
        for language in self.runtime.bot.language_codes:
            say = self.runtime.say.speaking(language)
            if self.said[-1].text.rstrip().endswith(say("cut_short")):
                said = [*self.said, Said(role="user", text=say("go_on"))]
                return await replace(self, said=said, excerpts="", opening="\n\n").start()
        return self.runtime.engine.start(asyncio.sleep(0, Answer("")))

    async def _in_named_chat(self) -> Receipt:
        """A chat that is new to us may have a history, as when it is a copy of another."""
        name = chat_name(self.user, self.chat)
        text = self.said[-1].text
        history = [it for it in self.said[:-1] if it.role == "user" or self.may_import]
        begin = partial(self._begin, history, hidden=True)
        conversation = await threads.find_or_begin(self.runtime.conversations, name, begin)
        if conversation.user != (self.user or conversation.user):  # It was a guest's, and has moved to an account.
            raise ThreadkeepError("not_found")
        key = self.key or (places.fingerprint(self.user, self.said) if len(self.said) > 1 else None)
        attachments = await self._attach(conversation, self.said[-1:])
        if not key and (repeated := await self._repeated(conversation, text, attachments)):
            return await self.runtime.queue.receive_again(conversation, repeated)
        return await self._receive(conversation, text, attachments, key)

    async def _repeated(self, conversation: Conversation, text: str, attachments: list[str]) -> Message | None:
        """The stored message that this resends. The same words twice are two messages, unless something shows it."""
        last = next((each for each in reversed(await self.runtime.recent(conversation)) if each.role == "user"), None)
        if not last or last.text != self.runtime.bot.clean(text) or [it.id for it in last.attachments] != attachments:
            return None
        unanswered = last.id in conversation.inbox.failures or any(
            it.message_id == last.id for it in conversation.inbox.queue
        )
        changed = conversation.changes_for(last.id)
        return last if self.is_retry or unanswered or (changed and not conversation.dialogue.question) else None

    async def _by_history(self) -> Receipt:
        new = list(takewhile(lambda each: each.role == "user", reversed(self.said)))[::-1]
        history = self.said[: -len(new)]
        opening = places.fingerprint(self.user, self.said, self.key)
        is_retry = self.is_retry or bool(self.key)
        known = await places.at(self.runtime, places.fingerprint(self.user, history)) if history else []
        begun = await places.at(self.runtime, opening) if is_retry else []
        for place in (*begun, *places.likeliest_first(known, anonymous=not self.user, is_retry=is_retry)):
            try:
                return await self._receive_at(place, new)
            except ThreadkeepError as error:
                if error.code != "conflict":  # That conversation went on with another message.
                    raise
        # Words that the client puts in the bot's mouth would count as grounds for later replies.
        conversation = await self._begin([it for it in history if it.role == "user" or known or self.may_import])
        if known:
            conversation = await self._with_changes_of(known, conversation)
        place = Place(conversation, 0)
        await places.add(self.runtime, opening, self.user, place, places.RETRIES_LAST)
        return await self._receive_at(place, new)

    async def _receive_at(self, place: Place, new: Sequence[Said]) -> Receipt:
        """A client keeps a message that got no answer, and sends it again in front of the next."""
        stored = 0
        store = self.runtime.store
        while stored < len(new) - 1:
            message = await store.message_with_key(place.conversation, place.key(stored))
            if not message or message.text != self.runtime.bot.clean(new[stored].text):
                break
            stored += 1
        text = "\n\n".join(each.text for each in new[stored:] if each.text)
        attachments = await self._attach(place.conversation, new[stored:])
        return await self._receive(place.conversation, text, attachments, place.key(stored))

    async def _attach(self, conversation: Conversation, said: Sequence[Said]) -> list[str]:
        """Store their files, and return the ids. One that is sent again has the id that it had."""
        add = partial(self.runtime.uploads.add, conversation, network=self.network)
        return [(await add(file.decoded(), file.filename)).id for each in said for file in each.files]

    async def _receive(
        self, conversation: Conversation, text: str, attachments: Sequence[str], key: str | None
    ) -> Receipt:
        text = await self._with_excerpts(conversation, text, key)
        with_attributes = await self.runtime.attributes.given(self.attributes)

        def as_the_client_saw_it(current: Conversation) -> Conversation:
            shown = next((each.text for each in reversed(self.said) if each.role == "assistant"), "")
            asked = current.dialogue.question.text if current.dialogue.question else ""
            seen = len(self.said) == 1 or places.squashed(asked) in places.squashed(shown)
            return with_attributes(current if seen else with_question_unseen(current))

        return await self.runtime.queue.receive(
            conversation,
            text,
            key,
            self.admit,
            attachments=attachments,
            network=self.network,
            prepare=as_the_client_saw_it,
        )

    async def _with_excerpts(self, conversation: Conversation, text: str, key: str | None) -> str:
        """The text with any excerpts. The answer to a question goes without, so that a yes stays a plain yes."""
        if not self.excerpts:
            return text
        earlier = await self.runtime.store.message_with_key(conversation, key) if key else None
        if earlier and earlier.text.partition(_EXCERPTS)[0] == self.runtime.bot.clean(text):
            return earlier.text
        question = conversation.dialogue.question
        if question and question.kind != "fact":
            return text
        return f"{text}{_EXCERPTS}{self.excerpts}\n</context>"

    async def _begin(self, history: Sequence[PastMessage], *, hidden: bool = False) -> Conversation:
        await self.admit_conversation()
        user = self.user or GUEST_PREFIX + secrets.token_hex(12)
        return await self.runtime.starter.begin(user, None, history, hidden=hidden)

    async def _with_changes_of(self, origins: Sequence[Place], branch: Conversation) -> Conversation:
        """An edit starts a branch, in which the changes that the shared history led to still count as made."""
        made = [
            run
            for place in origins
            for run in place.conversation.dialogue.runs
            if run.changes and (run.message_id or 0) <= (place.followed_by.id if place.followed_by else place.after)
        ]
        runs = tuple(
            replace(run, id=f"before-{n}", message_id=None, whole_in=None, approval=None) for n, run in enumerate(made)
        )
        return (
            await self.runtime.conversations.update(branch, lambda it: Change(it.with_dialogue(runs=runs)))
        ).conversation

    async def _answer(self, receipt: Receipt) -> Answer:
        runtime = self.runtime
        turn = await runtime.engine.answer(receipt)
        conversation = turn.conversation
        reply = turn.reply
        theirs = await self._unasked(turn)
        say = runtime.say.speaking(conversation.customer.language)
        parts = [
            say("from_operator", name=each.author, text=each.text_with_attachments) if each.author else each.text
            for each in theirs
        ]
        text = "\n\n".join([*parts, reply.text_with_options] if reply else parts) or say("passed_on")
        if theirs:
            await runtime.customer.mark_seen(conversation, theirs[-1].id)
        if not self.chat:
            question = conversation.dialogue.question
            place = Place(conversation, turn.message.id, confirming=bool(question and question.kind == "confirm"))
            name = places.fingerprint(self.user, [*self.said, Said(role="assistant", text=text)])
            await places.add(runtime, name, self.user, place, runtime.settings.ttl)
        traces = await runtime.store.derived(conversation, "trace", reply.id, reply.id) if reply else {}
        return Answer(
            self.opening + text, sum((decode(Trace, each).usage for each in traces.values()), Usage()), conversation
        )

    async def _unasked(self, turn: Turn) -> list[Message]:
        """Operators' replies, announcements and news since the last answered request. They cannot be sent sooner."""
        count = min(OPERATOR_REPLIES_SHOWN, turn.message.id - 1)
        before = await self.runtime.store.messages(turn.conversation, turn.message.id - 1 - count, count)
        since = takewhile(
            lambda each: each.role != "user" or each.id in turn.conversation.inbox.failures, reversed(before)
        )
        return [each for each in since if each.is_unasked][::-1]


def chat_name(user: str | None, chat: str | None) -> str:
    return label("chat", json.dumps([user, chat]))
