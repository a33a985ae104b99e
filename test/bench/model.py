# SPDX-License-Identifier: BSD-3-Clause
"""What a row of the benchmark is."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

# One run of one program. Rows that name the same one may share its outcome.
Run = Callable[[], Any]


@dataclass(frozen=True)
class Figure:
    """A number that `of` makes from the outcomes of `runs`."""
    runs: tuple[Run, ...]
    of: Callable[..., float] = float
    name: str = ""  # of a peer


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    unit: str
    crag: Figure
    peer: Figure | None = None
    # Targets for Crag's figure over the peer's; without a peer, for the figure itself.
    at_least: float | None = None
    at_most: float | None = None
    # The target against a build that copies private memory by address, if not just "no worse".
    against_copying: float | None = None
    against_go_back_n: float | None = None  # and against one without selective repeat
    counts_faults: bool = False  # mostly 0, so it makes no ratio with another build's
    is_comparison: bool = False  # the peer is another build
    by_distance: bool = False  # also shown for near and for far cores
    note: Callable[..., str] | None = None  # from the outcomes of Crag's runs

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys([*self.crag.runs, *(self.peer.runs if self.peer else ())]))


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[Row]
    stage: Callable[[], AbstractContextManager[None]] = nullcontext  # lasts for all its rounds
    each_round: Callable[[], AbstractContextManager[None]] = nullcontext


def pick(run: Run, *keys: str, name: str = "") -> Figure:
    """The member of the run's outcome that the keys lead to."""
    def follow(outcome: Any) -> float:
        for key in keys:
            outcome = outcome[key]
        return float(outcome)

    return Figure((run,), follow, name)
