# SPDX-License-Identifier: BSD-3-Clause
"""Turns a row's measurements into medians, a verdict and a line of the table."""

from dataclasses import dataclass, field
from statistics import median

from bench.rows import Row

HEADING = f"{'':26}{'Crag':>8}{'peer':>9}{'':12}{'ratio':>6}  {'range':15}target"


@dataclass
class Result:
    row: Row
    crag: list[float] = field(default_factory=list)
    peer: list[float] = field(default_factory=list)

    @property
    def ratios(self) -> list[float]:
        """Of figures from one round, since the machine's speed changes between rounds."""
        return [crag / peer for crag, peer in zip(self.crag, self.peer, strict=True)]

    @property
    def met(self) -> bool | None:
        if self.row.at_least is not None:
            return median(self.ratios) >= self.row.at_least
        if self.row.at_most is not None:
            return median(self.ratios) <= self.row.at_most
        return None

    def as_json(self) -> dict[str, object]:
        row = self.row
        return {
            "name": row.name, "unit": row.peer.unit, "peer_name": row.peer.name,
            "crag": median(self.crag), "peer": median(self.peer), "ratio": median(self.ratios),
            "ratio_range": [min(self.ratios), max(self.ratios)],
            "at_least": row.at_least, "at_most": row.at_most, "met": self.met,
            "rounds": {"crag": self.crag, "peer": self.peer},
        }

    def __str__(self) -> str:
        row = self.row
        spread = f"{min(self.ratios):.2f}-{max(self.ratios):.2f}"
        bound = f"<= {row.at_most}" if row.at_least is None else f">= {row.at_least}"
        verdict = {None: "none", True: f"{bound:8}met", False: f"{bound:8}MISSED"}[self.met]
        return (f"{row.name:26}{median(self.crag):8.2f}{median(self.peer):9.2f} "
                f"{row.peer.unit:5}{row.peer.name:6}{median(self.ratios):6.2f}  "
                f"{spread:15}{verdict}")
