"""Draws the ratios in reports of ``compare.py --json`` as SVG: ``chart.py REPORT... > CHART``."""

import json
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

LABELS, DOUBLING, ROW, TOP = 170, 90, 24, 50
LEAST, MOST = 0.5, 32
SERIES = {"run_ratio": ("Run time", "#1f6fb2"), "compile_ratio": ("Compile time", "#e0a030")}


def place(ratio: float) -> float:
    return LABELS + DOUBLING * math.log2(min(max(ratio, LEAST), MOST) / LEAST)


def draw(rows: list[dict[str, Any]]) -> Iterator[str]:
    width, height = place(MOST) + 50, TOP + ROW * len(rows) + 10
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" font-family="sans-serif">'
    yield '<rect width="100%" height="100%" fill="white"/><g font-size="11">'
    yield '<text x="8" y="16" font-size="13">Times as fast as XLA</text>'
    for number, (title, colour) in enumerate(SERIES.values()):
        yield f'<text x="{place(1 + 1.4 * number):.0f}" y="16" font-size="13" fill="{colour}">■ {title}</text>'
    for tick in (0.5, 1, 2, 4, 8, 16, 32):
        yield f'<path d="M{place(tick):.0f} {TOP - 8}V{height}" stroke="{"black" if tick == 1 else "#ddd"}"/>'
        yield f'<text x="{place(tick):.0f}" y="{TOP - 12}" text-anchor="middle">{tick:g}</text>'
    for position, row in enumerate(rows):
        top = TOP + ROW * position
        yield f'<text x="{LABELS - 8}" y="{top + 14}" text-anchor="end">{escape(row["name"])}</text>'
        for number, (key, (_, colour)) in enumerate(SERIES.items()):
            if ratio := row[key]:
                (left, right), y = sorted((place(1), place(ratio))), top + 10 * number
                yield f'<rect x="{left:.1f}" y="{y}" width="{right - left:.1f}" height="9" fill="{colour}"/>'
                yield f'<text x="{right + 4:.0f}" y="{y + 8}" font-size="9">{ratio:.2f}</text>'
    yield "</g></svg>"


if __name__ == "__main__":
    print(*draw([row for name in sys.argv[1:] for row in json.loads(Path(name).read_text())["rows"]]), sep="\n")
