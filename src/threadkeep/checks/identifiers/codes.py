"""Order numbers, tracking codes, phone numbers and their like."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

from threadkeep.checks.identifiers.sources import Mention, Sources

_TOKEN = re.compile(r"(?<![A-Za-z0-9])(?<!\d[.,])(?=[A-Za-z_-]{0,20}\d)[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_TAIL = re.compile(r"(?:[A-Za-z0-9]|(?<=\d)-(?=\d)){0,64}")
_HEAD = re.compile(r"[A-Za-z0-9]{0,64}\Z")
_PHONE = re.compile(
    r"""(?<![\w.,/-])(?:
      \+\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,6}(?<=\d)
    | (?:1[ .-])?(?:\(\d{2,4}\)[ .-]?\d{3,4}[ .-]?|\d{3}([.-])\d{3}\1)\d{3,5}
    | 0[1-9]\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}
    | 1-8\d\d-[A-Z0-9-]{7,12}
    )(?![A-Za-z0-9]|[.,]\d)""",
    re.VERBOSE | re.ASCII,
)
_GROUPED = re.compile(r"(?<![\w.,/$-])(?:\(\d{1,5}\) ?|\d{1,5}[.-])\d{1,5}[.-]\d{1,5}(?![\w]|[.,-]\d)", re.ASCII)
_LABELLED = re.compile(
    r"""\b(?:
      (?:order|tracking|ticket|case|reference|confirmation|booking|invoice|account|promo|coupon|discount|voucher)
      \ ?(?:(?:number|no\.?|id|code)(?:\ is|\ was|\ will\ be)?[ :\#"]{1,4}|\#\ ?)(?=[a-z-]{0,12}\d)(?=[\w-]{4})
    | your\ (?:order|ticket|booking)[ :,(]{1,2}(?=[a-z-]{0,12}\d{3})
    | (?:order|ticket)\ (?=[a-z-]{0,12}\d{5}|(?-i:[A-Z]{2,5})\ \d{3})
    )(?P<code>(?-i:[A-Z]{2,5}\ (?=\d))?[a-z0-9]+(?:-[a-z0-9]+|(?<=\d)\ \d{3,}\b)*)
    | \b(?:call|phone|dial|text|hotline|helpline|reach|whatsapp|tel)\b(?:\ [a-z]{2,8}){0,4}[ :]{1,2}
      (?P<phone>\d(?:[ .-]?\d){6,14})\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CODE = re.compile(
    r"""[A-Z]{2,6}-[A-Z]{0,3}\d{3,}.* | [a-z]{3}-\d{4,}                     # ORD-4471
    | (?=.*[A-Z])(?=.*\d{5})[A-Z0-9-]+ | [A-Z]{3,}\d{4,}                    # W2378156, LK204881735US
    | (?=(?:.*[A-Z]){3})(?=(?:.*\d){4})[A-Z0-9]{10,}""",
    re.VERBOSE,
)
_BUSINESS_CODE = re.compile(r"(?=.*\d{5}).*|(?=.*[A-Za-z])(?=.*\d{3}).{5,}|(?=.*[A-Z].*[A-Z])[A-Z0-9]{6,}")
_MEASURE = re.compile(
    r"\d+(?:[x-]\d+){0,2}(?:-?(?:[kmc]?[mglw]|[kmgt]b|mah|[kmg]?hz|ml|oz|lbs?|in|ft|v|[ap]m|s|p|st|nd|rd|th)|(?:-[a-z]{3,})+)"
    r"|\d{1,4}(?:[x-]\d{1,4}){1,2}|(?:mid|pre|post|late|early)-\d{4}s?|\d+[ap]m-\d+[ap]m",
    re.IGNORECASE,
)
_TECHNICAL = re.compile(
    r"""(?i:sha|aes|rsa|utf|iso|iec|ieee|rfc|pep|ecma|ansi|fips|crc|cp|http|covid|ibm|es|ngc|rs|din|en)-?\d{1,5}(?:-\w+)*
    | 0[xXbBoO][0-9A-Fa-f_]+ | [0-9A-F]{6}(?:[0-9A-F]{2}){0,1} | \d+[eE]-?\d+
    | (?:[A-Z][a-z]?(?:[1-9]\d{0,2})?){2,}""",
    re.VERBOSE,
)
_FILE_TYPE = re.compile(r"\.[a-z]{1,4}\b")
_FIVE_DIGITS = re.compile(r"\d{5}")
MAX_CODE = 64


def declared(text: str, sources: Sources, patterns: Collection[re.Pattern[str]]) -> Iterator[Mention]:
    """A match is read to the ends of its word, so that an added character is not overlooked."""
    for pattern in patterns:
        for match in pattern.finditer(text):
            head, tail = (
                _HEAD.search(text, max(0, match.start() - MAX_CODE), match.start()),
                _TAIL.match(text, match.end()),
            )
            start, end = head.start() if head else match.start(), tail.end() if tail else match.end()
            if match[0].startswith("#"):
                start = match.start()
            yield Mention(start, end, sources.has(text[start:end]))


def find(text: str, sources: Sources, *, strict: bool, bare: bool = True) -> Iterator[Mention]:
    """With `strict`, bare long numbers and short codes count too: a business has no other use for them.

    Without `bare`, a code counts only where the words before it say what it is.
    """
    for match in chain(_PHONE.finditer(text), _GROUPED.finditer(text) if strict else ()):
        if sum(map(str.isalnum, match[0])) >= 8:
            yield Mention(*match.span(), sources.has(match[0]))
    for match in _LABELLED.finditer(text):
        yield Mention(*match.span(match.lastgroup or 0), sources.has(match[match.lastgroup or 0]))
    for match in _TOKEN.finditer(text) if bare else ():
        word = match[0][:MAX_CODE]
        if strict:
            is_code = _BUSINESS_CODE.fullmatch(word) and (_FIVE_DIGITS.search(word) or not _MEASURE.fullmatch(word))
        else:
            is_code = _CODE.fullmatch(word) and not (_TECHNICAL.fullmatch(word) or _FILE_TYPE.match(text, match.end()))
        if is_code:
            yield Mention(*match.span(), sources.has(match[0]))
