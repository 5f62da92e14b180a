"""Writing a stored conversation as a test."""

from typing import Any

import tomli_w

from threadkeep.core.conversation import Conversation, Trace, User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_message
from threadkeep.stores.records import decode


async def as_script(store: Store, conversation: Conversation) -> str:
    """A test that expects what happened. Wordings vary, so what a reply must contain is left for the owner to add."""
    stored = await store.derived(conversation, "trace", 1, conversation.last_id)
    turns: dict[int, dict[str, Any]] = {}
    decided = set()
    async for message in each_message(store, conversation):
        if message.role == "user" and message.text_with_attachments.strip():
            said = {"say": message.text, "attach": [attachment.name for attachment in message.attachments]}
            turns[message.id] = {key: value for key, value in said.items() if value}
        elif message.is_news and (run := conversation.run(message.news_of)) and run.approval and run.approval.by:
            if run.id not in decided:  # Later news of it is no decision.
                turns[message.id] = {"staff": "approve" if run.approval.approved else "decline"}
            decided.add(run.id)
        elif message.reply_to in turns and message.id in stored:
            trace = decode(Trace, stored[message.id])
            runs = [run for run in trace.runs if run.reached_its_tool]
            tools = [run.tool for run in runs]
            sources = [source.title for source in message.sources]
            turns[message.reply_to] |= {"intent": trace.intent, "tools": tools, "sources": sources}
            for run in (run for run in runs if run.changes):
                given = {name: value for name, value in run.arguments.items() if isinstance(value, str | int | float)}
                turns[message.reply_to].setdefault("calls", {}).setdefault(run.tool, []).append(given)
            turns[message.reply_to] |= {"status": "waiting"} if trace.plan == "hand_over" else {}
    if not turns:
        raise ThreadkeepError("invalid_request", "that conversation has no message from its user")
    for name, fact in conversation.facts.items():
        if fact.message_id in turns and not fact.picked:
            turns[fact.message_id].setdefault("facts", {})[name] = fact.value
    script: dict[str, Any] = {"name": conversation.title or conversation.id, "now": conversation.created_at}
    script |= {} if User(conversation.user).guest else {"user": conversation.user}
    script |= {"attributes": dict(conversation.customer.attributes)} if conversation.customer.attributes else {}
    script |= {"persona": conversation.persona} if conversation.persona else {}
    return tomli_w.dumps({"conversations": [script | {"turns": list(turns.values())}]})
