import time
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.core.cleaning import clean, normalized

VISA = "4539148803436467"
GROUPS = ["4539", "1488", "0343", "6467"]
MASK = "[card ending 6467]"


@pytest.mark.parametrize("gap", ["", " ", "-", "/", ",", ", ", ".", "\n", "\r\n", " - ", "  -  ", "\u00a0", "_"])
@pytest.mark.parametrize("around", ["{}", "order: {}", "ORD-4471 {} 12/29 123", "卡号{}谢谢", "it is `{}`."])
def test_a_card_is_masked_whatever_stands_in_and_around_it(gap, around):
    assert clean(around.format(gap.join(GROUPS)), patterns=[r"ORD-\d{4}"]) == around.format(MASK)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{VISA}123", MASK),
        (f"{' '.join(GROUPS)}123", MASK),
        (f"card {VISA}1229123", f"card {MASK}"),
        ("3782822463100051234", "[card ending 0005]"),
        (f"Ada,{VISA},123", f"Ada,{MASK},123"),
        (f"my card: {' '.join(VISA)}", f"my card: {MASK}"),
        (f"{' '.join(GROUPS)}\n{' '.join(GROUPS)}", f"{MASK}\n{MASK}"),
        ("٤٥٣٩١٤٨٨٠٣٤٣٦٤٦٧", MASK),
    ],
)
def test_a_card_is_masked_with_what_is_attached_to_it(text, expected):
    assert clean(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "√6 is 2.449489742783178",
        f"The chance of that card is 0.{VISA}",
        f"Die Wurzel ist 2,{VISA}",
        "My report card: 71 45 39 14 88 03 43 64 67 90 55 62 78 81 49 66 73 58 92 60",
        f"Where are my orders {' '.join(GROUPS)}?",
        "4471 4472 4473 4479",
        f"1999 2004 {' '.join(GROUPS)} 2020 2021",
        "Do you stock 4222222222222?",
        f"```python\ncard = {VISA}\n```",
        f"Call `luhn({VISA})`.",
        f"TRK-{VISA}",
        f"DE89 {' '.join(GROUPS)} 00",
    ],
)
def test_other_numbers_are_left_alone(text):
    assert clean(text) == text


def test_a_value_that_fits_the_bots_own_pattern_is_no_card():
    assert clean(f"My gift card is {VISA}", patterns=[r"4539\d{12}"]) == f"My gift card is {VISA}"
    assert clean(", ".join(GROUPS), patterns=[r"\d{4}"]) == ", ".join(GROUPS)
    assert clean(" ".join(GROUPS), patterns=[r"\d{4}"]) == MASK


def test_a_long_list_of_cards_is_masked_to_its_end_and_other_numbers_in_it_stay():
    others = f"0.{VISA} or `luhn({VISA})` or 4111111111111111 or 4539148803436468"
    assert clean(f"{VISA} " * 200 + others, patterns=[r"4111\d{12}"]) == f"{MASK} " * 200 + others


def test_an_invisible_gap_counts_as_a_space():
    assert clean("4539 1488\u200b0343\u00a06467") == MASK


@given(st.text(max_size=29))
def test_normalising_agrees_with_the_standard(text):
    expected = unicodedata.normalize("NFKC", text)
    assert normalized(text) == expected or len(expected) > 100


@pytest.mark.parametrize("marks", ["\u0f73", "\u0301\u0316", "\uff9e\u0301", "\ufdfa"])
def test_no_run_of_characters_makes_normalising_slow_or_its_result_long(marks):
    started = time.thread_time()
    assert len(normalized("a" + marks * 50_000)) < 160_000
    assert time.thread_time() - started < 2  # Unbounded, the marks take ten times that.


@pytest.mark.parametrize(
    ("toml", "stored"), [("", MASK), ("mask_cards = false", VISA), ("[facts.member]\npattern = '4539\\d{12}'", VISA)]
)
async def test_a_bot_says_what_is_masked_in_messages_and_replies(open_bot, write_bot, model, toml, stored):
    bot = await open_bot(write_bot(f'name = "Plain"\n{toml}'))
    chat = await bot.start("ada", messages=[{"role": "user", "text": f"Take {VISA}"}])
    model.script(f"I have {stored} now.")
    await chat.send(f"It is {VISA}")
    texts = [message.text for message in await chat.messages()]
    assert texts == [f"Take {stored}", f"It is {stored}", f"I have {stored} now."]


@pytest.mark.parametrize("card", ["4111 1111 1111 1111", "4111-1111-1111-1111", "378282246310005", "5555555555554444"])
@pytest.mark.parametrize("around", ["{}", "card:{}, thanks", "call 555 010 2030 {} 12 27 123"])
def test_a_card_number_is_masked_however_it_is_typed(card, around):
    assert clean(around.format(card)) == around.format(f"[card ending {card[-4:]}]")


@pytest.mark.parametrize("text", ["4111 1111 1111 1112", "Order ID: 0494833246", "9400 1000 0000 0000 0000 00"])
def test_a_number_that_only_looks_like_a_card_is_left_alone(text):
    assert clean(text) == text
