"""The marks by which authors say that a row of a spreadsheet, or a page, is not for customers."""

import re
from collections.abc import Iterable
from functools import lru_cache

from threadkeep.search.terms import folded

# Each list also has the words that spreadsheets and help desks use in the languages that Threadkeep ships.
_SECRET = "drafts? internal confidential unpublished entwurf intern brouillon interne borrador intern[oa] rascunho"
_SECRET += " مسود[ةه] داخلي"
_WITHHELD = f"{_SECRET} private hidden archived deleted trash disabled inactive pending restricted"
_ONLY_FOR_STAFF = r"(?:for )?(?:internal(?: use)?|staff|agents?|employees?|admins?) only|do not (?:publish|share)"
_SHOWN = "published publish public live active enabled visible approved"
_READY = f"{_SHOWN} online ok yes true 1 done final ready current complete completed answered external all"
_READY += " everyone customers? veroffentlicht offentlich aktiv publiee? actif publicad[oa] public[oa] ac?tiv[oa]"
_READY += " منشور"
_YES = "true yes y x 1 on checked ✓ ✔ ja wahr oui vrai si verdadero sim verdadeiro نعم"
_NO = "false no n 0 -1 off unchecked nein falsch non faux falso nao لا"
_STATUS = "status visibility statut estado sichtbarkeit الحالة"
_OF_THE_ROW = "article faq answer content post page publish publishing publication review approval"
_REMARKS = "notes? comments? remarks? memo only use info id ref code price cost"
_OUR_COST = "cost (?:per item|price|of goods)|(?:unit|our) cost|(?:purchase|buy|buying) price"
_ABOUT_READERS = f"{_STATUS} state stage audience access"


def mark(fields: Iterable[tuple[str, str]], *, is_faq: bool = False) -> str:
    """The field that keeps a row or a page from customers, as "name: value". Empty if there is none.

    A FAQ's row is kept back by such a word in any column, and by any status that is not known to mean ready. A product
    is not, since it may be "sold out", or an "internal" drive.
    """
    for name, value in fields:
        if _is_a_mark(name, value, is_faq):
            return f"{name.strip()}: {value.strip()}".strip(": ")
    return ""


def is_checkbox(name: str, values: Iterable[str]) -> bool:
    """Whether a column such as "Published" is ticked in some rows, so that an empty cell in it means no."""
    return _is(_SHOWN, _words(name).removeprefix("is ")) and any(_is(_YES, _words(value)) for value in values)


@lru_cache(1024)
def is_secret(name: str) -> bool:
    """Whether a column's name says that it is for the staff alone: "Internal notes" is, and "Internal size" is not."""
    words = _words(name)
    is_for_staff = _has(f"{_SECRET} private staff", words) and (" " not in words or _has(_REMARKS, words))
    return is_for_staff or _has("margin supplier wholesale", words) or bool(re.fullmatch(_OUR_COST, words))


def secret_prefix(text: str) -> str:
    """The mark that a text opens with, as in "[Draft] Can I pay later?" or "INTERNAL: ask a manager"."""
    prefix = re.match(r"[\[(]([^\])]{1,30})[\])]|([^:]{1,30}):", text)
    return prefix[0] if prefix and _has_secret_label(prefix[1] or prefix[2]) else ""


@lru_cache(1024)
def _is_a_mark(name: str, value: str, is_faq: bool) -> bool:
    return _withholds(_words(name), _words(value), is_faq) or (is_faq and _has_secret_label(value))


def _withholds(name: str, value: str, is_faq: bool) -> bool:
    flag = re.sub(r"^is | only$", "", name)
    if _is(_WITHHELD, flag) or re.fullmatch(_ONLY_FOR_STAFF, name):
        return _is(_YES, value) or _is(_WITHHELD, value)
    if _is(_SHOWN, flag):
        return _is(_NO, value) or _is(_WITHHELD, value)
    subject, _, last = name.rpartition(" ")
    if is_faq and value and _is(_STATUS, last) and (not subject or _is(_OF_THE_ROW, subject)):
        return not _is(_READY, value)
    return _is(_ABOUT_READERS, last) and _has(f"{_WITHHELD} staff agents? employees?", value)


def _has_secret_label(value: str) -> bool:
    labels = map(_words, re.split("[,;|]", value))
    return any(_is(_SECRET, label) or re.fullmatch(_ONLY_FOR_STAFF, label) for label in labels)


def _words(text: str) -> str:
    spaced = re.sub(r"(?<=^is)(?=[A-Z])|(?<=\w)[-_](?=\w)", " ", text)
    return " ".join(folded(spaced).strip(" \t\n?!.#*[]()").split())


def _is(words: str, text: str) -> bool:
    return bool(re.fullmatch(words.replace(" ", "|"), text))


def _has(words: str, text: str) -> bool:
    return any(_is(words, word) for word in re.findall(r"\w+", text))
