"""Email addresses, links and bare domains."""

import re
from collections.abc import Iterator

from threadkeep.checks.identifiers.sources import Mention, Sources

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


def find(text: str, sources: Sources, *, free: bool = False) -> Iterator[Mention]:
    for match, end, address in _read(text):
        yield Mention(match.start(), end, free or address in sources.all(_addresses))


def in_code(code: str, sources: Sources) -> Iterator[Mention]:
    """Dotted names are a program's own, and so are the hosts that are kept for examples."""
    for match, end, address in _read(code):
        if match.lastgroup and not _EXAMPLE.fullmatch(_host(address)):
            yield Mention(match.start(), end, address in sources.all(_addresses))


def _read(text: str) -> Iterator[tuple[re.Match[str], int, str]]:
    """Each address, where it ends without the sentence's punctuation, and its one spelling."""
    for match in _ADDRESS.finditer(text) if _DOTTED.search(text) else ():
        written = match[0].rstrip(".,;:!?')")
        yield match, match.start() + len(written), _PREFIX.sub("", written.lower(), count=1).rstrip("/")


def _host(address: str) -> str:
    return _HOST.findall(address)[0] or ""


def _addresses(text: str) -> Iterator[str]:
    """An address also vouches for its bare domain, and a link for its page."""
    for _, _, address in _read(" ".join(word for word in text.split() if "." in word[:-1] or "://" in word)):
        yield from (address, _host(address), address.partition("#")[0].rstrip("/"))
