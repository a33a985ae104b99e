# SPDX-License-Identifier: BSD-3-Clause
"""Lays results out, for a terminal and for the manual."""

from statistics import median

from bench.results import Result

Tables = dict[str, list[Result]]


def number(value: float) -> str:
    """Three digits, and all of those before the point."""
    if value >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.{1 if value >= 10 else 2 if value >= 1 else 3}f}"


def cells(result: Result) -> list[str]:
    """Crag, peer, ratio, range and target. Without a peer the range is that of Crag's figure."""
    row, ratios = result.row, result.ratios
    if result.error or not ratios:
        return ["FAILED" if result.error else "", "", "", "", ""]
    target = (f"at least {row.at_least}" if row.at_least is not None else
              f"at most {row.at_most}" if row.at_most is not None else "")
    return [f"{number(median(result.crag))} {row.unit}".strip(),
            f"{row.peer.name}: {number(median(result.peer))}" if row.peer else "",
            number(median(ratios)) if row.peer else "",
            f"{number(min(ratios))}–{number(max(ratios))}",
            target + {None: "", True: ": met", False: ": MISSED"}[result.met]]


def with_parts(results: list[Result]) -> list[Result]:
    return [each for result in results for each in (result, *result.by_distance().values())]


def as_text(tables: Tables) -> str:
    def line(*texts: str) -> str:
        return "{:29}{:>17}  {:19}{:>6}  {:14}{}".format(*texts).rstrip()

    lines = [line("", "Crag", "peer", "ratio", "range", "target")]
    for title, results in tables.items():
        lines += ["", title]
        for result in with_parts(results):
            lines.append(line(result.row.name, *cells(result)))
            if result.note:
                lines.append(f"      {result.note}")
    return "\n".join(lines)


def as_markdown(tables: Tables) -> str:
    """For users, who have no use for the targets."""
    blocks = []
    for title, results in tables.items():
        rows = [["What", "Crag", "Peer", "Ratio", "Range"]]
        rows += [[each.row.title + (f" ({each.note})" if each.note else ""), *cells(each)[:-1]]
                 for each in with_parts(results) if each.ratios or each.error]
        columns = [column for column in zip(*rows) if any(column[1:])]
        lines = ["|" + "".join(f" {cell} |" if cell else " |" for cell in row)
                 for row in zip(*columns)]
        blocks += [f"## {title}", "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])]
    return "\n\n".join(blocks)
