"""Matching what has to match to the letter: a product code, a section's number, or an error message."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from threadkeep.core.cleaning import normalized
from threadkeep.search.terms import with_ascii_digits, words

_TOKEN = re.compile(r"[a-z0-9]+(?:[-‐‑–_./][a-z0-9]+)*")
_QUOTED = re.compile(r"""["“„«`]([^"“”«»`]+)["”“»`]|(?<!\w)['‘](.+?)['’](?!\w)""")
_PART = (
    r"(?:§|\b(?:section|clause|article|art\.|paragraph|chapter|item|point|step|rule|abschnitt|ziffer|punkt|artikel"
    r"|secci[oó]n|seção|cláusula|artículo|artigo|apartado|punto|ponto|chapitre)|(?:قسم|بند|مادة|فقرة)) ?"
)
_DOTTED = r"\d{1,2}(?:\.\d{1,2})+"
_NUMBER = r"\d{1,3}(?:\.\d\d?)*|(?<= )[IVX]{2,}"
_END = r"(?![\w%]|[.,]\d| ?[$€£%])"
# Where a text has a section of that number: at the start of a heading, a line or a table's row.
_NUMBERED = re.compile(
    rf"(?im)(?:^[ |]*|: )(?:{_PART}({_NUMBER}){_END}|({_DOTTED})\.?(?= [^\d$€£%])|(\d{{1,3}})\.(?= ))"
)
_REFERENCE = re.compile(rf"(?i){_PART}({_NUMBER}){_END}")
_BARE_REFERENCE = re.compile(rf"(?<![\w$€£.,])({_DOTTED}){_END}")
_UNSURE = 0.5
"""What a number such as 2.5 counts for with no word such as "section" before it, since it may be an amount."""
_LEAST_WORDS, _ENOUGH_WORDS = 3, 6


class Codes:
    """Which texts hold each code, however it is punctuated: KT-200, kt200 and KT 200 are one.

    A section's number is a code too, and is held only by the text that it opens.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._rows: defaultdict[str, list[int]] = defaultdict(list)
        for row, text in enumerate(texts):
            numbers = {f"§{''.join(found).lower()}" for found in _NUMBERED.findall(with_ascii_digits(text))}
            for code in _codes(text) | numbers:
                self._rows[code].append(row)

    def holding(self, question: str) -> Iterator[tuple[list[int], float]]:
        """For each of the question's codes that is known, the texts that hold it, and how surely it is a code."""
        plain = with_ascii_digits(question)
        codes = {f"§{number}": _UNSURE for number in _BARE_REFERENCE.findall(plain)}
        codes |= {f"§{number.lower()}": 1 for number in _REFERENCE.findall(plain)}
        codes |= dict.fromkeys(_codes(question), 1)
        return ((self._rows[code], sureness) for code, sureness in codes.items() if code in self._rows)


def _codes(text: str) -> set[str]:
    """The words that mix letters with digits, or are joined by underscores or dots as no prose is."""
    plain = normalized(text)
    spaced = re.findall(r"\b[A-Z]{1,4} \d{2,}[A-Z]?\b", plain)
    found = (token for token in _TOKEN.findall(plain.lower()) if not token.isalpha() and _is_code(token))
    return {re.sub(r"[\W_]", "", token.lower()) for token in (*found, *spaced)}


def _is_code(token: str) -> bool:
    if re.fullmatch(r"\d{1,4}(?:[.]\d\d?)?|\d{1,2}-?[a-z]+|[a-z]\d|[a-z]\.[a-z]", token):  # 30, 4.50, 30-day, 6pm, e.g.
        return False
    return bool(re.search(r"[\d_.]", token))


def quotation(question: str, text: str) -> float:
    """From 0 to 1, how surely the question quotes the text: by its longest run of words, or its quotation marks."""
    asked = _words(question)
    held = f" {' '.join(_words(text))} "
    for marked in _QUOTED.finditer(question):
        quoted = _words(marked[1] or marked[2])
        if len(quoted) > 1 and f" {' '.join(quoted)} " in held:
            return 1
    longest = end = 0
    for start in range(len(asked)):
        end = max(end, start)
        while end < len(asked) and f" {' '.join(asked[start : end + 1])} " in held:
            end += 1
        if end - start >= _LEAST_WORDS and len(words(" ".join(asked[start:end]))) > 1:
            longest = max(longest, end - start)
    return longest and min(1, (longest - _LEAST_WORDS + 1) / (min(len(asked), _ENOUGH_WORDS) - _LEAST_WORDS + 1))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
