"""Intents and articles across languages, on xSID and XQuAD, and how often a message's language is told right.

python -m benchmarks.languages DATA_DIR [STEP [FIRST]] [--translations FILE]
"""

import argparse
import json
import tempfile
from pathlib import Path

import tomli_w

from threadkeep.bot.config import load_config
from threadkeep.core.conversation import Conversation, now
from threadkeep.knowledge.indexes import Indexes
from threadkeep.language.detection import after_message

EXAMPLES, TOP, TOKENS = 10, 3, 2000
SERVED = ["en", "es", "fr", "de", "pt", "ar", "tr", "zh", "hi"]


def indexed(folder: Path, **bot: object) -> Indexes:
    (folder / "bot.toml").write_text(tomli_w.dumps({"name": "Desk", **bot}), "utf-8")
    indexes = Indexes(load_config(folder), folder / "cache", recall=False)
    indexes.load()
    return indexes


def report(name: str, right: list[bool]) -> None:
    print(f"{name}: {sum(right) / len(right):.1%} of {len(right)}", flush=True)


def intents(xsid: dict, folder: Path, part: slice) -> None:
    examples: dict[str, list[str]] = {}
    for text, intent in xsid["examples"]:
        examples.setdefault(intent, []).append(text)
    declared = {intent: {"examples": texts[:EXAMPLES]} for intent, texts in examples.items()}
    for served in (["en"], SERVED):
        router = indexed(folder, intents=declared, languages=served).router
        for language in filter(xsid["tests"].__contains__, served):
            right = [router.classify(text).intent == intent for text, intent in xsid["tests"][language][part]]
            report(f"xsid, a bot in {len(served)} language(s), {language}", right)


def articles(xquad: dict, folder: Path, part: slice) -> None:
    (folder / "knowledge").mkdir()
    for number, each in enumerate(xquad["en"]):
        (folder / "knowledge" / f"{number}.txt").write_text(each["text"], "utf-8")
    for served in (["en"], SERVED):
        indexes = indexed(folder, languages=served)
        for language in filter(xquad.__contains__, served):
            right = [
                f"{number}.txt" in [it.source.file for it in indexes.passages(text, (), TOKENS)][:TOP]
                for number, text in list(enumerate(each["question"] for each in xquad[language]))[part]
                if text
            ]
            if right:
                report(f"xquad, a bot in {len(served)} language(s), {language}", right)


def detection(messages: dict[str, list[str]], folder: Path) -> None:
    """Each is a conversation's first message. A bot that does not serve its language should answer in English."""
    for served in (SERVED, ["en", "fr", "pt"]):
        (folder / "bot.toml").write_text(tomli_w.dumps({"name": "Desk", "languages": served}), "utf-8")
        bot, new = load_config(folder), Conversation("", "", now(), now())
        for language, texts in messages.items():
            wanted = language if language in served else "en"
            found = [after_message(bot, new, text).customer.language or "en" for text in texts]
            report(f"{language} taken for {wanted}", [each == wanted for each in found])


def main(data: Path, step: int, first: int, translations: Path | None) -> None:
    xsid, xquad = (json.loads((data / name / f"{name}.json").read_bytes()) for name in ("xsid", "xquad"))
    messages = {language: [each["question"] for each in rows] for language, rows in xquad.items()}
    messages |= {language: [text for text, _ in rows] for language, rows in xsid["tests"].items()}
    if translations:
        xquad |= json.loads(translations.read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        detection({language: texts[first::step] for language, texts in messages.items()}, Path(scratch))
        intents(xsid, Path(scratch), slice(first, None, step))
        articles(xquad, Path(scratch), slice(first, None, step))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("step", type=int, nargs="?", default=1, help="Take only every STEP-th message.")
    parser.add_argument("first", type=int, nargs="?", default=0, help="The first message to take.")
    parser.add_argument(
        "--translations",
        type=Path,
        help="XQuAD's questions in more languages, in the order and form of xquad.json. An untranslated one is empty.",
    )
    main(**vars(parser.parse_args()))
