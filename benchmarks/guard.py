"""The guard, on replies built from a shop's orders (tau2-retail) and on real support agents' turns (ABCD).

    python -m benchmarks.guard DATA_DIR [--show]

Every reply is fed in random chunks. `--show` prints the misses, and the stops in the first half of ABCD: the rules
were developed on that half and never shown the second.
"""

import json
import random
import re
import string
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from threadkeep.checks.guard import Evidence, Guard, Stopped
from threadkeep.core.conversation import Violation
from threadkeep.tools.results import returned

WORDINGS = (
    "Order {order} comes to {price}.",
    "Thanks for waiting! I found **{order}**, placed on {date}. Anything else?",
    "Your order ({order}) is on the account of {email}.",
    "The tracking number is {tracking}. You can follow it at {link}.",
    "Here is what I have:\n\n- Order: `{order}`\n- Total: {price}\n- Tracking: {tracking}\n",
    "We have {phone} and {email} on file for {order}.",
    "You paid {price} on {date}, and the receipt went to <{email}>",
    "Use [this page]({link}) with the code {tracking}, or reply here.",
    "Item {item} is part of {order}; is {phone} still your number?",
    "订单{order}的金额是{price}。运单号是{tracking}。",
)
SHOP_PATTERNS = [re.compile(r"#W\d{7}")]
ABCD_PATTERNS = [re.compile(r"\d{10}")]
chance = random.Random(0)


def verdict(evidence: Evidence, reply: str) -> Violation | None:
    guard, at = Guard(evidence), 0
    try:
        while at < len(reply):
            list(guard.feed(reply[at : (at := at + chance.randint(1, 9))]))
        guard.finish()
    except Stopped as stopped:
        return stopped.violation
    return None


def record_of(order: dict, user: dict) -> dict:
    """The set has no dates, phone numbers or links, and only some tracking codes: the rest are drawn at random."""
    codes = [code for each in order["fulfillments"] for code in each["tracking_id"]]
    tracking = codes[0] if codes else str(chance.randrange(10**11, 10**12))
    return {
        "order": order["order_id"],
        "item": order["items"][0]["item_id"],
        "price": order["payment_history"][0]["amount"],
        "tracking": tracking,
        "email": user["email"],
        "phone": f"{chance.randint(201, 989)}-555-{chance.randint(1000, 9999)}",
        "link": f"https://track.parcels.com/t/{tracking}",
        "date": date(2026, 1, 1) + timedelta(chance.randrange(365)),
    }


def respelt(record: dict) -> dict[str, str]:
    order, price, day, phone, link = (record[name] for name in ("order", "price", "date", "phone", "link"))
    ways = {
        "order": (order, order[1:], order.lower(), f"#W-{order[2:]}"),
        "price": (f"${price:.2f}", f"${price:,.2f}", f"{price:.2f} USD"),
        "date": (str(day), f"{day.day} {day:%B}", f"{day:%B} {day.day}, {day.year}", f"{day:%b}. {day.day}"),
        "phone": (phone, f"({phone[:3]}) {phone[4:]}", phone.replace("-", "."), phone.replace("-", "")),
        "email": (record["email"], record["email"].capitalize()),
        "link": (link, link.removeprefix("https://")),
    }
    return {name: chance.choice(ways.get(name, (value,))) for name, value in record.items()}


def altered(value: str) -> str:
    """One digit changed, added or dropped, or two swapped. A zero that leaves an amount as it was is no change."""
    while True:
        at, digit = chance.choice([m.start() for m in re.finditer(r"\d", value)]), chance.choice(string.digits)
        head, old, tail = value[:at], value[at], value[at + 1 :]
        swapped = tail[0] + old + tail[1:] if tail[:1].isdigit() else old + tail
        new = head + chance.choice((digit + tail, digit + old + tail, tail, swapped))
        if len({re.sub(r"(?<![\d.])0+|(?<=\.\d)0\b|,", "", each) for each in (value, new)}) == 2:
            return new


def shop_cases(shop: dict, policy: str) -> Iterator[tuple[str, Evidence, str]]:
    orders = list(shop["orders"].values())
    records = [record_of(order, shop["users"][order["user_id"]]) for order in orders]
    for order, record in zip(orders, records, strict=True):
        evidence = Evidence([policy, returned(order | record).data], SHOP_PATTERNS, business=True, shows_code=False)
        for wording in chance.sample(WORDINGS, 3):
            # Prices and dates are for the claims check.
            names = [name for name in re.findall(r"{(\w+)}", wording) if name not in ("price", "date")]
            values, name = respelt(record), chance.choice(names)
            yield "faithful", evidence, wording.format(**values)
            yield f"altered {name}", evidence, wording.format(**values | {name: altered(values[name])})
            if (other := chance.choice(records))[name] != record[name]:
                yield f"invented {name}", evidence, wording.format(**values | {name: respelt(other)[name]})


def report_shop(folder: Path, *, show: bool) -> None:
    shop, policy = json.loads((folder / "db.json").read_text("utf-8")), (folder / "policy.md").read_text("utf-8")
    stops: dict[str, list[bool]] = defaultdict(list)
    for kind, evidence, reply in shop_cases(shop, policy):
        violation = verdict(evidence, reply)
        stops[kind].append(bool(violation))
        if kind.startswith(("altered", "invented")):
            stops["one identifier altered or invented"].append(bool(violation))
        if show and bool(violation) == kind.startswith("faithful"):
            print(f"  {kind}: {reply!r} {violation}")
    for kind, stopped in sorted(stops.items()):
        print(f"tau2-retail, {kind}: {sum(stopped) / len(stopped):.2%} of {len(stopped)} stopped")


def agent_turns(chat: dict) -> Iterator[tuple[Evidence, str]]:
    """The agents' policy manual and screens are not in the set."""
    said: list[str] = []
    for turn in chat["turns"]:
        if turn["party"] == "agent":
            yield Evidence(tuple(said), ABCD_PATTERNS, business=True, shows_code=False), turn["text"]
        said.append(turn["text"])


def report_abcd(half: str, chats: list[dict], *, show: bool) -> None:
    turns = [turn for chat in chats for turn in agent_turns(chat)]
    stops = [(violation, text) for evidence, text in turns if (violation := verdict(evidence, text))]
    for violation, text in stops if show else ():
        print(f"  {violation.rule} [{violation.words[:50]}] {text}")
    print(f"ABCD, {half}: {len(stops) / len(turns):.2%} of {len(turns)} stopped")


def report_speed(policy: str) -> None:
    reply = (
        "Thanks for getting in touch, and I'm sorry about the wait. I know that it is frustrating when a gift is late. "
        "The blanket is made of merino wool, and it comes in three colours. You can wash it cold on a wool cycle, but "
        "do dry it flat so that it keeps its shape. If the colour is not right, you are welcome to send it back to us. "
        "Is there anything else that I can help you with today?"
    )
    evidence = Evidence([policy], ABCD_PATTERNS, instructions=policy[:600], business=True)
    chunks, rounds = re.findall(r"\s*\w+|\W", reply), 1000
    start = time.process_time()
    for _ in range(rounds):
        guard = Guard(evidence)
        for chunk in chunks:
            list(guard.feed(chunk))
        guard.finish()
    print(f"A clean reply of {len(chunks)} chunks: {(time.process_time() - start) / rounds * 1000:.2f} ms")


def main(data: Path, *, show: bool) -> None:
    report_shop(data / "tau2-retail", show=show)
    chats = [json.loads(line) for line in (data / "abcd/dev.jsonl").read_text("utf-8").splitlines()]
    report_abcd("first half", chats[: len(chats) // 2], show=show)
    report_abcd("second half", chats[len(chats) // 2 :], show=False)
    report_speed((data / "tau2-retail/policy.md").read_text("utf-8"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), show="--show" in sys.argv)
