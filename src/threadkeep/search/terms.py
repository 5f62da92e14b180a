"""The words of a text that are worth searching by, in any script."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import regex
import Stemmer

from threadkeep.core.cleaning import normalized

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(rf"(?V1)([[{UNSPACED}]&&[\p{{L}}\p{{M}}]]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]{{1,40}})")
_LETTER = regex.compile(r".\p{M}*")
# Marks that people often leave out, and joiners. In other scripts a mark is a vowel, and part of the word.
_OPTIONAL = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+|[\u00ad\u0640\u200c-\u200f]")
_OTHER_DIGIT = regex.compile(r"(?V1)[\d--0-9]")
_STEMMED = regex.compile(
    r"(?P<arabic>\p{Arabic})|(?P<russian>\p{Cyrillic})|(?P<greek>\p{Greek})|(?P<hindi>\p{Devanagari})|(?P<english>)"
)
_FUNCTION_WORDS = """
a about after again all also am an and any are aren as at be because been before being both but by can cannot could
couldn d did didn do does doesn doing don for from had has hasn have haven having he her here hers him his how i if im
in into is isn it its just ll m me mine more most much my no nor not of on once only or other our ours re s she should
so some such t than that the their them then there these they this those to too u us ve very was wasn we were what
whats when where which while who whom whose why will with would wouldn you your yours
"""
_COURTESIES = """
ah alright awesome bye cheers cool excellent fine good goodbye got great haha hello hey hi hmm lol lot nice nope oh ok
okay perfect please pls sorry sounds sure thank thanks thx wow yeah yep yes 谢谢 你好 好的 再见
"""
_SKIPPED = frozenset(_FUNCTION_WORDS.split())
_POLITE = frozenset(_COURTESIES.split())


def folded(text: str) -> str:
    """The text as any keyboard would give it: in lower case, with ASCII digits, and without optional accents."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", normalized(normalized(text).casefold(), "NFD")).replace("ı", "i")
    return normalized(with_ascii_digits(bare))


def with_ascii_digits(text: str) -> str:
    return _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), text)


def words(text: str) -> list[str]:
    """The folded words, less English function words. Scripts without spaces give each pair of letters."""
    found: list[str] = []
    for run, word in _WORD.findall(folded(text)):
        if letters := run and _LETTER.findall(run):
            found += ["".join(letters[start : start + 2]) for start in range(max(1, len(letters) - 1))]
        elif word not in _SKIPPED:
            found.append(word)
    return found


def subject_words(text: str) -> list[str]:
    """The words that say what a message is about: none for "ok, thanks"."""
    return [word for word in words(text) if word not in _POLITE]


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """By the stemmer of its script's most common language, since a word alone does not say which it is in."""
    script = _STEMMED.match(word)
    # A stemmer may not be shared between threads, and costs little to make.
    return str(Stemmer.Stemmer(script and script.lastgroup, 0).stemWord(word))


def mentions(texts: Iterable[str], words: str) -> int:
    """How many of the texts have these words whole, in any letter case: "Ed" is in "Ed's", and not in "asked".

    Unicode's rules for the edges of words keep "I'm" and "4.5" in one piece, and serve scripts that have no spaces.
    """
    sought = _spelling(words)
    pattern = regex.compile(rf"\b{regex.escape(sought)}(?:'s)?\b", regex.WORD)
    return sum(sought in text and bool(pattern.search(text)) for text in map(_spelling, texts))


def _spelling(text: str) -> str:
    return " ".join(folded(text).replace("’", "'").replace(":", " : ").split())
