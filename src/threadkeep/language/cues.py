"""What kind of message this is, from its English wording alone."""

import re

from threadkeep.language.phrases import bare, consists_of, phrase, plain
from threadkeep.search.terms import subject_words

_SHORT = 200
"""Characters beyond which a message is more than a yes, a greeting or a follow-up."""

_DOUBT = re.compile(r"[?？…]|\.\.|(?![👍👌🙏🙂😊✅❤])[\u2600-\u2bff\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")
"""Any emoji but a few friendly ones may mean no."""
_CAPITALISED = r"(?-i:[^\W\d_a-z][^\W\d_A-Z][\w'’-]*)"
_OPENING = re.compile(
    rf"""\s*(?P<greeting>(?:hi+|hello|hey+|hiya|good\ (?:morning|afternoon|evening))(?:\ there)?\b[\s,.!]*)?
    (?:(?: (?:my\ name(?:\ is|['’]?s)|you\ can\ call\ me)(?:\ [\w'’-]+){{1,3}}?
         | (?:i['’]?m|i\ am|this\ is)(?:(?:\ {_CAPITALISED}){{1,3}}|(?(greeting)\ \w+(?<!ing)(?<!ed)(?<!ous)|(?!))))
       (?:\ here)?(?:\s*[,.!]+\s*|\ and\ |\s*$))?""",
    re.IGNORECASE | re.VERBOSE,
)


def is_plain_yes(text: str, tool: str = "") -> bool:
    """An explicit yes with nothing else in it, since it may authorise a refund. It may repeat the tool's own verb."""
    if len(text) > _SHORT or _DOUBT.search(text):
        return False
    own_verb = rf"\b(?:{'|'.join(re.findall('[a-z]+', tool.lower())) or '$^'}) (?:it|that)\b"
    words = re.sub(own_verb, lambda said: said[0] if is_plain_no(said[0]) else "please", bare(text))
    return bool(
        phrase("yes").search(words)
        and consists_of("part_of_yes", words)
        and not phrase("doubtful_yes").search(bare(text))
    )


def only_agrees(text: str) -> bool:
    """Whether it has a word for yes, and names no subject besides."""
    rest, found = phrase("yes").subn("", bare(text))
    return bool(found) and not subject_words(rest)


def is_plain_no(text: str) -> bool:
    return says_no(text) and "?" not in text and consists_of("part_of_no", bare(text))


def says_no(text: str) -> bool:
    """Whether it opens with a refusal, whatever follows."""
    return len(text) <= _SHORT and bool(phrase("no").match(plain(text)) and not phrase("no_refusal").match(bare(text)))


def is_small_talk(text: str) -> bool:
    """Whether the whole message is courtesy, a self-introduction or a question about the bot itself."""
    if len(text) > _SHORT:
        return False
    words = bare(without_introduction(text))
    return not words or consists_of("small_talk", words)


def without_introduction(text: str) -> str:
    """The message without its opening greeting and "I'm Priya", which say nothing of its subject."""
    opening = _OPENING.match(text[:_SHORT])
    return text[opening.end() :] if opening else text


def is_question(text: str) -> bool:
    """Whether the message asks for information or help, with or without a question mark."""
    return bool(phrase("question").search(plain(without_introduction(text))))


def is_follow_up(text: str) -> bool:
    """Whether the message leans on what came before rather than naming a subject."""
    if len(text) > _SHORT:
        return False
    words = bare(text)
    return bool(phrase("follow_up").match(words)) or consists_of("no_subject", words)


def asks_for_source(text: str) -> bool:
    return bool(phrase("asks_for_source").search(plain(text)))
