"""Reading a conversation as releases 1.0 and 1.1 stored it. It takes the present form when it is next written."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from threadkeep.core.conversation import Conversation

_GROUPS = {
    "retention": ("expires_at", "restored_at", "importing"),
    "inbox": ("queue", "failures"),
    "memory": ("marks", "indexed", "embedder", "folding_until", "promises", "rules_digest"),
    "dialogue": ("matter", "question", "tasks", "runs", "strain"),
    "review": ("intents", "problems", "last", "logged", "handoffs"),
    "customer": ("language", "timezone", "attributes", "sealed", "address", "emailed", "page", "unread"),
    "delivery": ("outbox", "undelivered", "link"),
}
_RENAMED = {"matter": "topic", "strain": "triggers"}


def upgraded(stored: Any) -> Any:
    """The stored JSON of a conversation, in the present form. Until 2.0 all of its fields stood side by side."""
    if not isinstance(stored, dict) or not stored.keys().isdisjoint(_GROUPS):
        return stored
    old = dict(stored)
    try:
        unanswered = [
            {"kind": "unanswered", "message_id": id, "at": old["updated_at"]} for id in old.pop("unmatched", ())
        ]
        old["problems"] = [*unanswered, *old.get("problems", ())]
        old["marks"] = {"window_start": old.pop("window_start", 1)}
        old["tasks"] = old.get("tasks") or _open_task(old)
        thread = old.pop("thread", None)
        if thread:
            old["link"] = _link(thread)
            old["outbox"] = _with_open_ends(old.get("outbox", []))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("the conversation is damaged") from error
    groups = {
        group: {_RENAMED.get(name, name): old.pop(name) for name in names if name in old}
        for group, names in _GROUPS.items()
    }
    return old | groups


def _open_task(old: dict[str, Any]) -> list[dict[str, Any]]:
    """Release 1.0 had no tasks. It stored only the open question and its intent, and kept every value as a fact."""
    question = old.get("question") or {}
    asked_in = question.get("asked_in", 0)
    run = question.get("run")
    if run:
        return [{"tool": run["tool"], "arguments": run["arguments"], "message_id": asked_in}]
    if not (old.get("matter") and (question.get("fact") or question.get("kind") == "confirm")):
        return []
    facts = old.get("facts", {})
    given = {name: fact["value"] for name, fact in facts.items() if not (fact.get("picked") or fact.get("also"))}
    task = {"tool": None, "intent": old["matter"], "arguments": given, "awaits": question.get("fact")}
    return [task | {"message_id": asked_in}]


def _link(thread: dict[str, Any]) -> dict[str, Any]:
    """Release 1.1 had one channel, Chatwoot, and stored its thread in fields of its own."""
    posted = thread.get("posted", 0)
    details = {
        "inbox": thread.get("channel", ""),
        "status": thread.get("status", "pending"),
        "position": thread.get("position", 0),
    }
    address = f"{thread['account']}/{thread['id']}"
    return {"channel": "chatwoot", "address": address, "details": details, "posted": str(posted), "posted_at": posted}


def _with_open_ends(outbox: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The last part of a message is now the one that has no end."""
    last_parts = {it["body"]["message_id"]: it["id"] for it in outbox if "end" in it["body"]}
    return [it | {"body": it["body"] | {"end": None}} if it["id"] in last_parts.values() else it for it in outbox]


StoredConversation = Annotated[Conversation, BeforeValidator(upgraded)]
