"""The comparison as one HTML page, with no script and nothing to load."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from html import escape
from itertools import accumulate
from pathlib import Path
from string import Template

from threadkeep.conversations.transcript import title_of
from threadkeep.evals import chart
from threadkeep.evals.bill import Bill, Tariff, largest_prompt
from threadkeep.evals.traffic import PastChat

COLUMNS = ("Strategy", "Answers kept", "Turns in view", "Input tokens", "Largest prompt", "Cost", "With caching")


def overall(bills: Mapping[str, Bill], tariff: Tariff) -> list[list[str]]:
    """A row of `COLUMNS` for each strategy. Tokens and costs include the summaries and the checks."""
    rows = []
    for name, bill in bills.items():
        plain = tariff.cost(bill.calls, caching=False)
        cached = None if tariff.lacks_cache_price else tariff.cost(bill.calls, caching=True)
        rows.append(
            [
                name,
                f"{sum(bill.kept)} of {len(bill.kept)}" if bill.kept else "not asked",
                f"{sum(chat.in_view for chat in bill.chats) / sum(len(chat.turns) for chat in bill.chats):.0%}",
                f"{sum(call.input for call in bill.calls):,}",
                f"{largest_prompt(bill.calls):,}",
                *("unknown" if cost is None else f"${cost:,.4f}" for cost in (plain, cached)),
            ]
        )
    return rows


def page(bot: str, chats: Sequence[PastChat], bills: Mapping[str, Bill], tariff: Tariff, remarks: Sequence[str]) -> str:
    sections = (
        _section(chat, {name: Bill([bill.chats[at]]) for name, bill in bills.items()}, tariff, open=len(chats) <= 5)
        for at, chat in enumerate(chats)
    )
    return Template(Path(__file__).with_suffix(".html").read_text("utf-8")).substitute(
        bot=escape(bot),
        about=escape(f"Conversations replayed: {len(chats)}. Priced as {tariff.model}."),
        remarks="".join(f'<p class="remark">{escape(remark)}</p>' for remark in remarks),
        overall=_table("All conversations", COLUMNS, overall(bills, tariff)),
        charts=_charts(bills, tariff),
        conversations="".join(sections),
    )


def _section(chat: PastChat, bills: Mapping[str, Bill], tariff: Tariff, *, open: bool) -> str:
    name = f"“{title_of(chat.turns[0].asked.text)}” ({chat.id})"
    rows = [
        [f"{each.text} ({', '.join(each.evidence)})", *("✓ kept" if it.kept[at] else "✗ lost" for it in bills.values())]
        for at, each in enumerate(chat.questions)
    ]
    asked = _table(f"Questions about {name}", ["Question (answer)", *bills], rows) if rows else ""
    figures = _table(f"Figures for {name}", COLUMNS, overall(bills, tariff))
    return f"<details{' open' * open}><summary>{escape(name)}</summary>{asked}{figures}</details>"


def _charts(bills: Mapping[str, Bill], tariff: Tariff) -> str:
    tokens = {name: [each or 0 for each in bill.by_turn(largest_prompt)] for name, bill in bills.items()}
    cost = partial(tariff.cost, caching=True)
    so_far = {name: list(accumulate(each or 0 for each in bill.by_turn(cost))) for name, bill in bills.items()}
    title = f"Cost so far by turn, with{'out' * tariff.lacks_cache_price} caching"
    priced = chart.svg(title, so_far, "${:.4f}") if all(map(any, so_far.values())) else ""
    return chart.svg("Prompt tokens by turn", tokens, "{:,.0f}") + priced


def _table(label: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    return f'<section tabindex="0" aria-label="{escape(label)}"><table><tr>{head}</tr>{body}</table></section>'


def _cell(text: str) -> str:
    return f'<td class="lost">{text}</td>' if text == "✗ lost" else f"<td>{escape(text)}</td>"
