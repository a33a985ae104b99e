# SPDX-License-Identifier: BSD-3-Clause
"""Measures Crag and its peers back to back, round after round, and prints medians and ratios."""

import argparse
import json
import signal
import sys

from bench.machine import cpus
from bench.results import HEADING, Result
from bench.rows import ROWS
from lab import hugepages, installed, leftovers

HUGEPAGES_WANTED = 512


def parse_arguments() -> argparse.Namespace:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, metavar="N",
                        help="the default, 5, is the fewest that are worth quoting")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW",
                        help=f"any of: {', '.join(names)}")
    parser.add_argument("--json", action="store_true", help="print JSON, with every round")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds takes a number from 1 up")
    return arguments


def measure_round(number: int, result: Result) -> None:
    row = result.row
    sides = [(result.peer, row.peer.measure), (result.crag, row.measure)]
    # Taking turns to go first cancels any advantage that the order gives.
    for figures, measure in sides if number % 2 else reversed(sides):
        figures.append(measure())
    print(f"round {number}, {row.name}: Crag {result.crag[-1]:.2f}, "
          f"{row.peer.name} {result.peer[-1]:.2f} {row.peer.unit}", file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    if len(cpus()) < 2:
        sys.exit("bench: a core a side takes two CPUs, and only one is allowed here")
    if leftovers():
        sys.exit("bench: a lab is up and would take CPU time: remove it with crag-lab down")
    results = [Result(row) for row in ROWS if row.name in arguments.only]
    with hugepages(HUGEPAGES_WANTED), installed():
        for number in range(1, arguments.rounds + 1):
            for result in results:
                measure_round(number, result)
    if arguments.json:
        print(json.dumps([result.as_json() for result in results], indent=2))
    else:
        print(HEADING, *results, sep="\n")


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit("\n".join([f"bench: {error}", *getattr(error, "__notes__", [])]))
