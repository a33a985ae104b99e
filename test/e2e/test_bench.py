# SPDX-License-Identifier: BSD-3-Clause
"""How ./dev bench orders its runs, and judges and shows what they give. Nothing is timed here."""

import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench import bad_links, builds, crag, rounds
from bench.chart import as_svg
from bench.model import Row, pick
from bench.results import Result
from bench.rows import SECTIONS, SWEEP
from bench.tables import as_markdown, as_text

ROWS = {row.name: row for section in SECTIONS for row in section.rows}


@pytest.fixture(autouse=True)
def near_cores(monkeypatch):
    monkeypatch.setattr(rounds, "line_round_trip_ns", lambda: 100)


def test_a_run_is_shared_only_with_its_neighbours_and_rounds_alternate():
    order = []

    def figure(name):
        return pick(lambda: order.append(name) or len(order), name=name)

    peer = figure("P")
    results = [Result(Row(name, name, "", figure(name), peer)) for name in "abc"]

    rounds.measure_round(1, results)
    rounds.measure_round(2, results)

    assert "".join(order) == "aPbcP" + "PcbPa"
    assert all(abs(crag - peer) == 1 for each in results
               for crag, peer in zip(each.crag, each.peer, strict=True))


def test_a_row_that_fails_spares_the_others():
    def broken():
        raise ChildProcessError("wrong bytes")

    results = [Result(Row("", "", "", pick(run), at_least=1)) for run in (broken, lambda: 2)]

    rounds.measure_round(1, results)

    assert [(each.error, each.met) for each in results] == [("wrong bytes", None), ("", True)]


@pytest.mark.parametrize("read, uncalibrated, good, expected", [
    (crag.average_bandwidth, " 64    30000    0.00    0.00   \t\t   0.000000\n",
     " 64    30000    0.00    14.80   \t\t   0.028229\n", 14.8),
    (crag.typical_latency, " 64    10000    inf    inf    inf  \t  inf  \t-nan \t\tinf \t\tinf  \n",
     " 64    10000    9.10    80.21    11.60  \t    12.02  \t1.55 \t\t20.10 \t\t41.33  \n", 11.6),
])
def test_a_perftest_run_with_an_uncalibrated_clock_gives_no_figure(read, uncalibrated, good,
                                                                   expected):
    outputs = iter([uncalibrated, good])

    assert crag.calibrated(lambda: read(next(outputs), 64)) == expected
    with pytest.raises(ChildProcessError, match="could not calibrate"):
        crag.calibrated(lambda: read(uncalibrated, 64))


def test_the_verdict_is_on_the_median_of_each_rounds_ratio():
    assert Result(ROWS["write-64k"], [30, 60, 61], [10, 20, 30]).met is True
    assert Result(ROWS["write-64k"], [30, 60, 61], [20, 10, 30]).met is False
    assert Result(ROWS["incast-errors"], [0, 0, 1]).met is False


def test_latency_is_shown_by_distance_and_a_class_that_never_came_is_named():
    row = ROWS["send-64-latency"]
    result = Result(row, [0.4, 0.9, 1.2], [4, 4, 4], [[99, 101], [100, 590], [580, 600]])
    saved = Result.from_json(row, json.loads(json.dumps(result.as_json())))

    assert as_markdown({"Title": [saved]}).splitlines()[2:] == [
        "| What | Crag | Peer | Ratio | Range |",
        "|---|---|---|---|---|",
        "| 64 B SEND, latency | 0.900 µs | UCX: 4.00 | 0.225 | 0.100–0.300 |",
        "| the same, on near cores (1 of 3 rounds, a cache line's round trip 99–101 ns) "
        "| 0.400 µs | UCX: 4.00 | 0.100 | 0.100–0.100 |",
        "| the same, on far cores (1 of 3 rounds, a cache line's round trip 580–600 ns) "
        "| 1.20 µs | UCX: 4.00 | 0.300 | 0.300–0.300 |"]
    assert re.findall(r"at most 0.12: (\w+)", as_text({"": [saved]})) == ["MISSED", "met", "MISSED"]
    assert "far cores\n      did not occur" in as_text({"": [Result(row, [1], [4], [[99, 99]])]})


def fake_build(folder, daemon):
    (folder / "build/stage/bin").mkdir(parents=True)
    (folder / "build/stage/bin/cragd").write_bytes(daemon)
    (folder / "build/stage/bin/cragd").chmod(0o755)
    return builds.beside_this_one(str(folder))


COPYING, PINNING, SELECTIVE = b"proc_mem\0", b"relayed\0", b"relayed\0selective-repeat\0"


def test_two_builds_take_turns_each_with_its_own_programs(tmp_path):
    order = []

    def measure():
        order.append(Path(shutil.which("cragd")).read_bytes() == b"other")
        return 2 if order[-1] else 3

    path = os.environ["PATH"]
    with fake_build(tmp_path / "earlier", b"other") as other:
        row = Row("", "", "Gb/s", pick(measure), pick(lambda: 1 / 0))
        result = Result(builds.compared(row, other))
        for number in (1, 2):
            rounds.measure_round(number, [result])

    assert order == [False, True, True, False] and os.environ["PATH"] == path
    saved = Result.from_json(row, json.loads(json.dumps(result.as_json())))
    assert "earlier: 2.00 1.50 1.50–1.50 at least 0.95: met" in " ".join(
        as_text({"": [saved]}).split())


@pytest.mark.parametrize("daemon, name, at_least, at_most", [
    (COPYING, "write-64k-heap-unprivileged", 1.5, None), (COPYING, "register-4k", None, 2),
    (PINNING, "write-64k-heap-unprivileged", 0.95, None), (PINNING, "register-4k", None, 1.05),
    (PINNING, "beside-bulk", None, 0.25), (PINNING, "beside-bulk-rate", 0.9, None),
    (SELECTIVE, "beside-bulk", None, 1.05), (SELECTIVE, "read-sent-twice", None, 1.05),
    (COPYING, "write-64k", 0.95, None), (COPYING, "incast-errors", None, 0)])
def test_the_target_against_another_build(tmp_path, daemon, name, at_least, at_most):
    with fake_build(tmp_path, daemon) as other:
        row = builds.compared(ROWS[name], other)

    assert (row.at_least, row.at_most) == (at_least, at_most)


def test_what_is_neither_a_commit_nor_a_build_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="neither a commit nor a built tree"):
        builds.find_or_build(str(tmp_path))


@pytest.mark.parametrize("daemon, wrong", [(COPYING, "process_vm"), (PINNING, "direct")])
def test_a_run_on_another_path_gives_no_figure(tmp_path, daemon, wrong):
    with fake_build(tmp_path, daemon) as other, builds.using(other):
        (other.programs / "crag-perf").write_text(f"""#!/bin/sh\necho '{{"path": "{wrong}"}}'""")
        (other.programs / "crag-perf").chmod(0o755)

        with pytest.raises(ChildProcessError, match=f"took the path {wrong}"):
            crag.perf_on_heap("nobody")


def test_packets_sent_again_come_from_the_frames_and_a_link_must_lose_some(monkeypatch):
    packets = {"needed": 2000, "sent": 2030, "resent": 1}
    monkeypatch.setattr(bad_links, "perf", lambda options: {"packets": packets})
    result = Result(ROWS["read-sent-twice"])

    rounds.measure_round(1, [result])
    assert result.crag == [1.5] and result.met

    packets["sent"] = 2000
    rounds.measure_round(2, [result])
    assert "lost nothing" in result.error


def test_the_paths_of_a_client_are_read_from_either_kind_of_status():
    assert crag.paths_taken({"regions": {"mapped": 1, "pinned": 0, "relayed": 2}}) == {
        "direct", "relayed"}
    assert crag.paths_taken({"regions": {"mapped": 0, "copied": 1}, "copy_path": "proc_mem"}) == {
        "proc_mem"}


def test_the_chart_has_a_dot_for_each_median_in_its_order():
    tables = {section.title: [Result(row, [2 * n + 2], [n + 1])
                              for n, row in enumerate(section.rows)] for section in SWEEP}

    for panel in ElementTree.fromstring(as_svg(tables)).findall("{*}g"):
        heights = [-float(dot.get("cy")) for dot in panel.findall("{*}circle")]
        crag, ucx = heights[:8], heights[8:]
        assert crag == sorted(crag) and all(a > b for a, b in zip(crag, ucx, strict=True))
