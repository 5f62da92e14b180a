"""Requests for a person caught (Bitext), and false alarms and upset customers in real support chats (ABCD).

python -m benchmarks.escalation DATA_DIR
"""

import json
import sys
from pathlib import Path

from threadkeep.language.escalation import is_upset, wants_person

REQUEST = "contact_human_agent"


def bitext(path: Path) -> list[tuple[str, str]]:
    rows, intent = [], ""
    for line in map(str.strip, path.read_text("utf-8").splitlines()):
        if line.startswith("- intent: "):
            intent = line.removeprefix("- intent: ")
        elif line.startswith("- "):
            rows.append((line.removeprefix("- "), intent))
    return rows


def hands_over(messages: list[str]) -> bool:
    """The default trigger: two upset messages among five in a row."""
    upset = list(map(is_upset, messages))
    return any(sum(upset[start : start + 5]) >= 2 for start in range(len(upset)))


def report(what: str, hits: list[bool]) -> None:
    print(f"{what}: {sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.2%})")


def main(data: Path) -> None:
    rows = bitext(data / "bitext/test_customer_service.yml")
    report("Bitext requests caught", [wants_person(text) for text, intent in rows if intent == REQUEST])
    others = [text for text, intent in rows if intent not in (REQUEST, "contact_customer_service")]
    report("Bitext rows on other matters taken for a request", list(map(wants_person, others)))
    lines = (data / "abcd/dev.jsonl").read_text("utf-8").splitlines()
    chats = [[turn["text"] for turn in json.loads(line)["turns"] if turn["party"] == "customer"] for line in lines]
    report("ABCD customer turns taken for a request", [wants_person(text) for chat in chats for text in chat])
    report("ABCD customer turns that are upset", [is_upset(text) for chat in chats for text in chat])
    report("ABCD chats handed over as upset", list(map(hands_over, chats)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
