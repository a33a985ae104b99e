# SPDX-License-Identifier: BSD-3-Clause
"""The rows for links that delay, lose and reorder. The peer is the link without the fault."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from bench.crag import perf, require, tap_gbps
from bench.model import Figure, Row, Run, pick

OPS = ("write", "read", "send")
NEAR, FAR = "delay=50us", "delay=1ms"
# 64 MiB, so that the send queue is never the limit: 16 MiB allow only 64 Gb/s at 1 ms each way.
DEEP = "--size 64K --depth 1024 --batch 4"


def across(op: str, link: str) -> Any:
    result = perf(f"--op {op} {DEEP} --impair {link}")
    require("loss=" not in link or percent_sent_again(result) > 0, f"{link} lost nothing")
    return result


@cache
def run_of(op: str, link: str) -> Run:
    """The same object each time, so that rows share it."""
    return partial(across, op, link)


def percent_sent_again(result: Any) -> float:
    """From the frames that left, so it does not rest on the transport's own count of resends."""
    packets = result["packets"]
    return float(100 * (packets["sent"] - packets["needed"]) / packets["needed"])


def resent(*results: Any) -> float:
    return float(sum(result["packets"]["resent"] for result in results))


def goodput(op: str, name: str, title: str, fault: str, at_least: float) -> Row:
    return Row(f"{op}-{name}", f"64 KiB {op.upper()} {title}", "Gb/s",
               pick(run_of(op, f"{NEAR},{fault}"), "gbps"),
               pick(run_of(op, NEAR), "gbps", name="no fault"), at_least=at_least)


def rows_of(op: str) -> list[Row]:
    return [
        Row(f"{op}-sent-twice", f"64 KiB {op.upper()} at 1% loss: data packets sent again", "%",
            Figure((run_of(op, f"{NEAR},loss=1%"),), percent_sent_again), at_most=2),
        goodput(op, "loss-1", "at 1% loss", "loss=1%", 0.9),
        goodput(op, "loss-5", "at 5% loss", "loss=5%", 0.7),
        goodput(op, "paths", "over 8 paths with 50 µs of skew", "paths=8,skew=50us", 0.9),
    ]


def tcp(percent: int) -> Row:
    """Not every kernel has netem. The tap cuts TCP into frames before the link can lose them."""
    def algorithm(_gbps: float) -> str:
        name = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
        return f"congestion control: {name}"

    return Row(f"tcp-loss-{percent}", f"kernel TCP through crag0's tap at {percent}% loss", "Gb/s",
               pick(partial(tap_gbps, f"{NEAR},loss={percent}%")), LOSSLESS_TCP, note=algorithm)


LOSSLESS_TCP = pick(partial(tap_gbps, NEAR), name="no fault")

BAD_LINKS = [
    *(row for op in OPS for row in rows_of(op)),
    Row("write-long-path", "64 KiB WRITE with 1 ms each way", "Gb/s",
        pick(run_of("write", FAR), "gbps"), pick(run_of("write", NEAR), "gbps", name="50 µs"),
        at_least=0.8),
    Row("clean-resent", "packets resent by WRITE, READ and SEND with no delay or fault", "",
        Figure(tuple(partial(perf, f"--op {op} --size 64K") for op in OPS), resent), at_most=0,
        counts_faults=True),
]

TCP_ON_BAD_LINKS = [tcp(1), tcp(5)]
