"""Making any text safe to store."""

import re
from collections.abc import Sequence

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NUMBERS = re.compile(r"\d(?:(?:[^\S\n]{1,3}|[^\S\n]?[-.‐-―−－．][^\S\n]?)?\d){12,}")
_GROUP = re.compile(r"\d+")
# Digits that are glued to a code's letters, or introduced as a code, are not a card.
_IN_A_CODE = re.compile(r"(?:\b(?!CC|CARD|VISA|AMEX|MC|NO)\d{0,3}[A-Z]{1,5}-?|\+)\Z")
_CODE_LABEL = re.compile(
    r"\b(?:order|tracking|parcel|imei|serial|isbn)(?: (?:number|no\.?|id|code)(?: is)?)?[ :#]{1,3}\Z", re.IGNORECASE
)
_POSTAL_TRACKING = re.compile(r"9[1-5]\d\d(?: \d{4}){4}(?: \d\d)?(?!\d)")
_ISSUED = re.compile(
    r"""4\d{12}(?:\d{3}){0,2}                                               # Visa
    | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}      # Mastercard
    | 3[47]\d{13}                                                           # American Express
    | 3(?:0[0-59]|[689]\d)\d{11,16}                                         # Diners Club
    | (?:35(?:2[89]|[3-8]\d)|220[0-4])\d{12,15}                             # JCB, Mir
    | (?:60|62|64|65|81|82)\d{14,17}                                        # Discover, RuPay, UnionPay
    | (?:50[1-9]\d|5893|6304|6759|676[1-37])\d{9,15}                        # Maestro, Elo
    """,
    re.VERBOSE,
)


def clean(text: str) -> str:
    """The text without what a database refuses (U+0000, lone surrogates) or must not hold (payment card numbers)."""
    return _NUMBERS.sub(_without_cards, _UNSTORABLE.sub("\ufffd", text))


def _without_cards(numbers: re.Match[str]) -> str:
    """A run of digit groups may hold more than a card: a phone number before it, an expiry date after."""
    text, (done, end) = numbers.string, numbers.span()
    groups = list(_GROUP.finditer(text, done, end))
    before = text[max(0, done - 30) : done]
    if tracking := _POSTAL_TRACKING.match(text, done):
        at = len(tracking[0].split())
    else:
        at = 1 if _IN_A_CODE.search(before) or (len(groups) == 1 and _CODE_LABEL.search(before)) else 0
    pieces = []
    while at < len(groups):
        if card := _card_opening(groups[at : at + 19]):
            pieces += [text[done : card[0].start()], f"[card ending {_digits(card)[-4:]}]"]
            done = card[-1].end()
        at += len(card) or 1
    return "".join(pieces) + text[done:end]


def _card_opening(groups: Sequence[re.Match[str]]) -> Sequence[re.Match[str]]:
    """The first groups, if they make a card number. The shortest reading wins, which leaves a CVV out of it."""
    if len(groups[0][0]) == 3:  # Phone numbers open so, and cards never do.
        return ()
    length = 0
    for count, group in enumerate(groups, 1):
        if (length := length + len(group[0])) > 19:
            break
        if length >= 13 and _ISSUED.fullmatch(digits := _digits(groups[:count])) and _passes_luhn(digits):
            return groups[:count]
    return ()


def _digits(groups: Sequence[re.Match[str]]) -> str:
    digits = "".join(group[0] for group in groups)
    return digits if digits.isascii() else "".join(str(int(digit)) for digit in digits)


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
