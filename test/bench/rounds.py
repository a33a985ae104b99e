# SPDX-License-Identifier: BSD-3-Clause
"""Runs a section's rows, round after round."""

import sys
import time
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from bench.machine import line_round_trip_ns
from bench.model import Figure, Run
from bench.results import Result


@dataclass(eq=False)
class Step:
    run: Run
    users: list[Result] = field(default_factory=list)
    outcome: Any = None
    line_ns: list[float] = field(default_factory=list)  # empty until it has run


def plan(results: list[Result]) -> list[Step]:
    """
    Each row's steps follow one another with nothing between, and neighbours share what they can.
    So the runs that the next row needs too go last.
    """
    steps: list[Step] = []
    for result, coming in zip(results, [each.row.runs for each in results[1:]] + [[]]):
        runs = result.row.runs
        own = {step.run: step for step in takewhile(lambda step: step.run in runs, steps[::-1])}
        for run in sorted(runs, key=lambda run: run in coming):
            if run not in own:
                own[run] = Step(run)
                steps.append(own[run])
            own[run].users.append(result)
    return steps


def record(result: Result, steps: list[Step], when: str) -> None:
    row, outcomes = result.row, {step.run: step.outcome for step in steps}

    def values(figure: Figure) -> list[Any]:
        return [outcomes[run] for run in figure.runs]

    if row.peer:
        if not (peer := row.peer.of(*values(row.peer))) > 0:
            fail([result], ChildProcessError(f"{row.peer.name} gave {peer}"))
            return
        result.peer.append(peer)
    result.crag.append(row.crag.of(*values(row.crag)))
    result.line_ns.append([ns for step in steps for ns in step.line_ns])
    result.note = row.note(*values(row.crag)) if row.note else ""
    beside = f", {row.peer.name} {result.peer[-1]:.2f}" if row.peer else ""
    print(f"{when}, {row.name}: Crag {result.crag[-1]:.2f}{beside} {row.unit}", file=sys.stderr)


def fail(results: list[Result], error: OSError) -> None:
    why = "\n".join([str(error), *getattr(error, "__notes__", [])])
    print(f"bench: {', '.join(each.row.name for each in results)}: {why}", file=sys.stderr)
    for result in results:
        result.error = why


def measure_round(number: int, results: list[Result]) -> None:
    """Every other round runs backwards, which cancels any advantage that the order gives."""
    steps = plan([each for each in results if not each.error])
    began = time.monotonic()
    for step in steps if number % 2 else steps[::-1]:
        try:
            before = line_round_trip_ns()
            step.outcome = step.run()
            step.line_ns = [before, line_round_trip_ns()]
        except OSError as error:
            fail(step.users, error)
        for result in step.users:
            own = [each for each in steps if any(user is result for user in each.users)]
            if all(each.line_ns for each in own):
                record(result, own, f"round {number} at {time.monotonic() - began:.0f} s")
