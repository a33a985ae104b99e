# SPDX-License-Identifier: BSD-3-Clause
"""Measures Crag and its peers back to back, round after round, and prints medians and ratios."""

import argparse
import json
import shutil
import signal
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bench.builds import beside_this_one, compared
from bench.chart import as_svg
from bench.machine import BORROWED, built, cpus
from bench.model import Section
from bench.results import Result
from bench.rounds import fail, measure_round
from bench.rows import SECTIONS, SWEEP
from bench.tables import Tables, as_markdown, as_text
from lab import hugepages, installed, leftovers

HUGEPAGES_WANTED = 512


def parse_arguments() -> argparse.Namespace:
    names = [row.name for section in SECTIONS for row in section.rows]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, metavar="N",
                        help="the default, 5, is the fewest that are worth quoting")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--only", nargs="+", choices=names, metavar="ROW",
                      help=f"any of: {', '.join(names)}")
    part.add_argument("--chart", type=Path, metavar="FILE",
                      help="sweep the sizes instead, and draw bandwidth and latency as SVG")
    parser.add_argument("--against", metavar="REV-OR-FOLDER",
                        help="compare with another build instead of the peers: a commit, which is "
                             "built under build/against, or a tree that is built")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON, with every round")
    form.add_argument("--markdown", action="store_true", help="print the manual's tables")
    parser.add_argument("--from", dest="saved", nargs="+", type=Path, metavar="FILE",
                        help="measure nothing, and show what --json printed; a later file's rows "
                             "replace an earlier one's")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds takes a number from 1 up")
    if arguments.against and (arguments.chart or arguments.saved):
        parser.error("--against goes with neither --chart nor --from")
    return arguments


def measure(sections: list[Section], rounds: int) -> Tables:
    if len(cpus()) < 2:
        sys.exit("bench: a core a side takes two CPUs, and only one is allowed here")
    if leftovers():
        sys.exit("bench: a lab is up and would take CPU time: remove it with crag-lab down")
    tables = {section.title: [Result(row) for row in section.rows] for section in sections}
    with hugepages(HUGEPAGES_WANTED), installed() as prefix, BORROWED:
        for program in "verbs-bench", "verbs-gap":
            Path(shutil.copy(built(f"test/bench/{program}"), prefix / "bin")).chmod(0o755)
        for section in sections:
            try:
                with section.stage():
                    for number in range(1, rounds + 1):
                        with section.each_round():
                            measure_round(number, tables[section.title])
            except OSError as error:
                fail(tables[section.title], error)
    return tables


def load(sections: list[Section], files: list[Path]) -> Tables:
    try:
        saved = {each["name"]: each for file in files for each in json.loads(file.read_text())}
        tables = {section.title: [Result.from_json(row, saved[row.name]) for row in section.rows
                                  if row.name in saved] for section in sections}
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"bench: cannot read the results ({error!r}): give --from what --json printed")
    if not any(tables.values()):
        sys.exit("bench: those files hold none of the rows: give the same --only or --chart")
    return {title: results for title, results in tables.items() if results}


def main() -> None:
    arguments = parse_arguments()
    sections = [replace(section, rows=rows)
                for section in (SWEEP if arguments.chart else SECTIONS)
                if (rows := [row for row in section.rows
                             if not arguments.only or row.name in arguments.only])]
    with ExitStack() as stack:
        if arguments.against:
            other = stack.enter_context(beside_this_one(arguments.against))
            sections = [replace(section, rows=[compared(row, other) for row in section.rows])
                        for section in sections]
        tables = (load(sections, arguments.saved) if arguments.saved else
                  measure(sections, arguments.rounds))
    results = [result for table in tables.values() for result in table]
    if arguments.json:
        print(json.dumps([result.as_json() for result in results], indent=2))
    else:
        print(as_markdown(tables) if arguments.markdown else as_text(tables))
    if failed := [result.row.name for result in results if result.error]:
        sys.exit(f"bench: these rows failed: {', '.join(failed)}")
    if arguments.chart:
        arguments.chart.write_text(as_svg(tables))


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit("\n".join([f"bench: {error}", *getattr(error, "__notes__", [])]))
