"""Identifiers in a text that no source supports: what a model has altered or made up."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

from threadkeep.core.cleaning import normalized

_EMPHASIS = re.compile(r"[*`\\]|(?<![^\W_])_|_(?![^\W_])")
_RESPELT = str.maketrans(
    dict.fromkeys("‐‑‒–−", "-") | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff") | {"’": "'", "“": '"', "”": '"'}
)
_SEPARATORS = re.compile(r"[\W_]+")
# The words of a source, and the marks that no identifier reaches across. Digits hold on to what is hyphenated to them.
_PIECE = re.compile(r"(?<=\+)\d{1,3}(?=-)|\b1(?=-)|[a-z0-9]+(?:(?<=\d)-[a-z0-9]+)*|[^\W_]|[,;!?\n|$]|\. ")
_GOES_ON = re.compile(r"[a-z0-9]|(?<=\d)-[a-z0-9]")


class Identifier(NamedTuple):
    start: int
    end: int
    supported: bool


def plain(text: str) -> str:
    """The text without Markdown emphasis, invisible characters and typographic variants."""
    if not text.isascii():
        text = normalized(text).translate(_RESPELT)
    return _EMPHASIS.sub("", text) if "*" in text or "`" in text or "_" in text or "\\" in text else text


class Sources(tuple[str, ...]):
    """Source texts that keep their indexes from one check to the next."""

    @cached_property
    def text(self) -> str:
        return "\n".join(map(plain, self)).lower()

    def has(self, identifier: str) -> bool:
        """Whether some source has exactly these letters and digits, however they are separated."""
        identifier = identifier.lower()
        at = self.text.find(identifier)
        if at >= 0 and not self.text[at - 1 : at].isalnum() and not _GOES_ON.match(self.text, at + len(identifier)):
            return True
        key, (joined, edges) = _SEPARATORS.sub("", identifier), self._words
        at = -1
        while (at := joined.find(key, at + 1)) >= 0:
            if at in edges and at + len(key) in edges:
                return True
        return False

    def all(self, read: Callable[[str], Iterable[Hashable]]) -> frozenset[Hashable]:
        """Everything that `read` finds in the sources. It reads them once."""
        if read not in self._indexes:
            self._indexes[read] = frozenset(read(self.text))
        found: frozenset[Hashable] = self._indexes[read]
        return found

    @cached_property
    def _indexes(self) -> dict[object, Any]:
        return {}

    @cached_property
    def _words(self) -> tuple[str, set[int]]:
        pieces = [piece.replace("-", "") for piece in _PIECE.findall(self.text)]
        return "".join(pieces), set(accumulate(map(len, pieces), initial=0))


# Finding what no source holds

_DIGIT = re.compile(r"\d")
_AMOUNT = re.compile(r"-?\d{1,7}|-?\d+\.\d+")


def unsupported(
    text: str,
    sources: Sequence[str],
    patterns: Collection[re.Pattern[str]] = (),
    *,
    strict: bool = False,
    lesson: bool = False,
) -> list[str]:
    """The codes, addresses, phone numbers and citations in `text` that no source holds, in order of appearance.

    Case, separators and emphasis may differ from the source; a character may not. `patterns` declare more codes.
    With `strict` the text speaks for a business, so its long numbers count too. In a `lesson`, addresses are free, and
    so is a code that is not said to be the user's.
    To check many texts, pass the same `Sources` each time.
    """
    text = plain(text)
    held = sources if isinstance(sources, Sources) else Sources(sources)
    found = [
        *_addresses(text, held, free=lesson),
        *_citations(text, held),
        *_declared_codes(text, held, patterns),
    ]
    if _DIGIT.search(text):
        found += [*_figures(text), *_codes(text, held, strict=strict, bare=not lesson)]
    return list(_unsupported(text, found))


def unsupported_in_code(
    code: str, sources: Sources, patterns: Collection[re.Pattern[str]] = (), *, lesson: bool = False
) -> list[str]:
    """`unsupported` for program text, where only real addresses and declared codes need a source."""
    code = plain(code)
    found = [*(() if lesson else _addresses_in_code(code, sources)), *_declared_codes(code, sources, patterns)]
    return list(_unsupported(code, found))


def invented_in_argument(value: str, sources: Sources, patterns: Collection[re.Pattern[str]] = ()) -> bool:
    """Whether a tool's argument holds an identifier that no source does. Amounts and dates are left alone."""
    if _AMOUNT.fullmatch(value):
        return False
    value, one_word = plain(value), len(value.split()) == 1
    found = [*_addresses(value, sources), *_figures(value)]
    found += [*_declared_codes(value, sources, patterns), *_codes(value, sources, strict=one_word)]
    return any(_unsupported(value, found))


def is_stated(value: str, sources: Sources) -> bool:
    """Whether a source holds this very value, or this date written another way."""
    return sources.has(plain(value)) or _is_given_date(value, sources)


def _unsupported(text: str, found: Sequence[Identifier]) -> Iterator[str]:
    """The longest reading of a stretch decides, then the first: the digits of a date are not also a phone number."""
    done = 0
    for mention in sorted(found, key=lambda each: (each.start, -each.end)):
        if mention.end > done:
            if not mention.supported:
                yield text[mention.start : mention.end]
            done = mention.end


# Order numbers, tracking codes, phone numbers and their like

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


def _declared_codes(text: str, sources: Sources, patterns: Collection[re.Pattern[str]]) -> Iterator[Identifier]:
    """The codes that fit a pattern. Each is read to the ends of its word, so no added character is overlooked."""
    for pattern in patterns:
        for match in pattern.finditer(text):
            head = _HEAD.search(text, max(0, match.start() - MAX_CODE), match.start())
            tail = _TAIL.match(text, match.end())
            start, end = head.start() if head else match.start(), tail.end() if tail else match.end()
            if match[0].startswith("#"):
                start = match.start()
            yield Identifier(start, end, sources.has(text[start:end]))


def _codes(text: str, sources: Sources, *, strict: bool, bare: bool = True) -> Iterator[Identifier]:
    """With `strict`, bare long numbers and short codes count too: a business has no other use for them.

    Without `bare`, a code counts only where the words before it say what it is.
    """
    for match in chain(_PHONE.finditer(text), _GROUPED.finditer(text) if strict else ()):
        if sum(map(str.isalnum, match[0])) >= 8:
            yield Identifier(*match.span(), sources.has(match[0]))
    for match in _LABELLED.finditer(text):
        yield Identifier(*match.span(match.lastgroup or 0), sources.has(match[match.lastgroup or 0]))
    for match in _TOKEN.finditer(text) if bare else ():
        word = match[0][:MAX_CODE]
        if strict:
            is_code = _BUSINESS_CODE.fullmatch(word) and (_FIVE_DIGITS.search(word) or not _MEASURE.fullmatch(word))
        else:
            is_code = _CODE.fullmatch(word) and not (_TECHNICAL.fullmatch(word) or _FILE_TYPE.match(text, match.end()))
        if is_code:
            yield Identifier(*match.span(), sources.has(match[0]))


# Email addresses, links and bare domains

# Without a scheme only these endings make a domain. Those that are also file types or attributes (.py, .info) do not.
_ENDINGS = "com|org|net|edu|gov|io|co|ai|dev|shop|biz|xyz|ly|uk|us|ca|au|nz|de|fr|es|nl|eu|ch|jp|cn|br|ru|tv"
_REST = r"""[^\s<>"\[\]{}|\u3000-\u9fff]"""
_ADDRESS = re.compile(
    rf"""(?P<email>(?<![a-z0-9_.%+-])[a-z0-9_.%+-]{{1,64}}@[a-z0-9-]{{1,63}}(?:\.[a-z0-9-]{{1,63}}){{0,8}}\.[a-z]{{2,24}}(?![a-z0-9]))
    | (?P<link>(?:(?:https?|ftp)://|(?<![a-z0-9])www\.){_REST}+)
    | (?<![a-z0-9_.@-])(?:[a-z0-9-]{{1,63}}\.){{1,8}}
      (?: (?-i:{_ENDINGS}|COM|ORG)(?![a-z0-9_(-]|\.[a-z0-9])(?:[/?]{_REST}*)? | [a-z]{{2,12}}(?<!\.js)/[a-z]{_REST}* )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DOTTED = re.compile(r"\.[a-zA-Z]|://")
_PREFIX = re.compile(r"(?:\w+://)?(?:www\.)?")
_HOST = re.compile(r"(?:[^@/]*@)?([^/?#:]*)")
_EXAMPLE = re.compile(r"(?:.*\.)?(?:example(?:\.com|\.org|\.net)?|localhost|test|invalid)|127\.0\.0\.1|0\.0\.0\.0|")


def _addresses(text: str, sources: Sources, *, free: bool = False) -> Iterator[Identifier]:
    for match, end, address in _each_address(text):
        yield Identifier(match.start(), end, free or address in sources.all(_vouched_addresses))


def _addresses_in_code(code: str, sources: Sources) -> Iterator[Identifier]:
    """Dotted names are a program's own, and so are the hosts that are kept for examples."""
    for match, end, address in _each_address(code):
        if match.lastgroup and not _EXAMPLE.fullmatch(_host(address)):
            yield Identifier(match.start(), end, address in sources.all(_vouched_addresses))


def _each_address(text: str) -> Iterator[tuple[re.Match[str], int, str]]:
    """Each address, where it ends without the sentence's punctuation, and its one spelling."""
    for match in _ADDRESS.finditer(text) if _DOTTED.search(text) else ():
        written = match[0].rstrip(".,;:!?')")
        yield match, match.start() + len(written), _PREFIX.sub("", written.lower(), count=1).rstrip("/")


def _host(address: str) -> str:
    return _HOST.findall(address)[0] or ""


def _vouched_addresses(text: str) -> Iterator[str]:
    """An address also vouches for its bare domain, and a link for its page."""
    for _, _, address in _each_address(" ".join(word for word in text.split() if "." in word[:-1] or "://" in word)):
        yield from (address, _host(address), address.partition("#")[0].rstrip("/"))


# References to books, papers and other sources

_NAME = r"[A-Z][^\W\d_]{1,30}(?:[-'][A-Z][^\W\d_]{1,30})?"
_YEAR = r"(?:1[5-9]|20)\d\d[a-z]?"
_TITLE = r"[A-Z][\w'-]{0,30}(?::? (?:(?:of|the|and|in|to|for|a|an|on) ){0,2}[A-Z][\w'-]{0,30}){0,12}"
_WORK = r"(?:(?:text)?book|paper|article|study|report|journal)"
_HINT = re.compile(r"""[\[("]|\d| et al|ource|eference|itation|ibliography|ournal|ook|aper|rticle|tudy| by [A-Z]""")
_NUMBERED = re.compile(
    r"""\b10\.\d{4,9}/[^\s"<>]{0,200}[^\s"<>.,;)]                              # DOI
    | (?<=ISBN)(?:-1[03])?:?\ ?(?P<isbn>\d[\d -]{7,16}[\dX]) | \b97[89]-[\d-]{9,13}\d
    | (?i:arxiv):?\ ?\d{4}\.\d{4,5}
    """,
    re.VERBOSE,
)
# After a word or a full stop, unlike xs[1]; not after the words that introduce a list of numbers.
_FOOTNOTE = re.compile(
    r"""(?: ^(?=\[\d+\]\ [A-Z]) | (?<=[a-z]{2}[."])\ ? | (?<=[a-z]{3})\ (?=\[\^?\d+\]) | (?=\[\^) )
    (?P<mark>\[\^?[1-9]\d?\])""",
    re.VERBOSE,
)
_ABOUT_LISTS = re.compile(r"\b(?:list|array|index|indices|element|vector|matrix|return|print|output|slice)|\[\d+,|\[\]")
_NAMED = re.compile(
    rf"""\b{_NAME}\ et\ al\b\.?(?:,?\ \(?{_YEAR}\)?)?
    | \((?:see\ )?(?!Jan|Feb|March|April|May|June|July|Aug|Sept|Oct|Nov|Dec)
      {_NAME}(?:,?\ (?:and|&)\ {_NAME})?,\ {_YEAR}(?:,\ pp?\.\ ?[\d-]+)?\)
    | \b{_NAME},\ (?:[A-Z]\.\ ?){{1,3}}\({_YEAR}\)
    | \b{_NAME}\ (?:and|&)\ {_NAME}\ \({_YEAR}\)
    | (?<=ccording\ to\ ){_NAME}\ \({_YEAR}\)
    | \b{_NAME}\ \({_YEAR}\)(?=\ (?:found|show|argue|report|note|state|suggest|wr[io]te))
    | \b(?:Journal|Proceedings|Annals)\ of\ (?:the\ )?{_TITLE}
    | \b{_WORK},?\ (?:(?:called|titled|entitled|named)\ "?|")(?P<title>{_TITLE})
    | \b(?:text)?book,?\ (?P<book>{_TITLE})
    | \b(?:[Ss]ee|[Rr]ead|from|recommend|[Tt]ry|[Cc]heck\ out|ccording\ to)\ (?:the\ )?
      "?(?P<work>{_TITLE}),?"?\ by\ {_NAME}
    | \b{_YEAR}\ (?:{_NAME}\ )?(?:study|paper|article)\ (?:by|from|in|published\ in)\ (?:the\ )?{_TITLE}
    | (?:^\W{{0,6}}|\()(?:Sources?|References?|Citations?|Bibliography):\W{{0,6}}(?P<source>\w[^\n)]{{0,200}})
    """,
    re.VERBOSE,
)
_TELLING = re.compile(r"\b(?:[A-Z][\w'-]+|\d{4})")
_WORD = re.compile(r"\w+")
_FILLERS = {"the", "our", "a", "an", "and", "of", "article", "page", "section", "help", "see", "read", "try", "check"}


def _citations(text: str, sources: Sources) -> Iterator[Identifier]:
    if not _HINT.search(text):
        return
    for match in _NUMBERED.finditer(text):
        yield Identifier(*match.span(match.lastgroup or 0), sources.has(match[match.lastgroup or 0]))
    if "[" in text and not _ABOUT_LISTS.search(text):
        for match in _FOOTNOTE.finditer(text):
            yield Identifier(*match.span("mark"), match["mark"] in sources.text)
    for match in _NAMED.finditer(text):
        names = _WORD.findall((match["source"] or " ".join(_TELLING.findall(match[0]))).lower())
        yield Identifier(*match.span(), set(names) - _FILLERS <= sources.all(_WORD.findall))


# Prices and dates. They are no identifiers, so whether they are true is for a check to say.

_NUMBER = r"\d{1,12}(?:[,.]\d{1,3}){0,4}(?!\d)"
_CURRENCY = "[$€£¥₹]|usd|cad|aud|eur|gbp|jpy|inr|dollar|euro|yen|rupee"
_PRICE = re.compile(rf"(?:{_CURRENCY}) ?{_NUMBER}|(?<![\w.,]){_NUMBER} ?(?:{_CURRENCY})s?(?!\w)", re.I | re.ASCII)

_NO_YEAR = -1
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may(?! (?:be|have|take|not)\b)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b"
)
_DATE = re.compile(
    rf"""\b(?: (?P<y1>\d{{3,5}})[-/](?P<m1>[01]?\d)[-/](?P<d1>\d\d?)(?:t\d\d)?
    | (?P<d2>\d\d?)[-/.](?P<m2>\d\d?)[-/.](?P<y2>\d{{4}}|(?<=/)\d\d)
    | (?P<d3>\d{{1,3}})(?:st|nd|rd|th)?\ (?:of\ )?(?P<m3>{_MONTH})(?:,?\ (?P<y3>\d{{3,5}}))?
    | (?P<m4>{_MONTH})\.?\ (?:the\ )?(?P<d4>\d{{1,3}})(?:st|nd|rd|th)?(?:,?\ (?P<y4>\d{{3,5}}))? )(?!\d)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def _figures(text: str) -> Iterator[Identifier]:
    """Each price and date, as supported, so that its digits are not taken for a code."""
    for pattern in (_DATE, _PRICE):
        yield from (Identifier(*match.span(), supported=True) for match in pattern.finditer(text))


def _is_given_date(text: str, sources: Sources) -> bool:
    """Whether a source has this date, however it is written. A year may be added to one that had none."""
    match = _DATE.fullmatch(text)
    readings = _date_readings(match) if match else []
    return any(not sources.all(_dates).isdisjoint((each, (_NO_YEAR, *each[1:]))) for each in readings)


def _date_readings(match: re.Match[str]) -> list[tuple[int | None, int, int]]:
    """The year, month and day. In 03/04/2026 either number can be the month."""
    parts = {name[0]: value.lower() for name, value in match.groupdict().items() if value}
    year, day = int(parts["y"]) + 2000 * (len(parts["y"]) == 2) if "y" in parts else None, int(parts["d"])
    month = (
        int(parts["m"]) if parts["m"].isdigit() else next((n for n, m in enumerate(_MONTHS, 1) if m in parts["m"]), 0)
    )
    return [(year, month, day), (year, day, month)] if match["d2"] else [(year, month, day)]


def _dates(text: str) -> Iterator[tuple[int | None, int, int]]:
    for match in _DATE.finditer(text):
        for year, month, day in _date_readings(match):
            yield from ((year or _NO_YEAR, month, day), (None, month, day))
