# SPDX-License-Identifier: BSD-3-Clause
"""Draws the sweep as SVG: a panel for bandwidth, and one for latency."""

from collections.abc import Callable, Iterator
from math import ceil, copysign, floor, log10
from statistics import median

from bench.results import Result
from bench.tables import Tables, number

PANEL_WIDTH, HEIGHT = 470, 340
LEFT, RIGHT, TOP, BOTTOM = 50, 430, 44, 276
CRAG, PEER, INK, GRID = "#0b62a4", "#c2571a", "#333", "#e2e2e2"


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{words}</text>'


def stroke(points: list[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def axis(values: list[float], logarithmic: bool) -> tuple[list[float], Callable[[float], float]]:
    """The ticks, and the height of a value."""
    def scale(value: float) -> float:
        return log10(value) if logarithmic else value

    if logarithmic:
        ticks = [10.0 ** n for n in range(floor(log10(min(values))), floor(log10(max(values))) + 2)]
    else:
        decade = 10.0 ** floor(log10(max(values) / 6))
        step = next(n * decade for n in (1, 2, 5, 10) if 6 * n * decade >= max(values))
        ticks = [n * step for n in range(ceil(max(values) / step) + 1)]
    low, high = scale(ticks[0]), scale(ticks[-1])
    return ticks, lambda value: BOTTOM - (BOTTOM - TOP) * (scale(value) - low) / (high - low)


def panel(title: str, results: list[Result]) -> Iterator[str]:
    unit = results[0].row.unit
    ticks, y = axis([value for each in results for value in each.crag + each.peer], unit == "µs")
    xs = [LEFT + 12 + (RIGHT - LEFT - 24) * n / max(1, len(results) - 1)
          for n in range(len(results))]
    between = (y(median(results[-1].crag)) + y(median(results[-1].peer))) / 2

    yield text(LEFT, 24, f"{title} ({unit})", "start", 'font-size="14" font-weight="bold"')
    for tick in ticks:
        yield stroke([(LEFT, y(tick)), (RIGHT, y(tick))], GRID)
        yield text(LEFT - 6, y(tick) + 4, f"{tick:g}", "end")
    for x, result in zip(xs, results):
        yield text(x, BOTTOM + 18, result.row.title.removesuffix(" SEND"))
    for place, (name, colour, rounds) in enumerate([
            ("Crag", CRAG, [each.crag for each in results]),
            ("UCX over TCP", PEER, [each.peer for each in results])]):
        points = [(x, y(median(values))) for x, values in zip(xs, rounds)]
        yield stroke(points, colour, 2)
        for (x, middle), values in zip(points, rounds):
            yield stroke([(x, y(min(values))), (x, y(max(values)))], colour)
            yield f'<circle cx="{x:.1f}" cy="{middle:.1f}" r="3" fill="{colour}"/>'
        # The two last figures keep a line's height apart.
        away = copysign(max(0, 7 - abs(points[-1][1] - between)), points[-1][1] - between)
        yield text(xs[-1] + 8, points[-1][1] + away + 4, number(median(rounds[-1])), "start",
                   f'fill="{colour}"')
        line = TOP + 14 + 17 * place
        yield stroke([(LEFT + 10, line), (LEFT + 30, line)], colour, 2)
        yield text(LEFT + 36, line + 4, name, "start")


def as_svg(tables: Tables) -> str:
    width = PANEL_WIDTH * len(tables)
    rounds = len(next(iter(tables.values()))[0].crag)
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" '
             f'viewBox="0 0 {width} {HEIGHT}" font-family="sans-serif" font-size="12" '
             f'fill="{INK}">', "<title>Bandwidth and latency against message size</title>",
             f'<rect width="{width}" height="{HEIGHT}" fill="white"/>']
    for place, (title, results) in enumerate(tables.items()):
        lines += [f'<g transform="translate({place * PANEL_WIDTH})">', *panel(title, results),
                  "</g>"]
    lines.append(text(width / 2, HEIGHT - 16, "SENDs of each size, a core a side. Dots are "
                      f"medians of {rounds} round{'s' * (rounds > 1)}, and bars their range."))
    return "\n".join([*lines, "</svg>\n"])
