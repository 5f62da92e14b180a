"""The words of a text that are worth searching by."""

import re
from functools import lru_cache

import Stemmer

from threadkeep.cleaning import normalized

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]{{1,40}})")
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


def words(text: str) -> list[str]:
    """The words in lower case, less function words. Scripts without spaces give each pair of characters."""
    found: list[str] = []
    for run, word in _WORD.findall(normalized(text).casefold()):
        if run:
            found += [run[start : start + 2] for start in range(max(1, len(run) - 1))]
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
    # A stemmer may not be shared between threads, and costs little to make.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))
