# SPDX-License-Identifier: BSD-3-Clause
"""Turns a row's measurements into medians and a verdict."""

from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from bench.model import Figure, Row

# Two cores that share a cache pass a line there and back in well under this; others take longer.
FAR_NS = 300


@dataclass
class Result:
    """The lists have an entry for each round."""
    row: Row
    crag: list[float] = field(default_factory=list)
    peer: list[float] = field(default_factory=list)
    # A cache line's round trip before, between and after the round's runs.
    line_ns: list[list[float]] = field(default_factory=list)
    note: str = ""  # of the last round
    error: str = ""

    @property
    def ratios(self) -> list[float]:
        """Of figures from one round, since the machine's speed changes between rounds."""
        if not self.row.peer:
            return self.crag
        return [crag / peer for crag, peer in zip(self.crag, self.peer, strict=True)]

    @property
    def met(self) -> bool | None:
        if self.error or not self.crag:
            return None
        if self.row.at_least is not None:
            return median(self.ratios) >= self.row.at_least
        if self.row.at_most is not None:
            # What must never happen must not happen in any round.
            judged = median(self.ratios) if self.row.at_most else max(self.ratios)
            return judged <= self.row.at_most
        return None

    def by_distance(self) -> dict[str, "Result"]:
        """The rounds in which the cores stayed near, and those in which they stayed far."""
        if not self.row.by_distance or not self.crag:
            return {}
        parts = {}
        for name, far in (("near", False), ("far", True)):
            kept = [n for n, trips in enumerate(self.line_ns)
                    if all((trip >= FAR_NS) == far for trip in trips)]
            trips = [trip for n in kept for trip in self.line_ns[n]]
            seen = (f"{len(kept)} of {len(self.crag)} rounds, a cache line's round trip "
                    f"{min(trips):.0f}–{max(trips):.0f} ns" if kept else "did not occur")
            parts[name] = Result(
                replace(self.row, name=f"  {name} cores", title=f"the same, on {name} cores",
                        by_distance=False),
                [self.crag[n] for n in kept], [self.peer[n] for n in kept],
                [self.line_ns[n] for n in kept], seen)
        return parts

    def as_json(self) -> dict[str, object]:
        row, ratios = self.row, self.ratios
        return {
            "name": row.name.strip(), "unit": row.unit.replace("µ", "u"),
            "peer_name": row.peer and row.peer.name, "is_comparison": row.is_comparison,
            "crag": median(self.crag) if ratios else None,
            "peer": median(self.peer) if self.peer else None,
            "ratio": median(ratios) if self.peer else None,
            "ratio_range": [min(ratios), max(ratios)] if self.peer else None,
            "at_least": row.at_least, "at_most": row.at_most, "met": self.met,
            "note": self.note, "error": self.error,
            "rounds": {"crag": self.crag, "peer": self.peer, "line_ns": self.line_ns},
            **{name: part.as_json() for name, part in self.by_distance().items()},
        }

    @staticmethod
    def from_json(row: Row, saved: Any) -> "Result":
        if saved.get("is_comparison"):
            row = replace(row, peer=Figure((), name=saved["peer_name"]), is_comparison=True,
                          at_least=saved["at_least"], at_most=saved["at_most"])
        return Result(row, **saved["rounds"], note=saved["note"], error=saved["error"])
