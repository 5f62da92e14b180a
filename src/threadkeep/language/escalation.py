"""What a message says about wanting a person. Words alone decide, so this works with no model and no embedder."""

import re
from difflib import get_close_matches
from functools import lru_cache

from threadkeep.language.phrases import OFTEN_MISTYPED, bare, phrase, plain
from threadkeep.search.terms import subject_words

_SHORT = 100
_CLAUSE_END = re.compile(r" [?,.] | but ")


def wants_person(text: str) -> bool:
    """Whether the user asks for a person now, rather than declining one or telling of one."""
    words = " ".join(map(_respell, plain(text).split()))
    if not phrase("hint_of_person").search(words):
        return False
    words = phrase("not_our_person").sub("x", words)
    if phrase("only_a_person").fullmatch(bare(words)):
        return True
    return any(_requests_person(clause.strip("?,. ")) for clause in _CLAUSE_END.split(words))


def only_wants_person(text: str) -> bool:
    """Whether it is a short request for a person, and says nothing else."""
    return (
        len(text) <= _SHORT
        and wants_person(text)
        and _says_no_more("request_for_person", "calls_for_person", "only_a_person", text=text)
    )


def only_asks_if_bot(text: str) -> bool:
    return len(text) <= _SHORT and asks_if_bot(text) and _says_no_more("asks_if_bot", text=text)


def asks_if_bot(text: str) -> bool:
    return bool(phrase("asks_if_bot").search(plain(text)))


def is_upset(text: str) -> bool:
    """Anger, insults, swearing or exasperation. A plain account of a problem is none of these."""
    words = phrase("not_upset").sub("x", plain(text))
    return bool(phrase("upset").search(words))


def wants_bot(text: str) -> bool:
    """Whether a user who is waiting for a person withdraws the request."""
    words = plain(text)
    return (
        bool(phrase("wants_bot").search(words)) and not phrase("keeps_waiting").search(words) and not wants_person(text)
    )


def _says_no_more(*names: str, text: str) -> bool:
    rest = " ".join(map(_respell, plain(text).split()))
    for name in names:
        rest = phrase(name).sub("", rest)
    return all(phrase("around_a_request").fullmatch(word) for word in subject_words(rest))


def _requests_person(clause: str) -> bool:
    if phrase("calls_for_person").fullmatch(clause):
        return True
    requests = phrase("request_for_person").finditer(clause)
    return any(not phrase("cancels_request").search(clause[: request.start()].rstrip()) for request in requests)


@lru_cache(4096)
def _respell(word: str) -> str:
    if not 4 <= len(word) <= 16:
        return word
    for meant in OFTEN_MISTYPED:
        if sorted(word) == sorted(meant):
            return meant
    near = [meant for meant in OFTEN_MISTYPED if word[0] == meant[0] and abs(len(word) - len(meant)) <= 2]
    close = get_close_matches(word, near, 1, 0.84)
    return close[0] if close and not phrase("no_typo").fullmatch(word) else word
