"""Results as SVG: a row for each case, and a mark at each target's ratio on a logarithmic axis."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from report import Row, describe_host

WIDTH, LEFT, RIGHT, MARGIN = 860, 215, 830, 16
LINE = 19
LEGEND_COLUMNS = 5
# Colours that stay apart for colour-blind readers. The shapes differ as well.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
SHAPES = ["M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0", "M-4-4h8v8h-8z", "M0-5l5 9h-10z",
          "M0-5l5 5-5 5-5-5z", "M0 5l5-9h-10z"]


def text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4}" {extra}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1}L{x2:.1f} {y2}" stroke="{colour}"/>'


def mark(index: int, x: float, y: float) -> str:
    return (f'<path transform="translate({x:.1f} {y})" d="{SHAPES[index % len(SHAPES)]}" '
            f'fill="{COLOURS[index % len(COLOURS)]}" fill-opacity="0.85"/>')


class Axis:
    """From one power of two to another, with 1 always in sight."""

    def __init__(self, ratios: Iterable[float]) -> None:
        powers = [math.log2(ratio) for ratio in ratios]
        self.low = math.floor(min([-1, *powers]))
        self.high = math.ceil(max([1, *powers]))

    def place(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return LEFT + min(max(share, 0), 1) * (RIGHT - LEFT)

    def draw(self, top: int, bottom: int) -> Iterator[str]:
        for power in range(self.low, self.high + 1):
            x = self.place(2.0 ** power)
            label = f"{2 ** power}x" if power >= 0 else f"1/{2 ** -power}"
            yield line(x, top, x, bottom, "#ddd" if power else "#333")
            yield text(x, top - LINE / 2, label, 'text-anchor="middle"')


def draw_legend(targets: Iterable[str], top: int) -> Iterator[str]:
    for index, target in enumerate(targets):
        x = MARGIN + 5 + index % LEGEND_COLUMNS * (RIGHT - MARGIN) / LEGEND_COLUMNS
        y = top + index // LEGEND_COLUMNS * LINE
        yield mark(index, x, y) + text(x + 10, y, target)


def draw_row(row: Row, targets: Iterable[str], axis: Axis, y: int) -> Iterator[str]:
    yield text(LEFT - 12, y, row.case.name, 'text-anchor="end"')
    yield line(LEFT, y, RIGHT, y, "#f0f0f0")
    for index, target in enumerate(targets):
        if ratio := row.ratio(target):
            values, base = row.samples[target].values, row.samples[row.baseline].median
            yield line(axis.place(min(values) / base), y, axis.place(max(values) / base), y,
                       COLOURS[index % len(COLOURS)])
            yield mark(index, axis.place(ratio), y)


def draw_chart(rows: Sequence[Row]) -> str:
    """The rows share one load and one baseline."""
    baseline, host = rows[0].baseline, describe_host()
    targets = [target for target in rows[0].samples if target != baseline]
    targets.sort(key=lambda target: not target.startswith("picket"))
    axis = Axis(filter(None, (row.ratio(target) for row in rows for target in targets)))
    top = LINE * (4 + math.ceil(len(targets) / LEGEND_COLUMNS))
    bottom = top + LINE * (len(rows) + 1)
    title = f"Cost against {baseline} on a host that is {rows[0].load}; further left is better"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + MARGIN}" '
        f'viewBox="0 0 {WIDTH} {bottom + MARGIN}" font-family="sans-serif" font-size="12">',
        f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="white"/>',
        text(MARGIN, LINE, title, 'font-size="15" font-weight="bold"'),
        text(MARGIN, 2 * LINE, f"{host['cpu']}, {host['cores']} cores, Linux {host['kernel']}. "
             "A mark is a median, and its line the range.", 'fill="#555"'),
        *draw_legend(targets, 3 * LINE),
        *axis.draw(top, bottom),
    ]
    for index, row in enumerate(rows):
        y = top + LINE * (index + 1)
        if index == 0 or rows[index - 1].case.group != row.case.group:
            parts.append(text(MARGIN, y, row.case.group, 'font-weight="bold"'))
        parts += draw_row(row, targets, axis, y)
    return "\n".join([*parts, "</svg>", ""])
