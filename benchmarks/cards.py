"""How many card numbers are masked, and how many other numbers are spoilt, on generated messages.

python -m benchmarks.cards [SEED]
"""

import random
import string
import sys
import uuid
from collections.abc import Callable

from threadkeep.core.cleaning import clean

EACH = 2000
# A prefix, and the widths of the groups as they are printed.
BRANDS = [("4", (4, 4, 4, 4))] * 8 + [(prefix, (4, 4, 4, 4)) for prefix in ("51", "53", "55", "2221", "271")]
BRANDS += [(prefix, (4, 4, 4, 4)) for prefix in ("6011", "65", "62", "3540")]
BRANDS += [("34", (4, 6, 5)), ("37", (4, 6, 5)), ("36", (4, 6, 4)), ("62", (4, 4, 4, 4, 3))]
NAMED = ["My card is {}.", "Visa {} please", "Meine Karte: {}", "número de tarjeta {}", "{}\nThat is my debit card"]
UNNAMED = ["{}", "order: {}", "Charge {} instead", "here you go {} thanks", "For ORD-4471 use {}", "我的是{}谢谢"]
WIDE = str.maketrans(string.digits, "０１２３４５６７８９")

rng = random.Random()


def digits(count: int) -> str:
    return "".join(rng.choices(string.digits, k=count))


def with_check_digit(body: str) -> str:
    total = sum(sum(divmod(int(digit) * (2 - at % 2), 10)) for at, digit in enumerate(reversed(body)))
    return body + str(-total % 10)


def card(gap: str = "") -> str:
    prefix, widths = rng.choice(BRANDS)
    number = iter(with_check_digit(prefix + digits(sum(widths) - len(prefix) - 1)))
    return gap.join("".join(next(number) for _ in range(width)) for width in widths)


def with_code() -> str:
    number = card(rng.choice(("", " ")))
    return number + digits(4 if number[:2] in ("34", "37") else 3)


def barcode(length: int) -> str:
    body = rng.choice("3456") + digits(length - 2)
    return body + str(-sum(int(digit) * (3 - at % 2 * 2) for at, digit in enumerate(reversed(body))) % 10)


def listed(count: int, low: int, high: int) -> str:
    return rng.choice((" ", ", ", "\n", ",")).join(str(rng.randint(low, high)) for _ in range(count))


CARDS: dict[str, Callable[[], str]] = {
    "unbroken": card,
    "spaces or hyphens": lambda: card(rng.choice((" ", "-", "  ", " - ", "\u00a0", "\u2011"))),
    "slashes, commas, dots or line breaks": lambda: card(rng.choice(("/", ",", ", ", ".", "\n", "\r\n", " / "))),
    "security code attached": with_code,
    "date and code after": lambda: f"{card(rng.choice(('', ' ')))} {rng.randint(1, 12):02}/29 {digits(3)}",
    "full-width digits": lambda: card(rng.choice(("", " "))).translate(WIDE),
    "digits in pairs": lambda: " ".join(
        map("".join, zip(*[iter(with_check_digit("4" + digits(14)))] * 2, strict=True))
    ),
}
OTHERS: dict[str, Callable[[], str]] = {
    "decimals": lambda: f"The root is {rng.uniform(0, 99):.{rng.randint(13, 16)}f}".replace(".", rng.choice(".,")),
    "twenty marks": lambda: rng.choice(("Average these: ", "My report card: ")) + listed(20, 30, 100),
    "twenty four-digit numbers": lambda: "Sort " + listed(20, 1000, 9999),
    "four orders, called so": lambda: "Where are my orders " + listed(4, 1000, 9999),
    "four close numbers": lambda: listed(4, low := rng.randint(1000, 9000), low + 400),
    "four unrelated numbers, bare": lambda: listed(4, 1000, 9999),
    "barcodes": lambda: f"Do you stock {barcode(rng.choice((12, 13, 14)))}?",
    "phone numbers": lambda: f"Call +{rng.choice((44, 49, 55, 62))} {digits(3)} {digits(4)} {digits(4)}",
    "IMEIs": lambda: f"It says {with_check_digit(rng.choice(('35', '86')) + digits(12))}",
    "IBANs": lambda: f"Pay DE{digits(2)} {' '.join(digits(4) for _ in range(4))} {digits(2)}",
    "tracking numbers": lambda: rng.choice((f"1Z{digits(16)}", f"9400 {' '.join(digits(4) for _ in range(4))} 12")),
    "UUIDs and times": lambda: (
        f"{uuid.UUID(int=rng.getrandbits(128))} at 2026-03-{rng.randint(10, 28)} 10.45.{digits(2)}"
    ),
    "code": lambda: rng.choice(("```python\nseed = {}\n```", "Try `luhn({})`")).format(card()),
    "the bot's own pattern": lambda: f"Member {with_check_digit('6035' + digits(11))}",
    "sixteen random digits, bare": lambda: digits(16),
}
OWN_PATTERN = r"6035\d{12}"


def share_masked(make: Callable[[], str], frames: list[str], each: int = EACH) -> float:
    texts = (rng.choice(frames).format(make()) for _ in range(each))
    return sum("[card ending" in clean(text, patterns=[OWN_PATTERN]) for text in texts) / each


if __name__ == "__main__":
    rng.seed(sys.argv[1] if sys.argv[1:] else "1")
    print("Cards masked: where the message speaks of a card, and where it does not")
    for kind, make in CARDS.items():
        print(f"  {kind:40} {share_masked(make, NAMED):7.2%} {share_masked(make, UNNAMED):7.2%}")
    print("Other numbers spoilt")
    for kind, make in OTHERS.items():
        print(f"  {kind:40} {share_masked(make, ['{}']):7.2%}")
