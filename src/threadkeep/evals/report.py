"""The comparison as one HTML page, with no script and nothing to load."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import accumulate, zip_longest
from pathlib import Path
from statistics import fmean
from string import Template

from threadkeep.evals import chart
from threadkeep.evals.bill import Tariff
from threadkeep.evals.comparison import Comparison, Result

COLUMNS = ("Strategy", "Answers kept", "Turns in view", "Input tokens", "Largest prompt", "Cost", "With caching")


def overall(comparisons: Sequence[Comparison], tariff: Tariff) -> list[list[str]]:
    """A row of `COLUMNS` for each strategy. Tokens and costs include the summaries."""
    rows = []
    for name in comparisons[0].results:
        results = [each.results[name] for each in comparisons]
        kept, turns = [held for it in results for held in it.held], [turn for it in results for turn in it.turns]
        calls = [call for turn in turns for call in turn.every_call]
        plain, cached = (tariff.cost(calls, caching=caching) for caching in (False, True))
        rows.append(
            [
                name,
                f"{sum(kept)} of {len(kept)}" if kept else "not asked",
                f"{sum(it.in_view for it in results) / len(turns):.0%}",
                f"{sum(call.input for call in calls):,}",
                f"{max(turn.largest for turn in turns):,}",
                *(
                    "unknown" if it is None else f"${it:,.4f}"
                    for it in (plain, None if tariff.lacks_cache_price else cached)
                ),
            ]
        )
    return rows


def page(bot: str, comparisons: Sequence[Comparison], tariff: Tariff, remarks: Sequence[str]) -> str:
    return Template(Path(__file__).with_suffix(".html").read_text("utf-8")).substitute(
        bot=escape(bot),
        about=escape(f"Conversations replayed: {len(comparisons)}. Priced as {tariff.model}."),
        remarks="".join(f'<p class="remark">{escape(remark)}</p>' for remark in remarks),
        overall=_table("All conversations", COLUMNS, overall(comparisons, tariff)),
        charts=_charts(comparisons, tariff),
        conversations="".join(_section(each, tariff, open=len(comparisons) <= 5) for each in comparisons),
    )


def _section(comparison: Comparison, tariff: Tariff, *, open: bool) -> str:
    results, transcript = comparison.results, comparison.transcript
    rows = [
        [
            f"{each.text} ({', '.join(each.evidence)})",
            *("✓ kept" if it.held[at] else "✗ lost" for it in results.values()),
        ]
        for at, each in enumerate(transcript.questions)
    ]
    asked = _table(f"Questions about {transcript.name}", ["Question (answer)", *results], rows) if rows else ""
    figures = _table(f"Figures for {transcript.name}", COLUMNS, overall([comparison], tariff))
    return f"<details{' open' * open}><summary>{escape(transcript.name)}</summary>{asked}{figures}</details>"


def _charts(comparisons: Sequence[Comparison], tariff: Tariff) -> str:
    results: dict[str, list[Result]] = {
        name: [it.results[name] for it in comparisons] for name in comparisons[0].results
    }
    tokens = {name: _means([turn.largest for turn in it.turns] for it in each) for name, each in results.items()}
    costs = {
        name: _means([tariff.cost(turn.every_call, caching=True) or 0 for turn in it.turns] for it in each)
        for name, each in results.items()
    }
    so_far = {name: list(accumulate(each)) for name, each in costs.items()}
    title = f"Cost so far by turn, with{'out' * tariff.lacks_cache_price} caching"
    priced = chart.svg(title, so_far, "${:.4f}") if all(map(any, costs.values())) else ""
    return chart.svg("Prompt tokens by turn", tokens, "{:,.0f}") + priced


def _means(conversations: Iterable[Sequence[float]]) -> list[float]:
    return [fmean(value for value in turn if value is not None) for turn in zip_longest(*conversations)]


def _table(label: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    return f'<section tabindex="0" aria-label="{escape(label)}"><table><tr>{head}</tr>{body}</table></section>'


def _cell(text: str) -> str:
    return f'<td class="lost">{text}</td>' if text == "✗ lost" else f"<td>{escape(text)}</td>"
