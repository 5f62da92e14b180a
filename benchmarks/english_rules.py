"""How much hand-written English the source matches messages and replies against.

    python -m benchmarks.english_rules [SOURCE_DIR]

It counts the words in regular expressions, in lists of words, and in the phrase files, in the packages that read a
message or check a reply. Authored wordings, prompts, docstrings and comments are not rules, and are left out.
"""

import ast
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

NOT_ABOUT_LANGUAGE = ("bot", "channels", "cli", "desk", "lab", "models", "server", "stores", "settings.py")
RULE_FILES = ("phrases.toml", "lexicon.toml")
SYNTAX = re.compile(r"\\[a-zA-Z]|\(\?P?<\w+>|<\w+>|\{[\w.()]+\}|\[[^\]]*\]|\s#\s.*")
PATTERN = re.compile(r"\w\||\\b|\(\?|\|\w")


def in_python(file: Path) -> Iterator[str]:
    tree = ast.parse(file.read_text("utf-8"))
    documentation = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in documentation:
            is_word_list = len(node.value.split()) > 8 and not re.search(r"[A-Z.,;:]", node.value)
            if PATTERN.search(node.value) or is_word_list:
                yield node.value


def in_toml(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from in_toml(each)


def main(source: Path) -> None:
    counts = {}
    for file in sorted(source.rglob("*")):
        name = file.relative_to(source)
        if name.parts[0] in NOT_ABOUT_LANGUAGE or not (file.suffix == ".py" or file.name in RULE_FILES):
            continue
        texts = in_python(file) if file.suffix == ".py" else in_toml(tomllib.loads(file.read_text("utf-8")))
        counts[name] = sum(len(re.findall(r"[A-Za-z]{2,}", SYNTAX.sub(" ", text))) for text in texts)
    for name, words in counts.items():
        if words:
            print(f"{words:6,} {name}")
    print(f"{sum(counts.values()):6,} words in all")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "src/threadkeep"))
