"""Facts caught by code alone, in real support chats (ABCD) and in answers to a request for a name (MultiDoGO).

    python -m benchmarks.facts DATA_DIR

Each set is reported in halves: the rules were developed on the first and never shown the second.
"""

import csv
import json
import re
import sys
from collections import Counter
from pathlib import Path

from threadkeep.bot.definition import FactRule
from threadkeep.memory.capture import capture

RULES = {
    "order_id": FactRule(pattern=re.compile(r"\d{10}"), description="order number"),
    "email": FactRule(kind="email"),
    "customer_name": FactRule(kind="name"),
}


def facts_at_the_end(chat: dict) -> dict[str, str]:
    known: dict[str, str] = {}
    said: list[str] = []
    answered = False
    for turn in chat["turns"]:
        if turn["party"] == "agent":
            said, answered = [turn["text"]] if answered else [*said, turn["text"]], False
        elif turn["party"] == "customer":
            question = "\n".join(said[-1:] if answered else said)
            found = capture(RULES, turn["text"], question=question, known=known)
            known |= {name: values[0] for name, values in found.items()}
            answered = True
    return known


def report_abcd(half: str, chats: list[dict]) -> None:
    right, labelled, wrong_chats = Counter(), Counter(), 0
    for chat in chats:
        known = facts_at_the_end(chat)
        truth = {name: value for name, value in chat["facts"].items() if name in RULES}
        correct = {name for name, value in truth.items() if known.get(name, "").lower() == value.lower()}
        labelled.update(truth.keys())
        right.update(correct)
        wrong_chats += any(name in known and name not in correct for name in truth)
    shares = ", ".join(f"{name} {right[name] / labelled[name]:.1%} of {labelled[name]}" for name in RULES)
    print(f"ABCD, {half}: {shares}; a wrong value in {wrong_chats / len(chats):.1%} of {len(chats)} chats")


def multidogo(path: Path) -> list[tuple[str, str]]:
    """Each customer turn with the words labelled as a name, if any."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    turns = []
    for row in rows:
        tokens = zip(row["utterance"].split(), row["slot-labels"].split(), strict=False)
        turns.append((row["utterance"], " ".join(token for token, label in tokens if label == "name")))
    return turns


def name_in(text: str, question: str) -> str:
    return capture(RULES, text, question=question).get("customer_name", ("",))[0]


def letters(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def report_multidogo(half: str, turns: list[tuple[str, str]]) -> None:
    answers = [(letters(name_in(text, "May I have your name?")), letters(name)) for text, name in turns if name]
    right = sum(found == name for found, name in answers) / len(answers)
    missed = sum(not found for found, _ in answers) / len(answers)
    unasked = [bool(name_in(text, "")) for text, name in turns if not name]
    print(
        f"MultiDoGO, {half}: {right:.1%} of {len(answers)} names right, {missed:.1%} missed;"
        f" unasked, a name is found in {sum(unasked) / len(unasked):.1%} of {len(unasked)} turns labelled with none"
    )


def main(data: Path) -> None:
    chats = [json.loads(line) for line in (data / "abcd/dev.jsonl").read_text("utf-8").splitlines()]
    domains = [multidogo(path) for path in sorted((data / "multidogo").glob("*.tsv"))]
    for half, rows in (("first half", lambda x: x[: len(x) // 2]), ("second half", lambda x: x[len(x) // 2 :])):
        report_abcd(half, rows(chats))
        report_multidogo(half, [turn for turns in domains for turn in rows(turns)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
