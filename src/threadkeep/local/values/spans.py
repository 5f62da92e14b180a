"""Finding, in the customer's message, the words that the model has copied for an argument."""

import re
from difflib import SequenceMatcher
from itertools import takewhile

from threadkeep.local.values.numbers import in_digits, number

ALIKE = 0.75
"""How close the model's copy must be to the customer's words. It tends to mend their spelling."""
WIDER = 4
"""How many words on each side may belong to a day or a time, as "next week" does to "Friday"."""
MAX_SEARCHED_WORDS = 60
TAKEN = "\0"
"""Stands for words that another argument has taken."""
WORD = re.compile(r"[^\W_]+(?:[-.,:/][^\W_]+)*")


def find(copy: str, text: str) -> tuple[int, int] | None:
    """Where the copy is in the text, or else the words that are most like it."""
    edges = r"(?<![a-z\d])" * copy[0].isascii(), r"(?![a-z\d])" * copy[-1].isascii()
    if exact := re.search(edges[0] + re.escape(copy) + edges[1], text, re.IGNORECASE):
        return exact.span()
    words, length = list(re.finditer(r"\w(?:[^\s\0]*\w)?", text)), len(copy.split())
    spans = [
        (first.start(), last.end())
        for more in range(max(length - 2, 0), length + 1)
        for first, last in zip(words, words[more:], strict=False)
    ]

    def likeness(span: tuple[int, int]) -> float:
        return SequenceMatcher(None, copy.casefold(), text[slice(*span)].casefold()).ratio()

    best = max((span for span in spans if TAKEN not in text[slice(*span)]), key=likeness, default=None)
    return best if best and likeness(best) >= ALIKE else None


def words_for(kind: str, text: str) -> list[str]:
    """A short name of a day is an ordinary word in some language ("so", "sat"), and so is an ordinal ("second")."""
    words = WORD.findall(text)
    if kind != "day":
        return words
    return [word for word in words[:MAX_SEARCHED_WORDS] if len(word) > 4 and in_digits(word, "en") == word]


def widenings(text: str, start: int, end: int, barred: str) -> list[str]:
    """The words with their neighbours in the same clause, longest first, up to a number that is in `barred`."""
    barred_words = set(WORD.findall(barred.casefold()))

    def may_join(word: str) -> bool:
        is_number = number(word, ["en"]) is not None or re.search(r"\d", word)
        return not is_number or barred_words.isdisjoint(WORD.findall(word.casefold()))

    before = list(takewhile(may_join, re.split(r"[,.;!?\0]", text[:start])[-1].split()[:-3:-1]))[::-1]
    rest = re.sub(r"^,(?= (?:\w+ )?\d)", "", text[end:])  # The comma of "Friday, March 15" ends no clause.
    after = list(takewhile(may_join, re.split(r"[,;!?\0]|\.(?!m)", rest)[0].split()[:WIDER]))
    found = [
        " ".join((*before[left:], text[start:end], *after[:right]))
        for left in range(len(before) + 1)
        for right in range(len(after) + 1)
    ]
    return sorted(found, key=len, reverse=True)
