"""Figures by turn, drawn for a page or a terminal."""

from collections.abc import Mapping, Sequence
from html import escape
from statistics import fmean

COLORS = {"full": "#c2410c", "window": "#8a8a8a", "summary": "#0d9488", "recall": "#7c6be0"}

Series = Mapping[str, Sequence[float]]

_BLOCKS, _COLUMNS = " ▁▂▃▄▅▆▇█", 50
_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 480, 250, 70, 44, 220


def bars(series: Series) -> dict[str, list[str]]:
    """Two rows of blocks for each series, all on one scale."""
    thinned = {name: _thinned(values, _COLUMNS) for name, values in series.items()}
    top = max(max(values) for values in thinned.values()) or 1
    return {
        name: [
            "".join(_BLOCKS[min(8, max(row == 0, round(value / top * 16) - 8 * row))] for value in values)
            for row in (1, 0)
        ]
        for name, values in thinned.items()
    }


def svg(title: str, series: Series, label: str) -> str:
    """`label` formats a value on the upright axis."""
    top = max(max(values) for values in series.values()) or 1
    turns = max(map(len, series.values()))
    parts = [f'<text x="0" y="14" font-weight="600">{escape(title)}</text>']
    for share in (0, 0.5, 1):
        y = _BOTTOM - share * (_BOTTOM - _TOP)
        parts.append(f'<path d="M{_LEFT} {y}H{_WIDTH}" stroke="currentColor" opacity=".2"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{label.format(top * share)}</text>')
    parts.append(f'<text x="{_LEFT}" y="{_BOTTOM + 20}">turn 1</text>')
    parts.append(f'<text x="{_WIDTH}" y="{_BOTTOM + 20}" text-anchor="end">turn {turns}</text>')
    for at, (name, values) in enumerate(series.items()):
        shown = _thinned(values, _WIDTH - _LEFT)
        step = (_WIDTH - _LEFT) / max(len(shown) - 1, 1)
        points = " ".join(
            f"{_LEFT + n * step:.1f},{_BOTTOM - v / top * (_BOTTOM - _TOP):.1f}" for n, v in enumerate(shown)
        )
        parts.append(f'<polyline points="{points}" fill="none" stroke="{COLORS[name]}" stroke-width="2"/>')
        parts.append(f'<text x="{_LEFT + 100 * at}" y="34"><tspan fill="{COLORS[name]}">■</tspan> {name}</text>')
    frame = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}" font-size="13"'
    return f'<svg {frame} fill="currentColor" font-family="sans-serif">{"".join(parts)}</svg>'


def _thinned(values: Sequence[float], most: int) -> list[float]:
    step = -(-len(values) // most)
    return [fmean(values[at : at + step]) for at in range(0, len(values), step)]
