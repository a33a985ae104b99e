# SPDX-License-Identifier: BSD-3-Clause
"""crag top, as text and in tmux."""

import re

import pytest

from lab import run, wait_for
from watching import hold_qps, load, qps

PREFIXES = {"k": "e3", "M": "e6", "G": "e9"}
RATE = r"\s+([\d.]+[kMG]?)"


def rates(text, name):
    """Bits sent and received, and then packets, in the row of that name."""
    cells = re.search(rf"^{name}{RATE * 4}", text, re.M).groups()
    return [float(cell.translate(str.maketrans(PREFIXES))) for cell in cells]


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments, check=True):
        return run(["tmux", "-f", "/dev/null", "-S", self.socket, *arguments], check=check).stdout

    def shows(self, pattern):
        def screen():
            text = self.tmux("capture-pane", "-p")
            return re.search(pattern, text, re.M) and text

        try:
            return wait_for(screen, f"{pattern!r} on the screen", 20)
        except TimeoutError as late:
            raise TimeoutError(f"{late}:\n{self.tmux('capture-pane', '-p')}") from None


@pytest.fixture
def terminal(tmp_path):
    opened = Terminal(tmp_path / "tmux")
    yield opened
    opened.tmux("kill-server", check=False)


def test_every_table_shows_the_load_in_its_direction(lab):
    _, idle = hold_qps(lab.b, 1)
    writer = load(lab)
    [qp] = qps(lab.b, f"--pid {writer.pid}")

    text = lab.b.run("crag top -n 1 -d 0.5").stdout

    for name in ("crag0", f"crag0/{qp['engine']}", rf"{writer.pid} +ib_write_bw",
                 rf"{qp['qpn']} +ib_write_bw"):
        sent, received, packets, _ = rates(text, name)
        assert sent > received
        assert sent / 8 / packets == pytest.approx(4155, rel=0.02)
    assert rates(text, rf"{idle[0]} +holder") == [0, 0, 0, 0]
    assert text.rindex("ib_write_bw") < text.rindex("holder")


def test_it_follows_the_terminals_size_and_keys(lab, terminal):
    _, qpns = hold_qps(lab.a, 40)
    terminal.tmux("new-session", "-d", "-x", 80, "-y", 24,
                  "crag-lab exec a crag top -d 0.1; echo status $?; exec sleep 60")

    rows = int(re.search(r"1-(\d+) of 40", terminal.shows(r"RX p/s +1-\d+ of 40$"))[1])
    terminal.tmux("send-keys", "End", "s")
    terminal.shows(rf"(?s)by packets.*{41 - rows}-40 of 40.*^{max(qpns)} ")
    for columns, lines in ((1, 1), (20, 3), (50, 12)):
        terminal.tmux("resize-window", "-x", columns, "-y", lines)
    terminal.shows(r"^PORT +TX b/s RX b/s$")
    terminal.tmux("resize-window", "-x", 120, "-y", 60)
    # The terminal may be read while it is half drawn, so the rows are waited for too.
    shown = terminal.shows(r"^QP +CLIENT .* RX p/s\n(.* UD RESET, engine \d+\n){40}")
    assert {int(qpn) for qpn in re.findall(r"^(\d+) .* UD RESET", shown, re.M)} == set(qpns)
    terminal.tmux("send-keys", "q")
    terminal.shows("^status 0$")
