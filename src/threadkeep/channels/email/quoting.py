"""The part of an email's text that is newly written: not the thread that it quotes, and not its signature."""

import re

from bs4 import BeautifulSoup
from mailparser_reply.constants import MAIL_LANGUAGES
from quotequail import unwrap

LINES_EXAMINED = 1000
LONGEST_EXAMINED_LINE = 200
SIGNATURE_LINES = 15
SIGNATURE_LINE_CHARACTERS = 80
_BLOCKS = ["p", "div", "li", "tr", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "hr"]
_STAND_IN = re.compile(r"\0(\d+)")
_POSTSCRIPT = re.compile(r"(?i)p\.? ?s\b")


def _any_of(kind: str) -> str:
    """The library's own patterns cut from any line that begins with "Thanks,". We take its words, for whole lines."""
    found = [words.get(kind) or [] for words in MAIL_LANGUAGES.values()]
    return "|".join(word.rstrip(",") for each in found for word in ([each] if isinstance(each, str) else each) if word)


_CLOSING = re.compile(rf"(?:{_any_of('signatures')})[,.!]?", re.IGNORECASE)
_SENT_FROM = re.compile(rf"(?:{_any_of('sent_from')})[^.?]{{0,60}}", re.IGNORECASE)


def new_part(text: str, *, is_reply: bool) -> str:
    lines = _without_quotes(text.replace("\0", "").splitlines(), is_reply).strip().splitlines()
    return "\n".join(_without_signature(lines)).strip()


def text_of(html: str) -> str:
    """HTML as the plain text that a mail program would have sent beside it."""
    soup = BeautifulSoup(re.sub(r"\s+", " ", html), "lxml")
    for tag in soup.find_all(["head", "style", "script"]):
        tag.extract()
    for tag in soup.find_all(["br", "td", *_BLOCKS]):
        tag.append(" " if tag.name == "td" else "\n")
        if tag.name in _BLOCKS:
            tag.insert(0, "\0")  # A line break, unless there is one already.
    while quote := soup.find("blockquote"):
        quote.replace_with("\0" + "".join(f"> {line}\n" for line in _lines(quote.get_text())))
    return "\n".join(_lines(soup.get_text()))


def _lines(text: str) -> list[str]:
    joined = re.sub(r"\n[ \n]{0,3}\0[ \0]*|\0[ \0]*", "\n", text)
    return [line.strip() for line in re.sub(r"\n{3,}", "\n\n", joined).strip().splitlines()]


def _without_quotes(lines: list[str], is_reply: bool) -> str:
    """What stands above the quote, between its lines or below it."""
    # The library's patterns are slow on a long line, which can be no heading of a quote, so it is given a stand-in.
    examined = [
        line if len(line) <= LONGEST_EXAMINED_LINE else "> " * line.startswith(">") + f"\0{number}"
        for number, line in enumerate(lines[:LINES_EXAMINED])
    ]
    parts = unwrap("\n".join(examined))
    # In a first email, lines such as "From: Leeds" and "To: York" are the customer's own.
    if not parts or not (is_reply or parts["type"] == "reply" or "@" in parts.get("from", "")):
        return "\n".join(line for line in lines if not (is_reply and line.startswith(">")))
    above = parts.get("text_top", "")
    before, _, last = above.rpartition("\n\n")
    if parts["type"] == "quote" and "@" in last and last.endswith(":"):  # "… wrote:", in a language that it lacks.
        above = before or above.rpartition("\n")[0]
    own = [line for line in f"{above}\n\n{parts.get('text_bottom', '')}".splitlines() if not line.startswith(">")]
    text = _STAND_IN.sub(lambda number: lines[int(number[1])], "\n".join(own)).strip()
    return text if text or is_reply else "\n".join(lines)  # A bare forward has nothing else to say.


def _without_signature(lines: list[str]) -> list[str]:
    """A closing counts only if nothing that follows it reads like more of the letter."""
    lines = [line.rstrip() for line in lines]
    if len(lines) > 1 and _SENT_FROM.fullmatch(lines[-1].strip()[:200]):
        lines.pop()
    for at in range(1, len(lines)):
        rest = [line for line in lines[at + 1 : at + 2 + 2 * SIGNATURE_LINES] if line]
        closes = lines[at] == "--" or (_CLOSING.fullmatch(lines[at].strip()[:100]) and _is_signature(rest))
        if closes and any(lines[:at]):
            postscript = next((n for n in range(at, len(lines)) if _POSTSCRIPT.match(lines[n])), len(lines))
            return lines[:at] + lines[postscript:]
    return lines


def _is_signature(lines: list[str]) -> bool:
    """It begins with a name, and has only short lines."""
    name = lines[0] if lines else "A"
    is_a_name = len(name.split()) <= 4 and not name[0].islower() and not any(map(str.isdigit, name))
    is_short = all(len(line) <= SIGNATURE_LINE_CHARACTERS and not line.endswith("?") for line in lines)
    return is_a_name and is_short and len(lines) <= SIGNATURE_LINES
