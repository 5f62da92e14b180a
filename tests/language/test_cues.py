import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cases import cases, split
from threadkeep.language.cues import (
    asks_for_source,
    is_follow_up,
    is_plain_no,
    is_plain_yes,
    is_question,
    is_small_talk,
    says_no,
)

YES = split(
    "yes | Yes please! | ok go ahead | yep, do it | sure thing | y | 👍 | yes, refund it | that's right, thanks"
)
NO = split(
    """no | no thanks | don't | nope, wrong one | please don't do that | not now | wait, no | ok cancel that
    I changed my mind"""
)
NEITHER = split(
    """yes but the other order | yes? | ok what about my other parcel | yes if it's free | not sure
    I don't know | thanks
    maybe | yes no | ok wait | no problem | yes, ORD-4417 | yesterday | yeah right | do I | is that ok | ok thanks
    do I confirm | ok 👎 | ok 🛑 | ok... | no idea"""
)


@pytest.mark.parametrize(
    ("text", "answer"), [*((t, True) for t in YES), *((t, False) for t in NO), *((t, None) for t in [*NEITHER, ""])]
)
def test_only_an_explicit_and_unconditional_yes_is_one(text, answer):
    assert (is_plain_yes(text, "refund_order"), says_no(text)) == (answer is True, answer is False)


def test_a_no_with_a_correction_or_a_yes_with_another_verb_is_not_plain():
    assert is_plain_no("no, thanks") and not is_plain_no("no, make it Saturday")
    assert is_plain_yes("yes, cancel it", "cancel_booking") and not is_plain_yes("yes, cancel it", "book_table")


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(YES), st.sampled_from(["but", "if", "not", "unless", "?", "4417"]), st.text(max_size=300))
def test_a_yes_with_a_reservation_never_authorises(yes, reservation, rest):
    assert not is_plain_yes(f"{yes} {reservation} {rest}", "refund_order")


@cases(
    """hi | Hello there! | thanks so much, bye | Hi, I'm Priya. | my name is jo park | how are you today? | ok cool
    who are you? | what can you do? | are you a bot? | that's all, thank you | great, that helps | hi i'm priya | 🙂
    Hi, I'm Priya, nice to meet you | thanks, you've been very helpful | What can you help me with?""",
    """hi, where is my order? | thanks, do you ship to Iceland? | I'm furious | what can you do about my refund
    Hi, I'm Priya. Do you sell tents? | how are you shipping it | 4471 | help me return this | 你们送货吗""",
)
def test_small_talk_is_the_whole_message(text, expected):
    assert is_small_talk(text) is expected


@cases(
    """do you ship to iceland | returns policy? | hi, how long is delivery | I was wondering about gift wrap
    tell me about the warranty | explain recursion | I need help with sizing | Hi, I'm Priya. Can I pay by cheque""",
    "my parcel is late | thanks | I live in Leeds | what a day | have a nice day | leave it by the door | do it",
)
def test_a_question_needs_no_question_mark(text, expected):
    assert is_question(text) is expected


@cases(
    """it never arrived | and when? | what about express? | why? | how long will that take | where is it now | ORD-4471
    still nothing | can I return it? | tell me more | and to Canada? | how much does it cost | any update?""",
    """where is my order | do you ship to Iceland? | I want a refund | is it possible to pay by invoice | hello
    is this jacket waterproof | what is recursion | my tent arrived and it is torn | hi there""",
)
def test_a_follow_up_names_no_subject_of_its_own(text, expected):
    assert is_follow_up(text) is expected


@cases(
    """Where's that from? | source? | what's your source | where did you get that | how do you know that?
    cite your sources""",
    "where are you from | is it open source? | where does it ship from | what is the source of the Nile",
)
def test_asking_for_a_source_is_noticed(text, expected):
    assert asks_for_source(text) is expected
